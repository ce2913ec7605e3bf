"""Comparisons and logic."""

from __future__ import annotations

from typing import TYPE_CHECKING

from minigrad.backend.devices import vocabulary_of
from minigrad.core.functions.arguments import array_of
from minigrad.core.functions.pointwise import binary, unary
from minigrad.core.functions.promotion import floating, require_same_dtype
from minigrad.ops import logic

if TYPE_CHECKING:
    from minigrad.core.tensor import Tensor

eq, ne = binary(logic.eq), binary(logic.ne)
lt, le, gt, ge = binary(logic.lt), binary(logic.le), binary(logic.gt), binary(logic.ge)
bitwise_and, bitwise_or, bitwise_xor = binary(logic.bitwise_and), binary(logic.bitwise_or), binary(logic.bitwise_xor)
bitwise_not, isfinite = unary(logic.bitwise_not, to_float=False), unary(logic.isfinite, to_float=False)
isnan, isinf = unary(logic.isnan, to_float=False), unary(logic.isinf, to_float=False)


def logical_not(input: Tensor) -> Tensor:
    return eq(input, 0)


def logical_and(input: Tensor, other: Tensor) -> Tensor:
    return ne(input, 0) & ne(other, 0)


def logical_or(input: Tensor, other: Tensor) -> Tensor:
    return ne(input, 0) | ne(other, 0)


def logical_xor(input: Tensor, other: Tensor) -> Tensor:
    return ne(input, 0) ^ ne(other, 0)


def isclose(input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> Tensor:
    """Where |input − other| ≤ atol + rtol · |other|."""
    require_same_dtype("isclose", input, other)
    a, b = floating("isclose", input.detach()), floating("isclose", other.detach())
    distance = (a - b).abs()
    close = (input == other) | (isfinite(distance) & (distance <= atol + rtol * b.abs()))
    return close | (isnan(a) & isnan(b)) if equal_nan else close


def allclose(input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> bool:
    """Whether every element is close.

    >>> minigrad.allclose(minigrad.tensor([0.1]) * 3, minigrad.tensor([0.3]))
    True
    """
    return bool(isclose(input, other, rtol, atol, equal_nan).all())


def equal(input: Tensor, other: Tensor) -> bool:
    """Whether the shapes and all the elements are the same."""
    return array_of("equal", input).shape == array_of("equal", other).shape and bool(eq(input, other).all())


def holds(condition: Tensor) -> bool:
    """Whether a mask is true everywhere. Unlike `bool(mask.all())`, this check can be part of a compiled step."""
    return vocabulary_of(condition._array).within(condition._array, True, True)
