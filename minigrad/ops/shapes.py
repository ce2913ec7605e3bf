"""Operations that move elements and leave their values alone. Each derivative moves them back."""

from typing import Any

from minigrad.backend.vocabulary import Array, Axes, Shape
from minigrad.ops.definition import XP, elementwise, op, view


@view
def reshape(xp: XP, x: Array, shape: Shape) -> Array:
    """y = x, in a new shape"""
    return xp.reshape(x, shape)


@reshape.gradient("x")
def _(xp: XP, g: Array, x_shape: Shape) -> Array:
    """dx = g, in the shape of x"""
    return xp.reshape(g, x_shape)


@view
def transpose(xp: XP, x: Array, order: tuple[int, ...]) -> Array:
    """y = x, with its axes in a new order"""
    return xp.transpose(x, order)


@transpose.gradient("x")
def _(xp: XP, g: Array, order: tuple[int, ...]) -> Array:
    """dx = g, with its axes in the old order"""
    return xp.transpose(g, tuple(order.index(axis) for axis in range(len(order))))


@view
def swapaxes(xp: XP, x: Array, first: int, second: int) -> Array:
    """y = x, with two axes swapped"""
    return xp.swapaxes(x, first, second)


@swapaxes.gradient("x")
def _(xp: XP, g: Array, first: int, second: int) -> Array:
    """dx = g, with them swapped back"""
    return xp.swapaxes(g, first, second)


@view
def broadcast_to(xp: XP, x: Array, shape: Shape) -> Array:
    """y = x, repeated to fill a shape"""
    return xp.broadcast_to(x, shape)


@op
def contiguous(xp: XP, x: Array) -> Array:
    """y = x, in new memory, row after row"""
    return x.copy()


@elementwise
def astype(xp: XP, x: Array, dtype: Any) -> Array:
    """y = x, in new memory, as the given type"""
    return xp.astype(x, dtype)


@broadcast_to.gradient("x")
@contiguous.gradient("x")
@astype.gradient("x")
def _(xp: XP, g: Array) -> Array:
    """dx = g"""
    return g


@op
def transfer(xp: XP, x: Array, source: XP, destination: XP) -> Array:
    """y = x, on another device"""
    return xp.transfer(x, source, destination)


@transfer.gradient("x")
def _(xp: XP, g: Array, source: XP, destination: XP) -> Array:
    """dx = g, on the device of x"""
    return xp.transfer(g, destination, source)


@op
def flip(xp: XP, x: Array, axes: Axes) -> Array:
    """y = x, reversed"""
    return xp.flip(x, axes)


@flip.gradient("x")
def _(xp: XP, g: Array, axes: Axes) -> Array:
    """dx = g, reversed"""
    return xp.flip(g, axes)


@op
def cat(xp: XP, axis: int, starts: list[int], *parts: Array) -> Array:
    """y = the parts, end to end"""
    return xp.concatenate(parts, axis)


@cat.gradient("*parts")
def _(xp: XP, g: Array, axis: int, starts: list[int], i: int) -> Array:
    """dpart = the stretch of g that the part filled"""
    return xp.index(g, *[slice(None)] * axis, slice(starts[i], starts[i + 1]))


@op
def tril(xp: XP, x: Array, k: int) -> Array:
    """y = x on and below diagonal k"""
    return xp.tril(x, k)


@tril.gradient("x")
def _(xp: XP, g: Array, k: int) -> Array:
    """dx = g on and below diagonal k"""
    return xp.tril(g, k)


@op
def triu(xp: XP, x: Array, k: int) -> Array:
    """y = x on and above diagonal k"""
    return xp.triu(x, k)


@triu.gradient("x")
def _(xp: XP, g: Array, k: int) -> Array:
    """dx = g on and above diagonal k"""
    return xp.triu(g, k)


@view
def diagonal(xp: XP, x: Array, k: int) -> Array:
    """yᵢ = x[i, i + k]"""
    return xp.diagonal(x, k)


@diagonal.gradient("x")
def _(xp: XP, g: Array, x_shape: Shape, k: int) -> Array:
    """dx = 0, with gᵢ at [i, i + k]"""
    return xp.spread(g, x_shape, ..., *diagonal_key(g.shape[-1], k))


def diagonal_key(length: int, k: int) -> tuple[list[int], list[int]]:
    """The rows and the columns of the first `length` elements of diagonal k."""
    row, column = max(-k, 0), max(k, 0)
    return list(range(row, row + length)), list(range(column, column + length))


@op
def stack(xp: XP, axis: int, *parts: Array) -> Array:
    """y = the parts, side by side along a new axis"""
    return xp.stack(parts, axis)


@stack.gradient("*parts")
def _(xp: XP, g: Array, axis: int, i: int) -> Array:
    """dpart = the slice of g that the part filled"""
    return xp.index(g, *[slice(None)] * axis, i, ...)
