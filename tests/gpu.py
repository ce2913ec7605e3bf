"""What "cuda" means in the tests: the stand-in for CuPy, or under `make test-gpu` the real thing."""

import os
import sys
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pytest

from minigrad.backend import gpu
from minigrad.kernels import kernel

IS_REAL = bool(os.environ.get("MINIGRAD_TEST_GPU"))
STAND_IN = Path(__file__).parent / "stand_in"
if not IS_REAL:
    sys.path.insert(0, str(STAND_IN))

# For child processes.
ENVIRONMENT = (
    {} if IS_REAL else {"STAND_IN_GPU": "1", "PYTHONPATH": os.pathsep.join(map(str, [STAND_IN, STAND_IN.parents[1]]))}
)
_plugged_in = cache(gpu._load.__wrapped__)


def plug_in(monkeypatch):
    if not IS_REAL:
        if sys.platform != "linux":
            pytest.skip("the stand-in runs kernels through NVRTC and g++, on Linux")
        monkeypatch.setenv("STAND_IN_GPU", "1")
        monkeypatch.setattr(gpu, "_load", _plugged_in)
    return gpu.vocabulary()


@contextmanager
def counting():
    """Afterwards, what the device was asked to do. Only the stand-in counts, so a real GPU gives None."""
    counts = getattr(gpu.vocabulary().lib, "counts", None)
    before, found = counts and counts.copy(), None if IS_REAL else type(counts)()
    yield found
    if found is not None:
        found.update(counts - before)


@contextmanager
def fused():
    """Each kernel is compiled for the GPU when it is first called, and not only once it is hot."""
    original = kernel.Kernel._interpret

    def interpret(self, *args):
        if self.may_compile and kernel.eager.is_for_gpu(args):
            try:
                return kernel.eager.Version(self.function, args)(args)
            except kernel.Untraceable:
                pass
        return original(self, *args)

    kernel.Kernel._interpret = interpret
    try:
        with kernel.interpreted():
            yield
    finally:
        kernel.Kernel._interpret = original
        for each in kernel._KERNELS:  # those that were made inside the block
            if getattr(each.call, "__func__", None) is interpret:
                each.call = each._interpret
