"""The graph: one node for each value that needs a gradient.

A node points at its parents and holds plain arrays. It never holds a tensor, so the graph has no cycles and dies
with the last tensor that uses it.
"""

from __future__ import annotations

from collections.abc import Container, Sequence
from itertools import count
from typing import Any, TypeAlias
from weakref import ReferenceType

from minigrad.backend.devices import VOCABULARIES
from minigrad.backend.vocabulary import Array
from minigrad.core.hooks import Hooks
from minigrad.ops import Operation
from minigrad.ops.definition import Rule

# One clock ticks for every new node and every in-place edit. So a parent is always older than its children, and
# a saved value has been spoilt exactly if its last edit is younger than the node that saved it.
clock = count(1)

Stamp: TypeAlias = list[int]  # [time of the last in-place edit], shared by all tensors over the same memory
Watched: TypeAlias = tuple[int, Stamp, "Node | None"]  # a saved tensor: its place in `saved`, its stamp, its node


class Node:
    """How one value was made. A leaf, such as a parameter, has no operation and no edges."""

    __slots__ = ("dtype", "edges", "hooks", "keeper", "label", "op", "saved", "shape", "time", "watched", "xp")

    def __init__(
        self,
        value: Array,
        op: Operation | None = None,
        edges: Sequence[tuple[Node, Rule]] = (),
        saved: list[Any] | None = None,
        watched: Sequence[Watched] = (),
    ) -> None:
        self.time = next(clock)
        self.shape, self.dtype, self.xp = value.shape, value.dtype, VOCABULARIES[type(value)]
        self.op = op
        self.edges = edges  # each parent that needs a gradient, with the rule that gives it
        self.saved = saved  # [*arguments, y, x_shape], with None for whatever no rule reads
        self.watched = watched
        self.keeper: ReferenceType[Any] | None = None  # the tensor whose `.grad` receives this node's gradient
        self.hooks: Hooks | None = None
        self.label: str | None = None

    def backward(self, g: Array, recorder: Any, needed: Container[Node] | None) -> list[tuple[Node, Array]]:
        """The chain rule, for one node: from the gradient of its value, a gradient for each parent."""
        xp, saved = self.xp, self.intact()
        if recorder:
            xp, saved = recorder, recorder.as_tensors(self)
        gradients = []
        for parent, rule in self.edges:
            if needed is None or parent in needed:
                gradients.append((parent, rule.function(xp, g, *rule.pick(saved))))
        return gradients

    def intact(self) -> list[Any]:
        """The saved values, provided that they are still what the forward pass saw."""
        if self.saved is None:
            raise RuntimeError(
                f"Trying to backward through the graph a second time: the first pass freed what {self.name()} "
                f"(result shape {self.shape}) had saved. Pass retain_graph=True to the first backward(); or, if a "
                "value is carried from one step to the next, such as a hidden state or a running loss, detach() it."
            )
        for place, stamp, _ in self.watched:
            if stamp[0] > self.time:
                raise RuntimeError(
                    "one of the variables needed for gradient computation has been modified by an inplace operation: "
                    f"{self.name()} saved a tensor of shape {self.saved[place].shape}, which was edited afterwards. "
                    "Write x = x + y in place of x += y, or edit a clone(); and call optimizer.step() only after "
                    "every backward() that uses those weights."
                )
        return self.saved

    def release(self) -> None:
        """Let go of the saved values. A node that saved none, such as a sum, can be walked again."""
        if self.watched or (self.op and self.op.saves_inputs):
            self.saved, self.watched = None, ()

    # The rest is what PyTorch shows of a `grad_fn`.

    def name(self) -> str:
        if self.op is None:
            return self.label or "AccumulateGrad"
        return self.label or "".join(word.capitalize() for word in self.op.name.split("_")) + "Backward0"

    @property
    def next_functions(self) -> tuple[tuple[Node, int], ...]:
        return tuple((parent, 0) for parent, _ in self.edges)

    @property
    def variable(self) -> Any:
        if self.edges or self.keeper is None:
            raise AttributeError("only the node of a leaf tensor has a variable")
        return self.keeper()

    def __repr__(self) -> str:
        return f"<{self.name()} object at {id(self):#x}>"
