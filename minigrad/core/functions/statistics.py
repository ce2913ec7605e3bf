"""Describing data: its middle, its spread, its histogram, and the distances within it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from minigrad.backend import dtypes
from minigrad.core.functions import reduction
from minigrad.core.functions.arguments import Dims, array_of, axis_of, numpy_names
from minigrad.core.functions.comparison import holds
from minigrad.core.functions.creation import arange
from minigrad.core.functions.joining import cat
from minigrad.core.functions.ordering import Found, argsort, not_empty, read_off
from minigrad.core.functions.pointwise import where
from minigrad.core.functions.promotion import require_floating, require_same_dtype
from minigrad.core.functions.searching import searchsorted
from minigrad.core.variable import Variable, apply, named
from minigrad.ops import elementary

if TYPE_CHECKING:
    from minigrad.core.tensor import Tensor

MOST_DIFFERENCES = 1 << 24  # elements that `cdist` holds at once


class FoundMode(Found): ...


def _with_mean(spread: Tensor, input: Tensor, dim: Any, label: str) -> tuple[Tensor, Tensor]:
    mean = reduction.mean(input, None if isinstance(dim, bool) else dim, keepdim=spread.ndim == input.ndim)
    return named(spread, label), named(mean, label)


@numpy_names
def var_mean(
    input: Tensor, dim: Dims = None, unbiased: bool | None = None, keepdim: bool = False, *, correction: Any = None
) -> tuple[Tensor, Tensor]:
    """`var` and `mean` together.

    >>> minigrad.var_mean(minigrad.tensor([1.0, 2.0, 3.0]))
    (tensor(1.), tensor(2.))
    """
    return _with_mean(
        reduction.var(input, dim, unbiased, keepdim, correction=correction), input, dim, "VarMeanBackward0"
    )


@numpy_names
def std_mean(
    input: Tensor, dim: Dims = None, unbiased: bool | None = None, keepdim: bool = False, *, correction: Any = None
) -> tuple[Tensor, Tensor]:
    """`std` and `mean` together."""
    return _with_mean(
        reduction.std(input, dim, unbiased, keepdim, correction=correction), input, dim, "StdMeanBackward0"
    )


@numpy_names
def nansum(input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    """`sum`, leaving out NaN."""
    array_of("nansum", input)
    return named(reduction.sum(input.masked_fill(input != input, 0), dim, keepdim, dtype=dtype), "NansumBackward0")


@numpy_names
def nanmean(input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    """`mean`, leaving out NaN.

    >>> minigrad.tensor([1.0, minigrad.nan, 2.0]).nanmean()
    tensor(1.5000)
    """
    require_floating("nanmean", input)
    return nansum(input, dim, keepdim, dtype=dtype) / reduction.sum(input == input, dim, keepdim)


@numpy_names
def mode(input: Tensor, dim: int = -1, keepdim: bool = False) -> Found:
    """The most frequent value along `dim`, the smallest if several tie, and its last position.

    >>> minigrad.tensor([7, 2, 7, 2, 1]).mode().values
    tensor(2)
    """
    not_empty("mode", input, dim)
    if not input.ndim:
        return read_off(FoundMode, input, dim, argsort(input))
    ordered, order = input.detach().movedim(dim, -1).sort()
    earlier_equals = arange(input.shape[dim], device=input.device) - searchsorted(ordered, ordered)
    positions = order.gather(-1, earlier_equals.argmax(-1, keepdim=True))
    return read_off(FoundMode, input, dim, positions.movedim(-1, dim), keepdim)


@numpy_names
def quantile(
    input: Tensor, q: Any, dim: int | None = None, keepdim: bool = False, *, interpolation: str = "linear"
) -> Tensor:
    """The value that a share q of the elements lie below. A vector of shares becomes the result's first dimension.

    >>> minigrad.arange(5.0).quantile(minigrad.tensor([0.5, 0.9]))
    tensor([2.0000, 3.6000])
    """
    require_floating("quantile", input)
    not_empty("quantile", input, dim)
    if interpolation not in ("linear", "lower", "higher", "midpoint", "nearest"):
        raise RuntimeError(
            f"quantile: interpolation is linear, lower, higher, midpoint or nearest, not {interpolation!r}"
        )
    shares: Any = q if isinstance(q, Variable) else input.new_full((), q)
    require_same_dtype("quantile", input, shares)
    if shares.ndim > 1 or not holds((shares >= 0) & (shares <= 1)):
        raise RuntimeError(f"quantile: q must be a number or a vector, from 0 to 1 (not in percent), but got {q}")
    rows = input.reshape(-1) if dim is None or not input.ndim else input.movedim(dim, -1)
    ordered, last = rows.sort().values, rows.shape[-1] - 1
    ranks = where(ordered[..., -1:].isnan(), last, shares.reshape(-1) * last)  # NaN sorts last, and wins

    def at(rank: Tensor) -> Tensor:
        return ordered.gather(-1, rank.long().clamp(max=last))

    if interpolation in ("linear", "midpoint"):
        result = at(ranks.floor()).lerp(at(ranks.ceil()), ranks - ranks.floor() if interpolation == "linear" else 0.5)
    else:
        result = at({"lower": ranks.floor, "higher": ranks.ceil, "nearest": ranks.round}[interpolation]())
    if keepdim and input.ndim:
        kept = [
            1 if dim is None or i == axis_of("quantile", dim, input.shape) else n for i, n in enumerate(input.shape)
        ]
        result = result.reshape(*kept, shares.numel())
    return named(result.movedim(-1, 0).contiguous() if shares.ndim else result.squeeze(-1), "SqueezeBackward4")


def histc(input: Tensor, bins: int = 100, min: float = 0, max: float = 0) -> Tensor:
    """How many elements fall in each of equal bins from min to max; if those are equal, over the data's own range.

    >>> minigrad.tensor([1.0, 2.0, 1.0]).histc(4, 0, 3)
    tensor([0., 2., 1., 0.])
    """
    require_floating("histc", input)
    if bins <= 0 or not min <= max:
        raise RuntimeError(f"histc: expected bins > 0 and min <= max, but got bins={bins}, min={min} and max={max}")
    x = input.detach().reshape(-1)
    low, high = (x.min(), x.max()) if min == max and len(x) else (x.new_full((), min), x.new_full((), max))
    if not holds(low.isfinite() & high.isfinite()):
        raise RuntimeError(f"histc: the range [{low}, {high}] is not finite. Give min and max.")
    margin = (low == high).to(x.dtype)
    low, high = low - margin, high + margin
    inside = (x >= low) & (x <= high)
    places = where(inside, (x - low) * bins / (high - low), 0).long().clamp(max=bins - 1)
    return places.new_zeros(bins).index_add(0, places, inside.to(dtypes.int64)).to(x.dtype)


@numpy_names
def diff(
    input: Tensor, n: int = 1, dim: int = -1, prepend: Tensor | None = None, append: Tensor | None = None
) -> Tensor:
    """Each element minus the one before it, n times over.

    >>> minigrad.tensor([1, 4, 9]).diff()
    tensor([3, 5])
    """
    if not array_of("diff", input).ndim or n < 0:
        raise RuntimeError(f"diff: expected at least one dimension and n >= 0, not shape {input._array.shape}, n={n}")
    if not n:
        return named(input.clone(), "CopyBackwards")
    parts = [each for each in (prepend, input, append) if each is not None]
    x, before = cat(parts, dim) if len(parts) > 1 else input, (slice(None),) * axis_of("diff", dim, input.shape)
    for _ in range(n):
        later, earlier = x[(*before, slice(1, None))], x[(*before, slice(-1))]
        x = later ^ earlier if x.dtype is dtypes.bool else later - earlier
    return x


def dist(input: Tensor, other: Tensor, p: float = 2) -> Tensor:
    """The p-norm of input − other."""
    return named(reduction.norm(input - other, p), "DistBackward0")


def cdist(x1: Tensor, x2: Tensor, p: float = 2.0, compute_mode: str = "use_mm_for_euclid_dist_if_necessary") -> Tensor:
    """The distance from each row of x1 to each row of x2.

    For p = 2 and over 25 rows it is a matrix product, which is quicker and less exact; `compute_mode` overrides that.

    >>> minigrad.cdist(minigrad.zeros(1, 2), minigrad.tensor([[3.0, 4.0], [0.0, 1.0]]))
    tensor([[5., 1.]])
    """
    require_floating("cdist", x1)
    require_same_dtype("cdist", x1, x2)
    a, b = x1._array.shape, x2._array.shape
    if len(a) < 2 or len(b) < 2 or a[-1] != b[-1] or p < 0:
        raise RuntimeError(f"cdist: expected p >= 0 and matrices with equally many columns, not p={p}, {a} and {b}")
    multiplies = {
        "use_mm_for_euclid_dist_if_necessary": a[-2] > 25 or b[-2] > 25,
        "use_mm_for_euclid_dist": True,
        "donot_use_mm_for_euclid_dist": False,
    }
    if compute_mode not in multiplies:
        raise ValueError(f"cdist: compute_mode is one of {list(multiplies)}, not {compute_mode!r}")
    if p == 2 and multiplies[compute_mode]:  # |u − v|² = |u|² − 2u·v + |v|²
        squares = x1.square().sum(-1, keepdim=True) + (-2 * x1) @ x2.mT + x2.square().sum(-1).unsqueeze(-2)
        return named(apply(elementary.root, squares.clamp(min=0), 2), "ViewBackward0")
    blocks = x1.split(MOST_DIFFERENCES // (x2.numel() or 1) or 1, -2)
    distances = [reduction.norm(block.unsqueeze(-2) - x2.unsqueeze(-3), p, -1) for block in blocks]
    return named(cat(distances, -2), "CdistBackward0")
