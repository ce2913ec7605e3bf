"""New tensors: from data, filled with a constant, or counting."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from functools import reduce
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.backend import dtypes
from minigrad.backend.cpu import quiet
from minigrad.backend.devices import device, vocabulary_for, vocabulary_of
from minigrad.backend.vocabulary import Array, Shape
from minigrad.core.functions.arguments import array_of, integers
from minigrad.core.functions.exchange import from_dlpack
from minigrad.core.functions.promotion import operand
from minigrad.core.size import Size
from minigrad.core.variable import Variable, taken_out, values_of, wrap

if TYPE_CHECKING:
    from minigrad.core.tensor import Tensor

_SEQUENCES = (list, tuple, range)


def leaf(array: Array, device: Any = None, requires_grad: bool = False) -> Tensor:
    """A new tensor that takes over an array."""
    result = wrap(array if device is None else vocabulary_for(device).from_numpy(array))
    return result.requires_grad_() if requires_grad else result


def get_default_device() -> device:
    """Where tensors are made unless `device=` says otherwise: always the CPU."""
    return device("cpu")


def set_default_device(device: Any) -> None:
    """Accepts the CPU, which is what a program asks for when it finds no GPU."""
    if str(device).partition(":")[0] not in ("cpu", "None"):
        raise NotImplementedError(
            f"set_default_device: minigrad does not implement {str(device)!r} as a default. Leave this call out, and "
            "move the model and the data with .to(device)."
        )


def shape_of(name: str, sizes: Any, size: Any = None) -> Shape:
    if size is None and sizes == ():
        raise TypeError(f"{name}(): missing the size")
    shape = integers(name, sizes if size is None else size)
    if min(shape, default=0) < 0:
        raise RuntimeError(f"{name}: Trying to create tensor with negative dimension: {list(shape)}")
    return shape


def _leaf_dtypes(data: Any) -> tuple[set[dtypes.dtype], bool]:
    """The dtypes of whatever nested lists hold, and whether any of it is a tensor."""
    found, has_tensors, level = set(), False, [data]
    while level:
        kinds = set(map(type, level))
        for kind in kinds:
            if issubclass(kind, np.ndarray | np.generic | Variable):
                has_tensors |= issubclass(kind, Variable)
                found |= {dtypes.of_array(getattr(item, "_array", item)) for item in level if type(item) is kind}
            elif issubclass(kind, int | float):
                found.add(dtypes.of_number(next(item for item in level if type(item) is kind)))
            elif not issubclass(kind, _SEQUENCES):
                error = ValueError if issubclass(kind, str) and data is not level[0] else TypeError
                raise error(f"tensor(): invalid data type '{kind.__name__}'. Tensors hold numbers; encode it first.")
        nested = any(issubclass(kind, _SEQUENCES) for kind in kinds)
        level = list(chain.from_iterable(item for item in level if isinstance(item, _SEQUENCES))) if nested else []
    return found, has_tensors


def _numbers(data: Any) -> Any:
    if isinstance(data, Variable):
        if data._array.size != 1:
            raise ValueError("only one element tensors can be converted to Python scalars. Join tensors with stack().")
        return values_of(data, "torch.tensor(...)").item()
    return [_numbers(item) for item in data] if isinstance(data, _SEQUENCES) else data


def tensor(data: Any, *, dtype: Any = None, device: Any = None, requires_grad: bool = False) -> Tensor:
    """A copy of numbers, nested lists, an array or a tensor. Python's floats become float32.

    >>> minigrad.tensor([[1, 2], [3, 4]]).dtype, minigrad.tensor([1.5], requires_grad=True)
    (torch.int64, tensor([1.5000], requires_grad=True))
    """
    if not isinstance(data, Variable) and hasattr(data, "__cuda_array_interface__"):
        data = from_dlpack(data)
    if isinstance(data, Variable):
        source = wrap(data._array).to(device=device, dtype=dtype, copy=True)
        return taken_out("torch.tensor(...)", data, leaf(source._array, None, requires_grad))
    if hasattr(data, "__array__"):
        data = np.asarray(data)
        natural = dtypes.of_array(data)
    else:
        found, has_tensors = _leaf_dtypes(data)
        natural = reduce(dtypes.promote_types, found) if found else dtypes.get_default_dtype()
        data = _numbers(data) if has_tensors else data
    try:
        array = quiet().run(np.array, data, dtypes.as_dtype(dtype, natural).numpy)
    except OverflowError as error:
        raise RuntimeError(f"tensor(): a value cannot be converted without overflow: {error}") from None
    except ValueError as error:
        if "NaN" in str(error):
            raise RuntimeError(f"tensor(): NaN cannot be converted to {dtype}. Fill in or drop such values.") from None
        raise ValueError(f"tensor(): expected rows of equal length, holding numbers of that type: {error}") from None
    return leaf(array, device, requires_grad)


def from_numpy(ndarray: Any) -> Tensor:
    """A tensor over the same memory as the array: an edit of one shows in the other.

    >>> minigrad.from_numpy(numpy.arange(3.0))
    tensor([0., 1., 2.], dtype=torch.float64)
    """
    if not isinstance(ndarray, np.ndarray):
        raise TypeError(
            f"from_numpy(): expected np.ndarray (got {type(ndarray).__name__}). Use tensor() or .to_numpy()."
        )
    shared = ndarray.view(dtypes.of_array(ndarray).numpy, np.ndarray)
    if not shared.flags.writeable:
        with suppress(ValueError):  # pandas hands out read-only views of memory that PyTorch goes on to edit
            shared.setflags(write=True)
    return wrap(shared)


def as_tensor(data: Any, dtype: Any = None, device: Any = None) -> Tensor:
    """Like `tensor`, but with no copy where none is needed."""
    if isinstance(data, np.ndarray):
        data = from_numpy(data)
    elif not isinstance(data, Variable) and hasattr(data, "__cuda_array_interface__"):
        data = from_dlpack(data)
    if isinstance(data, Variable):
        return data.to(device=device, dtype=dtype)  # type: ignore[attr-defined]
    return tensor(data, dtype=dtype, device=device)


def full(size: Any, fill_value: Any, *, dtype: Any = None, device: Any = None, requires_grad: bool = False) -> Tensor:
    """A tensor with one value everywhere.

    >>> minigrad.full((2,), 7)
    tensor([7, 7])
    """
    value = _number("full", fill_value)
    to = dtypes.as_dtype(dtype, dtypes.of_number(value))
    if to.category == dtypes.INTEGER and not -dtypes.iinfo(to).max - 1 <= value <= dtypes.iinfo(to).max:
        raise RuntimeError(f"full: value {value} cannot be converted to type {to} without overflow")
    array = vocabulary_for(device).empty(shape_of("full", (), size), to.numpy)
    array.fill(quiet().run(np.array(value).astype, to.numpy).item())
    return leaf(array, None, requires_grad)


def zeros(*sizes: Any, size: Any = None, dtype: Any = None, device: Any = None, requires_grad: bool = False) -> Tensor:
    """A tensor of zeros.

    >>> minigrad.zeros(1, 2)
    tensor([[0., 0.]])
    """
    array = vocabulary_for(device).zeros(shape_of("zeros", sizes, size), dtypes.as_dtype(dtype).numpy)
    return leaf(array, None, requires_grad)


def ones(*sizes: Any, size: Any = None, dtype: Any = None, device: Any = None, requires_grad: bool = False) -> Tensor:
    """A tensor of ones."""
    return full(shape_of("ones", sizes, size), 1.0, dtype=dtype, device=device, requires_grad=requires_grad)


def empty(*sizes: Any, size: Any = None, dtype: Any = None, device: Any = None, requires_grad: bool = False) -> Tensor:
    """A tensor to be filled later. It holds zeros, so that no old memory shows."""
    return zeros(shape_of("empty", sizes, size), dtype=dtype, device=device, requires_grad=requires_grad)


def zeros_like(input: Tensor, *, dtype: Any = None, device: Any = None, requires_grad: bool = False) -> Tensor:
    """Zeros with the size, dtype, device and memory layout of `input`."""
    array = array_of("zeros_like", input)
    made = wrap(vocabulary_of(array).zeros_like(array)).to(device=device, dtype=dtype)
    return made.requires_grad_() if requires_grad else made


def like(name: str, fill: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Make a `*_like` function from one that fills a tensor in place."""

    def function(
        input: Tensor, *args: Any, dtype: Any = None, device: Any = None, requires_grad: bool = False, **options: Any
    ) -> Tensor:
        return fill(zeros_like(input, dtype=dtype, device=device), *args, **options).requires_grad_(requires_grad)

    function.__name__ = function.__qualname__ = f"{name}_like"
    function.__doc__ = f"`{name}`, with the size, dtype, device and memory layout of `input`."
    return function


