"""Evaluation in training mode: results that come from dropout or a batch's statistics are read, never trained on."""

from __future__ import annotations

import re
import sys
import traceback
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

from minigrad.autograd.sites import Site, here, is_engine
from minigrad.core.grad_mode import mode
from minigrad.core.tensor import Tensor
from minigrad.explain.check.findings import Detector, Findings, Notes
from minigrad.explain.naming import running
from minigrad.nn.layers import DropoutLayer
from minigrad.ops import Operation

SAMPLES = 3  # so many passes over the same input from one line are Monte Carlo dropout
MOST_PENDING = 10_000

_CALL_EVAL = "Call model.eval() before evaluating, and model.train() before training goes on."
# What, why, and the fix if eval() has been called.
_DROPOUT = (
    "the model is evaluated with dropout still on",
    "Dropout zeroes units at random, which is meant for training alone. These predictions change from call to call, "
    "and are worse than the model's own.",
    "The dropout at {} does not follow model.eval(). Make an nn.Dropout in __init__, as an attribute, or pass "
    "F.dropout training=self.training.",
)
_BATCH_NORM = (
    "the model is evaluated with batch norm still in training mode",
    "It then uses this batch's mean and variance, so each prediction depends on the other samples. And this data "
    "leaks into the running statistics.",
    "The batch norm at {} does not follow model.eval(). Make it in __init__, as an attribute or in an nn.ModuleList.",
)


def _calls() -> tuple[Site, ...]:
    """The lines that led here."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe(1)))
    return tuple(Site.of(frame) for frame in frames if not is_engine(frame.f_code.co_filename))


def _is_in_training_norm() -> bool:
    """Whether the innermost layer is one that would use running statistics after `eval()`."""
    layers = running().modules[-1:]
    return any(each.training and getattr(each, "running_mean", None) is not None for each in layers)


class Forward:
    """The values that stem from a dropout or a batch norm."""

    def __init__(self, x: Tensor, after_training: bool, is_batch_norm: bool) -> None:
        stack = running()
        model, innermost = (stack.modules[i] if stack.modules else None for i in (0, -1))
        self.site, self.own_site, self.after_training = stack.site, here(), after_training
        self.key: Any = type(model) if model else self.site.code
        self.in_graph, self.is_batch_norm = mode.enabled, is_batch_norm
        self.model, self.calls = id(model), _calls()
        is_layer = is_batch_norm or isinstance(innermost, DropoutLayer)
        self.is_in_a_model = model is not None and not (is_layer and model is innermost)
        self.ignores_eval = model is not None and not model.training
        # Switching it back on inside a model that is in eval mode, or asking for it by name, is deliberate.
        if is_layer:
            self.is_excused = self.ignores_eval and model is not None and innermost in set(model.modules())
        else:
            self.is_excused = self.ignores_eval and bool(re.search(r"(training *=|,) *True", self.own_site.text))
        self.sample = self.calls, x._array.shape, float(x._array.sum(dtype="float64"))
        self.merged: Forward | None = None

    def whole(self) -> Forward:
        found = self
        while found.merged:
            found = found.merged
        return found


class TrainingMode(Detector):
    def __init__(self, findings: Findings) -> None:
        super().__init__(findings)
        self.notes = Notes[Forward]()
        self.read: dict[Forward, None] = {}
        self.samples = Counter[Hashable]()
        self.forwards, self.resampled = Counter[Hashable](), Counter[Hashable]()  # by the lines that led to them
        self.trained_on: set[Hashable] = set()
        self.has_trained = False
        self.optimizers: set[int] = set()

    def _pending(self, args: Sequence[Any]) -> Forward | None:
        """The forward pass that these values come from. Several become one: what trains on it trains on all."""
        found = None
        for each in self.notes.on_arrays_of(args):
            each = each.whole()
            if not each.is_excused and each is not found:
                each.merged, found = found, found or each
        return found

    def computed(self, op: Operation, args: Sequence[Any], result: Tensor) -> None:
        forward = self._pending(args) if self.notes else None
        is_batch_norm = forward is None and op.name == "standardize" and 0 in args[1] and _is_in_training_norm()
        if is_batch_norm or (forward is None and op.name == "dropout"):
            forward = Forward(args[0], self.has_trained, is_batch_norm)
            if len(self.samples) < MOST_PENDING or forward.sample in self.samples:
                count = self.samples[forward.sample] = self.samples[forward.sample] + 1
                self.forwards[forward.calls] += 1
                self.resampled[forward.calls] += SAMPLES if count == SAMPLES else count > SAMPLES
        if forward:
            self.notes.set(result._array, forward)

    def called(self, node: Any, args: Sequence[Any], results: Sequence[Any]) -> None:
        if forward := self._pending(args):
            for result in results:
                if isinstance(result, Tensor):
                    self.notes.set(result._array, forward)

    def overwritten(self, tensor: Tensor, source: Any) -> None:
        # Running statistics are meant to outlast the pass, and to be used in evaluation.
        if (forward := self._pending((tensor, source))) and not _is_in_training_norm():
            self.notes.set((tensor if tensor._base is None else tensor._base)._array, forward)
            self.notes.set(tensor._array, forward)

    def taken_out(self, how: str, tensor: Tensor, result: Tensor | None) -> None:
        if forward := self._pending((tensor,)):
            if result is not None:
                self.notes.set(result._array, forward)
            elif len(self.read) < MOST_PENDING:
                self.read[forward] = None

    def began(self, outputs: Sequence[Tensor], deposits: bool) -> None:
        self.has_trained = True
        self.samples.clear()
        for forward in [each.whole() for each in self.notes.on_arrays_of(outputs)]:
            forward.is_excused = True
            self.trained_on |= {forward.calls, forward.own_site}
            self.read.pop(forward, None)

    def stepping(self, optimizer: Any) -> None:
        self.optimizers.add(id(optimizer))

    def conclude(self) -> None:
        untrained = Counter((each.calls, each.model) for each in self.read if not each.whole().is_excused)
        # Where the graph is cut, the training passes reach no backward either.
        is_cut = any(isinstance(key, tuple) and key[0] == "cut" for key in self.findings)
        for forward in self.read:
            # A loop may stop between forward and backward, and shapes are often tried before any training.
            is_last_step = forward.calls in self.trained_on and untrained[forward.calls, forward.model] == 1
            is_sampling = 2 * self.resampled[forward.calls] > self.forwards[forward.calls]
            is_excused = forward.whole().is_excused or is_sampling or (forward.in_graph and (is_last_step or is_cut))
            is_evaluation = forward.after_training or not (self.has_trained or forward.in_graph)
            if is_evaluation and (forward.is_in_a_model or forward.own_site in self.trained_on) and not is_excused:
                self._report(forward)

    def _report(self, forward: Forward) -> None:
        if not forward.is_batch_norm:
            what, why, own_fix = _DROPOUT
        elif len(self.optimizers) < 2:  # a GAN's generator is commonly sampled in training mode
            what, why, own_fix = _BATCH_NORM
        else:
            return
        fix = own_fix.format(forward.own_site) if forward.ignores_eval else _CALL_EVAL
        self.report(("training mode", forward.key), forward.site, what, why, fix)
