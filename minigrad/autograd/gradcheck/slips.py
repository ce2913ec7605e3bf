"""What a wrong rule gives beside what it should, and the slip that would turn one into the other."""

from __future__ import annotations

import math
from contextlib import ExitStack, suppress
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from minigrad.autograd.gradcheck.blame import Suspect, isolated, upstream
from minigrad.autograd.gradcheck.probe import BackwardFailed, Probe, flat, noise
from minigrad.autograd.tape import Step
from minigrad.backend.vocabulary import Array, Shape

MOST_ELEMENTS = 200  # of a larger input, this many are tried
TRANSPOSE = "a missing transpose"
UNSUMMED = "a broadcast not summed"


class Diagnosis(NamedTuple):
    element: tuple[int, ...]  # the worst one
    analytical: float
    numerical: float
    tried: int
    slip: str | None


def _close(a: Array, b: Array) -> bool:
    return bool(np.abs(a - b).max() <= 1e-4 * np.abs(b).max())


def _is_square(shape: Shape) -> bool:
    return len(shape) >= 2 and shape[-1] == shape[-2] > 1


def is_broadcast(small: Shape, large: Shape) -> bool:
    pairs = zip(small[::-1], large[::-1], strict=False)
    return len(small) <= len(large) and math.prod(small) < math.prod(large) and all(a in (1, b) for a, b in pairs)


def diagnose(suspect: Suspect) -> Diagnosis:
    probe = isolated(suspect.step, suspect.position)
    x, g = flat(probe.xs[0]), upstream(probe)
    chosen = np.sort(noise(5, len(x)).argsort()[:MOST_ELEMENTS])
    with ExitStack() as stack:
        steps = np.where(x == 0, 1e-7, 1e-6 * np.clip(np.abs(x), 1e-3, None))
        if (x == 0).any() or len(np.unique(x)) < len(x):  # a kink would blur the comparison
            probe = stack.enter_context(probe.nudged())
        true = np.array([g @ probe.slope({0: int(i)}, float(steps[i])) for i in chosen])
        chosen, true = (
            (each[np.isfinite(true)] for each in (chosen, true)) if np.isfinite(true).any() else (chosen, true)
        )
        (whole,) = probe.backward(g)
        slip = _slip(suspect, probe, g, whole, chosen, true)
    worst = int(np.abs(whole[chosen] - true).argmax())
    element = tuple(map(int, np.unravel_index(chosen[worst], probe.xs[0].shape)))
    return Diagnosis(element, whole[chosen[worst]], true[worst], len(chosen), slip)


def _slip(suspect: Suspect, probe: Probe, g: Array, whole: Array, chosen: Array, true: Array) -> str | None:
    got, shape, y_shape = whole[chosen], tuple(probe.xs[0].shape), tuple(probe.ys[0].shape)
    copies = len(g) // len(whole) if len(probe.ys) == 1 and is_broadcast(shape, y_shape) else 0
    if not whole.any():
        return "no gradient: the rule gives None or zeros for this input"
    if _close(probe.backward(upstream(probe, 7))[0], whole):
        return "the upstream gradient ignored: the rule gives the same whatever arrives. Multiply by it"
    if not true.any():
        return None
    factor = got @ true / (true @ true)
    is_scaled = factor != 0 and _close(got, factor * true)
    if is_scaled and abs(factor + 1) < 1e-4:
        return "a wrong sign"
    if is_scaled and copies and abs(factor * copies - 1) < 1e-4:
        return f"{UNSUMMED}: the rule averages over the {copies} copies of each element, whose gradients must add"
    if copies and _uses_one_copy(probe, g, whole):
        return f"{UNSUMMED}: each element was used {copies} times, and the rule takes the gradient of one use"
    if is_scaled and np.count_nonzero(true) > 1:
        return _factor(factor)
    return _transposition(suspect, probe, g, whole, chosen, true) or (_factor(factor) if is_scaled else None)


def _factor(factor: float) -> str:
    fraction = Fraction(factor).limit_denominator(1000)
    is_simple = abs(fraction - factor) < 1e-6 * abs(factor) and abs(fraction.numerator) == 1
    return f"a constant factor: the rule gives {fraction if is_simple else format(factor, '.4g')} times the gradient"


def _uses_one_copy(probe: Probe, g: Array, whole: Array) -> bool:
    """Whether the rule reads only the first of the outputs that each element of the input was spread over."""
    shape, y_shape = tuple(probe.xs[0].shape), tuple(probe.ys[0].shape)
    first = np.zeros(y_shape)
    first[tuple(slice(length) for length in (1,) * (len(y_shape) - len(shape)) + shape)] = 1
    return _close(probe.backward(g * first.ravel())[0], whole)


def _transposition(suspect: Suspect, probe: Probe, g: Array, whole: Array, chosen: Array, true: Array) -> str | None:
    """Try the rule with each square matrix in turn transposed. With any other, it would have raised."""
    step, shape, y_shape = suspect.step, tuple(probe.xs[0].shape), tuple(probe.ys[0].shape)
    if _is_square(shape) and _close(whole.reshape(shape).swapaxes(-1, -2).ravel()[chosen], true):
        return f"{TRANSPOSE}: the rule gives the transpose of the gradient"
    if len(shape) == 2 and _close(whole.reshape(shape[::-1]).T.ravel()[chosen], true):
        return f"{TRANSPOSE}: the rule reshapes where it should transpose"
    if len(probe.ys) == 1 and _is_square(y_shape):
        turned = g.reshape(y_shape).swapaxes(-1, -2).ravel()
        if _close(probe.backward(turned)[0][chosen], true):
            return f"{TRANSPOSE}, of the upstream gradient"
    for i, arg in enumerate(step.args):
        if isinstance(arg, Step) and _is_square(arg.value.shape):
            with suppress(BackwardFailed, RuntimeError):
                other = isolated(step, suspect.position, {i: arg.value.swapaxes(-1, -2)})
                if len(other.y) == len(g) and _close(other.backward(g)[0][chosen], true):
                    return f"{TRANSPOSE}, of '{step.parameter_at(i)}'"
    return None


def slip_behind(error: BaseException) -> str | None:
    """The slip that fits the error that a rule raised."""
    got, expected = getattr(error, "shapes", ((), ()))
    if got != expected:
        turned = (*expected[:-2], *expected[-2:][::-1])
        return TRANSPOSE if got == turned else UNSUMMED if is_broadcast(expected, got) else None
    return TRANSPOSE if any(words in str(error) for words in ("multiplied", "not aligned", "matmul")) else None
