"""Generated kernels, compiled for sm_90 by the real NVRTC and run on the host by g++; and cuBLAS's C interface."""

import atexit
import ctypes
import re
import shutil
import struct
import subprocess
import sys
import tempfile
import types
from functools import cache, partial
from importlib import metadata
from itertools import count
from pathlib import Path

import numpy as np

from cupy import cuda

HERE = Path(__file__).parent
cuda.SURFACE |= {
    "RawModule": ["code"],
    "RawModule.get_function": ["name"],
    "RawKernel.__call__": ["grid", "block", "args"],
}
_numbers = count()


@cache
def _folder():
    folder = tempfile.mkdtemp(prefix="stand-in-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def _building(source, *options):
    path = _folder() / f"{next(_numbers)}.so"
    command = ["g++", "-xc++", "-", "-shared", "-fPIC", "-pipe", "-w", "-fno-strict-aliasing", "-o", path, *options]
    process = subprocess.Popen(command, stdin=subprocess.PIPE)
    process.stdin.write(source.encode())
    process.stdin.close()
    return process, path


def _loaded(process, path):
    assert process.wait() == 0, "g++ refused the source"
    return ctypes.CDLL(str(path), ctypes.RTLD_GLOBAL if path.stem == "0" else ctypes.RTLD_LOCAL)


@cache
def _device():
    return _loaded(*_building((HERE / "device.cpp").read_text(), "-O2", "-U_FORTIFY_SOURCE", "-fcf-protection=none"))


@cache
def _nvrtc():
    files = sorted(metadata.files("nvidia-cuda-nvrtc"), key=lambda file: "builtins" not in file.name)
    return [ctypes.CDLL(str(file.locate())) for file in files if re.match(r"libnvrtc(-builtins)?\.so", file.name)][-1]


def check_with_nvrtc(code):
    nvrtc, program, size = _nvrtc(), ctypes.c_void_p(), ctypes.c_size_t()
    assert nvrtc.nvrtcCreateProgram(ctypes.byref(program), code.encode(), b"kernels.cu", 0, None, None) == 0
    status = nvrtc.nvrtcCompileProgram(
        program, 4, (ctypes.c_char_p * 4)(b"-arch=sm_90", b"-ftz=true", b"--std=c++17", b"--Ofast-compile=max")
    )
    nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
    nvrtc.nvrtcGetProgramLog(program, log := ctypes.create_string_buffer(size.value))
    nvrtc.nvrtcGetCUBINSize(program, ctypes.byref(size))
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    assert status == 0 and size.value, f"NVRTC refused the source:\n{log.value.decode()}"


class RawModule:
    def __init__(self, code):
        cuda.asked("compilations")
        _device()
        self.kernels, callers = {}, []
        for bounds, name, parameters in re.findall(
            r"__global__ void (?:__launch_bounds__\((\d+)\) )?(\w+)\((.*?)\)", code
        ):
            kinds = ["d" if "double" in each else "q" for each in parameters.split(",")]
            words = [f"(({'double' if kind == 'd' else 'long long'}*)w)[{i}]" for i, kind in enumerate(kinds)]
            callers.append(f'extern "C" void call_{name}(void* w) {{ {name}({", ".join(words)}); }}')
            self.kernels[name] = (
                "".join(kinds),
                int(bounds or 1024),
                "__syncthreads" in code.partition(f" {name}(")[2].partition("__global__")[0],
            )
        is_heavy = re.search(r"first < \d{4}", code)
        building = _building(
            (HERE / "shim.h").read_text() + code + "\n".join(callers),
            "-O1" if is_heavy else "-O0",
            "-nostdlib",
            "-lm",
            "-Wl,-Bsymbolic",
        )
        check_with_nvrtc(code)
        self.library = _loaded(*building)

    def get_function(self, name):
        kinds, most_threads, has_barriers = self.kernels[name]
        function = getattr(self.library, f"call_{name}")

        def launch(grid, block, args):
            # CuPy passes an int as a long long and a float as a double, whatever the kernel takes.
            assert "".join({int: "q", float: "d"}[type(arg)] for arg in args) == kinds and len(args) <= 512
            assert 0 < block[0] <= most_threads and 0 < grid[0] < 1 << 31
            words = struct.pack(kinds, *args)
            cuda.enqueue(partial(_device().run_grid, function, words, grid[0], block[0], has_barriers))

        return launch


def _matrices(address, dtype, pitch, stride, is_turned, rows, columns, batch):
    """As cuBLAS reads them: column by column."""
    assert pitch >= (columns if is_turned else rows), "CUBLAS_STATUS_INVALID_VALUE"
    strides = [stride, *([pitch, 1] if is_turned else [1, pitch])]
    layout = {"shape": (batch, rows, columns), "strides": tuple(each * dtype.itemsize for each in strides)}
    return np.asarray(
        types.SimpleNamespace(
            __array_interface__=layout | {"typestr": dtype.str, "data": (address, False), "version": 3}
        )
    )


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(ctypes.c_longlong * 24))
def _gemm(words):
    try:
        stream, workspace, turn_a, turn_b, m, n, k, alpha, *rest = words.contents
        (a, kind, *a_steps), (b, b_kind, *b_steps), beta, (c, c_kind, *c_steps) = (
            rest[:4],
            rest[4:8],
            rest[8],
            rest[9:13],
        )
        batch, how, algorithm = rest[13:]
        number = (ctypes.c_float, ctypes.c_double)[kind]
        assert kind == b_kind == c_kind and how in ((68, 77), (70,))[kind] and algorithm == -1 and workspace
        assert (number.from_address(alpha).value, number.from_address(beta).value) == (1, 0)
        x, y, out = (
            _matrices(at, np.dtype(number), *steps, *shape, batch)
            for at, steps, shape in (
                (a, a_steps, (turn_a, m, k)),
                (b, b_steps, (turn_b, k, n)),
                (c, c_steps, (0, m, n)),
            )
        )
        cuda.counts["TF32 products" if how == 77 else "cuBLAS products"] += 1
        cuda.enqueue(partial(np.matmul, x, y, out=out), stream)
    except (AssertionError, RuntimeError):
        return 7
    return 0


def _load_cublas(name):
    ctypes.c_void_p.in_dll(_device(), "gemm").value = ctypes.cast(_gemm, ctypes.c_void_p).value
    return types.SimpleNamespace(abs_path=_device()._name)


sys.modules["cuda.pathfinder"] = types.SimpleNamespace(load_nvidia_dynamic_lib=_load_cublas)
