"""Who takes part, and how they take turns at one model."""

import math
import re
import statistics
from importlib.util import find_spec
from typing import NamedTuple

from benchmarks.markdown import progress
from benchmarks.processes import LIBRARIES, Failure, Worker

EAGER, COMPILED, BASELINE, FUSED = "minigrad", "minigrad compiled", "PyTorch", "PyTorch fused"
TORCH_COMPILE, GRAPHS, JAX = "torch.compile", "PyTorch CUDA graph", "jax.jit"
DEVICES = {"cpu": "CPU", "cuda": "GPU"}
MOST_FAILURES = 3  # in a row, after which a contender is left out
LOSS_TOLERANCE = 1e-3


class Contender(NamedTuple):
    name: str
    engine: str
    ways: dict  # for each device that it runs on


CONTENDERS = [
    Contender(EAGER, "minigrad", dict.fromkeys(DEVICES, "eager")),
    Contender(COMPILED, "minigrad", dict.fromkeys(DEVICES, "compile")),
    Contender(BASELINE, "PyTorch", dict.fromkeys(DEVICES, "eager")),
    Contender(FUSED, "PyTorch", dict.fromkeys(DEVICES, "fused")),
    Contender(GRAPHS, "PyTorch", {"cuda": "graph"}),
    Contender(TORCH_COMPILE, "PyTorch", {"cpu": "compile-loss", "cuda": "compile-loss-graph"}),
    Contender(JAX, "JAX", dict.fromkeys(DEVICES, "jit")),
]


class Effort(NamedTuple):
    warm_up_seconds: float
    slice_seconds: float
    rounds: int


def step_worker(engine, threads, device="cpu"):
    return Worker(engine, f"benchmarks/{'jax' if engine == 'JAX' else 'training'}_step.py", threads, device)


def chosen(pattern, without=()):
    found = [each for each in CONTENDERS if re.search(pattern, each.name) and each.name not in without]
    if not found:
        names = ", ".join(each.name for each in CONTENDERS if each.name not in without)
        raise SystemExit(f"--contenders {pattern!r} matches none of: {names}")
    return found


def summary(times):
    low, median, high = statistics.quantiles(times, n=4, method="inclusive") if len(times) > 1 else times * 3
    return {"microseconds": median, "quartiles": [low, high], "samples": times}


def fastest_peer(records):
    """Of the records of one model on one device, by contender."""
    peers = [record for name, record in records.items() if name not in (EAGER, COMPILED)]
    return min(peers, key=lambda record: record["microseconds"], default=None)


def disagreements(records):
    """Who did not compute the first losses of PyTorch, or else of the first contender."""
    standard = next((each for each in records if each["contender"] == BASELINE), records[0] if records else None)
    return [
        f"{record['case']}: {record['contender']} on the {DEVICES[record['device']]} computed the losses "
        f"{record['losses']}, and {standard['contender']} on the {DEVICES[standard['device']]} {standard['losses']}"
        for record in records
        if not all(
            math.isclose(*pair, rel_tol=LOSS_TOLERANCE)
            for pair in zip(record["losses"], standard["losses"], strict=True)
        )
    ]


