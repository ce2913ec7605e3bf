"""CUDA C for what a fused loop does to one element."""

import math
from collections.abc import Callable, Container, Sequence
from typing import Any

import numpy as np

from minigrad.backend.faults import C_TYPES, REPORT
from minigrad.kernels.cuda.tracing import FUNCTIONS
from minigrad.kernels.fusion import Loop
from minigrad.kernels.listing import SIGNS
from minigrad.kernels.tracer import Buffer, Traced

# NVRTC has no headers, so this is all that the kernels may use besides CUDA's built-in functions.
PRELUDE = (
    REPORT
    + """
template <class To, class From> __device__ inline To bits(From x) { union { From a; To b; } u; u.a = x; return u.b; }
template <class T> __device__ inline T maximum(T a, T b) { return a > b || a != a ? a : b; }  // NaN wins
template <class T> __device__ inline T minimum(T a, T b) { return a < b || a != a ? a : b; }
"""
)


def literal(value: Any, dtype: np.dtype) -> str:
    number = dtype.type(value).item()
    if dtype.kind == "f" and math.isfinite(number):
        return f"({number!r}{'f' * (dtype.itemsize == 4)})"
    if dtype.kind == "f":
        return f"({C_TYPES[dtype]})bits<double>({np.float64(number).view(np.uint64):#x}ULL)"
    return f"({C_TYPES[dtype]}){int(number) % (1 << 64)}ULL" if number < 0 else f"({C_TYPES[dtype]}){int(number)}ULL"


def is_literal(buffer: Buffer) -> bool:
    return buffer.origin == "constant" and buffer.array.size == 1


def expression(name: str, dtype: np.dtype, values: Sequence[str]) -> str:
    if name in SIGNS:
        return f" {SIGNS[name]} ".join(values)
    if name in FUNCTIONS:
        return f"{FUNCTIONS[name]}{'f' * (dtype.itemsize == 4)}({', '.join(values)})"
    if name in ("maximum", "minimum"):
        return f"{name}({', '.join(values)})"
    forms = {"copy": "{}", "negative": "-{}", "where": "{} ? {} : {}", "invert": "!{}" if dtype.kind == "b" else "~{}"}
    return forms[name].format(*values)


def statements(
    loop: Loop,
    element: Callable[[Traced], str],
    guarded: Container[Buffer],
    totals: Sequence[tuple[str, np.dtype]] = (),
    held: dict[Buffer, tuple[str, Traced]] | None = None,
) -> list[str]:
    """`element` spells an operand's place in memory. Each fold adds to one of `totals`; `held` is in registers."""
    lines, latest, remaining = [], dict(held or {}), iter(totals)

    def read(operand: Traced, to: np.dtype) -> str:
        if operand.buffer in latest:
            text, source = latest[operand.buffer]
            text = text if source.dtype == operand.dtype else f"bits<{C_TYPES[operand.dtype]}>({text})"
        else:
            text = literal(operand.array.flat[0], operand.dtype) if is_literal(operand.buffer) else element(operand)
        return text if to == operand.dtype else f"({C_TYPES[to]}){text}"

    for i, step in enumerate(loop.maps):
        values = list(map(read, step.inputs, step.types))
        if step.folds:
            total, dtype = next(remaining)
            lines.append(f"{total} = {expression(step.name, dtype, [total, f'({C_TYPES[dtype]}){values[0]}'])};")
        else:
            lines.append(f"const {C_TYPES[step.out.dtype]} v{i} = {expression(step.name, step.types[-1], values)};")
            latest[step.out.buffer] = f"v{i}", step.out
    for buffer, (text, out) in latest.items():
        if buffer not in loop.unstored:
            lines.append(f"{'if (is_sound) ' * (buffer in guarded)}{element(out)} = {text};")
    return lines
