"""What drawing from a list of weights needs."""

from minigrad.backend.vocabulary import Array
from minigrad.ops.definition import XP, op


@op
def running_weight(xp: XP, x: Array) -> Array:
    """yᵢ = x₀ + … + xᵢ, rounded after each addition"""
    # `cumsum` is more accurate. But over thousands of weights PyTorch's drift exceeds a weight, and decides the draw.
    return x.cumsum(axis=-1, dtype=x.dtype)
