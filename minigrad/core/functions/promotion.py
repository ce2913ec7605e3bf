"""Which dtype an operation works in, by PyTorch's rules."""

from __future__ import annotations

from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.backend import dtypes
from minigrad.backend.cpu import quiet
from minigrad.backend.devices import vocabulary_of
from minigrad.backend.dtypes import FROM_NUMPY, dtype
from minigrad.core.functions.arguments import array_of
from minigrad.core.variable import Variable, apply, named, wrap
from minigrad.ops import shapes

if TYPE_CHECKING:
    from minigrad.core.tensor import Tensor

OPERAND_TYPES = (Variable, float, int, np.number, np.bool_, np.ndarray)


def result_type(*operands: Any) -> dtype:
    """The dtype of an operation on these tensors and numbers.

    Tensors with dimensions decide. A 0-d tensor, and after it a Python number, has a say only if it is of a higher
    category: floating over integer over boolean.

    >>> minigrad.result_type(minigrad.ones(2), minigrad.tensor(1.0, dtype=minigrad.float64))
    torch.float32
    """
    ranks: list[list[dtype]] = [[], [], []]
    for operand in operands:
        if isinstance(operand, Variable):
            ranks[operand._array.ndim == 0].append(FROM_NUMPY[operand._array.dtype])
        else:
            ranks[2].append(dtypes.of_number(operand))
    return max((reduce(dtypes.promote_types, rank) for rank in ranks if rank), key=lambda each: each.category)


def cast(tensor: Tensor, to: dtype) -> Tensor:
    if tensor._array.dtype == to.numpy:
        return tensor
    return named(apply(shapes.astype, tensor, to.numpy), "ToCopyBackward0")


def floating(name: str, tensor: Tensor) -> Tensor:
    """The input of a function like exp, whose result is a float whatever goes in."""
    return tensor if array_of(name, tensor).dtype.kind == "f" else cast(tensor, dtypes.get_default_dtype())


def widened(input: Tensor) -> Tensor:
    """For a result of several steps: in float16 squares overflow early, and roundings add up."""
    return cast(input, dtypes.float32) if input.dtype is dtypes.float16 else input


def require_floating(name: str, tensor: Tensor, error: type[Exception] = RuntimeError) -> None:
    if array_of(name, tensor).dtype.kind != "f":
        raise error(f"{name}: expected a floating-point tensor, not {tensor.dtype}. Convert it with float().")


def require_same_dtype(name: str, a: Tensor, b: Tensor) -> None:
    if array_of(name, a).dtype != array_of(name, b).dtype:
        raise RuntimeError(
            f"{name}: both tensors must have the same dtype, but got {a.dtype} {a._array.shape} and {b.dtype} "
            f"{b._array.shape}. Convert one with float() or double(); NumPy's arrays are float64 unless told otherwise."
        )


def operand(name: str, value: Any) -> Any:
    """A tensor or a Python number."""
    if not isinstance(value, OPERAND_TYPES):
        raise TypeError(f"{name}(): expected a Tensor or a number, not {type(value).__name__}")
    if isinstance(value, np.ndarray):
        return wrap(np.array(value, dtypes.of_array(value).numpy))
    return value.item() if isinstance(value, np.generic) else value


def promote(name: str, a: Any, b: Any, to_float: bool = False) -> tuple[Any, Any]:
    """Bring two operands to their common dtype. A number stays a number, and at least one result is a tensor."""
    if isinstance(a, Variable) and a._array.dtype.kind == "f":
        if type(b) is float or type(b) is int or (isinstance(b, Variable) and b._array.dtype is a._array.dtype):
            return a, b
    elif isinstance(b, Variable) and b._array.dtype.kind == "f" and (type(a) is float or type(a) is int):
        return a, b
    if isinstance(a, Variable) and a._array.dtype is dtypes.int64.numpy and not to_float:  # labels and counts
        fits = type(b) is int and b.bit_length() < 64
        if fits or (isinstance(b, Variable) and b._array.dtype is a._array.dtype):
            return a, b
    a, b = operand(name, a), operand(name, b)
    common = result_type(a, b)
    if to_float and not common.is_floating_point:
        common = dtypes.get_default_dtype()
    if not isinstance(a, Variable) and not isinstance(b, Variable):
        a = wrap(np.array(a, common.numpy))
    return _as_type(a, common), _as_type(b, common)


def _as_type(value: Any, to: dtype) -> Any:
    if isinstance(value, Variable):
        return cast(value, to)  # type: ignore[arg-type]
    return float(value) if to.is_floating_point else np.array(value).astype(to.numpy).item()  # integers wrap around


def as_tensors(a: Any, b: Any) -> tuple[Tensor, Tensor]:
    """Promoted operands, with a number turned into a 0-d tensor."""
    like = (a if isinstance(a, Variable) else b)._array

    def tensor(value: Any) -> Any:
        return (
            value if isinstance(value, Variable) else wrap(quiet().run(vocabulary_of(like).full, (), value, like.dtype))
        )

    return tensor(a), tensor(b)
