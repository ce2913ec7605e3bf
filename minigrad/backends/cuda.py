"""How exact float32 matrix products on the GPU must be. TF32 is faster, and is off until it is asked for."""

import sys

from minigrad.backend import cublas
from minigrad.backend.gpu import is_available as is_built
from minigrad.missing import module_getattr

__all__ = ["is_built", "matmul"]
__getattr__ = module_getattr(__name__)


def get_float32_matmul_precision() -> str:
    return cublas.precision


def set_float32_matmul_precision(precision: str) -> None:
    """With "high" or "medium", large products on the GPU may round their factors to 10 bits.

    >>> minigrad.set_float32_matmul_precision("highest")
    >>> minigrad.backends.cuda.matmul.allow_tf32
    False
    """
    if precision not in ("highest", "high", "medium"):
        raise ValueError(f"set_float32_matmul_precision: expected 'highest', 'high' or 'medium', not {precision!r}")
    cublas.precision = sys.intern(precision)  # compiled steps go by its identity


class _Matmul:
    __slots__ = ()  # so that a switch that minigrad lacks is refused

    @property
    def allow_tf32(self) -> bool:
        return cublas.precision != "highest"

    @allow_tf32.setter
    def allow_tf32(self, allowed: bool) -> None:
        set_float32_matmul_precision("high" if allowed else "highest")


matmul = _Matmul()
