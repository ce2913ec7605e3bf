"""Matrix products through cuBLAS's C interface, because CuPy refuses its own while a graph is being captured."""

import ctypes
from ctypes import c_int, c_longlong, c_size_t, c_void_p
from importlib import import_module
from typing import Any

import numpy as np

from minigrad.backend.vocabulary import Array

WORKSPACE = 32 << 20  # bytes; without its own, cuBLAS would allocate inside the graph
_MATRIX = (c_void_p, c_int, c_int, c_longlong)  # address, element type, and the strides of its columns and its batch
SIGNATURES = {
    "cublasCreate_v2": (ctypes.POINTER(c_void_p),),
    "cublasSetStream_v2": (c_void_p, c_void_p),
    "cublasSetWorkspace_v2": (c_void_p, c_void_p, c_size_t),
    "cublasGemmStridedBatchedEx": (c_void_p, *[c_int] * 5, c_void_p, *_MATRIX * 2, c_void_p, *_MATRIX, *[c_int] * 3),
}
_IN_FLOAT32, _IN_FLOAT64, _IN_TF32, _ANY_ALGORITHM = 68, 70, 77, -1
_ONE_AND_ZERO = {size: np.array([1, 0], f"f{size}") for size in (4, 8)}

precision = "highest"  # of float32 products; anything else allows TF32, which keeps 10 bits of each factor


def layout_of(x: Array) -> tuple[bool, int, int] | None:
    """Whether the matrices lie column by column, their pitch, and the batch's stride; None if cuBLAS cannot say."""
    (rows, columns), (down, across) = x.shape[-2:], (stride // x.dtype.itemsize for stride in x.strides[-2:])
    batch = x.strides[0] // x.dtype.itemsize if x.ndim == 3 else 0
    for is_turned, step, pitch, length in ((False, across, down, columns), (True, down, across, rows)):
        if step == 1 and length <= pitch < 1 << 31 and batch >= 0:
            return is_turned, pitch, batch
    return None


class Cublas:
    def __init__(self, cupy: Any) -> None:
        path = import_module("cuda.pathfinder").load_nvidia_dynamic_lib("cublas").abs_path  # as CuPy finds it
        self.cupy, self.library, self.handle = cupy, ctypes.CDLL(path), c_void_p()
        for name, parameters in SIGNATURES.items():
            getattr(self.library, name).argtypes = parameters
        self.workspace = cupy.empty(WORKSPACE, np.uint8)  # this also gives the thread its context
        self.stream: int | None = None
        self._call("cublasCreate_v2", ctypes.byref(self.handle))

    def _call(self, name: str, *args: Any) -> None:
        if status := getattr(self.library, name)(*args):
            raise RuntimeError(f"{name} failed with status {status}")

    def multiply(self, a: Array, b: Array, out: Array, addresses: tuple[int, ...]) -> None:
        """out = a @ b, on the current stream. The arrays give only the layouts, and `addresses` the three places."""
        if (stream := self.cupy.cuda.get_current_stream().ptr) != self.stream:
            self._call("cublasSetStream_v2", self.handle, stream)
            self._call("cublasSetWorkspace_v2", self.handle, self.workspace.data.ptr, WORKSPACE)
            self.stream = stream
        size = out.dtype.itemsize
        layouts: list[Any] = [layout_of(x) for x in (a, b, out)]
        first, second, result = [(at, size // 8, *each[1:]) for at, each in zip(addresses, layouts, strict=True)]
        one = _ONE_AND_ZERO[size].ctypes.data
        how = _IN_FLOAT64 if size == 8 else _IN_FLOAT32 if precision == "highest" else _IN_TF32
        # cuBLAS reads by columns, so it sees each matrix transposed: outᵀ = bᵀ @ aᵀ.
        self._call(
            "cublasGemmStridedBatchedEx", self.handle, layouts[1][0], layouts[0][0], out.shape[-1], out.shape[-2],
            a.shape[-1], one, *second, *first, one + size, *result, len(out) if out.ndim == 3 else 1, how,
            _ANY_ALGORITHM,
        )  # fmt: skip
