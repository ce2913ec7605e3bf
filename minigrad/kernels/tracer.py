"""Record what a function does to NumPy arrays.

The function runs on stand-ins, which pass everything on to NumPy and so learn each result's shape, type and layout.
Arithmetic that IEEE 754 defines to the last bit becomes a `Map`, for native loops. The rest (exp, sums)
becomes a `Call` back into NumPy. So the program rounds exactly as the function does.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from minigrad.backend.cpu import CPU
from minigrad.backend.vocabulary import Axes, Shape, kept_shape

TYPES = {np.dtype(code) for code in ("?", "i4", "i8", "u8", "f4", "f8")}

_COMPARISONS = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")
EXACT = {  # for each ufunc that a native loop can do, on which kinds of element
    **dict.fromkeys(("add", "subtract", "multiply", *_COMPARISONS), "fiu"),
    **dict.fromkeys(("divide", "negative", "absolute", "sqrt", "maximum", "minimum"), "f"),
    **dict.fromkeys(("bitwise_and", "bitwise_or", "bitwise_xor", "invert"), "biu"),
}


class Untraceable(Exception):
    """The function does something whose effect on other values of the same layout cannot be recorded."""


@dataclass(eq=False)
class Buffer:
    """A piece of memory: an argument, a constant, what a call returned, or room for what a map computes."""

    origin: str
    array: Any


class Step:
    out: Traced
    inputs: Sequence[Any]

    @property
    def reads(self) -> set[Buffer]:
        return {each.buffer for each in self.inputs if isinstance(each, Traced)}

    @property
    def writes(self) -> set[Buffer]:
        return {self.out.buffer}


@dataclass(eq=False)
class Map(Step):
    """out = name(*inputs), element by element, with each input first converted to its entry in `types`.

    One that `folds` has one input, and an `out` that is broadcast to its shape: all that meet there are combined.
    """

    name: str
    out: Traced
    inputs: Sequence[Traced]
    types: Sequence[np.dtype]
    folds: bool = False


@dataclass(eq=False)
class Call(Step):
    function: Callable[..., Any]
    out: Traced
    inputs: Sequence[Any]


@dataclass(eq=False)
class Product(Step):
    """out = a @ b, for matrices or for batches of them."""

    out: Traced
    inputs: Sequence[Traced]


class Program:
    native = EXACT
    edits_in_place = True  # otherwise `y += b` makes a new array, which is safe where y is the function's own

    def __init__(self) -> None:
        self.arguments: list[Any] = []
        self.steps: list[Step] = []
        self.result: Any = None

    def new(self, origin: str, array: Any) -> Traced:
        return Traced(self, Buffer(origin, array), array)

    def room(self, shape: Shape, dtype: np.dtype, like: Callable[[], Any] | None = None) -> Traced:
        """Room for a result, in the layout that NumPy gives it, which `like` makes an array of."""
        return self.new("room", np.asarray(like()) if like else np.empty(shape, dtype))

    def fold(self, name: str, x: Traced, axes: Axes, keepdims: bool) -> Traced:
        if not x.size or x.dtype not in TYPES or x.dtype.kind not in self.native[name]:
            raise Untraceable
        out = self.room(kept_shape(x.shape, axes), x.dtype)
        self.steps.append(Map(name, np.broadcast_to(out, x.shape), [x], [x.dtype], folds=True))  # type: ignore[arg-type]
        return out if keepdims else out.reshape([length for axis, length in enumerate(x.shape) if axis not in axes])

    def call(self, function: Callable[..., Any], *inputs: Any) -> Traced:
        value = function(*map(plain, inputs))
        if any(isinstance(each, Traced) and np.may_share_memory(value, each.array) for each in inputs):
            raise Untraceable
        out = self.new("call", value)
        self.steps.append(Call(function, out, inputs))
        if isinstance(value, np.generic):
            boxed = self.new("call", np.asarray(value))
            self.steps.append(Call(np.asarray, boxed, [out]))
            return boxed
        return out

    def map(self, name: str, out: Traced, inputs: Sequence[Any], types: Sequence[np.dtype]) -> Traced:
        operands = [
            each if isinstance(each, Traced) else self.new("constant", np.asarray(each, to))
            for each, to in zip(inputs, types, strict=True)
        ]
        is_repeated = any(not stride and length > 1 for stride, length in zip(out.strides, out.shape, strict=True))
        if not out.size or is_repeated or not out.array.flags.writeable or not _can_loop(operands, types, out.dtype):
            raise Untraceable
        for each in operands:  # NumPy would copy an input that the output overlaps
            if each.buffer is out.buffer and each.place(out.shape) != out.place(out.shape):
                raise Untraceable
        self.steps.append(Map(name, out, operands, types))
        return out


def plain(value: Any) -> Any:
    return value.array if isinstance(value, Traced) else value


def _shape_of(operands: Sequence[Any]) -> Shape:
    return np.broadcast_shapes(*(np.shape(plain(each)) for each in operands))


def _result_like(inputs: Sequence[Any], dtype: np.dtype) -> Any:
    """What an elementwise function of the inputs would allocate. Nothing is computed, so it takes no memory."""
    operands, modes = [*map(plain, inputs), None], [["readonly"]] * len(inputs) + [["writeonly", "allocate"]]
    return np.nditer(operands, ["zerosize_ok"], modes, [None] * len(inputs) + [dtype]).operands[-1]  # type: ignore[arg-type]


def view_at(owner: Any, offset: int, shape: Shape, strides: Shape, dtype: np.dtype) -> Any:
    """Any view of the memory at and around an array."""
    layout = {"data": (CPU.address(owner) + offset, False), "shape": shape, "strides": strides, "typestr": dtype.str}
    return np.asarray(SimpleNamespace(__array_interface__=layout | {"version": 3}, owner=owner))


def twin_of(array: Any) -> np.ndarray:
    """An array on the host with the same layout. Its memory is never touched, and so costs none."""
    reaches = [(length - 1) * stride for length, stride in zip(array.shape, array.strides, strict=True) if array.size]
    memory = np.empty(sum(map(abs, reaches)) + array.dtype.itemsize, np.uint8)
    return view_at(memory, -sum(min(each, 0) for each in reaches), array.shape, array.strides, array.dtype)


def _can_loop(inputs: Sequence[Any], types: Sequence[np.dtype], result: np.dtype) -> bool:
    """Whether the emitter knows these types, and the conversions between them."""
    held = [each.dtype if isinstance(each, Traced) else to for each, to in zip(inputs, types, strict=True)]
    return {*held, *types, result} <= TYPES and all(
        old == new or old.kind == "b" or (old.kind in "if" and new.kind == "f")
        for old, new in zip(held, types, strict=True)
    )


def _view(name: str) -> Callable[..., Traced]:
    return lambda self, *args: self._viewed(getattr(self.array, name)(*args))


def _called(name: str) -> Callable[..., Traced]:
    def method(self: Traced, *args: Any, **options: Any) -> Traced:
        function = getattr(np.ndarray, name)
        return self.program.call(partial(function, **options) if options else function, self, *args)

    return method


def _basic(key: Any) -> tuple[Any, ...]:
    """A key of slices and integers, which always gives a view."""
    parts = key if type(key) is tuple else (key,)
    if not all(part is None or part is ... or type(part) in (int, slice) for part in parts):
        raise Untraceable
    return parts if ... in parts else (*parts, ...)


class Traced(NDArrayOperatorsMixin):
    """A stand-in for an array: a view of a buffer. It shows its layout, and refuses to show its values."""

    def __init__(self, program: Program, buffer: Buffer, array: Any) -> None:
        self.program, self.buffer, self.array = program, buffer, array
        self.shape, self.strides, self.ndim, self.size = array.shape, array.strides, array.ndim, array.size
        self.dtype, self.flags = array.dtype, array.flags

    def place(self, shape: tuple[int, ...]) -> tuple[int, tuple[int, ...]]:
        """The offset into the buffer, and the strides when broadcast to `shape`, in bytes."""
        strides = [stride * (length > 1) for stride, length in zip(self.strides, self.shape, strict=True)]
        return CPU.address(self.array) - CPU.address(self.buffer.array), (0,) * (len(shape) - self.ndim) + (*strides,)

    def __bool__(self, *args: Any, **kwargs: Any) -> Any:
        raise Untraceable

    __array__ = __bool__

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(name) if name.startswith("__") else Untraceable

    def __len__(self) -> int:
        return len(self.array)

    # Views

    def _viewed(self, array: Any) -> Traced:
        if not np.may_share_memory(array, self.array):  # reshaping has made a copy
            raise Untraceable
        same = array.__array_interface__ == self.array.__array_interface__
        return self if same else Traced(self.program, self.buffer, array)

    transpose, swapaxes, view = _view("transpose"), _view("swapaxes"), _view("view")
    T = property(transpose)

    def reshape(self, *shape: Any) -> Traced:
        source = self if np.may_share_memory(self.array.reshape(*shape), self.array) else self.copy()
        return source._viewed(source.array.reshape(*shape))

    def ravel(self) -> Traced:
        return (self if self.flags.c_contiguous else self.copy()).reshape(-1)

    def __getitem__(self, key: Any) -> Traced:
        return self._viewed(self.array[_basic(key)])

    # Computing

    dot, take, clip = _called("dot"), _called("take"), _called("clip")

    def __setitem__(self, key: Any, value: Any) -> None:
        target = self[key]
        if isinstance(value, Traced) and value.array.__array_interface__ == target.array.__array_interface__:
            return  # the end of `y[key] += a`
        if _shape_of([target, value]) != target.shape:
            raise Untraceable
        self.program.map("copy", target, [value], [self.dtype])

    def astype(self, dtype: Any, order: Any = "K") -> Traced:
        if not _can_loop([self], [np.dtype(dtype)], np.dtype(dtype)):
            return self.program.call(np.ndarray.astype, self, dtype, order)
        out = self.program.room(self.shape, dtype, partial(np.empty_like, self.array, dtype, order))
        return self.program.map("copy", out, [self], [np.dtype(dtype)])

    def copy(self) -> Traced:
        return self.astype(self.dtype, "C")

    def __pow__(self, exponent: Any) -> Traced:
        if type(exponent) in (int, float) and exponent in (1, 2) and self.dtype.kind == "f":
            return self * self if exponent == 2 else self.astype(self.dtype)
        return self.program.call(operator.pow, self, exponent)  # the operator has shortcuts that the ufunc lacks

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Traced:
        if any(isinstance(each, Traced) and type(each) is not Traced for each in inputs):
            return NotImplemented  # the subclass has its own way
        if method == "reduce":
            return self._reduce(ufunc, **options)
        (out,) = options.pop("out", [None])
        if method != "__call__" or options or ufunc.nout != 1:
            raise Untraceable
        given = [
            each.dtype if hasattr(each, "dtype") else np.dtype("?") if type(each) is bool else type(each)
            for each in inputs
        ]
        *types, result = ufunc.resolve_dtypes((*given, None))
        is_native = types[0].kind in self.program.native.get(ufunc.__name__, "") and len(set(types)) == 1
        if out is inputs[0] and not self.program.edits_in_place and out.dtype == result:
            out = None
        if out is not None:
            if not (is_native and isinstance(out, Traced) and out.dtype == result):
                raise Untraceable
            if _shape_of([out, *inputs]) != out.shape:
                raise Untraceable
        elif is_native and _can_loop(inputs, types, result):
            out = self.program.room(_shape_of(inputs), result, partial(_result_like, inputs, result))
        else:
            return self.program.call(ufunc, *inputs)
        return self.program.map(ufunc.__name__, out, inputs, types)

    def _reduce(self, ufunc: np.ufunc, axis: Any = 0, dtype: Any = None, keepdims: bool = False) -> Traced:
        return self.program.call(ufunc.reduce, self, axis, dtype, None, keepdims)

    def __array_function__(self, function: Any, classes: Any, args: Any, options: Any) -> Traced:
        if options:
            raise Untraceable
        if function is np.broadcast_to:
            return self._viewed(np.broadcast_to(self.array, args[1]))
        if function is np.dot:
            return self.program.call(np.ndarray.dot, *args)
        if function is np.where and len(args) == 3:
            dtype = np.result_type(*map(plain, args[1:]))
            out = self.program.room(_shape_of(args), dtype, partial(_result_like, args, dtype))
            return self.program.map("where", out, args, [np.dtype("?"), out.dtype, out.dtype])
        raise Untraceable
