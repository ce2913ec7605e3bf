"""Reading the arguments that many functions share: tensors, sizes and dimensions."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar, cast

from minigrad.backend.vocabulary import Array, Axes, Shape
from minigrad.core.variable import Variable

Dims: TypeAlias = int | Sequence[int] | None
Function = TypeVar("Function", bound=Callable[..., Any])

_NUMPY_NAMES = {"axis": "dim", "keepdims": "keepdim"}


def numpy_names(function: Function) -> Function:
    """Accept NumPy's `axis` and `keepdims` for `dim` and `keepdim`, as PyTorch does."""

    @functools.wraps(function)
    def translated(*args: Any, **kwargs: Any) -> Any:
        for theirs, ours in _NUMPY_NAMES.items() if kwargs else ():
            if theirs in kwargs and ours not in kwargs:
                kwargs[ours] = kwargs.pop(theirs)
        return function(*args, **kwargs)

    return cast(Function, translated)


def array_of(name: str, tensor: Any) -> Array:
    """The array of an argument that must be a tensor."""
    if not isinstance(tensor, Variable):
        raise TypeError(
            f"{name}(): expected a Tensor, not {type(tensor).__name__}. Convert it with torch.tensor(...) first."
        )
    return tensor._array


def integers(name: str, given: Any) -> Shape:
    """Sizes or dimensions, given one by one, `f(2, 3)`, or together, `f((2, 3))`."""
    if not isinstance(given, tuple | list):
        given = (given,)
    elif len(given) == 1 and isinstance(given[0], tuple | list):
        given = given[0]
    try:
        return tuple(map(operator.index, given))
    except TypeError:
        raise TypeError(f"{name}(): expected whole numbers, not {given}. Use // in place of /, or int().") from None


def axis_of(name: str, dim: int, shape: Shape, extra: int = 0) -> int:
    """A dimension counted from the front. `extra` is 1 where the dimension is about to be added."""
    ndim = len(shape) + extra or 1
    dim = operator.index(dim)
    if not -ndim <= dim < ndim:
        raise IndexError(
            f"{name}: Dimension out of range (expected to be in range of [{-ndim}, {ndim - 1}], but got {dim}) "
            f"for a tensor of shape {shape}"
        )
    return dim % ndim


def axes_of(name: str, dim: Dims, shape: Shape) -> Axes:
    """Several dimensions. None, or none, means all."""
    if type(dim) is int and shape:
        return (axis_of(name, dim, shape),)
    axes = [] if dim is None else [axis_of(name, each, shape) for each in integers(name, dim)]
    if len(set(axes)) != len(axes):
        raise RuntimeError(f"{name}: a dimension appears more than once in {dim}")
    return tuple(sorted(axes)) if axes and shape else tuple(range(len(shape)))
