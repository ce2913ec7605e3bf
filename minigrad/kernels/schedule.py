"""From a whole program's steps to its stages, and a place in memory for each value."""

from __future__ import annotations

from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import Any

from minigrad.kernels.fusion import Loop, conflict, gather, keep_in_registers
from minigrad.kernels.tracer import Buffer, Product, Step, Traced
from minigrad.kernels.whole import Outside, Require

ALIGNMENT = 64


@dataclass(eq=False)
class Multiplication:
    """A product, and the loop that runs on each tile of it while that is still in the cache."""

    product: Product
    epilogue: Loop | None = None

    @property
    def reads(self) -> set[Buffer]:
        return self.product.reads | (self.epilogue.reads if self.epilogue else set())

    @property
    def writes(self) -> set[Buffer]:
        return self.product.writes | (self.epilogue.writes if self.epilogue else set())


def may_fail(stage: Any) -> bool:
    return isinstance(stage, Require) or (isinstance(stage, Outside) and stage.may_fail)


def writes_arguments(stage: Any) -> bool:
    return any(buffer.origin == "argument" for buffer in stage.writes)


def _without_dead(steps: Sequence[Step]) -> list[Step]:
    needed: set[Buffer] = set()
    kept = []
    for step in reversed(steps):
        if isinstance(step, Outside | Require) or writes_arguments(step) or not needed.isdisjoint(step.writes):
            needed |= step.reads
            kept.append(step)
    return kept[::-1]


def _can_follow(product: Any, loop: Any) -> bool:
    """Whether the loop can be the product's epilogue."""
    if not isinstance(product, Product) or not isinstance(loop, Loop) or loop.folded or len(loop.shape) != 2:
        return False
    out = product.out
    uses = [each.place(out.shape) for each in loop.operands() if each.buffer is out.buffer and loop.shape == out.shape]
    return set(uses) == {out.place(out.shape)} and loop.writes.isdisjoint(product.reads)


def _hoisted(stages: list[Any]) -> list[Any]:
    """Move loops and checks up to what they depend on. There a loop may join another, and a check precedes edits."""
    placed: list[Any] = []
    for stage in stages:
        at = len(placed)
        if isinstance(stage, Loop | Require):
            is_edit = writes_arguments(stage)
            while at and not conflict(placed[at - 1], stage) and not (is_edit and may_fail(placed[at - 1])):
                at -= 1
        for i in range(max(at - 1, 0), min(at + 1, len(placed))) if isinstance(stage, Loop) else ():
            host = placed[i]
            if isinstance(host, Loop) and host.admits(stage):
                is_epilogue = i > 0 and _can_follow(placed[i - 1], host)
                if not (is_epilogue and (stage.folded or stage.writes & placed[i - 1].reads)):
                    host.absorb(stage)
                    break
        else:
            keeps_its_epilogue = 0 < at < len(placed) and _can_follow(placed[at - 1], placed[at])
            placed.insert(at + keeps_its_epilogue, stage)
    return placed


def schedule(steps: Sequence[Step]) -> list[Any]:
    ordered = _hoisted(gather(_without_dead(steps)))
    keep_in_registers(ordered, ())
    stages: list[Any] = []
    for before, stage in zip([None, *ordered], ordered, strict=False):
        if _can_follow(before, stage):
            stages[-1].epilogue = stage
        else:
            stages.append(Multiplication(stage) if isinstance(stage, Product) else stage)
    return stages


def _operands(stage: Any) -> list[Any]:
    if isinstance(stage, Loop):
        return stage.stored()
    if isinstance(stage, Multiplication):
        return [stage.product.out, *stage.product.inputs, *(_operands(stage.epilogue) if stage.epilogue else ())]
    return [each for each in (*stage.inputs, *getattr(stage, "outs", ())) if isinstance(each, Traced)]


def buffers_of(stage: Any) -> dict[Buffer, int]:
    """Those that it touches in memory, in an order that depends only on what it does, with where it first does."""
    found: dict[Buffer, int] = {}
    for each in _operands(stage):
        found.setdefault(each.buffer, each.place(each.shape)[0])
    return found


def plan_memory(stages: Sequence[Any], elsewhere: Container[Buffer] = ()) -> tuple[dict[Buffer, int], int]:
    """An offset for each intermediate value, and the bytes in all. A value takes over memory that is no longer read."""
    rooms = [
        [each for each in buffers_of(stage) if each.origin == "room" and each not in elsewhere] for stage in stages
    ]
    last_use = {buffer: i for i, buffers in enumerate(rooms) for buffer in buffers}
    offsets: dict[Buffer, int] = {}
    free: dict[int, list[int]] = {}  # by size; the most recently freed is the likeliest to be in the cache
    end = 0
    for i, buffers in enumerate(rooms):
        sizes = {buffer: -(-buffer.array.nbytes // ALIGNMENT) * ALIGNMENT for buffer in buffers}
        for buffer, size in sizes.items():
            if buffer not in offsets:
                offsets[buffer], end = (free[size].pop(), end) if free.get(size) else (end, end + size)
        for buffer, size in sizes.items():
            if last_use[buffer] == i:
                free.setdefault(size, []).append(offsets[buffer])
    return offsets, end
