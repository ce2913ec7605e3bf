"""Schedules that scale the rate.

Most change the rate that they find, so that several can act on one optimizer and an edit by hand is kept.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from types import FunctionType
from typing import Any

from minigrad.optim.lr_scheduler.scheduler import LRScheduler
from minigrad.optim.optimizer import Optimizer


class _Scaling(LRScheduler):
    def _since_last_epoch(self, epoch: int) -> float:
        """The factor from the rate of the epoch before."""
        raise NotImplementedError

    def _since_start(self, epoch: int) -> float:
        """The factor from the first rate."""
        raise NotImplementedError

    def get_lr(self) -> list[Any]:
        return [rate * self._since_last_epoch(self.last_epoch) for rate in self._read()]

    def _get_closed_form_lr(self) -> list[Any]:
        return [rate * self._since_start(self.last_epoch) for rate in self.base_lrs]


class StepLR(_Scaling):
    """Multiplies the rate by `gamma` every `step_size` epochs.

    >>> optimizer = minigrad.optim.SGD([minigrad.ones(1, requires_grad=True)], lr=1.0)
    >>> scheduler = StepLR(optimizer, step_size=2, gamma=0.5)
    >>> [optimizer.step() or scheduler.step() or scheduler.get_last_lr() for _ in range(4)]
    [[1.0], [0.5], [0.5], [0.25]]
    """

    def __init__(self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1) -> None:
        self._require(step_size > 0, "step_size must be positive", step_size)
        self.step_size, self.gamma = step_size, gamma
        super().__init__(optimizer, last_epoch)

    def _since_last_epoch(self, epoch: int) -> float:
        return self.gamma if epoch and epoch % self.step_size == 0 else 1

    def _since_start(self, epoch: int) -> float:
        return self.gamma ** (epoch // self.step_size)


class MultiStepLR(_Scaling):
    """Multiplies the rate by `gamma` at each of the listed epochs."""

    def __init__(
        self, optimizer: Optimizer, milestones: Iterable[int], gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        self.milestones, self.gamma = Counter(milestones), gamma
        super().__init__(optimizer, last_epoch)

    def _since_last_epoch(self, epoch: int) -> float:
        return self.gamma ** self.milestones[epoch] if epoch in self.milestones else 1

    def _since_start(self, epoch: int) -> float:
        return self.gamma ** sum(times for milestone, times in self.milestones.items() if milestone <= epoch)


class ExponentialLR(_Scaling):
    """Multiplies the rate by `gamma` every epoch."""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def _since_last_epoch(self, epoch: int) -> float:
        return 1 if self._is_initial else self.gamma

    def _since_start(self, epoch: int) -> float:
        return self.gamma**epoch


class ConstantLR(_Scaling):
    """Holds the rate at `factor` of itself for the first `total_iters` epochs."""

    def __init__(self, optimizer: Optimizer, factor: float = 1 / 3, total_iters: int = 5, last_epoch: int = -1) -> None:
        self._require(0 <= factor <= 1, "factor must be from 0 to 1", factor)
        self.factor, self.total_iters = factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _since_last_epoch(self, epoch: int) -> float:
        return self.factor if epoch == 0 else 1 / self.factor if epoch == self.total_iters else 1

    def _since_start(self, epoch: int) -> float:
        return self.factor if epoch < self.total_iters else 1.0


class LinearLR(_Scaling):
    """Takes the rate in a straight line from `start_factor` to `end_factor` of itself: the usual warm-up."""

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        self._require(0 < start_factor <= 1, "start_factor must be over 0 and at most 1", start_factor)
        self._require(0 <= end_factor <= 1, "end_factor must be from 0 to 1", end_factor)
        self.start_factor, self.end_factor, self.total_iters = start_factor, end_factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _since_last_epoch(self, epoch: int) -> float:
        if epoch == 0:
            return self.start_factor
        if self._is_initial or epoch > self.total_iters:
            return 1
        rise = self.end_factor - self.start_factor
        return 1 + rise / (self.total_iters * self.start_factor + (epoch - 1) * rise)

    def _since_start(self, epoch: int) -> float:
        rise = self.end_factor - self.start_factor
        return self.start_factor + rise * min(epoch, self.total_iters) / self.total_iters


def half_cosine(top: Any, bottom: float, time: float, period: float) -> Any:
    """Falls from `top` at time 0 to `bottom` at `period`."""
    return bottom + (top - bottom) * (1 + math.cos(math.pi * time / period)) / 2


class CosineAnnealingLR(LRScheduler):
    """Lowers the rate to `eta_min` along half a cosine of `T_max` epochs. After that it rises again."""

    def __init__(self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1) -> None:
        self.T_max, self.eta_min = T_max, eta_min
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[Any]:
        epoch, period, floor = self.last_epoch, self.T_max, self.eta_min
        if self._is_initial:
            return self._read()
        if self._step_count == 1 and epoch > 0:  # `last_epoch` has been set by hand
            return self._get_closed_form_lr()
        if (epoch - 1) % (2 * period) == period:  # no factor leads up from the very bottom
            rise = 1 - math.cos(math.pi / period)
            return [rate + (top - floor) * rise / 2 for rate, top in zip(self._read(), self.base_lrs, strict=True)]
        factor = half_cosine(1, 0, epoch, period) / half_cosine(1, 0, epoch - 1, period)
        return [floor + factor * (rate - floor) for rate in self._read()]

    def _get_closed_form_lr(self) -> list[Any]:
        return [half_cosine(top, self.eta_min, self.last_epoch, self.T_max) for top in self.base_lrs]


class LambdaLR(LRScheduler):
    """The first rate times a function of the epoch; or a list of functions, one for each group.

    >>> optimizer = minigrad.optim.SGD([minigrad.ones(1, requires_grad=True)], lr=2.0)
    >>> LambdaLR(optimizer, lambda epoch: (epoch + 1) / 10).get_last_lr()
    [0.2]
    """

    def __init__(
        self,
        optimizer: Optimizer,
        lr_lambda: Callable[[int], float] | Sequence[Callable[[int], float]],
        last_epoch: int = -1,
    ) -> None:
        self._attach(optimizer)
        self.lr_lambdas = self._for_each_group("lr_lambda", lr_lambda)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[Any]:
        return [rate * factor(self.last_epoch) for rate, factor in zip(self.base_lrs, self.lr_lambdas, strict=True)]

    def state_dict(self) -> dict[str, Any]:
        """A function is not saved, but the attributes of a callable object are."""
        saved = [None if isinstance(each, FunctionType) else dict(vars(each)) for each in self.lr_lambdas]
        return super().state_dict() | {"lr_lambdas": saved}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        for each, attributes in list(zip(self.lr_lambdas, state_dict["lr_lambdas"], strict=True)):
            if attributes:
                vars(each).update(attributes)
        super().load_state_dict(state_dict | {"lr_lambdas": self.lr_lambdas})
