"""Group a program's elementwise steps into loops, so that values pass from one to the next in registers."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from minigrad.kernels.tracer import EXACT, Buffer, Map, Step, Traced

Level: TypeAlias = tuple[int, list[int]]  # of a nest of loops: a length, and each operand's stride

START = {"add": 0, "maximum": -math.inf, "minimum": math.inf, "bitwise_and": 1, "bitwise_or": 0}  # of each fold
LONGEST_LOOP = 200  # in weight; LLVM takes more than linear time over one body


@dataclass(eq=False)
class Loop:
    shape: tuple[int, ...]
    maps: list[Map] = field(default_factory=list)
    unstored: set[Buffer] = field(default_factory=set)  # what nothing outside this loop reads
    reads: set[Buffer] = field(default_factory=set)
    writes: set[Buffer] = field(default_factory=set)
    _places: dict[Buffer, set[Any]] = field(default_factory=dict)  # how each buffer is seen
    _totals: set[Buffer] = field(default_factory=set)
    folded: set[tuple[int, ...]] = field(default_factory=set)  # the axes that its folds combine
    weight: int = 0  # its work for each element, in simple instructions

    @classmethod
    def of(cls, step: Map) -> Loop:
        shape = step.out.shape
        loop = cls(shape, [step], set(), step.reads, step.writes)
        loop.weight = 1 if step.name in (*EXACT, "copy", "where") else 16
        for each in (step.out, *step.inputs):
            loop._places.setdefault(each.buffer, set()).add((each.place(shape), each.dtype.itemsize))
        if step.folds:
            loop._totals = {step.out.buffer}
            loop.folded = {tuple(axis for axis, stride in enumerate(step.out.place(shape)[1]) if not stride)}
        return loop

    def operands(self) -> list[Traced]:
        return [each for step in self.maps for each in (step.out, *step.inputs)]

    def stored(self) -> list[Traced]:
        """The operands that are in memory, each once."""
        return list({id(each): each for each in self.operands() if each.buffer not in self.unstored}.values())

    @property
    def work(self) -> int:
        """About how many simple instructions, loads and stores it does, element by element."""
        return math.prod(self.shape) * (self.weight + len(self.stored()))

    def levels(self, operands: Sequence[Traced], shape: Sequence[int]) -> list[Level]:
        """The nest for a part of this loop that has the given shape: outermost first, and merged where they can be."""
        strides = [each.place(self.shape)[1] for each in operands]
        first = self.maps[0]
        leading = (first.inputs[0] if first.folds else first.out).place(self.shape)[1]
        levels: list[Level] = []
        for axis in sorted(range(len(shape)), key=lambda axis: (leading[axis] != 0, -abs(leading[axis]))):
            length, steps = shape[axis], [each[axis] for each in strides]
            if levels and levels[-1][1] == [step * length for step in steps]:
                levels[-1] = (levels[-1][0] * length, steps)
            elif length > 1:
                levels.append((length, steps))
        return levels or [(1, [0] * len(operands))]

    def admits(self, other: Loop) -> bool:
        """Whether the two can be one: both must see alike each buffer that either writes, and read no total."""
        if (
            other.shape != self.shape
            or len(self.folded | other.folded) > 1
            or self.weight + other.weight > LONGEST_LOOP
        ):
            return False
        return all(
            len(places | self._places[buffer]) == 1 and buffer not in self._totals and buffer not in other._totals
            for buffer, places in other._places.items()
            if buffer in self._places and (buffer in self.writes or buffer in other.writes)
        )

    def absorb(self, other: Loop) -> None:
        self.maps, self.weight = self.maps + other.maps, self.weight + other.weight
        self.reads, self.writes = self.reads | other.reads, self.writes | other.writes
        self._totals, self.folded = self._totals | other._totals, self.folded | other.folded
        for buffer, places in other._places.items():
            self._places[buffer] = self._places.get(buffer, set()) | places


def conflict(a: Loop | Step, b: Loop | Step) -> bool:
    """Whether their order matters."""
    return not (a.writes.isdisjoint(b.reads) and a.writes.isdisjoint(b.writes) and b.writes.isdisjoint(a.reads))


def gather(steps: Sequence[Step]) -> list[Any]:
    """Each map waits until something needs it, and joins that if it can. So the loops that wait never conflict."""
    stages: list[Any] = []
    waiting: list[Loop] = []
    made: set[Buffer] = set()  # by the steps that are no maps
    for step in steps:
        stage: Any = Loop.of(step) if isinstance(step, Map) else step
        if stage is step:
            # A running total of such results does not wait for the next, or all of them would be held at once.
            for loop in [loop for loop in waiting if loop.maps[-1].name == "add" and loop.reads & made]:
                waiting.remove(loop)
                stages.append(loop)
            made |= step.writes
        for loop in [loop for loop in waiting if conflict(loop, stage)]:
            waiting.remove(loop)
            if isinstance(stage, Loop) and loop.admits(stage):
                loop.absorb(stage)
                stage = loop
            else:
                stages.append(loop)
        (waiting if isinstance(stage, Loop) else stages).append(stage)
    return stages + waiting


def keep_in_registers(stages: Sequence[Any], results: Iterable[Buffer]) -> None:
    users: dict[Buffer, int] = dict.fromkeys(results, 1)
    for stage in stages:
        for buffer in stage.reads | stage.writes:
            users[buffer] = users.get(buffer, 0) + 1
    for stage in stages:
        if isinstance(stage, Loop):
            own = stage.writes - stage._totals
            stage.unstored = {buffer for buffer in own if buffer.origin == "room" and users[buffer] == 1}


def fuse(program: Any) -> list[Any]:
    stages = gather(program.steps)
    results = program.result if type(program.result) is tuple else (program.result,)
    keep_in_registers(stages, [each.buffer for each in results])
    return stages
