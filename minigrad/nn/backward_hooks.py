"""Showing hooks the gradients that enter and leave one call of a module."""

from collections.abc import Callable, Sequence
from typing import Any

from minigrad.autograd.function import Function
from minigrad.core.tensor import Tensor

Gradients = tuple[Tensor | None, ...]


class BackwardHookFunction(Function):
    """Passes values on, and in backward lets `listen` see their gradients, all at once, and replace them."""

    @staticmethod
    def forward(ctx: Any, listen: Callable[[Gradients], Gradients], *values: Any) -> Any:
        ctx.listen = listen
        ctx.mark_non_differentiable(*[x for x in values if isinstance(x, Tensor) and not x.requires_grad])
        return values

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        return None, *ctx.listen(gradients)


def call_with_backward_hooks(module: Any, hooks: Sequence[Callable[..., Any]], args: Any, kwargs: Any) -> Any:
    """Call `module.forward`. Each hook is called when the gradients of all the positional arguments are known."""
    arrived: list[Gradients] = []
    count, needs_grad = len(args), any(isinstance(x, Tensor) and x.requires_grad for x in args)

    def at_inputs(gradients: Gradients) -> Gradients:
        if not arrived:  # a second derivative can reach the inputs without passing the outputs
            return gradients
        upstream = arrived.pop()
        for hook in list(hooks):
            changed = hook(module, gradients, upstream)
            if changed is not None and len(changed) != count:
                raise RuntimeError(
                    f"a backward hook of {type(module).__name__} returned {len(changed)} gradients. Return None, or a "
                    f"tuple with one for each of the {count} arguments."
                )
            gradients = gradients if changed is None else tuple(changed)
        return gradients

    def at_outputs(gradients: Gradients) -> Gradients:
        arrived[:] = [gradients]
        if not needs_grad:
            at_inputs((None,) * count)
        return gradients

    output = module.forward(*(BackwardHookFunction.apply(at_inputs, *args) if needs_grad else args), **kwargs)
    tapped = BackwardHookFunction.apply(at_outputs, *(output if isinstance(output, tuple) else (output,)))
    return getattr(output, "_make", tuple)(tapped) if isinstance(output, tuple) else tapped[0]
