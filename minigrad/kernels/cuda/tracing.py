"""A whole program for the GPU. It is traced on NumPy arrays that have the layouts of the device's, and no values."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from minigrad.backend.vocabulary import Array, Vocabulary
from minigrad.kernels.tracer import Traced, Untraceable
from minigrad.kernels.whole import Native, Require, WholeProgram

# CUDA's names for NumPy's functions of floats.
FUNCTIONS = {
    **{name: name for name in ("exp", "expm1", "log", "log1p", "log2", "log10", "sqrt", "sin", "cos", "tan", "sinh")},
    **{name: name for name in ("cosh", "tanh", "rint", "floor", "ceil", "trunc", "fmod", "erf")},
    "absolute": "fabs", "arcsin": "asin", "arccos": "acos", "arctan": "atan", "arctan2": "atan2", "power": "pow",
}  # fmt: skip


@dataclass(eq=False)
class Check(Require):
    """Unless its first input is true, the second is reported as a fault. The run goes on, and edits nothing."""

    number: int = 0


class CudaProgram(WholeProgram):
    native = WholeProgram.native | dict.fromkeys(FUNCTIONS, "f")

    def call(self, function: Callable[..., Any], *inputs: Any) -> Traced:
        raise Untraceable  # it would be NumPy's function: the caller has CuPy do the whole formula instead


class CudaNative(Native):
    def __init__(self, program: WholeProgram) -> None:
        super().__init__(program)
        self.erf = lambda x: program.map("erf", program.room(x.shape, x.dtype), [x], [x.dtype])

    def pow(self, x: Array, exponent: Array) -> Array:
        is_simple = type(exponent) in (int, float) and exponent in (-1, 0, 0.5, 1, 2, 3)
        return super().pow(x, exponent) if is_simple or x.dtype.kind != "f" else np.power(x, exponent)

    contract = Vocabulary.contract  # as copies and a product, which can go to cuBLAS

    def _row_numbers(self, x: Array, key: tuple[Any, ...]) -> Array:
        raise Untraceable

    def check(self, x: Array, low: float, high: float, number: int) -> None:
        axes, x = range(x.ndim), x.astype(np.int64) if x.dtype.kind == "b" else x
        is_inside = (x >= low) & (x <= high)
        worst = self.max(self.where(is_inside, -np.inf, x.astype(np.float64)), tuple(axes), False)
        passed = self.all(is_inside, tuple(axes), False)
        self.program.steps.append(Check([passed, worst], f"values are from {low} to {high}", number))
