"""`tensor[key]` and `tensor[key] = value`."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.backend import dtypes
from minigrad.backend.devices import vocabulary_of
from minigrad.core.functions import creation
from minigrad.core.functions.promotion import cast, operand
from minigrad.core.in_place import write
from minigrad.core.variable import Variable, apply, named
from minigrad.ops import indexing

if TYPE_CHECKING:
    from minigrad.core.tensor import Tensor

_WHOLE = slice(None)


def _part(part: Any, tensor: Tensor) -> Any:
    """One entry of a key, as an integer, slice, None, Ellipsis, or a mask or int64 tensor on the right device."""
    if type(part) is int or part is None or part is ...:
        return part
    if type(part) is slice:
        if part.step is not None and part.step <= 0:
            raise ValueError("index: step must be greater than zero. To reverse a dimension, use flip().")
        if isinstance(part.start, Variable) or isinstance(part.stop, Variable) or isinstance(part.step, Variable):
            return slice(*[None if end is None else operator.index(end) for end in (part.start, part.stop, part.step)])
        return part
    if isinstance(part, int | np.integer) and not isinstance(part, bool):
        return int(part)
    if not isinstance(part, Variable):
        if isinstance(part, float | str):
            raise IndexError(
                f"index: only integers, slices, ..., None and integer or bool tensors are valid, not {part!r}"
            )
        part = creation.tensor(part, dtype=dtypes.int64 if isinstance(part, list | tuple) and not part else None)
    array = part._array
    if array.dtype.kind == "f":
        raise IndexError(f"index: tensors used as indices must be long, int or bool, not {part.dtype}. Use long().")
    if array.dtype.kind == "b" or array.dtype == np.uint8:
        part = cast(part, dtypes.bool)
    elif array.ndim == 0:
        return part.item()
    if type(array) is not type(tensor._array):
        if not part.is_cpu:
            raise RuntimeError(f"index: indices on {part.device} cannot index a tensor on the CPU. Use cpu() on them.")
        part = part.to(tensor.device)
    return part if part._array.dtype.kind == "b" else cast(part, dtypes.int64)


def _resolve(tensor: Tensor, key: Any) -> tuple[Tensor, list[Any], bool]:
    """The tensor and key to hand to NumPy, and whether the key holds index tensors."""
    if type(key) is list and len(key) < 32 and any(_is_not_a_position(part) for part in key):
        key = tuple(key)  # x[[rows, columns]] is PyTorch's old spelling of x[rows, columns]
    parts = [_part(part, tensor) for part in key] if isinstance(key, tuple) else [_part(key, tensor)]
    kinds = set(map(type, parts))
    if not any(issubclass(kind, Variable) for kind in kinds):
        return tensor, parts if type(...) in kinds else [*parts, ...], False  # with ..., one element is a view too
    if int in kinds:
        # PyTorch applies the integers first. NumPy counts them as index arrays, which can reorder the result.
        basic = [each for part in parts for each in (_covering(part) if isinstance(part, Variable) else [part])]
        tensor = apply(indexing.index, tensor, *basic, *([] if type(...) in kinds else [...]))
        parts = [
            part if isinstance(part, Variable) or part is ... else _WHOLE for part in parts if type(part) is not int
        ]
    return tensor, parts, True


def _is_not_a_position(part: Any) -> bool:
    return part is None or part is ... or isinstance(part, slice | list | tuple | np.ndarray | Variable)


def _covering(index: Variable) -> list[slice]:
    return [_WHOLE] * (index._array.ndim if index._array.dtype.kind == "b" else 1)


def getitem(input: Tensor, key: Any) -> Tensor:
    """Integers and slices give a view; masks and index tensors give a copy.

    >>> x = minigrad.arange(6).reshape(2, 3)
    >>> x[1, ::2], x[x > 3]
    (tensor([3, 5]), tensor([4, 5]))
    """
    if type(key) is int:
        return named(apply(indexing.index, input, key, ...), "SelectBackward0")
    source, parts, has_tensors = _resolve(input, key)
    result = apply(indexing.index, source, *parts)
    if has_tensors or result._node is None:
        return result
    steps = [part for part in parts if part is not ... and part != _WHOLE] or [_WHOLE]
    return named(result, {int: "Select", slice: "Slice"}.get(type(steps[-1]), "Unsqueeze") + "Backward0")


def setitem(input: Tensor, key: Any, value: Any) -> None:
    """Overwrite the chosen elements. Their gradient then goes to the new value."""
    target, parts, has_tensors = _resolve(input, key)
    value = operand("setitem", value)
    if isinstance(value, Variable):
        value = _fitted(value, target, has_tensors)  # type: ignore[arg-type]
    write("setitem", target, value, *parts, label="IndexPutBackward0" if has_tensors else "CopySlices")


def _fitted(value: Tensor, target: Tensor, has_tensors: bool) -> Tensor:
    if has_tensors and value._array.ndim and value._array.dtype != target._array.dtype:
        raise RuntimeError(
            f"setitem: the source and destination dtypes must match, not {value.dtype} and {target.dtype}"
        )
    if type(value._array) is not type(target._array):
        value = value.to(vocabulary_of(target._array).device_type)
    shape = value._array.shape
    while shape[:1] == (1,):  # leading 1s may exceed the dimensions that are written to
        shape = shape[1:]
    return value if shape == value._array.shape else value.reshape(shape)
