"""Activation functions."""

import warnings
from collections.abc import Callable
from typing import Any

from minigrad.core.functions import pointwise, reduction
from minigrad.core.functions.arguments import array_of
from minigrad.core.functions.promotion import require_floating, require_same_dtype
from minigrad.core.in_place import in_place
from minigrad.core.tensor import Tensor
from minigrad.core.variable import apply, named
from minigrad.ops import Operation, activations

_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805  # these keep a mean of 0 and a variance of 1


def _applied(name: str, function: Callable[[Tensor], Tensor], input: Tensor, inplace: bool) -> Tensor:
    if not inplace:
        return function(input)
    function.__name__ = name
    return in_place(function)(input)


def _activate(op: Operation, input: Tensor, *settings: float, inplace: bool = False) -> Tensor:
    require_floating(op.name, input, NotImplementedError)
    return _applied(op.name, lambda x: apply(op, x, *map(float, settings)), input, inplace)


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """max(x, 0)

    >>> relu(minigrad.tensor([-1.0, 2.0]))
    tensor([0., 2.])
    """
    return input.relu_() if inplace else pointwise.relu(input)


def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """x where it is positive, negative_slope · x elsewhere."""
    return _activate(activations.leaky_relu, input, negative_slope, inplace=inplace)


def prelu(input: Tensor, weight: Tensor) -> Tensor:
    """`leaky_relu` with a slope that is a tensor: one for all, or one for each channel.

    >>> prelu(minigrad.tensor([[-2.0, -2.0]]), minigrad.tensor([0.5, 0.25]))
    tensor([[-1.0000, -0.5000]])
    """
    require_floating("prelu", input, NotImplementedError)
    require_same_dtype("prelu", input, weight)
    shape, count = input._array.shape, weight.numel()
    if weight.ndim > 1 or (count != 1 and shape[1:2] != (count,)):
        raise RuntimeError(
            f"prelu: expected one slope, or one for each channel of shape {shape}, but got shape {weight._array.shape}"
        )
    slope = weight.reshape(() if count == 1 else (count, *[1] * (len(shape) - 2)))
    return named(apply(activations.leaky_relu, input, slope), "PreluKernelBackward0")


def hardtanh(input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> Tensor:
    """x, held between two bounds. Unlike `clamp`, it has no gradient at the bounds themselves.

    >>> hardtanh(minigrad.tensor([-3.0, 0.5]))
    tensor([-1.0000,  0.5000])
    """
    if min_val > max_val:
        raise ValueError(f"hardtanh: min_val={min_val} cannot be greater than max_val={max_val}")
    bounds = tuple(map(float if array_of("hardtanh", input).dtype.kind == "f" else int, (min_val, max_val)))
    return _applied("hardtanh", lambda x: apply(activations.hardtanh, x, *bounds), input, inplace)


def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    """min(max(x, 0), 6)"""
    return hardtanh(input, 0, 6, inplace)


def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """x where it is positive, alpha · (eˣ − 1) elsewhere."""
    return _activate(activations.elu, input, alpha, inplace=inplace)


def selu(input: Tensor, inplace: bool = False) -> Tensor:
    """1.0507 · elu(x, alpha=1.6733)"""
    require_floating("selu", input, NotImplementedError)
    return _applied("selu", lambda x: named(elu(x, _SELU_ALPHA) * _SELU_SCALE, "EluBackward0"), input, inplace)


def mish(input: Tensor, inplace: bool = False) -> Tensor:
    """x · tanh(softplus(x))"""
    require_floating("mish", input, NotImplementedError)
    return _applied("mish", lambda x: named(x * softplus(x).tanh(), "MishBackward0"), input, inplace)


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """x · sigmoid(x)"""
    return _activate(activations.silu, input, inplace=inplace)


def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    """x · Φ(x), exactly or with approximate="tanh"."""
    if approximate not in ("none", "tanh"):
        raise RuntimeError(f"gelu: approximate must be 'none' or 'tanh', not {approximate!r}")
    return named(
        _activate(activations.gelu if approximate == "none" else activations.gelu_tanh, input), "GeluBackward0"
    )


def softplus(input: Tensor, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    """log(1 + exp(beta · x)) / beta"""
    return _activate(activations.softplus, input, beta, threshold)


def logsigmoid(input: Tensor) -> Tensor:
    """log(sigmoid(x)), without underflow."""
    return _activate(activations.log_sigmoid, input)


def _implicit_dim(name: str, input: Tensor) -> int:
    warnings.warn(f"Implicit dimension choice for {name} has been deprecated. Pass dim=X.", stacklevel=3)
    return 0 if array_of(name, input).ndim in (0, 1, 3) else 1


def softmax(input: Tensor, dim: int | None = None, *, dtype: Any = None) -> Tensor:
    """Turn scores into probabilities that add up to 1 along `dim`."""
    return reduction.normalised(
        activations.softmax, input, _implicit_dim("softmax", input) if dim is None else dim, dtype
    )


def log_softmax(input: Tensor, dim: int | None = None, *, dtype: Any = None) -> Tensor:
    """The logarithm of `softmax`, without underflow."""
    return reduction.normalised(
        activations.log_softmax, input, _implicit_dim("log_softmax", input) if dim is None else dim, dtype
    )


def hardsigmoid(input: Tensor, inplace: bool = False) -> Tensor:
    """0 up to −3, 1 from 3, and a straight line between."""
    return _applied("hardsigmoid", lambda x: named(relu6(x + 3) / 6, "HardsigmoidBackward0"), input, inplace)


def hardswish(input: Tensor, inplace: bool = False) -> Tensor:
    """x · hardsigmoid(x)"""
    return _applied("hardswish", lambda x: named(x.clone() * hardsigmoid(x), "HardswishBackward0"), input, inplace)


def gumbel_softmax(logits: Tensor, tau: float = 1, hard: bool = False, *, dim: int = -1) -> Tensor:
    """A draw of a class, softened so that it has a gradient. With `hard` it is one-hot, and has the same gradient.

    >>> gumbel_softmax(minigrad.tensor([0.0, 99.0]), hard=True)
    tensor([0., 1.])
    """
    require_floating("gumbel_softmax", logits)
    soft = ((logits - logits.new_empty(logits.shape).exponential_().log()) / tau).softmax(dim)
    return soft.new_zeros(soft.shape).scatter(dim, soft.argmax(dim, True), 1.0) - soft.detach() + soft if hard else soft
