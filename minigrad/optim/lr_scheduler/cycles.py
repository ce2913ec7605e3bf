"""Schedules that raise the rate as well as lower it."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from minigrad.optim.lr_scheduler.factors import half_cosine
from minigrad.optim.lr_scheduler.scheduler import LRScheduler
from minigrad.optim.optimizer import Optimizer


def _is_count(value: Any) -> bool:
    return isinstance(value, int) and value > 0


class CosineAnnealingWarmRestarts(LRScheduler):
    """Half a cosine of `T_0` epochs, and then back to the top. Each round is `T_mult` times as long as the last.

    >>> optimizer = minigrad.optim.SGD([minigrad.ones(1, requires_grad=True)], lr=1.0)
    >>> scheduler = CosineAnnealingWarmRestarts(optimizer, T_0=2)
    >>> [scheduler.step() or scheduler.get_last_lr() for _ in range(3)]
    [[0.5], [1.0], [0.5]]
    """

    def __init__(
        self, optimizer: Optimizer, T_0: int, T_mult: int = 1, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        self._require(_is_count(T_0) and _is_count(T_mult), "T_0 and T_mult must be positive integers", (T_0, T_mult))
        self.T_0, self.T_i, self.T_mult, self.eta_min = T_0, T_0, T_mult, eta_min
        self.T_cur: float = last_epoch  # the time into this round, whose length is T_i
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[Any]:
        return [half_cosine(top, self.eta_min, self.T_cur, self.T_i) for top in self.base_lrs]

    def step(self, epoch: float | None = None) -> None:
        """`epoch` may have a fraction, to set the rate for each batch."""
        if epoch is None:
            epoch, (has_ended, self.T_cur) = self.last_epoch + 1, divmod(self.T_cur + 1, self.T_i)
            self.T_i *= self.T_mult if has_ended else 1
        elif self.T_mult == 1 and epoch >= 0:
            self.T_cur = epoch % self.T_0
        else:
            self._require(epoch >= 0, "the epoch must be 0 or more", epoch)
            start, self.T_i = 0, self.T_0
            while start + self.T_i <= epoch:
                start, self.T_i = start + self.T_i, self.T_i * self.T_mult
            self.T_cur = epoch - start
        self._go_to(math.floor(epoch))


class OneCycleLR(LRScheduler):
    """Raises the rate to `max_lr` and lowers it to almost 0, while momentum does the reverse. Step it every batch.

    >>> optimizer = minigrad.optim.SGD([minigrad.ones(1, requires_grad=True)])
    >>> OneCycleLR(optimizer, max_lr=1.0, total_steps=100).get_last_lr()[0] < 0.05
    True
    """

    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: float | Sequence[float],
        total_steps: int | None = None,
        epochs: int | None = None,
        steps_per_epoch: int | None = None,
        pct_start: float = 0.3,
        anneal_strategy: str = "cos",
        cycle_momentum: bool = True,
        base_momentum: float | Sequence[float] = 0.85,
        max_momentum: float | Sequence[float] = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
        three_phase: bool = False,
        last_epoch: int = -1,
    ) -> None:
        self._attach(optimizer)
        lengths: Any = (epochs, steps_per_epoch) if total_steps is None else (total_steps,)
        self._require(
            all(map(_is_count, lengths)), "give a positive total_steps, or epochs and steps_per_epoch", lengths
        )
        self._require(0 <= pct_start <= 1, "pct_start must be from 0 to 1", pct_start)
        self._require(anneal_strategy in ("cos", "linear"), "anneal_strategy is 'cos' or 'linear'", anneal_strategy)
        self.total_steps: int = math.prod(lengths)
        self._schedule_phases = _phases(float(pct_start * self.total_steps) - 1, self.total_steps - 1, three_phase)
        self._anneal_func_type, self.cycle_momentum = anneal_strategy, cycle_momentum
        settings = [
            {"initial_lr": top / div_factor, "max_lr": top, "min_lr": top / div_factor / final_div_factor}
            for top in self._for_each_group("max_lr", max_lr)
        ]
        if cycle_momentum:
            self.use_beta1 = "betas" in optimizer.defaults
            has_momentum = self.use_beta1 or "momentum" in optimizer.defaults
            self._require(
                has_momentum, "without momentum to cycle, pass cycle_momentum=False", type(optimizer).__name__
            )
            for name, given in (("max_momentum", max_momentum), ("base_momentum", base_momentum)):
                for own, value in zip(settings, self._for_each_group(name, given), strict=True):
                    own[name] = value
        if last_epoch == -1:
            for group, own in zip(optimizer.param_groups, settings, strict=True):
                group.update(own)
        super().__init__(optimizer, last_epoch)

    def _now(self, group: dict[str, Any], what: str) -> float:
        """A group's "lr" or "momentum" at this step."""
        earlier = self._schedule_phases[:-1]
        passed = [phase["end_step"] for phase in earlier if phase["end_step"] < self.last_epoch]
        phase, began = self._schedule_phases[len(passed)], passed[-1] if passed else 0.0
        start, end, length = group[phase[f"start_{what}"]], group[phase[f"end_{what}"]], phase["end_step"] - began
        progress = (self.last_epoch - began) / length if length else 1.0
        if self._anneal_func_type == "cos":
            return half_cosine(start, end, progress, 1)
        return start + (end - start) * progress

    def get_lr(self) -> list[Any]:
        within = f"it was made for {self.total_steps} steps (epochs × steps_per_epoch)"
        self._require(self.last_epoch <= self.total_steps, within, self.last_epoch)
        for group in self.optimizer.param_groups if self.cycle_momentum else ():
            momentum = self._now(group, "momentum")
            group.update({"betas": (momentum, *group["betas"][1:])} if self.use_beta1 else {"momentum": momentum})
        return [self._now(group, "lr") for group in self.optimizer.param_groups]


def _phases(peak: float, end: int, three_phase: bool) -> list[dict[str, Any]]:
    """Each stretch between two turning points: its last step, and the keys of a group that it runs from and to."""
    start = 0, "initial_lr", "max_momentum"
    turns = [
        start,
        (peak, "max_lr", "base_momentum"),
        *[(2 * peak, *start[1:])] * three_phase,
        (end, "min_lr", start[2]),
    ]
    return [
        dict(end_step=step, start_lr=from_lr, end_lr=to_lr, start_momentum=from_momentum, end_momentum=to_momentum)
        for (_, from_lr, from_momentum), (step, to_lr, to_momentum) in pairwise(turns)
    ]
