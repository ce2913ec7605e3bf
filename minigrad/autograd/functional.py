"""Jacobians, Hessians and their products with vectors, for a function of tensors.

`inputs` is a tensor or a tuple of them, and the results are nested to match. `strict` makes it an error for an
output not to depend on an input; otherwise that derivative is zero. `vectorize` asks for the same result sooner, and
is accepted: the rows are computed one by one either way.
"""

from collections.abc import Callable, Sequence
from typing import Any

from minigrad.autograd.gradients import grad
from minigrad.core.functions.creation import zeros_like
from minigrad.core.functions.joining import stack
from minigrad.core.grad_mode import enable_grad
from minigrad.core.tensor import Tensor
from minigrad.missing import module_getattr

__getattr__ = module_getattr(__name__)

Tensors = tuple[Tensor, ...]


def _tensors(value: Any, what: str) -> Tensors:
    found = value if isinstance(value, tuple) else (value,)
    if not all(isinstance(each, Tensor) for each in found):
        raise TypeError(f"The {what} must be a Tensor or a tuple of Tensors, not {type(value).__name__}")
    return found


def _like(original: Any, values: Sequence[Any]) -> Any:
    return tuple(values) if isinstance(original, tuple) else values[0]


def _finished(original: Any, values: Sequence[Tensor], create_graph: bool) -> Any:
    return _like(original, [each if create_graph else each.detach() for each in values])


def _call(func: Callable[..., Any], inputs: Any, create_graph: bool) -> tuple[Tensors, Any, Tensors]:
    """Run `func` on stand-ins for the inputs, which keep this differentiation apart from any other."""
    xs = tuple(
        x.clone() if create_graph and x.requires_grad else x.detach().requires_grad_()
        for x in _tensors(inputs, "inputs")
    )
    returned = func(*xs)
    return xs, returned, _tensors(returned, "output of the function")


def _vectors(v: Any, matching: Tensors) -> Tensors:
    if v is None:
        if len(matching) != 1 or matching[0].numel() != 1:
            raise RuntimeError("The vector v can only be None if what it multiplies has a single element")
        return (matching[0].new_ones(matching[0].shape),)
    vectors = _tensors(v, "vector v")
    found, expected = ([tuple(each.shape) for each in tensors] for tensors in (vectors, matching))
    if found != expected:
        raise RuntimeError(f"v has shapes {found}, and should have {expected}")
    return vectors


def _pull_back(
    ys: Sequence[Tensor], xs: Tensors, vectors: Sequence[Tensor], create_graph: bool, strict: bool
) -> Tensors:
    """vᵀ J"""
    live = [(y, v) for y, v in zip(ys, vectors, strict=True) if y.requires_grad]
    found = grad([y for y, _ in live], xs, [v for _, v in live], True, create_graph, allow_unused=True)
    if strict and (len(live) < len(ys) or any(each is None for each in found)):
        raise RuntimeError("An output of the function is independent of an input, which strict=True does not allow")
    return tuple(zeros_like(x) if each is None else each for x, each in zip(xs, found, strict=True))


def _push_forward(ys: Tensors, xs: Tensors, vectors: Tensors, create_graph: bool, strict: bool) -> Tensors:
    """J v. The product uᵀ J is linear in u, so pulling v back through it gives J v."""
    us = tuple(zeros_like(y, requires_grad=True) for y in ys)
    return _pull_back(_pull_back(ys, xs, us, True, strict), us, vectors, create_graph, strict)


def _slopes(ys: Tensors, xs: Tensors, strict: bool) -> Tensors:
    if len(ys) != 1 or ys[0].numel() != 1:
        raise RuntimeError("A Hessian needs a function that returns a single Tensor with a single element")
    return _pull_back(ys, xs, _vectors(None, ys), True, strict)


def _blocks(y: Tensor, xs: Tensors, create_graph: bool, strict: bool) -> list[Tensor]:
    """The Jacobian of one output with respect to each input, a row for each backward pass."""
    flat, rows = y.reshape(-1), []
    for i in range(len(flat)):
        unit = zeros_like(flat)
        unit[i] = 1
        rows.append(_pull_back([flat], xs, [unit], create_graph, strict))
    return [
        stack([row[j] for row in rows]).reshape(y.shape + x.shape) if rows else x.new_zeros(y.shape + x.shape)
        for j, x in enumerate(xs)
    ]


@enable_grad()
def vjp(func: Callable[..., Any], inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False) -> Any:
    """The function's value, and v times its Jacobian."""
    xs, returned, ys = _call(func, inputs, create_graph)
    product = _pull_back(ys, xs, _vectors(v, ys), create_graph, strict)
    return _finished(returned, ys, create_graph), _like(inputs, product)


@enable_grad()
def jvp(func: Callable[..., Any], inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False) -> Any:
    """The function's value, and its Jacobian times v."""
    xs, returned, ys = _call(func, inputs, create_graph)
    product = _push_forward(ys, xs, _vectors(v, xs), create_graph, strict)
    return _finished(returned, ys, create_graph), _like(returned, product)


@enable_grad()
def vhp(func: Callable[..., Any], inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False) -> Any:
    """A scalar function's value, and v times its Hessian."""
    xs, returned, ys = _call(func, inputs, create_graph)
    product = _pull_back(_slopes(ys, xs, strict), xs, _vectors(v, xs), create_graph, strict)
    return _finished(returned, ys, create_graph), _like(inputs, product)


@enable_grad()
def hvp(func: Callable[..., Any], inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False) -> Any:
    """A scalar function's value, and its Hessian times v."""
    xs, returned, ys = _call(func, inputs, create_graph)
    product = _push_forward(_slopes(ys, xs, strict), xs, _vectors(v, xs), create_graph, strict)
    return _finished(returned, ys, create_graph), _like(inputs, product)


@enable_grad()
def jacobian(
    func: Callable[..., Any],
    inputs: Any,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    strategy: str = "reverse-mode",
) -> Any:
    """The derivative of each output element with respect to each input element.

    >>> jacobian(lambda x: x * x, minigrad.tensor([1.0, 2.0]))
    tensor([[2., 0.],
            [0., 4.]])
    """
    if strategy != "reverse-mode":
        raise NotImplementedError(f"minigrad does not implement strategy={strategy!r}; 'reverse-mode' gives the same")
    xs, returned, ys = _call(func, inputs, create_graph)
    return _like(returned, [_like(inputs, _blocks(y, xs, create_graph, strict)) for y in ys])


def hessian(
    func: Callable[..., Any],
    inputs: Any,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    outer_jacobian_strategy: str = "reverse-mode",
) -> Any:
    """The second derivatives of a scalar function: the Jacobian of its gradient.

    >>> hessian(lambda x: x[0] ** 2 * x[1], minigrad.tensor([1.0, 3.0]))
    tensor([[6., 2.],
            [2., 0.]])
    """

    def gradient(*xs: Tensor) -> Any:
        return _like(inputs, _slopes(_tensors(func(*xs), "output of the function"), xs, strict))

    return jacobian(gradient, inputs, create_graph, strict, vectorize, outer_jacobian_strategy)
