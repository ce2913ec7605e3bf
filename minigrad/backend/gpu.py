"""The vocabulary on CuPy, with the checks that CuPy leaves out."""

from collections.abc import Sequence
from functools import cache, cached_property
from importlib import import_module
from typing import Any

import numpy as np

from minigrad.backend.cpu import CPU, SAFE_RUN
from minigrad.backend.cublas import Cublas
from minigrad.backend.determinism import are_deterministic_algorithms_enabled
from minigrad.backend.faults import Faults
from minigrad.backend.vocabulary import Array, Axes, Shape, Vocabulary, count


class NoGPUError(RuntimeError, AssertionError):
    """PyTorch raises AssertionError without CUDA support and RuntimeError without a device; this is both."""


class CuPyVocabulary(Vocabulary):
    def __init__(self, cupy: Any) -> None:
        super().__init__(cupy, "cuda")
        self.erf, self.where = import_module("cupyx.scipy.special").erf, self._where
        self.solve, self.remainder, self.floor_divide = self._solve, self._remainder, self._floor_divide
        self.kernels: dict[str, Any] = {}  # the generated ones, by their source

    # These take memory on the device, which merely asking whether there is one should not.

    @cached_property
    def faults(self) -> Faults:
        return Faults(self.lib)

    @cached_property
    def cublas(self) -> Cublas:
        return Cublas(self.lib)

    def to_numpy(self, x: Array) -> Array:
        self.faults.raise_any()
        return x.get()

    def from_numpy(self, array: Array) -> Array:
        return self.lib.asarray(array)  # through pinned memory, so it does not wait

    def address(self, x: Array) -> int:
        return int(x.data.ptr)

    def view_at(self, owner: Array, offset: int, shape: Shape, strides: Shape, dtype: Any) -> Array:
        """Any view of the memory at and around an array. It has no `base`, so no operation may return it."""
        return self.lib.ndarray(shape, dtype, owner.data + offset, strides)

    def strided(self, x: Array, shape: Shape, steps: Shape) -> Array:
        return self.view_at(x, 0, shape, tuple([step * x.itemsize for step in steps]), x.dtype)

    def _where(self, condition: Array, a: Array, b: Array) -> Array:
        return self.lib.where(self.full((), condition) if type(condition) is bool else condition, a, b)

    def _solve(self, a: Array, b: Array) -> Array:
        """CuPy does not broadcast the batch, and by default says nothing of a singular matrix."""
        batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        with import_module("cupyx").errstate(linalg="raise"):
            return self.lib.linalg.solve(*[self.broadcast_to(x, batch + x.shape[-2:]) for x in (a, b)])

    # CuPy takes the floor of a rounded quotient, which makes 1 // 0.1 ten. These start from the exact `fmod`.

    def _remainder(self, a: Array, b: Array) -> Array:
        rest = self.fmod(a, b)
        return self.where((rest != 0) & ((rest < 0) != (b < 0)), rest + b, rest)

    def _floor_divide(self, a: Array, b: Array) -> Array:
        rest = self._remainder(a, b)
        if rest.dtype.kind != "f":
            return self.lib.floor_divide(a, b)
        return self.where(self.isfinite(rest), self.round((a - rest) / b), self.lib.floor_divide(a, b))

    def sum(self, x: Array, axes: Axes, keepdims: bool) -> Array:
        if x.dtype.char not in "ef" or count(x.shape, axes) <= SAFE_RUN:
            return super().sum(x, axes, keepdims)
        return x.sum(axis=axes, dtype=np.float64, keepdims=keepdims).astype(x.dtype)  # a long float32 sum can drift

    def within(self, x: Array, low: float, high: float) -> bool:
        """It is taken on trust. If it is not so, the next read of any value raises."""
        if x.size:
            self.faults.watch(x, low, high)
        return True

    # CuPy wraps an index array that is out of range around, in silence. Here it reads zeros and writes nothing.

    def index(self, x: Array, *key: Any) -> Array:
        return self.where(self.faults.is_set, x.dtype.type(0), x[key]) if self._watch(x, key) else x[key]

    def store(self, x: Array, value: Array, *key: Any) -> None:
        if self._watch(x, key):
            old = x[key]
            new = self.empty(old.shape, old.dtype)
            new[...] = value
            value = self.where(self.faults.is_set, old, new)
        elif type(value) is type(x) and self.lib.may_share_memory(x, value):
            value = value.copy()  # CuPy may turn the assignment into a memcpy, which must not overlap
        x[key] = value

    def add_at(self, x: Array, key: tuple[Any, ...], values: Array) -> None:
        if are_deterministic_algorithms_enabled():  # atomic additions come in any order, so the host does them
            total, places = self.to_numpy(x), [part.get() if type(part) is type(x) else part for part in key]
            CPU.add_at(total, tuple(places), values.get())
            x[...] = self.from_numpy(total)
            return None
        if x.dtype.itemsize >= 4:
            return super().add_at(x, key, values)
        wide = x.astype("float32" if x.dtype.kind == "f" else "int32")  # CuPy has no atomic add on narrow types
        super().add_at(wide, key, values.astype(wide.dtype))
        x[...] = wide.astype(x.dtype)

    def _watch(self, x: Array, key: Sequence[Any]) -> bool:
        """Check the index arrays of a key. Returns whether it has any."""
        kinds = [part.dtype.kind if isinstance(part, self.lib.ndarray) else "" for part in key]
        if "i" not in kinds:
            return False
        widths = [
            part.ndim if kind == "b" else int(part is not None and part is not ...)
            for part, kind in zip(key, kinds, strict=True)
        ]
        if sum(widths) > x.ndim:
            raise IndexError(f"too many indices for a tensor of dimension {x.ndim}")
        axis = 0
        for part, kind, width in zip(key, kinds, widths, strict=True):
            if kind == "i":
                self.within(part, -x.shape[axis], x.shape[axis] - 1)
            axis += x.ndim - sum(widths) if part is ... else width
        return True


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
