"""CUDA C for a kernel: one stage on a grid of blocks, or many small stages, one after another, on a single block.

Each result of a stage belongs to a team of threads. Its members take turns at the terms of a sum or a product, and
then combine their parts through shared memory, always in the same order. Without terms a team is one thread.
"""

import math
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from minigrad.backend.cpu import SAFE_RUN
from minigrad.backend.faults import C_TYPES
from minigrad.kernels.cuda.statements import expression, is_literal, literal, statements
from minigrad.kernels.fusion import START, Loop
from minigrad.kernels.schedule import Multiplication, buffers_of
from minigrad.kernels.tracer import Buffer, Traced

GRID_BLOCK, SINGLE_BLOCK, WARP = 256, 512, 32  # threads
FULL = 1 << 17  # threads that keep a large GPU busy
MOST_BLOCKS = 1 << 13
DIRECT, INDIRECT, BY_VALUE = "direct", "indirect", "by value"  # a parameter is an address, holds one, or is a number


def _power_of_two(at_most: float) -> int:
    return 1 << max(int(at_most).bit_length() - 1, 0)


class KernelWriter:
    """After `write`, `parameters` has a buffer and an offset for each parameter but the last, the faults' address."""

    def __init__(
        self, stages: Sequence[Any], is_single: bool, passed: Callable[[Buffer], str], guarded: Container[Buffer]
    ) -> None:
        self.stages, self.is_single, self.passed, self.guarded = stages, is_single, passed, guarded
        self.block, self.blocks = SINGLE_BLOCK if is_single else GRID_BLOCK, 1
        self.lines: list[str] = []
        self.depth, self.shared = 1, dict[str, None]()
        self.parameters: dict[Buffer, int] = {}
        for stage in stages:
            for buffer, offset in buffers_of(stage).items():
                if not is_literal(buffer):  # with its offset passed in, one text serves each step of a sequence
                    self.parameters.setdefault(buffer, offset if passed(buffer) == DIRECT else 0)
        self.names = {buffer: f"b{i}" for i, buffer in enumerate(self.parameters)}

    def write(self) -> str:
        """The kernel, which is named `stage`."""
        for i, stage in enumerate(self.stages):
            self._do(*["__syncthreads();"] * bool(i))
            with self._inside(""):
                for buffer in filter(self.names.__contains__, buffers_of(stage)):
                    self._fetch(buffer)
                if any(buffer in self.guarded for buffer in stage.writes):
                    self._do("const bool is_sound = !*(volatile long long*)fault;")
                if isinstance(stage, Loop):
                    self._loop(stage)
                elif isinstance(stage, Multiplication):
                    self._product(stage)
                else:
                    passed, worst = (self._element(each, ()) for each in stage.inputs)
                    self._do(f"if (threadIdx.x == 0 && !{passed}) report(fault, {stage.number}, {worst});")
        kinds = ["double" if self.passed(buffer) == BY_VALUE else "long long" for buffer in self.parameters]
        signature = "".join(f"const {kind} w{i}, " for i, kind in enumerate(kinds)) + "const long long fault"
        head = f'extern "C" __global__ void __launch_bounds__({self.block}) stage({signature}) {{'
        return "\n".join([head, *self.shared, *self.lines, "}\n"])

    def _do(self, *lines: str) -> None:
        self.lines += ["  " * self.depth + line for line in lines]

    @contextmanager
    def _inside(self, head: str) -> Iterator[None]:
        self._do(f"{head} {{".lstrip())
        self.depth += 1
        yield
        self.depth -= 1
        self._do("}")

    def _fetch(self, buffer: Buffer) -> None:
        form = {DIRECT: "(char*)w{}", INDIRECT: "*(char**)w{}", BY_VALUE: "(char*)&w{}"}[self.passed(buffer)]
        self._do(f"char* const {self.names[buffer]} = {form.format(self.names[buffer][1:])};")

    def _element(self, operand: Traced, steps: Any) -> str:
        """`steps` pairs each counter with the operand's stride for it."""
        if is_literal(operand.buffer):
            return literal(operand.array.flat[0], operand.dtype)
        offset = operand.place(operand.shape)[0] - self.parameters[operand.buffer]
        wide = "LL" * (
            operand.buffer.array.size * operand.dtype.itemsize >= 1 << 30
            or max(map(abs, operand.strides), default=0) * max(operand.shape, default=0) >= 1 << 28
        )
        terms = [f"{counter} * {stride}{wide}" for counter, stride in steps if stride] + [str(offset)] * bool(offset)
        return f"*({C_TYPES[operand.dtype]}*)({' + '.join([self.names[operand.buffer], *terms])})"

    # Nests

    def _team(self, results: int, terms: int, are_terms_adjacent: bool) -> int:
        threads = self.block if self.is_single else FULL
        wanted = max(threads // results, WARP if are_terms_adjacent and terms >= 4 * WARP else 1)
        room = self.block if are_terms_adjacent else self.block // min(results, 8)  # so that a warp reads in runs
        return _power_of_two(min(wanted, terms / 4, room))

    def _count(self, name: str, lengths: Sequence[int], kind: str) -> None:
        for i, length in enumerate(lengths):
            inner = math.prod(lengths[i + 1 :])
            self._do(f"const {kind} {name}{i} = {name}{f' / {inner}' * (inner > 1)}{f' % {length}' * bool(i)};")

    def _nest(
        self,
        kept: Sequence[int],
        folded: Sequence[int],
        are_terms_adjacent: bool,
        folds: Sequence[tuple[str, np.dtype]],
        body: Callable[[Sequence[tuple[str, np.dtype]]], list[str]],
        finish: Callable[[Sequence[str]], list[str]],
    ) -> None:
        """Run `body` for each i0, i1, … of `kept` and j0, j1, … of `folded`, and `finish` on the folds' totals."""
        results, terms = math.prod(kept), math.prod(folded)
        team = self._team(results, terms, are_terms_adjacent)
        teams, kind = self.block // team, "int" if max(results, terms) < 1 << 30 else "long long"
        self.blocks = 1 if self.is_single else min(-(-results // teams), MOST_BLOCKS)
        own, member = ("/", "%") if are_terms_adjacent else ("%", "/")
        width, apart = (team, 1) if are_terms_adjacent else (teams, teams)
        self._do(f"const int member = threadIdx.x {member} {width};")
        is_long = terms // team > SAFE_RUN
        totals = [
            (f"t{i}", np.dtype(np.float64) if is_long and name == "add" and dtype.kind == "f" else dtype)
            for i, (name, dtype) in enumerate(folds)
        ]
        # Every thread goes round equally often, so that all of them reach each barrier.
        with self._inside(
            f"for ({kind} first = blockIdx.x * {teams}; first < {results}; first += {self.blocks * teams})"
        ):
            self._do(f"const {kind} i = first + threadIdx.x {own} {width};")
            self._count("i", kept, kind)
            for (name, _), (total, dtype) in zip(folds, totals, strict=True):
                self._do(f"{C_TYPES[dtype]} {total} = {literal(START[name], dtype)};")
            with self._inside(
                f"if (i < {results})" + f" for ({kind} j = member; j < {terms}; j += {team})" * bool(folds)
            ):
                self._count("j", folded, kind)
                self._do(*body(totals))
            for (name, _), (total, dtype) in zip(folds, totals, strict=True) if team > 1 else ():
                self._combine(name, total, dtype, team, apart)
            if folds:
                with self._inside(f"if (i < {results} && member == 0)"):
                    self._do(*finish([total for total, _ in totals]))

    def _combine(self, name: str, total: str, dtype: np.dtype, team: int, apart: int) -> None:
        parts = f"parts_{dtype.name}"
        self.shared[f"  __shared__ {C_TYPES[dtype]} {parts}[{self.block}];"] = None
        own = f"{parts}[threadIdx.x]"
        self._do(f"{own} = {total};", "__syncthreads();")
        with self._inside(f"for (int half = {team // 2}; half; half /= 2)"):
            joined = expression(name, dtype, [total, f"{parts}[threadIdx.x + half * {apart}]"])
            self._do(f"if (member < half) {own} = {total} = {joined};", "__syncthreads();")

    # Stages

    def _loop(self, loop: Loop) -> None:
        operands, folds = loop.stored(), [step for step in loop.maps if step.folds]
        places = {id(each): i for i, each in enumerate(operands)}
        levels = loop.levels(operands, loop.shape)
        is_folded = [bool(folds) and not strides[places[id(folds[0].out)]] for _, strides in levels]
        kept, folded = (
            [level for level, it in zip(levels, is_folded, strict=True) if it == side] for side in (False, True)
        )
        counters: Mapping[str, list[int]] = {
            f"{name}{i}": strides for name, part in (("i", kept), ("j", folded)) for i, (_, strides) in enumerate(part)
        }

        def element(operand: Traced) -> str:
            return self._element(operand, [(name, strides[places[id(operand)]]) for name, strides in counters.items()])

        self._nest(
            [length for length, _ in kept],
            [length for length, _ in folded],
            is_folded[-1],
            [(step.name, step.out.dtype) for step in folds],
            lambda totals: statements(loop, element, self.guarded, totals),
            lambda totals: [f"{element(step.out)} = {total};" for step, total in zip(folds, totals, strict=True)],
        )

    def _product(self, stage: Multiplication) -> None:
        out, (a, b), epilogue = stage.product.out, stage.product.inputs, stage.epilogue
        *batch, row, column = (f"i{i}" for i in range(out.ndim))

        def element(operand: Traced, counters: Sequence[str] = (*batch, row, column)) -> str:
            return self._element(operand, zip(counters, operand.place(out.shape)[1], strict=True))

        def finish(totals: Sequence[str]) -> list[str]:
            if epilogue is None:
                return [f"{element(out)} = {totals[0]};"]
            held = {out.buffer: ("product", out)}
            first = f"const {C_TYPES[out.dtype]} product = {totals[0]};"
            return [first, *statements(epilogue, element, self.guarded, held=held)]

        term = f"{element(a, (*batch, row, 'j0'))} * {element(b, (*batch, 'j0', column))}"
        are_terms_adjacent = b.strides[-2] == b.dtype.itemsize
        self._nest(
            out.shape, a.shape[-1:], are_terms_adjacent, [("add", out.dtype)], lambda _: [f"t0 += {term};"], finish
        )
