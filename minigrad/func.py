"""Transforms of functions, on the ordinary graph. They nest as PyTorch's do; `vmap` is a loop, and so no faster."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from minigrad.autograd import gradients
from minigrad.core.functions.creation import eye
from minigrad.core.functions.joining import stack
from minigrad.core.functions.random import default_generator
from minigrad.core.grad_mode import enable_grad, is_grad_enabled
from minigrad.core.tensor import Tensor
from minigrad.missing import module_getattr
from minigrad.nn.module import Module

__all__ = ["functional_call", "grad", "grad_and_value", "hessian", "jacfwd", "jacrev", "vmap"]
__getattr__ = module_getattr(__name__)

Argnums = int | tuple[int, ...]


def _map(function: Callable[..., Any], tree: Any, *others: Any) -> Any:
    """Apply a function to the leaves of nested tuples, lists and dicts, which all have the first one's form."""
    if isinstance(tree, Mapping):
        return {key: _map(function, tree[key], *[other[key] for other in others]) for key in tree}
    if isinstance(tree, tuple | list):
        parts = [_map(function, *each) for each in zip(tree, *others, strict=True)]
        return getattr(tree, "_make", type(tree))(parts)
    return function(tree, *others)


def _leaves(tree: Any) -> list[Any]:
    found: list[Any] = []
    _map(found.append, tree)
    return found


def _needs_graph(outputs: list[Tensor], stand_ins: list[Tensor]) -> bool:
    """Whether anything outside the transform, such as a model or an outer transform, may want a gradient."""
    waiting = [y._node for y in outputs if y.requires_grad]
    seen: set[Any] = {x._node for x in stand_ins if x.is_leaf}
    while waiting:
        if (node := waiting.pop()) is not None and node not in seen:
            if not node.parents:
                return True
            seen.add(node)
            waiting += node.parents
    return False


def _jacobians(func: Callable[..., Any], argnums: Argnums, has_aux: bool, args: Any, kwargs: Any) -> tuple[Any, ...]:
    """The Jacobian of each output for each chosen input, then the function's value, and its extra result if any."""
    args, outer_mode = list(args), is_grad_enabled()
    with enable_grad():
        for i in _leaves(argnums):
            args[i] = _map(lambda x: x.clone() if x.requires_grad else x.detach().requires_grad_(), args[i])
        inputs, returned = _map(args.__getitem__, argnums), func(*args, **kwargs)
        if has_aux and not (isinstance(returned, tuple) and len(returned) == 2):
            raise RuntimeError("with has_aux=True, the function must return a pair: its value, and the extra result")
        value, *aux = returned if has_aux else (returned,)
        xs = _leaves(inputs)
        keep = outer_mode and _needs_graph([y for y in _leaves(returned) if isinstance(y, Tensor)], xs)

        def jacobian(y: Tensor) -> Any:
            if not y.requires_grad:
                return _map(lambda x: x.new_zeros(y.shape + x.shape), inputs)
            units = eye(y.numel(), dtype=y.dtype, device=y.device)
            rows = [gradients.grad(y, xs, unit.view(y.shape), True, keep, materialize_grads=True) for unit in units]
            columns = zip(*rows, strict=True)
            return _map(lambda x: stack(next(columns)).reshape(y.shape + x.shape), inputs)

        results = _map(jacobian, value), value, *aux
    return results if keep else _map(lambda y: y.detach() if isinstance(y, Tensor) else y, results)


def jacrev(func: Callable[..., Any], argnums: Argnums = 0, *, has_aux: bool = False) -> Callable[..., Any]:
    """The function that gives the Jacobian of `func`, with the output's dimensions first.

    >>> jacrev(lambda x: x * x)(minigrad.tensor([1.0, 2.0]))
    tensor([[2., 0.],
            [0., 4.]])
    """

    def transformed(*args: Any, **kwargs: Any) -> Any:
        jacobian, _, *aux = _jacobians(func, argnums, has_aux, args, kwargs)
        return (jacobian, *aux) if has_aux else jacobian

    return transformed


jacfwd = jacrev  # the same matrix


def hessian(func: Callable[..., Any], argnums: Argnums = 0) -> Callable[..., Any]:
    """The function that gives the second derivatives of `func`."""
    return jacrev(jacrev(func, argnums), argnums)


