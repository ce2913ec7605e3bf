"""The optimizers' mathematics. Each function advances its state in place and returns the step to subtract.

They work element by element, so `p` and `g` may be part of one parameter or many parameters end to end.
`p` is read only for weight decay, and is None without it. `rates` are the numbers that change from step to step.
"""

from collections.abc import Sequence

from minigrad.backend.vocabulary import Array
from minigrad.ops.definition import XP


def _descent(p: Array, g: Array, weight_decay: float, maximize: bool) -> Array:
    """The gradient of what is to be made small: the loss, or its negative, plus ½ · weight_decay · p²."""
    g = -g if maximize else g
    return g + weight_decay * p if weight_decay else g


def sgd(
    xp: XP, p: Array, g: Array, state: Sequence[Array], rates: Array,
    weight_decay: float, dampening: float, nesterov: bool, maximize: bool,
) -> Array:  # fmt: skip
    """v ← momentum · v + (1 − dampening) · g;  p ← p − lr · v"""
    lr, momentum = rates[0], rates[1]
    g = _descent(p, g, weight_decay, maximize)
    for velocity in state:  # there is none without momentum
        velocity *= momentum
        velocity += (1 - dampening) * g if dampening else g
        g = g + momentum * velocity if nesterov else velocity
    return lr * g


def adam_rates(step: float, lr: float, beta1: float, beta2: float, eps: float) -> tuple[float, float, float]:
    """m and v start at 0, so early on they are too small by 1 − βᵗ. Scaling lr and ε makes up for that."""
    unbias = (1 - beta2**step) ** 0.5
    return lr, lr * unbias / (1 - beta1**step), eps * unbias


def adam(
    xp: XP, p: Array, g: Array, state: Sequence[Array], rates: Array,
    weight_decay: float, beta1: float, beta2: float, decoupled: bool, maximize: bool,
) -> Array:  # fmt: skip
    """m ← β₁m + (1 − β₁)g;  v ← β₂v + (1 − β₂)g²;  p ← p − lr · m / (√v + ε)"""
    lr, scaled_lr, scaled_eps = rates[0], rates[1], rates[2]
    g = _descent(p, g, 0 if decoupled else weight_decay, maximize)
    m, v = state[0], state[1]
    m += (1 - beta1) * (g - m)
    v *= beta2
    v += (1 - beta2) * g * g
    if len(state) == 3:  # AMSGrad divides by the largest v so far
        v = state[2][...] = xp.maximum(state[2], v)
    change = scaled_lr * m / (xp.sqrt(v) + scaled_eps)
    return change + lr * (weight_decay * p) if weight_decay and decoupled else change


def rmsprop(
    xp: XP, p: Array, g: Array, state: Sequence[Array], rates: Array,
    weight_decay: float, alpha: float, centered: bool, maximize: bool,
) -> Array:  # fmt: skip
    """v ← αv + (1 − α)g²;  p ← p − lr · g / (√v + ε)"""
    lr, momentum, eps = rates[0], rates[1], rates[2]
    g, (v, *others) = _descent(p, g, weight_decay, maximize), state
    v *= alpha
    v += (1 - alpha) * g * g
    if centered:  # the variance takes the place of the mean square
        m = others.pop()
        m += (1 - alpha) * (g - m)
        v = v - m * m
    g = g / (xp.sqrt(v) + eps)
    for velocity in others:  # there is none without momentum
        velocity *= momentum
        velocity += g
        g = velocity
    return lr * g


def adagrad(
    xp: XP, p: Array, g: Array, state: Sequence[Array], rates: Array, weight_decay: float, maximize: bool
) -> Array:
    """s ← s + g²;  p ← p − lr · g / (√s + ε)"""
    lr, eps = rates[0], rates[1]
    g, s = _descent(p, g, weight_decay, maximize), state[0]
    s += g * g
    return lr * g / (xp.sqrt(s) + eps)


def adadelta(
    xp: XP, p: Array, g: Array, state: Sequence[Array], rates: Array, weight_decay: float, rho: float, maximize: bool
) -> Array:
    """v ← ρv + (1 − ρ)g²;  Δ = g · √(u + ε) / √(v + ε);  u ← ρu + (1 − ρ)Δ²;  p ← p − lr · Δ"""
    lr, eps = rates[0], rates[1]
    g, (v, u) = _descent(p, g, weight_decay, maximize), state
    v *= rho
    v += (1 - rho) * g * g
    delta = xp.sqrt(u + eps) / xp.sqrt(v + eps) * g
    u *= rho
    u += (1 - rho) * delta * delta
    return lr * delta
