"""A program that is native from end to end, and so rounds in its own way: sums, products and exp are steps too."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from minigrad.backend.erf import erf
from minigrad.backend.vocabulary import Array, Axes, Shape, Vocabulary
from minigrad.kernels.tracer import EXACT, Buffer, Program, Step, Traced, Untraceable


@dataclass(eq=False)
class Product(Step):
    """out = a @ b, for matrices or for a batch of them."""

    out: Traced
    inputs: Sequence[Traced]


@dataclass(eq=False)
class Require(Step):
    """The run stops here unless a flag is true."""

    inputs: Sequence[Traced]
    why: str

    @property
    def writes(self) -> set[Buffer]:
        return set()


@dataclass(eq=False)
class Outside(Step):
    """A call back into Python, whose results are copied to `outs`. The run stops if it raises or gives other shapes."""

    function: Callable[..., Any]
    inputs: Sequence[Any]
    outs: Sequence[Traced | None]
    why: str
    edits: Sequence[Buffer] = ()  # what it changes besides
    may_fail: bool = True
    is_on_host: bool = False  # in a program for the GPU: it reads nothing that is there

    @property
    def writes(self) -> set[Buffer]:
        return {*(out.buffer for out in self.outs if out is not None), *self.edits}


class WholeProgram(Program):
    native = EXACT | dict.fromkeys(("exp", "expm1", "log", "log1p", "tanh"), "f")

    def __init__(self) -> None:
        super().__init__()
        self.scalars: dict[Any, Traced] = {}
        self.assumed: dict[Buffer, bool] = {}  # for numbers that were branched on, whether each must be other than 0

    def room(self, shape: Shape, dtype: np.dtype, compute: Callable[[], Array] | None = None) -> Traced:
        """Only its layout is needed, so nothing is computed and its memory is never touched."""
        return self.new("room", np.empty(shape, dtype))

    def constant(self, value: Any) -> Traced:
        return self.new("constant", np.array(value, order="C"))

    def call(self, function: Callable[..., Any], *inputs: Any) -> Traced:
        value = function(*[np.ones_like(each.array) if isinstance(each, Traced) else each for each in inputs])
        out = self.room(value.shape, value.dtype)
        name = getattr(function, "__name__", "it")
        self.steps.append(
            Outside(function, inputs, [out], f"{name} has no native code", may_fail=value.dtype.kind != "f")
        )
        return out

    def number(self, value: float) -> Number:
        return Number(self, Buffer("number", np.array(value, np.float64)))

    def require(self, flag: Traced, why: str) -> None:
        self.steps.append(Require([flag], why))


class Number(Traced):
    """A Python number that may change from run to run. Like one, it takes the type of the arrays that it meets."""

    program: WholeProgram

    def __init__(self, program: WholeProgram, buffer: Buffer) -> None:
        super().__init__(program, buffer, buffer.array)

    def __bool__(self, *args: Any, **kwargs: Any) -> Any:
        if self.buffer.origin != "number":
            raise Untraceable
        return self.program.assumed.setdefault(self.buffer, bool(self.array))

    def as_array(self) -> Traced:
        return Traced(self.program, self.buffer, self.array)

    def _as(self, dtype: np.dtype) -> Traced:
        if (self.buffer, dtype) not in self.program.scalars:
            self.program.scalars[self.buffer, dtype] = self.as_array().astype(dtype)
        return self.program.scalars[self.buffer, dtype]

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Traced:
        arrays = [each for each in inputs if isinstance(each, Traced) and not isinstance(each, Number)]
        if arrays:
            return ufunc(
                *[each._as(arrays[0].dtype) if isinstance(each, Number) else each for each in inputs], **options
            )
        key = ufunc, *[each.buffer if isinstance(each, Number) else each for each in inputs]
        if key not in self.program.scalars:
            result = ufunc(*[each.as_array() if isinstance(each, Number) else each for each in inputs])
            self.program.scalars[key] = Number(self.program, result.buffer) if result.dtype.kind == "f" else result
        return self.program.scalars[key]

    def __pow__(self, exponent: Any) -> Any:
        return np.sqrt(self) if type(exponent) is float and exponent == 0.5 else np.exp(np.log(self) * exponent)


class Native(Vocabulary):
    """The vocabulary on stand-ins. A word that raises Untraceable is left to NumPy by the caller."""

    def __init__(self, program: WholeProgram) -> None:
        super().__init__(np, "cpu")
        self.program = program
        self.concatenate, self.erf = self._concatenate, erf
        self.tril, self.triu = partial(self._triangle, np.tril), partial(self._triangle, np.triu)
        self.zeros = lambda shape, dtype: self._filled(shape, dtype, 0)
        self.isnan = lambda x: x != x
        self.isfinite = lambda x: self.abs(x) < math.inf
        self.isinf = lambda x: self.abs(x) == math.inf

    def _filled(self, shape: Shape, dtype: np.dtype, value: Any) -> Traced:
        out = self.program.room(shape, dtype)
        out[...] = value
        return out

    def zeros_like(self, x: Array) -> Array:
        return self._filled(x.shape, x.dtype, 0)

    def ones_like(self, x: Array) -> Array:
        return self._filled(x.shape, x.dtype, 1)

    def pow(self, x: Array, exponent: Array) -> Array:
        if x.dtype.kind != "f":
            raise Untraceable
        if type(exponent) in (int, float) and exponent in (0, 0.5, 3, -1):
            return {0: self.ones_like, 0.5: self.sqrt, 3: lambda x: x * x * x, -1: lambda x: 1 / x}[exponent](x)
        return x**exponent

    def sign(self, x: Array) -> Array:
        return (x > 0).astype(x.dtype) - (x < 0).astype(x.dtype)

    def mask(self, x: Array, keep: Array) -> Array:
        return super().mask(x, keep if type(keep) is bool or keep.dtype.kind == "b" else keep != 0)

    def sum(self, x: Array, axes: Axes, keepdims: bool) -> Array:
        return self.program.fold("add", x, axes, keepdims)

    def max(self, x: Array, axes: Axes, keepdims: bool) -> Array:
        return self.program.fold("maximum", x, axes, keepdims)

    def min(self, x: Array, axes: Axes, keepdims: bool) -> Array:
        return self.program.fold("minimum", x, axes, keepdims)

    def any(self, x: Array, axes: Axes, keepdims: bool) -> Array:
        return self.program.fold("bitwise_or", x != 0, axes, keepdims)

    def all(self, x: Array, axes: Axes, keepdims: bool) -> Array:
        return self.program.fold("bitwise_and", x if x.dtype.kind == "b" else x != 0, axes, keepdims)

    def argmax(self, x: Array, axis: int, keepdims: bool) -> Array:
        positions = np.arange(x.shape[axis], dtype=np.float64).reshape(-1, *[1] * (x.ndim - axis - 1))
        is_top = (x == self.max(x, (axis,), True)) | (x != x)
        first = self.min(self.where(is_top, self.program.constant(positions), math.inf), (axis,), keepdims)
        return (first + 2.0**52).view(np.int64) & (1 << 52) - 1  # a whole number, moved to the low bits

    def within(self, x: Array, low: float, high: float) -> Any:
        return self.all((x >= low) & (x <= high), tuple(range(x.ndim)), False)

    def matmul(self, a: Array, b: Array) -> Array:
        if a.dtype.kind != "f" or not a.size or not b.size:
            raise Untraceable
        batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        if a.shape[-2] == 1 or b.shape[-1] == 1:  # each element is used once, so there is nothing to hold in registers
            if abs(b.strides[-2]) <= abs(b.strides[-1]) or b.shape[-1] == 1:
                terms = a[..., :, None, :] * b.swapaxes(-1, -2)[..., None, :, :]
                return self.sum(terms, (terms.ndim - 1,), False)
            return self.sum(a[..., None] * b[..., None, :, :], (len(batch) + 1,), False)
        if batch:
            if any(1 < math.prod(x.shape[:-2]) < math.prod(batch) for x in (a, b)):
                raise Untraceable  # as one batch, it would have to be copied many times over
            a, b = (self.broadcast_to(x, (*batch, *x.shape[-2:])).reshape(-1, *x.shape[-2:]) for x in (a, b))
        out = self.program.room((*a.shape[:-1], b.shape[-1]), a.dtype)
        self.program.steps.append(Product(out, [a, b if b.dtype.itemsize in b.strides[-2:] else b.copy()]))
        return out.reshape(*batch, *out.shape[-2:])

    def _triangle(self, function: Callable[..., Array], x: Array, k: int) -> Array:
        return self.mask(x, self.program.constant(function(np.ones(x.shape[-2:], bool), k)))

    def flip(self, x: Array, axes: Axes) -> Array:
        return x[tuple(slice(None, None, -1 if axis in axes else 1) for axis in range(x.ndim))].copy()

    def _concatenate(self, parts: Sequence[Array], axis: int | None) -> Array:
        if axis is None:
            parts, axis = [part.ravel() for part in parts], 0
        shape = parts[0].shape
        length = sum(part.shape[axis] for part in parts)
        out, start = self.program.room((*shape[:axis], length, *shape[axis + 1 :]), parts[0].dtype), 0
        for part in parts:
            out[(*[slice(None)] * axis, slice(start, start := start + part.shape[axis]))] = part
        return out

    def stack(self, parts: Sequence[Array], axis: int) -> Array:
        return self._concatenate([part[(*[slice(None)] * axis, None)] for part in parts], axis)

    def assign(self, x: Array, value: Array, *key: Any) -> Array:
        y = x.copy()
        y[key] = value
        return y

    def add_at(self, x: Array, key: tuple[Any, ...], values: Array) -> None:
        raise Untraceable

    def _is_label(self, labels: Array, classes: int) -> Array:
        return labels[:, None] == self.program.constant(np.arange(classes))

    def pick(self, x: Array, labels: Array) -> Array:
        return self.sum(self.mask(x, self._is_label(labels, x.shape[1])), (1,), False)

    def place(self, value: Array, labels: Array, shape: Shape) -> Array:
        return self.mask(value[..., None], self._is_label(labels, shape[1]))
