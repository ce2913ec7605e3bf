"""The graph: one node for each value that needs a gradient.

A node points at its parents and holds plain arrays. It never holds a tensor, so the graph has no cycles and dies
with the last tensor that uses it.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from itertools import count
from typing import Any, TypeAlias
from weakref import ReferenceType

from minigrad.backend.devices import VOCABULARIES
from minigrad.backend.vocabulary import Array
from minigrad.core.hooks import Hooks
from minigrad.ops.definition import Derivative

# One clock ticks for every new node and every in-place edit. So a parent is always older than its children, and
# a saved value has been spoilt exactly if its last edit is younger than the node that saved it.
clock = count(1)

# [time of the last in-place edit], shared by all tensors over the same memory. An observer may append where that was.
Stamp: TypeAlias = list[Any]
Watched: TypeAlias = tuple[int, Stamp, "Node | None"]  # a saved tensor: its place in `saved`, its stamp, its node


class Node:
    """How one value was made. A leaf, such as a parameter, has no operation and no parents."""

    __slots__ = (
        "derivative", "dtype", "hooks", "keeper", "label", "origin", "parents", "saved", "shape", "time", "watched",
        "xp",
    )  # fmt: skip

    def __init__(
        self,
        value: Array,
        derivative: Any = None,
        parents: Sequence[Node] = (),
        saved: list[Any] | None = None,
        watched: Sequence[Watched] = (),
    ) -> None:
        self.time = next(clock)
        self.shape = value.shape
        self.dtype = value.dtype
        self.xp = VOCABULARIES[type(value)]
        self.derivative: Derivative = derivative  # the operation's rules, one for each parent
        self.parents = parents  # the nodes of the inputs that need a gradient
        self.saved = saved  # what the rules read, until `release`
        self.watched = watched
        self.keeper: ReferenceType[Any] | None = None  # the tensor whose `.grad` receives this node's gradient
        self.hooks: Hooks | None = None
        self.label: str | None = None
        self.origin: Any = None  # an observer's note of where and how the value was made

    def backward(self, g: Array, recorder: Any, needed: Container[Node] | None) -> Iterable[tuple[Node, Array]]:
        """The chain rule, for one node: from the gradient of its value, a gradient for each parent that is needed."""
        skip: tuple[int, ...] = ()
        parents = self.parents
        if needed is not None:
            skip = tuple([i for i, parent in enumerate(parents) if parent not in needed])
            parents = [parent for parent in parents if parent in needed]
        rules = self.derivative.kernel
        if recorder:
            return zip(parents, rules.function(recorder, g, skip, *recorder.as_tensors(self)))
        return zip(parents, rules.call(self.xp, g, skip, *self.intact()))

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
        if self.watched or (self.derivative and self.derivative.saves_input):
            self.saved, self.watched = None, ()

    # The rest is what PyTorch shows of a `grad_fn`.

    def name(self) -> str:
        if self.derivative is None:
            return self.label or "AccumulateGrad"
        return self.label or "".join(word.capitalize() for word in self.derivative.op.name.split("_")) + "Backward0"

    @property
    def next_functions(self) -> tuple[tuple[Node, int], ...]:
        return tuple((parent, 0) for parent in self.parents)

    @property
    def variable(self) -> Any:
        if self.parents or self.keeper is None:
            raise AttributeError("only the node of a leaf tensor has a variable")
        return self.keeper()

    def __repr__(self) -> str:
        return f"<{self.name()} object at {id(self):#x}>"
