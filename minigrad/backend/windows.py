"""The words of the vocabulary that slide a window over images: convolution and pooling.

None of them loops over a window's positions. They loop over its few cells, and what one cell sees from every position
is a strided slice of the image. So they need only slices, arithmetic and `matmul`, and run on any `xp`. Each result is
a new, contiguous array.
"""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple, TypeAlias

import numpy as np

Array: TypeAlias = Any
XP: TypeAlias = Any
Pair: TypeAlias = tuple[int, ...]  # down, then across
Key: TypeAlias = tuple[Any, ...]

MOST_PATCH_ELEMENTS = 1 << 24  # patches are many times the size of their images, so a large batch goes in parts


class Window(NamedTuple):
    """Along each axis, cell k of the window at position p lies on pixel p · stride + k · dilation − padding.

    Whatever lies off the image, on either side, is padding. It is never stored.
    """

    image: Pair  # how many pixels
    grid: Pair  # how many positions
    size: Pair  # how many cells
    stride: Pair
    padding: Pair
    dilation: Pair

    def __str__(self) -> str:
        size, stride, padding, dilation = (f"{down}×{across}" for down, across in self[2:])
        return f"{size} (stride {stride}, padding {padding}, dilation {dilation})"


def _cells_along(
    pixels: int, positions: int, size: int, stride: int, padding: int, dilation: int
) -> Iterator[tuple[int, slice, slice]]:
    for cell in range(size):
        offset = cell * dilation - padding
        first, last = max(-(offset // stride), 0), min((pixels - 1 - offset) // stride, positions - 1)
        if first <= last:
            yield cell, slice(first, last + 1), slice(first * stride + offset, last * stride + offset + 1, stride)


@lru_cache(maxsize=256)
def cells(window: Window) -> list[tuple[int, Key, Key]]:
    """For each cell, row by row: its number, the positions from which it lies on the image, and its pixels there."""
    down, across = (_cells_along(*settings) for settings in zip(*window, strict=True))
    return [
        (i * window.size[1] + j, (..., grid_rows, grid_columns), (..., rows, columns))
        for (i, grid_rows, rows), (j, grid_columns, columns) in product(down, across)
    ]


# Convolution. Images are (batch, channels, height, width), and weights (filters, channels / groups, *size).
# For each group it is one product: (filters, channels · cells) @ (channels · cells, batch · positions).


def _parts(batch: int, channels: int, window: Window) -> list[slice]:
    step = max(MOST_PATCH_ELEMENTS // (channels * math.prod(window.size + window.grid) or 1), 1)
    return [slice(start, min(start + step, batch)) for start in range(0, batch, step)]


def _matrices(x: Array, groups: int) -> Array:
    """One for each group, with a row for each of its entries along the first axis."""
    return x.reshape((groups, x.shape[0] // groups, math.prod(x.shape[1:])))


def _swapped(x: Array) -> Array:
    return x.transpose((1, 0, 2, 3))


def _patches(xp: XP, x: Array, window: Window, groups: int) -> Array:
    """What the window sees, with a column for each of its positions on each image."""
    (batch, channels), count, x = x.shape[:2], math.prod(window.size), _swapped(x)
    patches = xp.zeros((channels, count, batch, *window.grid), x.dtype)
    for cell, positions, pixels in cells(window):
        patches[:, cell, *positions] = x[pixels]
    return _matrices(patches.reshape((channels * count, batch, *window.grid)), groups)


def conv(xp: XP, x: Array, w: Array, window: Window, groups: int) -> Array:
    """Each filter times what the window sees, at each position."""
    y = xp.zeros((len(x), len(w), *window.grid), x.dtype)
    for part in _parts(len(x), x.shape[1], window):
        rows = xp.matmul(_matrices(w, groups), _patches(xp, x[part], window, groups))
        y[part] = _swapped(rows.reshape((len(w), part.stop - part.start, *window.grid)))
    return y


def conv_transpose(xp: XP, y: Array, w: Array, window: Window, groups: int) -> Array:
    """Images onto which each position has added the filters, weighted by y there."""
    channels = w.shape[1] * groups
    x = xp.zeros((len(y), channels, *window.image), y.dtype)
    for part in _parts(len(y), channels, window):
        patches = xp.matmul(_matrices(w, groups).transpose((0, 2, 1)), _matrices(_swapped(y[part]), groups))
        patches = patches.reshape((channels, math.prod(window.size), part.stop - part.start, *window.grid))
        patches = patches.transpose((1, 2, 0, 3, 4))
        for cell, positions, pixels in cells(window):
            x[part, *pixels] += patches[cell, *positions]
    return x


def conv_weight(xp: XP, x: Array, y: Array, window: Window, groups: int) -> Array:
    """Filters that are the sum of all that the window sees, weighted by y at each position."""
    w = xp.zeros((y.shape[1], x.shape[1] // groups, *window.size), x.dtype)
    for part in _parts(len(x), x.shape[1], window):
        patches = _patches(xp, x[part], window, groups)
        w += xp.matmul(_matrices(_swapped(y[part]), groups), patches.transpose((0, 2, 1))).reshape(w.shape)
    return w


# Pooling, over the last two axes


def _filled(xp: XP, like: Array, last_two: Pair, dtype: Any, value: float = 0) -> Array:
    y = xp.zeros((*like.shape[:-2], *last_two), dtype)
    if value:
        y[...] = value
    return y


def sum_pool(xp: XP, x: Array, window: Window) -> Array:
    """The sum of what the window sees, at each position."""
    y = _filled(xp, x, window.grid, x.dtype)
    for _, positions, pixels in cells(window):
        y[positions] += x[pixels]
    return y


def sum_unpool(xp: XP, y: Array, window: Window) -> Array:
    """Images in which each position has added its y to every pixel that it sees."""
    x = _filled(xp, y, window.image, y.dtype)
    for _, positions, pixels in cells(window):
        x[pixels] += y[positions]
    return x


def _lowest(xp: XP, x: Array, window: Window) -> Array:
    return _filled(xp, x, window.grid, x.dtype, -math.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min)


def max_pool(xp: XP, x: Array, window: Window) -> Array:
    """The largest value that the window sees, at each position. NaN is the largest of all."""
    y = _lowest(xp, x, window)
    for _, positions, pixels in cells(window):
        y[positions] = xp.maximum(y[positions], x[pixels])
    return y


def _winners(xp: XP, x: Array, window: Window) -> Array:
    """At each position, the number of the cell that has the maximum: as in PyTorch, the first, or the last NaN."""
    top, winners = max_pool(xp, x, window), _filled(xp, x, window.grid, np.dtype("int32"), -1)
    for cell, positions, pixels in reversed(cells(window)):
        seen, so_far = x[pixels], winners[positions]
        winners[positions] = xp.where((seen == top[positions]) | ((seen != seen) & (so_far < 0)), cell, so_far)
    return winners


def at_maxima(xp: XP, values: Array, x: Array, window: Window) -> Array:
    """At each position, the one of the values that lies where x has its maximum."""
    y, winners = _filled(xp, x, window.grid, values.dtype), _winners(xp, x, window)
    for cell, positions, pixels in cells(window):
        y[positions] += xp.mask(values[pixels], winners[positions] == cell)
    return y


def to_maxima(xp: XP, y: Array, x: Array, window: Window) -> Array:
    """Images in which each position has added its y to the pixel where x has its maximum."""
    values, winners = _filled(xp, x, window.image, y.dtype), _winners(xp, x, window)
    for cell, positions, pixels in cells(window):
        values[pixels] += xp.mask(y[positions], winners[positions] == cell)
    return values
