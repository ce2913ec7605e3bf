"""The same elements in another shape or order. Where PyTorch returns a view, so do these."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from minigrad.backend.vocabulary import Shape
from minigrad.core.functions.arguments import Dims, array_of, axes_of, axis_of, integers, numpy_names
from minigrad.core.variable import apply, named
from minigrad.ops import indexing, shapes

if TYPE_CHECKING:
    from minigrad.core.tensor import Tensor


def _reshaped(input: Tensor, shape: Shape, label: str) -> Tensor:
    return named(apply(shapes.reshape, input, shape), label)


def reshape(input: Tensor, *sizes: Any, shape: Any = None) -> Tensor:
    """A view in the new shape if the memory allows it, otherwise a copy. One size may be -1.

    >>> minigrad.arange(6).reshape(2, -1).shape
    torch.Size([2, 3])
    """
    array = array_of("reshape", input)
    wanted = integers("reshape", sizes if shape is None else shape)
    known = math.prod([length for length in wanted if length != -1])
    fits = known == array.size if -1 not in wanted else wanted.count(-1) == 1 and known and array.size % known == 0
    if not fits or min(wanted, default=0) < -1:
        raise RuntimeError(
            f"reshape: shape '{list(wanted)}' is invalid for input of size {array.size} (shape {array.shape}). "
            "The sizes must multiply to that; -1 may stand for one of them, such as the batch size."
        )
    result = apply(shapes.reshape, input, wanted)
    return named(result, "UnsafeViewBackward0" if result._base is None else "ViewBackward0")


def view(input: Tensor, *sizes: Any, size: Any = None) -> Tensor:
    """Like `reshape`, but never a copy."""
    result = reshape(input, *sizes, shape=size)
    if result._base is None and result._array.size:
        raise RuntimeError(
            f"view: size {result._array.shape} is not compatible with input tensor's size {input._array.shape} and "
            f"stride {input.stride()}, as after a transpose. Use .reshape(...) instead."
        )
    return result


def view_as(input: Tensor, other: Tensor) -> Tensor:
    return view(input, other.shape)


def reshape_as(input: Tensor, other: Tensor) -> Tensor:
    return reshape(input, other.shape)


def flatten(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """Merge a run of dimensions into one.

    >>> minigrad.zeros(5, 2, 3).flatten(1).shape
    torch.Size([5, 6])
    """
    shape = array_of("flatten", input).shape
    start, end = axis_of("flatten", start_dim, shape), axis_of("flatten", end_dim, shape) + 1
    if start >= end:
        raise RuntimeError(f"flatten: start_dim={start_dim} cannot come after end_dim={end_dim}")
    if shape and end - start == 1:
        return input
    return _reshaped(input, (*shape[:start], math.prod(shape[start:end]), *shape[end:]), "ViewBackward0")


def unflatten(input: Tensor, dim: int, sizes: Any) -> Tensor:
    """Split one dimension into several."""
    shape = array_of("unflatten", input).shape
    axis = axis_of("unflatten", dim, shape)
    return reshape(input, *shape[:axis], *sizes, *shape[axis + 1 :])


def ravel(input: Tensor) -> Tensor:
    return reshape(contiguous(input), -1)


@numpy_names
def squeeze(input: Tensor, dim: Dims = None) -> Tensor:
    """Drop the dimensions of length 1, or those of them in `dim`."""
    shape = array_of("squeeze", input).shape
    axes = axes_of("squeeze", dim, shape)
    kept = tuple([length for axis, length in enumerate(shape) if length != 1 or axis not in axes])
    return _reshaped(input, kept, f"SqueezeBackward{0 if dim is None else 1 if isinstance(dim, int) else 2}")


@numpy_names
def unsqueeze(input: Tensor, dim: int) -> Tensor:
    """Add a dimension of length 1.

    >>> minigrad.zeros(3).unsqueeze(1).shape
    torch.Size([3, 1])
    """
    shape = array_of("unsqueeze", input).shape
    axis = axis_of("unsqueeze", dim, shape, extra=1)
    return _reshaped(input, (*shape[:axis], 1, *shape[axis:]), "UnsqueezeBackward0")


def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """Swap two dimensions."""
    shape = array_of("transpose", input).shape
    first, second = axis_of("transpose", dim0, shape), axis_of("transpose", dim1, shape)
    result = apply(shapes.swapaxes, input, first, second) if shape else apply(shapes.reshape, input, ())
    return named(result, "TransposeBackward0")


def t(input: Tensor) -> Tensor:
    """Transpose a matrix."""
    if array_of("t", input).ndim > 2:
        raise RuntimeError(f"t() expects a tensor with <= 2 dimensions, not shape {input._array.shape}. Use transpose.")
    return named(transpose(input, 0, -1), "TBackward0")


def permute(input: Tensor, *order: Any, dims: Any = None) -> Tensor:
    """Put the dimensions in a new order.

    >>> minigrad.zeros(2, 3, 4).permute(2, 0, 1).shape
    torch.Size([4, 2, 3])
    """
    shape = array_of("permute", input).shape
    given = integers("permute", order if dims is None else dims)
    axes = tuple([axis_of("permute", dim, shape) for dim in given]) if len(given) == len(shape) else ()
    if len(set(axes)) != len(shape) or len(given) != len(shape):
        raise RuntimeError(f"permute: {given} must name each dimension of shape {shape} once")
    return named(apply(shapes.transpose, input, axes), "PermuteBackward0")


def movedim(input: Tensor, source: Any, destination: Any) -> Tensor:
    """Move dimensions to new places, keeping the others in order."""
    shape = array_of("movedim", input).shape
    old, new = ([axis_of("movedim", dim, shape) for dim in integers("movedim", each)] for each in (source, destination))
    order = [axis for axis in range(len(shape)) if axis not in old]
    for place, axis in sorted(zip(new, old, strict=True)):
        order.insert(place, axis)
    return permute(input, order)


def expand(input: Tensor, *sizes: Any, size: Any = None) -> Tensor:
    """Stretch dimensions of length 1 without copying; -1 keeps a length.

    >>> minigrad.tensor([[1], [2]]).expand(-1, 3)
    tensor([[1, 1, 1],
            [2, 2, 2]])
    """
    shape, given = array_of("expand", input).shape, integers("expand", sizes if size is None else size)
    old = (-2,) * (len(given) - len(shape)) + shape  # -2 marks a new dimension
    new = tuple([was if length == -1 else length for was, length in zip(old, given, strict=False)])
    if len(given) < len(shape) or any(n < 0 or was not in (-2, 1, n) for was, n in zip(old, new, strict=True)):
        raise RuntimeError(f"expand: shape {shape} cannot be expanded to {given}: only sizes of 1 can be stretched")
    op = shapes.reshape if math.prod(new) == input._array.size != 0 else shapes.broadcast_to
    return named(apply(op, input, new), "ExpandBackward0")


def expand_as(input: Tensor, other: Tensor) -> Tensor:
    return expand(input, other.shape)


def repeat(input: Tensor, *times: Any, repeats: Any = None) -> Tensor:
    """Copy the whole tensor so many times along each dimension.

    >>> minigrad.tensor([1, 2]).repeat(2)
    tensor([1, 2, 1, 2])
    """
    counts = integers("repeat", times if repeats is None else repeats)
    shape = (1,) * (len(counts) - array_of("repeat", input).ndim) + input._array.shape
    if len(counts) < len(shape) or min(counts, default=0) < 0:
        raise RuntimeError(f"repeat: shape {shape} needs a count of 0 or more for each dimension, not {counts}")
    pairs = list(zip(counts, shape, strict=True))
    spaced = apply(shapes.reshape, input, tuple(n for length in shape for n in (1, length)))
    copies = apply(shapes.broadcast_to, spaced, tuple(n for pair in pairs for n in pair))
    merged = apply(shapes.reshape, copies, tuple(count * length for count, length in pairs))
    return named(merged if merged._base is None else apply(shapes.contiguous, merged), "RepeatBackward0")


def tile(input: Tensor, *times: Any, dims: Any = None) -> Tensor:
    """Like `repeat`, with missing leading counts taken as 1."""
    counts = integers("tile", times if dims is None else dims)
    return repeat(input, (1,) * (array_of("tile", input).ndim - len(counts)) + counts)


def flip(input: Tensor, *which: Any, dims: Any = None) -> Tensor:
    """A copy, reversed along the given dimensions."""
    given = integers("flip", which if dims is None else dims)
    shape = array_of("flip", input).shape
    return apply(shapes.flip, input, axes_of("flip", given, shape) if given else ())


@numpy_names
def narrow(input: Tensor, dim: int, start: int, length: int) -> Tensor:
    """A view of `length` elements from `start` along one dimension."""
    shape = array_of("narrow", input).shape
    axis = axis_of("narrow", dim, shape)
    first = int(start + shape[axis] if start < 0 else start) if shape else -1
    if first < 0 or length < 0 or first + length > shape[axis]:
        raise RuntimeError(f"narrow: start={start} and length={length} do not fit dimension {dim} of shape {shape}")
    return named(apply(indexing.index, input, *[slice(None)] * axis, slice(first, first + length)), "SliceBackward0")


def select(input: Tensor, dim: int, index: int) -> Tensor:
    """A view of one position along a dimension, without that dimension."""
    return input[(slice(None),) * axis_of("select", dim, array_of("select", input).shape) + (index,)]


def clone(input: Tensor) -> Tensor:
    """A copy that stays in the graph.

    >>> minigrad.ones(1, requires_grad=True).clone()
    tensor([1.], grad_fn=<CloneBackward0>)
    """
    return named(apply(shapes.astype, input, array_of("clone", input).dtype), "CloneBackward0")


def contiguous(input: Tensor) -> Tensor:
    """The tensor itself if its elements lie row after row, otherwise a copy in which they do."""
    if array_of("contiguous", input).flags.c_contiguous:
        return input
    return named(apply(shapes.contiguous, input), "CloneBackward0")


def _at_least(ndim: int) -> Callable[..., Any]:
    name = f"atleast_{ndim}d"

    def widened(tensor: Tensor) -> Tensor:
        found = array_of(name, tensor).ndim
        if found >= ndim:
            return tensor
        return widened(unsqueeze(tensor, 0 if found == 1 else -1)) if found else reshape(tensor, (1,) * ndim)

    def function(*tensors: Any) -> Any:
        given = tensors[0] if len(tensors) == 1 else tensors
        return tuple(map(widened, given)) if isinstance(given, tuple | list) else widened(given)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"A view of each tensor, with dimensions of length 1 added until it has {ndim}."
    return function


atleast_1d, atleast_2d, atleast_3d = _at_least(1), _at_least(2), _at_least(3)
