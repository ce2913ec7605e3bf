"""Keeping an average of a model's weights while it trains."""

import copy
from collections.abc import Callable
from typing import Any

from minigrad.core.functions.creation import tensor
from minigrad.core.grad_mode import no_grad
from minigrad.core.tensor import Tensor
from minigrad.missing import module_getattr
from minigrad.nn.module import Module

__all__ = ["AveragedModel", "get_ema_multi_avg_fn"]
__getattr__ = module_getattr(__name__)


def get_ema_multi_avg_fn(decay: float = 0.999) -> Callable[..., None]:
    """The `multi_avg_fn` of an exponential moving average."""
    if not 0 <= decay <= 1:
        raise ValueError(f"get_ema_multi_avg_fn: decay must be from 0 to 1, not {decay}")

    def update(averages: list[Tensor], current: list[Tensor], count: Tensor) -> None:
        for average, new in zip(averages, current, strict=True):
            average.copy_(average * decay + new * (1 - decay))

    return update


class AveragedModel(Module):
    """A copy of a model, whose weights are the mean of those that `update_parameters` has been shown.

    >>> model = minigrad.nn.PReLU(init=1.0)
    >>> average = AveragedModel(model)
    >>> average.update_parameters(model)
    >>> average.update_parameters(minigrad.nn.PReLU(init=2.0))
    >>> average.module.weight.item()
    1.5
    """

    n_averaged: Tensor

    def __init__(
        self,
        model: Module,
        device: Any = None,
        avg_fn: Callable[..., Tensor] | None = None,
        multi_avg_fn: Callable[..., None] | None = None,
        use_buffers: bool = False,
    ) -> None:
        super().__init__()
        if avg_fn and multi_avg_fn:
            raise ValueError("AveragedModel: give avg_fn or multi_avg_fn, and not both")
        self.module = copy.deepcopy(model).to(device)
        self.register_buffer("n_averaged", tensor(0, device=device))
        self.avg_fn, self.multi_avg_fn, self.use_buffers = avg_fn, multi_avg_fn, use_buffers

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.module(*args, **kwargs)

    def update_parameters(self, model: Module) -> None:
        """Take the model's weights into the average. Its buffers are copied, unless `use_buffers` averages them too."""
        ours: list[Tensor] = [*self.module.parameters(), *self.module.buffers()]
        theirs = [new.to(old.device) for old, new in zip(ours, [*model.parameters(), *model.buffers()], strict=True)]
        count = self.n_averaged
        averaged = 0 if count == 0 else len(ours) if self.use_buffers else len(list(model.parameters()))
        with no_grad():
            if self.multi_avg_fn and averaged:
                self.multi_avg_fn(ours[:averaged], theirs[:averaged], count)
            for i, (old, new) in enumerate(zip(ours, theirs, strict=True)):
                if i >= averaged:
                    old.copy_(new)
                elif not self.multi_avg_fn:
                    old.copy_(self.avg_fn(old, new, count) if self.avg_fn else old + (new - old) / (count + 1))
            count.add_(1)
