"""A strict stand-in for CuPy, on NumPy, so that the "cuda" path runs where there is no GPU.

It has only the names and parameters in `SURFACE`, which tests/test_gpu_surface.py checks against the real package. Like
CuPy it refuses host arrays and silent conversion, gives 0-d arrays for scalars, and wraps indices round. It refuses
all but launches while a graph is captured, and `counts` says what a real device would have been asked to do. Generated
kernels go through the real NVRTC, and run on the host. It finds a device while STAND_IN_GPU is set.
"""

import types

import numpy as np

from cupy import cuda
from cupy._arrays import SURFACE, array_from, lifted, ndarray, ufunc
from cupy._kernels import RawModule
from cupy.cuda import counts, get_default_memory_pool

__all__ = ["SURFACE", "RawModule", "counts", "cuda", "get_default_memory_pool", "ndarray"]

_UFUNCS = """absolute sqrt exp expm1 log log1p log2 log10 sin cos tan arcsin arccos arctan arctan2 sinh cosh tanh rint floor
ceil trunc remainder fmod maximum minimum isnan isinf isfinite sign multiply add"""
_FUNCTIONS = {
    "concatenate": "tup axis", "stack": "tup axis", "tril": "m k", "triu": "m k", "flip": "a axis",
    "zeros": "shape dtype", "full": "shape fill_value dtype", "arange": "start stop", "array": "obj dtype copy order",
    "zeros_like": "a dtype order", "ones_like": "a dtype order", "broadcast_to": "array shape",
    "argsort": "a axis kind", "nonzero": "a", "unique": "ar return_index return_inverse return_counts axis equal_nan",
}  # fmt: skip
for _name in _UFUNCS.split():
    globals()[_name] = ufunc(_name, getattr(np, _name))
for _name, _parameters in _FUNCTIONS.items():
    globals()[_name] = lifted(_name, getattr(np, _name), _parameters, waits=_name in ("nonzero", "unique"))


def _poisoned(shape, dtype=float):
    """Memory that was never written is not 0."""
    array = np.empty(shape, dtype)
    array.reshape(-1).view(np.uint8)[:] = 1 if array.dtype == bool else 0xFF
    return array


def _add_at(x, key, values):
    if x.dtype.itemsize < 4:
        raise TypeError(f"cupy.add.at does not support {x.dtype}")
    np.add.at(x, ndarray.wrapped(x, key), values)


def _where(condition, x, y):
    return np.array(np.where(condition.astype("?"), x, y), order="C")


def _solve(a, b):
    if a.shape[:-1] != b.shape[:-1]:
        raise ValueError("a must have (..., M, M) shape and b must have (..., M) or (..., M, K)")
    return np.linalg.solve(a, b)


def _floor_divide(a, b):
    return np.floor(a / b) if np.result_type(a, b).kind == "f" else np.floor_divide(a, b)


floor_divide = lifted("floor_divide", _floor_divide, None)
may_share_memory = lifted("may_share_memory", np.may_share_memory, "a b", launches=0)
empty = lifted("empty", _poisoned, "shape dtype", launches=0)
where = lifted("where", _where, "condition x y")
matmul = lifted("matmul", np.matmul, "x1 x2")
linalg = types.SimpleNamespace(solve=lifted("linalg.solve", _solve, "a b"))
globals()["add"].at = lifted("add.at", _add_at, "a indices b")
SURFACE |= {"asarray": ["a"], "from_dlpack": ["array"], "get_default_memory_pool": []}


def asarray(a):
    if isinstance(a, ndarray):
        return a
    if hasattr(a, "__cuda_array_interface__"):
        return ndarray.over(a, a.__cuda_array_interface__)
    cuda.asked("uploads")
    return array_from(np.array(a))


def from_dlpack(array):
    lent = array.__dlpack__(stream=1)
    return ndarray.over(lent, lent.__cuda_array_interface__)
