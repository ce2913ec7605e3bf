"""A choice of one among several."""

import math
from collections.abc import Sequence
from functools import cached_property

from minigrad.backend import dtypes
from minigrad.core.functions.arguments import array_of
from minigrad.core.functions.joining import broadcast_tensors
from minigrad.core.functions.sampling import multinomial
from minigrad.core.grad_mode import enable_grad
from minigrad.core.tensor import Tensor
from minigrad.distributions import constraints
from minigrad.distributions.distribution import Distribution, off_the_ends


class Categorical(Distribution):
    """A position along the last dimension, in proportion to `probs`, or to exp(`logits`).

    >>> policy = Categorical(minigrad.tensor([0.0, 1.0, 3.0]))
    >>> policy.log_prob(minigrad.tensor(2)).exp()
    tensor(0.7500)
    """

    arg_constraints = {"probs": constraints.simplex, "logits": constraints.real_vector}

    def __init__(
        self, probs: Tensor | None = None, logits: Tensor | None = None, validate_args: bool | None = None
    ) -> None:
        self._require_one(probs, logits)
        shape = array_of("Categorical", logits if probs is None else probs).shape
        if not shape:
            raise ValueError("Categorical: the parameter needs a last dimension, with an element for each choice")
        if probs is not None:
            self.probs = probs / probs.sum(-1, keepdim=True)
        if logits is not None:
            self.logits = logits - logits.logsumexp(-1, keepdim=True)
        self._num_events = shape[-1]
        super().__init__(shape[:-1], validate_args=validate_args)

    @cached_property
    def probs(self) -> Tensor:
        with enable_grad():  # it is kept, and may be first asked for under no_grad
            return self.logits.softmax(-1)

    @cached_property
    def logits(self) -> Tensor:
        with enable_grad():
            return off_the_ends(self.probs).log()

    @property
    def support(self) -> constraints.Constraint:
        return constraints.integer_interval(0, self._num_events - 1)

    @property
    def mean(self) -> Tensor:
        """NaN: the choices are names, and not amounts."""
        return self.probs.new_full(self.batch_shape, math.nan)

    variance = mean

    @property
    def mode(self) -> Tensor:
        return self.probs.argmax(-1)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        shape = self._extended_shape(sample_shape)
        return multinomial(self.probs.reshape(-1, self._num_events), math.prod(sample_shape), True).T.reshape(shape)

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        choices, logits = broadcast_tensors(value.long().unsqueeze(-1), self.logits)
        return logits.gather(-1, choices[..., :1]).squeeze(-1)

    def entropy(self) -> Tensor:
        finite = self.logits.clamp(min=dtypes.finfo(self.logits.dtype).min)  # 0 · log 0 counts as 0
        return -(self.probs * finite).sum(-1)
