"""The forward pass: `apply` runs an operation on tensors, and records it in the graph."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from minigrad.backend.aliasing import is_view_of, locate
from minigrad.backend.cpu import CPU
from minigrad.backend.devices import VOCABULARIES, device_of
from minigrad.backend.vocabulary import Array
from minigrad.core.grad_mode import mode
from minigrad.core.graph import Node, Stamp, clock
from minigrad.core.observer import tell, watching
from minigrad.ops import Operation, indexing, shapes

if TYPE_CHECKING:
    from minigrad.core.tensor import Tensor

UNTRACKED: Any = object()  # the `_base_node` of a view that the graph does not tie to its base


class Variable:
    """All the state of a tensor. `Tensor` adds PyTorch's methods, which are built on this file."""

    __slots__ = ("__dict__", "__weakref__", "_array", "_base", "_base_node", "_frozen", "_grad", "_node", "_stamp")

    _array: Array
    _node: Node | None  # None if no gradient is needed. Read it through `node_of`, which keeps views up to date.
    _frozen: Node  # a leaf's node while requires_grad is switched off: graphs and hooks may still be tied to it
    _grad: Tensor | None
    _stamp: Stamp
    _base: Tensor | None  # for a view, the tensor that owns the memory
    _base_node: Node | None  # and that tensor's node at the time when `_node` was made

    result_class: ClassVar[type[Tensor]]


def wrap(array: Array, node: Node | None = None, stamp: Stamp | None = None, cls: type | None = None) -> Tensor:
    """Make a tensor of an array, without copying."""
    tensor: Tensor = object.__new__(cls or Variable.result_class)
    tensor._array, tensor._node, tensor._stamp = array, node, stamp or [0]
    tensor._grad = tensor._base = None
    return tensor


def apply(op: Operation, *args: Any) -> Tensor:
    """Compute `op` on the tensors' arrays. If any of them needs a gradient, give the result a node.

    >>> from minigrad.ops import elementary
    >>> apply(elementary.exp, minigrad.zeros(2, requires_grad=True))
    tensor([1., 1.], grad_fn=<ExpBackward0>)
    """
    values: list[Any] = []
    array_type: Any = None
    positions = []
    for arg in args:
        if isinstance(arg, Variable):
            if (arg._node if arg._base is None else node_of(arg)) is not None:
                positions.append(len(values))
            arg = arg._array
            if type(arg) is not array_type:
                if array_type is not None:
                    return apply(op, *on_one_device(op.name, args))
                array_type = type(arg)
        values.append(arg)

    try:
        y = op.kernel.call(VOCABULARIES[array_type], *values)
    except (ValueError, TypeError, OverflowError) as error:
        raise RuntimeError(_complaint(op, args, error)) from error

    result = wrap(y)
    if op.is_view and is_view_of(y, values[0]):
        _tie(result, args[0])
    elif not (op.is_elementwise or y.flags.c_contiguous):
        result._array = copy_of(y)
    if positions and mode.enabled and y.dtype.kind == "f":
        result._node = record(op, args, result, positions)
    if watching:
        tell("computed", op, args, result)
    return result


def record(op: Operation, args: Sequence[Any], result: Variable, positions: list[int] | None = None) -> Node | None:
    """Make the node for `result = op(*args)`, where the arguments at `positions` need a gradient."""
    if positions is None:
        positions = [i for i, arg in enumerate(args) if isinstance(arg, Variable) and arg._node is not None]
    derivative = op.derivative(len(args), *positions)
    saved: list[Any] = []
    parents, watched = [], []
    for rule in derivative.rules:
        parents.append(args[rule.position]._node)
    offered = (*args, result, args[0]._array.shape if derivative.saves_shape else None)
    for place in derivative.saves:
        value = offered[place]
        if isinstance(value, Variable):
            watched.append((len(saved), value._stamp, value._node))
            value = value._array
        saved.append(value)
    if not parents:
        return None
    node = Node(result._array, derivative, parents, saved, watched)
    if watching:
        tell("recorded", node, args, result)
    return node


def copy_of(array: Array) -> Array:
    return shapes.contiguous.kernel.call(VOCABULARIES[type(array)], array)


