"""LLVM IR for a whole program, as a function that CPython can call: check the arguments, compute, return arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad.backend.cpu import CPU, SILENCED
from minigrad.kernels import runtime
from minigrad.kernels.fusion import Loop
from minigrad.kernels.ir import Writer, pointer_to
from minigrad.kernels.loops import write_loop
from minigrad.kernels.rows import Rows, write_rows
from minigrad.kernels.schedule import buffers_of
from minigrad.kernels.sharing import shared, write_sharing
from minigrad.kernels.tracer import Buffer, Call, Program, Traced

_EQUAL = 2


def emit(program: Program, stages: list[Loop | Call], otherwise: Callable[..., Any]) -> tuple[str, list[Any]]:
    """The IR, and the objects whose addresses it holds. Arguments of another kind are passed to `otherwise`."""
    return _Emitter(program, stages).function(otherwise)


class _Emitter:
    def __init__(self, program: Program, stages: list[Loop | Call]) -> None:
        self.program, self.stages, self.code = program, stages, Writer()
        self.kept: list[Any] = []
        self.objects: dict[Buffer, str] = {}
        self.data: dict[Buffer, str] = {}
        self.owned: dict[str, str] = {}  # the references to release on the way out, by success or error, in stack slots

    def function(self, otherwise: Callable[..., Any]) -> tuple[str, list[Any]]:
        code = self.code
        self._guard()
        context = self._enter_quiet() if any(isinstance(stage, Call) for stage in self.stages) else None
        results = self.program.result if type(self.program.result) is tuple else (self.program.result,)
        last_use = {buffer: stage for stage in self.stages for buffer in stage.reads | stage.writes}
        spent = [buffer for buffer in last_use if not any(buffer is each.buffer for each in results)]
        for stage in self.stages:
            if work := shared(stage):
                write_sharing(code, work, list(map(self._data, work.buffers)), self.kept)
            elif isinstance(stage, Loop):
                self._loop(stage)
            elif isinstance(stage, Rows):
                write_rows(code, stage, {buffer: self._data(buffer) for buffer in buffers_of(stage)})
            else:
                self.objects[stage.out.buffer] = self._call(stage.function, stage.inputs)
            for buffer in spent:  # its memory serves the next stage, while it is still in the cache
                if last_use[buffer] is stage:
                    self._release(self.objects.get(buffer, ""))
        returned = code.stack(1)
        result = self._result()
        self._api("void", "Py_IncRef", f"ptr {result}")
        code.do(f"store ptr {result}, ptr {returned}\nbr label %leave\nleave:")
        if context:
            entered = code.load("ptr", context)
            code.require(code.value(f"icmp ne ptr {entered}, null"), "release")
            self._api("i32", "PyContext_Exit", f"ptr {entered}")
        code.do("br label %release\nrelease:")
        for slot in self.owned.values():
            self._api("void", "Py_DecRef", f"ptr {code.load('ptr', slot)}")
        code.do(f"ret ptr {code.load('ptr', returned)}\nmismatch:")
        passed = self._api(
            "ptr", "PyObject_Vectorcall", f"ptr {self._constant(otherwise)}, ptr %args, i64 %count, ptr null"
        )
        code.do(f"ret ptr {passed}")
        return code.text(f"ptr @{runtime.ENTRY}(ptr %self, ptr %args, i64 %count) nounwind"), self.kept

    # Python objects

    def _constant(self, value: Any) -> str:
        self.kept.append(value)
        return pointer_to(id(value))

    def _api(self, returns: str, name: str, arguments: str) -> str:
        instruction = f"call {returns} {pointer_to(runtime.address_of(name))}({arguments})"
        if returns == "void":
            self.code.do(instruction)
            return ""
        return self.code.value(instruction)

    def _own(self, reference: str) -> str:
        """Take charge of a new reference. A null one means that Python has set an exception."""
        self.owned[reference] = self.code.stack(1)
        self.code.do(f"store ptr {reference}, ptr {self.owned[reference]}")
        self.code.require(self.code.value(f"icmp ne ptr {reference}, null"), "leave")
        return reference

    def _enter_quiet(self) -> str:
        context = self._own(self._api("ptr", "PyContext_Copy", f"ptr {self._constant(SILENCED)}"))
        self._api("i32", "PyContext_Enter", f"ptr {context}")
        return self.owned[context]

    def _release(self, reference: str) -> None:
        if reference in self.owned:
            self.code.do(f"store ptr null, ptr {self.owned[reference]}")
            self._api("void", "Py_DecRef", f"ptr {reference}")

    def _call(self, function: Callable[..., Any], inputs: Any) -> str:
        objects = [self._object(each) for each in inputs]
        arguments = self.code.stack(len(objects))
        for i, each in enumerate(objects):
            self.code.do(f"store ptr {each}, ptr {self.code.offset(arguments, 8 * i)}")
        callee = self._constant(function)
        result = self._own(
            self._api("ptr", "PyObject_Vectorcall", f"ptr {callee}, ptr {arguments}, i64 {len(objects)}, ptr null")
        )
        for view in objects:
            if view not in self.objects.values():
                self._release(view)
        return result

    def _new_array(self, like: Any, data: str = "null") -> str:
        dtype, flags = self._constant(like.dtype), runtime.WRITEABLE if data != "null" and like.flags.writeable else 0
        self._api("void", "Py_IncRef", f"ptr {dtype}")
        layout = f"i32 {like.ndim}, ptr {self.code.integers(like.shape)}, ptr {self.code.integers(like.strides)}"
        arguments = f"ptr {self._constant(np.ndarray)}, ptr {dtype}, {layout}, ptr {data}, i32 {flags}, ptr null"
        return self._own(self._api("ptr", "PyArray_NewFromDescr", arguments))

    def _object(self, value: Any) -> str:
        """The Python object for a value. A view gets one only if it is passed to NumPy or returned."""
        if not isinstance(value, Traced):
            return self._constant(value)
        owner = self.objects[value.buffer]
        if value.array is value.buffer.array:
            return owner
        view = self._new_array(value.array, self.code.offset(self._data(value.buffer), value.place(value.shape)[0]))
        self._api("void", "Py_IncRef", f"ptr {owner}")
        self._api("i32", "PyArray_SetBaseObject", f"ptr {view}, ptr {owner}")
        return view

    def _data(self, buffer: Buffer) -> str:
        if buffer.origin == "constant":
            self.kept.append(buffer.array)
            self.data[buffer] = pointer_to(CPU.address(buffer.array))
        elif buffer not in self.data:
            if buffer not in self.objects:
                self.objects[buffer] = self._new_array(buffer.array)
            self.data[buffer] = self.code.load("ptr", self.objects[buffer], runtime.ARRAY_DATA)
        return self.data[buffer]

    def _loop(self, loop: Loop) -> None:
        write_loop(self.code, loop, {each.buffer: self._data(each.buffer) for each in loop.stored()})

    def _result(self) -> str:
        if type(self.program.result) is not tuple:
            return self._object(self.program.result)
        objects = [self._object(each) for each in self.program.result]
        packed = self._own(self._api("ptr", "PyTuple_New", f"i64 {len(objects)}"))
        for i, each in enumerate(objects):
            self._api("void", "Py_IncRef", f"ptr {each}")
            self._api("i32", "PyTuple_SetItem", f"ptr {packed}, i64 {i}, ptr {each}")
        return packed

    # Guards

    def _expect(self, type: str, *pairs: tuple[str, Any]) -> None:
        agreed = "true"
        for found, expected in pairs:
            agreed = self.code.value(f"and i1 {agreed}, {self.code.value(f'icmp eq {type} {found}, {expected}')}")
        self.code.require(agreed, "mismatch")

    def _guard(self) -> None:
        code, arguments = self.code, self.program.arguments
        written = {step.out.buffer for stage in self.stages if isinstance(stage, Loop) for step in stage.maps}
        self._expect("i64", ("%count", len(arguments)))
        for i, expected in enumerate(arguments):
            arg = code.load("ptr", "%args", 8 * i)
            kind = np.ndarray if isinstance(expected, Traced) else type(expected)
            self._expect("ptr", (code.load("ptr", arg, runtime.OBJECT_TYPE), self._constant(kind)))
            if isinstance(expected, Traced):
                self._guard_array(arg, expected, expected.buffer in written)
                self.objects[expected.buffer] = arg
            elif kind is float:  # by its bits, so that 0.0 is not −0.0
                self._expect("i64", (code.load("i64", arg, runtime.FLOAT_VALUE), np.float64(expected).view(np.int64)))
            elif kind in (int, str) or issubclass(kind, tuple):
                same = self._api(
                    "i32", "PyObject_RichCompareBool", f"ptr {arg}, ptr {self._constant(expected)}, i32 {_EQUAL}"
                )
                self._expect("i32", (same, 1))
            else:
                self._expect("ptr", (arg, self._constant(expected)))

    def _guard_array(self, arg: str, expected: Traced, is_written: bool) -> None:
        code, needed = self.code, runtime.ALIGNED | runtime.WRITEABLE * is_written
        self._expect("ptr", (code.load("ptr", arg, runtime.ARRAY_DTYPE), self._constant(expected.dtype)))
        flags = code.value(f"and i32 {code.load('i32', arg, runtime.ARRAY_FLAGS)}, {needed}")
        self._expect("i32", (code.load("i32", arg, runtime.ARRAY_NDIM), expected.ndim), (flags, needed))
        for field, values in ((runtime.ARRAY_SHAPE, expected.shape), (runtime.ARRAY_STRIDES, expected.strides)):
            if values:
                table = code.load("ptr", arg, field)
                self._expect("i64", *[(code.load("i64", table, 8 * axis), value) for axis, value in enumerate(values)])
