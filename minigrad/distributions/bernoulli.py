"""A coin toss."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from minigrad.core.functions.joining import broadcast_tensors
from minigrad.core.functions.random import bernoulli
from minigrad.core.grad_mode import enable_grad, no_grad
from minigrad.core.tensor import Tensor
from minigrad.distributions import constraints
from minigrad.distributions.distribution import Distribution, broadcast_all, off_the_ends
from minigrad.nn.functional import binary_cross_entropy_with_logits


class Bernoulli(Distribution):
    """1 with probability `probs`, which is sigmoid(`logits`), and otherwise 0.

    >>> Bernoulli(logits=minigrad.zeros(1)).entropy()
    tensor([0.6931])
    """

    arg_constraints = {"probs": constraints.unit_interval, "logits": constraints.real}
    support = constraints.boolean

    def __init__(self, probs: Any = None, logits: Any = None, validate_args: bool | None = None) -> None:
        self._require_one(probs, logits)
        (given,) = broadcast_all(logits if probs is None else probs)
        setattr(self, "logits" if probs is None else "probs", given)
        super().__init__(given.shape, validate_args=validate_args)

    @cached_property
    def probs(self) -> Tensor:
        with enable_grad():  # it is kept, and may be first asked for by `sample`
            return self.logits.sigmoid()

    @cached_property
    def logits(self) -> Tensor:
        with enable_grad():
            probs = off_the_ends(self.probs)
            return probs.log() - (-probs).log1p()

    @property
    def mean(self) -> Tensor:
        return self.probs

    @property
    def mode(self) -> Tensor:
        return (self.probs > 0.5).to(self.probs.dtype).masked_fill(self.probs == 0.5, math.nan)

    @property
    def variance(self) -> Tensor:
        return self.probs * (1 - self.probs)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        with no_grad():
            return bernoulli(self.probs.expand(self._extended_shape(sample_shape)))

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        logits, value = broadcast_tensors(self.logits, value)
        return -binary_cross_entropy_with_logits(logits, value, reduction="none")

    def entropy(self) -> Tensor:
        return binary_cross_entropy_with_logits(self.logits, self.probs, reduction="none")
