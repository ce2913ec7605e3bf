"""How many threads to use: the count is that of the BLAS library behind NumPy, and compiled programs follow it."""

from importlib import import_module
from typing import Any

import numpy as np

requested: int | None = None  # a compiled program is tied to the request that stood when it was made
limit = np.array(1 << 16)  # the same, where the native code of eager mode reads it


def _blas() -> Any:
    return import_module("threadpoolctl").ThreadpoolController().select(user_api="blas")  # slow to import


def get_num_threads() -> int:
    """How many threads a matrix product may use."""
    return max((library["num_threads"] for library in _blas().info()), default=1)


def set_num_threads(count: int) -> None:
    """Limit the threads of compiled programs and of matrix products, NumPy's own included."""
    global requested
    if count < 1:
        raise RuntimeError(f"set_num_threads expects a positive integer, not {count}")
    _blas().limit(limits=count)
    requested = limit[...] = count
