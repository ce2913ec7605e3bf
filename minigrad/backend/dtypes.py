"""PyTorch's element types and its rules for mixing them."""

from __future__ import annotations

import builtins
from contextvars import ContextVar
from typing import Any

import numpy as np

BOOLEAN, INTEGER, FLOATING = range(3)


class dtype:
    """The type of a tensor's elements.

    >>> minigrad.float32, minigrad.float32.is_floating_point
    (torch.float32, True)
    """

    def __init__(self, name: str, legacy_name: str) -> None:
        self.numpy = np.dtype(name)
        self.category = {"b": BOOLEAN, "f": FLOATING}.get(self.numpy.kind, INTEGER)
        self.legacy_name = legacy_name  # the "Float" of FloatTensor
        self.itemsize = self.numpy.itemsize
        self.is_floating_point = self.category == FLOATING
        self.is_signed = self.numpy.kind in "if"
        self.is_complex = False

    def __repr__(self) -> str:
        return f"torch.{self.numpy.name}"

    def __reduce__(self) -> str:
        return self.numpy.name  # pickled and copied by name: there is one of each


widened = ContextVar("widened", default=False)  # while set, asking for any float gives float64: gradcheck needs that


class _Narrow(dtype):
    @property
    def numpy(self) -> np.dtype:
        return float64.numpy if widened.get() else self._own

    @numpy.setter
    def numpy(self, own: np.dtype) -> None:
        self._own = own


bool = dtype("bool", "Bool")
uint8 = dtype("uint8", "Byte")
uint16 = dtype("uint16", "UInt16")
uint32 = dtype("uint32", "UInt32")
uint64 = dtype("uint64", "UInt64")
int8 = dtype("int8", "Char")
int16 = dtype("int16", "Short")
int32 = dtype("int32", "Int")
int64 = dtype("int64", "Long")
float16: dtype = _Narrow("float16", "Half")
float32: dtype = _Narrow("float32", "Float")
float64 = dtype("float64", "Double")

ALL = (bool, uint8, uint16, uint32, uint64, int8, int16, int32, int64, float16, float32, float64)
FROM_NUMPY: dict[Any, dtype] = {each.numpy: each for each in ALL}

_default = float32


def get_default_dtype() -> dtype:
    """The type that Python floats become: float32 unless it was changed."""
    return _default


def set_default_dtype(d: dtype) -> None:
    """Choose the type that Python floats, new layers and `zeros` and its kin get."""
    global _default
    if not as_dtype(d).is_floating_point:
        raise TypeError(f"set_default_dtype: only floating-point types can be the default, not {d}")
    _default = as_dtype(d)


def as_dtype(spec: Any, default: dtype | None = None) -> dtype:
    """Read a `dtype=` argument. As in PyTorch, Python's `float` means float64."""
    if isinstance(spec, dtype):
        return spec
    if spec is None:
        return default or _default
    for python_type, meant in ((float, float64), (int, int64), (builtins.bool, bool)):
        if spec is python_type:
            return meant
    raise TypeError(f"dtype must be a torch.dtype such as torch.float32, not {spec!r}")


def of_array(array: Any) -> dtype:
    """The dtype of a NumPy array or scalar that came from outside."""
    if array.dtype not in FROM_NUMPY:
        raise TypeError(
            f"can't convert an array of type {array.dtype} to a tensor: the supported types are bool, the integers "
            "and float16, float32 and float64. Convert it first, for example with array.astype('float32')"
        )
    return FROM_NUMPY[array.dtype]


def of_number(number: Any) -> dtype:
    if isinstance(number, builtins.bool):
        return bool
    return int64 if isinstance(number, int) else _default


def promote_types(type1: dtype, type2: dtype) -> dtype:
    """The type that holds both. Unlike in NumPy, an integer never widens a float.

    >>> minigrad.promote_types(minigrad.int64, minigrad.float32)
    torch.float32
    """
    if type1.category != type2.category:
        return type1 if type1.category > type2.category else type2
    return FROM_NUMPY[np.promote_types(type1.numpy, type2.numpy)]


class finfo:
    """The limits of a floating-point type.

    >>> minigrad.finfo(minigrad.float16).max
    65504.0
    """

    def __init__(self, type: dtype | None = None) -> None:
        if not as_dtype(type).is_floating_point:
            raise TypeError(f"finfo: {type} is not a floating-point type; use iinfo")
        limits = np.finfo(as_dtype(type).numpy)
        self.bits, self.resolution = limits.bits, 10.0**-limits.precision
        self.eps, self.min, self.max = float(limits.eps), float(limits.min), float(limits.max)
        self.tiny = self.smallest_normal = float(limits.tiny)


class iinfo:
    """The limits of an integer type.

    >>> minigrad.iinfo(minigrad.uint8).max
    255
    """

    def __init__(self, type: dtype) -> None:
        if as_dtype(type).category != INTEGER:
            raise TypeError(f"iinfo: {type} is not an integer type; use finfo")
        limits = np.iinfo(as_dtype(type).numpy)
        self.bits, self.min, self.max = limits.bits, limits.min, limits.max
