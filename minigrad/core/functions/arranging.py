"""Turning, windowing and combining elements, and edits at chosen places. All are made of views and indexing."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from minigrad.core.functions.arguments import array_of, axes_of, axis_of
from minigrad.core.functions.creation import arange
from minigrad.core.functions.joining import meshgrid, stack
from minigrad.core.functions.promotion import require_same_dtype
from minigrad.core.variable import named

if TYPE_CHECKING:
    from minigrad.core.tensor import Tensor


def rot90(input: Tensor, k: int = 1, dims: Sequence[int] = (0, 1)) -> Tensor:
    """A copy, turned by k quarter turns from the first of two dimensions toward the second.

    >>> minigrad.tensor([[1, 2]]).rot90()
    tensor([[2],
            [1]])
    """
    if len(axes_of("rot90", dims, array_of("rot90", input).shape)) != 2 or len(dims) != 2:
        raise RuntimeError(f"rot90: expected two dimensions of shape {input._array.shape}, not {dims}")
    first, second = dims
    turned = input.flip([[second], [first, second], [first]][k % 4 - 1]) if k % 4 else input
    return named((turned.transpose(first, second) if k % 2 else turned).contiguous().clone(), "Rot90Backward0")


def unfold(input: Tensor, dimension: int, size: int, step: int) -> Tensor:
    """A copy of each window of `size` elements along a dimension. The window's own dimension comes last.

    >>> minigrad.arange(5).unfold(0, 3, 2)
    tensor([[0, 1, 2],
            [2, 3, 4]])
    """
    axis = axis_of("unfold", dimension, input._array.shape)
    if not input.ndim or not 0 <= size <= input.shape[axis] or step < 1:
        raise RuntimeError(f"unfold: size={size} and step={step} do not fit dimension {axis} of {input._array.shape}")
    starts = arange(0, input.shape[axis] - size + 1, step, device=input.device)
    windows = input[*[slice(None)] * axis, starts.unsqueeze(1) + arange(size, device=input.device)]
    return named(windows.movedim(axis + 1, -1).contiguous(), "UnfoldBackward0")


def cartesian_prod(*tensors: Tensor) -> Tensor:
    """A row for each way to choose one element from each vector.

    >>> minigrad.cartesian_prod(minigrad.tensor([1, 2]), minigrad.tensor([5]))
    tensor([[1, 5],
            [2, 5]])
    """
    if any(array_of("cartesian_prod", each).ndim != 1 for each in tensors):
        raise RuntimeError(f"cartesian_prod: expected vectors, not shapes {[each._array.shape for each in tensors]}")
    return tensors[0] if len(tensors) == 1 else stack([x.flatten() for x in meshgrid(*tensors, indexing="ij")], 1)


def fill_diagonal_(input: Tensor, fill_value: Any) -> Tensor:
    """Set each element whose indices are all equal."""
    if input.ndim < 2 or (input.ndim > 2 and len(set(input.shape)) > 1):
        raise RuntimeError(f"fill_diagonal_: expected a matrix or a cube, not shape {input._array.shape}")
    input[(arange(min(input.shape), device=input.device),) * input.ndim] = fill_value
    return named(input, "IndexPutBackward0")


def index_put_(input: Tensor, indices: Sequence[Tensor], values: Tensor, accumulate: bool = False) -> Tensor:
    """`input[indices] = values`. With `accumulate` they are added, and a place that is named twice gets both.

    >>> minigrad.zeros(2).index_put_([minigrad.tensor([1, 1])], minigrad.tensor(1.0), accumulate=True)
    tensor([0., 2.])
    """
    require_same_dtype("index_put_", input, values)
    if accumulate:
        places = arange(input.numel(), device=input.device).view(input.shape)[tuple(indices)]
        totals = input.flatten().index_add(0, places.flatten(), values.expand_as(places).flatten())
        return named(input.copy_(totals.view(input.shape)), "IndexPutBackward0")
    input[tuple(indices)] = values
    return input
