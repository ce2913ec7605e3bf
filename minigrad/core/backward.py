"""The backward pass: walk the graph from the result to the leaves, applying the chain rule at each node."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import lru_cache, partial
from heapq import heappop, heappush
from itertools import repeat
from threading import RLock
from typing import TYPE_CHECKING, Any

from minigrad.backend.aliasing import is_whole, root_of
from minigrad.backend.devices import VOCABULARIES
from minigrad.backend.vocabulary import Array, Axes, Shape
from minigrad.core import slices
from minigrad.core.functions.joining import cat
from minigrad.core.grad_mode import mode
from minigrad.core.graph import Node
from minigrad.core.hooks import after_backward
from minigrad.core.observer import tell, watching
from minigrad.core.variable import Variable, apply, copy_of, named, node_of, stamp, wrap
from minigrad.kernels.kernel import Kernel
from minigrad.ops import OPERATIONS, arithmetic, shapes

if TYPE_CHECKING:
    from minigrad.core.tensor import Tensor


def walk(
    arriving: Iterable[tuple[Node, Array]], retain_graph: bool, recorder: Recorder | None, wanted: set[Node] | None
) -> dict[Node, Array]:
    """Carry gradients back through the graph. Returns those of the leaves, and of the `wanted` or retained nodes.

    The youngest node always goes next. Everything that used its value is younger still, and so has already added
    its share: the node's gradient is complete, and each node is visited once.
    """
    needed = None if wanted is None else leading_to(wanted, [node for node, _ in arriving])
    grads: dict[Node, Array] = {}
    private: set[Node] = set()
    waiting: list[tuple[int, Node]] = []
    while True:
        for node, g in arriving:
            if g.shape != node.shape or g.dtype is not node.dtype:
                g = _run(_FIT, recorder, node, g, node.shape, node.dtype)
            if node in grads:  # a value that was used twice gets both gradients
                grads[node] = _run(_ADD, recorder, node, grads[node], g)
            else:
                grads[node] = g
                if node.parents or node.hooks:
                    heappush(waiting, (-node.time, node))
        if not waiting:
            return grads

        node = heappop(waiting)[1]
        if node.hooks:
            grads[node] = _through_hooks(node, grads[node], recorder)
        is_kept = node.keeper is not None if wanted is None else node in wanted
        g = grads[node] if is_kept else grads.pop(node)
        arriving = ()
        if node.parents and (needed is None or not needed.isdisjoint(node.parents)):
            if not recorder and slices.is_slicing(node, needed):
                arriving = slices.backward(node, g, needed, grads, private)
            else:
                arriving = _observed(node, g, recorder, needed) if watching else node.backward(g, recorder, needed)
            if not retain_graph:
                node.release()


def fit(xp: Any, g: Array, shape: Shape, dtype: Any) -> Array:
    """Give a gradient the shape and type of its value. Broadcasting copied the value, so the copies' gradients add."""
    if g.shape != shape:
        g = xp.sum(g, broadcast_axes(shape, g.shape), len(g.shape) == len(shape))
        if g.shape != shape:
            g = xp.reshape(g, shape)
    return g if dtype is None or (g._array if isinstance(g, Variable) else g).dtype == dtype else xp.astype(g, dtype)


_FIT, _ADD = Kernel(fit), arithmetic.add.kernel
_DEPOSITING = RLock()  # several threads may add to one `.grad`


def _run(kernel: Kernel, recorder: Recorder | None, node: Node, *args: Any) -> Array:
    """On tensors if the backward pass is itself being recorded, and otherwise on arrays."""
    return kernel.function(recorder, *args) if recorder else kernel.call(node.xp, *args)


def _observed(node: Node, g: Array, recorder: Recorder | None, needed: set[Node] | None) -> list[tuple[Node, Array]]:
    try:
        shares = list(node.backward(g, recorder, needed))
    except Exception as error:
        tell("failed", node, error)
        raise
    tell("propagated", node, g, shares)
    return shares


@lru_cache(maxsize=256)
def broadcast_axes(small: Shape, large: Shape) -> Axes:
    added = len(large) - len(small)
    return tuple(axis for axis in range(len(large)) if axis < added or small[axis - added] != large[axis])


def ancestry(roots: list[Node], after: int = 0) -> set[Node]:
    """The roots and the nodes behind them, as far back as the time `after`."""
    seen, stack = set(roots), list(roots)
    while stack:
        for parent in stack.pop().parents:
            if parent.time > after and parent not in seen:
                seen.add(parent)
                stack.append(parent)
    return seen


def leading_to(wanted: set[Node], roots: list[Node]) -> set[Node]:
    """The wanted nodes, and those behind `roots` whose value depends on one. No other rule needs to run."""
    needed = set(wanted)
    for node in sorted(ancestry(roots, min(node.time for node in wanted)), key=lambda node: node.time):
        if not needed.isdisjoint(node.parents):
            needed.add(node)
    return needed


