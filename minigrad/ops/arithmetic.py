"""Arithmetic, rounding, and choosing between values."""

from minigrad.backend.vocabulary import Array
from minigrad.ops.definition import XP, elementwise


@elementwise
def add(xp: XP, a: Array, b: Array) -> Array:
    """y = a + b"""
    return a + b


@add.gradient("a", "b")
def _(xp: XP, g: Array) -> Array:
    """da = db = g"""
    return g


@elementwise
def sub(xp: XP, a: Array, b: Array) -> Array:
    """y = a − b"""
    return a - b


@sub.gradient("a")
def _(xp: XP, g: Array) -> Array:
    """da = g"""
    return g


@sub.gradient("b")
def _(xp: XP, g: Array) -> Array:
    """db = −g"""
    return -g


@elementwise
def mul(xp: XP, a: Array, b: Array) -> Array:
    """y = a · b"""
    return a * b


@mul.gradient("a")
def _(xp: XP, g: Array, b: Array) -> Array:
    """da = g · b"""
    return g * b


@mul.gradient("b")
def _(xp: XP, g: Array, a: Array) -> Array:
    """db = g · a"""
    return g * a


@elementwise
def div(xp: XP, a: Array, b: Array) -> Array:
    """y = a / b"""
    return a / b


@div.gradient("a")
def _(xp: XP, g: Array, b: Array) -> Array:
    """da = g / b"""
    return g / b


@div.gradient("b")
def _(xp: XP, g: Array, a: Array, b: Array) -> Array:
    """db = −g · a / b²"""
    return -g * (a / b / b)


@elementwise
def neg(xp: XP, x: Array) -> Array:
    """y = −x"""
    return -x


@neg.gradient("x")
def _(xp: XP, g: Array) -> Array:
    """dx = −g"""
    return -g


@elementwise
def pow(xp: XP, x: Array, e: Array) -> Array:
    """y = xᵉ"""
    return xp.pow(x, e)


@pow.gradient("x")
def _(xp: XP, g: Array, x: Array, e: Array) -> Array:
    """dx = g · e · xᵉ⁻¹"""
    # x⁰ is flat even at x = 0, where x⁻¹ would turn the 0 into NaN.
    return g * (e * xp.pow(x, e - 1 + (e == 0)))


@pow.gradient("e")
def _(xp: XP, g: Array, x: Array, e: Array, y: Array) -> Array:
    """de = g · y · log(x), and 0 where x = 0 and e ≥ 0"""
    return g * y * xp.log(x + ((x == 0) & (e >= 0)))


@elementwise
def remainder(xp: XP, a: Array, b: Array) -> Array:
    """y = a − b · floor(a / b)"""
    return xp.remainder(a, b)


@remainder.gradient("a")
def _(xp: XP, g: Array) -> Array:
    """da = g"""
    return g


@remainder.gradient("b")
def _(xp: XP, g: Array, a: Array, b: Array) -> Array:
    """db = −g · floor(a / b)"""
    return -g * xp.floor_divide(a, b)


@elementwise
def fmod(xp: XP, a: Array, b: Array) -> Array:
    """y = a − b · trunc(a / b)"""
    return xp.fmod(a, b)


@fmod.gradient("a")
def _(xp: XP, g: Array) -> Array:
    """da = g"""
    return g


@fmod.gradient("b")
def _(xp: XP, g: Array, a: Array, b: Array) -> Array:
    """db = −g · trunc(a / b)"""
    return -g * xp.trunc(a / b)


@elementwise
def abs(xp: XP, x: Array) -> Array:
    """y = |x|"""
    return xp.abs(x)


@abs.gradient("x")
def _(xp: XP, g: Array, x: Array) -> Array:
    """dx = g · sign(x)"""
    return g * xp.sign(x)


@elementwise
def sign(xp: XP, x: Array) -> Array:
    """y = −1, 0 or 1, as x is negative, zero (or NaN) or positive"""
    return xp.sign(x)


@elementwise
def round(xp: XP, x: Array) -> Array:
    """y = the nearest whole number, the even one at a tie"""
    return xp.round(x)


@elementwise
def floor(xp: XP, x: Array) -> Array:
    """y = ⌊x⌋"""
    return xp.floor(x)


@elementwise
def ceil(xp: XP, x: Array) -> Array:
    """y = ⌈x⌉"""
    return xp.ceil(x)


