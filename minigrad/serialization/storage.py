"""A storage is a flat run of numbers, and a tensor is an offset, a shape and strides into one."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from minigrad.backend import devices, dtypes, gpu
from minigrad.backend.cpu import CPU
from minigrad.backend.vocabulary import Array
from minigrad.serialization.errors import CheckpointError, damaged

# These have no class such as FloatStorage: their storage counts bytes, and each tensor names its dtype.
UNTYPED = (dtypes.uint16, dtypes.uint32, dtypes.uint64)
_MOST_DIMENSIONS = 64


def extent(shape: Sequence[int], strides: Sequence[int]) -> int:
    """How many elements lie between a tensor's first and its last, those two included."""
    return 0 if 0 in shape else 1 + sum((length - 1) * stride for length, stride in zip(shape, strides, strict=True))


def strided(flat: Array, offset: int, shape: Sequence[int], strides: Sequence[int]) -> Array:
    xp, steps = devices.vocabulary_of(flat), tuple(stride * flat.itemsize for stride in strides)
    if 0 in shape:
        return xp.empty(shape, flat.dtype)
    if xp is CPU:
        return np.ndarray(shape, flat.dtype, flat, offset * flat.itemsize, steps)
    if all(shape[i] == 1 or strides[i] == math.prod(shape[i + 1 :]) for i in range(len(shape))):
        return flat[offset : offset + math.prod(shape)].reshape(shape)
    return gpu.vocabulary().view_at(flat, offset * flat.itemsize, tuple(shape), steps, flat.dtype)


def _are_counts(values: Any) -> bool:
    is_short = isinstance(values, tuple) and len(values) <= _MOST_DIMENSIONS
    return is_short and all(type(each) is int and 0 <= each < 1 << 63 for each in values)


class Storage:
    """The memory of loaded tensors. A `map_location` function gets one on the CPU, and returns it where it belongs."""

    def __init__(self, flat: Array) -> None:
        self.flat = flat

    def to(self, device: Any, non_blocking: bool = False) -> Storage:
        here, there = devices.vocabulary_of(self.flat), devices.vocabulary_for(device)
        return self if here is there else Storage(here.transfer(self.flat, here, there))

    def cpu(self) -> Storage:
        return self.to("cpu")

    def cuda(self, device: Any = None, non_blocking: bool = False) -> Storage:
        return self.to("cuda" if device is None else device)

    def placed(self, location: str, map_location: Any) -> Storage:
        """On the device that `map_location` gives for what was saved from `location`."""
        if callable(map_location):
            chosen = map_location(self, location)
            if isinstance(chosen, Storage):
                return chosen
            if chosen is not None:
                raise CheckpointError(f"load: map_location must return a storage or None, not {type(chosen).__name__}")
        elif isinstance(map_location, Mapping):
            location = map_location.get(location, location)
        elif map_location is not None:
            location = map_location
        try:
            return self.to(location)
        except RuntimeError as error:
            raise CheckpointError(
                f"load: a tensor cannot be put on '{location}'. Pass map_location='cpu'. ({error})"
            ) from error

    def array(self, offset: Any, shape: Any, strides: Any, dtype: dtypes.dtype | None) -> Array:
        """The view that a file describes, which must lie inside the storage."""
        if not (_are_counts((offset,)) and _are_counts(shape) and _are_counts(strides) and len(shape) == len(strides)):
            raise damaged("a tensor's offset, shape or strides are not counts, one for each dimension")
        flat = self.flat if dtype is None else self.flat.view(dtype.numpy)
        if 0 not in shape and offset + extent(shape, strides) > flat.size:
            raise damaged(
                f"a tensor with shape {tuple(shape)}, strides {strides} and offset {offset} does not fit in its "
                f"storage of {flat.size:,} elements"
            )
        if math.prod(max(length, 1) for length in shape) * flat.itemsize >= 1 << 63:
            raise damaged(f"no tensor can have the shape {tuple(shape)}")
        # Only a dimension of length 1 can still have a longer stride, and there it means nothing.
        return strided(flat, offset, tuple(shape), [min(stride, flat.size) for stride in strides])


class Span:
    """A storage for saving: the memory that some arrays cover between them."""

    def __init__(self, first: Array) -> None:
        self.xp, self.dtype = devices.vocabulary_of(first), dtypes.FROM_NUMPY[first.dtype]
        self.start, self.size, self.arrays = self.xp.address(first), 0, list[Array]()

    def layout(self, array: Array) -> tuple[int, tuple[int, ...], tuple[int, ...]]:
        strides = tuple(max(stride, 0) // array.itemsize for stride in array.strides)
        return (self.xp.address(array) - self.start) // array.itemsize, tuple(array.shape), strides

    def overlaps(self, array: Array) -> bool:
        offset, rest = divmod(self.xp.address(array) - self.start, array.itemsize)
        return 0 <= offset < self.size and not rest and array.size > 0

    def add(self, array: Array) -> None:
        offset, shape, strides = self.layout(array)
        self.size = max(self.size, offset + extent(shape, strides))
        self.arrays.append(array)

    def values(self) -> np.ndarray:
        """On the host. Gaps hold zeros, so that nothing gets into the file that was not asked for."""
        if self.arrays[0].size == self.size and self.arrays[0].flags.c_contiguous:
            return self.xp.to_numpy(self.arrays[0]).reshape(-1)
        flat = np.zeros(self.size, self.arrays[0].dtype)
        for array in self.arrays:
            once = (*(slice(None if stride else 1) for stride in array.strides), ...)  # an expanded one may be huge
            strided(flat, *self.layout(array))[once] = self.xp.to_numpy(array[once])
        return flat


def describable(array: Array) -> Array:
    """The array, or a copy if it has strides that NumPy allows and PyTorch does not."""
    pairs = zip(array.shape, array.strides, strict=True)
    return array.copy() if any(n > 1 and (stride < 0 or stride % array.itemsize) for n, stride in pairs) else array


def spans_of(arrays: Sequence[Array]) -> list[Span]:
    """A span for each array. Those that overlap get the same one, and so share memory again after loading."""
    found: dict[int, Span] = {}
    latest: dict[Any, Span] = {}
    for array in sorted(arrays, key=lambda each: devices.vocabulary_of(each).address(each)):
        kind = type(array), array.dtype, array.size > 0
        if kind not in latest or not latest[kind].overlaps(array):
            latest[kind] = Span(array)
        latest[kind].add(array)
        found[id(array)] = latest[kind]
    return [found[id(array)] for array in arrays]
