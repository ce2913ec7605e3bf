"""A program that is native from end to end, and so rounds in its own way: sums, products and exp are steps too."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from minigrad.backend.erf import erf
from minigrad.backend.vocabulary import Array, Axes, Shape, Vocabulary
from minigrad.kernels.contractions import contracted, suits
from minigrad.kernels.moving import Moving
from minigrad.kernels.rows import Rows
from minigrad.kernels.tracer import EXACT, Buffer, Program, Step, Traced, Untraceable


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

    def room(self, shape: Shape, dtype: np.dtype, like: Callable[[], Array] | None = None) -> Traced:
        """Only its layout is needed, so nothing is computed and its memory is never touched."""
        return self.new("room", np.empty(shape, dtype))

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


class Native(Moving):
    """The vocabulary on stand-ins. A word that raises Untraceable is left to NumPy by the caller."""

    program: WholeProgram

    def __init__(self, program: WholeProgram) -> None:
        super().__init__(program)
        self.erf = erf
        self.isnan = lambda x: x != x
        self.isfinite = lambda x: self.abs(x) < math.inf
        self.isinf = lambda x: self.abs(x) == math.inf

    def pow(self, x: Array, exponent: Array) -> Array:
        if x.dtype.kind != "f":
            raise Untraceable
        if type(exponent) in (int, float) and exponent in (0, 0.5, 3, -1):
            return {0: self.ones_like, 0.5: self.sqrt, 3: lambda x: x * x * x, -1: lambda x: 1 / x}[exponent](x)
        return x**exponent

    def mask(self, x: Array, keep: Array) -> Array:
        return super().mask(x, keep if type(keep) is bool or keep.dtype.kind == "b" else keep != 0)

    def sum(self, x: Array, axes: Axes, keepdims: bool) -> Array:
        return self.program.fold("add", x, axes, keepdims)

    def any(self, x: Array, axes: Axes, keepdims: bool) -> Array:
        return self.program.fold("bitwise_or", x != 0, axes, keepdims)

    def all(self, x: Array, axes: Axes, keepdims: bool) -> Array:
        return self.program.fold("bitwise_and", x if x.dtype.kind == "b" else x != 0, axes, keepdims)

    def argmax(self, x: Array, axis: int, keepdims: bool) -> Array:
        positions = np.arange(x.shape[axis], dtype=np.float64).reshape(-1, *[1] * (x.ndim - axis - 1))
        is_top = (x == self.max(x, (axis,), True)) | (x != x)
        first = self.min(self.where(is_top, self.from_numpy(positions), math.inf), (axis,), keepdims)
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
        return self._product(a, b)

    def contract(self, equation: str, a: Array, b: Array) -> Array:
        if suits(equation, a, b):
            return contracted(self.program, equation, a, b)
        return Vocabulary.contract(self, equation, a, b)

    def _row_numbers(self, x: Array, key: tuple[Any, ...]) -> Array:
        """Of a key that is one array of them, counted from the start and known to be in range."""
        (numbers,) = key
        if numbers.dtype != np.int64 or not (x.size and numbers.size):
            raise Untraceable
        self.program.require(self.within(numbers, -len(x), len(x) - 1), f"indices are from {-len(x)} to {len(x) - 1}")
        return self.where(numbers < 0, numbers + len(x), numbers).reshape(-1)

    def index(self, x: Array, *key: Any) -> Array:
        if not any(isinstance(part, Traced) for part in key):
            return x[key]
        numbers = self._row_numbers(x, key)
        out = self.program.room((len(numbers), *x.shape[1:]), x.dtype)
        self.program.steps.append(Rows(out, [x, numbers], adds=False))
        return out.reshape(*key[0].shape, *x.shape[1:])

    def add_at(self, x: Array, key: tuple[Any, ...], values: Array) -> None:
        self._add_rows(x, self._row_numbers(x, key).reshape(key[0].shape), values)

    def _is_label(self, labels: Array, classes: int) -> Array:
        return labels[:, None] == self.from_numpy(np.arange(classes))

    def pick(self, x: Array, labels: Array) -> Array:
        return self.sum(self.mask(x, self._is_label(labels, x.shape[1])), (1,), False)

    def place(self, value: Array, labels: Array, shape: Shape) -> Array:
        return self.mask(value[..., None], self._is_label(labels, shape[1]))
