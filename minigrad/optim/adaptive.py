"""Adam's forerunners, which scale each element's step by the size of its past gradients."""

from collections.abc import Callable, Iterable
from typing import Any

from minigrad.backend.dtypes import float32
from minigrad.core.functions.creation import full_like, zeros
from minigrad.core.tensor import Tensor
from minigrad.ops import updates
from minigrad.optim.packed import PackedOptimizer


class RMSprop(PackedOptimizer):
    """Steps by the gradient over the root of its running mean square.

    >>> w = minigrad.tensor([1.0], requires_grad=True)
    >>> (w * 300).sum().backward()
    >>> RMSprop([w], lr=0.1, alpha=0.75).step()
    >>> w
    tensor([0.8000], requires_grad=True)
    """

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        settings = dict(lr=lr, momentum=momentum, alpha=alpha, eps=eps, centered=centered, weight_decay=weight_decay)
        manner = dict(capturable=capturable, foreach=foreach, maximize=maximize, differentiable=differentiable)
        super().__init__(params, {**settings, **manner})

    def _state_names(self, group: dict[str, Any]) -> tuple[str, ...]:
        names = ("step", "square_avg", "momentum_buffer") if group["momentum"] else ("step", "square_avg")
        return (*names, "grad_avg") if group["centered"] else names

    def _formula(self, group: dict[str, Any], step: float, number: Callable[[Any], Any]) -> tuple[Any, ...]:
        rates = number(group["lr"]), number(group["momentum"]), number(group["eps"])
        decay = number(group["weight_decay"])
        return updates.rmsprop, rates, decay, number(group["alpha"]), group["centered"], group["maximize"]


class Adagrad(PackedOptimizer):
    """Steps by the gradient over the root of the sum of all its squares so far.

    >>> w = minigrad.tensor([1.0], requires_grad=True)
    >>> (w * 3).sum().backward()
    >>> Adagrad([w], lr=0.5, initial_accumulator_value=16).step()
    >>> w
    tensor([0.7000], requires_grad=True)
    """

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        settings = dict(lr=lr, lr_decay=lr_decay, eps=eps, weight_decay=weight_decay)
        manner = dict(foreach=foreach, maximize=maximize, differentiable=differentiable, fused=fused)
        super().__init__(params, {**settings, "initial_accumulator_value": initial_accumulator_value, **manner})
        self._start(self._all_params())

    def _start(self, params: list[Tensor]) -> None:
        """The sums need not start at 0, and as in PyTorch they are there before the first step."""
        for param in params:
            if not self.state.get(param):
                start = full_like(param, self.defaults["initial_accumulator_value"])
                self.state[param].update(step=zeros((), dtype=float32), sum=start)

    def _step(self, key: Any, group: dict[str, Any], params: list[Tensor]) -> None:
        self._start(params)
        super()._step(key, group, params)

    def _state_names(self, group: dict[str, Any]) -> tuple[str, ...]:
        return "step", "sum"

    def _formula(self, group: dict[str, Any], step: float, number: Callable[[Any], Any]) -> tuple[Any, ...]:
        lr = number(group["lr"]) / (1 + (step - 1) * number(group["lr_decay"]))
        return updates.adagrad, (lr, number(group["eps"]), 0.0), number(group["weight_decay"]), group["maximize"]


class Adadelta(PackedOptimizer):
    """Scales the gradient by the size of recent steps over the size of recent gradients.

    >>> w = minigrad.tensor([1.0], requires_grad=True)
    >>> (w * 300).sum().backward()
    >>> Adadelta([w]).step()  # the first steps are small, and set by eps
    >>> w
    tensor([0.9968], requires_grad=True)
    """

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        capturable: bool = False,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        if not 0 <= rho <= 1:
            raise ValueError(f"Adadelta: Invalid rho value: {rho}. It must be from 0 to 1.")
        settings = dict(lr=lr, rho=rho, eps=eps, weight_decay=weight_decay, maximize=maximize)
        super().__init__(params, dict(settings, capturable=capturable, foreach=foreach, differentiable=differentiable))

    def _state_names(self, group: dict[str, Any]) -> tuple[str, ...]:
        return "step", "square_avg", "acc_delta"

    def _formula(self, group: dict[str, Any], step: float, number: Callable[[Any], Any]) -> tuple[Any, ...]:
        rates, decay = (number(group["lr"]), number(group["eps"]), 0.0), number(group["weight_decay"])
        return updates.adadelta, rates, decay, number(group["rho"]), group["maximize"]
