"""The Python function that checks the guards, calls the native program, and leaves tensors as eager mode would."""

from __future__ import annotations

from collections.abc import Callable
from sys import getrefcount
from typing import Any

import numpy as np

from minigrad.backend.cpu import CPU, quiet
from minigrad.backend.devices import vocabulary_of
from minigrad.core.backward import ancestry
from minigrad.core.graph import Node, clock
from minigrad.core.tensor import Tensor
from minigrad.core.variable import node_of, wrap
from minigrad.jit.gpu_lowering import GpuLowering
from minigrad.jit.guards import ABSENT, PLAIN_VALUES, key_of
from minigrad.jit.lowering import Lowering
from minigrad.jit.reach import Refusal
from minigrad.jit.recording import ARGUMENT, Memory, Recording
from minigrad.jit.snapshot import Held, Snapshot
from minigrad.kernels.listing import listing_of
from minigrad.kernels.tracer import Buffer

MISS: Any = object()


def _references_when_unshared() -> int:
    """What `getrefcount` says of an attribute that a local variable also holds. Python's versions differ."""
    tensor = wrap(np.empty(0))
    array = tensor._array
    return getrefcount(array)


def _leads_to_a_leaf(node: Node) -> bool:
    """By a way that no backward pass has used up."""
    seen, stack = {node}, [node]
    while stack:
        if not (each := stack.pop()).parents:
            return True
        fresh = set(each.parents if each.saved is not None else ()) - seen
        seen |= fresh
        stack.extend(fresh)
    return False


class Replay:
    """`call(args, kwargs)` gives the function's result, or MISS with nothing changed."""

    def __init__(self, call: Callable[..., Any], executable: Any, listing: str, given: str) -> None:
        self.call, self.executable, self.listing, self.given = call, executable, listing, given


def replay_of(snapshot: Snapshot, recording: Recording, result: Any) -> Replay:
    return quiet().run(_Writer(snapshot, recording).replay, result)


