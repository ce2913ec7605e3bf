"""Finding the operation at fault: each step of the tape is run again by itself, on the values that it had."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from minigrad.autograd.gradcheck.probe import BackwardFailed, Probe, flat, noise
from minigrad.autograd.tape import Step
from minigrad.backend.vocabulary import Array
from minigrad.core.tensor import Tensor
from minigrad.core.variable import wrap

WRONG, RAISES, NOT_FINITE, KINK = "wrong", "raises", "not finite", "kink"
STEPS = (1e-5, 1e-7, 1e-3)
AGREEMENT = 1e-6  # a relative error that small is the finite differences' own


class Suspect(NamedTuple):
    """A step whose rule for the argument at `position` does not match finite differences."""

    verdict: str
    step: Step
    position: int
    error: float = math.inf
    exception: BaseException | None = None


def isolated(step: Step, position: int, replaced: dict[int, Array] | None = None) -> Probe:
    """A step's operation, in float64, as a function of one argument."""
    args: list[Any] = list(step.args)
    for i, arg in enumerate(args):
        if isinstance(arg, Step):
            value: Array = (replaced or {}).get(i, arg.value)
            args[i] = wrap(value.astype("float64" if value.dtype.kind == "f" else value.dtype, order="C"))
    if not step.is_function:
        args = [np.dtype("float64") if isinstance(arg, np.dtype) and arg.kind == "f" else arg for arg in args]
        args[position].requires_grad_()
        return Probe(lambda: step.rerun(*args), [args[position]])
    # A Function's one backward serves all of its inputs, and its forward may edit them in place.
    for i in step.parents:
        args[i].requires_grad_()
    return Probe(lambda: step.rerun(*[a.clone() if isinstance(a, Tensor) else a for a in args]), [args[position]])


def upstream(probe: Probe, seed: int = 3) -> Array:
    return noise(seed, len(probe.y)) * probe.finite


def _error(probe: Probe, seeks_kinks: bool = False) -> tuple[float, bool]:
    """The rule's relative error along a random direction, and whether the differences are steady enough to prove it."""
    g, x = upstream(probe), flat(probe.xs[0])
    (gradient,) = probe.backward(g)
    usable = np.isfinite(x)
    if not np.isfinite(gradient[usable]).all():
        return math.nan, False
    way, gradient = noise(4, len(x)) * usable, np.where(usable, gradient, 0)
    rounding = 1e-15 * np.abs(g * np.where(probe.finite, probe.y, 0)).sum()
    least, trials = math.inf, list[tuple[bool, float, bool]]()
    for direction in (way, way * np.where(usable, np.abs(x), 0)):  # steps in proportion stay clear of a pole at 0
        if seeks_kinks and trials and min(trials)[2]:  # but they would also pass over a kink at 0
            break
        analytical = gradient @ direction
        for step in STEPS:
            numerical = g @ probe.slope({0: direction}, step)
            size = max(abs(analytical), abs(numerical))
            if abs(analytical - numerical) <= AGREEMENT * size and (size or direction is way):
                return 0.0, True
            doubt = abs(numerical - g @ probe.slope({0: direction}, step / math.e)) + rounding / step
            if doubt < 0.01 * size:
                least = min(least, abs(analytical - numerical) / size)
                trials.append((numerical == 0, doubt / size, abs(analytical - numerical) > 30 * doubt))
    # The steadiest difference decides. One that is exactly 0 may be a step lost in rounding, so it comes last.
    return least, bool(trials) and min(trials)[2]


def examine(step: Step, position: int) -> Suspect | None:
    probe = isolated(step, position)
    try:
        error, is_proved = _error(probe, seeks_kinks=True)
        if error == 0 or not probe.finite.any():
            return Suspect(NOT_FINITE, step, position) if math.isnan(error) else None
        with probe.nudged() as beside:
            error_beside, is_proved_beside = _error(beside)
    except BackwardFailed as failure:
        return Suspect(RAISES, step, position, exception=failure.__cause__)
    if error_beside and is_proved_beside:
        return Suspect(WRONG, step, position, error_beside)
    if math.isnan(error):
        return Suspect(NOT_FINITE, step, position)
    return Suspect(KINK, step, position) if is_proved or error == math.inf else None


def suspects(steps: list[Step]) -> Iterator[Suspect]:
    """In the order of the backward pass. A rule that is found at fault is not tried again."""
    convicted = set()
    for step in reversed(steps):
        for position in step.parents if step.op else ():
            if (step.op, step.parameter_at(position)) not in convicted and (suspect := examine(step, position)):
                if suspect.verdict in (WRONG, RAISES):
                    convicted.add((step.op, step.parameter_at(position)))
                yield suspect
