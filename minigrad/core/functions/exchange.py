"""Sharing memory with other array libraries, on either device, through DLPack."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from minigrad.backend import dtypes
from minigrad.backend.devices import vocabulary_for
from minigrad.backend.vocabulary import Array
from minigrad.core.variable import Variable, node_of, taken_out, wrap

if TYPE_CHECKING:
    from minigrad.core.tensor import Tensor

_DEVICE_TYPES = {1: "cpu", 2: "cuda"}  # DLPack's numbers


def from_dlpack(ext_tensor: Any) -> Tensor:
    """A tensor over the memory of an array of NumPy's, CuPy's, PyTorch's or JAX's.

    >>> minigrad.from_dlpack(numpy.arange(3))
    tensor([0, 1, 2])
    """
    if isinstance(ext_tensor, Variable):
        return wrap(lent(ext_tensor), None, ext_tensor._stamp)
    if not hasattr(ext_tensor, "__dlpack_device__"):
        raise TypeError(f"from_dlpack: expected an array that has __dlpack__, not a {type(ext_tensor).__name__}")
    kind, index = ext_tensor.__dlpack_device__()
    if kind not in _DEVICE_TYPES:
        raise RuntimeError(f"from_dlpack: the array is on neither the CPU nor CUDA, but on DLPack's device {kind}")
    array = vocabulary_for(f"{_DEVICE_TYPES[kind]}:{index}").lib.from_dlpack(ext_tensor)
    return wrap(array.view(dtypes.of_array(array).numpy))


def lent(tensor: Variable) -> Array:
    """A tensor's array, for another library."""
    if node_of(tensor) is not None:
        raise BufferError("Can't export tensors that require gradient. Use tensor.detach().")
    taken_out("another library", tensor)
    return tensor._array
