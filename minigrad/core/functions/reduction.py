"""Sums, means, spreads and norms."""

from __future__ import annotations

import math
import warnings
from typing import TYPE_CHECKING, Any

from minigrad.backend import dtypes
from minigrad.backend.vocabulary import Axes, count, kept_shape
from minigrad.core.functions.arguments import Dims, array_of, axes_of, axis_of, numpy_names
from minigrad.core.functions.joining import cat
from minigrad.core.functions.promotion import cast, floating, require_floating, widened
from minigrad.core.variable import apply, named
from minigrad.ops import Operation, activations, elementary, reductions, shapes

if TYPE_CHECKING:
    from minigrad.core.tensor import Tensor


def _in_dtype(name: str, input: Tensor, dtype: Any) -> Tensor:
    array_of(name, input)
    return input if dtype is None else cast(input, dtypes.as_dtype(dtype))


def _accumulating(name: str, input: Tensor, dtype: Any) -> Tensor:
    """Integers and booleans are added up as int64."""
    return _in_dtype(name, input, dtypes.int64 if dtype is None and array_of(name, input).dtype.kind != "f" else dtype)


@numpy_names
def sum(input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    """Add up along `dim`, or everything.

    >>> minigrad.ones(2, 3).sum(dim=1)
    tensor([3., 3.])
    """
    x = _accumulating("sum", input, dtype)
    result = apply(reductions.sum, x, axes_of("sum", dim, x._array.shape), keepdim)
    return result if dim is None else named(result, "SumBackward1")


@numpy_names
def mean(input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    """Average along `dim`, or everything.

    >>> minigrad.tensor([1.0, 2.0]).mean()
    tensor(1.5000)
    """
    x = _in_dtype("mean", input, dtype)
    require_floating("mean", x)
    result = apply(reductions.mean, x, axes_of("mean", dim, x._array.shape), keepdim)
    return result if dim is None else named(result, "MeanBackward1")


@numpy_names
def prod(input: Tensor, dim: int | None = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    """Multiply along `dim`, or everything. It is a tree of `mul`, whose derivatives are right at zeros too."""
    x = _accumulating("prod", input, dtype)
    shape = x._array.shape
    axes = axes_of("prod", dim, shape)
    others = [axis for axis in range(len(shape)) if axis not in axes]
    rest = tuple(shape[axis] for axis in others)
    factors = x.permute(*axes, *others).reshape(count(shape, axes), *rest)
    while len(factors) != 1:
        if len(factors) % 2 or not len(factors):
            factors = cat([factors, factors.new_ones((1, *rest))])
        else:
            factors = factors[: len(factors) // 2] * factors[len(factors) // 2 :]
    result = factors.reshape(kept_shape(shape, axes) if keepdim else rest)
    return named(apply(shapes.contiguous, result), f"ProdBackward{int(dim is not None)}")


@numpy_names
def cumsum(input: Tensor, dim: int, *, dtype: Any = None) -> Tensor:
    """Running totals.

    >>> minigrad.arange(1, 5).cumsum(0)
    tensor([ 1,  3,  6, 10])
    """
    x = _accumulating("cumsum", input, dtype)
    axis = axis_of("cumsum", dim, x._array.shape)
    return apply(reductions.cumsum, x, axis) if x.ndim else x.clone()


@numpy_names
def cumprod(input: Tensor, dim: int, *, dtype: Any = None) -> Tensor:
    """Running products. Each round doubles the number of factors in each element."""
    x = _accumulating("cumprod", input, dtype)
    axis = axis_of("cumprod", dim, x._array.shape)
    length, reach = x.shape[axis] if x.ndim else 1, 1
    while reach < length:
        later = x.narrow(axis, reach, length - reach) * x.narrow(axis, 0, length - reach)
        x, reach = cat([x.narrow(axis, 0, reach), later], axis), 2 * reach
    return named(x if length > 1 else x.clone(), "CumprodBackward0")


def _variance(name: str, input: Tensor, dim: Any, unbiased: Any, keepdim: bool, correction: float | None) -> Tensor:
    require_floating(name, input)
    if isinstance(dim, bool):  # the old form, var(unbiased)
        dim, unbiased = None, dim
    if unbiased is not None and correction is not None:
        raise TypeError(f"{name}(): give 'unbiased' or 'correction', not both")
    if correction is None:
        correction = 1 if unbiased is None else int(unbiased)
    axes = axes_of(name, dim, input._array.shape)
    if count(input._array.shape, axes) <= correction:
        warnings.warn(
            f"{name}(): degrees of freedom is <= 0: too few elements for correction={correction}", stacklevel=4
        )
    return apply(reductions.var, widened(input), axes, keepdim, correction)


@numpy_names
def var(
    input: Tensor, dim: Dims = None, unbiased: bool | None = None, keepdim: bool = False, *, correction: Any = None
) -> Tensor:
    """The variance, dividing by n − 1 unless `correction` says otherwise.

    >>> minigrad.tensor([1.0, 2.0, 3.0]).var()
    tensor(1.)
    """
    return cast(_variance("var", input, dim, unbiased, keepdim, correction), input.dtype)


@numpy_names
def std(
    input: Tensor, dim: Dims = None, unbiased: bool | None = None, keepdim: bool = False, *, correction: Any = None
) -> Tensor:
    """The square root of `var`."""
    variance = _variance("std", input, dim, unbiased, keepdim, correction)
    return named(cast(apply(elementary.root, variance, 2), input.dtype), "StdBackward0")


@numpy_names
def norm(input: Tensor, p: Any = "fro", dim: Dims = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    """The vector p-norm, (Σ |x|ᵖ)^(1/p).

    >>> minigrad.tensor([3.0, 4.0]).norm()
    tensor(5.)
    """
    input = _in_dtype("norm", input, dtype)
    require_floating("norm", input)
    p = 2 if p is None or p == "fro" else p
    if isinstance(p, str):
        raise NotImplementedError(f"norm: minigrad does not implement p={p!r}")
    x = widened(input)
    if math.isinf(p):
        result = x.abs().amax(dim, keepdim) if p > 0 else x.abs().amin(dim, keepdim)
    elif p in (0, 1):
        result = sum(x.abs() if p else x.abs().sign(), dim, keepdim)
    else:
        # Below p = 1 the slope at 0 is infinite. Like PyTorch, give those elements no gradient.
        powers = x * x if p == 2 else (x.abs() if p > 1 else x.abs().masked_fill(x == 0, 0)) ** p
        result = apply(elementary.root, sum(powers, dim, keepdim), p)
    return named(cast(result, input.dtype), "LinalgVectorNormBackward0")


@numpy_names
def logsumexp(input: Tensor, dim: Dims, keepdim: bool = False) -> Tensor:
    """log Σ exp(x), without overflow.

    >>> minigrad.tensor([1000.0, 1000.0]).logsumexp(0)
    tensor(1000.6932)
    """
    x = floating("logsumexp", input)
    if not x._array.size:
        return sum(x, dim, keepdim) - math.inf
    return apply(reductions.logsumexp, x, axes_of("logsumexp", dim, x._array.shape), keepdim)


def normalised(op: Operation, input: Tensor, dim: int, dtype: Any = None) -> Tensor:
    """softmax or log_softmax."""
    x = input if dtype is None else _in_dtype(op.name, input, dtype)
    array = array_of(op.name, x)
    axes: Axes = (axis_of(op.name, dim, array.shape),)
    if not array.size:
        return x.clone()
    if array.dtype.kind != "f":
        require_floating(op.name, x, NotImplementedError)
    return apply(op, x, axes if array.ndim else ())


@numpy_names
def softmax(input: Tensor, dim: int, dtype: Any = None) -> Tensor:
    """Turn scores into probabilities that add up to 1 along `dim`.

    >>> minigrad.zeros(4).softmax(0)
    tensor([0.2500, 0.2500, 0.2500, 0.2500])
    """
    return normalised(activations.softmax, input, dim, dtype)


@numpy_names
def log_softmax(input: Tensor, dim: int, dtype: Any = None) -> Tensor:
    """The logarithm of `softmax`, without underflow."""
    return normalised(activations.log_softmax, input, dim, dtype)


def _truth(op: Operation, input: Tensor, dim: Dims, keepdim: bool) -> Tensor:
    result = apply(op, input, axes_of(op.name, dim, array_of(op.name, input).shape), keepdim)
    return cast(result, dtypes.uint8) if input.dtype is dtypes.uint8 else result


@numpy_names
def any(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    return _truth(reductions.any, input, dim, keepdim)


@numpy_names
def all(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    return _truth(reductions.all, input, dim, keepdim)


@numpy_names
def count_nonzero(input: Tensor, dim: Dims = None) -> Tensor:
    return sum(input != 0, dim)
