"""Expressions with a logarithm that go wrong at the edges when written out."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from minigrad.core.functions.pointwise import where
from minigrad.core.functions.promotion import as_tensors, cast, floating, promote, widened
from minigrad.core.variable import Variable, named

if TYPE_CHECKING:
    from minigrad.core.tensor import Tensor


def logaddexp(input: Tensor, other: Tensor) -> Tensor:
    """log(exp(input) + exp(other)), without overflow.

    >>> minigrad.logaddexp(minigrad.tensor(1000.0), minigrad.tensor(1000.0))
    tensor(1000.6932)
    """
    a, b = as_tensors(*promote("logaddexp", input, other, to_float=True))
    is_first = a >= b
    high, low = widened(where(is_first, a, b)), widened(where(is_first, b, a))
    gap = where((a == b) & a.isinf(), 0, low - high)  # ∞ − ∞ would be NaN
    return named(cast(high + gap.exp().log1p(), a.dtype), "LogaddexpBackward0")


def logit(input: Tensor, eps: float | None = None) -> Tensor:
    """log(p / (1 − p)), the inverse of `sigmoid`. With `eps`, p is first kept that far from 0 and 1."""
    input = floating("logit", input)
    p = widened(input) if eps is None else widened(input).clamp(eps, 1 - eps)
    return named(cast((p / (1 - p)).log(), input.dtype), "LogitBackward0")


def xlogy(input: Any, other: Any) -> Tensor:
    """input · log(other), and 0 where the input is 0, as an entropy needs.

    >>> minigrad.xlogy(minigrad.tensor([0.0, 2.0]), minigrad.tensor([0.0, 10.0]))
    tensor([0.0000, 4.6052])
    """
    x, y = as_tensors(*promote("xlogy", input, other, to_float=True))
    harmless = where((x == 0) & ((y <= 0) | (y == math.inf)), 1, y)
    product = widened(x) * widened(harmless).log()
    result = cast(where(x == 0, product + 0, product), x.dtype)  # adding 0 turns −0 into 0
    variant = 1 if not isinstance(input, Variable) else 0 if isinstance(other, Variable) else 2
    return named(result, f"XlogyBackward{variant}")
