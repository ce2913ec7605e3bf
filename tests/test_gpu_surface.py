"""The stand-in allows nothing that the real CuPy lacks, refuses what it must, and `make test-gpu` cannot pass without one."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from tests.data_folder import ROOT
from tests.gpu import IS_REAL

pytestmark = pytest.mark.skipif(IS_REAL, reason="they are about the stand-in")

# Compiled functions have their signature only in their docstring.
ASK_CUPY = r"""
import inspect, json, operator, re, sys
import cupy, cupyx.scipy.special, cuda.pathfinder
assert "stand_in" not in cupy.__file__ and cuda.pathfinder.LoadedDL.__annotations__["abs_path"]
assert (cupy.ndarray.__module__, cupy.ndarray.__name__) == ("cupy", "ndarray") and callable(cuda.pathfinder.load_nvidia_dynamic_lib)
for name, wanted in json.load(sys.stdin).items():
    found = operator.attrgetter(name.removeprefix("cupyx."))(cupyx if name.startswith("cupyx") else cupy)
    if wanted and not isinstance(found, cupy.ufunc):
        written = not inspect.isfunction(found) and re.search(r"^\s*[\w.]+\((.*)\)", found.__doc__ or "")
        names = [each.split("=")[0].split(":")[0].split()[-1] for each in re.sub(r"\(.*?\)", "", written[1]).split(", ")] if written else inspect.signature(found).parameters
        names = [each for each in names if each not in ("self", "*", "/")]
        if names[: len(wanted)] != wanted:
            print(name, "takes", names, "and not", wanted)
"""


def test_every_name_and_keyword_is_the_real_packages(cuda):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    asked = subprocess.run(
        [sys.executable, "-c", ASK_CUPY],
        input=json.dumps(cuda.lib.SURFACE),
        text=True,
        capture_output=True,
        env=environment,
    )
    assert (asked.returncode, asked.stdout) == (0, ""), asked.stderr
    assert len(cuda.lib.SURFACE) > 100


@pytest.mark.parametrize(
    "code",
    ["np.asarray(x)", "x + np.ones(2)", "np.ones(2) + x", "x.sum(initial=0)", "cupy.errstate", "x.setflags", "cupy.where(True, x, x)"],
)  # fmt: skip
def test_the_stand_in_refuses(cuda, code):
    with pytest.raises((TypeError, AttributeError)):
        eval(code, {"np": np, "cupy": cuda.lib, "x": cuda.zeros(2)})


@pytest.mark.parametrize(
    "code", ["cupy.matmul(x, x)", "x.get()", "x[[0]]", "cupy.asarray(np.ones(1))", "bool(x[0, 0])"]
)
def test_the_stand_in_refuses_during_capture(cuda, code):
    x = cuda.zeros((2, 2))
    with cuda.lib.cuda.Stream(non_blocking=True) as stream, pytest.raises(RuntimeError, match="captured"):
        stream.begin_capture()
        eval(code, {"np": np, "cupy": cuda.lib, "x": x})


def test_the_stand_in_wraps_indices_and_shows_up_bad_kernels(cuda):
    assert cuda.arange(3)[cuda.from_numpy(np.array([4, -5]))].get().tolist() == [1, 1]
    with pytest.raises(AssertionError, match="NVRTC refused"):
        cuda.lib.RawModule(code='extern "C" __global__ void k(long long x) { *(float*)x = __builtin_no_such(); }')
    code = """extern "C" __global__ void k(long long x) {
      __shared__ double s[2]; s[threadIdx.x] = threadIdx.x + 1; BARRIER ((double*)x)[threadIdx.x] = s[1 - threadIdx.x]; }"""
    for barrier in ("__syncthreads();", ""):
        x = cuda.zeros(2)
        cuda.lib.RawModule(code=code.replace("BARRIER", barrier)).get_function("k")((1,), (2,), (x.data.ptr,))
        assert (x.get().tolist() == [2, 1]) == bool(barrier)


def test_make_test_gpu_fails_without_a_gpu():
    made = subprocess.run(
        ["make", "test-gpu", f"PYTHON={sys.executable}"], cwd=ROOT, text=True, capture_output=True, env=os.environ | {"CUDA_VISIBLE_DEVICES": "", "PYTHONPATH": ""}
    )  # fmt: skip
    assert made.returncode and "These tests need a GPU" in made.stderr and "nvidia-smi" in made.stderr
