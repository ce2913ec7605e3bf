"""Losses. Each compares predictions x with targets t, and `reduction` is "mean", "sum" or "none".

The formulas are those of the mean of n terms. For a sum n is 1, and with "none" there is no Σ either.
"""

import math

from minigrad.backend.vocabulary import Array, Shape
from minigrad.ops.activations import log_sigmoid
from minigrad.ops.definition import XP, op


def _reduce(xp: XP, losses: Array, reduction: str) -> Array:
    if reduction == "none":
        return losses
    return (xp.mean if reduction == "mean" else xp.sum)(losses, tuple(range(losses.ndim)), False)


def _each(g: Array, terms: Array, reduction: str) -> Array:
    """The gradient that arrives at each term of the loss."""
    return g / math.prod(terms.shape) if reduction == "mean" else g


@op
def mse_loss(xp: XP, x: Array, t: Array, reduction: str) -> Array:
    """y = Σ (x − t)² / n"""
    error = x - t
    return _reduce(xp, error * error, reduction)


@mse_loss.gradient("x")
def _(xp: XP, g: Array, x: Array, t: Array, reduction: str) -> Array:
    """dx = 2g · (x − t) / n"""
    return (x - t) * (2 * _each(g, x, reduction))


@mse_loss.gradient("t")
def _(xp: XP, g: Array, x: Array, t: Array, reduction: str) -> Array:
    """dt = 2g · (t − x) / n"""
    return (t - x) * (2 * _each(g, x, reduction))


@op
def smooth_l1_loss(xp: XP, x: Array, t: Array, beta: float, reduction: str) -> Array:
    """y = Σ ((x − t)² / 2β where |x − t| < β, |x − t| − β / 2 elsewhere) / n"""
    distance = xp.abs(x - t)
    return _reduce(xp, xp.where(distance < beta, 0.5 * distance * distance / beta, distance - 0.5 * beta), reduction)


def _clipped_slope(xp: XP, error: Array, beta: float) -> Array:
    return xp.where(xp.abs(error) >= beta, xp.sign(error), error / beta)


@smooth_l1_loss.gradient("x")
def _(xp: XP, g: Array, x: Array, t: Array, beta: float, reduction: str) -> Array:
    """dx = g · clamp((x − t) / β, −1, 1) / n"""
    return _clipped_slope(xp, x - t, beta) * _each(g, x, reduction)


@smooth_l1_loss.gradient("t")
def _(xp: XP, g: Array, x: Array, t: Array, beta: float, reduction: str) -> Array:
    """dt = g · clamp((t − x) / β, −1, 1) / n"""
    return _clipped_slope(xp, t - x, beta) * _each(g, x, reduction)


@op
def nll_loss(xp: XP, x: Array, labels: Array, reduction: str) -> Array:
    """y = −Σ x[i, labelᵢ] / n"""
    picked = xp.pick(x, labels)
    return -picked if reduction == "none" else 0 - _reduce(xp, picked, reduction)  # a perfect fit prints 0, not −0


@nll_loss.gradient("x")
def _(xp: XP, g: Array, labels: Array, x_shape: Shape, reduction: str) -> Array:
    """dx = 0, with −g / n at [i, labelᵢ]"""
    return xp.place(-_each(g, labels, reduction), labels, x_shape)


def _counted(xp: XP, total: Array, kept: Array, reduction: str) -> Array:
    return total / xp.sum(xp.mask(xp.ones_like(total), kept), (0,), False) if reduction == "mean" else total


# For `ignore_index`. It is apart from `nll_loss`, so that the usual case neither builds a mask nor counts it.
@op
def nll_loss_of_kept(xp: XP, x: Array, labels: Array, kept: Array, reduction: str) -> Array:
    """y = −Σ x[i, labelᵢ] / n, over the n rows that are kept"""
    terms = xp.mask(-xp.pick(x, labels), kept)
    return terms if reduction == "none" else _counted(xp, 0 + xp.sum(terms, (0,), False), kept, reduction)


@nll_loss_of_kept.gradient("x")
def _(xp: XP, g: Array, labels: Array, kept: Array, x_shape: Shape, reduction: str) -> Array:
    """dx = 0, with −g / n at [i, labelᵢ] in the rows that are kept"""
    return xp.place(xp.mask(-_counted(xp, g, kept, reduction), kept), labels, x_shape)


@op
def binary_cross_entropy(xp: XP, x: Array, t: Array, reduction: str) -> Array:
    """y = −Σ (t · log(x) + (1 − t) · log(1 − x)) / n, with each logarithm at least −100"""
    return _reduce(xp, (t - 1) * xp.maximum(xp.log1p(-x), -100) - t * xp.maximum(xp.log(x), -100), reduction)


@binary_cross_entropy.gradient("x")
def _(xp: XP, g: Array, x: Array, t: Array, reduction: str) -> Array:
    """dx = g · (x − t) / (x · (1 − x)) / n, with x · (1 − x) at least 1e-12"""
    return _each(g, x, reduction) * (x - t) / xp.maximum(x * (1 - x), 1e-12)


@binary_cross_entropy.gradient("t")
def _(xp: XP, g: Array, x: Array, reduction: str) -> Array:
    """dt = g · (log(1 − x) − log(x)) / n"""
    return _each(g, x, reduction) * (xp.log1p(-x) - xp.log(x))


@op
def binary_cross_entropy_with_logits(xp: XP, x: Array, t: Array, reduction: str) -> Array:
    """y = Σ ((1 − t) · x − log σ(x)) / n"""
    return _reduce(xp, (1 - t) * x - log_sigmoid.forward(xp, x), reduction)


@binary_cross_entropy_with_logits.gradient("x")
def _(xp: XP, g: Array, x: Array, t: Array, reduction: str) -> Array:
    """dx = g · (σ(x) − t) / n"""
    return (xp.sigmoid(x) - t) * _each(g, x, reduction)


@binary_cross_entropy_with_logits.gradient("t")
def _(xp: XP, g: Array, x: Array, reduction: str) -> Array:
    """dt = −g · x / n"""
    return -x * _each(g, x, reduction)
