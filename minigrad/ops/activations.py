"""The non-linear functions between layers."""

import math

from minigrad.backend.vocabulary import Array, Axes
from minigrad.ops.definition import XP, elementwise, op

_GELU_SCALE, _GELU_CUBIC = math.sqrt(2 / math.pi), 0.044715


@elementwise
def relu(xp: XP, x: Array) -> Array:
    """y = max(x, 0)"""
    return xp.rectify(x)


@relu.gradient("x")
def _(xp: XP, g: Array, y: Array) -> Array:
    """dx = g where y > 0"""
    return xp.mask(g, y)


@elementwise
def leaky_relu(xp: XP, x: Array, slope: float) -> Array:
    """y = x where x > 0, slope · x elsewhere"""
    return xp.where(x > 0, x, x * slope)


@leaky_relu.gradient("x")
def _(xp: XP, g: Array, x: Array, slope: float) -> Array:
    """dx = g where x > 0, slope · g elsewhere"""
    return g * xp.where(x > 0, xp.sign(x), slope)  # sign(x) is 1, and gives a second derivative, which is 0


@leaky_relu.gradient("slope")
def _(xp: XP, g: Array, x: Array) -> Array:
    """dslope = g · x where x ≤ 0"""
    return xp.mask(g * x, ~(x > 0))


@elementwise
def hardtanh(xp: XP, x: Array, low: float, high: float) -> Array:
    """y = min(max(x, low), high)"""
    return xp.minimum(xp.maximum(x, low), high)


@hardtanh.gradient("x")
def _(xp: XP, g: Array, x: Array, low: float, high: float) -> Array:
    """dx = g where low < x < high"""
    return xp.mask(g, (x > low) & (x < high))


@elementwise
def elu(xp: XP, x: Array, alpha: float) -> Array:
    """y = x where x > 0, α · (eˣ − 1) elsewhere"""
    return xp.where(x > 0, x, alpha * xp.expm1(x))


@elu.gradient("x")
def _(xp: XP, g: Array, x: Array, alpha: float) -> Array:
    """dx = g where x > 0, g · α · eˣ elsewhere"""
    return xp.where(x > 0, g, g * alpha * xp.exp(xp.mask(x, x <= 0)))


@elementwise
def sigmoid(xp: XP, x: Array) -> Array:
    """y = 1 / (1 + e⁻ˣ)"""
    return xp.sigmoid(x)


@sigmoid.gradient("x")
def _(xp: XP, g: Array, y: Array) -> Array:
    """dx = g · y · (1 − y)"""
    return g * (1 - y) * y


@op
def log_sigmoid(xp: XP, x: Array) -> Array:
    """y = log σ(x) = min(x, 0) − log(1 + e^−|x|)"""
    return xp.minimum(x, 0) - xp.log1p(xp.exp(-xp.abs(x)))


@log_sigmoid.gradient("x")
def _(xp: XP, g: Array, x: Array) -> Array:
    """dx = g · σ(−x)"""
    return g * xp.sigmoid(-x)


@elementwise
def silu(xp: XP, x: Array) -> Array:
    """y = x · σ(x)"""
    return x * xp.sigmoid(x)


@silu.gradient("x")
def _(xp: XP, g: Array, x: Array) -> Array:
    """dx = g · σ(x) · (1 + x · (1 − σ(x)))"""
    s = xp.sigmoid(x)
    return g * s * (1 + x * (1 - s))


@elementwise
def softplus(xp: XP, x: Array, beta: float, threshold: float) -> Array:
    """y = log(1 + exp(βx)) / β, and x where βx is over the threshold"""
    return xp.where(beta * x > threshold, x, -log_sigmoid.forward(xp, -beta * x) / beta)


@softplus.gradient("x")
def _(xp: XP, g: Array, x: Array, beta: float, threshold: float) -> Array:
    """dx = g · σ(βx), and g where βx is over the threshold"""
    return xp.where(beta * x > threshold, g, g * xp.sigmoid(beta * x))


def _normal_cdf(xp: XP, x: Array) -> Array:
    return 0.5 * (1 + xp.erf(x * math.sqrt(0.5)))


@elementwise
def gelu(xp: XP, x: Array) -> Array:
    """y = x · Φ(x), with Φ the standard normal distribution"""
    return x * _normal_cdf(xp, x)


@gelu.gradient("x")
def _(xp: XP, g: Array, x: Array) -> Array:
    """dx = g · (Φ(x) + x · Φ′(x))"""
    return g * (_normal_cdf(xp, x) + x * xp.exp(-0.5 * x * x) / math.sqrt(2 * math.pi))


def _gelu_gate(xp: XP, x: Array) -> Array:
    return xp.tanh(_GELU_SCALE * (x + _GELU_CUBIC * x * x * x))


@elementwise
def gelu_tanh(xp: XP, x: Array) -> Array:
    """y = x · (1 + t) / 2, with t = tanh(√(2/π) · (x + 0.044715 x³))"""
    return 0.5 * x * (1 + _gelu_gate(xp, x))


@gelu_tanh.gradient("x")
def _(xp: XP, g: Array, x: Array) -> Array:
    """dx = g · (1 + t + x · t′) / 2"""
    t = _gelu_gate(xp, x)
    return 0.5 * g * (1 + t + x * (1 - t * t) * _GELU_SCALE * (1 + 3 * _GELU_CUBIC * x * x))


@elementwise
def dropout(xp: XP, x: Array, kept: Array) -> Array:
    """y = x · kept, where `kept` is 0 for a dropped element and 1 / (1 − p) for the others"""
    return x * kept


@dropout.gradient("x")
def _(xp: XP, g: Array, kept: Array) -> Array:
    """dx = g · kept"""
    return g * kept


@op
def softmax(xp: XP, x: Array, axes: Axes) -> Array:
    """y = eˣ / Σ eˣ"""
    e = xp.exp(x - xp.max(x, axes, True))  # the shift cancels, and keeps exp from overflowing
    return e / xp.sum(e, axes, True)


@softmax.gradient("x")
def _(xp: XP, g: Array, y: Array, axes: Axes) -> Array:
    """dx = y · (g − Σ g · y)"""
    return y * (g - xp.sum(g * y, axes, True))


@op
def log_softmax(xp: XP, x: Array, axes: Axes) -> Array:
    """y = x − log Σ eˣ"""
    shifted = x - xp.max(x, axes, True)
    return shifted - xp.log(xp.sum(xp.exp(shifted), axes, True))


@log_softmax.gradient("x")
def _(xp: XP, g: Array, y: Array, axes: Axes) -> Array:
    """dx = g − eʸ · Σ g"""
    return g - xp.exp(y) * xp.sum(g, axes, True)
