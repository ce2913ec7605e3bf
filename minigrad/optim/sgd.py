"""Stochastic gradient descent."""

from collections.abc import Callable, Iterable
from typing import Any

from minigrad.ops import updates
from minigrad.optim.packed import PackedOptimizer


class SGD(PackedOptimizer):
    """Steps against the gradient, or with momentum against a running sum of gradients.

    >>> w = minigrad.tensor([1.0], requires_grad=True)
    >>> (w * 3).sum().backward()
    >>> SGD([w], lr=0.1).step()
    >>> w
    tensor([0.7000], requires_grad=True)
    """

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        if nesterov and (momentum <= 0 or dampening != 0):
            raise ValueError("SGD: Nesterov momentum requires a momentum and zero dampening")
        settings = dict(lr=lr, momentum=momentum, dampening=dampening, weight_decay=weight_decay, nesterov=nesterov)
        super().__init__(
            params, dict(settings, maximize=maximize, foreach=foreach, differentiable=differentiable, fused=fused)
        )

    def _state_names(self, group: dict[str, Any]) -> tuple[str, ...]:
        return ("momentum_buffer",) if group["momentum"] else ()

    def _formula(self, group: dict[str, Any], step: float, number: Callable[[Any], Any]) -> tuple[Any, ...]:
        dampening = 0.0 if step == 1 else number(group["dampening"])  # momentum starts as the gradient itself
        rates, decay = (number(group["lr"]), number(group["momentum"]), 0.0), number(group["weight_decay"])
        return updates.sgd, rates, decay, dampening, group["nesterov"], group["maximize"]
