"""PyTorch's older constructors, one for each dtype: `LongTensor([1, 2])`."""

from typing import Any, ClassVar

from minigrad.backend import dtypes
from minigrad.core.tensor import Tensor, TensorClass


class _ByElementType(TensorClass):
    element_type: dtypes.dtype

    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, Tensor) and instance.dtype is cls.element_type and instance.is_cpu

    def __repr__(cls) -> str:
        return f"<class 'torch.{cls.__name__}'>"


class _Typed(Tensor, metaclass=_ByElementType):
    element_type: ClassVar[dtypes.dtype]


class HalfTensor(_Typed):
    element_type = dtypes.float16


class FloatTensor(_Typed):
    element_type = dtypes.float32


class DoubleTensor(_Typed):
    element_type = dtypes.float64


class BoolTensor(_Typed):
    element_type = dtypes.bool


class ByteTensor(_Typed):
    element_type = dtypes.uint8


class CharTensor(_Typed):
    element_type = dtypes.int8


class ShortTensor(_Typed):
    element_type = dtypes.int16


class IntTensor(_Typed):
    element_type = dtypes.int32


class LongTensor(_Typed):
    element_type = dtypes.int64