def stamp(tensor: Variable, source: Any) -> None:
    """Note that a tensor has been edited in place, which spoils it for any node that has saved it."""
    tensor._stamp[0] = next(clock)
    if watching:
        tell("overwritten", tensor, source)


def taken_out(how: str, tensor: Variable, result: Any = None) -> Any:
    """Return `result`, which has the values of `tensor` and no path back to it."""
    if watching:
        tell("taken_out", how, tensor, result)
    return result


def values_of(tensor: Variable, how: str) -> Array:
    """A tensor's values in a NumPy array, on their way to Python. This is where a program waits for the GPU."""
    if watching:
        tell("taken_out", how, tensor, None)
    return VOCABULARIES[type(tensor._array)].to_numpy(tensor._array)


def named(result: Tensor, label: str) -> Tensor:
    """Give a new result's node the name that PyTorch prints for it."""
    if result._node is not None:
        result._node.label = label
    return result


def _tie(view: Variable, source: Tensor) -> None:
    """Note that `view` shares memory with `source`, so that an in-place edit of either reaches the other's graph."""
    view._stamp = source._stamp
    if source._base is None:
        view._base, view._base_node = source, source._node
    else:
        view._base, view._base_node = source._base, source._base_node
    if not mode.enabled:
        view._base_node = UNTRACKED


def node_of(tensor: Variable) -> Node | None:
    """A tensor's node. A view whose base has been edited in place gets a new one, as `base[its elements]`."""
    base = tensor._base
    if base is not None and tensor._base_node is not UNTRACKED:
        if tensor._stamp is not base._stamp:  # `base.data = ...` has moved the base to other memory
            tensor._base_node = UNTRACKED
        elif base._node is None and tensor._node is not None and tensor._node.time > base._stamp[0]:
            pass  # the base has left the graph, and this earlier view of it has not changed
        elif tensor._base_node is not base._node:
            if base._array.ndim:
                node = record(indexing.index, (base, *locate(tensor._array, base._array)), tensor)
            else:
                node = record(shapes.broadcast_to, (base, tensor._array.shape), tensor)
            tensor._base_node = base._node
            set_node(tensor, node, "AsStridedBackward0")
    return tensor._node


def set_node(tensor: Variable, node: Node | None, label: str | None = None) -> None:
    """Move a tensor to a new place in the graph. Its `retain_grad()` moves with it."""
    if node is not None:
        node.label = label or node.label
        if tensor._node is not None:
            node.keeper, tensor._node.keeper = tensor._node.keeper, None
    tensor._node = node


def on_one_device(name: str, args: Sequence[Any]) -> list[Any]:
    """As in PyTorch, 0-d CPU tensors follow the others to the GPU, and any other mixture is an error."""
    tensors = [arg for arg in args if isinstance(arg, Variable)]
    on_host = [tensor for tensor in tensors if VOCABULARIES[type(tensor._array)] is CPU]
    if len(on_host) in (0, len(tensors)):
        return list(args)
    if any(tensor._array.ndim for tensor in on_host):
        found = " and ".join(f"{tensor._array.shape} on {device_of(tensor._array)}" for tensor in tensors)
        raise RuntimeError(
            f"{name}: Expected all tensors to be on the same device, but found {found}. "
            "Move the model and every batch with .to(device)."
        )
    (gpu,) = {VOCABULARIES[type(tensor._array)] for tensor in tensors} - {CPU}
    return [apply(shapes.transfer, arg, CPU, gpu) if any(arg is t for t in on_host) else arg for arg in args]


def _complaint(op: Operation, args: Sequence[Any], error: Exception) -> str:
    arrays = [arg._array for arg in args if isinstance(arg, Variable)]
    if op.is_elementwise and "broadcast" in str(error):
        return (
            f"{op.name}: shapes {' and '.join(str(array.shape) for array in arrays)} do not broadcast. Counting from "
            "the last dimension, sizes must match or be 1; unsqueeze() or view() can line them up."
        )
    return f"{op.name} of {' and '.join(f'{array.dtype} {array.shape}' for array in arrays)}: {error}"
