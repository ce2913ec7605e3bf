"""A function at a point, with the two ways to get its derivatives: backward, and finite differences.

All outputs are laid end to end as one float64 vector on the host, and each input is a flat vector too.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from typing import Any, TypeAlias

import numpy as np

from minigrad.backend.devices import vocabulary_of
from minigrad.backend.vocabulary import Array
from minigrad.core.backward import gradients
from minigrad.core.tensor import Tensor, as_tuple
from minigrad.core.variable import node_of, wrap

# Which way each of some inputs moves: by a vector, or along the axis of one element.
Direction: TypeAlias = dict[int, Array | int]


class BackwardFailed(Exception):
    """The backward pass raised. The cause has the error."""


def flat(tensor: Tensor) -> Array:
    return vocabulary_of(tensor._array).to_numpy(tensor._array).astype(np.float64).ravel()


def shaped(values: Array, like: Array) -> Array:
    return vocabulary_of(like).from_numpy(values.reshape(like.shape).astype(like.dtype, copy=False))


def float_outputs(returned: Any) -> list[Tensor]:
    return [y for y in as_tuple(returned) if isinstance(y, Tensor) and y._array.dtype.kind == "f"]


def noise(seed: int, size: int) -> Array:
    """Fixed random numbers between ±0.5 and ±1.5: no element is left out, and no two cancel."""
    if size <= len(_NOISE) // 2:
        start = seed * 97 % (len(_NOISE) // 2)
        return _NOISE[start : start + size].copy()
    values = np.random.default_rng(seed).uniform(-1, 1, size)
    return values + np.copysign(0.5, values)


_NOISE = np.empty(0)
_NOISE = noise(0, 2048)


class Probe:
    """`function` takes no arguments and reads the tensors `xs`, which are moved where they lie and put back."""

    def __init__(self, function: Callable[[], Any], xs: Sequence[Tensor]) -> None:
        self.function, self.xs = function, xs
        self.ys = float_outputs(function())
        self.y = self._joined(self.ys)
        self.ends = list(accumulate((y._array.size for y in self.ys), initial=0))
        self.finite = np.isfinite(self.y)  # an output such as a masked −∞ has no slope, and is left out
        self.is_finite = bool(self.finite.all())

    @staticmethod
    def _joined(ys: list[Tensor]) -> Array:
        return flat(ys[0]) if len(ys) == 1 else np.concatenate([np.empty(0), *map(flat, ys)])

    def values(self) -> Array:
        return self._joined(float_outputs(self.function()))

    def backward(self, seed: Array) -> list[Array]:
        """The gradient of seed · y for each input."""
        seed = seed if self.is_finite else np.where(self.finite, seed, 0)
        live = [i for i, y in enumerate(self.ys) if node_of(y)]
        upstream = [wrap(shaped(seed[self.ends[i] : self.ends[i + 1]], self.ys[i]._array)) for i in live]
        try:
            found = gradients([self.ys[i] for i in live], upstream, True, False, self.xs)
        except Exception as error:
            raise BackwardFailed from error
        return [flat(found[x._node]) if x._node in found else np.zeros(x._array.size) for x in self.xs]

    def moved(self, direction: Direction, step: float) -> Array:
        """The outputs after a step along a direction."""
        undo = []
        try:
            for i, way in direction.items():
                array = self.xs[i]._array
                place = np.unravel_index(way, array.shape) if isinstance(way, int) else ...
                undo.append((array, place, array[place].copy()))
                array[place] += step if isinstance(way, int) else shaped(step * way, array)
            y = self.values()
        finally:
            for array, place, original in reversed(undo):
                array[place] = original
        if len(y) != len(self.y):
            return np.full_like(self.y, np.nan)  # a step that changes the output's shape has crossed a jump
        return y if self.is_finite else np.where(self.finite, y, 0)

    def slope(self, direction: Direction, step: float) -> Array:
        """How each output changes along a direction, by a central difference."""
        return (self.moved(direction, step) - self.moved(direction, -step)) / (2 * step)

    @contextmanager
    def nudged(self) -> Iterator[Probe]:
        """The same function at a point close by, where ties are broken and no input is exactly 0."""
        originals = [x._array.copy() for x in self.xs]
        try:
            for i, x in enumerate(self.xs):
                values, jitter = flat(x), 1e-3 * noise(50 + i, x._array.size)
                x._array[...] = shaped(np.where(values == 0, np.abs(jitter), values * (1 + jitter)), x._array)
            yield Probe(self.function, self.xs)
        finally:
            for x, original in zip(self.xs, originals, strict=True):
                x._array[...] = original
