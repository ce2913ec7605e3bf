"""The error function, which NumPy lacks: short Taylor series around the points of a grid."""

import math
from functools import cache

import numpy as np

from minigrad.backend.vocabulary import Array

POINTS_PER_UNIT = 256
LIMIT = 6  # from here on erf is 1 to the last bit of a float64


@cache
def _series(dtype: np.dtype) -> list[Array]:
    """Taylor coefficients at each grid point, highest order first, for an offset measured in grid steps."""
    x = np.arange(LIMIT * POINTS_PER_UNIT + 1) / POINTS_PER_UNIT
    derivatives = [np.array([math.erf(point) for point in x]), 2 / math.sqrt(math.pi) * np.exp(-x * x)]
    for n in range(1, 5 if dtype == np.float64 else 3):
        derivatives.append(-2 * x * derivatives[n] - 2 * (n - 1) * derivatives[n - 1])
    return [(d / math.factorial(n) / POINTS_PER_UNIT**n).astype(dtype) for n, d in enumerate(derivatives)][::-1]


def erf(x: Array) -> Array:
    if x.dtype == np.float16:
        return erf(x.astype(np.float32)).astype(np.float16)
    offset = np.minimum(np.abs(x), LIMIT) * POINTS_PER_UNIT
    nearest = np.rint(offset)
    offset -= nearest
    point = nearest.astype(np.intp)  # NaN becomes any point, and comes back through the offset
    highest, *others = _series(x.dtype)
    y = highest.take(point, mode="clip")
    for coefficients in others:
        y *= offset
        y += coefficients.take(point, mode="clip")
    return np.copysign(y, x)
