"""Comparisons and logic. They have no rules, so their results are constants in the graph."""

from minigrad.backend.vocabulary import Array
from minigrad.ops.definition import XP, elementwise


@elementwise
def eq(xp: XP, a: Array, b: Array) -> Array:
    """y = (a = b)"""
    return a == b


@elementwise
def ne(xp: XP, a: Array, b: Array) -> Array:
    """y = (a ≠ b)"""
    return a != b


@elementwise
def lt(xp: XP, a: Array, b: Array) -> Array:
    """y = (a < b)"""
    return a < b


@elementwise
def le(xp: XP, a: Array, b: Array) -> Array:
    """y = (a ≤ b)"""
    return a <= b


@elementwise
def gt(xp: XP, a: Array, b: Array) -> Array:
    """y = (a > b)"""
    return a > b


@elementwise
def ge(xp: XP, a: Array, b: Array) -> Array:
    """y = (a ≥ b)"""
    return a >= b


@elementwise
def bitwise_and(xp: XP, a: Array, b: Array) -> Array:
    """y = a and b, bit by bit"""
    return a & b


@elementwise
def bitwise_or(xp: XP, a: Array, b: Array) -> Array:
    """y = a or b, bit by bit"""
    return a | b


@elementwise
def bitwise_xor(xp: XP, a: Array, b: Array) -> Array:
    """y = a or b but not both, bit by bit"""
    return a ^ b


@elementwise
def bitwise_not(xp: XP, x: Array) -> Array:
    """y = not x, bit by bit"""
    return ~x


@elementwise
def isnan(xp: XP, x: Array) -> Array:
    """y = (x is NaN)"""
    return xp.isnan(x)


@elementwise
def isinf(xp: XP, x: Array) -> Array:
    """y = (x is ±∞)"""
    return xp.isinf(x)


@elementwise
def isfinite(xp: XP, x: Array) -> Array:
    """y = (x is neither ±∞ nor NaN)"""
    return xp.isfinite(x)
