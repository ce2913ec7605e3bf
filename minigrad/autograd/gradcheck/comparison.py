"""Does backward agree with finite differences? And where it does not, are the differences to be trusted?"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from minigrad.autograd.gradcheck.probe import Direction, Probe, noise
from minigrad.backend.vocabulary import Array

ROUNDING, KINK = "rounding", "kink"
DEFAULT_ATOL = 1e-5


class Tolerance(NamedTuple):
    eps: float
    atol: float
    rtol: float


class Mismatch(NamedTuple):
    """A derivative that the two ways disagree on. `element` and `output` are None for a random direction."""

    input: int
    element: int | None
    output: int | None
    analytical: float
    numerical: float


def _unit(vector: Array) -> Array:
    vector *= 1 / (math.sqrt(vector @ vector) or 1)
    return vector


class Comparison:
    """A table of derivatives. Each row weighs the outputs, and each column is a direction in which inputs move.

    An input that is `thorough` has a column for each element, and then each output element has a row: that is the
    Jacobian. Every other input has one random direction. The last rows weigh one output each at random, which also
    exposes a rule that ignores its upstream gradient.
    """

    def __init__(self, probe: Probe, thorough: Sequence[bool], tolerance: Tolerance) -> None:
        self.probe, self.tolerance, self.is_doubtful = probe, tolerance, False
        self.plain_rows = len(probe.y) if any(thorough) else 0
        self.seeds = np.zeros((len(probe.ys), len(probe.y)))
        for i, seed in enumerate(self.seeds):
            start, end = probe.ends[i : i + 2]
            seed[start:end] = _unit(noise(i, end - start)) if end - start != 1 else -0.7
        self.pulled = [probe.backward(seed) for seed in self.seeds]

        self.columns: list[Direction] = []
        self.ways = [
            None if whole else _unit(noise(10 + i, x._array.size))
            for i, (x, whole) in enumerate(zip(probe.xs, thorough, strict=True))
        ]
        for i, way in enumerate(self.ways):
            self.columns += [{i: j} for j in range(probe.xs[i]._array.size)] if way is None else [{i: way}]
        self.analytical = self._analytical(probe, self.pulled)

    def _analytical(self, probe: Probe, pulled: list[list[Array]]) -> Array:
        table = np.empty((self.plain_rows + len(pulled), len(self.columns)))
        for row in range(len(table)):
            if row < self.plain_rows:
                seed = np.zeros(self.plain_rows)
                seed[row] = 1
            grads = probe.backward(seed) if row < self.plain_rows else pulled[row - self.plain_rows]
            parts = [grad if way is None else [grad @ way] for grad, way in zip(grads, self.ways, strict=True)]
            table[row] = np.concatenate(parts)
        return table

    def _judge(self, analytical: Array, slopes: Array, share: float = 1) -> tuple[Array, Array]:
        """The table for these slopes of the outputs, and where `analytical` is beyond a share of the tolerance."""
        atol, rtol = share * self.tolerance.atol, share * self.tolerance.rtol
        numerical = self.seeds @ slopes
        if self.plain_rows:
            allowed = atol + rtol * np.abs(slopes)
            numerical = np.concatenate([slopes, numerical])
            allowed = np.concatenate([allowed, np.abs(self.seeds) @ allowed])
        else:
            allowed = atol + rtol * np.abs(numerical)
        return numerical, ~(np.abs(analytical - numerical) <= allowed)

    def run(self) -> bool:
        """A step to one side is half the work of a central difference, and is enough where it agrees easily."""
        probe, eps = self.probe, self.tolerance.eps
        if len(self.columns) > 20:
            probe.drop_graph()
        ahead = np.empty((len(self.columns), len(probe.y)))
        for column, direction in enumerate(self.columns):
            (ahead[column],) = probe.moved(direction, eps)
        slopes = (ahead - np.where(probe.finite, probe.y, 0)) / eps
        self.numerical, self.wrong = self._judge(self.analytical, slopes.T, 0.5)
        redone = self.wrong.any(0) | self._doubts().any(0)
        if redone.all() or not self._is_smooth(slopes):
            redone[:] = True
        if redone.any():
            for column in np.flatnonzero(redone).tolist():
                slopes[column] = (ahead[column] - probe.moved(self.columns[column], -eps)[0]) / (2 * eps)
            self.numerical, self.wrong = self._judge(self.analytical, slopes.T)
            self.doubtful = self._doubts()
            self.is_doubtful = bool(self.doubtful.any())
        return not self.wrong.any()

    def _is_smooth(self, slopes: Array) -> bool:
        """Whether one step back, along all the columns at once, has the slope that the steps forward predict."""
        direction: Direction = {}
        weights = []
        for i, way in enumerate(self.ways):
            weights.append(_unit(np.abs(noise(30 + i, self.probe.xs[i]._array.size))) if way is None else np.ones(1))
            direction[i] = weights[-1] if way is None else way
        eps, atol, rtol = self.tolerance
        behind = (np.where(self.probe.finite, self.probe.y, 0) - self.probe.moved(direction, -eps)[0]) / eps
        return bool((np.abs(np.concatenate(weights) @ slopes - behind) <= atol + rtol * np.abs(behind)).all())

    def _doubts(self) -> Array:
        """Along a random direction a slope may be far below atol. A mismatch there is grounds to examine each rule."""
        eps, atol, rtol = self.tolerance
        doubts = np.zeros(self.wrong.shape, bool)
        if any(way is not None for way in self.ways):
            rounding = 1e-15 / eps * np.abs(self.probe.y[self.probe.finite]).max(initial=0)
            doubts = np.abs(self.analytical - self.numerical) > 10 * rtol * np.abs(self.numerical) + rounding
            doubts &= [not isinstance(next(iter(each.values())), int) for each in self.columns]
            doubts[: self.plain_rows] = False
        return doubts & (atol <= DEFAULT_ATOL)  # a looser one says that small errors are expected

    def _mismatch(self, column: int, rows: Array) -> Mismatch:
        rows = rows[rows < self.plain_rows] if rows[0] < self.plain_rows else rows
        row = int(rows[np.abs(self.analytical[rows, column] - self.numerical[rows, column]).argmax()])
        ((i, way),) = self.columns[column].items()
        figures = self.analytical[row, column], self.numerical[row, column]
        output = row if row < self.plain_rows else None
        return Mismatch(i, way if isinstance(way, int) else None, output, *figures)

    def _worst_first(self) -> list[int]:
        errors = np.where(self.wrong, np.nan_to_num(np.abs(self.analytical - self.numerical), nan=np.inf), 0)
        return sorted(np.flatnonzero(self.wrong.any(0)).tolist(), key=lambda column: -errors[:, column].max())

    def worst(self) -> Mismatch:
        column = self._worst_first()[0]
        return self._mismatch(column, np.flatnonzero(self.wrong[:, column]))

    def excuse(self) -> tuple[set[str], Mismatch | None]:
        """What misled the finite differences, and a mismatch that nothing of that kind explains, if there is one."""
        probe, eps = self.probe, self.tolerance.eps
        reasons, at_kinks = set(), {}
        for column in self._worst_first():
            direction, left = self.columns[column], self.wrong[:, column].copy()
            # A shorter step stays clear of a nearby kink or pole. A longer one rises above the rounding.
            for factor in (1e-2, 1e2, 1e3, 1e4, 1e-4, 1e-6):
                still = left & self._judge(self.analytical[:, column], probe.slope(direction, eps * factor))[1]
                reasons |= {KINK if factor < 1 else ROUNDING} if still.sum() < left.sum() else set()
                if not (left := still).any():
                    break
            else:
                if (smooth := left & ~self._bends(column)).any():
                    return reasons, self._mismatch(column, np.flatnonzero(smooth))
                at_kinks[column] = left
        if at_kinks:  # there is no derivative here to compare with, but right beside the kink there is
            with probe.nudged() as beside:
                if len(beside.y) != len(probe.y):
                    return reasons, self.worst()
                analytical = self._analytical(beside, [beside.backward(seed) for seed in self.seeds])
                for column, left in at_kinks.items():
                    if (
                        left := left & self._judge(analytical[:, column], beside.slope(self.columns[column], eps))[1]
                    ).any():
                        return reasons, self._mismatch(column, np.flatnonzero(left))
            reasons.add(KINK)
        return reasons, None

    def _bends(self, column: int) -> Array:
        """The rows in which the slope to the left is not that to the right, or depends on the step, as at a jump."""
        probe, direction, eps = self.probe, self.columns[column], self.tolerance.eps
        here = np.where(probe.finite, probe.y, 0)
        ahead, behind = probe.moved(direction, eps, -eps)
        right, left = (ahead - here) / eps, (here - behind) / eps
        table = self._judge(self.analytical[:, column], right)[0]
        return self._judge(table, left)[1] | self._judge(table, probe.slope(direction, 3 * eps))[1]
