"""How far to go along a direction: the strong Wolfe line search of Nocedal and Wright's Numerical Optimization.

Lengths and slopes are 0-d tensors or numbers. They are not widened to Python's floats, so that near a minimum the
tests see the same roundings as PyTorch's do.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from minigrad.core.tensor import Tensor

DECREASE = 1e-4  # the share of the fall that the first slope promises which a step must deliver
FLATNESS = 0.9  # the share of the first slope that may be left
RESOLUTION = 1e-9  # a change in the parameters that is too small to search for


class Point(NamedTuple):
    """What is known at a distance `t` along the line."""

    t: Any
    loss: float
    grad: Tensor
    slope: Tensor


def _cubic_minimum(a: Point, b: Point, least: Any, most: Any) -> Any:
    """Where, within limits, the cubic with both points' losses and slopes is lowest; midway if it has no dip."""
    bend = a.slope + b.slope - 3 * (a.loss - b.loss) / (a.t - b.t)
    discriminant = bend**2 - a.slope * b.slope
    if not discriminant >= 0:
        return (least + most) / 2
    root, (left, right) = discriminant.sqrt(), (a, b) if a.t <= b.t else (b, a)
    share = (right.slope + root - bend) / (right.slope - left.slope + 2 * root)
    return min(max(right.t - (right.t - left.t) * share, least), most)


class WolfeSearch:
    """Looks for a point that is enough lower than `start`, and flatter. `probe` is called up to `retries` + 1 times."""

    def __init__(self, probe: Callable[[Any], Point], start: Point, retries: int) -> None:
        self.probe, self.start, self.retries = probe, start, retries

    def _is_too_high(self, point: Point) -> bool:
        return bool(point.loss > self.start.loss + DECREASE * point.t * self.start.slope)

    def _is_flat(self, point: Point) -> bool:
        return bool(abs(point.slope) <= -FLATNESS * self.start.slope)

    def _retry(self, t: Any) -> Point:
        self.retries -= 1
        return self.probe(t)

    def run(self, t: Any, reach: Tensor) -> Point:
        """Go ever further until a minimum has been passed. `reach` is the direction's largest element."""
        behind, ahead = self.start, self.probe(t)
        for stride in range(self.retries):
            has_risen = self._is_too_high(ahead) or (stride > 1 and ahead.loss >= behind.loss)
            if not has_risen and self._is_flat(ahead):
                return ahead
            if has_risen or ahead.slope >= 0:
                return self._close_in(behind, ahead, reach)
            t = _cubic_minimum(behind, ahead, ahead.t + 0.01 * (ahead.t - behind.t), ahead.t * 10)
            behind, ahead = ahead, self._retry(t)
        return self.start if self.start.loss <= ahead.loss else ahead

    def _close_in(self, a: Point, b: Point, reach: Tensor) -> Point:
        """Shrink an interval that holds a minimum. `best` is its lower end, and `other` the higher."""
        best, other = (a, b) if a.loss <= b.loss else (b, a)
        was_near_an_end = False
        while self.retries > 0 and not abs(best.t - other.t) * reach < RESOLUTION:
            least, most = sorted((best.t, other.t))
            t, margin = _cubic_minimum(best, other, least, most), 0.1 * (most - least)
            is_near_an_end = bool(min(most - t, t - least) < margin)
            # Such a guess barely shrinks the interval. One is allowed, but not two in a row.
            if is_near_an_end and (was_near_an_end or not least < t < most):
                t, is_near_an_end = most - margin if most - t < t - least else least + margin, False
            was_near_an_end, point = is_near_an_end, self._retry(t)
            if self._is_too_high(point) or point.loss >= best.loss:
                best, other = (best, point) if best.loss <= point.loss else (point, best)
            elif self._is_flat(point):
                return point
            else:
                best, other = point, best if point.slope * (other.t - best.t) >= 0 else other
        return best
