"""Tracing one hot function, so that its native code gives the same bits as it does."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from minigrad.backend.cpu import CPU, NumPyVocabulary
from minigrad.backend.vocabulary import Array, Shape
from minigrad.kernels.any_product import is_middling
from minigrad.kernels.moving import Moving
from minigrad.kernels.tracer import Program, Traced, Untraceable


class Exact(Moving, NumPyVocabulary):
    """The CPU's vocabulary on stand-ins: it gives the same bits, in the same layouts."""

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.erf = CPU.erf

    def matmul(self, a: Array, b: Array) -> Array:
        return self._product(a, b) if is_middling(a, b) else super().matmul(a, b)

    def _flat(self, shape: Shape, *key: Array) -> Array:
        return self.program.call(CPU._flat, shape, *key)  # which checks the range

    def _in_rows(self, x: Array) -> Array:
        strides = [abs(stride) for stride, length in zip(x.strides, x.shape, strict=True) if length > 1 and stride]
        if strides != sorted(strides, reverse=True):
            raise Untraceable
        return x


def trace(function: Callable[..., Any], args: Sequence[Any]) -> Program:
    """The program for arguments of this layout. Edits in place are recorded, and not carried out."""
    program = Program()
    program.arguments = [program.new("argument", arg) if type(arg) is np.ndarray else arg for arg in args]
    try:
        program.result = function(*[Exact(program) if arg is CPU else arg for arg in program.arguments])
    except (ValueError, TypeError, IndexError, OverflowError) as error:  # the function itself will report bad input
        raise Untraceable from error
    results = program.result if type(program.result) is tuple else (program.result,)
    if not all(isinstance(each, Traced) for each in results):
        raise Untraceable
    return program
