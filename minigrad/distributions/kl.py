"""The Kullback–Leibler divergence, for the pairs of distributions where it has a formula."""

import math
from collections.abc import Callable
from itertools import product
from typing import Any

from minigrad.core.tensor import Tensor
from minigrad.distributions.bernoulli import Bernoulli
from minigrad.distributions.categorical import Categorical
from minigrad.distributions.distribution import Distribution
from minigrad.distributions.independent import Independent
from minigrad.distributions.normal import LOG_ROOT_TWO_PI, Normal
from minigrad.distributions.uniform import Uniform
from minigrad.nn.functional import logsigmoid

Formula = Callable[[Any, Any], Tensor]
_FORMULAS: dict[tuple[type, type], Formula] = {}


def register_kl(type_p: type, type_q: type) -> Callable[[Formula], Formula]:
    """Declare the decorated function to be `kl_divergence` for two classes, and for their subclasses."""

    def register(formula: Formula) -> Formula:
        _FORMULAS[type_p, type_q] = formula
        return formula

    return register


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """The mean of log p(x) − log q(x) over draws from p, for each distribution of the batch.

    >>> kl_divergence(Normal(2.0, 1.0), Normal(0.0, 1.0))
    tensor(2.)
    """
    for pair in product(type(p).__mro__, type(q).__mro__):
        if pair in _FORMULAS:
            return _FORMULAS[pair](p, q)
    raise NotImplementedError(
        f"kl_divergence: no formula for {type(p).__name__} and {type(q).__name__}. Add one with register_kl."
    )


def _terms(p: Any, q: Any, log_ratio: Tensor) -> Tensor:
    """p · log(p / q). An outcome that p rules out counts for nothing, and one that only q rules out for ∞."""
    return (p * log_ratio).masked_fill(q == 0, math.inf).masked_fill(p == 0, 0)


@register_kl(Categorical, Categorical)
def _(p: Categorical, q: Categorical) -> Tensor:
    return _terms(p.probs, q.probs, p.logits - q.logits).sum(-1)


@register_kl(Bernoulli, Bernoulli)
def _(p: Bernoulli, q: Bernoulli) -> Tensor:
    heads = _terms(p.probs, q.probs, logsigmoid(p.logits) - logsigmoid(q.logits))
    return heads + _terms(1 - p.probs, 1 - q.probs, logsigmoid(-p.logits) - logsigmoid(-q.logits))


@register_kl(Normal, Normal)
def _(p: Normal, q: Normal) -> Tensor:
    spread, shift = (p.scale / q.scale) ** 2, ((p.loc - q.loc) / q.scale) ** 2
    return (spread + shift - 1 - spread.log()) * 0.5


@register_kl(Uniform, Uniform)
def _(p: Uniform, q: Uniform) -> Tensor:
    return (q.entropy() - p.entropy()).masked_fill((p.low < q.low) | (p.high > q.high), math.inf)


@register_kl(Uniform, Normal)
def _(p: Uniform, q: Normal) -> Tensor:
    return q.scale.log() + LOG_ROOT_TWO_PI - p.entropy() + (p.variance + (p.mean - q.loc) ** 2) / (2 * q.variance)


@register_kl(Normal, Uniform)
def _(p: Normal, q: Uniform) -> Tensor:
    return p.loc.new_full(p.batch_shape, math.inf)  # p has weight outside any interval


@register_kl(Independent, Independent)
def _(p: Independent, q: Independent) -> Tensor:
    if p.reinterpreted_batch_ndims != q.reinterpreted_batch_ndims:
        raise NotImplementedError(f"kl_divergence: {p} and {q} join different numbers of dimensions")
    return p._summed(kl_divergence(p.base_dist, q.base_dist))
