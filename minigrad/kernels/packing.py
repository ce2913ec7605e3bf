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
from minigrad.backend.vocabulary import Array, Vocabulary
from minigrad.kernels.cuda.eager import Updater
from minigrad.kernels.kernel import Kernel

SMALL = 1 << 13  # parameters of up to this many elements share a pack
MOST_MEMBERS = 64
BLOCK = 1 << 15
FLUSH_EVERY = 256


def _update(xp: Vocabulary, rule: Callable[..., Array], count: int, kinds: int, *rest: Any) -> tuple[()]:
    """`rest` is so many parameters, their gradients, so many kinds of state, the rates, and the rule's settings."""
    parameters, grads, state = rest[:count], rest[count : 2 * count], rest[2 * count : 2 * count + kinds]
    rates, weight_decay, *settings = rest[2 * count + kinds :]

    def flat(arrays: Sequence[Array]) -> Array:
        return xp.concatenate(arrays, None) if count > 1 else arrays[0].ravel()

    change = rule(xp, flat(parameters) if weight_decay else None, flat(grads), state, rates, weight_decay, *settings)
    for parameter, end in zip(parameters, accumulate(parameter.size for parameter in parameters), strict=True):
        target = parameter.ravel() if parameter.flags.c_contiguous else parameter
        target -= change[end - target.size : end].reshape(target.shape)
    return ()


_UPDATE = Kernel(_update)
_UPDATE_ON_GPU = Updater(_update, _UPDATE._interpret)


class Pack:
    """The optimizer state of parameters of one dtype and device, each kind of state in one flat array."""

    def __init__(self, parameters: list[Array], kinds_of_state: int) -> None:
        self.parameters, self.xp, dtype = parameters, vocabulary_of(parameters[0]), parameters[0].dtype
        self.starts = [0, *accumulate(parameter.size for parameter in parameters)]
        self.state = [self.xp.zeros(self.starts[-1], dtype) for _ in range(kinds_of_state)]
        self.rates, self.updates = np.zeros(3, np.promote_types(dtype, np.float32)), 0
        is_large = len(parameters) == 1 and self.starts[-1] > BLOCK and parameters[0].flags.c_contiguous
        self.blocks = (
            [slice(i, i + BLOCK) for i in range(0, self.starts[-1], BLOCK)] if is_large and self.xp is CPU else []
        )

    def parts(self, flat: Array) -> list[Array]:
        """Views of a flat array, one for each parameter and in its shape."""
        return [
            flat[a:b].reshape(each.shape) for (a, b), each in zip(pairwise(self.starts), self.parameters, strict=True)
        ]

    def update(self, rule: Callable[..., Array], grads: list[Array], rates: Any, *settings: Any) -> None:
        """Subtract `rule(xp, p, g, state, rates, *settings)` from the parameters.

        The three `rates` may change on every step. They travel in an array, so that native code is not tied to them.
        """
        xp, state = self.xp, self.state
        if xp is not CPU:
            _UPDATE_ON_GPU(xp, rule, len(grads), len(state), *self.parameters, *grads, *state, rates, *settings)
            return
        self.rates[0], self.rates[1], self.rates[2] = rates
        rates = self.rates
        if self.blocks:
            p, g = self.parameters[0].ravel(), grads[0].ravel()
            for block in self.blocks:
                _UPDATE.call(
                    xp, rule, 1, len(state), p[block], g[block], *[kind[block] for kind in state], rates, *settings
                )
        else:
            _UPDATE.call(xp, rule, len(grads), len(state), *self.parameters, *grads, *state, rates, *settings)
        self.updates += 1
        if self.updates % FLUSH_EVERY == 0:
            self._flush_denormals()

    def _flush_denormals(self) -> None:
        """The state of a dead unit decays into the denormal numbers and sticks there, and many CPUs crawl on those."""
        for kind in self.state:
            if kind.itemsize > 2:
                kind[np.abs(kind) < np.finfo(kind.dtype).tiny] = 0
