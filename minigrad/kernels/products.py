"""LLVM IR for a matrix product: tiles of the result that stay in registers, inside blocks that stay in the cache."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from minigrad.kernels import runtime
from minigrad.kernels.ir import Number, Writer, even_share, rounded_up
from minigrad.kernels.loops import write_loop
from minigrad.kernels.schedule import Multiplication
from minigrad.kernels.tracer import Buffer, Traced
from minigrad.kernels.vectors import Vectors

FIRST_CACHE = 24 << 10  # bytes that can be counted on to stay in each level
SECOND_CACHE = 384 << 10
DEEPEST = 384  # terms that are added up in one go
SHARED_FROM = 1 << 18  # multiplications; fewer are not worth a second thread
TASK = 1 << 27


def block_depth_of(depth: int, dtype: np.dtype) -> int:
    """How many terms are added one after another. The sums of those blocks are then added one after another."""
    return even_share(depth, DEEPEST, runtime.machine().vector_bytes // dtype.itemsize)


class ProductWriter:
    """out[i, j] = Σₖ a[i, k] · b[k, j]. Vectors run along j, so where b does not lie that way it is copied turned."""

    def __init__(self, stage: Multiplication, threads: int) -> None:
        self.stage, self.out, (self.a, self.b) = stage, stage.product.out, stage.product.inputs
        *batch, self.rows, self.depth = self.a.shape
        self.batch, self.columns, self.dtype = math.prod(batch), self.b.shape[-1], self.out.dtype
        machine, size = runtime.machine(), self.dtype.itemsize
        self.lanes = machine.vector_bytes // size

        across = min(-(-self.columns // self.lanes), machine.registers // 8)
        self.tile_width = across * self.lanes
        self.tile_height = even_share(self.rows, min((machine.registers - across - 2) // across, 12))
        self.block_depth = block_depth_of(self.depth, self.dtype)
        self.block_width = max(SECOND_CACHE // (self.block_depth * size) // self.tile_width, 1) * self.tile_width
        self.block_width = min(self.block_width, rounded_up(self.columns, self.tile_width))
        self.block_height = rounded_up(6 * self.lanes, self.tile_height)

        self.turns_b = self.b.strides[-1] != size
        is_reused = self.rows >= 4 * self.tile_height
        is_spread = self.b.strides[-2] % 128 == 64 and self.depth * self.b.strides[-2] <= SECOND_CACHE
        self.packs_b = self.turns_b or (
            is_reused
            and not is_spread
            and self.depth * abs(self.b.strides[-2]) > FIRST_CACHE
            and self.columns > self.lanes
        )
        is_a_turned = self.a.strides[-2] == size
        self.packs_a = is_a_turned and abs(self.a.strides[-1]) >= 1024 and self.rows >= self.block_height
        self.b_bytes = self.block_depth * self.block_width * size * self.packs_b
        self.scratch_bytes = (
            self.b_bytes + self.block_depth * rounded_up(self.block_height, self.lanes) * size * self.packs_a
        )

        work = self.batch * self.rows * self.depth * self.columns
        parts = (
            1 if work < SHARED_FROM or threads == 1 else min(threads * -(-work // (threads * TASK)), 4 * threads, 64)
        )
        by_columns = (
            self.turns_b
            or (self.rows < self.columns and not is_a_turned and self.depth * self.columns * size > SECOND_CACHE // 2)
        ) and self.columns >= parts * self.tile_width
        self.axis = 0 if self.batch > 1 else 2 if by_columns else 1  # the one that the tasks share out
        self.lengths = self.batch, self.rows, self.columns
        self.share = rounded_up(-(-self.lengths[self.axis] // parts), (1, self.tile_height, self.tile_width)[self.axis])
        self.tasks = -(-self.lengths[self.axis] // self.share)

    def write(self, code: Writer, data: Mapping[Buffer, str], scratch: str) -> None:
        self.code, self.data = code, data
        spans: list[tuple[Number, Number]] = [(0, length) for length in self.lengths]
        if self.tasks > 1:
            start = code.times("%task", self.share)
            spans[self.axis] = start, code.least(code.plus(start, self.share), self.lengths[self.axis])
        batches, rows, columns = spans
        with (
            code.counting(*batches) as n,
            code.counting(*columns, self.block_width) as left,
            code.counting(0, self.depth, self.block_depth) as k,
        ):
            self.n, self.k, self.terms = (
                code.digits(n, self.a.shape[:-2]),
                k,
                code.least(code.minus(self.depth, k), self.block_depth),
            )
            right = code.least(code.plus(left, self.block_width), columns[1])
            if self.packs_b:
                for j, width in self._pieces(left, right, self.tile_width, self.columns):
                    self._pack_b(self._panel(scratch, j, left), j, width)
            if not self.packs_a:
                self._block(self._at(self.a, rows[0], k), self.a.strides[-2:], *rows, left, right, scratch)
                return
            packed, size = code.offset(scratch, self.b_bytes), self.dtype.itemsize
            with code.counting(*rows, self.block_height) as top:
                bottom = code.least(code.plus(top, self.block_height), rows[1])
                pitch = rounded_up(self.block_height, self.lanes) * size
                with code.counting(0, self.terms) as term:
                    source = self._at(self.a, top, code.plus(k, term))
                    code.copy(
                        code.offset(packed, code.times(term, pitch)), source, code.times(code.minus(bottom, top), size)
                    )
                self._block(packed, (size, pitch), top, bottom, left, right, scratch)

    def _at(self, matrix: Traced, row: Number, column: Number) -> str:
        offset, strides = matrix.place(matrix.shape)
        total: Number = 0
        for index, stride in zip((*self.n, row, column), strides, strict=True):
            total = self.code.plus(total, self.code.times(index, stride))
        return self.code.offset(self.code.offset(self.data[matrix.buffer], offset), total)

    def _panel(self, scratch: str, j: Number, left: Number) -> str:
        return self.code.offset(
            scratch, self.code.times(self.code.minus(j, left), self.block_depth * self.dtype.itemsize)
        )

    def _pieces(self, start: Number, end: Number, size: int, length: int) -> Iterator[tuple[Number, int]]:
        """Yields inside a loop over the whole pieces, and again under a test for the short one at the very end."""
        code, rest = self.code, length % size
        if length > rest:
            with code.counting(start, code.least(end, length - rest), size, may_be_empty=True) as i:
                yield i, size
        if rest:
            with code.when(code.equal(end, length)):
                yield length - rest, rest

    def _vectors(self, width: int) -> list[Vectors]:
        return [Vectors(self.code, min(self.lanes, width - j), self.lanes) for j in range(0, width, self.lanes)]

    def _pack_b(self, panel: str, j: Number, width: int) -> None:
        """Copy some columns of b to rows of `tile_width`, padded with zeros."""
        code, dtype, size = self.code, self.dtype, self.dtype.itemsize
        whole, pitch = Vectors(code, self.lanes), self.tile_width * size
        if not self.turns_b:
            with code.counting(0, self.terms) as term:
                source, target = (
                    self._at(self.b, code.plus(self.k, term), j),
                    code.offset(panel, code.times(term, pitch)),
                )
                for i, part in enumerate(self._vectors(width)):
                    at = i * self.lanes * size
                    whole.store(part.load(code.offset(source, at), dtype, size), code.offset(target, at), dtype)
            return
        for column, count in self._pieces(0, width, self.lanes, width):
            for k, terms in self._pieces(self.k, code.plus(self.k, self.terms), self.lanes, self.depth):
                source, part = self._at(self.b, k, code.plus(j, column)), Vectors(code, terms, self.lanes)
                rows = [part.load(code.offset(source, i * self.b.strides[-1]), dtype, size) for i in range(count)]
                target = code.offset(
                    panel, code.plus(code.times(code.minus(k, self.k), pitch), code.times(column, size))
                )
                for i, row in enumerate(self._turned(whole, rows)[:terms]):
                    whole.store(row, code.offset(target, i * pitch), dtype)

    def _turned(self, vectors: Vectors, rows: list[str]) -> list[str]:
        """The transpose of a square: interleave its two halves, once for each bit of its size."""
        lanes, type = self.lanes, vectors.type(self.dtype)
        rows = rows + ["zeroinitializer"] * (lanes - len(rows))
        orders = [[start + i // 2 + i % 2 * lanes for i in range(lanes)] for start in (0, lanes // 2)]
        for _ in range(lanes.bit_length() - 1):
            halves = zip(rows[: lanes // 2], rows[lanes // 2 :], strict=True)
            rows = [vectors.shuffle(type, upper, lower, order) for upper, lower in halves for order in orders]
        return rows

    def _block(
        self, a: str, a_strides: tuple[int, ...], top: Number, bottom: Number, left: Number, right: Number, scratch: str
    ) -> None:
        code = self.code
        for i, height in self._pieces(top, bottom, self.tile_height, self.rows):
            sliver = code.offset(a, code.times(code.minus(i, top), a_strides[0]))
            for j, width in self._pieces(left, right, self.tile_width, self.columns):
                b = self._panel(scratch, j, left) if self.packs_b else self._at(self.b, self.k, j)
                self._tile(sliver, a_strides, b, self._at(self.out, i, j), height, width)
                if self.stage.epilogue:
                    with code.when(code.equal(code.plus(self.k, self.terms), self.depth)):
                        write_loop(code, self.stage.epilogue, self.data, (height, width), (i, j))

    def _tile(self, a: str, a_strides: tuple[int, ...], b: str, out: str, height: int, width: int) -> None:
        code, dtype, size = self.code, self.dtype, self.dtype.itemsize
        whole, parts = Vectors(code, self.lanes), self._vectors(width)
        type, step = whole.type(dtype), self.lanes * size
        totals = [[code.variable(type, "zeroinitializer") for _ in parts] for _ in range(height)]
        with code.counting(0, self.terms) as term:
            column = code.offset(a, code.times(term, a_strides[1]))
            row = code.offset(b, code.times(term, self.tile_width * size if self.packs_b else self.b.strides[-2]))
            factors = [
                (whole if self.packs_b else part).load(code.offset(row, j * step), dtype, size)
                for j, part in enumerate(parts)
            ]
            for i, slots in enumerate(totals):
                spread = whole.load(code.offset(column, i * a_strides[0]), dtype, 0)
                for slot, factor in zip(slots, factors, strict=True):
                    total = whole.intrinsic("fmuladd", dtype, spread, factor, code.load(type, slot))
                    code.do(f"store {type} {total}, ptr {slot}")
        cells = [
            (slot, part, code.offset(out, i * self.out.strides[-2] + j * step))
            for i, slots in enumerate(totals)
            for j, (slot, part) in enumerate(zip(slots, parts, strict=True))
        ]
        if self.depth > self.block_depth:
            with code.when(code.value(f"icmp ne i64 {self.k}, 0")):
                for slot, part, at in cells:
                    value = whole.compute("add", dtype, [code.load(type, slot), part.load(at, dtype, size)])
                    code.do(f"store {type} {value}, ptr {slot}")
        for slot, part, at in cells:
            part.store(code.load(type, slot), at, dtype)
