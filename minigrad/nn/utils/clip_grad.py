"""Limiting gradients between `backward` and `step`. No value is read back, so a step that clips can be replayed.

`foreach` chooses among PyTorch's implementations, of which minigrad has one.
"""

import warnings
from collections.abc import Iterable
from types import GeneratorType

from minigrad.core.functions.arguments import array_of
from minigrad.core.functions.comparison import holds
from minigrad.core.functions.creation import zeros
from minigrad.core.functions.joining import stack
from minigrad.core.grad_mode import no_grad
from minigrad.core.tensor import Tensor, as_tuple

Tensors = Tensor | Iterable[Tensor]


def _with_grads(name: str, parameters: Tensors) -> list[Tensor]:
    if callable(parameters):
        raise TypeError(f"{name} takes model.parameters(), with the parentheses, not a {type(parameters).__name__}")
    tensors = as_tuple(parameters)
    if not tensors and isinstance(parameters, GeneratorType):
        warnings.warn(f"{name}: nothing to clip. The result of parameters() is used up after one pass.", stacklevel=3)
    for tensor in tensors:
        array_of(name, tensor)
    return [tensor for tensor in tensors if tensor.grad is not None]


def get_total_norm(
    tensors: Tensors, norm_type: float | str = 2.0, error_if_nonfinite: bool = False, foreach: bool | None = None
) -> Tensor:
    """The norm of all the tensors' elements, as if they were one vector.

    >>> get_total_norm([minigrad.tensor([3.0]), minigrad.tensor([[4.0]])])
    tensor(5.)
    """
    with no_grad():
        norms = [tensor.norm(float(norm_type)) for tensor in as_tuple(tensors)]
        total = stack([each.to(norms[0].device) for each in norms]).norm(float(norm_type)) if norms else zeros(())
    if error_if_nonfinite and not holds(total.isfinite()):
        raise RuntimeError(
            f"the total norm of order {norm_type} is non-finite ({total.item()}), so it cannot be clipped. Look for "
            "the cause with torch.autograd.detect_anomaly(), or pass error_if_nonfinite=False."
        )
    return total


def clip_grads_with_norm_(
    parameters: Tensors, max_norm: float, total_norm: Tensor, foreach: bool | None = None
) -> None:
    """The second half of `clip_grad_norm_`, for a norm that is known."""
    with no_grad():
        scale = (max_norm / (total_norm + 1e-6)).clamp(max=1.0)
        for parameter in _with_grads("clip_grads_with_norm_", parameters):
            parameter.grad.mul_(scale.to(parameter.device))


def clip_grad_norm_(
    parameters: Tensors,
    max_norm: float,
    norm_type: float | str = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """Shrink all gradients by one factor, so that their joint norm is at most `max_norm`. Returns what it was.

    >>> w = minigrad.zeros(2, requires_grad=True)
    >>> w.grad = minigrad.tensor([3.0, 4.0])
    >>> clip_grad_norm_([w], 1.0), w.grad
    (tensor(5.), tensor([0.6000, 0.8000]))
    """
    parameters = _with_grads("clip_grad_norm_", parameters)
    total = get_total_norm([each.grad for each in parameters], norm_type, error_if_nonfinite)
    clip_grads_with_norm_(parameters, max_norm, total)
    return total


def clip_grad_value_(parameters: Tensors, clip_value: float, foreach: bool | None = None) -> None:
    """Hold each element of each gradient between −clip_value and clip_value.

    >>> w = minigrad.zeros(2, requires_grad=True)
    >>> w.grad = minigrad.tensor([0.5, -4.0])
    >>> clip_grad_value_([w], 1.0)
    >>> w.grad
    tensor([ 0.5000, -1.0000])
    """
    with no_grad():
        for parameter in _with_grads("clip_grad_value_", parameters):
            parameter.grad.clamp_(-clip_value, clip_value)
