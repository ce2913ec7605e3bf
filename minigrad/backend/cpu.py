"""The vocabulary on NumPy, with ways around what NumPy does slowly or inaccurately."""

import contextvars
import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from minigrad.backend.erf import erf
from minigrad.backend.vocabulary import Array, Axes, Shape, Vocabulary, count, kept_shape

# NumPy warns of log(0) and overflow where PyTorch is silent. `quiet().run(f)` calls f with those warnings off and
# leaves the user's own settings alone, at a twentieth of the cost of `np.errstate`.
SILENCED = contextvars.Context()
SILENCED.run(np.seterr, all="ignore")
quiet = SILENCED.copy

# glibc hands freed memory back to the system, and then every step pays for its pages again: up to half its time. It
# keeps twice the size of the largest block that it has seen freed, if that is under 32 MB. This one is never touched.
np.empty(31 << 20, np.uint8)

SHORT_ROW = 64  # NumPy's reductions pay a fixed cost per row, which dominates below this length
SAFE_RUN = 1024  # how many float32 values may be added one after another before the rounding shows
BLOCK_ROWS = 256
CACHED_SIZE = 1 << 16  # the largest constant array worth keeping
MANY = 1 << 12  # elements, from which a few more calls cost less than a slow loop
_WHOLE = slice(None)
_add_up: Any = np.add.reduce
_SAME_WIDTH = {np.dtype(f"f{width}"): np.dtype(f"i{width}") for width in (2, 4, 8)}


@lru_cache(maxsize=64)
def _constant(value: int, shape: int | Shape, dtype: np.dtype) -> Array:
    return np.full(shape, value, dtype)


@lru_cache(maxsize=16)
def _cached_row_starts(shape: Shape) -> Array:
    return np.arange(shape[0]) * shape[1]


def _row_starts(shape: Shape) -> Array:
    return _cached_row_starts(shape) if shape[0] <= CACHED_SIZE else _cached_row_starts.__wrapped__(shape)


def _sum_rows(matrix: Array) -> Array:
    """Add up the rows, as a product with ones. Tall matrices go block by block, which keeps float32 accurate."""
    rows, columns = matrix.shape
    if rows <= SAFE_RUN:
        return np.dot(_constant(1, rows, matrix.dtype), matrix)
    whole = rows - rows % BLOCK_ROWS
    blocks = _constant(1, BLOCK_ROWS, matrix.dtype) @ matrix[:whole].reshape(-1, BLOCK_ROWS, columns)
    rest = _sum_rows(matrix[whole:]) if whole < rows else 0
    return (_add_up(blocks, 0, np.float64) + rest).astype(matrix.dtype)


@lru_cache(maxsize=256)
def _as_matrix(shape: Shape, axes: Axes, keepdims: bool) -> tuple[int | None, Shape, Shape]:
    """See a reduction as one over an axis of a matrix: that axis (None if it cannot be), the matrix, the result."""
    result = kept_shape(shape, axes) if keepdims else tuple(n for axis, n in enumerate(shape) if axis not in axes)
    reduced, others = count(shape, axes), math.prod(result)
    if reduced and others and axes and (others > 1 or reduced <= SAFE_RUN):
        if axes[-1] == len(axes) - 1:
            return 0, (reduced, others), result
        if axes[0] == len(shape) - len(axes) and reduced <= SAFE_RUN:
            return 1, (others, reduced), result
    return None, shape, result


def _are_positions(key: tuple[Any, ...]) -> bool:
    return all(hasattr(part, "strides") and part.ndim > 0 and part.dtype.kind == "i" for part in key)


