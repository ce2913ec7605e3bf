"""Turning the engine's events into a `Pass`. It copies what it sees, and changes nothing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from minigrad.autograd.anomaly import arrays_in
from minigrad.autograd.function import CallNode, OutputNode
from minigrad.autograd.sites import Locator, here, name_of, site_of, user_frame
from minigrad.autograd.tape import Step, Tape, positions_of, same_values
from minigrad.backend.cpu import quiet
from minigrad.backend.devices import vocabulary_of
from minigrad.backend.vocabulary import Array
from minigrad.core.backward import fit
from minigrad.core.graph import Node
from minigrad.core.observer import unobserved
from minigrad.core.tensor import Tensor
from minigrad.explain.naming import name_in_program, running, variable_of
from minigrad.explain.record import Arrival, Pass, Saved, Share, Turn

# When only a later pass is wanted, taping starts so many passes before it: its forward pass may be that old.
LEAD = 64


class _Walk:
    """A pass that is still going on."""

    def __init__(self, tape: Tape, record: Pass) -> None:
        self.tape, self.record = tape, record
        self.steps: dict[Node, Step] = {}
        self.totals: dict[Step, Array] = {}
        self.counts: Counter[Step] = Counter()

    def step_of(self, node: Node, taped: Step | None = None) -> Step:
        """A node's step. One that was made before the tape began is known by its operation and its shape alone."""
        if node not in self.steps:
            step = taped or self.tape.step_of(node)
            if step is None and isinstance(node, OutputNode) and len(node.parents[0].outputs) == 1:  # type: ignore[attr-defined]
                step = self.step_of(node.parents[0])
                step.shape = node.shape
            elif step is None:
                tensor = node.keeper() if node.keeper else None
                title = name_of(node) if node.parents else "leaf"
                step = Step(None if tensor is None else tensor._array.copy(), site_of(node), title, node.time)
                step.shape = node.shape
                step.name = "" if tensor is None else name_in_program(tensor, user_frame())
            self.steps[node] = step
        return self.steps[node]

    def whole(self, step: Step, g: Array) -> Array:
        """A step's finished gradient: the sum of its shares, unless a hook has changed that."""
        if step in self.totals and same_values(self.totals[step], g):
            return self.totals.pop(step)
        self.record.hooked |= {step} & self.totals.keys()
        return g.copy()

    def turn(self, node: Node, g: Array, shares: Sequence[tuple[Node, Array]]) -> None:
        step = self.step_of(node)
        is_call = isinstance(node, CallNode)
        if isinstance(node, OutputNode) and not step.title.startswith("output "):
            if len(node.parents[0].outputs) == 1:  # type: ignore[attr-defined]
                self.steps.setdefault(node.parents[0], step)
                return  # a Function's only output is the call's own step
            step.title = f"output {node.position}"
        positions, step.grad_fn = positions_of(node), node.name()
        if not step.parents:
            step.op = node.function if isinstance(node, CallNode) else node.derivative and node.derivative.op
            step.parents = dict(zip(positions, map(self.step_of, node.parents), strict=True))
            if isinstance(node, OutputNode):
                step.parents[0].outputs[node.position] = step
        waiting = zip(positions, node.parents, strict=True)
        given = [
            self._share(step, next(position for position, each in waiting if each is parent), parent, share)
            for parent, share in (() if isinstance(node, OutputNode) else shares)
        ]
        arrived = None if is_call and step.outputs else self.whole(step, next(arrays_in(g)))
        self.record.turns.append(Turn(step, arrived, given, _saved(node, step)))

    def _share(self, step: Step, position: int, node: Node, share: Array) -> Share:
        (raw,) = arrays_in(share)
        parent = step.parents[position] = self.step_of(node, step.parents[position])
        gradient = node.xp.lib.array(quiet().run(fit, node.xp, raw, node.shape, node.dtype))
        earlier = self.totals.get(parent)
        self.totals[parent] = (
            gradient if earlier is None else node.xp.lib.asarray(quiet().run(earlier.__add__, gradient))
        )
        self.counts[parent] += 1
        return Share(position, parent, raw.shape, gradient, self.totals[parent], self.counts[parent])


