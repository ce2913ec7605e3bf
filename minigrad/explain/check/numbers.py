"""Trouble that shows in the values: NaN and infinity, layers that pass no gradient, and passes that raise."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from minigrad.autograd.anomaly import arrays_in
from minigrad.autograd.sites import Locator, Site, here, name_of, overwritten_at, site_of
from minigrad.backend.devices import vocabulary_of
from minigrad.backend.vocabulary import Array
from minigrad.core.graph import Node
from minigrad.core.tensor import Tensor
from minigrad.explain.check.findings import Detector, Finding, Findings, Notes
from minigrad.explain.naming import running
from minigrad.nn.parameter import Parameter
from minigrad.ops import Operation

FINITE, INFINITE, NAN = range(3)
_SPREADS = "It spreads to all that is computed from it. Once it is in a loss, one step spoils the weights for good."
_TOO_LARGE = "The values have grown too large: lower the learning rate, scale the inputs, or clip the gradients."
_FIXES = {
    "log": "Keep its input above 0, by clamp(min=1e-8), or use log_softmax or BCEWithLogitsLoss, which are safe.",
    "sqrt": "Keep its input above 0, by adding a small number such as 1e-8: at 0 its slope is infinite.",
    "div": "Keep the divisor away from 0, by adding a small number such as 1e-8.",
    "exp": "Subtract the maximum first, or use softmax or logsumexp, which do.",
    "mean": "The mean of no elements is NaN: see that the selection is not empty.",
    "var": "A variance needs at least two elements.",
    "softmax": "Leave at least one entry of each row unmasked.",
    "acos": "Clamp its input to just inside −1 and 1.",
    "pow": "A fractional or negative power needs a base above 0. If this one is neither: " + _TOO_LARGE.lower(),
}
_SAME_FIX = {
    "log2": "log", "log10": "log", "log1p": "log", "rsqrt": "sqrt", "root": "sqrt", "reciprocal": "div", "asin": "acos",
    "log_softmax": "softmax",
}  # fmt: skip


def _fix_for(name: str) -> str:
    return _FIXES.get(_SAME_FIX.get(name, name), _TOO_LARGE)


def _level(value: Any) -> int:
    if isinstance(value, float):
        return NAN if value != value else INFINITE if value - value != 0 else FINITE
    array = getattr(value, "_array", value)
    if getattr(array, "ndim", None) is None or array.dtype.kind != "f" or vocabulary_of(array).isfinite(array).all():
        return FINITE
    return NAN if (array != array).any() else INFINITE


class FailedPass(Detector, Locator):
    """As a Locator, it also gives each node its line, for the others."""

    def failed(self, node: Node, error: Exception) -> None:
        super().failed(node, error)
        if (edit := overwritten_at(node)) and (site := site_of(node)):
            self.report(
                "overwritten",
                edit,
                f"this overwrites a value that {name_of(node)} saved for backward at {site.quoted()}",
                "The derivative needs the value as it was, so backward cannot go on.",
                "Write x = x + y in place of x += y, or edit a clone(). Call step() only after backward().",
            )


class NotFinite(Detector):
    """Masks hold −∞ on purpose, and `where` drops NaN. So one counts once it is in a loss or gradient, or is read."""

    def __init__(self, findings: Findings) -> None:
        super().__init__(findings)
        self.causes = Notes[Finding]()
        self.in_backward: Finding | None = None
        self.read_early: Finding | None = None
        self.has_trained = False

    def _confirm(self, cause: Finding | None) -> None:
        if cause:
            self.findings.setdefault("not finite", cause)

    def _follow(self, name: str, args: Sequence[Any], result: Tensor) -> None:
        level = _level(result)
        if not level:
            return
        cause, before = next(iter(self.causes.on_arrays_of(args)), None), max(map(_level, args))
        if cause is None and level > before:
            layer = running().layer()
            what = f"{name}{f' in {layer}' * bool(layer)} is the first to give {'NaN' if level == NAN else 'infinity'}"
            cause = Finding(here(), what, _SPREADS, _fix_for(name))
        elif cause is None and level == NAN and result._node and name not in ("where", "assign"):
            fix = "Drop or fill the missing values in the data; torch.isnan(x).any() finds them."
            cause = Finding(here(), f"{name} is given NaN that came in with the data", _SPREADS, fix)
        self.causes.set(result._array, cause)

    def computed(self, op: Operation, args: Sequence[Any], result: Tensor) -> None:
        if "not finite" not in self.findings and (self.causes or not op.is_view):
            self._follow(op.name, args, result)

    def called(self, node: Any, args: Sequence[Any], results: Sequence[Any]) -> None:
        for result in results:
            if isinstance(result, Tensor) and not self.causes.get(result._array):
                self._follow(name_of(node), args, result)

    def overwritten(self, tensor: Tensor, source: Any) -> None:
        for cause in self.causes.on_arrays_of((source,)):
            self.causes.set((tensor if tensor._base is None else tensor._base)._array, cause)

    def taken_out(self, how: str, tensor: Tensor, result: Tensor | None) -> None:
        if (cause := self.causes.get(tensor._array)) and _level(tensor):
            if result is not None:
                self.causes.set(result._array, cause)
            elif tensor._node or self.has_trained:
                self._confirm(cause)
            else:  # with no training at all, it is a lesson in what log(0) gives
                self.read_early = self.read_early or cause

    def began(self, outputs: Sequence[Tensor], deposits: bool) -> None:
        self.in_backward, self.has_trained = None, True
        self._confirm(self.read_early)
        for output in outputs:
            if isinstance(output, Tensor):
                self.taken_out("backward", output, None)

    def propagated(self, node: Node, g: Array, shares: Sequence[tuple[Node, Array]]) -> None:
        if "not finite" in self.findings:
            return
        level = max((_level(array) for _, share in shares for array in arrays_in(share)), default=FINITE)
        if level and (self.in_backward is None or not any(map(_level, arrays_in(g)))):
            name = name_of(node)
            self.in_backward = Finding(
                site_of(node) or here(),
                f"the backward of {name} is the first to give {'NaN' if level == NAN else 'infinity'}",
                "The loss is finite, but its gradient is not, and one step spoils the weights for good.",
                _fix_for(name),
            )

    def ended(self, roots: Sequence[tuple[Node, Array]], found: dict[Node, Tensor]) -> None:
        if self.in_backward and any(map(_level, found.values())):
            self._confirm(self.in_backward)

    def conclude(self) -> None:
        if self.findings.has_failed and self.causes:  # such as BCE's refusal of NaN
            self._confirm(next(cause for _, cause in self.causes.items()))


@dataclass
class Streak:
    """The calls of one layer since it last responded."""

    first_pass: int  # how many backward passes there had been
    calls: int = 0
    length: int = 0
    rows: int = 0
    is_constant: bool = True  # every unit is stuck on one side
    site: Site | None = None
    layer: str = ""


def _weight_behind(node: Node, depth: int = 0) -> Hashable:
    """What identifies the layer whose output this is, or None if it is no layer's."""
    name = name_of(node) if node.parents else ""
    if name in ("linear", "matmul"):
        leaves = [parent for parent in node.parents if not parent.parents]
        lasting = [leaf for leaf in leaves if leaf.keeper and isinstance(leaf.keeper(), Parameter)]
        return lasting[0] if lasting else (True, *(leaf.shape for leaf in leaves))
    if name in ("add", "reshape", "dropout") and depth < 3:
        return next(filter(None, (_weight_behind(parent, depth + 1) for parent in node.parents)), None)
    return None


