"""Compare the backward pass with finite differences."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from minigrad.autograd.gradients import grad
from minigrad.backend.devices import vocabulary_of
from minigrad.backend.vocabulary import Array
from minigrad.core.grad_mode import enable_grad
from minigrad.core.tensor import Tensor, as_tuple
from minigrad.core.variable import wrap


class GradcheckError(RuntimeError):
    """The two ways to get a derivative disagree."""


def _outputs(func: Callable[..., Any], inputs: tuple[Any, ...]) -> list[Tensor]:
    return [y for y in as_tuple(func(*inputs)) if isinstance(y, Tensor) and y.is_floating_point()]


def _flat(tensor: Tensor) -> Array:
    return tensor.numpy(force=True).astype(np.float64).ravel()


def _shaped(values: Array, like: Tensor) -> Tensor:
    return wrap(vocabulary_of(like._array).from_numpy(values.reshape(like.shape).astype(like._array.dtype)))


def _directions(size: int, fast: bool, rng: np.random.Generator) -> Iterator[Array]:
    """Each axis in turn; or, in fast mode, one random direction of length 1."""
    if fast:
        direction = rng.standard_normal(size)
        yield direction / np.linalg.norm(direction)
    else:
        yield from (np.eye(1, size, i)[0] for i in range(size))


def _differences(
    func: Callable[..., Any], inputs: tuple[Any, ...], x: Tensor, direction: Array, eps: float
) -> list[Array]:
    """How each output changes as x moves. x is edited where it lies, since `func` may reach it through a module."""
    original, step, sides = x._array.copy(), _shaped(eps * direction, x)._array, []
    try:
        for moved in (original + step, original - step):
            x._array[...] = moved
            sides.append([_flat(y) for y in _outputs(func, inputs)])
    finally:
        x._array[...] = original
    return [(ahead - behind) / (2 * eps) for ahead, behind in zip(*sides, strict=True)]


def _pulled_back(y: Tensor, xs: list[Tensor], direction: Array) -> list[Array]:
    found = grad(y, xs, _shaped(direction, y), True, materialize_grads=True) if y.requires_grad else xs
    return [_flat(each) if y.requires_grad else np.zeros(each.numel()) for each in found]


@enable_grad()
def gradcheck(
    func: Callable[..., Any],
    inputs: Any,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
    nondet_tol: float = 0.0,
    fast_mode: bool = False,
) -> bool:
    """Whether the gradients of `func` at `inputs`, which should be float64, match finite differences.

    >>> gradcheck(minigrad.tanh, minigrad.randn(3, dtype=minigrad.float64, requires_grad=True))
    True
    """
    inputs = as_tuple(inputs)
    xs = [x for x in inputs if isinstance(x, Tensor) and x.requires_grad]
    if not xs:
        raise ValueError("gradcheck expects at least one input tensor to require gradient, but none does")
    rng, ys = np.random.default_rng(0), _outputs(func, inputs)
    seeds = [list(_directions(y.numel(), fast_mode, rng)) for y in ys]
    pulled = [[_pulled_back(y, xs, seed) for seed in own] for y, own in zip(ys, seeds, strict=True)]
    for i, x in enumerate(xs):
        for direction in _directions(x.numel(), fast_mode, rng):
            for j, change in enumerate(_differences(func, inputs, x, direction, eps)):
                numerical = np.array([seed @ change for seed in seeds[j]])
                analytical = np.array([row[i] @ direction for row in pulled[j]])
                if not np.allclose(analytical, numerical, rtol, atol):
                    if raise_exception:
                        raise GradcheckError(
                            f"Jacobian mismatch for output {j} with respect to input {i},\n"
                            f"numerical: {numerical}\nanalytical: {analytical}"
                        )
                    return False
    return True


def gradgradcheck(func: Callable[..., Any], inputs: Any, grad_outputs: Any = None, **options: Any) -> bool:
    """`gradcheck` for second derivatives: it checks the backward pass of `func` as a function."""
    inputs = as_tuple(inputs)
    if grad_outputs is None:
        rng = np.random.default_rng(1)
        grad_outputs = [
            _shaped(rng.uniform(-1, 1, y.numel()), y).requires_grad_()
            for y in _outputs(func, inputs)
            if y.requires_grad
        ]

    def backward(*args: Any) -> tuple[Tensor, ...]:
        own, upstream = args[: len(inputs)], args[len(inputs) :]
        ys = [y for y in _outputs(func, own) if y.requires_grad]
        xs = [x for x in own if isinstance(x, Tensor) and x.requires_grad]
        return grad(ys, xs, upstream, create_graph=True, materialize_grads=True)

    return gradcheck(backward, (*inputs, *as_tuple(grad_outputs)), **options)
