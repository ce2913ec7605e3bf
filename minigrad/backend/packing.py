"""Run an optimizer's update over many parameters in few, cache-sized passes.

A NumPy call costs about as much as a thousand elements, so small parameters are laid end to end and updated
together. Large ones are cut into blocks, so that the update's temporaries never leave the cache.
The parameters themselves stay where they are: whatever shares memory with them keeps doing so.
"""

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from minigrad.backend.cpu import CPU
from minigrad.backend.devices import vocabulary_of
from minigrad.backend.vocabulary import Array

SMALL = 1 << 14  # parameters of up to this many elements share a pack
BLOCK = 1 << 15
FLUSH_EVERY = 256


class Pack:
    """The optimizer state of parameters of one dtype and device, each kind of state in one flat array."""

    def __init__(self, parameters: Sequence[Array], kinds_of_state: int) -> None:
        self.xp, dtype = vocabulary_of(parameters[0]), parameters[0].dtype
        self.shapes = [parameter.shape for parameter in parameters]
        self.starts = [0, *accumulate(parameter.size for parameter in parameters)]
        self.state = [self.xp.zeros(self.starts[-1], dtype) for _ in range(kinds_of_state)]
        self.updates = 0
        if len(parameters) > 1:
            self.scratch = self.xp.empty(self.starts[-1], dtype)
            self.scratch_parts = self.parts(self.scratch)

    def parts(self, flat: Array) -> list[Array]:
        """Views of a flat array, one for each parameter and in its shape."""
        return [flat[a:b].reshape(shape) for (a, b), shape in zip(pairwise(self.starts), self.shapes, strict=True)]

    def update(
        self, rule: Callable[..., Array], parameters: list[Array], grads: list[Array], decays: bool, *settings: Any
    ) -> None:
        """Subtract `rule(xp, p, g, state, *settings)` from the parameters. The rule gets p only if it `decays` it."""
        xp = self.xp
        if len(parameters) > 1:
            p = xp.concatenate(parameters, None) if decays else None
            self.scratch[...] = rule(xp, p, xp.concatenate(grads, None), self.state, *settings)
            for parameter, change in zip(parameters, self.scratch_parts, strict=True):
                parameter -= change
        else:
            self._update_in_blocks(rule, parameters[0], grads[0].ravel(), settings)
        self.updates += 1
        if self.updates % FLUSH_EVERY == 0 and xp is CPU:
            self._flush_denormals()

    def _update_in_blocks(self, rule: Callable[..., Array], parameter: Array, g: Array, settings: Any) -> None:
        p = parameter.ravel()
        size = BLOCK if self.xp is CPU else max(p.size, 1)
        for start in range(0, p.size, size):
            block = slice(start, start + size)
            part = p[block]
            part -= rule(self.xp, part, g[block], [kind[block] for kind in self.state], *settings)
        if not parameter.flags.c_contiguous:  # then `ravel` made a copy
            parameter[...] = p.reshape(parameter.shape)

    def _flush_denormals(self) -> None:
        """The state of a dead unit decays into the denormal numbers and sticks there, and many CPUs crawl on those."""
        for kind in self.state:
            if kind.itemsize > 2:
                kind[np.abs(kind) < np.finfo(kind.dtype).tiny] = 0
