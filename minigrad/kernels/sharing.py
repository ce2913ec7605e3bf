"""Sharing the large steps of one hot function among threads. Who computes an element never changes its value."""

import ctypes
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from minigrad.backend import threads
from minigrad.backend.cpu import CPU
from minigrad.kernels import driver, runtime
from minigrad.kernels.executable import STAGE, aligned, compile_stages, write_stage
from minigrad.kernels.fusion import Loop
from minigrad.kernels.ir import Writer, pointer_to, rounded_up
from minigrad.kernels.schedule import Multiplication, buffers_of
from minigrad.kernels.tracer import Buffer, Call, Product, Step, Traced

SHARED_FROM = 1 << 16  # elements of a NumPy function, such as exp
LOOP_FROM = 400_000  # of work. It is more than in a whole program, since a helper may have to be woken.
PRODUCT_FROM = 1 << 20  # multiplications
TASKS = 2  # for each thread, so that one that wakes late still finds some


class Shared(NamedTuple):
    text: str  # of a stage, as for a whole program
    tasks: int
    buffers: dict[Buffer, int]
    kept: Any = None
    scratch_bytes: int = 0  # for each thread


@cache
def _threads(requested: int | None) -> int:
    return min(threads.get_num_threads(), driver.MOST_THREADS)


@cache
def _scratch(pitch: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The cell that a stage finds its scratch memory through, and that memory. One stage runs at a time."""
    memory = aligned(pitch * count)
    return np.array([CPU.address(memory), pitch]), memory


def _numpys_loop(step: Call) -> Shared | None:
    """NumPy lends out the inner loop of a ufunc. It needs no lock, so each thread can call it on a stretch."""
    ufunc, operands, out = step.function, [*step.inputs, step.out], step.out
    layouts = {(each.shape, each.strides, each.dtype) if isinstance(each, Traced) else None for each in operands}
    if not isinstance(ufunc, np.ufunc) or ufunc.signature or len(layouts) > 1 or out.dtype.kind != "f":
        return None
    if out.size < SHARED_FROM or not hasattr(ufunc, "_get_strided_loop") or _threads(threads.requested) == 1:
        return None
    size, count = out.dtype.itemsize, len(operands)
    _, capsule = ufunc._resolve_dtypes_and_context((out.dtype,) * count)  # type: ignore[attr-defined]
    ufunc._get_strided_loop(capsule, fixed_strides=(size,) * count)
    if "numpy_1.24_ufunc_call_info" not in repr(capsule):
        return None
    opened = runtime.python_function("PyCapsule_GetPointer", ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    loop, context, extra, flags = (ctypes.c_int64 * 4).from_address(opened(capsule, b"numpy_1.24_ufunc_call_info"))
    if flags & 0xFF or extra:  # it needs Python, or has a state
        return None

    code, share = Writer(), rounded_up(-(-out.size // (TASKS * _threads(threads.requested))), 1024)
    buffers = {each.buffer: 0 for each in operands}
    start, data, strides = code.times("%task", share), code.stack(count), code.stack(count)
    for i, each in enumerate(operands):
        first = code.load("ptr", code.load("ptr", "%table", 16 * list(buffers).index(each.buffer)))
        at = code.offset(first, code.plus(code.times(start, size), each.place(each.shape)[0]))
        code.do(f"store ptr {at}, ptr {code.offset(data, 8 * i)}\nstore i64 {size}, ptr {code.offset(strides, 8 * i)}")
    length = code.variable("i64", str(code.least(code.minus(out.size, start), share)))
    arguments = f"ptr {pointer_to(context)}, ptr {data}, ptr {length}, ptr {strides}, ptr null"
    code.do(f"call i32 {pointer_to(loop)}({arguments})\nret i32 1")
    return Shared(code.text(STAGE), -(-out.size // share), buffers, capsule)


def shared(stage: Loop | Step) -> Shared | None:
    """The stage in several tasks, if it is large enough for that to pay."""
    if isinstance(stage, Call):
        return _numpys_loop(stage)
    if isinstance(stage, Product):
        # Small ones are over before a helper has woken.
        most = _threads(threads.requested) if stage.out.size * stage.inputs[0].shape[-1] >= PRODUCT_FROM else 1
        text, tasks, scratch_bytes = write_stage(Multiplication(stage), most)
        return Shared(text, tasks, buffers_of(Multiplication(stage)), None, scratch_bytes)
    if not isinstance(stage, Loop) or stage.work < LOOP_FROM or _threads(threads.requested) == 1:
        return None
    text, tasks, _ = write_stage(stage, TASKS * _threads(threads.requested))
    return Shared(text, tasks, buffers_of(stage)) if tasks > 1 else None


def write_sharing(code: Writer, work: Shared, pointers: Sequence[str], kept: list[Any]) -> None:
    """Have the pool run it, on the memory that the pointers give for its buffers."""
    (compiled,), most = compile_stages([work.text]), _threads(threads.requested)
    kept += compiled, work.kept
    driver.start_helpers(most)
    table = code.stack(2 * len(pointers) + 1)
    for i, (pointer, offset) in enumerate(zip(pointers, work.buffers.values(), strict=True)):
        code.do(f"store ptr {code.variable('ptr', pointer)}, ptr {code.offset(table, 16 * i)}")
        code.do(f"store i64 {offset}, ptr {code.offset(table, 16 * i + 8)}")
    scratch = _scratch(1 << work.scratch_bytes.bit_length(), most)
    kept.append(scratch)
    code.do(f"store ptr {pointer_to(CPU.address(scratch[0]))}, ptr {code.offset(table, 16 * len(pointers))}")
    if work.tasks == 1:
        code.do(f"call i32 {pointer_to(compiled.address)}(ptr {table}, i64 0, i64 0)")
        return
    count = code.least(code.load("i64", pointer_to(CPU.address(threads.limit))), most)
    arguments = f"ptr {pointer_to(compiled.address)}, ptr {table}, i64 {work.tasks}, i64 {count}"
    code.do(f"call void {pointer_to(driver.address_of_share())}({arguments})")
