"""The words of the vocabulary that slide a window over images: convolution and pooling.

None of them loops over a window's positions: all that it sees is one strided view of the padded images. So they need
only views, arithmetic and `contract`, and run on any `xp`. Each result is a new, contiguous array.
"""

import math
from functools import reduce
from itertools import product
from typing import Any, NamedTuple, TypeAlias

import numpy as np

Array: TypeAlias = Any
XP: TypeAlias = Any
Pair: TypeAlias = tuple[int, ...]  # down, then across


class Window(NamedTuple):
    """Along each axis, cell k of the window at position p lies on pixel p · stride + k · dilation − padding.

    Whatever lies off the image, on either side, is padding.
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


def _reach(window: Window) -> tuple[Pair, tuple[Any, ...], tuple[Any, ...]]:
    """The size of what the window covers, and where that and the image overlap: in the first, and in the second."""
    sizes, inside, pixels = [], [], []
    for image, grid, size, stride, padding, dilation in zip(*window, strict=True):
        sizes.append((grid - 1) * stride + (size - 1) * dilation + 1)
        start = min(max(padding, 0), sizes[-1])
        stop = max(min(padding + image, sizes[-1]), start)
        inside.append(slice(start, stop))
        pixels.append(slice(start - padding, stop - padding) if start < stop else slice(0, 0))
    return tuple(sizes), (..., *inside), (..., *pixels)


def _has_padding(window: Window) -> bool:
    return any(window.padding) or any(size > image for size, image in zip(_reach(window)[0], window.image, strict=True))


def _filled(xp: XP, like: Array, last_two: Pair, value: float = 0) -> Array:
    y = xp.zeros((*like.shape[:-2], *last_two), like.dtype)
    if value:
        y[...] = value
    return y


def _padded(xp: XP, x: Array, window: Window, value: float = 0) -> Array:
    """Contiguous images that begin at the first cell of the first position, and go at least to the last of the last."""
    if not _has_padding(window):
        return x if x.flags.c_contiguous else x.copy()
    sizes, inside, pixels = _reach(window)
    padded = _filled(xp, x, sizes, value)
    if all(part.start < part.stop for part in inside[1:]):
        padded[inside] = x[pixels]
    return padded


# Convolution. Images are (batch, channels, height, width), and weights (filters, channels / groups, *size).
# The letters: image n, group g, filter f and channel c of the group, cell i, j of the window, and position p, q.


def _seen(xp: XP, x: Array, window: Window, groups: int) -> Array:
    padded = _padded(xp, x, window)
    batch, channels, height, width = padded.shape
    shape, plane = (batch, groups, channels // groups, *window.size, *window.grid), height * width
    moves = [
        step * pitch for pair in (window.dilation, window.stride) for step, pitch in zip(pair, (width, 1), strict=True)
    ]
    return xp.strided(padded, shape, (channels * plane, shape[2] * plane, plane, *moves))


def _in_groups(x: Array, axis: int, groups: int) -> Array:
    return x.reshape((*x.shape[:axis], groups, x.shape[axis] // groups, *x.shape[axis + 1 :]))


def _slid(xp: XP, x: Array, filters: Array, window: Window) -> Array:
    y = xp.contract("gfcij,ngcijpq->ngfpq", filters, _seen(xp, x, window, len(filters)))
    return y.reshape((len(x), y.shape[1] * y.shape[2], *window.grid))


def conv(xp: XP, x: Array, w: Array, window: Window, groups: int) -> Array:
    """Each filter times what the window sees, at each position."""
    y = _slid(xp, x, _in_groups(w, 0, groups), window)
    return y if y.flags.c_contiguous else y.copy()


def conv_weight(xp: XP, x: Array, y: Array, window: Window, groups: int) -> Array:
    """Filters that are the sum of all that the window sees, weighted by y at each position."""
    w = xp.contract("ngfpq,ngcijpq->gfcij", _in_groups(y, 1, groups), _seen(xp, x, window, groups))
    return w.reshape((y.shape[1], *w.shape[2:]))


def _phases(image: int, grid: int, size: int, stride: int, padding: int, dilation: int) -> list[tuple[Any, ...]]:
    """Pixels that are a stride apart meet the same cells. For each such set: it, those cells, and a window over y."""
    found, common = [], math.gcd(stride, dilation)
    for first in range(min(stride, image)):
        if cells := [cell for cell in range(size) if (first + padding - cell * dilation) % stride == 0]:
            before = (cells[-1] * dilation - first - padding) // stride
            back = grid, len(range(first, image, stride)), len(cells), 1, before, dilation // common
            found.append((slice(first, None, stride), slice(cells[-1], None, -stride // common), back))
    return found


def conv_transpose(xp: XP, y: Array, w: Array, window: Window, groups: int) -> Array:
    """Images onto which each position has added the filters, weighted by y there: y, slid over by them reversed."""
    turned = _in_groups(w, 0, groups).transpose((0, 2, 1, 3, 4))
    phases = list(product(*(_phases(*settings) for settings in zip(*window, strict=True))))
    is_covered = len(phases) == math.prod(map(min, window.stride, window.image))
    x = (xp.empty if is_covered else xp.zeros)((len(y), w.shape[1] * groups, *window.image), y.dtype)
    for down, across in phases:
        pixels, cells, back = zip(down, across, strict=True)
        x[..., *pixels] = _slid(xp, y, turned[..., *cells], Window(*zip(*back, strict=True)))
    return x


# Pooling, over the last two axes. What one cell sees from every position is a slice of the padded images.


def _cells(window: Window) -> list[tuple[Any, ...]]:
    """The key of each cell's slice, row by row."""
    down, across = (
        [slice(cell * dilation, cell * dilation + (grid - 1) * stride + 1, stride) for cell in range(size)]
        for _, grid, size, stride, _, dilation in zip(*window, strict=True)
    )
    return list(product([...], down, across))


