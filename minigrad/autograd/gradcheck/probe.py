"""A function at a point, with the two ways to get its derivatives: backward, and finite differences.

All outputs are laid end to end as one float64 vector on the host, and each input is a flat vector too.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import accumulate
from typing import Any, TypeAlias

import numpy as np

from minigrad.backend.devices import vocabulary_of
from minigrad.backend.vocabulary import Array
from minigrad.core.backward import gradients
from minigrad.core.grad_mode import mode
from minigrad.core.observer import Observer
from minigrad.core.tensor import Tensor
from minigrad.core.variable import node_of, wrap

# Which way each of some inputs moves: by a vector, or along the axis of one element.
Direction: TypeAlias = dict[int, Array | int]


POOL = 4099  # a prime, so that its copies do not line up with the rows of a matrix


class BackwardFailed(Exception):
    """The backward pass raised. The cause has the error."""


def flat(tensor: Tensor, copy: bool = True) -> Array:
    return vocabulary_of(tensor._array).to_numpy(tensor._array).astype(np.float64, copy=copy).ravel()


def shaped(values: Array, like: Array) -> Array:
    return vocabulary_of(like).from_numpy(values.reshape(like.shape).astype(like.dtype, copy=False))


def outputs_in(returned: Any) -> list[Any]:
    if isinstance(returned, tuple | list | dict):
        return [y for part in (returned.values() if isinstance(returned, dict) else returned) for y in outputs_in(part)]
    return [returned]


def float_outputs(returned: Any) -> list[Tensor]:
    return [y for y in outputs_in(returned) if isinstance(y, Tensor) and y._array.dtype.kind == "f"]


def _drawn(seed: int, size: int) -> Array:
    values = np.random.default_rng(seed).uniform(-1, 1, size)
    return values + np.copysign(0.5, values)


_pool = cache(lambda: _drawn(0, 2 * POOL))


def noise(seed: int, size: int) -> Array:
    """Fixed random numbers from about ±0.5 to ±1.5: no element is left out, and no two cancel."""
    start = seed * 97 % POOL
    if size <= POOL:
        return _pool()[start : start + size].copy()
    # Drawing a million takes longer than the model does. Copies of the pool, each at a scale of its own, serve as well.
    copies = math.ceil(size / POOL)
    scales = np.random.default_rng(seed).uniform(0.9, 1.1, copies) * np.sign(noise(seed + 1, copies))
    return np.multiply.outer(scales, _pool()[start : start + POOL]).ravel()[:size]


class _AsksForGradients(Observer):
    has_asked = False

    def began(self, outputs: Sequence[Tensor], deposits: bool) -> None:
        self.has_asked = True


class Probe:
    """`function` takes no arguments and reads the tensors `xs`, which are moved where they lie and put back."""

    def __init__(self, function: Callable[[], Any], xs: Sequence[Tensor]) -> None:
        self.function, self.xs = function, xs
        self.ys = float_outputs(function())
        self.y = self._joined(self.ys)
        self.ends = list(accumulate((y._array.size for y in self.ys), initial=0))
        self.finite = np.isfinite(self.y)  # an output such as a masked −∞ has no slope, and is left out
        self.is_finite = bool(self.finite.all())
        self.needs_graph = True  # to compute its values, as a function that takes a gradient itself does

    @staticmethod
    def _joined(ys: list[Tensor]) -> Array:
        return flat(ys[0]) if len(ys) == 1 else np.concatenate([np.empty(0), *map(flat, ys)])

    def values(self) -> Array:
        outer, mode.enabled = mode.enabled, self.needs_graph
        try:
            return self._joined(float_outputs(self.function()))
        finally:
            mode.enabled = outer

    def drop_graph(self) -> None:
        """Record no graph for the finite differences, which is quicker, if that makes no difference to the function."""
        with _AsksForGradients() as asked:
            self.function()
        if not asked.has_asked:
            self.needs_graph = False
            try:
                self.needs_graph = not np.array_equal(self.values(), self.y)
            except Exception:  # as `retain_grad` raises outside a graph
                self.needs_graph = True

    def backward(self, seed: Array) -> list[Array]:
        """The gradient of seed · y for each input."""
        seed = seed if self.is_finite else np.where(self.finite, seed, 0)
        live = [i for i, y in enumerate(self.ys) if node_of(y)]
        upstream = [wrap(shaped(seed[self.ends[i] : self.ends[i + 1]], self.ys[i]._array)) for i in live]
        try:
            found = gradients([self.ys[i] for i in live], upstream, True, False, self.xs)
        except Exception as error:
            raise BackwardFailed from error
        return [flat(found[x._node], False) if x._node in found else np.zeros(x._array.size) for x in self.xs]

    def moved(self, direction: Direction, *steps: float) -> list[Array]:
        """The outputs after each of these steps along a direction."""
        moves, found = [], []
        for i, way in direction.items():
            array = self.xs[i]._array
            place = np.unravel_index(way, array.shape) if isinstance(way, int) else ...
            moves.append((array, place, array[place].copy(), way))
        try:
            for step in steps:
                for array, place, original, way in moves:
                    if place is ...:
                        vocabulary_of(array).lib.multiply(shaped(way, array), step, out=array)
                        array += original
                    else:
                        array[place] = original + step
                found.append(self.values())
        finally:
            for array, place, original, _ in reversed(moves):
                array[place] = original
        # A step that changes the output's shape has crossed a jump.
        found = [y if len(y) == len(self.y) else np.full_like(self.y, np.nan) for y in found]
        return found if self.is_finite else [np.where(self.finite, y, 0) for y in found]

    def slope(self, direction: Direction, step: float) -> Array:
        """How each output changes along a direction, by a central difference."""
        ahead, behind = self.moved(direction, step, -step)
        return (ahead - behind) / (2 * step)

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
