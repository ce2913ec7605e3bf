"""Eager matrix products of middling size, on which generated code is up to twice as fast as NumPy's BLAS.

A hot kernel gets them from `products`, written for their shapes. Until then they come from the one loop here, which
takes any shape and adds the same terms in the same order: so when a kernel is compiled changes no bit.
"""

import ctypes
import math
from functools import cache
from typing import Any

import numpy as np

from minigrad.backend.cpu import NumPyVocabulary
from minigrad.backend.vocabulary import Array
from minigrad.kernels import runtime
from minigrad.kernels.ir import Writer, rounded_up
from minigrad.kernels.products import block_depth_of
from minigrad.kernels.vectors import Vectors

FEWEST, MOST = 1 << 18, 1 << 27  # multiplications. Fewer are not worth loading LLVM for, and BLAS does more as well.
HEIGHT, ACROSS = 6, 2  # of a tile: rows, and vectors
_PARAMETERS = "a", "b", "out", "batch", "rows", "depth", "block", "pitch", "next_a", "down", "across"


def is_middling(a: Array, b: Array) -> bool:
    if a.dtype.char not in "fd" or a.dtype != b.dtype or a.ndim < 2 or b.ndim < 2:
        return False
    work = max(a.size * b.shape[-1], b.size * a.shape[-2])
    is_thick = a.shape[-2] >= 4 and b.shape[-1] >= 8 and a.shape[-1] == b.shape[-2] > 1
    return FEWEST <= work <= MOST and is_thick and runtime.is_available()


def _text(dtype: np.dtype) -> str:
    """b and out are contiguous, with rows of `pitch` bytes, and out has whole tiles. The others are a's strides."""
    code, step = Writer(), runtime.machine().vector_bytes
    vectors = Vectors(code, step // dtype.itemsize)
    type, plus, times, size = vectors.type(dtype), code.plus, code.times, dtype.itemsize
    a, b, out = (code.value(f"inttoptr i64 %{name} to ptr") for name in _PARAMETERS[:3])
    tall = times(code.value(f"udiv i64 {plus('%rows', HEIGHT - 1)}, {HEIGHT}"), HEIGHT)
    with (
        code.counting(0, "%batch") as n,
        code.counting(0, "%depth", "%block") as start,  # type: ignore[arg-type]
        code.counting(0, "%pitch", ACROSS * step) as left,
        code.counting(0, "%rows", HEIGHT) as top,
    ):
        rows = [code.least(plus(top, i), code.minus("%rows", 1)) for i in range(HEIGHT)]
        rows_of_a = [code.offset(a, plus(times(n, "%next_a"), times(row, "%down"))) for row in rows]
        totals = [[code.variable(type, "zeroinitializer") for _ in range(ACROSS)] for _ in rows]
        with code.counting(start, code.least(plus(start, "%block"), "%depth")) as k:
            row_of_b = code.offset(b, plus(times(plus(times(n, "%depth"), k), "%pitch"), left))
            factors = [vectors.load(code.offset(row_of_b, j * step), dtype, size) for j in range(ACROSS)]
            along = times(k, "%across")
            for row_of_a, slots in zip(rows_of_a, totals, strict=True):
                spread = vectors.load(code.offset(row_of_a, along), dtype, 0)
                for slot, factor in zip(slots, factors, strict=True):
                    total = vectors.intrinsic("fmuladd", dtype, spread, factor, code.load(type, slot))
                    code.do(f"store {type} {total}, ptr {slot}")
        is_first = code.equal(start, 0)
        for i, slots in enumerate(totals):
            row_of_out = code.offset(out, plus(times(plus(times(n, tall), plus(top, i)), "%pitch"), left))
            for j, slot in enumerate(slots):
                at, total = code.offset(row_of_out, j * step), code.load(type, slot)
                added = vectors.compute("add", dtype, [total, vectors.load(at, dtype, size)])
                vectors.store(code.value(f"select i1 {is_first}, {type} {total}, {type} {added}"), at, dtype)
    code.do("ret void")
    return code.text(f"void @product({', '.join(f'i64 %{name}' for name in _PARAMETERS)})")


@cache
def _native(dtype: np.dtype, host: Any) -> tuple[Any, Any]:
    engine = runtime.compiled(_text(dtype), optimise=True)
    return engine, ctypes.PYFUNCTYPE(None, *[ctypes.c_int64] * len(_PARAMETERS))(engine.get_function_address("product"))


class Multiplying(NumPyVocabulary):
    """The CPU's vocabulary, as a kernel that is not compiled yet uses it."""

    def matmul(self, a: Array, b: Array) -> Array:
        if not is_middling(a, b):
            return super().matmul(a, b)
        batch, (rows, depth), columns = np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2:], b.shape[-1]
        count, width = math.prod(batch), rounded_up(columns, ACROSS * runtime.machine().vector_bytes // a.itemsize)
        a = np.require(np.broadcast_to(a, (*batch, rows, depth)).reshape(count, rows, depth), requirements="A")
        if b.shape != (*batch, depth, width) or not (b.flags.c_contiguous and b.flags.aligned):
            b, given = np.empty((*batch, depth, width), a.dtype), b
            b[..., :columns], b[..., columns:] = given, 0
        out = np.empty((*batch, rounded_up(rows, HEIGHT), width), a.dtype)
        engine, product = _native(a.dtype, runtime.host())  # the engine owns the code
        sizes = count, rows, depth, block_depth_of(depth, a.dtype), width * a.itemsize
        product(*map(self.address, (a, b, out)), *sizes, *a.strides)
        return out if out.shape[-2:] == (rows, columns) else out[..., :rows, :columns].copy()


MULTIPLYING = Multiplying()
