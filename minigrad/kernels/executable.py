"""A scheduled program, as machine code and tables. Stages that do the same work share their code."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from minigrad.backend.aliasing import bounds
from minigrad.backend.cpu import CPU
from minigrad.kernels import driver, runtime
from minigrad.kernels.contractions import Contraction, write_contraction
from minigrad.kernels.fusion import Loop
from minigrad.kernels.ir import Writer
from minigrad.kernels.loops import write_loop
from minigrad.kernels.outside import bound
from minigrad.kernels.products import ProductWriter
from minigrad.kernels.rows import Rows, write_rows
from minigrad.kernels.schedule import ALIGNMENT, Multiplication, buffers_of, plan_memory
from minigrad.kernels.tracer import Buffer
from minigrad.kernels.whole import Outside

SHARED_FROM = 80_000  # of work; a smaller loop is not worth a second thread
STAGE = "i32 @stage(ptr %table, i64 %task, i64 %thread) nounwind"


class _Code:
    def __init__(self, engine: Any, name: str) -> None:
        self.engine, self.address = engine, engine.get_function_address(name)


_COMPILED: weakref.WeakValueDictionary[Any, _Code] = weakref.WeakValueDictionary()


def compile_stages(texts: Sequence[str]) -> list[_Code]:
    host = runtime.host()
    found = {text: _COMPILED.get((host, text)) for text in texts}
    names = {text: f"stage{i}" for i, text in enumerate(found) if found[text] is None}
    if names:
        module = runtime.module_of([text.replace("@stage(", f"@{name}(") for text, name in names.items()])
        engine = runtime.compiled(module, optimise=True)
        for text, name in names.items():
            found[text] = _COMPILED[host, text] = _Code(engine, name)
    return [found[text] for text in texts]  # type: ignore[misc]


def _axis_to_share(loop: Loop, parts: int) -> int | None:
    """The axis along which threads can share a loop, the outermost in memory; None if it is not worth sharing."""
    folded, first = next(iter(loop.folded), ()), loop.maps[0]
    strides = (first.inputs[0] if first.folds else first.out).place(loop.shape)[1]
    axes = [axis for axis, length in enumerate(loop.shape) if axis not in folded and length >= parts]
    if parts == 1 or not axes or loop.work < SHARED_FROM:
        return None
    return max(axes, key=lambda axis: abs(strides[axis]))


def _write_shared_loop(code: Writer, loop: Loop, data: dict[Buffer, str], threads: int) -> int:
    """Returns the number of tasks."""
    axis = _axis_to_share(loop, threads)
    if axis is None:
        write_loop(code, loop, data)
        return 1
    length = loop.shape[axis]
    share = -(-length // threads)
    share += -share % 16 if axis == len(loop.shape) - 1 else 0
    corner = [code.times("%task", share) if each == axis else 0 for each in range(len(loop.shape))]
    for part, test in ((share, "ult"), (length % share, "eq")):
        if part and part <= length:
            with code.when(code.value(f"icmp {test} i64 %task, {length // share}")):
                write_loop(code, loop, data, (*loop.shape[:axis], part, *loop.shape[axis + 1 :]), corner)
    return -(-length // share)


def write_stage(stage: Any, threads: int) -> tuple[str, int, int]:
    """Its function, its number of tasks, and the scratch bytes for each thread.

    For each buffer the function's table has the address of its cell and an offset, so that one function serves each
    step of a sequence. Last comes the address of the scratch memory's cell.
    """
    code, buffers, data = Writer(), buffers_of(stage), {}
    for i, (buffer, offset) in enumerate(buffers.items()):
        start = code.load("ptr", code.load("ptr", "%table", 16 * i))
        data[buffer] = code.offset(start, code.load("i64", "%table", 16 * i + 8))
        code.ahead[data[buffer]] = offset
    tasks, scratch_bytes, passed = 1, 0, "1"
    if isinstance(stage, Loop):
        tasks = _write_shared_loop(code, stage, data, threads)
    elif isinstance(stage, Multiplication):
        writer = ProductWriter(stage, threads)
        tasks, scratch_bytes = writer.tasks, writer.scratch_bytes
        scratch = code.load("ptr", code.load("ptr", "%table", 16 * len(buffers)))
        pitch = code.load("i64", code.load("ptr", "%table", 16 * len(buffers)), 8)
        writer.write(code, data, code.offset(scratch, code.times("%thread", pitch)))
    elif isinstance(stage, Rows):
        write_rows(code, stage, data)
    elif isinstance(stage, Contraction):
        tasks = write_contraction(code, stage, data, threads)
    else:
        (flag,) = stage.inputs
        passed = code.value(f"zext i8 {code.load('i8', data[flag.buffer], flag.place(())[0])} to i32")
    code.do(f"ret i32 {passed}")
    return code.text(STAGE), tasks, scratch_bytes


def aligned(size: int) -> np.ndarray:
    memory = np.empty(size + ALIGNMENT, np.uint8)
    return memory[-CPU.address(memory) % ALIGNMENT :][:size]


class Executable:
    """`run(*arrays, *numbers)`. Each of `arguments` is a buffer, with an array of the layout that it must have."""

    def __init__(
        self, stages: list[Any], arguments: dict[Buffer, np.ndarray], numbers: Sequence[Buffer], threads: int
    ) -> None:
        threads = min(threads, driver.MOST_THREADS)
        written = {stage: write_stage(stage, threads) for stage in stages if not isinstance(stage, Outside)}
        code = dict(zip(written, compile_stages([text for text, _, _ in written.values()]), strict=True))
        self.tasks = [written[stage][1] if stage in written else 1 for stage in stages]
        threads = min(threads, max(self.tasks, default=1))
        offsets, self.memory = plan_memory(stages)
        pitch = max((size for _, _, size in written.values()), default=0)
        arena, scratch, values = aligned(self.memory), aligned(threads * pitch), np.zeros(len(numbers))

        homes = {buffer: arena[offset:] for buffer, offset in offsets.items()}
        homes |= {buffer: values[i:] for i, buffer in enumerate(numbers)}
        homes |= {each: each.array for stage in stages for each in stage.reads if each.origin == "constant"}
        places = {buffer: i for i, buffer in enumerate([*arguments, *homes])}
        self.kept: list[Any] = [list(code.values()), list(homes.values()), scratch]
        cells = self._table([0] * len(arguments) + [*map(CPU.address, homes.values()), CPU.address(scratch), pitch])

        entries: list[int] = []
        for stage, tasks in zip(stages, self.tasks, strict=True):
            if isinstance(stage, Outside):
                self.kept.append(bound(stage, homes, arguments))
                entries += id(self.kept[-1]), 0, 0
            else:
                words = [word for each, at in buffers_of(stage).items() for word in (cells + 8 * places[each], at)]
                table = self._table([*words, cells + 8 * len(places)])
                entries += code[stage].address, table, tasks

        edited = {buffer for stage in stages for buffer in stage.writes}
        self.plan = plan = np.zeros(driver.WORDS, np.int64)
        plan[driver.ARRAYS], plan[driver.SCALARS], plan[driver.THREADS] = len(arguments), len(numbers), threads
        plan[driver.LAYOUTS] = self._table([self._layout(like, each in edited) for each, like in arguments.items()])
        plan[driver.CELLS], plan[driver.SEEN] = cells, self._table([0] * len(arguments))
        plan[driver.NUMBERS], plan[driver.STAGES], plan[driver.LENGTH] = (
            CPU.address(values),
            self._table(entries),
            len(entries),
        )
        self.kept.append(values)
        self.run: Callable[..., Any] = driver.bound_to(plan)  # valid only while this object lives
        driver.start_helpers(threads)

    def _table(self, words: Sequence[int]) -> int:
        self.kept.append(np.array(words, np.int64))
        return CPU.address(self.kept[-1])

    def _layout(self, like: np.ndarray, is_edited: bool) -> int:
        low, high = (end - CPU.address(like) for end in bounds(like))
        self.kept.append(like.dtype)
        flags = runtime.ALIGNED | runtime.WRITEABLE * is_edited
        pairs = [each for pair in zip(like.shape, like.strides, strict=True) for each in pair]
        return self._table([id(like.dtype), like.ndim, flags, low, high if like.size else low, *pairs])

    def __str__(self) -> str:
        return f"in {self.memory:,} bytes of its own"

    @property
    def runs(self) -> int:
        return int(self.plan[driver.RUNS])
