"""Lengths, areas, and how variables move together."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from minigrad.core.functions.arguments import array_of, axis_of
from minigrad.core.functions.joining import broadcast_tensors, stack
from minigrad.core.functions.promotion import floating, promote, require_floating
from minigrad.core.functions.reshaping import atleast_2d
from minigrad.core.variable import named

if TYPE_CHECKING:
    from minigrad.core.tensor import Tensor


def hypot(input: Tensor, other: Tensor) -> Tensor:
    """√(input² + other²)

    >>> minigrad.hypot(minigrad.tensor(3.0), minigrad.tensor(4.0))
    tensor(5.)
    """
    sides = stack(broadcast_tensors(*promote("hypot", input, other)))
    require_floating("hypot", sides)
    return named(sides.double().norm(dim=0).to(sides.dtype).clone(), "HypotBackward0")  # wide, against overflow


def trapezoid(y: Tensor, x: Tensor | None = None, *, dx: float | None = None, dim: int = -1) -> Tensor:
    """The area under straight lines through the values, which lie at `x`, or `dx` apart.

    >>> minigrad.trapezoid(minigrad.tensor([0.0, 2.0, 2.0]))
    tensor(3.)
    """
    y = y.movedim(axis_of("trapezoid", dim, array_of("trapezoid", y).shape), -1)
    widths: Any = 1 if dx is None else dx
    if x is not None:
        x = x.movedim(dim, -1) if array_of("trapezoid", x).ndim == y.ndim else x
        if dx is not None or x.shape[-1:] != y.shape[-1:]:
            raise RuntimeError(f"trapezoid: give dx, or an x for each of {y.shape[-1]} values; x is {x._array.shape}")
        widths = x.diff()
    area = ((y[..., 1:] + y[..., :-1]) * widths).sum(-1) / 2
    return named(area, "MulBackward1" if x is None else "DivBackward1")


def cov(input: Tensor, *, correction: int = 1) -> Tensor:
    """The covariance of each row with each other. Columns are observations.

    >>> minigrad.cov(minigrad.tensor([[0.0, 2.0], [1.0, -1.0]]))
    tensor([[ 2., -2.],
            [-2.,  2.]])
    """
    if array_of("cov", input).ndim > 2:
        raise RuntimeError(f"cov: expected a row for each variable, not shape {input._array.shape}")
    rows = atleast_2d(floating("cov", input))
    centred = rows - rows.mean(1, True)
    return (centred @ centred.T / max(rows.shape[1] - correction, 0)).squeeze()


def corrcoef(input: Tensor) -> Tensor:
    """The correlation of each row with each other."""
    covariance = cov(input)
    if not covariance.ndim:
        return covariance / covariance
    spread = covariance.diagonal().sqrt()
    return (covariance / spread.unsqueeze(1) / spread).clamp(-1, 1)
