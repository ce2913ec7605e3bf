"""The schedule that follows a metric, and not the count of epochs."""

import math
from collections.abc import Sequence
from typing import Any

from minigrad.optim.lr_scheduler.scheduler import LRScheduler
from minigrad.optim.optimizer import Optimizer


class ReduceLROnPlateau(LRScheduler):
    """Multiplies the rate by `factor` when a metric has not improved for more than `patience` epochs.

    >>> optimizer = minigrad.optim.SGD([minigrad.ones(1, requires_grad=True)], lr=1.0)
    >>> scheduler = ReduceLROnPlateau(optimizer, patience=1)
    >>> [scheduler.step(loss) or scheduler.get_last_lr() for loss in (3, 2, 2, 2)]
    [[1.0], [1.0], [1.0], [0.1]]
    """

    def __init__(
        self,
        optimizer: Optimizer,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float | Sequence[float] = 0,
        eps: float = 1e-8,
    ) -> None:
        self._require(factor < 1, "factor must be below 1", factor)
        self._require(mode in ("min", "max"), "mode is 'min' or 'max'", mode)
        self._require(threshold_mode in ("rel", "abs"), "threshold_mode is 'rel' or 'abs'", threshold_mode)
        self._attach(optimizer)
        self.factor, self.default_min_lr = factor, None if isinstance(min_lr, list | tuple) else min_lr
        self.min_lrs = self._for_each_group("min_lr", min_lr)
        self.patience, self.cooldown, self.eps, self.last_epoch = patience, cooldown, eps, 0
        self._last_lr, self.mode_worse = self._read(), math.inf if mode == "min" else -math.inf
        self.mode, self.threshold, self.threshold_mode = mode, threshold, threshold_mode
        self.best, self.cooldown_counter, self.num_bad_epochs = self.mode_worse, 0, 0

    @property
    def in_cooldown(self) -> bool:
        return self.cooldown_counter > 0

    def _improves(self, metric: float) -> bool:
        margin = -self.threshold if self.mode == "min" else self.threshold
        bar = self.best * (1 + margin) if self.threshold_mode == "rel" else self.best + margin
        return metric < bar if self.mode == "min" else metric > bar

    def _lowered(self) -> list[Any]:
        if self.default_min_lr is not None and len(self.min_lrs) != len(self.optimizer.param_groups):
            self.min_lrs = self._for_each_group("min_lr", self.default_min_lr)  # a group has been added
        rates, floors = map(float, self._read()), self._for_each_group("min_lr", self.min_lrs)
        pairs = [(rate, max(rate * self.factor, floor)) for rate, floor in zip(rates, floors, strict=True)]
        return [lower if rate - lower > self.eps else rate for rate, lower in pairs]

    def step(self, metrics: Any, epoch: int | None = None) -> None:  # type: ignore[override]
        """Take note of this epoch's metric, such as the validation loss."""
        metric, rates = float(metrics), self._read()
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        improves = self._improves(metric)
        self.best = metric if improves else self.best
        self.num_bad_epochs = 0 if improves or self.in_cooldown else self.num_bad_epochs + 1
        self.cooldown_counter -= self.in_cooldown
        if self.num_bad_epochs > self.patience:
            rates, self.cooldown_counter, self.num_bad_epochs = self._lowered(), self.cooldown, 0
        self._write(rates)
