"""The backward pass, for several outputs or for chosen inputs."""

from typing import Any

from minigrad.core import backward as engine
from minigrad.core.functions.arguments import array_of
from minigrad.core.tensor import Tensor, as_tuple
from minigrad.core.variable import taken_out, wrap


def _paired(outputs: Any, upstream: Any) -> tuple[tuple[Tensor, ...], tuple[Tensor | None, ...]]:
    outputs = as_tuple(outputs)
    upstream = (None,) * len(outputs) if upstream is None else as_tuple(upstream)
    if len(outputs) != len(upstream):
        raise RuntimeError(f"backward: got {len(outputs)} outputs and {len(upstream)} gradients")
    return outputs, upstream


def backward(
    tensors: Any,
    grad_tensors: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: Any = None,
) -> None:
    """`Tensor.backward`, for several tensors in one pass."""
    engine.backward(
        *_paired(tensors, grad_tensors), retain_graph, create_graph, None if inputs is None else as_tuple(inputs)
    )


def grad(
    outputs: Any,
    inputs: Any,
    grad_outputs: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool | None = None,
    is_grads_batched: bool = False,
    materialize_grads: bool = False,
) -> tuple[Any, ...]:
    """Return the gradient for each input, and leave every `.grad` alone. `create_graph` makes them differentiable.

    >>> x = minigrad.tensor(3.0, requires_grad=True)
    >>> (slope,) = grad(x**3, x, create_graph=True)
    >>> slope.item(), grad(slope, x)[0].item()
    (27.0, 18.0)
    """
    if is_grads_batched or not only_inputs:
        refused = "is_grads_batched=True" if is_grads_batched else "only_inputs=False"
        raise NotImplementedError(f"grad: minigrad does not implement {refused}")
    if materialize_grads and allow_unused is False:
        raise ValueError("grad: materialize_grads=True needs allow_unused to be True or left out")
    inputs = as_tuple(inputs)
    found = engine.gradients(*_paired(outputs, grad_outputs), retain_graph, create_graph, inputs)
    results = []
    for place, tensor in enumerate(inputs):
        gradient = found.get(tensor._node)
        if gradient is None and materialize_grads:
            gradient = tensor.new_zeros(tensor.shape, requires_grad=create_graph)
        if gradient is None and not allow_unused:
            raise RuntimeError(
                f"grad: the differentiated Tensor at index {place} (shape {tuple(tensor.shape)}) appears to not have "
                "been used in the graph. Set allow_unused=True if this is the desired behavior."
            )
        results.append(gradient)
    return tuple(results)


def Variable(data: Tensor, requires_grad: bool = False) -> Tensor:
    """How older tutorials make a leaf: the same as `data.detach().requires_grad_(requires_grad)`."""
    leaf = wrap(array_of("Variable", data), None, data._stamp).requires_grad_(requires_grad)
    return taken_out("Variable(...)", data, leaf)
