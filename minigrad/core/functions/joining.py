"""Putting tensors together and taking them apart."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.backend import dtypes
from minigrad.core.functions.arguments import array_of, axis_of, integers, numpy_names
from minigrad.core.functions.promotion import cast
from minigrad.core.variable import apply, named
from minigrad.ops import indexing, shapes

if TYPE_CHECKING:
    from minigrad.core.tensor import Tensor


def _in_common_dtype(name: str, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
    if not isinstance(tensors, tuple | list):
        raise TypeError(f"{name}(): expected a list or tuple of tensors, not {type(tensors).__name__}")
    if not tensors:
        raise (ValueError if name == "cat" else RuntimeError)(f"{name}: expected a non-empty list of tensors")
    found = {array_of(name, tensor).dtype for tensor in tensors}
    if len(found) == 1:
        return tensors
    common = reduce(dtypes.promote_types, [dtypes.FROM_NUMPY[each] for each in found])
    return [cast(tensor, common) for tensor in tensors]


@numpy_names
def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Join tensors along a dimension that they have.

    >>> minigrad.cat([minigrad.zeros(1), minigrad.ones(2)])
    tensor([0., 1., 1.])
    """
    tensors = _in_common_dtype("cat", tensors)
    # An empty vector joins anything, so that a result can be grown from `tensor([])`.
    has_matrices = any(tensor._array.ndim > 1 for tensor in tensors)
    parts = [tensor for tensor in tensors if tensor._array.shape != (0,)] if has_matrices else tensors
    first = parts[0]._array.shape
    axis = axis_of("cat", dim, first) if first else 0
    for part in parts:
        shape = part._array.shape
        if not shape:
            raise RuntimeError("cat: zero-dimensional tensors cannot be concatenated. Use stack.")
        if len(shape) != len(first) or shape[:axis] != first[:axis] or shape[axis + 1 :] != first[axis + 1 :]:
            raise RuntimeError(f"cat: Sizes of tensors must match except in dimension {axis}: got {first} and {shape}")
    return apply(shapes.cat, axis, [0, *accumulate([part._array.shape[axis] for part in parts])], *parts)


@numpy_names
def stack(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Join tensors of one shape along a new dimension.

    >>> minigrad.stack([minigrad.zeros(3), minigrad.ones(3)]).shape
    torch.Size([2, 3])
    """
    tensors = _in_common_dtype("stack", tensors)
    first = tensors[0]._array.shape
    for place, tensor in enumerate(tensors):
        if tensor._array.shape != first:
            raise RuntimeError(
                f"stack expects each tensor to be equal size, but got {list(first)} at entry 0 and "
                f"{list(tensor._array.shape)} at entry {place}"
            )
    return apply(shapes.stack, axis_of("stack", dim, first, extra=1), *tensors)


def vstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join as rows."""
    return cat([tensor if tensor.ndim > 1 else tensor.reshape(1, -1) for tensor in tensors])


def hstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join vectors end to end, and anything larger side by side."""
    parts = [tensor if tensor.ndim else tensor.reshape(1) for tensor in _in_common_dtype("hstack", tensors)]
    return cat(parts, int(parts[0].ndim > 1))


def column_stack(tensors: Sequence[Tensor]) -> Tensor:
    """Join as columns."""
    return cat([tensor if tensor.ndim > 1 else tensor.reshape(-1, 1) for tensor in tensors], 1)


def _length(name: str, tensor: Tensor, dim: int) -> tuple[int, int]:
    shape = array_of(name, tensor).shape
    if not shape:
        raise (IndexError if name == "unbind" else RuntimeError)(f"{name} expects at least a 1-dimensional tensor")
    axis = axis_of(name, dim, shape)
    return axis, shape[axis]


@numpy_names
def split(tensor: Tensor, split_size_or_sections: Any, dim: int = 0) -> tuple[Tensor, ...]:
    """Views of consecutive parts: all of one size but the last, or of the listed sizes.

    >>> minigrad.arange(5).split(2)
    (tensor([0, 1]), tensor([2, 3]), tensor([4]))
    """
    axis, length = _length("split", tensor, dim)
    sizes = integers("split", split_size_or_sections)
    is_list = isinstance(split_size_or_sections, tuple | list)
    if not is_list and sizes[0] > 0:
        sizes = tuple(min(sizes[0], length - start) for start in range(0, length or 1, sizes[0]))
    if sum(sizes) != length or min(sizes, default=0) < 0:
        raise RuntimeError(
            f"split: sizes {list(sizes)} do not add up to dimension {dim} of shape {tensor._array.shape}"
        )
    before, label = [slice(None)] * axis, "SplitWithSizesBackward0" if is_list else "SplitBackward0"
    bounds = pairwise([0, *accumulate(sizes)])
    return tuple(named(apply(indexing.index, tensor, *before, slice(*each)), label) for each in bounds)


@numpy_names
def split_method(self: Tensor, split_size: Any, dim: int = 0) -> tuple[Tensor, ...]:
    """`split`. As a method, PyTorch gives its argument another name."""
    return split(self, split_size, dim)


@numpy_names
def chunk(input: Tensor, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    """Split into at most so many parts of equal size."""
    if chunks <= 0:
        raise RuntimeError(f"chunk expects `chunks` to be greater than 0, got: {chunks}")
    _, length = _length("chunk", input, dim)
    return split(input, -(-length // chunks) or [0] * chunks, dim)


@numpy_names
def unbind(input: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    """Views of each position along a dimension: the reverse of `stack`."""
    axis, length = _length("unbind", input, dim)
    before = [slice(None)] * axis
    return tuple(named(apply(indexing.index, input, *before, i, ...), "UnbindBackward0") for i in range(length))


def roll(input: Tensor, shifts: Any, dims: Any = None) -> Tensor:
    """Shift elements along, bringing those that fall off the end back to the front."""
    if dims is None:
        return named(roll(input.reshape(-1), shifts, 0).reshape(input.shape), "RollBackward0")
    for shift, dim in zip(integers("roll", shifts), integers("roll", dims), strict=True):
        axis, length = _length("roll", input, dim)
        moved = shift % (length or 1)
        input = cat(split(input, [length - moved, moved], axis)[::-1], axis)
    return named(input, "RollBackward0")


def broadcast_tensors(*tensors: Tensor) -> tuple[Tensor, ...]:
    """Views of the tensors in the shape that they broadcast to."""
    found = [array_of("broadcast_tensors", tensor).shape for tensor in tensors]
    try:
        shape = np.broadcast_shapes(*found)
    except ValueError:
        raise RuntimeError(f"shapes {' and '.join(map(str, found))} do not broadcast") from None
    return tuple(tensor if tensor._array.shape == shape else tensor.expand(shape) for tensor in tensors)


def meshgrid(*tensors: Any, indexing: str | None = None) -> tuple[Tensor, ...]:
    """The coordinates of each point of a grid. "xy" swaps the first two dimensions, as plots want."""
    if indexing not in (None, "ij", "xy"):
        raise RuntimeError(f"meshgrid: indexing must be 'ij' or 'xy', not {indexing!r}")
    vectors = tensors[0] if len(tensors) == 1 and isinstance(tensors[0], tuple | list) else tensors
    if any(array_of("meshgrid", vector).ndim > 1 for vector in vectors):
        raise RuntimeError("meshgrid: expected 0-d or 1-d tensors")
    places = list(range(len(vectors)))
    if indexing == "xy":
        places[:2] = places[1::-1]
    lines = zip(vectors, places, strict=True)
    return broadcast_tensors(*[v.reshape([v.numel() if i == at else 1 for i in sorted(places)]) for v, at in lines])
