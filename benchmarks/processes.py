"""Running one program under either engine, in a process of its own."""

import json
import os
import select
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from benchmarks.timing import REPLIES

ROOT = Path(__file__).parent.parent
ENGINES = {"minigrad": [sys.executable, "-m", "minigrad", "run"], "PyTorch": [sys.executable]}
LIBRARIES = {"minigrad": "minigrad", "PyTorch": "torch", "JAX": "jax"}


def usable_cores():
    """A container often sees more cores than it may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        return max(1, min(cores, quota // period))
    return cores


THREAD_COUNTS = sorted({1, usable_cores()})


class Finished(NamedTuple):
    output: str
    seconds: float
    peak_megabytes: float


def thread_limits(threads):
    return {f"{library}_NUM_THREADS": str(threads) for library in ("OMP", "MKL", "OPENBLAS") if threads}


def measure(command, threads=None):
    limits = thread_limits(threads)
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


class Failure(Exception):
    """A worker raised, died or hung."""

    def __init__(self, reason, details=""):
        super().__init__(reason.splitlines()[0][:300])
        self.details = details


class Worker:
    """A process that stays, and answers requests: see `timing.Stopwatch`.

    Between requests it is suspended. Thread pools spin for a while after their work, and would take the cores from the
    worker whose turn is next.
    """

    def __init__(self, engine, program, threads, device="cpu"):
        reading, writing = os.pipe()
        settings = {
            REPLIES: str(writing),
            "PYTHONPATH": os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")])),
            "JAX_PLATFORMS": device,
            "XLA_PYTHON_CLIENT_PREALLOCATE": "false",  # or JAX takes three quarters of the GPU's memory
            "NVIDIA_TF32_OVERRIDE": "0",
            **({"CUDA_VISIBLE_DEVICES": "-1"} if device == "cpu" else {}),  # or PyTorch's optimizers keep asking it
        }
        self.replies, self.log = os.fdopen(reading), tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            [*ENGINES.get(engine, [sys.executable]), ROOT / program],
            stdin=subprocess.PIPE,
            stdout=self.log,
            stderr=self.log,
            pass_fds=[writing],
            bufsize=0,
            cwd=ROOT,
            env=os.environ | settings | thread_limits(threads),
        )
        os.close(writing)
        if engine == "JAX" and hasattr(os, "sched_setaffinity"):  # XLA makes a thread for each core that it may use
            os.sched_setaffinity(self.process.pid, sorted(os.sched_getaffinity(0))[:threads])

    def ask(self, request, patience=300, **arguments):
        self.process.send_signal(signal.SIGCONT)
        with suppress(BrokenPipeError):
            self.process.stdin.write(json.dumps([request, arguments]).encode() + b"\n")
        if not select.select([self.replies], [], [], patience)[0]:
            self.process.kill()
            self.process.wait()
            raise Failure(f"no answer in {patience} s", self._output())
        line = self.replies.readline()
        if not line:
            status, output = self.process.wait(), self._output()
            raise Failure(f"its process ended with status {status}: {output.rpartition(os.linesep)[2]}", output)
        self.process.send_signal(signal.SIGSTOP)
        reply = json.loads(line)
        if "error" in reply:
            raise Failure(reply["error"], reply["details"])
        return reply["answer"]

    @property
    def is_alive(self):
        return self.process.poll() is None

    def _output(self):
        self.log.seek(0)
        return self.log.read()[-4000:].decode(errors="replace").strip()

    def close(self):
        self.process.kill()
        self.process.wait()
        for file in (self.process.stdin, self.replies, self.log):
            file.close()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()
