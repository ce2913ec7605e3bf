"""Reading and writing chosen elements. `key` is what stands between NumPy's square brackets."""

from typing import Any

from minigrad.backend.vocabulary import Array, Shape
from minigrad.ops.definition import XP, op, view


@view
def index(xp: XP, x: Array, *key: Any) -> Array:
    """y = x[key]"""
    return xp.index(x, *key)


@index.gradient("x")
def _(xp: XP, g: Array, x_shape: Shape, *key: Any) -> Array:
    """dx = 0, with g added at [key]"""
    return xp.spread(g, x_shape, *key)


@op
def spread(xp: XP, x: Array, shape: Shape, *key: Any) -> Array:
    """y = 0, with x added at [key]"""
    return xp.spread(x, shape, *key)


@spread.gradient("x")
def _(xp: XP, g: Array, *key: Any) -> Array:
    """dx = g[key]"""
    return xp.index(g, *key)


@op
def assign(xp: XP, x: Array, value: Array, *key: Any) -> Array:
    """y = x, with the value at [key]"""
    return xp.assign(x, value, *key)


@assign.gradient("x")
def _(xp: XP, g: Array, *key: Any) -> Array:
    """dx = g, with 0 at [key]: what was overwritten had no effect"""
    return xp.assign(g, 0, *key)


@assign.gradient("value")
def _(xp: XP, g: Array, *key: Any) -> Array:
    """dvalue = g[key]"""
    return xp.index(g, *key)


@op
def pick(xp: XP, x: Array, labels: Array) -> Array:
    """yᵢ = x[i, labelᵢ]"""
    return xp.pick(x, labels)


@pick.gradient("x")
def _(xp: XP, g: Array, labels: Array, x_shape: Shape) -> Array:
    """dx = 0, with gᵢ at [i, labelᵢ]"""
    return xp.place(g, labels, x_shape)


@op
def place(xp: XP, x: Array, labels: Array, shape: Shape) -> Array:
    """y = 0, with xᵢ at [i, labelᵢ]"""
    return xp.place(x, labels, shape)


@place.gradient("x")
def _(xp: XP, g: Array, labels: Array) -> Array:
    """dxᵢ = g[i, labelᵢ]"""
    return xp.pick(g, labels)
