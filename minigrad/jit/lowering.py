"""From a recording to a program for `kernels`: each formula that ran is run again, on stand-ins."""

from __future__ import annotations

import operator
from collections import defaultdict
from functools import partial, reduce
from typing import Any

import numpy as np

from minigrad.backend.aliasing import bounds
from minigrad.backend.cpu import CPU
from minigrad.backend.threads import get_num_threads
from minigrad.backend.vocabulary import Vocabulary
from minigrad.jit.reach import Refusal
from minigrad.jit.recording import ARGUMENT, DRAW, KERNEL, STORE, UPDATE, WITHIN, Event, Memory, View, significant
from minigrad.kernels import runtime
from minigrad.kernels.executable import Executable
from minigrad.kernels.outside import compact
from minigrad.kernels.rewriting import packed_once, without_repeats
from minigrad.kernels.schedule import may_fail, schedule
from minigrad.kernels.tracer import TYPES, Buffer, Traced, Untraceable, view_at
from minigrad.kernels.whole import Native, Number, Outside, WholeProgram


def _is_as_before(expected: bool, *args: Any) -> None:
    if CPU.within(*args) != expected:
        raise ValueError


def _itself(value: Any) -> Any:
    return value


def _name_of(kernel: Any) -> str:
    rules = getattr(kernel.function, "args", None)
    return "a derivative rule" if rules is not None else kernel.function.__name__


