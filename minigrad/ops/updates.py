"""The optimizers' mathematics. Each function advances its state in place and returns the step to subtract.

They work element by element, so `p` and `g` may be part of one parameter or many parameters end to end.
`p` is read only for weight decay, and is None without it.
"""

import math

from minigrad.backend.vocabulary import Array
from minigrad.ops.definition import XP


def sgd(
    xp: XP, p: Array, g: Array, state: list[Array],
    first: bool, lr: float, momentum: float, dampening: float, weight_decay: float, nesterov: bool, maximize: bool,
) -> Array:  # fmt: skip
    """v ← momentum · v + g;  p ← p − lr · v"""
    if maximize:
        g = -g
    if weight_decay:
        g = g + weight_decay * p
    if momentum:
        (velocity,) = state
        velocity *= momentum
        velocity += (1 - dampening) * g if dampening and not first else g
        g = g + momentum * velocity if nesterov else velocity
    return lr * g


def adam(
    xp: XP, p: Array, g: Array, state: list[Array],
    step: float, lr: float, beta1: float, beta2: float, eps: float, weight_decay: float, decoupled: bool, maximize: bool,
) -> Array:  # fmt: skip
    """m ← β₁m + (1 − β₁)g;  v ← β₂v + (1 − β₂)g²;  p ← p − lr · m̂ / (√v̂ + ε), where ˆ undoes the bias toward 0"""
    if maximize:
        g = -g
    if weight_decay and not decoupled:
        g = g + weight_decay * p
    m, v = state[0], state[1]
    m += (1 - beta1) * (g - m)
    v *= beta2
    v += (1 - beta2) * g * g
    if len(state) == 3:  # AMSGrad divides by the largest v so far
        v = state[2][...] = xp.maximum(state[2], v)
    unbias = math.sqrt(1 - beta2**step)
    change = lr * unbias / (1 - beta1**step) * m / (xp.sqrt(v) + eps * unbias)
    return change + lr * weight_decay * p if weight_decay and decoupled else change