class Unresponsive(Detector):
    """A layer whose slope is 0, or nearly, for all that it is given, and stays so to the end."""

    def __init__(self, findings: Findings) -> None:
        super().__init__(findings)
        self.streaks: dict[tuple[str, Site, Hashable], Streak] = {}
        self.latest: Streak | None = None
        self.passes = 0

    def computed(self, op: Operation, args: Sequence[Any], result: Tensor) -> None:
        is_clamped_at_0 = op.name == "clamp_min" and type(args[1]) in (int, float) and not args[1]
        name, y = "relu" if is_clamped_at_0 else op.name, result._array
        if name == "binary_cross_entropy" and self.latest and y.size == 1 and y.item() < 0.1:
            self.latest.length = self.latest.rows = 0  # sure, and right
        if name not in ("relu", "sigmoid", "tanh") or not result._node or not y.size or not y.ndim:
            return
        if weight := _weight_behind(result._node.parents[0]):
            streak = self.latest = self.streaks.setdefault((name, here(), weight), Streak(self.passes))
            streak.calls += 1
            centred = 2 * y - 1 if name == "sigmoid" else y
            if y.any() if name == "relu" else (abs(centred) > 0.99).sum() < 0.95 * y.size:
                streak.length, streak.rows, streak.is_constant = 0, 0, True
                return
            sides = (centred > 0).reshape(-1, y.shape[-1])
            streak.length, streak.rows = streak.length + 1, streak.rows + len(sides)
            streak.is_constant &= len(sides) >= 8 and bool((sides == sides[0]).all())
            if streak.site is None:
                streak.site, streak.layer = here(), running().layer()

    def began(self, outputs: Sequence[Tensor], deposits: bool) -> None:
        self.passes += 1

    def conclude(self) -> None:
        for (name, *_), streak in self.streaks.items():
            from_the_start = streak.length >= max(streak.calls - 3, 0.6 * streak.calls)
            is_lasting = streak.rows >= 8 and (from_the_start or streak.length >= 5)
            if not streak.site or not is_lasting or streak.first_pass == self.passes:  # the last: never trained
                continue
            where = f"{name}{f' in {streak.layer}' * bool(streak.layer)}"
            calls = (
                "every call"
                if streak.length == streak.calls
                else f"the last {streak.length:,} of {streak.calls:,} calls"
            )
            if name == "relu":
                self.report(
                    ("dead", streak.site, streak.layer),
                    streak.site,
                    f"{where} is dead: it gave only zeros in {calls}",
                    "No gradient passes a ReLU that gives 0, so nothing before it learns, and it cannot come back.",
                    "Lower the learning rate, look at how that layer's weights and bias start, or use LeakyReLU.",
                )
            elif from_the_start or streak.is_constant:  # otherwise it has learnt to be sure of itself
                self.report(
                    ("saturated", streak.site, streak.layer),
                    streak.site,
                    f"{where} is saturated: its outputs were at their limits in {calls}",
                    "Its slope there is almost 0, so hardly any gradient reaches the weights behind it.",
                    "Standardise the inputs, start with smaller weights, or lower the learning rate.",
                )
