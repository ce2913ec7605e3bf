"""Running one program under either engine, in a process of its own."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
ENGINES = {"minigrad": [sys.executable, "-m", "minigrad", "run"], "PyTorch": [sys.executable]}
THREAD_COUNTS = sorted({1, os.cpu_count() or 1})


class Finished(NamedTuple):
    output: str
    seconds: float
    peak_megabytes: float


def measure(command, threads=None):
    limits = {f"{library}_NUM_THREADS": str(threads) for library in ("OMP", "MKL", "OPENBLAS") if threads}
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=ROOT, env=os.environ | limits) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(map(str, command))} failed")
    return Finished(
        output, time.perf_counter() - start, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    )


def run(engine, program, *args, threads=None):
    return measure([*ENGINES[engine], ROOT / program, *map(str, args)], threads)