class NumPyVocabulary(Vocabulary):
    def __init__(self) -> None:
        super().__init__(np, "cpu")
        self.erf = erf

    def to_numpy(self, x: Array) -> Array:
        return np.asarray(x)

    def address(self, x: Array) -> int:
        return int(x.__array_interface__["data"][0])

    def pow(self, x: Array, exponent: Array) -> Array:
        if type(exponent) in (int, float) and exponent == 3:
            return x * x * x  # libm's pow is many times slower, above all on negative numbers
        return super().pow(x, exponent)

    def rectify(self, x: Array) -> Array:
        # `maximum` is vectorised against an array, but not against a scalar.
        if isinstance(x, np.ndarray) and x.size <= CACHED_SIZE and x.flags.c_contiguous:
            return np.maximum(x, _constant(0, x.shape, x.dtype))
        return np.maximum(x, 0)

    def mask(self, x: Array, keep: Array) -> Array:
        bits = _SAME_WIDTH.get(x.dtype)
        if type(keep) is not bool and keep.dtype.kind != "b":
            keep = keep != 0
        # Multiplying the bit patterns by 0 or 1 has no branch to mispredict, as `where` has.
        return x * keep if bits is None else (x.view(bits) * keep).view(x.dtype)

    def sum(self, x: Array, axes: Axes, keepdims: bool) -> Array:
        dtype = x.dtype
        if dtype.char in "fd" and x.flags.c_contiguous:
            axis, matrix, result = _as_matrix(x.shape, axes, keepdims)
            if axis == 0:
                total = _sum_rows(x.reshape(matrix))
                return total if len(result) == 1 else total.reshape(result)
            if axis == 1:
                return x.reshape(matrix).dot(_constant(1, matrix[1], dtype)).reshape(result)
            if axes == (x.ndim - 1,) or x.size == count(x.shape, axes):
                return _add_up(x, axes, keepdims=keepdims)  # pairwise, so it is accurate
            if x.size and len(axes) > 1 and axes[-1] == x.ndim - 1:  # as for images: along memory first, then the rest
                start = max(axis for axis in axes if axis - 1 not in axes)
                rows = self.sum(x.reshape(*x.shape[:start], -1), (start,), False)
                rest = axes[: axes.index(start)]
                return (self.sum(rows, rest, False) if rest else rows).reshape(result)
        if dtype.char == "e" or (dtype.char == "f" and count(x.shape, axes) > BLOCK_ROWS):
            return _add_up(x, axes, np.float64, keepdims=keepdims).astype(dtype)
        return _add_up(x, axes, dtype, keepdims=keepdims)

    def _extreme(self, ufunc: np.ufunc, x: Array, axes: Axes, keepdims: bool) -> Array:
        axis, matrix, result = _as_matrix(x.shape, axes, keepdims)
        if axis == 1 and matrix[0] > matrix[1] <= SHORT_ROW:
            return ufunc.reduce(x.reshape(matrix).T.copy()).reshape(result)
        return ufunc.reduce(x, axes, keepdims=keepdims)

    def max(self, x: Array, axes: Axes, keepdims: bool) -> Array:
        return self._extreme(np.maximum, x, axes, keepdims)

    def min(self, x: Array, axes: Axes, keepdims: bool) -> Array:
        return self._extreme(np.minimum, x, axes, keepdims)

    def argsort(self, x: Array, axis: int) -> Array:
        if x.dtype != np.float32 or x.size < MANY or type(x) is not np.ndarray or x.shape[axis] >= 1 << 32:
            return super().argsort(x, axis)
        # NumPy's quick sort is vectorised, and its stable one is not. Keys that end in their position have no ties.
        bits = np.where(x != x, np.float32(np.nan), x + 0).swapaxes(axis, -1).view(np.int32)
        keys = (bits ^ (bits >> 31 & 0x7FFFFFFF)).astype(np.int64, order="C") << 32
        keys |= np.arange(x.shape[axis])
        keys.sort()
        return (keys & 0xFFFFFFFF).swapaxes(axis, -1)

    def within(self, x: Array, low: float, high: float) -> bool:
        # argmin and argmax start up several times faster than min and max, and stop at NaN too.
        return x.size == 0 or (low <= x.item(x.argmin()) and x.item(x.argmax()) <= high)

    known_within = within

    def broadcast_to(self, x: Array, shape: Shape) -> Array:
        if x.size == 1 and type(x) is np.ndarray and x.ndim <= len(shape):  # the gradient of every full reduction
            y = np.ndarray(shape, x.dtype, x, 0, (0,) * len(shape))
            y.setflags(write=False)
            return y
        return np.broadcast_to(x, shape)

    def stack(self, parts: Sequence[Array], axis: int) -> Array:
        return np.array(parts) if axis == 0 else np.stack(parts, axis)  # `stack` loops over the parts in Python

    def diagonal(self, x: Array, k: int) -> Array:
        y = x.diagonal(k, -2, -1)
        y.setflags(write=x.flags.writeable)  # NumPy makes it read-only
        return y

    def matmul(self, a: Array, b: Array) -> Array:
        if a.ndim != 2 or b.ndim != 2:
            return np.matmul(a, b)
        rows, inner = a.shape
        if inner >= 256 and 1 < rows <= min(128, b.shape[1] // 2) and b.flags.f_contiguous:
            return b.T.dot(a.T).T.copy()  # a small batch through a wide layer: OpenBLAS does better this way round
        return a.dot(b)  # it starts up faster than matmul

    def _flat(self, shape: Shape, *key: Array) -> Array:
        """Index arrays for the first axes, as one index into those axes laid flat. NumPy is fast only with one."""
        flat = 0
        for axis in sorted(range(len(key)), key=lambda axis: key[axis].size):
            part, length = key[axis], shape[axis]
            if not self.within(part, 0, length - 1):
                if not self.within(part, -length, length - 1):
                    worst = part.min() if part.min() < -length else part.max()
                    raise IndexError(f"index {worst} is out of bounds for dimension {axis} with size {length}")
                part = part % length
            step = math.prod(shape[axis + 1 : len(key)])
            flat = flat + (part.astype(np.int64, copy=False) if step == 1 else part * np.int64(step))
        return flat

    def index(self, x: Array, *key: Any) -> Array:
        if type(key[-1]) is np.ndarray and key[-1].dtype.kind == "i" and x.size >= MANY and x.flags.c_contiguous:
            if all(type(part) is slice and part == _WHOLE for part in key[:-1]):
                return x.take(key[-1], len(key) - 1)
            if _are_positions(key) and len(key) <= x.ndim and max(part.size for part in key) >= MANY:
                return x.reshape(-1, *x.shape[len(key) :]).take(self._flat(x.shape, *key), 0)
        return x[key]

    def add_at(self, x: Array, key: tuple[Any, ...], values: Array) -> None:
        if (
            len(key) > 1
            and all(type(part) is slice and part == _WHOLE for part in key[:-1])
            and _are_positions(key[-1:])
        ):
            axis, ones = len(key) - 1, (1,) * key[-1].ndim
            key = (*(np.arange(x.shape[i]).reshape(-1, *[1] * (axis - i - 1), *ones) for i in range(axis)), key[-1])
        if not _are_positions(key) or not values.size:
            return np.add.at(x, key, values)
        self._add_rows(x.reshape(-1, *x.shape[len(key) :]), self._flat(x.shape, *key), values)

    def _add_rows(self, x: Array, numbers: Array, values: Array) -> None:
        if (width := x.size // len(x)) > 1:
            numbers = (numbers * width)[..., None] + np.arange(width)
        np.add.at(x.reshape(-1), numbers.ravel(), values.ravel())

    def pick(self, x: Array, labels: Array) -> Array:
        return x.take(_row_starts(x.shape) + labels)

    def place(self, value: Array, labels: Array, shape: Shape) -> Array:
        if shape[0] * shape[1] <= CACHED_SIZE:  # more work than the scatter below, but native code can do it
            return self.mask(value[..., None], labels[:, None] == np.arange(shape[1]))
        y = np.zeros(shape, value.dtype)
        y.ravel()[_row_starts(shape) + labels] = value
        return y


CPU = NumPyVocabulary()
