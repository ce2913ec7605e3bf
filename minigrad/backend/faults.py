"""Range checks that do not wait for the GPU.

A check is a kernel that leaves the first value that is out of range in a few words of the device's memory. They are
looked at whenever a value is read, when the host has to wait anyway. Until then optimizers change nothing.
"""

import sys
from typing import Any

import numpy as np

from minigrad.backend.vocabulary import Array

C_TYPES = {
    np.dtype(code): name
    for code, name in (
        ("?", "bool"), ("i4", "int"), ("i8", "long long"), ("u8", "unsigned long long"), ("f4", "float"),
        ("f8", "double"),
    )
}  # fmt: skip

# The three words are: whether there is a fault, the number of its check, and the value.
REPORT = """
__device__ inline void report(long long fault, long long check, double value) {
  if (atomicCAS((unsigned long long*)fault, 0ULL, 1ULL) == 0) {
    ((long long*)fault)[1] = check;
    ((double*)fault)[2] = value;
  }
}
"""
_WATCH = """
extern "C" __global__ void watch(long long x, long long n, double low, double high, long long fault, long long check) {
  for (long long i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
    const double value = ((const ELEMENT*)x)[i];
    if (!(low <= value && value <= high)) report(fault, check, value);
  }
}
"""
_PUBLIC = ("minigrad.core.functions.", "minigrad.nn.functional.", "minigrad.distributions.")


class LateError(IndexError, RuntimeError):
    """It is both of the kinds that the same mistakes raise on the CPU."""


def _caller() -> tuple[str, str, int]:
    """The function of minigrad's that the user's code is in, and the user's file and line."""
    frame, name = sys._getframe(1), "index"
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("minigrad."):
        if frame.f_globals["__name__"].startswith(_PUBLIC) and "<locals>" not in frame.f_code.co_qualname:
            name = frame.f_code.co_qualname
        frame = frame.f_back
    return name, frame.f_code.co_filename, frame.f_lineno


class Faults:
    def __init__(self, cupy: Any) -> None:
        self.cupy, self.words = cupy, cupy.zeros(3, np.int64)
        self.address = self.words.data.ptr
        self.is_set = self.words.view(np.bool_)[0]  # a 0-d array, on the device
        self.is_pending = False  # whether anything has been checked since the words were last looked at
        self.checks: dict[tuple[Any, ...], int] = {}
        self.kernels: dict[np.dtype, Any] = {}

    def watch(self, x: Array, low: float, high: float) -> int:
        """Have the device note it if some x is not from low to high. Returns the number of this check."""
        check = self.checks.setdefault((*_caller(), low, high, x.dtype.kind), len(self.checks))
        if x.dtype not in C_TYPES or not x.flags.c_contiguous:
            x = x.astype(np.float64, order="C")
        if x.dtype not in self.kernels:
            source = REPORT + _WATCH.replace("ELEMENT", C_TYPES[x.dtype])
            self.kernels[x.dtype] = self.cupy.RawModule(code=source).get_function("watch")
        arguments = x.data.ptr, x.size, float(low), float(high), self.address, check
        self.kernels[x.dtype]((min(x.size // 256 + 1, 1024),), (256,), arguments)
        self.is_pending = True
        return check

    def raise_any(self) -> None:
        if not self.is_pending:
            return
        words, self.is_pending = self.words.get(), False
        if words[0]:
            self.words.fill(0)
            name, file, line, low, high, kind = list(self.checks)[words[1]]
            value = words.view(np.float64)[2]
            what = f"the value {value:g}" if kind == "f" else f"the index or label {value:.0f}"
            what = "a value is invalid" if kind == "b" else f"{what} is out of bounds: it must be from {low} to {high}"
            raise LateError(
                f"{name}: {what} ({file}, line {line}). The GPU runs behind the program, so this shows only now that a "
                "value is read. Results since then are void, and optimizers have left the parameters alone. On "
                '"cpu" the error comes at once.'
            )