class _Writer:
    def __init__(self, snapshot: Snapshot, recording: Recording) -> None:
        self.snapshot, self.recording = snapshot, recording
        devices = {view.memory.xp for view in recording.views.values()} - {CPU}
        self.xp = devices.pop() if devices else CPU
        self.lowering = Lowering() if self.xp is CPU else GpuLowering(self.xp)
        self.before: list[str] = []
        self.after: list[str] = []
        self.outputs: dict[Buffer, tuple[str, np.ndarray]] = {}
        self.first_outputs: dict[Memory, tuple[str, np.ndarray]] = {}
        self.reused: set[Buffer] = set()
        self.expressions: dict[int, str] = {}  # of the tensors that the call has made
        self.names: dict[Buffer, str] = {}
        self.has_new_leaves = False

    def _is_needed(self, held: Held) -> bool:
        is_read = self.recording.views[id(held.array)].memory.is_used or "grad" in self.snapshot.reach.attributes
        return is_read or not held.lines or self.snapshot.reach.is_open

    def _is_spent(self, node: Node) -> bool:
        """A loss whose own backward pass has freed a part of its graph."""
        return node in self.recording.roots and any(each.parents and each.saved is None for each in ancestry([node]))

    # Results

    def _output(self, tensor: Tensor, label: str, old: str = "") -> str:
        """A variable for a tensor that the program fills. `old` is a gradient that may serve, if no one has it."""
        self.recording.check_known((tensor,))
        if id(tensor) in self.snapshot.held:
            held = self.snapshot.held[id(tensor)]
            self.recording.view_of(held.array)
            return held.variable
        if id(tensor) not in self.expressions:
            view, node, constant = self.recording.view_of(tensor._array), node_of(tensor), self.snapshot.constant
            if view.memory.kind == ARGUMENT:
                raise Refusal(f"{label} is a view of a tensor from outside. Use a clone() of it")
            self.recording.check_not_numpys(view)
            if tensor._grad is not None or vars(tensor):
                raise Refusal(f"{label} has a gradient or attributes of its own. Return those separately")
            if node is not None and _leads_to_a_leaf(node) and not self._is_spent(node):
                why = f"backward may yet be called on its {label}. If it will not be, detach() that"
                raise Refusal(why, is_quiet=not self.recording.roots)
            if view.memory in self.first_outputs:
                first, array = self.first_outputs[view.memory]
                if array is not view.array:
                    raise Refusal(f"{label} shares its memory with another result. Use a clone() of it")
                return f"wrap(a{first}, {constant(node)}, {first}._stamp)"
            buffer, like = self.lowering.output(view)
            name = self.expressions[id(tensor)] = f"t{len(self.outputs)}"
            self.first_outputs[view.memory] = name, view.array
            self.outputs[buffer], self.names[buffer] = (f"a{name}", like), label
            empty = (
                f"empty({like.shape}, {constant(like.dtype)})"
                if like.flags.c_contiguous
                else f"empty_like({constant(like)})"
            )
            fresh = f"{name} = wrap(a{name} := {empty}, {constant(node)}, None, {constant(type(tensor))})"
            if old and node is None:
                count = _references_when_unshared()
                is_shared = f"references({name}) > {count} or references(a{name}) > {count} or a{name}.base is not None"
                self.before += [
                    f"{name} = {old}",
                    f"a{name} = {name}._array",
                    f"if {is_shared} or {name}._node is not None: {fresh}",
                ]
                self.reused.add(buffer)
            else:
                self.before.append(fresh)
        return self.expressions[id(tensor)]

    def _spelt(self, value: Any) -> str:
        if isinstance(value, Tensor):
            return self._output(value, "result")
        if isinstance(value, PLAIN_VALUES):
            return self.snapshot.constant(value)
        if id(value) in self.snapshot.variables:  # something from outside, as it is
            return self.snapshot.variables[id(value)][0]
        if type(value) is dict:
            return "{" + ", ".join(f"{self._spelt(key)}: {self._spelt(item)}" for key, item in value.items()) + "}"
        if isinstance(value, tuple) or type(value) is list:
            items, kind = "".join(f"{self._spelt(item)}, " for item in value), self.snapshot.constant(type(value))
            return {tuple: f"({items})", list: f"[{items}]"}.get(type(value)) or (
                f"{kind}({items})" if hasattr(value, "_fields") else f"{kind}([{items}])"
            )
        raise Refusal(f"it returns a {type(value).__name__}. Return tensors, or tuples, lists and dicts of them")

    def _changes(self, held: Held) -> None:
        """What the call has done to a tensor from outside, besides editing its values."""
        tensor, name, reach = held.tensor, held.variable, self.snapshot.reach
        if tensor._array is not held.array:
            if held.lines or not self.recording.is_live(tensor._array):
                raise Refusal(f"{held.path} has moved to other memory", is_quiet=True)
            data = wrap(tensor._array)
            self.recording.tensors[id(data)] = data
            self.after.append(f"{name}.data = {self._output(data, f'the new {held.path}')}")
        elif tensor._stamp[0] != held.edited:
            self.after.append(f"{name}._stamp[0] = now")
        if node_of(tensor) is not held.node:
            if held.node is not None or not tensor.is_leaf:
                raise reach.refusal(held.path, "gets another place in the graph")
            self.after.append(f"{name}.requires_grad_()")
            self.has_new_leaves = True
        if tensor._grad is not held.grad:
            is_spare = held.grad is not None and not self._is_needed(self.snapshot.held[id(held.grad)])
            new = (
                None
                if tensor._grad is None
                else self._output(tensor._grad, f"{held.path}.grad", f"{name}._grad" * is_spare)
            )
            self.after.append(f"{name}._grad = {new}")

    # The whole

    def _inputs(self, needed: list[Held]) -> tuple[list[str], dict[Buffer, tuple[str, np.ndarray]]]:
        """The lines that fetch each array, and the buffers that they are."""
        lines, inputs = [], dict[Buffer, tuple[str, np.ndarray]]()
        memories = {held: self.recording.views[id(held.array)].memory for held in needed}
        for held, memory in memories.items():
            buffer = self.lowering.buffer_of(memory)
            if buffer in inputs:
                lines.append(f"if {held.variable}._array is not {inputs[buffer][0]}: return MISS")
                continue
            lines.append(f"a{held.variable} = {held.variable}._array")
            inputs[buffer], self.names[buffer] = (f"a{held.variable}", held.array), held.path
            if memory.is_edited:
                for other in memories.values():
                    if other is not memory and other.overlaps(memory):
                        raise self.snapshot.reach.refusal(
                            held.path, "is edited, and shares its memory with another tensor"
                        )
        has_leaves = self.has_new_leaves or any(held.is_argument and held.node for held in needed)
        if has_leaves or self.snapshot.reach.compares:  # what were several objects must not have become one
            objects = [*(held.variable for held in needed if held.owner is None), *self.snapshot.records]
            lines.append(f"if len({{{', '.join(f'id({name})' for name in objects)}}}) != {len(objects)}: return MISS")
        return lines, inputs

    def _undoing(self, stages: list[Any], arrays: dict[Buffer, tuple[str, np.ndarray]]) -> list[str]:
        """Have whatever is changed before the last check kept, and give the lines that put it back."""
        early = stages[: max((i for i, stage in enumerate(stages) if self.lowering.may_stop(stage)), default=0)]
        lasting = (arrays.keys() - self.outputs.keys()) | self.reused
        edited = [arrays[each][0] for each in lasting & {buffer for stage in early for buffer in stage.writes}]
        streams = {
            self.snapshot.constant(self.lowering.draws[stage]) for stage in early if stage in self.lowering.draws
        }
        self.before += [f"old_{name} = {name}.copy()" for name in edited] + [
            f"old_{name} = {name}.to_bytes()" for name in streams
        ]
        return [f"{name}[...] = old_{name}" for name in edited] + [f"{name}.from_bytes(old_{name})" for name in streams]

    def replay(self, result: Any) -> Replay:
        snapshot, recording, lowering = self.snapshot, self.recording, self.lowering
        for event in recording.events:
            lowering.add(event)
        returned = (
            self._spelt(result)
            if recording.returned_item is None
            else f"to_numpy({self._spelt(recording.returned_item)}._array).item()"
        )
        for held in snapshot.held.values():
            if held.owner is None:  # eager mode may move an optimizer's state, to no effect
                self._changes(held)
        if recording.refusal:
            raise recording.refusal
        needed = list(filter(self._is_needed, snapshot.held.values()))
        fetches, inputs = self._inputs(needed)
        arrays, stages = inputs | self.outputs, lowering.stages()
        read = {buffer for stage in stages for buffer in stage.reads}
        numbers = {expression: each.buffer for expression, each in lowering.numbers.items() if each.buffer in read}
        layouts = {each: lowering.layout_of(like) for each, (_, like) in arrays.items()}
        executable = lowering.executable(stages, layouts, [*numbers.values()], set(inputs))
        undoing = self._undoing(stages, arrays)

        guards = [*snapshot.lines, *(line for held in needed for line in held.lines), *fetches]
        guards += [f"n{i} = {expression}" for i, expression in enumerate(numbers)]
        guards += [
            f"if {'not ' * lowering.program.assumed[each.buffer]}{expression}: return MISS"
            for expression, each in lowering.numbers.items()
            if each.buffer in lowering.program.assumed
        ]
        guards += self.before
        passed = ", ".join([*(name for name, _ in arrays.values()), *(f"n{i}" for i in range(len(numbers)))])
        lines = [
            "def call(args, kwargs):",
            "    try:",
            *(f"        {line}" for line in guards),
            "    except (AttributeError, LookupError, TypeError, ValueError):",
            "        return MISS",
            f"    if not (status := run({passed})):",
            *(f"        if status is False: {line}" for line in undoing),
            "        return MISS",
            *(f"    {line}" for line in ["now = next(clock)", *self.after, f"return {returned}"]),
        ]
        code = compile("\n".join(lines), "<minigrad.compile>", "exec")
        used = set(code.co_consts[0].co_names)
        scope = {name: value for name, value in snapshot.constants.items() if name in used}
        scope.update(MISS=MISS, ABSENT=ABSENT, key_of=key_of, clock=clock, references=getrefcount, wrap=wrap)
        scope.update(empty=self.xp.empty, empty_like=np.empty_like, run=executable.run, executable=executable)
        scope["to_numpy"] = (
            recording.returned_item is not None and vocabulary_of(recording.returned_item._array).to_numpy
        )
        exec(code, scope)
        self.names |= {
            buffer: expression.partition("[")[2].replace("'", "").replace("]", "", 1)
            for expression, buffer in numbers.items()
        }
        given = ", ".join(f"{held.array.dtype} {held.array.shape}" for held in needed if held.is_argument)
        return Replay(
            scope.pop("call"), executable, listing_of(stages, executable.tasks, self.names, lowering.library), given
        )
