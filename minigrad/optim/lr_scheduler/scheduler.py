"""What every scheduler has, and one schedule after another.

A scheduler's attributes are its `state_dict`, so they have PyTorch's names, the private ones too.
"""

import warnings
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import Any

from minigrad.core.tensor import Tensor
from minigrad.optim.optimizer import Optimizer
from minigrad.optim.packed import PackedOptimizer


def _copy(rate: Any) -> Any:
    return rate.clone() if isinstance(rate, Tensor) else rate


class LRScheduler:
    """Sets each group's "lr" at each `step`. A subclass defines `get_lr`; `last_epoch` counts the steps.

    >>> class Harmonic(LRScheduler):
    ...     def get_lr(self):
    ...         return [lr / (1 + self.last_epoch) for lr in self.base_lrs]
    >>> optimizer = minigrad.optim.SGD([minigrad.ones(1, requires_grad=True)], lr=1.0)
    >>> scheduler = Harmonic(optimizer)
    >>> optimizer.step(); scheduler.step()
    >>> scheduler.get_last_lr()
    [0.5]
    """

    _is_initial = _get_lr_called_within_step = False

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        self._attach(optimizer)
        for i, group in enumerate(optimizer.param_groups):
            if last_epoch != -1 and "initial_lr" not in group:
                raise KeyError(
                    f"{type(self).__name__}: last_epoch={last_epoch} resumes a schedule, but param_groups[{i}] has no "
                    "'initial_lr'. Load the optimizer's state_dict first."
                )
            group.setdefault("initial_lr", _copy(group["lr"]))
        self.base_lrs = self._read("initial_lr")
        self.last_epoch = last_epoch
        self._begin()

    def _attach(self, optimizer: Optimizer) -> None:
        if not isinstance(optimizer, Optimizer):
            raise TypeError(f"{type(self).__name__}: {type(optimizer).__name__} is not an Optimizer")
        self.optimizer = optimizer

    def _require(self, holds: bool, rule: str, found: Any) -> None:
        if not holds:
            raise ValueError(f"{type(self).__name__}: {rule}, but got {found!r}")

    def _for_each_group(self, name: str, given: Any) -> list[Any]:
        """A setting that is one value for all groups, or a list of one for each."""
        count = len(self.optimizer.param_groups)
        values = list(given) if isinstance(given, list | tuple) else [given] * count
        self._require(len(values) == count, f"{name} needs a value for each of {count} parameter groups", given)
        return values

    def _read(self, key: str = "lr") -> list[Any]:
        return [_copy(group[key]) for group in self.optimizer.param_groups]

    def _write(self, rates: Iterable[Any]) -> None:
        for group, rate in zip(self.optimizer.param_groups, rates, strict=True):
            group["lr"] = group["lr"].fill_(float(rate)) if isinstance(group["lr"], Tensor) else rate
        self._last_lr = self._read()

    def _begin(self) -> None:
        self._step_count, self._is_initial = 0, True
        self.step()
        self._is_initial = False

    def get_lr(self) -> list[Any]:
        """Each group's rate for `last_epoch`. It may build on the present rates, so to read those use `get_last_lr`."""
        raise NotImplementedError(f"{type(self).__name__} must define get_lr()")

    def _get_closed_form_lr(self) -> list[Any]:
        """The same from `base_lrs` alone, for a jump to another epoch."""
        return self.get_lr()

    def get_last_lr(self) -> list[Any]:
        """The rates that the last `step` set."""
        return self._last_lr

    def step(self, epoch: Any = None) -> None:
        """Move on to the next epoch's rates, or to those of `epoch`. Call it after `optimizer.step()`."""
        optimizer: Any = self.optimizer
        if self._step_count == 1 and type(optimizer).step is PackedOptimizer.step and not optimizer._plans:
            warnings.warn(
                "lr_scheduler.step() was called before optimizer.step(), so the first rate of the schedule is never "
                "used. Step the optimizer first.",
                stacklevel=2,
            )
        self._step_count += 1
        self._go_to(epoch)

    def _go_to(self, epoch: Any) -> None:
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self._get_lr_called_within_step = True
        rates = self.get_lr() if epoch is None else self._get_closed_form_lr()
        self._get_lr_called_within_step = False
        self._write(rates)

    def state_dict(self) -> dict[str, Any]:
        """All but the optimizer, whose own `state_dict` has the present rates."""
        return {name: value for name, value in vars(self).items() if name != "optimizer"}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """To resume, make the optimizer and the scheduler, and then load the state of both."""
        vars(self).update(state_dict)


def _rewind(scheduler: Any) -> None:
    """Take back the step that a scheduler takes when it is made."""
    if isinstance(scheduler, SequentialLR):
        for each in scheduler._schedulers:
            _rewind(each)
    else:
        scheduler.last_epoch -= 1


class SequentialLR(LRScheduler):
    """One scheduler after another, changing at each milestone.

    >>> from minigrad.optim.lr_scheduler import ExponentialLR, LinearLR
    >>> optimizer = minigrad.optim.SGD([minigrad.ones(1, requires_grad=True)], lr=1.0)
    >>> warm_up, decay = LinearLR(optimizer, 0.5, total_iters=2), ExponentialLR(optimizer, 0.1)
    >>> scheduler = SequentialLR(optimizer, [warm_up, decay], milestones=[2])
    >>> [optimizer.step() or scheduler.step() or scheduler.get_last_lr() for _ in range(3)]
    [[0.75], [1.0], [0.1]]
    """

    def __init__(
        self, optimizer: Optimizer, schedulers: Sequence[LRScheduler], milestones: Sequence[int], last_epoch: int = -1
    ) -> None:
        count = len(schedulers)
        self._require(count == len(milestones) + 1, f"{count} schedulers need a milestone between each two", milestones)
        for each in schedulers:
            self._require(getattr(each, "optimizer", None) is optimizer, "each must schedule this optimizer", each)
            self._require(not hasattr(each, "patience"), "each must follow the epochs, and not a metric", each)
        self._schedulers, self._milestones, self.last_epoch = schedulers, milestones, last_epoch + 1
        self._attach(optimizer)
        self._write(self._read("initial_lr"))
        _rewind(self)
        first = schedulers[bisect_right(milestones, 0)]
        first._begin()
        self._last_lr = first.get_last_lr()

    def step(self) -> None:  # type: ignore[override]
        self.last_epoch += 1
        current = self._schedulers[bisect_right(self._milestones, self.last_epoch)]
        if self.last_epoch in self._milestones:
            current._go_to(0)
        else:
            current.step()
        self._last_lr = current.get_last_lr()

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"_schedulers": [each.state_dict() for each in self._schedulers]}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        for each, state in list(zip(self._schedulers, state_dict["_schedulers"], strict=True)):
            each.load_state_dict(state)
        super().load_state_dict(state_dict | {"_schedulers": self._schedulers})
