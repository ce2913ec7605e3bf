"""Operations that slide a window over images. In the formulas p is a position of the window and k one of its cells.

p + k is the pixel under that cell, allowing for stride, padding and dilation. f is a filter and c a channel.

The three convolutions are the three derivatives of one sum, Σ x[c, p + k] · w[f, c, k] · v[f, p], so the rules of each
are the other two.
"""

from minigrad.backend.vocabulary import Array
from minigrad.backend.windows import Window
from minigrad.ops.definition import XP, op


@op
def conv(xp: XP, x: Array, w: Array, window: Window, groups: int) -> Array:
    """y[f, p] = Σ x[c, p + k] · w[f, c, k]"""
    return xp.conv(x, w, window, groups)


@conv.gradient("x")
def _(xp: XP, g: Array, w: Array, window: Window, groups: int) -> Array:
    """dx[c, p + k] = Σ g[f, p] · w[f, c, k]"""
    return xp.conv_transpose(g, w, window, groups)


@conv.gradient("w")
def _(xp: XP, g: Array, x: Array, window: Window, groups: int) -> Array:
    """dw[f, c, k] = Σ x[c, p + k] · g[f, p]"""
    return xp.conv_weight(x, g, window, groups)


@op
def conv_transpose(xp: XP, x: Array, w: Array, window: Window, groups: int) -> Array:
    """y[c, p + k] = Σ x[f, p] · w[f, c, k]"""
    return xp.conv_transpose(x, w, window, groups)


@conv_transpose.gradient("x")
def _(xp: XP, g: Array, w: Array, window: Window, groups: int) -> Array:
    """dx[f, p] = Σ g[c, p + k] · w[f, c, k]"""
    return xp.conv(g, w, window, groups)


@conv_transpose.gradient("w")
def _(xp: XP, g: Array, x: Array, window: Window, groups: int) -> Array:
    """dw[f, c, k] = Σ g[c, p + k] · x[f, p]"""
    return xp.conv_weight(g, x, window, groups)


@op
def conv_weight(xp: XP, x: Array, v: Array, window: Window, groups: int) -> Array:
    """y[f, c, k] = Σ x[c, p + k] · v[f, p]"""
    return xp.conv_weight(x, v, window, groups)


@conv_weight.gradient("x")
def _(xp: XP, g: Array, v: Array, window: Window, groups: int) -> Array:
    """dx[c, p + k] = Σ v[f, p] · g[f, c, k]"""
    return xp.conv_transpose(v, g, window, groups)


@conv_weight.gradient("v")
def _(xp: XP, g: Array, x: Array, window: Window, groups: int) -> Array:
    """dv[f, p] = Σ x[c, p + k] · g[f, c, k]"""
    return xp.conv(x, g, window, groups)


@op
def sum_pool(xp: XP, x: Array, window: Window) -> Array:
    """y[p] = Σ x[p + k]"""
    return xp.sum_pool(x, window)


@sum_pool.gradient("x")
def _(xp: XP, g: Array, window: Window) -> Array:
    """dx[p + k] = Σ g[p]"""
    return xp.sum_unpool(g, window)


@op
def sum_unpool(xp: XP, x: Array, window: Window) -> Array:
    """y[p + k] = Σ x[p]"""
    return xp.sum_unpool(x, window)


@sum_unpool.gradient("x")
def _(xp: XP, g: Array, window: Window) -> Array:
    """dx[p] = Σ g[p + k]"""
    return xp.sum_pool(g, window)


@op
def max_pool(xp: XP, x: Array, window: Window) -> Array:
    """y[p] = max x[p + k]"""
    return xp.max_pool(x, window)


@max_pool.gradient("x")
def _(xp: XP, g: Array, x: Array, window: Window) -> Array:
    """dx = 0, with g[p] added at the first largest x[p + k]"""
    return xp.to_maxima(g, x, window)


@op
def to_maxima(xp: XP, v: Array, x: Array, window: Window) -> Array:
    """y = 0, with v[p] added at the first largest x[p + k]"""
    return xp.to_maxima(v, x, window)


@to_maxima.gradient("v")
def _(xp: XP, g: Array, x: Array, window: Window) -> Array:
    """dv[p] = g at the first largest x[p + k]"""
    return xp.at_maxima(g, x, window)


@op
def at_maxima(xp: XP, v: Array, x: Array, window: Window) -> Array:
    """y[p] = v at the first largest x[p + k]"""
    return xp.at_maxima(v, x, window)


@at_maxima.gradient("v")
def _(xp: XP, g: Array, x: Array, window: Window) -> Array:
    """dv = 0, with g[p] added at the first largest x[p + k]"""
    return xp.to_maxima(g, x, window)
