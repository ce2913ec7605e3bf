"""Operations that combine the elements along some axes."""

from minigrad.backend.vocabulary import Array, Axes, Shape, count, kept_shape
from minigrad.ops.definition import XP, op


def _kept(xp: XP, reduced: Array, shape: Shape, axes: Axes) -> Array:
    """Give a reduction's result its axes back, with length 1, so that it broadcasts against the input."""
    return xp.reshape(reduced, kept_shape(shape, axes))


@op
def sum(xp: XP, x: Array, axes: Axes, keepdims: bool) -> Array:
    """y = Σ x"""
    return xp.sum(x, axes, keepdims)


@sum.gradient("x")
def _(xp: XP, g: Array, x_shape: Shape, axes: Axes) -> Array:
    """dx = g, for every element"""
    return xp.broadcast_to(_kept(xp, g, x_shape, axes), x_shape)


@op
def mean(xp: XP, x: Array, axes: Axes, keepdims: bool) -> Array:
    """y = Σ x / n"""
    return xp.mean(x, axes, keepdims)


@mean.gradient("x")
def _(xp: XP, g: Array, x_shape: Shape, axes: Axes) -> Array:
    """dx = g / n, for every element"""
    return xp.broadcast_to(_kept(xp, g / (count(x_shape, axes) or 1), x_shape, axes), x_shape)


def _deviations(xp: XP, x: Array, axes: Axes) -> Array:
    rough = x - xp.mean(x, axes, True)
    return rough - xp.mean(rough, axes, True)  # takes out the rounding error of the first mean


def _degrees_of_freedom(shape: Shape, axes: Axes, correction: float) -> float:
    return max(count(shape, axes) - correction, 0)


@op
def var(xp: XP, x: Array, axes: Axes, keepdims: bool, correction: float) -> Array:
    """y = Σ (x − mean)² / (n − correction)"""
    d = _deviations(xp, x, axes)
    return xp.sum(d * d, axes, keepdims) / _degrees_of_freedom(x.shape, axes, correction)


@var.gradient("x")
def _(xp: XP, g: Array, x: Array, axes: Axes, correction: float) -> Array:
    """dx = 2g · (x − mean) / (n − correction)"""
    return 2 * _kept(xp, g, x.shape, axes) * _deviations(xp, x, axes) / _degrees_of_freedom(x.shape, axes, correction)


@op
def standardize(xp: XP, x: Array, axes: Axes, eps: float) -> Array:
    """y = (x − mean) / σ, with σ = √(variance + ε)"""
    d = _deviations(xp, x, axes)
    return d * (1 / xp.sqrt(xp.mean(d * d, axes, True) + eps))


@standardize.gradient("x")
def _(xp: XP, g: Array, x: Array, axes: Axes, eps: float) -> Array:
    """dx = (g − mean(g) − y · mean(g · y)) / σ"""
    d = _deviations(xp, x, axes)  # y is not saved, which leaves the next layer free to edit it in place
    variance = xp.mean(d * d, axes, True) + eps
    return (g - xp.mean(g, axes, True) - d * (xp.mean(g * d, axes, True) / variance)) * (1 / xp.sqrt(variance))


@op
def amax(xp: XP, x: Array, axes: Axes, keepdims: bool) -> Array:
    """y = max x"""
    return xp.max(x, axes, keepdims)


@op
def amin(xp: XP, x: Array, axes: Axes, keepdims: bool) -> Array:
    """y = min x"""
    return xp.min(x, axes, keepdims)


@amax.gradient("x")
@amin.gradient("x")
def _(xp: XP, g: Array, x: Array, y: Array, axes: Axes) -> Array:
    """dx = g, shared equally among the elements that equal y"""
    winners = xp.mask(xp.ones_like(x), (x == _kept(xp, y, x.shape, axes)) | (x != x))
    return _kept(xp, g, x.shape, axes) / xp.sum(winners, axes, True) * winners


@op
def logsumexp(xp: XP, x: Array, axes: Axes, keepdims: bool) -> Array:
    """y = log Σ eˣ"""
    top = xp.max(x, axes, True)
    top = xp.mask(top, xp.isfinite(top))  # ∞ − ∞ would be NaN
    y = xp.log(xp.sum(xp.exp(x - top), axes, keepdims))
    return y + xp.reshape(top, y.shape)


@logsumexp.gradient("x")
def _(xp: XP, g: Array, x: Array, y: Array, axes: Axes) -> Array:
    """dx = g · exp(x − y)"""
    return _kept(xp, g, x.shape, axes) * xp.exp(x - _kept(xp, y, x.shape, axes))


@op
def cumsum(xp: XP, x: Array, axis: int) -> Array:
    """yᵢ = x₀ + … + xᵢ"""
    return xp.cumsum(x, axis)


@cumsum.gradient("x")
def _(xp: XP, g: Array, axis: int) -> Array:
    """dxᵢ = gᵢ + … + gₙ"""
    return xp.flip(xp.cumsum(xp.flip(g, (axis,)), axis), (axis,))


@op
def any(xp: XP, x: Array, axes: Axes, keepdims: bool) -> Array:
    """y = (some x is true)"""
    return xp.any(x, axes, keepdims)


@op
def all(xp: XP, x: Array, axes: Axes, keepdims: bool) -> Array:
    """y = (every x is true)"""
    return xp.all(x, axes, keepdims)


@op
def argmax(xp: XP, x: Array, axis: int, keepdims: bool) -> Array:
    """y = the position of the first largest x"""
    return xp.argmax(x, axis, keepdims)


@op
def argmin(xp: XP, x: Array, axis: int, keepdims: bool) -> Array:
    """y = the position of the first smallest x"""
    return xp.argmin(x, axis, keepdims)


@op
def argsort(xp: XP, x: Array, axis: int) -> Array:
    """y = the positions of x from smallest to largest"""
    return xp.argsort(x, axis)
