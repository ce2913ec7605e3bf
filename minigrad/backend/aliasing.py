"""Which elements of an array does a view of it show?"""

from typing import Any

import numpy as np

from minigrad.backend.devices import vocabulary_of
from minigrad.backend.vocabulary import Array


def is_view_of(y: Array, x: Array) -> bool:
    """Whether y, which was just made from x, uses x's memory."""
    return y is x or (y.base is not None and (y.base is x or y.base is x.base))


def root_of(x: Array) -> Array:
    """The array that owns x's memory."""
    while isinstance(x.base, type(x)):
        x = x.base
    return x


def is_whole(x: Array) -> bool:
    """Whether x shows all of its memory, row after row, and may be edited: a broadcast may not."""
    flags = x.flags
    return flags.c_contiguous and (
        x.base is None or (root_of(x).nbytes == x.nbytes and getattr(flags, "writeable", True))
    )


def bounds(x: Array) -> tuple[int, int]:
    """The address of its lowest byte, and that after its highest."""
    start = vocabulary_of(x).address(x)
    if not x.size:
        return start, start
    reaches = [(length - 1) * stride for length, stride in zip(x.shape, x.strides, strict=True)]
    return start + sum(min(each, 0) for each in reaches), start + sum(max(each, 0) for each in reaches) + x.itemsize


def _offsets(x: Array) -> Array:
    """How many bytes each element lies from the first."""
    offsets = np.zeros((), np.int64)
    for length, stride in zip(x.shape, x.strides, strict=True):
        offsets = offsets[..., None] + np.arange(length) * stride
    return offsets


def locate(view: Array, base: Array) -> tuple[Any, ...]:
    """The key for which `base[key]` has the elements of `view`."""
    xp = vocabulary_of(base)
    if base.ndim == 0:
        return (None,) * view.ndim + (...,)
    wanted = _offsets(view) + (xp.address(view) - xp.address(base))
    if base.flags.c_contiguous:
        flat = wanted // base.itemsize
    else:
        offsets = _offsets(base).ravel()
        order = offsets.argsort()
        flat = order[np.searchsorted(offsets, wanted, sorter=order)]
    return tuple(xp.from_numpy(part) for part in np.unravel_index(flat, base.shape))
