"""The vocabulary on CuPy, with the checks that CuPy leaves out."""

from functools import cache
from importlib import import_module
from typing import Any

from minigrad.backend.vocabulary import Array, Vocabulary


class NoGPUError(RuntimeError, AssertionError):
    """PyTorch raises AssertionError without CUDA support and RuntimeError without a device; this is both."""


class CuPyVocabulary(Vocabulary):
    def __init__(self, cupy: Any) -> None:
        super().__init__(cupy, "cuda")
        self.erf = import_module("cupyx.scipy.special").erf

    def to_numpy(self, x: Array) -> Array:
        return x.get()

    def address(self, x: Array) -> int:
        return int(x.data.ptr)

    def index(self, x: Array, *key: Any) -> Array:
        self._check_bounds(x, key)
        return x[key]

    def store(self, x: Array, value: Array, *key: Any) -> None:
        self._check_bounds(x, key)
        x[key] = value

    def add_at(self, x: Array, key: tuple[Any, ...], values: Array) -> None:
        if x.dtype.itemsize >= 4:
            return super().add_at(x, key, values)
        wide = x.astype("float32" if x.dtype.kind == "f" else "int32")  # CuPy has no atomic add on narrow types
        super().add_at(wide, key, values.astype(wide.dtype))
        x[...] = wide.astype(x.dtype)

    def _check_bounds(self, x: Array, key: tuple[Any, ...]) -> None:
        """CuPy wraps an index array that is out of range around, in silence."""
        arrays = [isinstance(part, self.lib.ndarray) for part in key]
        widths = [
            part.ndim if is_array and part.dtype.kind == "b" else int(part is not None and part is not ...)
            for part, is_array in zip(key, arrays, strict=True)
        ]
        axis = 0
        for part, is_array, width in zip(key, arrays, widths, strict=True):
            if is_array and part.dtype.kind == "i" and not self.within(part, -x.shape[axis], x.shape[axis] - 1):
                raise IndexError(f"an index is out of bounds for dimension {axis} with size {x.shape[axis]}")
            axis += x.ndim - sum(widths) if part is ... else width


@cache
def _load() -> CuPyVocabulary | str:
    """The vocabulary, or what is missing. CuPy is optional and slow to import, so this waits until it is asked."""
    try:
        cupy = import_module("cupy")
    except ImportError as error:
        return (
            f"CuPy could not be imported ({error}). From minigrad's folder, run `pip install '.[cuda12]'` or "
            "`pip install '.[cuda13]'`, for the CUDA version that `nvidia-smi` shows"
        )
    try:
        cupy.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        return f"CuPy is installed but finds no NVIDIA GPU with a working driver ({error}). Check `nvidia-smi`"
    return CuPyVocabulary(cupy)


def is_available() -> bool:
    """Whether CuPy is installed and finds a GPU."""
    return not isinstance(_load(), str)


def vocabulary() -> CuPyVocabulary:
    loaded = _load()
    if isinstance(loaded, str):
        raise NoGPUError(f"device 'cuda' is not available: {loaded}; or use device 'cpu'")
    return loaded