class Recorder:
    """The vocabulary on tensors. Rules that run on it are recorded like any other code: that is `create_graph`."""

    def __getattr__(self, word: str) -> Callable[..., Tensor]:
        if word not in OPERATIONS:
            raise AttributeError(f"a derivative rule uses xp.{word}, which must be an operation to be differentiated")
        return partial(apply, OPERATIONS[word])

    def concatenate(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        return cat(parts, axis)

    def as_tensors(self, node: Node) -> list[Any]:
        """A node's saved values, each back in its place in the graph."""
        saved = list(node.intact())
        for i, edits, source in node.watched:
            saved[i] = wrap(saved[i], node if i == node.derivative.place_of_y else source, edits)
        return saved


def lend(g: Array) -> Tensor:
    """A gradient as a tensor that users' code may keep or edit: other nodes may be holding the same array."""
    if not isinstance(g, Variable):
        return apply(shapes.contiguous, wrap(g))
    return named(apply(shapes.contiguous, g), g._node.name() if g._node and g._node.parents else "CloneBackward0")


def borrow(gradient: Tensor, recorder: Recorder | None) -> Array:
    """A gradient from users' code, for the walk. It is copied, since that code may use its memory again."""
    return gradient if recorder else copy_of(gradient._array)


def _through_hooks(node: Node, g: Array, recorder: Recorder | None) -> Array:
    gradient = lend(g)
    for hook in list(node.hooks or ()):
        changed = hook(gradient)
        if changed is not None:
            if not isinstance(changed, Variable):
                raise TypeError(f"a hook must return a tensor or None, not {type(changed).__name__}")
            check_like("the gradient that a hook returned", changed._array, gradient._array)
            gradient = changed  # type: ignore[assignment]
    return borrow(gradient, recorder)


def check_like(what: str, gradient: Array, value: Array) -> None:
    expected, got = (f"{a.dtype} {a.shape} on {VOCABULARIES[type(a)].device_type}" for a in (value, gradient))
    if got != expected:
        raise RuntimeError(f"{what} must be like its tensor, {expected}, but is {got}")


def gradients(
    outputs: Sequence[Tensor],
    upstream: Sequence[Tensor | None],
    retain_graph: bool | None,
    create_graph: bool,
    inputs: Collection[Tensor] | None,
    deposits: bool = False,
) -> dict[Node, Tensor]:
    """Run the walk, and return each gradient that it finds as a tensor with memory of its own."""
    if watching:
        tell("began", outputs, deposits)
    recorder = Recorder() if create_graph else None
    roots = list(map(_root, outputs, upstream, repeat(recorder)))
    if inputs is not None and not inputs:
        raise RuntimeError("backward: `inputs` cannot be empty")
    wanted = None if inputs is None else {_node_needing_grad(tensor, "an input") for tensor in inputs}
    outer, mode.enabled = mode.enabled, create_graph
    try:
        found = walk(roots, create_graph if retain_graph is None else retain_graph, recorder, wanted)
        taken = {id(root_of(each._array)) for each in upstream if each is not None}
        for node, g in found.items():
            if recorder or not is_whole(g) or id(owner := root_of(g)) in taken:
                found[node] = lend(g)
            else:  # a rule has just made this memory, so no copy is needed
                taken.add(id(owner))
                found[node] = wrap(g)
        if watching:
            tell("ended", roots, found)
        return found
    finally:
        mode.enabled = outer


def backward(
    outputs: Sequence[Tensor],
    upstream: Sequence[Tensor | None],
    retain_graph: bool | None,
    create_graph: bool,
    inputs: Collection[Tensor] | None,
) -> None:
    """Add the gradients to `.grad`. That happens only once the walk has ended, so an error changes no gradient."""
    found = gradients(outputs, upstream, retain_graph, create_graph, inputs, True)
    keepers = None if inputs is None else {tensor._node: tensor for tensor in inputs}
    with _DEPOSITING:
        for node, gradient in found.items():
            tensor: Any = node.keeper and node.keeper() if keepers is None else keepers.get(node)
            if tensor is None:
                continue
            if tensor._array.dtype is not node.dtype or type(tensor._array) is not type(gradient._array):
                gradient = gradient.to(tensor)  # the tensor was converted after the forward pass
            if tensor._grad is None:
                tensor._grad = gradient
            elif create_graph or tensor._grad._node is not None or node.parents:
                tensor._grad = (tensor._grad if create_graph else tensor._grad.detach()) + gradient
            else:
                node.xp.store(tensor._grad._array, _ADD.call(node.xp, tensor._grad._array, gradient._array), ...)
                stamp(tensor._grad, gradient)
    for hook in after_backward[:]:  # a hook may remove itself
        hook(found)


def _node_needing_grad(tensor: Tensor, role: str) -> Node:
    if not isinstance(tensor, Variable):
        raise TypeError(f"backward: {role} must be a tensor, not {type(tensor).__name__}")
    node = node_of(tensor)
    if node is None:
        raise RuntimeError(
            f"backward: {role} of shape {tensor._array.shape} does not require grad and does not have a grad_fn. "
            "Create the inputs with requires_grad=True, and look for no_grad(), detach(), item(), argmax() or a new "
            "tensor(...) on the way from them to the loss."
        )
    return node


def _root(output: Tensor, gradient: Tensor | None, recorder: Recorder | None) -> tuple[Node, Array]:
    node, value = _node_needing_grad(output, "the output"), output._array
    if gradient is None:
        if value.size != 1:
            raise RuntimeError(
                f"backward: grad can be implicitly created only for scalar outputs, and this one has shape "
                f"{value.shape}. Reduce it with sum() or mean(), or pass a gradient of that shape."
            )
        one = node.xp.empty(value.shape, value.dtype)
        one.fill(1)  # d output / d output
        return node, wrap(one) if recorder else one
    if not isinstance(gradient, Variable):
        raise TypeError(f"backward: a gradient must be a tensor or None, not {type(gradient).__name__}")
    if gradient._array.shape != value.shape:
        raise RuntimeError(
            f"backward: Mismatch in shape: the gradient has shape {gradient._array.shape} and the output {value.shape}"
        )
    if VOCABULARIES[type(gradient._array)] is not node.xp:
        raise RuntimeError(f"backward: the gradient is on {gradient.device} and the output on {output.device}")
    return node, gradient if recorder else gradient._array
