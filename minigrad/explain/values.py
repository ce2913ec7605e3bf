"""Arrays for people: whole when small, and otherwise as statistics and a heat map."""

from __future__ import annotations

import math
import struct
import zlib
from base64 import b64encode

import numpy as np

from minigrad.backend.devices import vocabulary_of
from minigrad.backend.vocabulary import Array, Shape

MOST_ROWS, MOST_COLUMNS = 8, 8  # of an array that is shown whole
SHADES = 15  # of each sign, in a heat map


def on_host(array: Array) -> Array:
    return vocabulary_of(array).to_numpy(array)


def as_matrix(array: Array) -> Array:
    """A row for each position before the last dimension."""
    return on_host(array).reshape(math.prod(array.shape[:-1]), math.prod(array.shape[-1:]))


def is_small(array: Array) -> bool:
    rows, columns = math.prod(array.shape[:-1]), math.prod(array.shape[-1:])
    return rows <= MOST_ROWS and columns <= (2 * MOST_COLUMNS if array.ndim == 1 else MOST_COLUMNS) or not array.size


def number(value: float, digits: int = 4) -> str:
    if isinstance(value, int):
        return str(value)
    return "0" if value == 0 else f"{value:.{digits}g}".replace("e-0", "e-").replace("e+0", "e").replace("e+", "e")


def cells(array: Array) -> list[list[str]]:
    return [list(map(number, row)) for row in as_matrix(array).tolist()] if array.size else []


def shape_text(shape: Shape | None) -> str:
    return "" if shape is None else str(tuple(shape)) if shape else "scalar"


def bytes_text(count: int) -> str:
    power = min((len(str(count)) - 1) // 3, 3)
    return f"{count / 1000**power:.3g} {('bytes', 'kB', 'MB', 'GB')[power]}"


def rms(array: Array) -> float:
    """The typical size of an element: the root of the mean square."""
    values = np.abs(on_host(array).astype(np.float64))
    top = float(values.max(initial=0))
    return top * math.sqrt(np.mean(np.square(values / top))) if 0 < top < math.inf else top


def statistics(array: Array) -> dict[str, str]:
    values = on_host(array).astype(np.float64)
    finite = values[np.isfinite(values)]
    with np.errstate(all="ignore"):
        found = {name: number(getattr(finite, name)(), 3) for name in ("mean", "std", "min", "max") if finite.size}
    if zeros := np.count_nonzero(values == 0):
        found["zeros"] = f"{max(zeros * 100 // values.size, 1)}%"
    for name, count in (("NaN", np.isnan(values).sum()), ("infinite", np.isinf(values).sum())):
        found |= {name: str(count)} if count else {}
    return found


def heat(array: Array, most_rows: int, most_columns: int) -> Array:
    """Values scaled into [−1, 1], or NaN. Where a cell stands for a block, it takes the block's most extreme value."""
    grid = as_matrix(array).astype(np.float64)
    grid = grid.T if grid.shape[1] == 1 else grid
    grid[~np.isfinite(grid)] = np.nan
    high = low = grid
    for axis, most in enumerate((most_rows, most_columns)):
        starts = np.arange(0, grid.shape[axis], math.ceil(grid.shape[axis] / most))
        high, low = np.maximum.reduceat(high, starts, axis), np.minimum.reduceat(low, starts, axis)
    grid = np.where(high >= -low, high, low)
    return grid / (np.abs(grid[~np.isnan(grid)]).max(initial=0) or 1)


def heat_png(grid: Array) -> str:
    """A data URL. Blue is below 0, red above and green NaN; 0 is clear, so that it suits light and dark pages."""
    colours = [(59, 130, 246)] * SHADES + [(235, 84, 60)] * (SHADES + 1) + [(20, 200, 90)]
    opacities = [255 * abs(shade) // SHADES for shade in range(-SHADES, SHADES + 1)] + [255]
    pixels = np.where(np.isnan(grid), 2 * SHADES + 1, np.rint(grid * SHADES) + SHADES).astype(np.uint8)
    chunks = {
        b"IHDR": struct.pack(">IIBBBBB", grid.shape[1], grid.shape[0], 8, 3, 0, 0, 0),
        b"PLTE": bytes(channel for colour in colours for channel in colour),
        b"tRNS": bytes(opacities),
        b"IDAT": zlib.compress(b"".join(b"\0" + row.tobytes() for row in pixels)),
        b"IEND": b"",
    }
    png = b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        for kind, data in chunks.items()
    )
    return "data:image/png;base64," + b64encode(png).decode()
