"""Looking rows up: by their number, and by how well they match."""

import math

from minigrad.backend.vocabulary import Array, Axes, Shape
from minigrad.ops.activations import softmax
from minigrad.ops.definition import XP, op


@op
def embedding(xp: XP, x: Array, ids: Array, shares: Array) -> Array:
    """y = x[ids]"""
    return xp.index(x, ids)


@embedding.gradient("x")
def _(xp: XP, g: Array, x_shape: Shape, ids: Array, shares: Array) -> Array:
    """dx = 0, with g · share added at [ids]. The share is 0 for padding, and otherwise 1 or 1 / the id's count"""
    return xp.spread(g if shares is None else xp.mask(g, shares) * shares, x_shape, ids)


@op
def masked_softmax(xp: XP, x: Array, bias: Array, axes: Axes) -> Array:
    """y = eˢ / Σ eˢ, with s = x + bias; and y = 0 where a whole row of s is −∞"""
    s = x + bias
    top = xp.max(s, axes, True)
    e = xp.exp(s - xp.mask(top, top != -math.inf))
    return e / xp.maximum(xp.sum(e, axes, True), 1)  # any other row has e⁰ among its terms


masked_softmax.gradient("x", "bias")(softmax.gradients["x"])
