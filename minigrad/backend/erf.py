"""The error function, which NumPy lacks. It is arithmetic and one exp, so native code makes two loops of it, or one."""

import math
from collections.abc import Sequence
from functools import cache
from importlib import import_module

import numpy as np

from minigrad.backend.vocabulary import Array

LIMIT = 6  # from here on erf is 1 to the last bit of a float64


@cache
def _series(terms: int) -> list[float]:
    """erf(x) / x − 1 near 0, in powers of x²."""
    first, *rest = (2 / math.sqrt(math.pi) * (-1) ** n / (math.factorial(n) * (2 * n + 1)) for n in range(terms))
    return [first - 1, *rest]


@cache
def _tail(degree: int) -> tuple[list[float], float, float]:
    """erfc(x) · exp(x²) from 1 on, as a polynomial in offset + scale / x."""
    t = np.linspace(1 / LIMIT, 1, 400)
    weights = np.exp(-1 / t**2)  # what an error in the polynomial is multiplied by
    left, parts = np.vectorize(math.erfc)(1 / t) / weights, []
    for _ in range(2):  # the second fit takes out the rounding errors of the first
        parts.append(import_module("numpy.polynomial").Polynomial.fit(t, left, degree, w=weights, full=True)[0])
        left = left - parts[-1](t)
    offset, scale = map(float, parts[0].mapparms())
    return (parts[0].coef + parts[1].coef).tolist(), offset, scale


def _polynomial(x: Array, coefficients: Sequence[float]) -> Array:
    total = x * coefficients[-1]
    for each in coefficients[-2:0:-1]:
        total += each
        total *= x
    return total + coefficients[0]


def erf(x: Array) -> Array:
    if x.dtype == np.float16:
        return erf(x.astype(np.float32)).astype(np.float16)
    is_wide = x.dtype == np.float64
    coefficients, offset, scale = _tail(18 if is_wide else 6)
    bell = np.exp(-(x * x))
    size = np.minimum(np.abs(x), LIMIT)
    far = 1 - bell * _polynomial(scale / size + offset, coefficients)
    near = x + x * _polynomial(size * size, _series(19 if is_wide else 11))
    return np.where(size < 1, near, np.where(x < 0, -far, far))
