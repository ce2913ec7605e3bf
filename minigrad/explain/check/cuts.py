"""Where the graph was cut between a parameter and the loss."""

from __future__ import annotations

import re
import sys
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from minigrad.autograd.sites import Site, here
from minigrad.core.backward import ancestry
from minigrad.core.grad_mode import mode
from minigrad.core.graph import Node
from minigrad.core.observer import Observer
from minigrad.core.tensor import Tensor
from minigrad.explain.check.findings import Notes
from minigrad.ops import Operation

STAIRCASES = {"round", "floor", "ceil", "trunc", "sign", "floor_divide"}
COMPARISONS = {"eq", "ne", "lt", "le", "gt", "ge"}
NO_GRAD = "no_grad"


class Cut(NamedTuple):
    how: str
    site: Site

    @property
    def is_staircase(self) -> bool:
        return self.how.removesuffix("()") in STAIRCASES

    @property
    def fix(self) -> str:
        if self.how == NO_GRAD:
            return "Move this out of no_grad. If the layer is meant to stay as it is, call requires_grad_(False) on it."
        if self.is_staircase or self.how.startswith(("arg", "a comparison", "a conversion to an integer")):
            return f"Give the loss the scores or probabilities themselves, and keep {self.how} for the predictions."
        return "Go on with the tensor itself. To join several, use torch.stack or torch.cat."


def _is_in_a_function() -> bool:
    """The forward of an `autograd.Function` runs outside the graph, and its backward makes up for that."""
    frame: Any = sys._getframe(1)
    while frame and frame.f_code.co_qualname not in ("Function._forward", "CallNode.backward"):
        frame = frame.f_back
    return frame is not None


class Cuts(Observer):
    """For each leaf in `waiting`, notes the cuts downstream of it, and whether a loss was computed from them."""

    def __init__(self) -> None:
        self.waiting: dict[Node, dict[Cut, None]] = {}
        self.in_loss: set[Cut] = set()
        self.recent: set[Cut] = set()  # since the last pass or step
        self.sightings, self.before_backward = Counter[Cut](), Counter[Cut]()
        self.notes = Notes[tuple[Cut, ...]]()  # on tensors: the cuts that they stem from

    def culprit(self, leaf: Node | None) -> Cut | None:
        """The first that the loss came from or, where NumPy or Python hides the trail, the last before backward."""
        cuts = list(self.waiting.get(leaf, ())) if leaf else []

        def likelihood(cut: Cut) -> tuple[Any, ...]:
            is_logging = re.search(r"\b(print|log\w*|history|writer)\b[.(]", cut.site.text) is not None
            return self.before_backward[cut] > 0, cut.how != NO_GRAD, not is_logging, self.before_backward[cut]

        return next((cut for cut in cuts if cut in self.in_loss), max(reversed(cuts), key=likelihood, default=None))

    def _cut(self, how: str, sources: Sequence[Any]) -> tuple[Cut, ...]:
        nodes = [each._node for each in sources if isinstance(each, Tensor) and each._node]
        if not nodes or _is_in_a_function():
            return ()
        cut = Cut(how, here())
        self.recent.add(cut)
        self.sightings[cut] += 1
        if self.sightings[cut].bit_count() == 1:  # ever more rarely, since a graph may grow for the whole run
            for leaf in self.waiting.keys() & ancestry(nodes):
                self.waiting[leaf][cut] = None
        return (cut,)

    def _inherited(self, args: Sequence[Any]) -> tuple[Cut, ...]:
        return tuple(dict.fromkeys(cut for arg in args for cut in self.notes.get(arg) or ()))

    def computed(self, op: Operation, args: Sequence[Any], result: Tensor) -> None:
        if not self.waiting:
            return
        cuts, name = self._inherited(args), op.name
        if name.startswith("arg") and cuts and cuts[-1].site == here():  # it began by detaching its input
            renamed = Cut(f"{name}()", cuts[-1].site)
            for own in self.waiting.values():
                if own.pop(cuts[-1], True) is None:
                    own[renamed] = None
            cuts = (*cuts[:-1], renamed)
            self.recent.add(renamed)
        elif not mode.enabled:
            cuts += self._cut(NO_GRAD, args)
        elif result._node is None or name in STAIRCASES:
            how = "a comparison" if name in COMPARISONS else "a conversion to an integer" if name == "astype" else None
            cuts += self._cut(how or f"{name}()", args)
        self.notes.set(result, cuts or None)

    def overwritten(self, tensor: Tensor, source: Any) -> None:
        if self.waiting and not (tensor._node and tensor.is_leaf):
            self.notes.set(tensor if tensor._base is None else tensor._base, self._inherited((tensor, source)) or None)

    def taken_out(self, how: str, tensor: Tensor, result: Tensor | None) -> None:
        if self.waiting and how != "printing":
            cuts = self._inherited((tensor,)) + self._cut(how, (tensor,))
            if result is not None:
                self.notes.set(result, cuts or None)

    def began(self, outputs: Sequence[Tensor], deposits: bool) -> None:
        self.in_loss.update(self._inherited(outputs))
        self.before_backward.update(self.recent)
        self.recent.clear()

    def stepping(self, optimizer: Any) -> None:
        self.recent.clear()
