"""exp, log and tanh on vectors, to a few units in the last place, with NumPy's answers for NaN and infinity."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from minigrad.kernels.vectors import Vectors

_LN2_HIGH = 0.693359375  # so few bits that its product with an exponent is exact
_LN2_LOW = -2.1219444005469058e-4


def _operator(name: str, swapped: bool = False) -> Any:
    return lambda self, other: self.do(name, *((other, self) if swapped else (self, other)))


class Lanes:
    """A vector of floats, or of the integers of the same width, whose operators write instructions."""

    def __init__(self, vectors: Vectors, dtype: np.dtype, text: str) -> None:
        self.vectors, self.dtype, self.text = vectors, dtype, text
        self.is_wide = dtype.itemsize == 8

    def _texts(self, values: Sequence[Any]) -> list[str]:
        return [each.text if isinstance(each, Lanes) else self.vectors.constant(each, self.dtype) for each in values]

    def do(self, name: str, *values: Any) -> Lanes:
        return Lanes(self.vectors, self.dtype, self.vectors.compute(name, self.dtype, self._texts(values)))

    def call(self, name: str, *values: Any) -> Lanes:
        return Lanes(self.vectors, self.dtype, self.vectors.intrinsic(name, self.dtype, *self._texts(values)))

    def cast(self, how: str) -> Lanes:
        """To the other kind of number: by its bits, or by its value."""
        other = np.dtype(f"{'i' if self.dtype.kind == 'f' else 'f'}{self.dtype.itemsize}")
        type = self.vectors.type
        return Lanes(
            self.vectors, other, self.vectors.code.value(f"{how} {type(self.dtype)} {self.text} to {type(other)}")
        )

    def shift(self, how: str, bits: int) -> Lanes:
        operands = ", ".join(self._texts((self, bits)))
        return Lanes(
            self.vectors, self.dtype, self.vectors.code.value(f"{how} {self.vectors.type(self.dtype)} {operands}")
        )

    def where(self, condition: Lanes, value: Any) -> Lanes:
        """`value` where the condition holds, and this elsewhere."""
        return self.do("where", condition, value, self)

    def clamped(self, low: float, high: float) -> Lanes:
        return self.where(self < low, low).where(self > high, high)

    def polynomial(self, coefficients: Sequence[float]) -> Lanes:
        """The lowest power comes first."""
        total: Any = coefficients[-1]
        for each in coefficients[-2::-1]:
            total = self.call("fmuladd", total, self, each)
        return total

    __add__, __sub__, __rsub__ = _operator("add"), _operator("subtract"), _operator("subtract", swapped=True)
    __mul__, __truediv__, __rtruediv__ = _operator("multiply"), _operator("divide"), _operator("divide", swapped=True)
    __lt__, __gt__ = _operator("less"), _operator("greater")


def _reduced(x: Lanes) -> tuple[Lanes, Lanes]:
    """The whole n and the small p for which eˣ = 2ⁿ · (1 + p)."""
    magic = 1.5 * 2.0 ** np.finfo(x.dtype).nmant  # adding it rounds to a whole number, and leaves that in the low bits
    shifted = x.call("fmuladd", x, 1 / math.log(2), magic)
    n = shifted - magic
    r = x.call("fmuladd", n, -_LN2_LOW, x.call("fmuladd", n, -_LN2_HIGH, x))
    series = r.polynomial([1 / math.factorial(k) for k in range(2, 14 if x.is_wide else 8)])
    whole = shifted.cast("bitcast")
    return whole - int(x.dtype.type(magic).view(whole.dtype)), x.call("fmuladd", r * r, series, r)


def _two_to(n: Lanes) -> Lanes:
    bias, digits = (1023, 52) if n.is_wide else (127, 23)
    return (n + bias).shift("shl", digits).cast("bitcast")


def exp(x: Lanes) -> Lanes:
    n, p = _reduced(x.clamped(-746, 710) if x.is_wide else x.clamped(-104, 89))
    half = n.shift("ashr", 1)  # 2ⁿ itself may be out of range
    return (p + 1) * _two_to(half) * _two_to(n - half)


def expm1(x: Lanes) -> Lanes:
    n, p = _reduced(x.clamped(-40, 710 if x.is_wide else 89))
    scale = _two_to(n - 1)
    return (x.call("fmuladd", scale, p, scale - 0.5) * 2).where(x.call("fabs", x) < 1e-30, x)


def tanh(x: Lanes) -> Lanes:
    grown = expm1((x.call("fabs", x) * 2).clamped(0, 40))
    return x.call("copysign", grown / (grown + 2), x)


def log(x: Lanes) -> Lanes:
    """x = 2ᵏ · (1 + f) with f near 0, and log(1 + f) = 2 · artanh(f / (2 + f))."""
    limits = np.finfo(x.dtype)
    is_tiny = x < limits.tiny
    bits = x.where(is_tiny, x * 2.0**60).cast("bitcast")
    exponent = (bits - int(x.dtype.type(math.sqrt(0.5)).view(bits.dtype))).shift("ashr", limits.nmant)
    f = (bits - exponent.shift("shl", limits.nmant)).cast("bitcast") - 1
    k = exponent.cast("sitofp")
    k, s = k.where(is_tiny, k - 60), f / (f + 2)
    rest = s * s * (s * s).polynomial([2 / (2 * i + 1) for i in range(1, 11 if x.is_wide else 5)])
    y = x.call("fmuladd", k, _LN2_HIGH, x.call("fmuladd", k, _LN2_LOW, f - s * (f - rest)))
    y = x.do("where", x < math.inf, y, x)
    return y.where(x < 0, math.nan).where(x.do("equal", x, 0), -math.inf)


def log1p(x: Lanes) -> Lanes:
    rounded = x + 1
    lost = (x - (rounded - 1)) / rounded
    return (log(rounded) + lost.where(x.do("not_equal", lost, lost), 0)).where(x.do("equal", rounded, 1), x)


FUNCTIONS: dict[str, Callable[[Lanes], Lanes]] = {each.__name__: each for each in (exp, expm1, tanh, log, log1p)}
