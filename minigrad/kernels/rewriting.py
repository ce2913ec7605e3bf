"""Rewriting a whole program's steps so that no work is done twice."""

from collections import Counter
from typing import Any

from minigrad.kernels.schedule import ALIGNMENT
from minigrad.kernels.tracer import Buffer, Map, Product, Step, Traced, view_at
from minigrad.kernels.whole import WholeProgram


def without_repeats(program: WholeProgram) -> None:
    """A value that is computed again, as a rule recomputes a mean of the forward pass, is taken from the first time."""
    writers, edits = Counter(buffer for step in program.steps for buffer in step.writes), Counter[Buffer]()
    first: dict[Any, Buffer] = {}
    replaced: dict[Buffer, Buffer] = {}

    def moved(x: Any) -> Any:
        if not isinstance(x, Traced) or x.buffer not in replaced:
            return x
        home = replaced[x.buffer]
        return Traced(program, home, view_at(home.array, x.place(x.shape)[0], x.shape, x.strides, x.dtype))

    def layout(x: Traced) -> tuple[Any, ...]:
        return x.shape, x.place(x.shape), x.dtype

    def value(x: Traced) -> tuple[Any, ...]:
        is_number = x.buffer.origin == "constant" and x.buffer.array.size == 1
        return x.buffer.array.tobytes() if is_number else (x.buffer, edits[x.buffer]), layout(x)

    steps, program.steps = program.steps, []
    for step in steps:
        step.inputs = list(map(moved, step.inputs))
        if isinstance(step, Map) and step.out.buffer.origin == "room" and writers[step.out.buffer] == 1:
            out = step.out
            key = step.name, step.folds, *step.types, *map(value, step.inputs), layout(out), out.buffer.array.nbytes
            if first.setdefault(key, out.buffer) is not out.buffer:
                replaced[out.buffer] = first[key]
                continue
        edits.update(step.writes)
        program.steps.append(step)


def packed_once(program: WholeProgram) -> None:
    """A matrix that many products use, as a recurrent layer's, is copied once, into rows that suit the cache."""

    def key(step: Step) -> Any:
        b = step.inputs[1] if isinstance(step, Product) else None
        return b is not None and b.ndim == 2 and (b.buffer, b.shape, b.place(b.shape))

    steps, program.steps, copies = program.steps, [], dict[Any, Traced]()
    uses = Counter(map(key, steps))
    for step in steps:
        if (which := key(step)) and uses[which] > 3:
            if which not in copies:
                (depth, width), dtype = which[1], step.out.dtype
                line = ALIGNMENT // dtype.itemsize  # rows that are an odd number of lines apart do not evict each other
                copies[which] = program.room((depth, (-(-width // line) | 1) * line), dtype)[:, :width]
                copies[which][...] = step.inputs[1]
            step.inputs = [step.inputs[0], copies[which]]
        program.steps.append(step)
        copies = {which: copy for which, copy in copies.items() if which[0] not in step.writes}