def _views(xp: XP, x: Array, window: Window, padding: float = 0) -> list[Array]:
    padded = _padded(xp, x, window, padding)
    return [padded[cell] for cell in _cells(window)]


def _spread(xp: XP, y: Array, winners: Array | None, window: Window) -> Array:
    """Images to which each position has added its y: under the cell that has won there, or else under every cell."""
    sizes, inside, pixels = _reach(window)
    if window.stride == window.size and max(window.dilation) == 1:  # the windows tile the images
        tiles = (..., slice(None), None, slice(None), None)
        numbers = xp.from_numpy(np.arange(math.prod(window.size), dtype=np.float32).reshape(window.size[0], 1, -1))
        shape = (*y.shape[:-1], window.size[0], window.grid[1], window.size[1])
        padded = (
            xp.broadcast_to(y[tiles], shape) * 1 if winners is None else xp.mask(y[tiles], winners[tiles] == numbers)
        )
        padded = padded.reshape((*y.shape[:-2], *sizes))
    else:
        padded = _filled(xp, y, sizes)
        for number, cell in enumerate(_cells(window)):
            padded[cell] += y if winners is None else xp.mask(y, winners == number)
    if sizes == window.image and not any(window.padding):
        return padded
    x = _filled(xp, y, window.image)
    x[pixels] = padded[inside]
    return x


def sum_pool(xp: XP, x: Array, window: Window) -> Array:
    """The sum of what the window sees, at each position."""
    return sum(_views(xp, x, window))


def sum_unpool(xp: XP, y: Array, window: Window) -> Array:
    """Images in which each position has added its y to every pixel that it sees."""
    return _spread(xp, y, None, window)


def _lowest(x: Array) -> float:
    return -math.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min


def max_pool(xp: XP, x: Array, window: Window) -> Array:
    """The largest value that the window sees, at each position. NaN is the largest of all."""
    views = _views(xp, x, window, _lowest(x))
    return reduce(xp.maximum, views) if len(views) > 1 else views[0].copy()


def _winners(xp: XP, x: Array, window: Window) -> Array:
    """At each position, the number of the cell that has the maximum: as in PyTorch, the first, or the last NaN."""
    top, *others = _views(xp, x, window, _lowest(x))
    firsts = np.zeros(window.grid, np.float32)  # where all is −∞, the first cell that is not padding
    for number, cell in reversed(list(enumerate(_cells(window)))) if any(window.padding) else ():
        is_pixel = np.zeros(_reach(window)[0], bool)
        is_pixel[_reach(window)[1]] = True
        firsts[is_pixel[cell]] = number
    winners = xp.from_numpy(firsts) if any(window.padding) or not others else np.float32(0)
    winners = winners if others else xp.broadcast_to(winners, top.shape)
    for number, seen in enumerate(others, 1):
        wins = (seen > top) | (seen != seen)
        top, winners = xp.where(wins, seen, top), xp.where(wins, np.float32(number), winners)
    return winners


def at_maxima(xp: XP, values: Array, x: Array, window: Window) -> Array:
    """At each position, the one of the values that lies where x has its maximum."""
    winners = _winners(xp, x, window)
    return sum(xp.mask(seen, winners == number) for number, seen in enumerate(_views(xp, values, window)))


def to_maxima(xp: XP, y: Array, x: Array, window: Window) -> Array:
    """Images in which each position has added its y to the pixel where x has its maximum."""
    return _spread(xp, y, _winners(xp, x, window), window)
