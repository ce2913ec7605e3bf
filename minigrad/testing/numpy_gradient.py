"""gradcheck for plain NumPy code, as course assignments have it."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from minigrad.autograd import Function, gradcheck
from minigrad.autograd.function import misshapen
from minigrad.core.functions.creation import tensor
from minigrad.core.tensor import Tensor


def _as_input(value: Any) -> Any:
    """Floats are differentiated. Labels and other settings are passed as they are."""
    if isinstance(value, Tensor):
        value = value.numpy(force=True)
    if isinstance(value, float | list | np.ndarray | np.floating) and np.asarray(value).dtype.kind == "f":
        return tensor(np.asarray(value, np.float64), requires_grad=True)
    return value


def check_gradient(
    function: Callable[..., Any],
    inputs: Any,
    gradient: Callable[..., Any] | None = None,
    *,
    backward: Callable[..., Any] | None = None,
    **options: Any,
) -> bool:
    """`gradcheck`, with its options and its diagnosis, for a NumPy function and a derivative written by hand.

    `inputs` is an array, or a tuple of arguments. Give one of these two, which returns an array for each floating-point
    input, or None for one that is not to be checked:

        gradient(*inputs)      for a function that gives one number, or that treats each element alone
        backward(g, *inputs)   for any function; g is the gradient that arrives at its result

    >>> check_gradient(lambda x: (x**2).sum(), numpy.array([1.0, -2.0]), lambda x: 2 * x)
    True
    >>> check_gradient(numpy.matmul, (numpy.eye(2), numpy.ones((2, 3))), backward=lambda g, a, b: (g @ b.T, a.T @ g))
    True
    """
    written = gradient or backward
    if written is None or (gradient and backward):
        raise TypeError("check_gradient: give either gradient(*inputs) or backward(g, *inputs)")
    args = tuple(map(_as_input, inputs if isinstance(inputs, tuple) else (inputs,)))
    places = [i for i, arg in enumerate(args) if isinstance(arg, Tensor)]
    if not places:
        raise ValueError("check_gradient: no input is floating point. Convert one with astype(float).")
    name = getattr(function, "__name__", "function").strip("<>")

    def arrays(given: tuple[Any, ...]) -> list[Any]:
        return [arg.numpy(force=True).copy()[()] if isinstance(arg, Tensor) else arg for arg in given]

    def shares(g: Any, given: tuple[Any, ...]) -> dict[int, Any]:
        returned = written(*arrays(given)) if gradient else written(g.copy()[()], *arrays(given))
        returned = (
            returned if isinstance(returned, tuple | list) and (len(args) > 1 or len(returned) == 1) else [returned]
        )
        if len(returned) not in (len(places), len(args)):
            raise ValueError(
                f"check_gradient: expected {len(places)} gradients, one for each input, not {len(returned)}"
            )
        pairs: Any = zip(places if len(returned) == len(places) else range(len(args)), returned, strict=True)
        pairs = [(i, share) for i, share in pairs if share is not None]
        for i, _ in pairs:
            if i not in places and isinstance(args[i], np.ndarray | list):
                raise ValueError(f"check_gradient: input {i} has a gradient, but holds integers. Use astype(float).")
        return {i: np.asarray(share, np.float64) for i, share in pairs if i in places}

    def forward(ctx: Any, *given: Any) -> Tensor:
        ctx.given, result = given, function(*arrays(given))
        if isinstance(result, tuple) or result is None:
            raise TypeError(f"check_gradient: {name} must return one array or number. Pass lambda *a: f(*a)[0].")
        return tensor(np.asarray(result, np.float64))

    @wraps(written)  # so that the report points at the line where it was written
    def pull_back(ctx: Any, g: Tensor) -> tuple[Tensor | None, ...]:
        found = shares(g.numpy(), ctx.given)
        for i, share in found.items():
            if share.shape != ctx.given[i].shape:
                raise misshapen(name, i, share.shape, tuple(ctx.given[i].shape))
        factor = 1 if backward else g.numpy().item() if g.numel() == 1 else g.numpy()
        return tuple(tensor(found[i] * factor) if i in found else None for i in range(len(args)))

    own: Any = type(name, (Function,), {"forward": staticmethod(forward), "backward": staticmethod(pull_back)})
    y = own.apply(*args)
    if gradient and y.numel() != 1 and any(args[i].shape != y.shape for i in places):
        raise ValueError(
            f"check_gradient: {name} gives shape {tuple(y.shape)}, so it has no single gradient. Pass backward=, a "
            "function of the upstream gradient and the inputs."
        )
    try:
        for i in set(places) - shares(np.ones(tuple(y.shape)), args).keys():
            args[i].requires_grad_(False)
    except (ValueError, TypeError, IndexError) as error:  # gradcheck will meet it again, and name the slip
        if str(error).startswith("check_gradient"):
            raise
    if not any(args[i].requires_grad for i in places):
        raise ValueError("check_gradient: the derivative returned None. Is its return statement missing?")
    return gradcheck(own.apply, args, **options)
