"""The largest, the smallest, and sorting. Values are read off at the positions found, so that is their derivative."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from minigrad.backend.devices import vocabulary_of
from minigrad.backend.vocabulary import Axes, count
from minigrad.core.functions.arguments import Dims, array_of, axes_of, axis_of, numpy_names
from minigrad.core.functions.gathering import along
from minigrad.core.functions.pointwise import maximum, minimum
from minigrad.core.variable import Variable, apply, named, taken_out, wrap
from minigrad.ops import Operation, indexing, reductions

if TYPE_CHECKING:
    from minigrad.core.tensor import Tensor


class Found(NamedTuple):
    """Values, and the positions that they came from."""

    values: Tensor
    indices: Tensor

    def __repr__(self) -> str:
        name = type(self).__name__.removeprefix("Found").lower()
        return f"torch.return_types.{name}(\nvalues={self.values!r},\nindices={self.indices!r})"


class FoundMax(Found): ...


class FoundMin(Found): ...


class FoundMedian(Found): ...


class FoundSort(Found): ...


class FoundTopk(Found): ...


def not_empty(name: str, input: Tensor, dim: Dims, error: type[Exception] = RuntimeError) -> Axes:
    shape = array_of(name, input).shape
    axes = axes_of(name, dim, shape)
    if not input._array.size and not count(shape, axes):
        raise (error if dim is None else IndexError)(f"{name}: nothing to choose from in a tensor of shape {shape}")
    return axes


@numpy_names
def amax(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """The largest values. Elements that tie share the gradient."""
    return apply(reductions.amax, input, not_empty("amax", input, dim), keepdim)


@numpy_names
def amin(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """The smallest values. Elements that tie share the gradient."""
    return apply(reductions.amin, input, not_empty("amin", input, dim), keepdim)


def _position(op: Operation, input: Tensor, dim: int | None, keepdim: bool) -> Tensor:
    axes = not_empty(op.name, input, dim, IndexError)
    if dim is None or not axes:
        position = apply(op, input.detach().reshape(-1), 0, False)
        return position.reshape((1,) * input.ndim) if keepdim else position
    return apply(op, input, axis_of(op.name, dim, input._array.shape), keepdim)


@numpy_names
def argmax(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The position of the first largest element.

    >>> minigrad.tensor([[1, 9], [5, 2]]).argmax(1)
    tensor([1, 0])
    """
    return _position(reductions.argmax, input, dim, keepdim)


@numpy_names
def argmin(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The position of the first smallest element."""
    return _position(reductions.argmin, input, dim, keepdim)


def read_off(
    kind: type[Found], input: Tensor, dim: int, positions: Tensor, keepdim: bool = True, variant: int = 0
) -> Found:
    """The elements at `positions`, which has as many dimensions as the input."""
    name = kind.__name__.removeprefix("Found")
    if not input._array.ndim:
        return kind(named(input.clone(), f"{name}Backward{variant}"), positions)
    axis = axis_of(name, dim, input._array.shape)
    key = along(axis, positions)
    if not keepdim:
        dropped = (slice(None),) * axis + (0, ...)
        positions = wrap(positions._array[dropped])
        key = [positions if i == axis else part[dropped] for i, part in enumerate(key)]
    values = apply(indexing.index, input, *key)
    return kind(named(values if values._base is None else values.clone(), f"{name}Backward{variant}"), positions)


@numpy_names
def max(input: Tensor, dim: Any = None, keepdim: bool = False, *, other: Tensor | None = None) -> Any:
    """The largest element; along `dim`, the largest values and their positions; of two tensors, the larger.

    >>> values, indices = minigrad.max(minigrad.tensor([[1, 9], [5, 2]]), 1)
    >>> values, indices
    (tensor([9, 5]), tensor([1, 0]))
    """
    if other is not None or isinstance(dim, Variable):
        return maximum(input, dim if other is None else other)
    if dim is None:
        return named(amax(input, None, keepdim), "MaxBackward1")
    return read_off(FoundMax, input, dim, _position(reductions.argmax, input, dim, True), keepdim)


@numpy_names
def min(input: Tensor, dim: Any = None, keepdim: bool = False, *, other: Tensor | None = None) -> Any:
    """Like `max`, for the smallest."""
    if other is not None or isinstance(dim, Variable):
        return minimum(input, dim if other is None else other)
    if dim is None:
        return named(amin(input, None, keepdim), "MinBackward1")
    return read_off(FoundMin, input, dim, _position(reductions.argmin, input, dim, True), keepdim)


@numpy_names
def argsort(input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool = False) -> Tensor:
    """The positions that sort the input. Equal elements keep their order, which `stable=False` also allows."""
    axis = axis_of("sort", dim, array_of("sort", input).shape)
    if not input._array.ndim:
        return argmax(input)
    if not descending:
        return apply(reductions.argsort, input, axis)
    return input._array.shape[axis] - 1 - apply(reductions.argsort, input.detach().flip(axis), axis).flip(axis)


@numpy_names
def sort(input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool = False) -> Found:
    """The sorted values and where each came from.

    >>> minigrad.tensor([3, 1, 2]).sort().indices
    tensor([1, 2, 0])
    """
    return read_off(FoundSort, input, dim, argsort(input, dim, descending, stable=stable), variant=int(stable))


@numpy_names
def topk(input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Found:
    """The k largest values and their positions. They come in order, which `sorted=False` also allows.

    >>> minigrad.tensor([3, 1, 2]).topk(2).values
    tensor([3, 2])
    """
    order = argsort(input, dim, largest)
    if not 0 <= k <= (order.shape[dim] if order.ndim else 1):
        raise RuntimeError(f"topk: k={k} is out of range for dimension {dim} of shape {input._array.shape}")
    return read_off(FoundTopk, input, dim, order.narrow(dim, 0, k).clone() if order.ndim else order)


@numpy_names
def median(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    """The middle element, the lower of two; along `dim`, with its position. NaN wins over any number."""
    not_empty("median", input, dim)
    if dim is None or not input._array.ndim:
        found = median(input.reshape(-1), 0)
        if dim is not None:
            return found
        return named(amax(input[(input == found.values) | (input != input)]), "MedianBackward0")  # ties share
    middle = argsort(input, dim).narrow(dim, (input.shape[dim] - 1) // 2, 1)
    missing = input != input
    middle = argmax(missing, dim, True).where(missing.any(dim, True), middle)
    return read_off(FoundMedian, input, dim, middle, keepdim, variant=1)


@numpy_names
def unique(
    input: Tensor, sorted: bool = True, return_inverse: bool = False, return_counts: bool = False, dim: Any = None
) -> Any:
    """The distinct values, in order, which `sorted=False` also allows.

    >>> minigrad.tensor([2, 1, 2]).unique(return_counts=True)
    (tensor([1, 2]), tensor([1, 2]))
    """
    array = array_of("unique", input)
    axis = None if dim is None else axis_of("unique", dim, array.shape)
    taken_out("unique()", input)
    found = vocabulary_of(array).unique(array, False, return_inverse, return_counts, axis, equal_nan=False)
    if not (return_inverse or return_counts):
        return wrap(found.copy())
    parts = [wrap(part.copy()) for part in found]
    if return_inverse:
        parts[1] = parts[1].reshape(array.shape if dim is None else -1)
    return tuple(parts)
