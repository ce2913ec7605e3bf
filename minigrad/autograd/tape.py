"""A record of the forward pass, with every value as it was. gradcheck replays it, and `explain` shows it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from inspect import signature
from typing import Any

from minigrad.autograd.function import CallNode, Function, OutputNode
from minigrad.autograd.sites import Locator, Origin, Site, here, name_of
from minigrad.backend.vocabulary import Array, Shape
from minigrad.core.graph import Node, clock
from minigrad.core.tensor import Tensor
from minigrad.core.variable import apply


class Step(Origin):
    """One value. With no `op` it is given: a leaf, a constant, or something computed before the tape began.

    A Function with several outputs has a step for the call, with no value, and one for each output.
    """

    def __init__(self, value: Array | None, site: Site | None = None, title: str = "", time: int = 0) -> None:
        super().__init__(site)
        self.value: Array = value
        self.shape: Shape | None = None if value is None else value.shape
        self.title, self.time = title, time or next(clock)
        self.op: Any = None  # an Operation, or a subclass of Function
        self.args: list[Any] = []  # steps in place of tensors
        self.parents: dict[int, Step] = {}  # the arguments that get a gradient, by position
        self.outputs: dict[int, Step] = {}
        self.name = self.layer = self.grad_fn = ""

    @property
    def is_function(self) -> bool:
        return isinstance(self.op, type)

    def parameter_at(self, position: int) -> str:
        """What the operation calls its argument at this position."""
        if not self.is_function:
            name = self.op.parameter_at(position) if self.op else "call"
            return f"{name[1:]}[{position - len(self.op.parameters) + 1}]" if name.startswith("*") else name
        function = self.op
        names = [
            name for name, each in signature(function.forward).parameters.items() if each.kind != each.VAR_POSITIONAL
        ]
        position += function.setup_context is Function.setup_context  # then `forward` takes ctx first
        return names[position] if position < len(names) else f"args[{position - len(names)}]"

    def rerun(self, *args: Any) -> Any:
        return self.op.apply(*args) if self.is_function else apply(self.op, *args)


def _parents_of(step: Step) -> Iterable[Step]:
    return step.parents.values()


def behind(steps: Iterable[Step], sources: Callable[[Step], Iterable[Step]] = _parents_of) -> list[Step]:
    """These steps and all that they come from, oldest first. By default, that is where their gradients would flow."""
    seen = set(stack := list(steps))
    while stack:
        fresh = set(sources(stack.pop())) - seen
        seen |= fresh
        stack.extend(fresh)
    return sorted(seen, key=lambda step: step.time)


def positions_of(node: Node) -> list[int]:
    """Which argument each of a node's parents was."""
    if isinstance(node, CallNode):
        return node.positions
    return [rule.position for rule in node.derivative.rules] if node.derivative else [0] * len(node.parents)


class Tape(Locator):
    """Leaves a Step on each new node. The steps live as long as the graph does."""

    def __init__(self) -> None:
        self.given: dict[Any, Step] = {}

    def step_of(self, node: Node) -> Step | None:
        if isinstance(node, OutputNode) and isinstance(node.parents[0].origin, Step):
            call = node.parents[0].origin
            return call.outputs.get(node.position, call)
        return node.origin if isinstance(node.origin, Step) else self.given.get(node)

    def step_for(self, tensor: Tensor) -> Step:
        """The step that made a tensor. A given one is copied once, and again if it has changed."""
        node, array = tensor._node, tensor._array
        key = node or id(array)
        step = self.step_of(node) if node else self.given.get(key)
        if step is None or (step is self.given.get(key) and not same_values(step.value, array)):
            title = "constant" if node is None else name_of(node) if node.parents else "leaf"
            step = self.given[key] = Step(array.copy(), None, title, node.time if node else 0)
        return step

    def _fill(self, node: Node, op: Any, args: Sequence[Any], value: Array | None) -> Step:
        step = Step(None if value is None else value.copy(), here(), name_of(node), node.time)
        step.op, step.args = op, [self.step_for(arg) if isinstance(arg, Tensor) else arg for arg in args]
        step.parents = {position: step.args[position] for position in positions_of(node)}
        node.origin = step
        return step

    def recorded(self, node: Node, args: Sequence[Any], result: Tensor) -> None:
        if not isinstance(node.origin, Step):
            self._fill(node, node.derivative.op, args, result._array)

    def called(self, node: CallNode, args: Sequence[Any], results: Sequence[Any]) -> None:
        if isinstance(node.origin, Step):
            return
        live = {i: each for i, each in enumerate(results) if isinstance(each, Tensor) and each._node}
        # An input that `forward` edited in place has moved on to the call's own output, so look behind the call.
        inputs = list(args)
        for position, parent in zip(node.positions, node.parents, strict=True):
            if args[position]._node is not parent:
                inputs[position] = self.step_of(parent) or Step(args[position]._array.copy(), None, name_of(parent))
        call = self._fill(node, node.function, inputs, results[0]._array if live and len(results) == 1 else None)
        for position, result in live.items() if len(results) > 1 else ():
            output = call.outputs[position] = Step(result._array.copy(), call.site, f"output {position}")
            output.args, output.parents = [call], {0: call}


def same_values(a: Array, b: Array) -> bool:
    alike = type(a) is type(b) and a.shape == b.shape and a.dtype == b.dtype
    return alike and bool(((a == b) | ((a != a) & (b != b))).all())