def grad_and_value(func: Callable[..., Any], argnums: Argnums = 0, has_aux: bool = False) -> Callable[..., Any]:
    """Like `grad`, with what `func` returned as a second result."""

    def scalar(*args: Any, **kwargs: Any) -> Any:
        returned = func(*args, **kwargs)
        value = returned[0] if has_aux and isinstance(returned, tuple) else returned
        if not isinstance(value, Tensor) or value.ndim:
            got = getattr(value, "shape", type(value).__name__)
            raise RuntimeError(f"grad: the function must return a 0-d tensor, not {got}. Use sum(), or jacrev.")
        return returned

    def transformed(*args: Any, **kwargs: Any) -> Any:
        gradient, value, *aux = _jacobians(scalar, argnums, has_aux, args, kwargs)
        return gradient, (value, *aux) if has_aux else value

    return transformed


def grad(func: Callable[..., Any], argnums: Argnums = 0, has_aux: bool = False) -> Callable[..., Any]:
    """The function that gives the gradient of `func`, for an argument that is a tensor or a container of them.

    >>> grad(grad(lambda x: x**3))(minigrad.tensor(2.0))
    tensor(12.)
    """

    def transformed(*args: Any, **kwargs: Any) -> Any:
        gradient, returned = grad_and_value(func, argnums, has_aux)(*args, **kwargs)
        return (gradient, returned[1]) if has_aux else gradient

    return transformed


def _along(function: Callable[[Tensor, int], Any], dims: Any, tree: Any) -> Any:
    """Apply `function(x, dim)`, where one dimension may stand for a whole branch, and None leaves it as it is."""
    return _map(lambda dim, part: part if dim is None else _map(lambda x: function(x, dim), part), dims, tree)


def vmap(func: Callable[..., Any], in_dims: Any = 0, out_dims: Any = 0) -> Callable[..., Any]:
    """The function that applies `func` to each slice of its arguments, and stacks the results.

    >>> vmap(minigrad.dot, (0, None))(minigrad.eye(2), minigrad.tensor([3.0, 4.0]))
    tensor([3., 4.])
    """

    def transformed(*args: Any, **kwargs: Any) -> Any:
        if isinstance(in_dims, tuple) and len(in_dims) != len(args):
            raise ValueError(f"vmap: in_dims={in_dims} does not have one entry for each of {len(args)} arguments")
        sizes: set[int] = set()
        _along(lambda x, dim: sizes.add(x.size(dim)), in_dims, args)
        if len(sizes) != 1 or 0 in sizes:
            raise ValueError(f"vmap: the mapped dimensions must have one size, above 0, but have {sorted(sizes)}")

        def call(i: int) -> Any:
            return func(*_along(lambda x, dim: x.select(dim, i), in_dims, args), **kwargs)

        state, results = default_generator.to_bytes(), list(map(call, range(sizes.pop())))
        if default_generator.to_bytes() != state:
            raise RuntimeError("vmap: the function drew random numbers. Draw them outside, or call model.eval().")
        return _along(lambda y, dim: y.movedim(0, dim), out_dims, _map(lambda *ys: stack(ys), *results))

    return transformed


def functional_call(
    module: Module,
    parameter_and_buffer_dicts: Mapping[str, Tensor] | Sequence[Mapping[str, Tensor]],
    args: Any = (),
    kwargs: dict[str, Any] | None = None,
) -> Any:
    """Call a module with the given tensors in place of its own of those names, tied ones included.

    >>> functional_call(minigrad.nn.Linear(1, 1, bias=False), {"weight": minigrad.ones(1, 1)}, minigrad.ones(1))
    tensor([1.])
    """
    dicts = parameter_and_buffer_dicts
    given = dicts if isinstance(dicts, Mapping) else {name: x for each in dicts for name, x in each.items()}
    own = dict([*module.named_parameters(remove_duplicate=False), *module.named_buffers(remove_duplicate=False)])
    instead = {id(own[name]): tensor for name, tensor in given.items() if name in own}

    def put(choose: Callable[[Tensor], Tensor]) -> None:
        for path, tensor in own.items():
            if id(tensor) in instead:
                owner, _, name = path.rpartition(".")
                vars(module.get_submodule(owner))[name] = choose(tensor)

    put(lambda tensor: instead[id(tensor)])
    try:
        return module(*(args if isinstance(args, tuple) else (args,)), **(kwargs or {}))
    finally:
        put(lambda tensor: tensor)
