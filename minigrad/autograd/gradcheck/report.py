"""Putting a failed or excused check into words."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from minigrad.autograd.gradcheck import blame
from minigrad.autograd.gradcheck.blame import Suspect
from minigrad.autograd.gradcheck.comparison import KINK, Mismatch
from minigrad.autograd.gradcheck.probe import Probe
from minigrad.autograd.gradcheck.slips import diagnose, slip_behind
from minigrad.autograd.sites import Site, definition_of
from minigrad.autograd.tape import Step

NO_CLUE = (
    "Every rule is right by itself. Look for a hook that changes a gradient, a tie that a sort breaks, or an edit "
    "made through .data or NumPy."
)
NO_CLUE_TO_SECOND = (
    "Every rule is right by itself. Look for a Function whose backward uses a value that was computed in forward: to "
    "a second pass that is a constant. Compute it in backward, from the saved inputs or outputs."
)


class GradcheckError(RuntimeError):
    """The two ways to get a derivative disagree. `culprits` names the operations whose rules are wrong."""

    def __init__(self, message: str, culprits: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.culprits = list(culprits)


class GradcheckWarning(UserWarning):
    """The gradients are right, though a kink or rounding misled the first finite differences."""


def _index(flat_index: int, shape: Sequence[int]) -> list[int]:
    return [int(i) for i in np.unravel_index(flat_index, tuple(shape))]


def _where(step: Step) -> str:
    return f"{step.title} at {step.site.quoted()}" if step.site else step.title


def mismatch_line(mismatch: Mismatch, probe: Probe, names: Sequence[str]) -> str:
    if mismatch.output is None:
        output, weighing = "the output", "a random weighing of the output"
    else:
        j = int(np.searchsorted(probe.ends, mismatch.output, "right")) - 1
        output = f"output {j}"
        weighing = f"output{_index(mismatch.output - probe.ends[j], probe.ys[j].shape) or ''}"
    moved = "along a random direction"
    if mismatch.element is not None:
        moved = f"by input{_index(mismatch.element, probe.xs[mismatch.input].shape) or ''}"
    name = names[mismatch.input]
    return (
        f"Jacobian mismatch for {output} with respect to {name}:\n"
        f"  the derivative of {weighing} {moved} is {mismatch.analytical:.6g} by backward, and "
        f"{mismatch.numerical:.6g} by finite differences."
    )


def accusation(suspect: Suspect) -> str:
    step, position = suspect.step, suspect.position
    name, shape = step.parameter_at(position), step.parents[position].value.shape
    rule: Any = step.op.backward if step.is_function else step.op.gradients[step.op.parameter_at(position)]
    facts = {"called at": step.site and step.site.quoted(), "rule at": definition_of(rule)}
    if suspect.exception:
        heading = f"The backward of {step.title} fails."
        facts["it raised"] = f"{type(suspect.exception).__name__}: {suspect.exception}"
        facts["likely slip"] = slip_behind(suspect.exception)
    else:
        heading = f"The backward of {step.title} is wrong for its input {position}, '{name}', of shape {shape}."
        found = diagnose(suspect)
        facts["worst element"] = (
            f"{name}{list(found.element) or ''}: the rule gives {found.analytical:.6g} and finite differences "
            f"{found.numerical:.6g}, for a random upstream gradient"
            + (f" ({found.tried} elements tried)" if found.tried < np.prod(shape) else "")
        )
        facts["likely slip"] = found.slip
    return "\n".join([heading, *(f"  {label:<14}{fact}" for label, fact in facts.items() if fact)])


def no_rule_is_wrong(found: Sequence[Suspect], cuts: Sequence[tuple[str, Site]], is_finite: bool) -> str:
    """Why a gradient can be wrong though each step of it is right."""
    poles = [each.step for each in found if each.verdict == blame.NOT_FINITE]
    kinks = [each.step for each in found if each.verdict == blame.KINK]
    if not is_finite:
        if poles:
            return (
                f"The gradient is NaN or infinite, first in the backward of {_where(poles[0])}\n"
                "Keep its input away from the edge of its domain, for example by adding a small number. torch.where "
                "does not help: the branch that it drops still multiplies its gradient by 0, and 0 · ∞ is NaN."
            )
        return "The gradient is NaN or infinite, though no single rule gives that: their product overflows."
    if cuts:
        lines = "".join(f"\n  {how} at {site.quoted()}" for how, site in cuts[:5])
        return f"Every rule is right, but backward cannot follow values that leave the graph, as they do through{lines}"
    if kinks:
        return (
            f"The function is smooth here, but it is built on a kink or a tie, in {_where(kinks[0])}\n"
            "That rule is right on either side. At the very point it takes one of the slopes, and they do not add up."
        )
    return NO_CLUE


def excuse(reasons: set[str], found: Sequence[Suspect]) -> str:
    kinks = [each.step for each in found if each.verdict == blame.KINK]
    if KINK not in reasons:
        return (
            "gradcheck passed, but only with a longer step: rounding swamped the differences at the given eps. The "
            "function's values are very large, or it computes in less than float64."
        )
    where = f", in {_where(kinks[0])}" if kinks else "."
    return (
        f"gradcheck passed, but the inputs lie at or beside a pole, a kink or a tie{where}\n"
        "There is no single derivative there for finite differences to find. The gradients are right beside it."
    )
