"""Fill a tensor with starting values, in place and outside the graph."""

import math
from typing import Any

import numpy as np

from minigrad.core.functions.creation import eye
from minigrad.core.functions.random import Generator
from minigrad.core.tensor import Tensor
from minigrad.missing import module_getattr

__getattr__ = module_getattr(__name__)

_GAINS = {"tanh": 5 / 3, "relu": math.sqrt(2), "selu": 3 / 4, "linear": 1, "sigmoid": 1}
_GAINS |= {f"conv{kind}{n}d": 1 for kind in ("", "_transpose") for n in (1, 2, 3)}


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor on the weights that makes up for what an activation does to the variance.

    >>> calculate_gain("relu")
    1.4142135623730951
    """
    if nonlinearity == "leaky_relu":
        return math.sqrt(2 / (1 + (0.01 if param is None else param) ** 2))
    if nonlinearity not in _GAINS:
        raise ValueError(f"Unsupported nonlinearity {nonlinearity}; choose leaky_relu or one of {list(_GAINS)}")
    return _GAINS[nonlinearity]


def _calculate_fan_in_and_fan_out(tensor: Tensor) -> tuple[int, int]:
    if tensor.ndim < 2:
        raise ValueError(
            f"Fan in and fan out can not be computed for a tensor of shape {tuple(tensor.shape)}, such as a bias"
        )
    window = math.prod(tensor.shape[2:])
    return tensor.shape[1] * window, tensor.shape[0] * window


def uniform_(tensor: Tensor, a: float = 0.0, b: float = 1.0, generator: Generator | None = None) -> Tensor:
    tensor.detach().uniform_(a, b, generator=generator)
    return tensor


def normal_(tensor: Tensor, mean: float = 0.0, std: float = 1.0, generator: Generator | None = None) -> Tensor:
    tensor.detach().normal_(mean, std, generator=generator)
    return tensor


def constant_(tensor: Tensor, val: Any) -> Tensor:
    tensor.detach().fill_(val)
    return tensor


def zeros_(tensor: Tensor) -> Tensor:
    return constant_(tensor, 0)


def ones_(tensor: Tensor) -> Tensor:
    return constant_(tensor, 1)


def eye_(tensor: Tensor) -> Tensor:
    if tensor.ndim != 2:
        raise ValueError(f"eye_: expected a matrix, not shape {tuple(tensor.shape)}")
    tensor.detach().copy_(eye(*tensor.shape))
    return tensor


def _xavier_std(tensor: Tensor, gain: float) -> float:
    return gain * math.sqrt(2 / (sum(_calculate_fan_in_and_fan_out(tensor)) or 1))


def _kaiming_std(tensor: Tensor, a: float, mode: str, nonlinearity: str) -> float:
    if mode not in ("fan_in", "fan_out"):
        raise ValueError(f"Mode {mode} not supported, please use 'fan_in' or 'fan_out'")
    return calculate_gain(nonlinearity, a) / math.sqrt(_calculate_fan_in_and_fan_out(tensor)[mode == "fan_out"] or 1)


def _uniform_with_std(tensor: Tensor, std: float, generator: Generator | None) -> Tensor:
    return uniform_(tensor, -math.sqrt(3) * std, math.sqrt(3) * std, generator)


def xavier_uniform_(tensor: Tensor, gain: float = 1.0, generator: Generator | None = None) -> Tensor:
    """Uniform, with variance gain² · 2 / (fan in + fan out)."""
    return _uniform_with_std(tensor, _xavier_std(tensor, gain), generator)


def xavier_normal_(tensor: Tensor, gain: float = 1.0, generator: Generator | None = None) -> Tensor:
    """Normal, with variance gain² · 2 / (fan in + fan out)."""
    return normal_(tensor, 0, _xavier_std(tensor, gain), generator)


def kaiming_uniform_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Uniform, with variance gain² / fan."""
    return _uniform_with_std(tensor, _kaiming_std(tensor, a, mode, nonlinearity), generator)


def kaiming_normal_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Normal, with variance gain² / fan."""
    return normal_(tensor, 0, _kaiming_std(tensor, a, mode, nonlinearity), generator)


def trunc_normal_(
    tensor: Tensor,
    mean: float = 0.0,
    std: float = 1.0,
    a: float = -2.0,
    b: float = 2.0,
    generator: Generator | None = None,
) -> Tensor:
    """Normal within [a, b], by drawing again wherever a value is rejected."""
    if a > b:
        raise RuntimeError(f"trunc_normal_: a={a} must not exceed b={b}")
    mass = (math.erf((b - mean) / std / math.sqrt(2)) - math.erf((a - mean) / std / math.sqrt(2))) / 2
    peak = (min(max(mean, a), b) - mean) / std
    values, missing = tensor.detach(), tensor.new_ones(tensor.shape).bool()
    while missing.any():
        draws = values.new_empty(values.shape)
        if mass > 0.3:
            rejected = (normal_(draws, mean, std, generator) < a) | (draws > b)
        else:  # few normal draws would land inside: draw evenly, and keep each in proportion to the density
            log_density = (peak**2 - ((uniform_(draws, a, b, generator) - mean) / std) ** 2) / 2
            rejected = uniform_(draws.clone(), generator=generator).log() > log_density
        values.copy_(draws.where(missing, values))
        missing &= rejected
    return tensor


def orthogonal_(tensor: Tensor, gain: float = 1, generator: Generator | None = None) -> Tensor:
    """Orthonormal rows or columns, whichever are fewer, from the QR factors of a normal matrix."""
    if tensor.ndim < 2:
        raise ValueError(f"orthogonal_: expected 2 or more dimensions, not shape {tuple(tensor.shape)}")
    rows = len(tensor)
    draws = normal_(tensor.new_empty(rows, math.prod(tensor.shape[1:])), generator=generator).numpy(force=True)
    is_wide = rows < draws.shape[1]
    q, r = np.linalg.qr((draws.T if is_wide else draws).astype(np.float64))
    q *= gain * np.sign(r.diagonal())
    tensor.detach().copy_((q.T if is_wide else q).reshape(tensor.shape))
    return tensor
