"""LLVM IR for one fused loop, on explicit vectors."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from minigrad.backend.cpu import SAFE_RUN
from minigrad.kernels import runtime
from minigrad.kernels.elementary import FUNCTIONS, Lanes
from minigrad.kernels.fusion import START, Level, Loop
from minigrad.kernels.ir import Number, Writer
from minigrad.kernels.tracer import Buffer, Map, Traced
from minigrad.kernels.vectors import Vectors


def write_loop(
    code: Writer, loop: Loop, data: Mapping[Buffer, str], shape: Sequence[int] = (), corner: Sequence[Number] = ()
) -> None:
    """The whole loop, or the part of it that has this shape and begins at this corner."""
    _Nest(code, loop, tuple(shape) or loop.shape).write(data, corner)


class _Nest:
    def __init__(self, code: Writer, loop: Loop, shape: tuple[int, ...]) -> None:
        self.code, self.loop, self.shape = code, loop, shape
        self.operands = loop.stored()
        self.places = {id(each): i for i, each in enumerate(self.operands)}
        self.folds = [step for step in loop.maps if step.folds]
        self.totals: list[tuple[Map, str, np.dtype]] = []

        *outer, self.inner = loop.levels(self.operands, shape)
        self.lanes = max(runtime.machine().vector_bytes // 4, 8)
        self.is_inner_folded = self._is_folded(self.inner)
        self.row: Level = 1, [0] * len(self.operands)  # a level so short that one vector takes several runs of it
        if outer and 2 * self.inner[0] <= self.lanes and self._is_folded(outer[-1]) == self.is_inner_folded:
            self.row, self.inner = self.inner, outer.pop()
        self.kept = [level for level in outer if not self._is_folded(level)]
        self.folded = [level for level in outer if self._is_folded(level)]

    def _offsets(self, operand: Traced, count: int) -> list[int]:
        i, (width, strides) = self.places[id(operand)], self.row
        return [lane // width * self.inner[1][i] + lane % width * strides[i] for lane in range(count)]

    def _store(self, vectors: Vectors, value: str, out: Traced, pointers: list[str]) -> None:
        vectors.scatter(value, pointers[self.places[id(out)]], out.dtype, self._offsets(out, vectors.count))

    def _is_folded(self, level: Level) -> bool:
        return bool(self.folds) and level[1][self.places[id(self.folds[0].out)]] == 0

    def _moved(self, pointers: list[str], count: Number, by: list[int]) -> list[str]:
        offsets = {step: self.code.times(count, step) for step in dict.fromkeys(by)}
        return [self.code.offset(pointer, offsets[step]) for pointer, step in zip(pointers, by, strict=True)]

    def write(self, data: Mapping[Buffer, str], corner: Sequence[Number]) -> None:
        places = [each.place(self.loop.shape) for each in self.operands]
        pointers = [
            self.code.offset(data[each.buffer], at) for each, (at, _) in zip(self.operands, places, strict=True)
        ]
        for axis, start in enumerate(corner):
            pointers = self._moved(pointers, start, [strides[axis] for _, strides in places])

        for outer in self._through(self.kept, pointers):
            if self.is_inner_folded:  # lanes add up side by side, and are combined at the end
                whole = Vectors(self.code, min(self.lanes, 1 << (self.inner[0] * self.row[0] - 1).bit_length()))
                self._begin(whole)
                for middle in self._through(self.folded, outer):
                    for count, inner in self._chunks(middle):
                        self._body(Vectors(self.code, count, whole.lanes), inner)
                self._end(whole, outer)
            else:
                for count, middle in self._chunks(outer):
                    vectors = Vectors(self.code, count)
                    self._begin(vectors)
                    for inner in self._through(self.folded, middle):
                        self._body(vectors, inner)
                    self._end(vectors, middle)

    # Each of these two yields once for each copy of the body that is to be written, inside the loops around it.

    def _through(self, levels: list[Level], pointers: list[str]) -> Iterator[list[str]]:
        if not levels:
            yield pointers
            return
        with self.code.counting(0, levels[0][0]) as i:
            yield from self._through(levels[1:], self._moved(pointers, i, levels[0][1]))

    def _chunks(self, pointers: list[str]) -> Iterator[tuple[int, list[str]]]:
        (length, strides), width = self.inner, self.row[0]
        step = self.lanes // width
        rest = length % step
        if length > rest:
            with self.code.counting(0, length - rest, step) as i:
                yield step * width, self._moved(pointers, i, strides)
        if rest:
            yield rest * width, self._moved(pointers, length - rest, strides)

    def _begin(self, vectors: Vectors) -> None:
        run = (
            math.prod(length for length, _ in self.folded)
            * (self.inner[0] * self.row[0] // self.lanes + 1) ** self.is_inner_folded
        )
        self.totals = []
        for step in self.folds:
            is_long = step.name == "add" and step.out.dtype.kind == "f" and run > SAFE_RUN
            dtype = np.dtype(np.float64) if is_long else step.out.dtype
            slot = self.code.variable(vectors.type(dtype), vectors.constant(START[step.name], dtype))
            self.totals.append((step, slot, dtype))

    def _end(self, vectors: Vectors, pointers: list[str]) -> None:
        for step, slot, dtype in self.totals:
            value, result = self.code.load(vectors.type(dtype), slot), vectors
            if self.is_inner_folded:
                value, result = vectors.across(step.name, dtype, value), Vectors(self.code, 1)
            self._store(result, result.convert(value, dtype, step.out.dtype), step.out, pointers)

    def _body(self, vectors: Vectors, pointers: list[str]) -> None:
        code = self.code
        latest: dict[Buffer, tuple[str, Traced]] = {}  # what this loop has computed so far, still in registers
        loaded: dict[int, str] = {}

        def read(operand: Traced, to: np.dtype) -> str:
            if operand.buffer not in latest:
                pointer, offsets = pointers[self.places[id(operand)]], self._offsets(operand, vectors.count)
                if id(operand) not in loaded:
                    loaded[id(operand)] = vectors.gather(pointer, operand.dtype, offsets)
                return vectors.convert(loaded[id(operand)], operand.dtype, to)
            value, held = latest[operand.buffer]
            if held.dtype != operand.dtype:
                value = code.value(f"bitcast {vectors.type(held.dtype)} {value} to {vectors.type(operand.dtype)}")
            return vectors.convert(value, operand.dtype, to)

        totals = iter(self.totals)
        for step in self.loop.maps:
            values, dtype = list(map(read, step.inputs, step.types)), step.types[-1]
            if step.folds:
                _, slot, wide = next(totals)
                value, type = vectors.convert(values[0], dtype, wide), vectors.type(wide)
                if self.is_inner_folded:
                    value = vectors.padded(value, wide, vectors.constant(START[step.name], wide))
                code.do(f"store {type} {vectors.compute(step.name, wide, [code.load(type, slot), value])}, ptr {slot}")
            elif step.name in FUNCTIONS:
                latest[step.out.buffer] = FUNCTIONS[step.name](Lanes(vectors, dtype, values[0])).text, step.out
            else:
                latest[step.out.buffer] = vectors.compute(step.name, dtype, values), step.out
        for buffer, (value, out) in latest.items():
            if buffer not in self.loop.unstored:
                self._store(vectors, value, out, pointers)
