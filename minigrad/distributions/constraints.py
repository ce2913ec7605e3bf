"""The values that a parameter or a sample may take."""

from collections.abc import Callable
from typing import Any

from minigrad.core.tensor import Tensor
from minigrad.missing import module_getattr

__getattr__ = module_getattr(__name__)


class Constraint:
    """`check(value)` is true for each element, or each vector, that is allowed.

    >>> positive, positive.check(minigrad.tensor([0.0, 2.0]))
    (GreaterThan(lower_bound=0.0), tensor([False,  True]))
    """

    def __init__(self, name: str, check: Callable[[Tensor], Tensor], **bounds: Any) -> None:
        self._name, self.check, self._bounds = name, check, bounds
        vars(self).update(bounds)

    def __repr__(self) -> str:
        return f"{self._name}({', '.join(f'{name}={bound}' for name, bound in self._bounds.items())})"


def greater_than(lower_bound: Any) -> Constraint:
    return Constraint("GreaterThan", lambda x: x > lower_bound, lower_bound=lower_bound)


def less_than(upper_bound: Any) -> Constraint:
    return Constraint("LessThan", lambda x: x < upper_bound, upper_bound=upper_bound)


def interval(lower_bound: Any, upper_bound: Any) -> Constraint:
    """Both ends included."""
    bounds = {"lower_bound": lower_bound, "upper_bound": upper_bound}
    return Constraint("Interval", lambda x: (x >= lower_bound) & (x <= upper_bound), **bounds)


def integer_interval(lower_bound: int, upper_bound: int) -> Constraint:
    between = interval(lower_bound, upper_bound)
    return Constraint("IntegerInterval", lambda x: between.check(x) & (x == x.long()), **between._bounds)


def independent(base_constraint: Constraint, reinterpreted_batch_ndims: int) -> Constraint:
    """One verdict for all the elements along the last dimensions."""
    dims = tuple(range(-reinterpreted_batch_ndims, 0))
    return Constraint(
        "IndependentConstraint",
        lambda x: base_constraint.check(x).all(dims) if dims else base_constraint.check(x),
        base_constraint=base_constraint,
        reinterpreted_batch_ndims=reinterpreted_batch_ndims,
    )


real = Constraint("Real", lambda x: x == x)
boolean = Constraint("Boolean", lambda x: (x == 0) | (x == 1))
simplex = Constraint("Simplex", lambda x: (x >= 0).all(-1) & ((x.sum(-1) - 1).abs() < 1e-6))
positive, unit_interval, real_vector = greater_than(0.0), interval(0.0, 1.0), independent(real, 1)
symmetric = Constraint("Symmetric", lambda x: x.isclose(x.mT, atol=1e-6).all((-2, -1)))
lower_cholesky = Constraint(
    "LowerCholesky", lambda x: (x == x.tril()).all((-2, -1)) & (x.diagonal(0, -2, -1) > 0).all(-1)
)
