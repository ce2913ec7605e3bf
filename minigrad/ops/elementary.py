"""Roots, exponentials, logarithms, trigonometry and the error function."""

import math

from minigrad.backend.vocabulary import Array
from minigrad.ops.definition import XP, elementwise


@elementwise
def sqrt(xp: XP, x: Array) -> Array:
    """y = √x"""
    return xp.sqrt(x)


@sqrt.gradient("x")
def _(xp: XP, g: Array, y: Array) -> Array:
    """dx = g / 2y"""
    return g / (2 * y)


@elementwise
def rsqrt(xp: XP, x: Array) -> Array:
    """y = 1 / √x"""
    return 1 / xp.sqrt(x)


@rsqrt.gradient("x")
def _(xp: XP, g: Array, y: Array) -> Array:
    """dx = −g · y³ / 2"""
    return -0.5 * g * (y * y * y)


@elementwise
def root(xp: XP, x: Array, p: float) -> Array:
    """y = ᵖ√x, the last step of a norm or a standard deviation"""
    return xp.sqrt(x) if p == 2 else xp.pow(x, 1 / p)


@root.gradient("x")
def _(xp: XP, g: Array, x: Array, y: Array, p: float) -> Array:
    """dx = g · y / (p · x), and 0 at x = 0, where the norm has its corner"""
    return xp.mask(g, x != 0) * y / (p * (x + (x == 0)))


@elementwise
def reciprocal(xp: XP, x: Array) -> Array:
    """y = 1 / x"""
    return 1 / x


@reciprocal.gradient("x")
def _(xp: XP, g: Array, y: Array) -> Array:
    """dx = −g · y²"""
    return -g * (y * y)


@elementwise
def exp(xp: XP, x: Array) -> Array:
    """y = eˣ"""
    return xp.exp(x)


@exp.gradient("x")
def _(xp: XP, g: Array, y: Array) -> Array:
    """dx = g · y"""
    return g * y


@elementwise
def expm1(xp: XP, x: Array) -> Array:
    """y = eˣ − 1"""
    return xp.expm1(x)


@expm1.gradient("x")
def _(xp: XP, g: Array, y: Array) -> Array:
    """dx = g · (y + 1)"""
    return g * (y + 1)


@elementwise
def log(xp: XP, x: Array) -> Array:
    """y = log(x)"""
    return xp.log(x)


@log.gradient("x")
def _(xp: XP, g: Array, x: Array) -> Array:
    """dx = g / x"""
    return g / x


@elementwise
def log1p(xp: XP, x: Array) -> Array:
    """y = log(1 + x)"""
    return xp.log1p(x)


@log1p.gradient("x")
def _(xp: XP, g: Array, x: Array) -> Array:
    """dx = g / (1 + x)"""
    return g / (1 + x)


@elementwise
def log2(xp: XP, x: Array) -> Array:
    """y = log₂(x)"""
    return xp.log2(x)


@log2.gradient("x")
def _(xp: XP, g: Array, x: Array) -> Array:
    """dx = g / (x · log 2)"""
    return g / (x * math.log(2))


@elementwise
def log10(xp: XP, x: Array) -> Array:
    """y = log₁₀(x)"""
    return xp.log10(x)


@log10.gradient("x")
def _(xp: XP, g: Array, x: Array) -> Array:
    """dx = g / (x · log 10)"""
    return g / (x * math.log(10))


@elementwise
def sin(xp: XP, x: Array) -> Array:
    """y = sin(x)"""
    return xp.sin(x)


@sin.gradient("x")
def _(xp: XP, g: Array, x: Array) -> Array:
    """dx = g · cos(x)"""
    return g * xp.cos(x)


@elementwise
def cos(xp: XP, x: Array) -> Array:
    """y = cos(x)"""
    return xp.cos(x)


@cos.gradient("x")
def _(xp: XP, g: Array, x: Array) -> Array:
    """dx = −g · sin(x)"""
    return -g * xp.sin(x)


@elementwise
def tan(xp: XP, x: Array) -> Array:
    """y = tan(x)"""
    return xp.tan(x)


@tan.gradient("x")
def _(xp: XP, g: Array, y: Array) -> Array:
    """dx = g · (1 + y²)"""
    return g * (1 + y * y)


@elementwise
def asin(xp: XP, x: Array) -> Array:
    """y = arcsin(x)"""
    return xp.asin(x)


@asin.gradient("x")
def _(xp: XP, g: Array, x: Array) -> Array:
    """dx = g / √(1 − x²)"""
    return g / xp.sqrt(1 - x * x)


@elementwise
def acos(xp: XP, x: Array) -> Array:
    """y = arccos(x)"""
    return xp.acos(x)


@acos.gradient("x")
def _(xp: XP, g: Array, x: Array) -> Array:
    """dx = −g / √(1 − x²)"""
    return -g / xp.sqrt(1 - x * x)


@elementwise
def atan(xp: XP, x: Array) -> Array:
    """y = arctan(x)"""
    return xp.atan(x)


@atan.gradient("x")
def _(xp: XP, g: Array, x: Array) -> Array:
    """dx = g / (1 + x²)"""
    return g / (1 + x * x)


@elementwise
def atan2(xp: XP, a: Array, b: Array) -> Array:
    """y = the angle of the point (b, a)"""
    return xp.atan2(a, b)


@atan2.gradient("a")
def _(xp: XP, g: Array, a: Array, b: Array) -> Array:
    """da = g · b / (a² + b²)"""
    return g * b / _radius_squared(a, b)


@atan2.gradient("b")
def _(xp: XP, g: Array, a: Array, b: Array) -> Array:
    """db = −g · a / (a² + b²)"""
    return -g * a / _radius_squared(a, b)


def _radius_squared(a: Array, b: Array) -> Array:
    squared = a * a + b * b
    return squared + (squared == 0)  # at the origin the gradient is 0


@elementwise
def sinh(xp: XP, x: Array) -> Array:
    """y = sinh(x)"""
    return xp.sinh(x)


@sinh.gradient("x")
def _(xp: XP, g: Array, x: Array) -> Array:
    """dx = g · cosh(x)"""
    return g * xp.cosh(x)


@elementwise
def cosh(xp: XP, x: Array) -> Array:
    """y = cosh(x)"""
    return xp.cosh(x)


@cosh.gradient("x")
def _(xp: XP, g: Array, x: Array) -> Array:
    """dx = g · sinh(x)"""
    return g * xp.sinh(x)


@elementwise
def tanh(xp: XP, x: Array) -> Array:
    """y = tanh(x)"""
    return xp.tanh(x)


@tanh.gradient("x")
def _(xp: XP, g: Array, y: Array) -> Array:
    """dx = g · (1 − y²)"""
    return g * (1 - y * y)


@elementwise
def erf(xp: XP, x: Array) -> Array:
    """y = erf(x)"""
    return xp.erf(x)


@erf.gradient("x")
def _(xp: XP, g: Array, x: Array) -> Array:
    """dx = g · 2 / √π · exp(−x²)"""
    return g * (2 / math.sqrt(math.pi) * xp.exp(-x * x))