class Lowering:
    library = "NumPy"

    def __init__(self, xp: Native | None = None) -> None:
        self.xp = xp or Native(WholeProgram())
        self.program = self.xp.program
        self.homes: dict[Memory, tuple[Buffer, int]] = {}  # with the offset there of the memory's array
        self.taken: set[Buffer] = set()
        self.numbers: dict[str, Traced] = {}  # by the expression that reads each
        self.draws: dict[Outside, Any] = {}

    def buffer_of(self, memory: Memory) -> Buffer:
        if memory not in self.homes:
            is_argument = memory.kind == ARGUMENT
            self.homes[memory] = (
                Buffer(memory.kind, self.layout_of(memory.array) if is_argument else memory.first_values),
                0,
            )
        return self.homes[memory][0]

    def layout_of(self, array: Any) -> np.ndarray:
        return array

    def traced(self, view: Any) -> Any:
        if not isinstance(view, View):
            return view
        memory, array = view
        buffer = self.buffer_of(memory)
        offset = self.homes[memory][1] + memory.xp.address(array) - memory.xp.address(memory.array)
        return Traced(self.program, buffer, view_at(buffer.array, offset, array.shape, array.strides, array.dtype))

    def _room_like(self, array: np.ndarray) -> Traced:
        """With the array's very strides, whatever they are."""
        low, high = bounds(array)
        room = self.program.room((max(high - low, 0) // array.itemsize,), array.dtype)
        self.taken.add(room.buffer)
        layout = CPU.address(array) - low, array.shape, array.strides, array.dtype
        return Traced(self.program, room.buffer, view_at(room.array, *layout))

    def _copy(self, target: Traced, source: Traced) -> None:
        target = Traced(self.program, target.buffer, compact(target.array))
        source = Traced(self.program, source.buffer, source.array[(*map(slice, target.shape), ...)])
        try:
            target[...] = source
        except Untraceable:
            self.program.steps.append(Outside(_itself, [source], [target], f"it copies {source.dtype}", may_fail=False))

    def _settle(self, view: View, value: Traced | None, fresh: set[Buffer]) -> Traced:
        """Give a new array its home: where its value is, if that is room of the same layout that nothing else has."""
        array = view.array
        if (
            value is None
            or value.buffer not in fresh
            or value.buffer in self.taken
            or significant(value) != significant(array)
        ):
            home = self._room_like(self.layout_of(array))
            if value is not None:
                self._copy(home, value)
            value = home
        self.taken.add(value.buffer)
        self.homes[view.memory] = value.buffer, value.place(value.shape)[0]
        return value

    def _editable(self, view: View) -> Traced:
        """A constant that is edited must start afresh in every run."""
        if self.buffer_of(view.memory).origin == "constant":
            whole = View(view.memory, view.memory.array)
            self._settle(whole, self.traced(whole), set())
        return self.traced(view)

    def add(self, event: Event) -> None:
        self.program.edits_in_place = event.kind == UPDATE  # reading what a masked store has just written is slow
        if event.kind == UPDATE:
            self._update(event.owner, *event.args)
            return
        if event.kind == STORE:
            self._editable(event.args[0])
        args, steps = list(map(self.traced, event.args)), self.program.steps
        start, why = len(steps), self._why_outside(event)
        if event.kind == DRAW:
            outs = [self._settle(event.results[0], None, set())]
            steps.append(
                Outside(getattr(event.owner, event.name), args, outs, "it draws random numbers", may_fail=False)
            )
            self.draws[steps[-1]] = event.owner  # type: ignore[index]
            return
        if not why:
            try:
                self._natively(event, args)
                return
            except (Untraceable, TypeError, ValueError, IndexError, AttributeError, OverflowError, MemoryError):
                del steps[start:]
                why = f"{_name_of(event.owner) if event.kind == KERNEL else 'indexing'} has no native code for this"
        if event.kind == STORE:
            steps.append(Outside(event.owner.store, args, [], why, edits=[args[0].buffer]))
        elif event.kind == WITHIN:
            steps.append(Outside(partial(_is_as_before, event.results[0]), args, [], why))
        else:
            outs = [view and self._settle(view, None, set()) for view in event.results]
            steps.append(Outside(partial(_call, event.owner), args, outs, why))

    def _why_outside(self, event: Event) -> str:
        views = [each for each in (*event.args, *event.results) if isinstance(each, View)]
        if odd := sorted({str(view.array.dtype) for view in views if view.array.dtype not in TYPES}):
            return f"{' and '.join(odd)} has no native code"
        return f"{_name_of(event.owner)} is the user's own" if getattr(event.owner, "is_users", False) else ""

    def _natively(self, event: Event, args: list[Any]) -> None:
        if event.kind == STORE:
            target, value, *key = args
            is_overlapping = isinstance(value, Traced) and value.buffer is target.buffer
            target[tuple(key)] = value.copy() if is_overlapping else value
        elif event.kind == WITHIN:
            flag, (expected,) = self.xp.within(*args), event.results
            self.program.require(
                flag if expected else ~flag, f"values are {'not ' * (not expected)}from {args[1]} to {args[2]}"
            )
        else:
            start = len(self.program.steps)
            returned = event.owner.function(
                *[self.xp if i == 0 and isinstance(arg, Vocabulary) else arg for i, arg in enumerate(args)]
            )
            pairs = list(zip(event.results, returned if type(returned) is tuple else (returned,), strict=True))
            for view, value in pairs:
                if view and (
                    not isinstance(value, Traced) or (value.shape, value.dtype) != (view.array.shape, view.array.dtype)
                ):
                    raise Untraceable
            fresh = {buffer for step in self.program.steps[start:] for buffer in step.writes}
            for view, value in pairs:
                if view:
                    self._settle(view, value, fresh)

    def _number(self, expression: Any, value: Any) -> Any:
        if isinstance(expression, list):
            return tuple(map(self._number, expression, value))
        if expression not in self.numbers:
            self.numbers[expression] = self.program.number(value)
        return self.numbers[expression]

    def _update(
        self, optimizer: Any, group: dict[str, Any], numbers: dict[str, Any], members: list[Any], steps: list[float]
    ) -> None:
        if any(hasattr(value, "_array") for value in (*group.values(), *group.get("betas", ()))):
            raise Refusal("a setting of its optimizer is a tensor. Give it a number")
        if any(view.array.dtype not in TYPES for view, _, _ in members):
            raise Refusal("its optimizer has float16 parameters")
        group |= {key: self._number(expression, group[key]) for key, expression in numbers.items()}
        optimizer._state_names(group)  # on stand-ins, so that whatever that depends on is checked
        alike = defaultdict(list)
        for member, taken in zip(members, steps, strict=True):
            alike[taken].append(member)
        for same in alike.values():
            counts = [self._editable(state["step"]) for _, _, state in same if "step" in state]
            step = self._counted(counts) if counts else 2  # any but the first
            rule, rates, *settings = optimizer._formula(group, step, lambda number: number)
            for param, grad, state in same:
                p, kinds = (
                    self._editable(param),
                    [self._editable(view) for name, view in state.items() if name != "step"],
                )
                if p.size:
                    p -= rule(self.xp, p, self.traced(grad), kinds, rates, *settings)
                    for kind in kinds:  # as in eager mode, state that has decayed to denormal numbers becomes 0
                        kind[...] = self.xp.where(abs(kind) < np.finfo(kind.dtype).tiny, 0.0, kind)

    def _counted(self, counts: list[Traced]) -> Any:
        """Advance the parameters' counts of steps, and give the new count."""
        agree = reduce(operator.and_, [count == counts[0] for count in counts])
        self.program.require(agree, "the parameters have taken equally many steps")
        step = Number(self.program, (counts[0].astype(np.float64) + 1).buffer)
        for count in counts:
            count[...] = step.as_array()
        return step

    def _fresh_like(self, view: View) -> np.ndarray:
        return np.empty_like(view.array, order="C" if 0 in view.array.strides else "K")

    def output(self, view: View) -> tuple[Buffer, np.ndarray]:
        """Have the program leave a value in an array of the caller's. Gives its buffer, and an array of its layout."""
        value, like = self.traced(view), self._fresh_like(view)
        is_whole = value.buffer.array.nbytes == like.nbytes and significant(value) == significant(like)
        if value.buffer.origin != "room" or not is_whole:
            self._copy(target := self._room_like(like), value)
            value = target
        value.buffer.origin = "argument"
        return value.buffer, like

    def stages(self) -> list[Any]:
        without_repeats(self.program)
        packed_once(self.program)
        return schedule(self.program.steps)

    def executable(
        self, stages: list[Any], arrays: dict[Buffer, np.ndarray], numbers: list[Buffer], kept: set[Buffer]
    ) -> Any:
        """`kept` are the arrays that were there before the call."""
        if not runtime.is_available():
            raise Refusal("native code cannot run here")
        return Executable(stages, arrays, numbers, get_num_threads())

    def may_stop(self, stage: Any) -> bool:
        return may_fail(stage)


def _call(kernel: Any, *args: Any) -> Any:
    return kernel.call(*args)
