"""Sums of products over many axes, such as a convolution, straight from the operands' memory.

Vectors run along the last axis. A tile of totals stays in registers: a few steps along an axis that only a has, by a
few along one that only b has, so that each load serves several multiplications.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from minigrad.kernels import runtime
from minigrad.kernels.ir import Number, Writer, even_share, rounded_up
from minigrad.kernels.tracer import Buffer, Program, Step, Traced, Untraceable, view_at
from minigrad.kernels.vectors import Vectors

SHARED_FROM = 1 << 18  # multiplications; fewer are not worth a second thread
RUN = 1024  # terms. A long sum goes in runs of about this many, which keeps it in the cache, and accurate.
MOST_PARTIAL_SUMS = 1 << 19


@dataclass(eq=False)
class Contraction(Step):
    """out = Σ a · b. All three are broadcast to one shape, and the sum is along the axes where `out` repeats."""

    out: Traced
    inputs: Sequence[Traced]

    @property
    def outs(self) -> list[Traced]:
        return [self.out]


def _pitch(equation: str, a: Traced, b: Traced) -> int:
    """Short rows waste vectors, so where it is better all of them are taken as one, gaps included. Otherwise 0."""
    size, width = b.dtype.itemsize, b.shape[-1]
    pitch, padded = b.strides[-2] // size, rounded_up(width, runtime.machine().vector_bytes // size)
    if not equation.endswith(equation.partition("->")[0][-1]):  # the rows are summed, and a gap must not be
        return pitch if a.strides[-2:] == b.strides[-2:] == (width * size, size) else 0
    return pitch if b.shape[-2] > 1 and b.strides[-1] == size and width <= pitch < 1.1 * padded else 0


def suits(equation: str, a: Traced, b: Traced) -> bool:
    """Whether enough of the work would be of use, and of the loads too. Otherwise copying b into a matrix pays."""
    (height, width), size, pitch = b.shape[-2:], b.dtype.itemsize, _pitch(equation, a, b)
    lanes = runtime.machine().vector_bytes // size
    done = rounded_up((height - 1) * pitch + width, lanes) if pitch else height * rounded_up(width, lanes)
    return b.size > 0 and b.strides[-1] <= 2 * size and 2 * height * width >= done


def contracted(program: Program, equation: str, a: Traced, b: Traced) -> Traced:
    """The word `contract`. The last two letters of b are also the last two of a, or of the result."""
    inputs, result = equation.split("->")
    left, right = inputs.split(",")
    if b.dtype.kind != "f" or not a.size or not b.size:
        raise Untraceable
    lengths = dict(zip(left + right, a.shape + b.shape, strict=True))
    batch, down, across = right[0], right[-2], right[-1]
    width, pitch = b.shape[-1], _pitch(equation, a, b)
    is_joined, gapped = bool(pitch), lengths | {across: pitch or width}
    runs = 1
    if batch not in result:
        terms, outputs = (
            math.prod(n for letter, n in lengths.items() if (letter in result) == side) for side in (0, 1)
        )
        most = max(min(terms // RUN, MOST_PARTIAL_SUMS // outputs), 1)
        runs = max(count for count in range(1, min(most, len(b)) + 1) if len(b) % count == 0)
    room = program.room((runs, *map(gapped.__getitem__, result)), b.dtype)
    out = room[..., :width] if across in result else room

    axes = [letter for letter in dict.fromkeys(left + right) if letter not in (down, across)]
    axes += [across] if is_joined else [down, across]
    lengths |= {"#": runs, batch: len(b) // runs, across: (b.shape[-2] - 1) * pitch + width if is_joined else width}

    def broadcast(x: Traced, letters: str) -> Traced:
        strides = dict(zip(letters, x.strides, strict=True))
        strides.setdefault("#", strides.get(batch, 0) * lengths[batch])
        layout = zip(*[(lengths[axis], strides.get(axis, 0)) for axis in ["#", *axes]], strict=True)
        return Traced(program, x.buffer, view_at(x.array, 0, *layout, x.dtype))  # type: ignore[call-arg, arg-type]

    program.steps.append(Contraction(broadcast(out, "#" + result), [broadcast(a, left), broadcast(b, right)]))
    return out[0] if runs == 1 else program.fold("add", out, (0,), False)


class _Tiles:
    def __init__(self, code: Writer, step: Contraction) -> None:
        self.code, self.operands, self.dtype = code, [*step.inputs, step.out], step.out.dtype
        self.shape, machine = step.out.shape, runtime.machine()
        self.strides = [each.place(self.shape)[1] for each in self.operands]
        self.lanes, self.last = machine.vector_bytes // self.dtype.itemsize, len(self.shape) - 1
        a, b, out = self.strides
        self.kept = [axis for axis, length in enumerate(self.shape) if out[axis] or length == 1]
        self.summed = [axis for axis in range(self.last) if axis not in self.kept]
        self.is_last_summed = self.last not in self.kept

        # Each axis is walked in tiles of these sizes.
        self.tile, most = dict.fromkeys(self.kept, 1), machine.registers // 6 + 1
        if self.is_last_summed:
            choices = [axis for axis in self.kept if b[axis] and not a[axis]]
            self.across = max(choices[::-1], key=lambda axis: min(even_share(self.shape[axis], most), 3), default=None)
            columns = 1 if self.across is None else even_share(self.shape[self.across], most)
        else:
            self.across, vectors = self.last, -(-self.shape[-1] // self.lanes)
            columns = even_share(vectors, 3 if machine.registers > 16 else 2)
        self.down = max(
            (axis for axis in self.kept[: None if self.is_last_summed else -1] if not b[axis]),
            key=self.shape.__getitem__,
            default=None,
        )
        if self.across is not None:
            self.tile[self.across] = columns * (1 if self.is_last_summed else self.lanes)
        if self.down is not None:
            self.tile[self.down] = even_share(
                self.shape[self.down], min((machine.registers - columns - 2) // columns, 12)
            )
            if not self.is_last_summed:  # b stays in the cache while the rows of a go by
                self.kept.append(self.kept.pop(self.kept.index(self.down)))
        self.counts = [-(-self.shape[axis] // self.tile[axis]) for axis in self.kept]

    def _moved(self, pointers: Sequence[str], axis: int, by: Number) -> list[str]:
        return [
            self.code.offset(at, self.code.times(by, each[axis]))
            for at, each in zip(pointers, self.strides, strict=True)
        ]

    def _lengths(self, axis: int | None, place: Mapping[int, Number]) -> Iterator[int]:
        """Yields under a test for each length that a tile can have along the axis."""
        if axis is None:
            yield 1
            return
        whole, rest = divmod(self.shape[axis], self.tile[axis])
        for length, test in ((self.tile[axis] * bool(whole), "ult"), (rest, "eq")):
            if length:
                with self.code.when(
                    self.code.value(f"icmp {test} i64 {place[axis]}, {whole}") if whole and rest else "true"
                ):
                    yield length

    def write(self, data: Mapping[Buffer, str], start: Number, end: Number) -> None:
        code = self.code
        origins = [code.offset(data[each.buffer], each.place(self.shape)[0]) for each in self.operands]
        with code.counting(start, end) as number:
            place, pointers = dict(zip(self.kept, code.digits(number, self.counts), strict=True)), origins
            for axis, position in place.items():
                pointers = self._moved(pointers, axis, code.times(position, self.tile[axis]))
            for height in self._lengths(self.down, place):
                for width in self._lengths(self.across, place):
                    self._tile(pointers, height, width)

    def _terms(self, axes: Sequence[int], pointers: Sequence[str]) -> Iterator[tuple[Sequence[str], int]]:
        """Yields inside the loops over the summed axes, with the lanes that a vector along the last one then has."""
        if axes:
            with self.code.counting(0, self.shape[axes[0]]) as i:
                yield from self._terms(axes[1:], self._moved(pointers, axes[0], i))
            return
        rest = self.shape[-1] % self.lanes
        if self.is_last_summed and self.shape[-1] > rest:
            with self.code.counting(0, self.shape[-1] - rest, self.lanes) as i:
                yield self._moved(pointers, self.last, i), self.lanes
        if not self.is_last_summed or rest:
            yield self._moved(pointers, self.last, (self.shape[-1] - rest) * self.is_last_summed), rest

    def _tile(self, pointers: Sequence[str], height: int, width: int) -> None:
        code, dtype, whole = self.code, self.dtype, Vectors(self.code, self.lanes)
        type, columns = whole.type(dtype), range(0, width, 1 if self.is_last_summed else self.lanes)

        def at(pointers: Sequence[str], operand: int, row: int, column: int) -> str:
            steps = [0 if axis is None else self.strides[operand][axis] for axis in (self.down, self.across)]
            return code.offset(pointers[operand], row * steps[0] + column * steps[1])

        def offsets(operand: int, count: int) -> list[int]:
            return [lane * self.strides[operand][-1] for lane in range(count)]

        def load(pointers: Sequence[str], operand: int, row: int, column: int, count: int) -> str:
            count = count if self.is_last_summed else min(self.lanes, width - column)
            return Vectors(code, count, self.lanes).gather(
                at(pointers, operand, row, column), dtype, offsets(operand, count)
            )

        totals: dict[Any, str] = {
            (i, j): code.variable(type, "zeroinitializer") for i in range(height) for j in columns
        }
        for inner, count in self._terms(self.summed, pointers):
            factors = [load(inner, 1, 0, column, count) for column in columns]
            for row in range(height):
                first = load(inner, 0, row, 0, count)
                for column, factor in zip(columns, factors, strict=True):
                    total = whole.intrinsic("fmuladd", dtype, first, factor, code.load(type, totals[row, column]))
                    code.do(f"store {type} {total}, ptr {totals[row, column]}")
        for (row, column), slot in totals.items():
            value, count = code.load(type, slot), min(self.lanes, width - column)
            if self.is_last_summed:
                Vectors(code, 1).store(whole.across("add", dtype, value), at(pointers, 2, row, column), dtype)
            else:
                Vectors(code, count, self.lanes).scatter(value, at(pointers, 2, row, column), dtype, offsets(2, count))


def write_contraction(code: Writer, step: Contraction, data: Mapping[Buffer, str], threads: int) -> int:
    """Returns the number of tasks."""
    tiles = _Tiles(code, step)
    count = math.prod(tiles.counts)
    share = count if np.prod(step.out.shape) < SHARED_FROM else -(-count // threads)
    start = 0 if share == count else code.times("%task", share)
    tiles.write(data, start, code.least(code.plus(start, share), count))
    return -(-count // share)