def _saved(node: Node, step: Step) -> list[Saved]:
    found = []
    for i, _, source in node.watched:
        array, place = (node.saved or [])[i], node.derivative.saves[i] if node.derivative else None
        if place is None:
            name, taped = f"saved_tensors[{i}]", None
        elif i == node.derivative.place_of_y:
            name, taped = "y", step
        else:
            name, taped = step.parameter_at(place), step.args[place] if step.args else None
        value = taped.value if taped and taped.value is not None and same_values(taped.value, array) else array.copy()
        memory = vocabulary_of(array).address(array), array.nbytes
        found.append(Saved(name, value, memory, source is not None and not source.parents))
    return found


class Listener(Tape):
    """Calls `keep` with each finished pass whose number, counting from 1, is wanted."""

    def __init__(self, wanted: range, keep: Callable[[Pass], None]) -> None:
        super().__init__()
        self.wanted, self.keep, self.count = wanted, keep, 0
        self.walks: list[_Walk | None] = []  # a Function's backward may run a pass of its own

    def _is_taping(self) -> bool:
        return self.wanted.start - LEAD <= self.count + 1 < self.wanted.stop

    def recorded(self, node: Node, args: Sequence[Any], result: Tensor) -> None:
        (Tape if self._is_taping() else Locator).recorded(self, node, args, result)
        self._name(node, args)

    def called(self, node: CallNode, args: Sequence[Any], results: Sequence[Any]) -> None:
        (Tape if self._is_taping() else Locator).called(self, node, args, results)
        self._name(node, args)

    def _name(self, node: Node, args: Sequence[Any]) -> None:
        step = node.origin
        if not isinstance(step, Step):
            return
        stack, frame = running(), user_frame()
        step.layer = stack.layer()
        for position, (source, tensor) in enumerate(zip(step.args, args, strict=True)):
            if isinstance(source, Step) and not source.name and tensor._node is not node:
                if source.parents:
                    source.name = variable_of(tensor, frame)
                else:
                    source.name = (
                        stack.member(tensor) or name_in_program(tensor, frame) or variable_of(tensor, stack.caller)
                    )
                    if not source.name and tensor._node is None and len(step.parameter_at(position)) > 1:
                        source.name = step.parameter_at(position).partition("[")[0]

    def began(self, outputs: Sequence[Tensor], deposits: bool) -> None:
        walk = _Walk(self, Pass(here(), deposits)) if self.count + 1 in self.wanted else None
        self.walks.append(walk)
        for output in outputs if walk else ():
            if walk and isinstance(output, Tensor) and output.requires_grad and output._node:
                step = walk.step_of(output._node, self.step_for(output))
                step.name = step.name or variable_of(output, user_frame())
                walk.record.roots.append((step, None))

    def propagated(self, node: Node, g: Array, shares: Sequence[tuple[Node, Array]]) -> None:
        if self.walks and (walk := self.walks[-1]):
            walk.turn(node, g, shares)

    def failed(self, node: Node, error: Exception) -> None:
        super().failed(node, error)
        if self.walks and (walk := self.walks[-1]):
            walk.record.error = f"{type(error).__name__}: {error}"
        self._finish()

    def ended(self, roots: Sequence[tuple[Node, Array]], found: dict[Node, Tensor]) -> None:
        if self.walks and (walk := self.walks[-1]):
            record = walk.record
            record.roots = [(walk.step_of(node), next(arrays_in(g)).astype(node.dtype)) for node, g in roots]
            for node, gradient in found.items():
                step, tensor = walk.step_of(node), node.keeper() if node.keeper else None
                earlier = tensor._grad if record.deposits and tensor is not None else None
                whole = walk.whole(step, gradient._array)
                record.arrivals.append(Arrival(step, whole, None if earlier is None else earlier._array.copy()))
        self._finish()

    def _finish(self) -> None:
        if self.walks:
            walk = self.walks.pop()
            self.count += 1
            if not self._is_taping():
                self.given.clear()
            if walk:
                walk.record.number = self.count
                with unobserved():
                    self.keep(walk.record)
