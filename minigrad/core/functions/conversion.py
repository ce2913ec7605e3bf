"""A tensor as another type, on another device, or as NumPy's or Python's values."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from minigrad.backend import dtypes
from minigrad.backend.cpu import CPU
from minigrad.backend.devices import vocabulary_for, vocabulary_of
from minigrad.core.functions.arguments import array_of
from minigrad.core.functions.promotion import cast, operand
from minigrad.core.grad_mode import mode
from minigrad.core.in_place import write
from minigrad.core.variable import Variable, apply, named, node_of, taken_out, values_of, wrap
from minigrad.ops import shapes

if TYPE_CHECKING:
    from minigrad.core.tensor import Tensor


def destination(args: tuple[Any, ...], device: Any, dtype: Any) -> tuple[Any, dtypes.dtype | None]:
    """Read the arguments of `to`: a device, a dtype, both, or a tensor to match."""
    for arg in args:
        if isinstance(arg, Variable):
            device, dtype = arg.device, arg.dtype  # type: ignore[attr-defined]
        elif isinstance(arg, dtypes.dtype | type):
            dtype = arg
        elif isinstance(arg, bool):
            raise TypeError("to(): give 'non_blocking' and 'copy' by name")
        elif arg is not None:
            device = arg
    return device, None if dtype is None else dtypes.as_dtype(dtype)


def to(
    input: Tensor, *args: Any, device: Any = None, dtype: Any = None, non_blocking: bool = False, copy: bool = False
) -> Tensor:
    """The tensor on a device, in a dtype, or both: itself if it is that already.

    Copies finish before this returns, which `non_blocking=True` also allows.

    >>> minigrad.ones(1).to("cpu", minigrad.float64)
    tensor([1.], dtype=torch.float64)
    """
    device, dtype = destination(args, device, dtype)
    result = input if dtype is None else cast(input, dtype)
    if device is not None:
        here, there = vocabulary_of(input._array), vocabulary_for(device)
        if here is not there:
            result = named(apply(shapes.transfer, result, here, there), "ToCopyBackward0")
    return named(input.clone(), "ToCopyBackward0") if copy and result is input else result


def converter(dtype: dtypes.dtype) -> Callable[[Tensor], Tensor]:
    def method(self: Tensor) -> Tensor:
        return cast(self, dtype)

    method.__doc__ = f"The tensor as {dtype}."
    return method


def cpu(input: Tensor) -> Tensor:
    return to(input, device="cpu")


def cuda(input: Tensor, device: Any = None, non_blocking: bool = False) -> Tensor:
    return to(input, device="cuda" if device is None else device, non_blocking=non_blocking)


def type_as(input: Tensor, other: Tensor) -> Tensor:
    return to(input, other)


def type_(input: Tensor, dtype: Any = None) -> Any:
    """Convert to a dtype, to a class such as FloatTensor, or to its name. With no argument, that name."""
    if dtype is None:
        return f"torch.{'cuda.' * input.is_cuda}{input.dtype.legacy_name}Tensor"
    if isinstance(dtype, str):
        for each in dtypes.ALL:
            if dtype.replace(".cuda.", ".") == f"torch.{each.legacy_name}Tensor":
                return to(input, "cuda" if ".cuda." in dtype else "cpu", each)
        raise ValueError(f"invalid type: {dtype!r}")
    if isinstance(dtype, type) and issubclass(dtype, Variable):
        return to(input, "cpu", getattr(dtype, "element_type", dtypes.get_default_dtype()))
    return to(input, dtype=dtype)


def detach(input: Tensor) -> Tensor:
    """The same memory, cut off from the graph.

    >>> minigrad.ones(1, requires_grad=True).detach()
    tensor([1.])
    """
    return taken_out("detach()", input, wrap(array_of("detach", input), None, input._stamp))


def numpy(input: Tensor, *, force: bool = False) -> Any:
    """A NumPy array over the same memory. `force=True` detaches and copies to the CPU as needed."""
    array = input._array
    if not force:
        if vocabulary_of(array) is not CPU:
            raise TypeError(f"can't convert {input.device} device type tensor to numpy. Use Tensor.cpu() first.")
        if mode.enabled and node_of(input) is not None:
            raise RuntimeError("Can't call numpy() on Tensor that requires grad. Use tensor.detach().numpy() instead.")
    return values_of(input, "numpy()").view()


def item(input: Tensor) -> Any:
    """The only element, as a Python number.

    >>> minigrad.tensor([2.5]).item()
    2.5
    """
    if input._array.size != 1:
        raise RuntimeError(
            f"a Tensor with {input._array.size} elements cannot be converted to Scalar (shape {input._array.shape}). "
            "Reduce it first, with sum() or mean(), or use tolist()."
        )
    return values_of(input, "item()").item()


def copy_(input: Tensor, src: Any, non_blocking: bool = False) -> Tensor:
    """Overwrite with the values of `src`, which may be on another device, of another dtype, or broadcast."""
    src = operand("copy_", src)
    if isinstance(src, Variable):
        if src._array.ndim > input._array.ndim:
            raise RuntimeError(f"copy_: shape {src._array.shape} does not broadcast to {input._array.shape}")
        src = to(src, device=input.device, non_blocking=non_blocking)  # type: ignore[arg-type]
    return write("copy_", input, src, ..., label="CopyBackwards")


def fill_(input: Tensor, value: Any) -> Tensor:
    value = operand("fill_", value)
    if isinstance(value, Variable) and value._array.ndim:
        raise RuntimeError(f"fill_ only supports a number or a 0-d tensor, not shape {value._array.shape}")
    return write("fill_", input, value, ..., label=f"FillBackward{2 + isinstance(value, Variable)}")


def zero_(input: Tensor) -> Tensor:
    return write("zero_", input, 0, ..., label="ZeroBackward0")
