"""Reading and adding to the rows that an array of numbers names, as an embedding and its gradient do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from minigrad.kernels.fusion import Loop
from minigrad.kernels.ir import Writer
from minigrad.kernels.loops import write_loop
from minigrad.kernels.tracer import Buffer, Map, Step, Traced


@dataclass(eq=False)
class Rows(Step):
    """For each i in turn: out[i] = source[numbers[i]], or if it `adds`, out[numbers[i]] += source[i]."""

    out: Traced
    inputs: Sequence[Traced]  # the source, the numbers, and for a sum its start
    adds: bool

    @property
    def outs(self) -> list[Traced]:
        return [self.out]


def write_rows(code: Writer, step: Rows, data: Mapping[Buffer, str]) -> None:
    out, (source, numbers, *_) = step.out, step.inputs
    row = (
        Map("add", out[0], [out[0], source[0]], [out.dtype] * 2)
        if step.adds
        else Map("copy", out[0], [source[0]], [out.dtype])
    )
    first = code.offset(data[numbers.buffer], numbers.place(numbers.shape)[0])
    with code.counting(0, len(numbers)) as i:
        number = code.load("i64", code.offset(first, code.times(i, numbers.strides[0])))
        moved = {}
        for each, position in zip((source, out), (i, number) if step.adds else (number, i), strict=True):
            moved[each.buffer] = code.offset(code.offset(data[each.buffer], 0), code.times(position, each.strides[0]))
        write_loop(code, Loop.of(row), moved)
