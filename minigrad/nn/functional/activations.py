"""Activation functions."""

import warnings
from typing import Any

from minigrad.core.functions import pointwise, reduction
from minigrad.core.functions.arguments import array_of
from minigrad.core.functions.promotion import require_floating
from minigrad.core.in_place import in_place
from minigrad.core.tensor import Tensor
from minigrad.core.variable import apply, named
from minigrad.ops import Operation, activations


def _activate(op: Operation, input: Tensor, *settings: float, inplace: bool = False) -> Tensor:
    require_floating(op.name, input, NotImplementedError)
    if not inplace:
        return apply(op, input, *map(float, settings))

    def function(x: Tensor) -> Tensor:
        return _activate(op, x, *settings)

    function.__name__ = op.name
    return in_place(function)(input)


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """max(x, 0)

    >>> relu(minigrad.tensor([-1.0, 2.0]))
    tensor([0., 2.])
    """
    return input.relu_() if inplace else pointwise.relu(input)


def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """x where it is positive, negative_slope · x elsewhere."""
    return _activate(activations.leaky_relu, input, negative_slope, inplace=inplace)


def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """x where it is positive, alpha · (eˣ − 1) elsewhere."""
    return _activate(activations.elu, input, alpha, inplace=inplace)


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
