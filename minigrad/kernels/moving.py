"""The words of the vocabulary that hot functions and whole programs trace alike: most only move or choose values."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from minigrad.backend.vocabulary import Array, Axes, Shape, Vocabulary
from minigrad.kernels.rows import Rows
from minigrad.kernels.tracer import TYPES, Product, Program, Traced, Untraceable, view_at


class Moving(Vocabulary):
    def __init__(self, program: Program) -> None:
        Vocabulary.__init__(self, np, "cpu")
        self.program, self.concatenate = program, self._concatenate
        self.empty, self.zeros = program.room, lambda shape, dtype: self._filled(shape, dtype, 0)
        self.tril, self.triu = partial(self._triangle, np.tril), partial(self._triangle, np.triu)

    def _triangle(self, function: Callable[..., Array], x: Array, k: int) -> Array:
        kept = self.from_numpy(function(np.ones(x.shape[-2:], bool), k))
        return self.where(kept, self._in_rows(x), x.dtype.type(0))

    def from_numpy(self, array: Array) -> Array:
        return self.program.new("constant", np.array(array, order="C"))

    def _in_rows(self, x: Array) -> Array:
        """An array whose layout NumPy would give to the result. Here every result is in rows."""
        return x

    def _filled(self, shape: Shape, dtype: np.dtype, value: Any) -> Traced:
        out = self.program.room(shape, dtype)
        out[...] = value
        return out

    def zeros_like(self, x: Array) -> Array:
        return self._filled(self._in_rows(x).shape, x.dtype, 0)

    def ones_like(self, x: Array) -> Array:
        return self._filled(self._in_rows(x).shape, x.dtype, 1)

    def max(self, x: Array, axes: Axes, keepdims: bool) -> Array:
        return self.program.fold("maximum", self._in_rows(x), axes, keepdims)

    def min(self, x: Array, axes: Axes, keepdims: bool) -> Array:
        return self.program.fold("minimum", self._in_rows(x), axes, keepdims)

    def flip(self, x: Array, axes: Axes) -> Array:
        return x[tuple(slice(None, None, -1 if axis in axes else 1) for axis in range(x.ndim))].copy()

    def strided(self, x: Array, shape: Shape, steps: Shape) -> Array:
        strides = tuple(step * x.dtype.itemsize for step in steps)
        return Traced(self.program, x.buffer, view_at(x.array, 0, shape, strides, x.dtype))

    def _concatenate(self, parts: Sequence[Array], axis: int | None) -> Array:
        if axis is None:
            joined, start = self.program.room((sum(part.size for part in parts),), parts[0].dtype), 0
            for part in parts:
                joined[start : (start := start + part.size)].reshape(part.shape)[...] = part
            return joined
        shape, length = parts[0].shape, sum(self._in_rows(part).shape[axis] for part in parts)
        if len({part.dtype for part in parts}) > 1:
            raise Untraceable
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

    def _add_rows(self, x: Array, numbers: Array, values: Array) -> None:
        """x[numbers] += values, one after another. The numbers are known to be in range."""
        if x.dtype.kind == "b" or x.dtype not in TYPES or values.dtype != x.dtype or not x.size:
            raise Untraceable
        rows = self.broadcast_to(values, numbers.shape + x.shape[1:]).reshape(-1, *x.shape[1:])
        self.program.steps.append(Rows(x, [rows, numbers.reshape(-1), x], adds=True))

    def _product(self, a: Array, b: Array) -> Array:
        batch, b = (
            np.broadcast_shapes(a.shape[:-2], b.shape[:-2]),
            b if b.dtype.itemsize in b.strides[-2:] else b.copy(),
        )
        out = self.program.room((*batch, a.shape[-2], b.shape[-1]), a.dtype)
        self.program.steps.append(Product(out, [self.broadcast_to(x, (*batch, *x.shape[-2:])) for x in (a, b)]))
        return out
