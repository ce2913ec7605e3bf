"""The array vocabulary, `xp`: all that an operation may do with arrays, besides Python's operators.

This file says what each word means, in terms that NumPy and CuPy share. `cpu` and `gpu` override the words that
their library gets wrong or does slowly.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from minigrad.backend import contraction, windows

Array: TypeAlias = Any  # a NumPy or CuPy array; inside a derivative rule, possibly a tensor that records a graph
Shape: TypeAlias = tuple[int, ...]
Axes: TypeAlias = tuple[int, ...]  # sorted and not negative


def kept_shape(shape: Shape, axes: Axes) -> Shape:
    """The shape of a reduction over `axes` that keeps them, each with length 1."""
    return tuple([1 if axis in axes else length for axis, length in enumerate(shape)])


def count(shape: Shape, axes: Axes) -> int:
    """How many elements a reduction over `axes` combines into each result."""
    return math.prod([shape[axis] for axis in axes])


def _layout(x: Array) -> str:
    """A copy keeps the order of its source's memory, unless that is a broadcast and so has none."""
    return "C" if 0 in x.strides else "K"


class Vocabulary:
    erf: Callable[[Array], Array]

    def __init__(self, lib: Any, device_type: str) -> None:
        self.lib, self.device_type = lib, device_type
        # These are bound straight to the library's functions, so that a call costs no Python frame.
        self.abs, self.sqrt = lib.absolute, lib.sqrt
        self.exp, self.expm1 = lib.exp, lib.expm1
        self.log, self.log1p, self.log2, self.log10 = lib.log, lib.log1p, lib.log2, lib.log10
        self.sin, self.cos, self.tan = lib.sin, lib.cos, lib.tan
        self.asin, self.acos, self.atan, self.atan2 = lib.arcsin, lib.arccos, lib.arctan, lib.arctan2
        self.sinh, self.cosh, self.tanh = lib.sinh, lib.cosh, lib.tanh
        self.round, self.floor, self.ceil, self.trunc = lib.rint, lib.floor, lib.ceil, lib.trunc
        self.remainder, self.fmod, self.floor_divide = lib.remainder, lib.fmod, lib.floor_divide
        self.maximum, self.minimum, self.where = lib.maximum, lib.minimum, lib.where
        self.isnan, self.isinf, self.isfinite = lib.isnan, lib.isinf, lib.isfinite
        self.solve = lib.linalg.solve
        self.concatenate, self.tril, self.triu = lib.concatenate, lib.tril, lib.triu
        self.nonzero, self.unique = lib.nonzero, lib.unique
        self.empty, self.zeros, self.full, self.arange = lib.empty, lib.zeros, lib.full, lib.arange

    # Memory

    def from_numpy(self, array: Array) -> Array:
        return self.lib.asarray(array)

    def to_numpy(self, x: Array) -> Array:
        raise NotImplementedError

    def transfer(self, x: Array, source: "Vocabulary", destination: "Vocabulary") -> Array:
        return destination.from_numpy(source.to_numpy(x))

    def address(self, x: Array) -> int:
        """Where the first element lies in memory."""
        raise NotImplementedError

    def astype(self, x: Array, dtype: Any) -> Array:
        return x.astype(dtype, order=_layout(x))

    def zeros_like(self, x: Array) -> Array:
        return self.zeros(x.shape, x.dtype) if x.flags.c_contiguous else self.lib.zeros_like(x, order=_layout(x))

    def ones_like(self, x: Array) -> Array:
        return self.lib.ones_like(x, order=_layout(x))

    # Element by element

    def pow(self, x: Array, exponent: Array) -> Array:
        if getattr(exponent, "dtype", None) is not None and exponent.dtype.kind == "i":
            # Between whole numbers, a negative power rounds to 0 unless the base is ±1.
            return self.mask(x ** self.abs(exponent), (exponent >= 0) | (self.abs(x) == 1))
        return x**exponent

    def sign(self, x: Array) -> Array:
        return (x > 0).astype(x.dtype) - (x < 0).astype(x.dtype) if x.dtype.kind != "b" else x.copy()

    def sigmoid(self, x: Array) -> Array:
        return 1 / (1 + self.exp(-x))  # where exp overflows, 1 / ∞ is the right limit

    def rectify(self, x: Array) -> Array:
        """max(x, 0)"""
        return self.maximum(x, 0)

    def mask(self, x: Array, keep: Array) -> Array:
        """x where `keep` is true or not 0, and 0 elsewhere. Unlike `x * keep`, it also clears infinities and NaN."""
        return self.where(keep, x, x.dtype.type(0))

    # Reductions

    def sum(self, x: Array, axes: Axes, keepdims: bool) -> Array:
        return x.sum(axis=axes, dtype=x.dtype, keepdims=keepdims)

    def mean(self, x: Array, axes: Axes, keepdims: bool) -> Array:
        if x.dtype.char == "e":  # a float16 sum overflows long before its mean does
            return self.mean(x.astype("float32"), axes, keepdims).astype("float16")
        return self.sum(x, axes, keepdims) / (x.size if len(axes) == x.ndim else count(x.shape, axes))

    def max(self, x: Array, axes: Axes, keepdims: bool) -> Array:
        return x.max(axis=axes, keepdims=keepdims)

    def min(self, x: Array, axes: Axes, keepdims: bool) -> Array:
        return x.min(axis=axes, keepdims=keepdims)

    def any(self, x: Array, axes: Axes, keepdims: bool) -> Array:
        return x.any(axis=axes, keepdims=keepdims)

    def all(self, x: Array, axes: Axes, keepdims: bool) -> Array:
        return x.all(axis=axes, keepdims=keepdims)

    def argmax(self, x: Array, axis: int, keepdims: bool) -> Array:
        return x.argmax(axis=axis, keepdims=keepdims)

    def argmin(self, x: Array, axis: int, keepdims: bool) -> Array:
        return x.argmin(axis=axis, keepdims=keepdims)

    def argsort(self, x: Array, axis: int) -> Array:
        """Ascending, NaN last, and equal elements keep their order."""
        return self.lib.argsort(x, axis=axis, kind="stable")

    def cumsum(self, x: Array, axis: int) -> Array:
        wide = "float64" if x.dtype.kind == "f" else x.dtype  # a running float32 total drifts
        return x.cumsum(axis=axis, dtype=wide).astype(x.dtype, copy=False)

    def within(self, x: Array, low: float, high: float) -> bool:
        """Whether low <= x <= high everywhere, for a caller that raises if not. NaN is outside."""
        raise NotImplementedError

    def known_within(self, x: Array, low: float, high: float) -> bool:
        """The same, for a caller that has a shortcut if so. It is False where finding out would mean waiting."""
        return False

    # Shapes

    def reshape(self, x: Array, shape: Shape) -> Array:
        return x.reshape(shape)

    def transpose(self, x: Array, order: tuple[int, ...]) -> Array:
        return x.transpose(order)

    def swapaxes(self, x: Array, first: int, second: int) -> Array:
        return x.swapaxes(first, second)

    def broadcast_to(self, x: Array, shape: Shape) -> Array:
        return self.lib.broadcast_to(x, shape)

    def flip(self, x: Array, axes: Axes) -> Array:
        return self.lib.flip(x, axes).copy()

    def stack(self, parts: Sequence[Array], axis: int) -> Array:
        return self.lib.stack(parts, axis)

    # Matrices

    def diagonal(self, x: Array, k: int) -> Array:
        """A view of diagonal k of the last two axes."""
        return x.diagonal(k, -2, -1)

    def matmul(self, a: Array, b: Array) -> Array:
        return self.lib.matmul(a, b)

    contract = contraction.contract

    # Sliding windows

    def strided(self, x: Array, shape: Shape, steps: Shape) -> Array:
        """A view of a contiguous array that moves by so many elements along each axis. Its elements may overlap."""
        return self.lib.lib.stride_tricks.as_strided(x, shape, tuple([step * x.dtype.itemsize for step in steps]))

    conv, conv_transpose, conv_weight = windows.conv, windows.conv_transpose, windows.conv_weight
    sum_pool, sum_unpool = windows.sum_pool, windows.sum_unpool
    max_pool, at_maxima, to_maxima = windows.max_pool, windows.at_maxima, windows.to_maxima

    # Indexing

    def index(self, x: Array, *key: Any) -> Array:
        return x[key]

    def store(self, x: Array, value: Array, *key: Any) -> None:
        """x[key] = value, in place."""
        x[key] = value

    def assign(self, x: Array, value: Array, *key: Any) -> Array:
        """A copy of x, with `value` at `key`."""
        y = self.lib.array(x, order="C")
        self.store(y, value, *key)
        return y

    def spread(self, values: Array, shape: Shape, *key: Any) -> Array:
        """Zeros of `shape`, with `values` added at `key`. A place that is named twice gets both."""
        y = self.zeros(shape, values.dtype)
        if any(getattr(part, "ndim", 0) and part.dtype.kind == "i" for part in key):
            self.add_at(y, key, values)
        else:
            y[key] = values
        return y

    def add_at(self, x: Array, key: tuple[Any, ...], values: Array) -> None:
        self.lib.add.at(x, key, values)

    def pick(self, x: Array, labels: Array) -> Array:
        """x[i, labels[i]] for each row i. The labels are known to be in range."""
        return x[self.arange(len(labels)), labels]

    def place(self, value: Array, labels: Array, shape: Shape) -> Array:
        """Zeros of `shape`, with `value` at [i, labels[i]] in each row i."""
        y = self.zeros(shape, value.dtype)
        y[self.arange(len(labels)), labels] = value
        return y
