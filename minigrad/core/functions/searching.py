"""Looking values up in a sorted sequence."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from minigrad.backend import dtypes
from minigrad.core.functions.arguments import array_of
from minigrad.core.functions.creation import zeros
from minigrad.core.functions.gathering import along, gather
from minigrad.core.functions.promotion import as_tensors, promote
from minigrad.core.variable import apply
from minigrad.ops import indexing

if TYPE_CHECKING:
    from minigrad.core.tensor import Tensor


def searchsorted(
    sorted_sequence: Tensor,
    input: Any,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    """Where each value would go in a sorted vector, or in its own row of several: before its equals, or `right`.

    >>> minigrad.searchsorted(minigrad.tensor([1, 3, 5]), minigrad.tensor([3, 9]))
    tensor([1, 3])
    """
    if side not in (None, "left", "right") or (right and side == "left"):
        raise RuntimeError(f"searchsorted: side is 'left' or 'right', and must agree with right={right}; got {side!r}")
    shape = array_of("searchsorted", sorted_sequence).shape
    sequence, values = (each.detach() for each in as_tensors(*promote("searchsorted", sorted_sequence, input)))
    if len(shape) != 1 and (not shape or values._array.shape[:-1] != shape[:-1]):
        raise RuntimeError(
            f"searchsorted: a sequence of shape {shape} must be a vector, or match values of shape "
            f"{values._array.shape} in all but the last dimension"
        )
    sequence = sequence if sorter is None else gather(sequence, -1, sorter)
    found = zeros(values.shape, dtype=dtypes.int64, device=sequence.device)
    for bit in reversed(range(shape[-1].bit_length())):  # bisection, for all values at once, from the highest bit down
        further = (found + (1 << bit)).clamp(max=shape[-1])
        passed = apply(
            indexing.index, sequence, *([further - 1] if len(shape) == 1 else along(len(shape) - 1, further - 1))
        )
        is_before = passed <= values if right or side == "right" else passed < values
        found = further.where(is_before | (values != values), found)  # NaN sorts last
    return found.contiguous().to(dtypes.int32 if out_int32 else dtypes.int64)


def bucketize(input: Any, boundaries: Tensor, *, out_int32: bool = False, right: bool = False) -> Tensor:
    """The number of the interval between sorted boundaries in which each value lies."""
    if array_of("bucketize", boundaries).ndim != 1:
        raise RuntimeError(f"bucketize: the boundaries must be a vector, not of shape {boundaries._array.shape}")
    return searchsorted(boundaries, input, out_int32=out_int32, right=right)


def isin(elements: Any, test_elements: Any, *, assume_unique: bool = False, invert: bool = False) -> Tensor:
    """Whether each element occurs among the others. Repeats do no harm, which `assume_unique=True` also allows.

    >>> minigrad.isin(minigrad.arange(3), minigrad.tensor([2, 0]))
    tensor([ True, False,  True])
    """
    values, known = (each.detach() for each in as_tensors(*promote("isin", elements, test_elements)))
    known = known.reshape(-1).sort().values
    found = searchsorted(known, values, right=True) > searchsorted(known, values)
    return ~found if invert else found
