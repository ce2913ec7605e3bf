"""The native function that runs any whole program from its tables, and the threads that help it.

Helpers claim tasks one by one and the caller takes its share, so it never waits for a thread that has not started.
They sleep after a moment without work.
"""

import ctypes
import os
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from minigrad.backend.cpu import CPU
from minigrad.kernels import runtime
from minigrad.kernels.ir import Number, Writer, pointer_to

# The words of a program's table. LAYOUTS, CELLS, SEEN, NUMBERS and STAGES are the addresses of further tables.
ARRAYS, SCALARS, LENGTH, THREADS, LAYOUTS, CELLS, SEEN, NUMBERS, STAGES, BUSY, RUNS, WORDS = range(12)
DTYPE, NDIM, FLAGS, LOW, HIGH, DIMENSIONS = range(6)  # of an argument's layout; then lengths and strides in pairs
MOST_THREADS, MOST_TASKS = 64, 255
SPINS = 3000  # pauses, of 20 to 50 ns each

# The pool's memory, in lines of the cache. A job is one word: its number, its threads and its tasks, a byte each.
_LINE = 128
_JOB, _DONE, _HELPERS, _CLAIMS = 0, _LINE, 2 * _LINE, (2 + MOST_THREADS) * _LINE
_FUNCTION, _TABLE, _LOCK = 8, 16, 8
_POOL = np.zeros((_CLAIMS + MOST_TASKS * _LINE) // 8, np.int64)
_started = [1]
_SETTING_UP = threading.RLock()  # code that is made twice, and so freed once, may be running


class _Driver(Writer):
    def pool(self, offset: int, index: Number = 0) -> str:
        return self.offset(pointer_to(CPU.address(_POOL) + offset), self.times(index, _LINE))

    def word(self, table: str, index: Number, type: str = "i64") -> str:
        return self.load(type, self.offset(table, self.times(index, 8)))

    def set(self, table: str, index: Number, value: Number) -> None:
        self.do(f"store i64 {value}, ptr {self.offset(table, self.times(index, 8))}")

    def shared(self, pointer: str) -> str:
        return self.value(f"load atomic i64, ptr {pointer} seq_cst, align 8")

    def change(self, how: str, pointer: str, value: Number) -> str:
        return self.value(f"atomicrmw {how} ptr {pointer}, i64 {value} seq_cst")

    def test(self, how: str, a: Number, b: Number) -> str:
        return self.value(f"icmp {how} i64 {a}, {b}")

    def byte(self, job: str, which: int) -> str:
        return self.value(f"and i64 {self.value(f'lshr i64 {job}, {8 * which}')}, 255")

    def pause(self) -> None:
        name, type, argument = (
            ("x86.sse2.pause", "", "") if runtime.machine().is_x86 else ("aarch64.isb", "i32", "i32 15")
        )
        self.header.append(f"declare void @llvm.{name}({type})")
        self.do(f"call void @llvm.{name}({argument})")

    def python(self, returns: str, name: str, arguments: str = "") -> str:
        instruction = f"call {returns} {pointer_to(runtime.address_of(name))}({arguments})"
        return self.value(instruction) if returns != "void" else self.do(instruction) or ""  # type: ignore[func-returns-value]


def _work() -> str:
    """Take tasks of the job, this thread's own first: it has their data in its cache from last time."""
    code = _Driver()
    tasks = code.byte("%job", 0)
    first = code.value(f"udiv i64 {code.times('%me', tasks)}, {code.byte('%job', 1)}")
    with code.counting(0, tasks) as i:
        task = code.value(f"urem i64 {code.plus(first, i)}, {tasks}")
        claim = code.pool(_CLAIMS, task)
        with code.when(code.test("ult", code.shared(claim), "%job")):  # noqa: SIM117
            with code.when(code.test("ult", code.change("umax", claim, "%job"), "%job")):
                function, table = (code.load("ptr", code.pool(_JOB + field)) for field in (_FUNCTION, _TABLE))
                code.value(f"call i32 {function}(ptr {table}, i64 {task}, i64 %me)")
                code.change("add", code.pool(_DONE), 1)
    code.do("ret void")
    return code.text("void @work(i64 %job, i64 %me)")


def _helper() -> str:
    code = _Driver()
    seen, own = code.variable("i64", "0"), code.pool(_HELPERS, "%me")
    code.do("br label %wait\nwait:")
    with code.counting(0, SPINS):
        job = code.shared(code.pool(_JOB))
        with code.when(code.test("ne", job, code.load("i64", seen))):
            code.do(f"store i64 {job}, ptr {seen}")
            code.require(code.test("ult", "%me", code.byte(job, 1)), "sleep")
            code.do(f"call void @work(i64 {job}, i64 %me)")
            code.require("false", "wait")
        code.pause()
    code.do("br label %sleep\nsleep:")
    code.change("xchg", own, 1)
    with code.when(code.test("ne", code.shared(code.pool(_JOB)), code.load("i64", seen))):
        code.require(code.test("eq", code.change("xchg", own, 0), 0), "wait")  # otherwise a wake-up is on its way
    code.python("i32", "PyThread_acquire_lock", f"ptr {code.load('ptr', own, _LOCK)}, i32 1")
    code.do("br label %wait")
    return code.text("void @helper(i64 %me)")


def _share() -> str:
    code = _Driver()
    for field, value in ((_JOB + _FUNCTION, "ptr %function"), (_JOB + _TABLE, "ptr %table"), (_DONE, "i64 0")):
        code.do(f"store {value}, ptr {code.pool(field)}")
    number = code.plus(code.value(f"or i64 {code.shared(code.pool(_JOB))}, 65535"), 1)
    job = code.plus(number, code.plus(code.times("%threads", 256), "%tasks"))
    code.change("xchg", code.pool(_JOB), job)
    with code.counting(1, "%threads", may_be_empty=True) as i:
        helper = code.pool(_HELPERS, i)
        with (
            code.when(code.test("ne", code.shared(helper), 0)),
            code.when(code.test("ne", code.change("xchg", helper, 0), 0)),
        ):
            code.python("void", "PyThread_release_lock", f"ptr {code.load('ptr', helper, _LOCK)}")
    code.do(f"call void @work(i64 {job}, i64 0)\nbr label %wait\nwait:")
    with code.counting(0, SPINS):
        code.require(code.test("ne", code.shared(code.pool(_DONE)), "%tasks"), "done")
        code.pause()
    # A helper may have lost its core. Thread 0's lock is never released, so this is a nap of 20 µs.
    code.python(
        "i32", "PyThread_acquire_lock_timed", f"ptr {code.load('ptr', code.pool(_HELPERS), _LOCK)}, i64 20, i32 0"
    )
    code.do("br label %wait\ndone:\nret void")
    return code.text("void @share(ptr %function, ptr %table, i64 %tasks, i64 %threads)")


def _check_arguments(code: _Driver, plan: str) -> None:
    count, (layouts, cells, seen) = code.word(plan, ARRAYS), (code.word(plan, i, "ptr") for i in (LAYOUTS, CELLS, SEEN))

    def expect(found: Number, expected: Number) -> None:
        code.require(code.test("eq", found, expected), "mismatch")

    def small(array: str, field: int) -> str:
        return code.value(f"zext i32 {code.load('i32', array, field)} to i64")

    expect(code.word(plan, BUSY), 0)
    expect("%count", code.plus(count, code.word(plan, SCALARS)))
    with code.counting(0, count, may_be_empty=True) as i:
        array, layout = code.word("%args", i, "ptr"), code.word(layouts, i, "ptr")
        expect(code.load("i64", array, runtime.OBJECT_TYPE), id(np.ndarray))
        expect(code.load("i64", array, runtime.ARRAY_DTYPE), code.word(layout, DTYPE))
        expect(small(array, runtime.ARRAY_NDIM), ndim := code.word(layout, NDIM))
        flags = code.word(layout, FLAGS)
        expect(code.value(f"and i64 {small(array, runtime.ARRAY_FLAGS)}, {flags}"), flags)
        with code.counting(0, ndim, may_be_empty=True) as axis:
            for field, place in ((runtime.ARRAY_SHAPE, DIMENSIONS), (runtime.ARRAY_STRIDES, DIMENSIONS + 1)):
                expect(
                    code.word(code.load("ptr", array, field), axis),
                    code.word(layout, code.plus(code.times(axis, 2), place)),
                )
        code.set(cells, i, code.load("i64", array, runtime.ARRAY_DATA))

    def extent(i: Number) -> tuple[str, ...]:
        layout, start = code.word(layouts, i, "ptr"), code.word(cells, i)
        return *(str(code.plus(start, code.word(layout, end))) for end in (LOW, HIGH)), code.word(layout, FLAGS)

    # What is written must overlap nothing else. Only the arrays that have moved since the last run need a look.
    with (
        code.counting(0, count, may_be_empty=True) as i,
        code.when(code.test("ne", code.word(cells, i), code.word(seen, i))),
    ):
        low, high, flags = extent(i)
        with code.counting(0, count) as j:
            other_low, other_high, other_flags = extent(j)
            both = code.value(f"and i1 {code.test('ult', low, other_high)}, {code.test('ult', other_low, high)}")
            with code.when(both), code.when(code.test("ne", i, j)):
                expect(code.value(f"or i64 {flags}, {other_flags}"), runtime.ALIGNED)
    code.copy(seen, cells, code.times(count, 8))

    with code.counting(0, code.word(plan, SCALARS), may_be_empty=True) as i:
        number = code.word("%args", code.plus(count, i), "ptr")
        value = code.python("double", "PyFloat_AsDouble", f"ptr {number}")
        with code.when(code.value(f"fcmp oeq double {value}, -1.0")):
            code.python("void", "PyErr_Clear")
            code.require("false", "mismatch")
        code.set(code.word(plan, NUMBERS, "ptr"), i, code.value(f"bitcast double {value} to i64"))


def _run() -> str:
    """Gives True; None for arguments of another kind, with nothing done; or False if a stage stopped the run."""
    code = _Driver()
    plan = code.load("ptr", "%self", runtime.ARRAY_DATA)
    _check_arguments(code, plan)
    code.set(plan, BUSY, 1)  # a call back into Python lets other threads in
    with code.counting(0, code.word(plan, LENGTH), 3, may_be_empty=True) as i:
        stage = code.offset(code.word(plan, STAGES, "ptr"), code.times(i, 8))
        function, table, tasks = code.word(stage, 0, "ptr"), code.word(stage, 1, "ptr"), code.word(stage, 2)
        with code.when(code.test("eq", tasks, 1)):
            passed = code.value(f"call i32 {function}(ptr {table}, i64 0, i64 0)")
            code.require(code.value(f"icmp ne i32 {passed}, 0"), "stopped")
        with code.when(code.test("ugt", tasks, 1)):
            code.do(f"call void @share(ptr {function}, ptr {table}, i64 {tasks}, i64 {code.word(plan, THREADS)})")
        with code.when(code.test("eq", tasks, 0)):
            answer = code.python("ptr", "PyObject_Vectorcall", f"ptr {function}, ptr %args, i64 %count, ptr null")
            code.require(code.value(f"icmp ne ptr {answer}, null"), "raised")
            code.python("void", "Py_DecRef", f"ptr {answer}")
            code.require(code.value(f"icmp eq ptr {answer}, {pointer_to(id(True))}"), "stopped")
    code.set(plan, RUNS, code.plus(code.word(plan, RUNS), 1))
    for label, result in (("finished", id(True)), ("stopped", id(False)), ("raised", 0), ("mismatch", id(None))):
        code.do(f"br label %{label}\n{label}:" if label == "finished" else f"{label}:")
        if label != "mismatch":
            code.set(plan, BUSY, 0)
        code.python("void", "Py_IncRef", f"ptr {pointer_to(result)}")
        code.do(f"ret ptr {pointer_to(result)}")
    return code.text("ptr @run(ptr %self, ptr %args, i64 %count)")


def text() -> str:
    return runtime.module_of([_work(), _helper(), _share(), _run()])


@cache
def _engine() -> Any:
    engine = runtime.compiled(text(), optimise=True)
    ctypes.pythonapi.Py_IncRef(
        ctypes.py_object((engine, _POOL))
    )  # helpers may still be running while Python shuts down

    _give_lock(0)
    return engine


def _give_lock(thread: int) -> None:
    lock = runtime.python_function("PyThread_allocate_lock", ctypes.c_void_p)()
    runtime.python_function("PyThread_acquire_lock", ctypes.c_int, ctypes.c_void_p, ctypes.c_int)(lock, 0)
    _POOL[(_HELPERS + thread * _LINE + _LOCK) // 8] = lock


def start_helpers(threads: int) -> None:
    start = runtime.python_function("PyThread_start_new_thread", ctypes.c_ulong, ctypes.c_void_p, ctypes.c_void_p)
    with _SETTING_UP:
        while _started[0] < threads:
            _give_lock(_started[0])
            start(_engine().get_function_address("helper"), _started[0])
            _started[0] += 1


def address_of_share() -> int:
    with _SETTING_UP:
        return _engine().get_function_address("share")


def _forget_helpers() -> None:
    """A forked process has none of them."""
    _started[0], _POOL[_HELPERS // 8 : _CLAIMS // 8 : _LINE // 8] = 1, 0
    _SETTING_UP.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_SETTING_UP.acquire, after_in_parent=_SETTING_UP.release, after_in_child=_forget_helpers)


@cache
def _definition() -> Any:
    return runtime.definition_of(_engine(), "run")


def bound_to(plan: np.ndarray) -> Callable[..., Any]:
    with _SETTING_UP:
        return runtime.builtin(_definition(), plan)
