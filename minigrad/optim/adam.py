"""Adam and AdamW."""

from collections.abc import Callable, Iterable
from typing import Any

from minigrad.ops import updates
from minigrad.optim.packed import PackedOptimizer


class Adam(PackedOptimizer):
    """Steps by the running mean of the gradient over the root of its running mean square.

    >>> w = minigrad.tensor([1.0], requires_grad=True)
    >>> (w * 300).sum().backward()
    >>> Adam([w], lr=0.1).step()  # the first step is lr, however large the gradient
    >>> w
    tensor([0.9000], requires_grad=True)
    """

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
        decoupled_weight_decay: bool = False,
    ) -> None:
        if len(betas) != 2 or not all(0 <= beta < 1 for beta in betas):
            raise ValueError(f"{type(self).__name__}: Invalid betas: {betas}. Give two, each from 0 up to but not 1.")
        settings = dict(lr=lr, betas=betas, eps=eps, weight_decay=weight_decay, amsgrad=amsgrad, maximize=maximize)
        manner = dict(foreach=foreach, capturable=capturable, differentiable=differentiable, fused=fused)
        super().__init__(params, {**settings, **manner, "decoupled_weight_decay": decoupled_weight_decay})

    def _state_names(self, group: dict[str, Any]) -> tuple[str, ...]:
        return (
            ("step", "exp_avg", "exp_avg_sq", "max_exp_avg_sq")
            if group["amsgrad"]
            else ("step", "exp_avg", "exp_avg_sq")
        )

    def _formula(self, group: dict[str, Any], step: float, number: Callable[[Any], Any]) -> tuple[Any, ...]:
        beta1, beta2 = number(group["betas"][0]), number(group["betas"][1])
        rates = updates.adam_rates(step, number(group["lr"]), beta1, beta2, number(group["eps"]))
        decay = number(group["weight_decay"])
        return updates.adam, rates, decay, beta1, beta2, group["decoupled_weight_decay"], group["maximize"]


class AdamW(Adam):
    """Adam whose weight decay shrinks the weights directly, instead of being added to the gradient."""

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(params, lr, betas, eps, weight_decay, amsgrad, decoupled_weight_decay=True, **options)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict(state_dict)
        for group in self.param_groups:  # the state may be plain Adam's
            group["decoupled_weight_decay"] = True
