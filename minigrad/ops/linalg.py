"""Matrix products and linear systems. Vectors arrive here as matrices of one row or column."""

from minigrad.backend.vocabulary import Array
from minigrad.ops.definition import XP, op


def _transposed(xp: XP, matrices: Array) -> Array:
    return xp.swapaxes(matrices, -1, -2)


@op
def matmul(xp: XP, a: Array, b: Array) -> Array:
    """y = a @ b"""
    return xp.matmul(a, b)


@matmul.gradient("a")
def _(xp: XP, g: Array, b: Array) -> Array:
    """da = g @ bᵀ"""
    return xp.matmul(g, _transposed(xp, b))


@matmul.gradient("b")
def _(xp: XP, g: Array, a: Array) -> Array:
    """db = aᵀ @ g"""
    return xp.matmul(_transposed(xp, a), g)


@op
def linear(xp: XP, x: Array, w: Array, b: Array) -> Array:
    """y = x @ wᵀ + b"""
    y = xp.matmul(x, w.T)
    if b is not None:
        y += b
    return y


@linear.gradient("x")
def _(xp: XP, g: Array, w: Array) -> Array:
    """dx = g @ w"""
    return xp.matmul(g, w)


@linear.gradient("w")
def _(xp: XP, g: Array, x: Array) -> Array:
    """dw = gᵀ @ x"""
    return xp.matmul(g.T, x)


@linear.gradient("b")
def _(xp: XP, g: Array) -> Array:
    """db = g"""
    return g


@op
def solve(xp: XP, a: Array, b: Array) -> Array:
    """y = a⁻¹ @ b"""
    return xp.solve(a, b)


@solve.gradient("a")
def _(xp: XP, g: Array, a: Array, y: Array) -> Array:
    """da = −a⁻ᵀ @ g @ yᵀ"""
    return -xp.matmul(xp.solve(_transposed(xp, a), g), _transposed(xp, y))


@solve.gradient("b")
def _(xp: XP, g: Array, a: Array) -> Array:
    """db = a⁻ᵀ @ g"""
    return xp.solve(_transposed(xp, a), g)
