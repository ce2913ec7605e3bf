"""Mistakes in what a loss is given."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from types import FrameType
from typing import Any, NamedTuple

from minigrad.autograd.sites import Site, here, is_engine, name_of
from minigrad.core.tensor import Tensor
from minigrad.explain.check.findings import Detector, Findings, Notes
from minigrad.explain.naming import running
from minigrad.ops import Operation

AVERAGES = {"sum", "mean", "mse_loss", "smooth_l1_loss", "binary_cross_entropy", "binary_cross_entropy_with_logits"}
KEEPS_VALUES = {"astype", "contiguous", "transfer", "dropout", "cat", "stack"}  # as well as every view
_PICKS = {"nll_loss", "nll_loss_of_kept", "pick"}  # the ways in which NLL takes each label's entry


def _engine_call(*names: str) -> FrameType | None:
    """The running call of one of these functions of minigrad, if the present operation is a part of it."""
    frame: FrameType | None = sys._getframe(1)
    while frame and is_engine(frame.f_code.co_filename):
        if frame.f_code.co_name in names:
            return frame
        frame = frame.f_back
    return None


def _written_out(x: Tensor) -> str | None:
    """ "softmax" or "sigmoid", if x is one that is written out by hand: a ratio with exp in it, between 0 and 1."""
    level, names = [x._node] if x._node else [], []
    for _ in range(4):
        names.append({name_of(node) for node in level if node.parents})
        level = [parent for node in level for parent in node.parents]
    array = x._array
    if not ({"div", "reciprocal"} & (names[0] | names[1]) and "exp" in set().union(*names) and array.size):
        return None
    if array.min() < 0 or array.max() > 1:
        return None
    return "softmax" if array.ndim > 1 and array.shape[1] > 1 and abs(array.sum(1) - 1).max() < 1e-4 else "sigmoid"


class Squashing(NamedTuple):
    name: str
    site: Site
    layer: str


class WrongInput(Detector):
    """A loss that applies softmax or sigmoid itself is given their output, or NLL is not given logarithms."""

    def __init__(self, findings: Findings) -> None:
        super().__init__(findings)
        self.squashed = Notes[Squashing]()

    def computed(self, op: Operation, args: Sequence[Any], result: Tensor) -> None:
        name = op.name
        if name in ("softmax", "sigmoid"):
            stack = running()
            is_layer = stack.modules and type(stack.modules[-1]).__name__.lower() == name
            self.squashed.set(result._array, Squashing(name, here(), stack.layer() if is_layer else ""))
        elif op.is_view or name in KEEPS_VALUES:
            if self.squashed and (notes := self.squashed.on_arrays_of(args if name in ("cat", "stack") else args[:1])):
                self.squashed.set(result._array, notes[0])
        elif name == "log_softmax" and (result._node or _engine_call("cross_entropy")):
            self._squashed_twice(args[0], "cross-entropy" if _engine_call("cross_entropy") else "log_softmax")
        elif name == "binary_cross_entropy_with_logits":
            self._squashed_twice(args[0], "BCE with logits")
        elif name in _PICKS and not _engine_call("cross_entropy") and _engine_call("nll_loss"):
            self._check_logarithms(args[0])

    def overwritten(self, tensor: Tensor, source: Any) -> None:
        self.squashed.set(tensor._array, self.squashed.get(getattr(source, "_array", None)))

    def _squashed_twice(self, x: Tensor, loss: str) -> None:
        first, is_binary = self.squashed.get(x._array), loss == "BCE with logits"
        if first is None:
            if not (name := _written_out(x)):
                return
            first, where, key = Squashing(name, here(), ""), "written out by hand", name
        elif first.layer:  # a copy of the model has the same mistake under another name
            where, key = f"in {first.layer}", first.layer.split(".", 1)[-1]
        else:
            where = key = f"at {first.site}"
        self.report(
            ("squashed", key),
            here(),
            f"the output of {first.name} ({where}) is fed to {loss}",
            f"{loss[0].upper()}{loss[1:]} applies {'sigmoid' if is_binary else 'softmax'} itself, and wants raw "
            "scores. Scores that are already between 0 and 1 can never make it confident, so the loss stalls well "
            "above 0 and the gradients are weak.",
            f"Remove that {first.name}, and give the loss the last Linear layer's output."
            + " Or keep it, and use BCELoss." * is_binary,
        )

    def _check_logarithms(self, x: Tensor) -> None:
        if x._array.size and (top := float(x._array.max())) > 0.01:
            first = self.squashed.get(x._array)
            self.report(
                "NLL",
                here(),
                f"NLL loss is fed {f'the output of {first.name}' if first else 'raw scores'}, not log-probabilities",
                f"A log-probability is never above 0, and these reach {top:.3g}. NLL only picks each label's entry and "
                "negates it, so the loss goes negative and does not measure how good the predictions are.",
                f"End the model with LogSoftmax(dim=1){f' in place of {first.name}' if first else ''}, or give raw "
                "scores to CrossEntropyLoss.",
            )


class Crossing(NamedTuple):
    site: Site
    shapes: tuple[tuple[int, ...], ...]


class Broadcast(Detector):
    """A column meets a vector. Tables of all pairs are made that way on purpose, so it counts only once averaged."""

    def __init__(self, findings: Findings) -> None:
        super().__init__(findings)
        self.crossed = Notes[Crossing]()
        self.unsqueezed = Notes[Site]()
        self.has_trained = False

    def began(self, outputs: Sequence[Tensor], deposits: bool) -> None:
        self.has_trained = True

    def computed(self, op: Operation, args: Sequence[Any], result: Tensor) -> None:
        shape = result._array.shape
        if op.name == "broadcast_to" and (frame := _engine_call("_broadcast")):  # of a built-in loss
            shapes = frame.f_locals["input"]._array.shape, frame.f_locals["target"]._array.shape
            if result._array.size > max(frame.f_locals[each].numel() for each in ("input", "target")):
                self._report(Crossing(here(), shapes))
        elif op.is_view and shape[1:] == (1,) and args[0].ndim == 1:
            if _engine_call("unsqueeze", "getitem"):
                self.unsqueezed.set(result._array, here())
        elif op.is_elementwise and len(shape) == 2 and shape[0] == shape[1] > 1:
            self.crossed.set(result._array, self._crossing(args, shape))
        elif self.crossed and (op.is_elementwise or op.is_view or op.name in AVERAGES):
            for crossing in self.crossed.on_arrays_of(args)[:1]:
                if result._array.size == 1 and not op.is_view:
                    if result._node or self.has_trained:  # otherwise it is a lesson in broadcasting
                        self._report(crossing)
                else:
                    self.crossed.set(result._array, crossing)

    def _crossing(self, args: Sequence[Any], square: tuple[int, ...]) -> Crossing | None:
        tensors = {arg._array.shape: arg for arg in args if isinstance(arg, Tensor)}
        if square in tensors:  # with a true table of pairs, it is one too
            tables = [arg._array for arg in args if getattr(arg, "shape", None) == square and 0 not in arg.stride()]
            notes = list(map(self.crossed.get, tables))
            return notes[0] if notes and all(notes) else None
        column, vector = tensors.get((square[0], 1)), tensors.get(square[:1])
        if column is None or vector is None or column._stamp is vector._stamp:
            return None
        site, made = here(), self.unsqueezed.get(column._array)
        is_deliberate = made and (made.code, made.line) == (site.code, site.line)
        return None if is_deliberate else Crossing(site, tuple(shape for shape in tensors if shape))

    def _report(self, crossing: Crossing) -> None:
        site, (first, second, *_) = crossing
        self.report(
            ("broadcast", site.code, site.line),
            site,
            f"shapes {first} and {second} broadcast against each other in a loss or a score",
            "That compares every prediction with every target, not each with its own. A model that is trained on it "
            "learns to predict the targets' mean.",
            "Give both the same shape, with prediction.squeeze(1) or target.view_as(prediction).",
        )
