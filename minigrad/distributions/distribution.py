"""What every distribution has: its shapes, and the checks of its parameters and samples."""

import copy
from collections.abc import Sequence
from numbers import Real
from typing import Any

from minigrad.backend import dtypes
from minigrad.core.functions.comparison import holds
from minigrad.core.functions.creation import full
from minigrad.core.functions.joining import broadcast_tensors
from minigrad.core.grad_mode import no_grad
from minigrad.core.size import Size
from minigrad.core.tensor import Tensor
from minigrad.distributions.constraints import Constraint


def broadcast_all(*values: Any) -> tuple[Tensor, ...]:
    """Tensors of one shape. A number takes the dtype and device of the first tensor."""
    for value in values:
        if not isinstance(value, Tensor | Real):
            raise ValueError(f"a distribution's parameter is a Tensor or a number, not {type(value).__name__}")
    like = next((value for value in values if isinstance(value, Tensor)), None)
    dtype, device = (dtypes.get_default_dtype(), None) if like is None else (like.dtype, like.device)
    return broadcast_tensors(*[x if isinstance(x, Tensor) else full((), x, dtype=dtype, device=device) for x in values])


def off_the_ends(probs: Tensor) -> Tensor:
    """Probabilities whose logarithm, and their complement's, is finite."""
    eps = dtypes.finfo(probs.dtype).eps
    return probs.clamp(eps, 1 - eps)


class Distribution:
    """A batch of distributions, of shape `batch_shape`, each over values of shape `event_shape`."""

    has_rsample = has_enumerate_support = False
    arg_constraints: Any = {}  # for each parameter's name
    support: Any = None
    _validate_args = True

    def __init__(
        self, batch_shape: Sequence[int] = (), event_shape: Sequence[int] = (), validate_args: bool | None = None
    ) -> None:
        self._batch_shape, self._event_shape = Size(batch_shape), Size(event_shape)
        if validate_args is not None:
            self._validate_args = validate_args
        for name, constraint in self.arg_constraints.items() if self._validate_args else ():
            if name in vars(self):  # of `probs` and `logits`, the one that was given
                self._check(f"parameter {name}", vars(self)[name], constraint)

    @staticmethod
    def set_default_validate_args(value: bool) -> None:
        """Switch the checks of parameters and samples on or off. On a GPU, each waits for the device."""
        if value not in (True, False):
            raise ValueError(f"set_default_validate_args: expected True or False, not {value!r}")
        Distribution._validate_args = value

    def _check(self, what: str, value: Tensor, constraint: Constraint) -> None:
        with no_grad():
            is_valid = holds(constraint.check(value))
        if not is_valid:
            hint = " NaN means that training diverged." if value.isnan().any() else ""
            raise ValueError(
                f"{type(self).__name__}: Expected {what} of shape {tuple(value.shape)} to satisfy the constraint "
                f"{constraint}, but found invalid values.{hint}\n{value}"
            )

    def _require_one(self, probs: Any, logits: Any) -> None:
        if (probs is None) == (logits is None):
            raise ValueError(f"{type(self).__name__}: give either `probs` or `logits`, and not both")

    def _validate_sample(self, value: Tensor) -> None:
        if not self._validate_args:
            return
        if not isinstance(value, Tensor):
            raise ValueError(f"{type(self).__name__}: the value must be a Tensor, not {type(value).__name__}")
        own, event = self._extended_shape(), self.event_shape
        clashes = any(m != n and 1 not in (m, n) for m, n in zip(value.shape[::-1], own[::-1], strict=False))
        if clashes or (event and value.shape[-len(event) :] != event):
            raise ValueError(
                f"{type(self).__name__}: a value of shape {tuple(value.shape)} does not fit batch_shape "
                f"{tuple(self.batch_shape)} and event_shape {tuple(event)}"
            )
        if self.support is not None:
            self._check("the value", value, self.support)

    def _extended_shape(self, sample_shape: Sequence[int] = ()) -> Size:
        if not isinstance(sample_shape, Sequence):
            raise TypeError(f"{type(self).__name__}: sample_shape is a tuple, such as ({sample_shape},)")
        return Size((*sample_shape, *self.batch_shape, *self.event_shape))

    def _lacks(self, what: str) -> NotImplementedError:
        return NotImplementedError(f"{type(self).__name__} does not define {what}")

    @property
    def batch_shape(self) -> Size:
        return self._batch_shape

    @property
    def event_shape(self) -> Size:
        return self._event_shape

    @property
    def variance(self) -> Tensor:
        raise self._lacks("variance")

    @property
    def stddev(self) -> Tensor:
        return self.variance.sqrt()

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Draws of shape `sample_shape + batch_shape + event_shape`, outside the graph."""
        with no_grad():
            return self.rsample(sample_shape)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Draws that are a differentiable function of the parameters and of plain noise."""
        raise self._lacks("rsample. Use sample(), and take gradients through log_prob")

    def log_prob(self, value: Tensor) -> Tensor:
        """The logarithm of each value's probability, or of its density."""
        raise self._lacks("log_prob")

    def entropy(self) -> Tensor:
        """The mean of −log_prob."""
        raise self._lacks("entropy")

    def perplexity(self) -> Tensor:
        return self.entropy().exp()

    def expand(self, batch_shape: Sequence[int]) -> "Distribution":
        """The same distributions, broadcast to a larger batch."""
        wider = copy.copy(self)
        for name in self.arg_constraints.keys() & vars(self).keys():
            parameter = vars(self)[name]
            setattr(wider, name, parameter.expand((*batch_shape, *parameter.shape[len(self.batch_shape) :])))
        wider._batch_shape = Size(batch_shape)
        return wider

    def __repr__(self) -> str:
        given = {name: vars(self)[name] for name in self.arg_constraints if name in vars(self)}
        parts = [f"{name}: {value if value.numel() == 1 else value.shape}" for name, value in given.items()]
        return f"{type(self).__name__}({', '.join(parts)})"