@elementwise
def trunc(xp: XP, x: Array) -> Array:
    """y = x without its fraction"""
    return xp.trunc(x)


@elementwise
def floor_divide(xp: XP, a: Array, b: Array) -> Array:
    """y = ⌊a / b⌋"""
    return xp.floor_divide(a, b)


@sign.gradient("x")
@round.gradient("x")
@floor.gradient("x")
@ceil.gradient("x")
@trunc.gradient("x")
@floor_divide.gradient("a", "b")
def _(xp: XP, g: Array) -> Array:
    """dx = 0: a staircase is flat"""
    return xp.zeros_like(g)


@elementwise
def maximum(xp: XP, a: Array, b: Array) -> Array:
    """y = max(a, b)"""
    return xp.maximum(a, b)


@maximum.gradient("a")
def _(xp: XP, g: Array, a: Array, b: Array) -> Array:
    """da = g where a > b, g / 2 at a tie"""
    return _share(xp, g, a < b, a == b)


@maximum.gradient("b")
def _(xp: XP, g: Array, a: Array, b: Array) -> Array:
    """db = g where b > a, g / 2 at a tie"""
    return _share(xp, g, b < a, a == b)


@elementwise
def minimum(xp: XP, a: Array, b: Array) -> Array:
    """y = min(a, b)"""
    return xp.minimum(a, b)


@minimum.gradient("a")
def _(xp: XP, g: Array, a: Array, b: Array) -> Array:
    """da = g where a < b, g / 2 at a tie"""
    return _share(xp, g, a > b, a == b)


@minimum.gradient("b")
def _(xp: XP, g: Array, a: Array, b: Array) -> Array:
    """db = g where b < a, g / 2 at a tie"""
    return _share(xp, g, b > a, a == b)


def _share(xp: XP, g: Array, lost: Array, tied: Array) -> Array:
    return xp.mask(xp.where(tied, g / 2, g), ~lost)


@elementwise
def clamp_min(xp: XP, x: Array, low: Array) -> Array:
    """y = max(x, low)"""
    return xp.maximum(x, low)


@clamp_min.gradient("x")
def _(xp: XP, g: Array, x: Array, low: Array) -> Array:
    """dx = g where x ≥ low"""
    return xp.mask(g, x >= low)


@clamp_min.gradient("low")
def _(xp: XP, g: Array, x: Array, low: Array) -> Array:
    """dlow = g where x < low"""
    return xp.mask(g, x < low)


@elementwise
def clamp_max(xp: XP, x: Array, high: Array) -> Array:
    """y = min(x, high)"""
    return xp.minimum(x, high)


@clamp_max.gradient("x")
def _(xp: XP, g: Array, x: Array, high: Array) -> Array:
    """dx = g where x ≤ high"""
    return xp.mask(g, x <= high)


@clamp_max.gradient("high")
def _(xp: XP, g: Array, x: Array, high: Array) -> Array:
    """dhigh = g where x > high"""
    return xp.mask(g, x > high)


@elementwise
def where(xp: XP, condition: Array, a: Array, b: Array) -> Array:
    """y = a where the condition holds, b elsewhere"""
    return xp.where(condition, a, b)


@where.gradient("a")
def _(xp: XP, g: Array, condition: Array) -> Array:
    """da = g where the condition holds"""
    return xp.mask(g, condition)


@where.gradient("b")
def _(xp: XP, g: Array, condition: Array) -> Array:
    """db = g where the condition fails"""
    return xp.mask(g, ~condition)


@elementwise
def mask(xp: XP, x: Array, keep: Array) -> Array:
    """y = x where `keep` is true or not 0, and 0 elsewhere"""
    return xp.mask(x, keep)


@mask.gradient("x")
def _(xp: XP, g: Array, keep: Array) -> Array:
    """dx = g where `keep` holds"""
    return xp.mask(g, keep)


@mask.gradient("keep")
def _(xp: XP, g: Array) -> Array:
    """dkeep = 0"""
    return xp.zeros_like(g)


@elementwise
def zeros_like(xp: XP, x: Array) -> Array:
    """y = 0"""
    return xp.zeros_like(x)


@elementwise
def ones_like(xp: XP, x: Array) -> Array:
    """y = 1"""
    return xp.ones_like(x)