def beside(make: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Turn `f(...)` into the method `x.new_f(...)`, which takes the dtype and device from x."""

    def method(self: Tensor, *args: Any, dtype: Any = None, device: Any = None, **options: Any) -> Tensor:
        return make(*args, dtype=dtype or self.dtype, device=self.device if device is None else device, **options)

    return method


def new(self: Tensor, *args: Any, device: Any = None) -> Tensor:
    """The old way to make a tensor with this one's dtype and device: from data, or from sizes.

    >>> minigrad.arange(3).new([1.5]), minigrad.arange(3).new(2, 5).shape
    (tensor([1]), torch.Size([2, 5]))
    """
    if len(args) == 1 and isinstance(args[0], float):
        raise TypeError("new(): data must be a sequence. For one number, use new_tensor.")
    if len(args) == 1 and not isinstance(args[0], int | np.integer | Size):
        return as_tensor(args[0], self.dtype, device or self.device)
    return zeros(*(args or (0,)), dtype=self.dtype, device=device or self.device)


empty_like, ones_like = zeros_like, like("ones", lambda blank: blank.fill_(1))
full_like = like("full", lambda blank, fill_value: blank.fill_(fill_value))


def _number(name: str, value: Any) -> Any:
    value = operand(name, value)
    return value.item() if isinstance(value, Variable) else value  # type: ignore[attr-defined]


def arange(
    start: Any = 0,
    end: Any = None,
    step: Any = 1,
    *,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """Count from `start` up to, but not including, `end`.

    >>> minigrad.arange(3), minigrad.arange(0, 1, 0.5)
    (tensor([0, 1, 2]), tensor([0.0000, 0.5000]))
    """
    start, end = (0, start) if end is None else (start, end)
    if not (type(start) is type(end) is type(step) is int):
        start, end, step = (_number("arange", each) for each in (start, end, step))
    if not step or not math.isfinite(end - start) or (end - start) * step < 0:
        raise RuntimeError(f"arange: steps of {step} do not lead from {start} to {end}")
    if isinstance(start + end + step, int):
        values, natural = np.arange(start, end, step), dtypes.int64
    else:
        values, natural = start + np.arange(math.ceil((end - start) / step)) * float(step), dtypes.get_default_dtype()
    return leaf(values.astype(dtypes.as_dtype(dtype, natural).numpy, copy=False), device, requires_grad)


def linspace(
    start: Any, end: Any, steps: int, *, dtype: Any = None, device: Any = None, requires_grad: bool = False
) -> Tensor:
    """Evenly spaced values, both ends included.

    >>> minigrad.linspace(0, 1, 3)
    tensor([0.0000, 0.5000, 1.0000])
    """
    to = dtypes.as_dtype(dtype)
    (steps,) = shape_of("linspace", (steps,))
    rounded = to.numpy.type if to.is_floating_point else np.float64
    first, last = rounded(_number("linspace", start)), rounded(_number("linspace", end))
    step, i = float((last - first) / max(steps - 1, 1)), np.arange(steps)
    # Each half counts from its own end, so that both ends are exact.
    values = np.where(i < max(steps // 2, 1), float(first) + step * i, float(last) - step * (steps - 1 - i))
    return leaf(values.astype(to.numpy), device, requires_grad)


def logspace(start: Any, end: Any, steps: int, base: float = 10.0, *, dtype: Any = None, **options: Any) -> Tensor:
    """`base` to the power of each value of `linspace`."""
    powers = base ** linspace(start, end, steps, dtype=dtypes.float64)
    return tensor(powers, dtype=dtypes.as_dtype(dtype), **options)


def eye(n: int, m: int | None = None, *, dtype: Any = None, device: Any = None, requires_grad: bool = False) -> Tensor:
    """The identity matrix."""
    shape = shape_of("eye", (n, n if m is None else m))
    return leaf(np.eye(*shape, dtype=dtypes.as_dtype(dtype).numpy), device, requires_grad)