class Contest:
    """The contenders on one device, with a process for each count of threads. What goes wrong is noted, not raised."""

    def __init__(self, contenders, device, thread_counts):
        self.device, self.thread_counts = device, thread_counts if device == "cpu" else thread_counts[-1:]
        self.contenders = [each for each in contenders if device in each.ways]
        self.workers, self.engines, self.skipped, self.failures = {}, {}, [], []
        self.failures_in_a_row = dict.fromkeys([each.name for each in contenders], 0)

    def __enter__(self):
        try:
            self._start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        for worker in self.workers.values():
            worker.close()

    def _start(self):
        for engine in dict.fromkeys(each.engine for each in self.contenders):
            if engine != "minigrad" and find_spec(LIBRARIES[engine]) is None:
                self._skip(engine, f"{engine} is not installed")
        scouts = {each.engine: each for each in reversed(self.contenders)}
        for engine, worker in [(engine, self._worker(each, self.thread_counts[-1])) for engine, each in scouts.items()]:
            try:
                if found := worker.ask("describe", device=self.device):
                    self.engines[engine] = found
                else:
                    self._skip(engine, f"{engine} finds no GPU")
            except Failure as failure:
                self._fail(scouts[engine], self.thread_counts[-1], "starting", failure)
                self._skip(engine, f"{engine} failed to start")
        for contender in self.contenders:
            for threads in self.thread_counts if contender.name != TORCH_COMPILE else ():
                self._worker(contender, threads)
        for (name, threads), worker in list(self.workers.items()):  # nobody is timed while another still imports
            try:
                worker.ask("describe", device=self.device)
            except Failure:
                self.workers.pop((name, threads)).close()  # its first model will start it again, and tell

    def _skip(self, engine, reason):
        names = [each.name for each in self.contenders if each.engine == engine]
        self.contenders = [each for each in self.contenders if each.engine != engine]
        self.skipped.append(f"{', '.join(names)} on the {DEVICES[self.device]}: {reason}")
        progress(f"skipping {self.skipped[-1]}")
        for key in [key for key in self.workers if key[0] in names]:
            self.workers.pop(key).close()

    def _worker(self, contender, threads):
        if (contender.name, threads) not in self.workers:
            self.workers[contender.name, threads] = step_worker(contender.engine, threads, self.device)
        return self.workers[contender.name, threads]

    def _fail(self, contender, threads, case, failure):
        """The process is ended, because an error on a GPU spoils all that follows it."""
        self.workers.pop((contender.name, threads)).close()
        self.failures_in_a_row[contender.name] += 1
        text = f"{case}: {contender.name} on the {DEVICES[self.device]} failed: {failure}"
        if self.failures_in_a_row[contender.name] == MOST_FAILURES:
            text += "; it is left out from here on"
        self.failures.append({"text": text, "details": failure.details})
        progress(text)

    def _ask(self, contender, count, case, request, **arguments):
        try:
            return self._worker(contender, count).ask(request, **arguments)
        except Failure as failure:
            self._fail(contender, count, case, failure)
            return None

    def run(self, case, model, effort, is_large=False, reads_every_loss=True, with_memory=False):
        """A record for each contender that finished, at its better count of threads."""
        counts, ready = self.thread_counts[-1:] if is_large else self.thread_counts, {}
        settings = {"model": model, "device": self.device, "reads_every_loss": reads_every_loss}
        for contender in self.contenders:
            fused = {threads: found["estimate"] for (name, threads), found in ready.items() if name == FUSED}
            # torch.compile takes seconds for each count, so it gets the one that suits PyTorch.
            for threads in (
                [min(fused, key=fused.get, default=counts[-1])] if contender.name == TORCH_COMPILE else counts
            ):
                if self.failures_in_a_row[contender.name] >= MOST_FAILURES:
                    break
                own = {"way": contender.ways[self.device], "threads": threads, "seconds": effort.warm_up_seconds}
                if found := self._ask(contender, threads, case, "prepare", **settings, **own):
                    ready[contender.name, threads] = found | {"samples": []}
        by_name = {each.name: each for each in self.contenders}
        for _ in range(effort.rounds):
            for name, threads in list(ready):
                if times := self._ask(by_name[name], threads, case, "time", seconds=effort.slice_seconds):
                    ready[name, threads]["samples"] += times
                else:
                    del ready[name, threads]
        best = {}
        for (name, threads), found in ready.items():
            self.failures_in_a_row[name] = 0
            record = {"case": case, "device": self.device, "contender": name, "threads": threads}
            record |= found | summary(found["samples"])
            if with_memory:
                record |= self._ask(by_name[name], threads, case, "memory") or {}
            best[name] = min(best.get(name, record), record, key=lambda each: each["microseconds"])
        return list(best.values())
