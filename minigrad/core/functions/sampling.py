"""Drawing positions in proportion to their weights."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from minigrad.backend import dtypes
from minigrad.core.functions.comparison import holds
from minigrad.core.functions.creation import zeros_like
from minigrad.core.functions.promotion import require_floating, widened
from minigrad.core.functions.random import Generator, exponential_, rand
from minigrad.core.functions.searching import searchsorted
from minigrad.core.variable import apply
from minigrad.ops import sampling

if TYPE_CHECKING:
    from minigrad.core.tensor import Tensor


def multinomial(
    input: Tensor, num_samples: int, replacement: bool = False, *, generator: Generator | None = None
) -> Tensor:
    """Positions, drawn in proportion to the weights in a vector or in each row of a matrix.

    >>> minigrad.multinomial(minigrad.tensor([[0.0, 5.0], [0.1, 0.0]]), 1)
    tensor([[1],
            [0]])
    """
    require_floating("multinomial", input)
    weights, shape = input.detach(), input._array.shape
    if len(shape) not in (1, 2) or not shape[-1]:
        raise RuntimeError(f"multinomial: expected a vector or a matrix of weights, not shape {shape}")
    if num_samples <= 0 or (num_samples > shape[-1] and not replacement):
        hint = " without replacement. Pass replacement=True." if num_samples > 0 else ""
        raise RuntimeError(f"multinomial: cannot sample {num_samples} of {shape[-1]} positions{hint}")
    if not holds((weights >= 0) & (weights < math.inf)):
        raise RuntimeError(
            "multinomial: probability tensor contains either `inf`, `nan` or element < 0. Apply softmax to scores "
            "first; NaN means that training diverged."
        )
    if not holds((weights > 0).any(-1)):
        raise RuntimeError("multinomial: invalid multinomial distribution: all the weights of a row are 0")
    if replacement and num_samples > 1:  # the weights lie end to end, and a uniform point falls on one of them
        ends = apply(sampling.running_weight, widened(weights))
        points = rand(*shape[:-1], num_samples, generator=generator, dtype=dtypes.float64, device=input.device)
        return searchsorted(ends / ends[..., -1:], points)
    # A race: each position takes an exponential time, the shorter the larger its weight.
    speeds = weights / exponential_(zeros_like(weights), generator=generator)
    return speeds.argmax(-1, keepdim=True) if num_samples == 1 else speeds.topk(num_samples).indices
