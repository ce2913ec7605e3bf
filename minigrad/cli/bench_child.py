"""The process in which `minigrad bench` runs a program: it counts the steps, and stops when it has seen enough.

An observer would make compiled steps run eagerly, and PyTorch has none. So this wraps `backward` and `step`, which
both engines have. PyTorch is imported by the program, not here.
"""

import json
import os
import random
import runpy
import sys
import time
from collections.abc import Callable
from functools import wraps
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

import minigrad
from minigrad.cli.run import run
from minigrad.jit.compiled import Compiled

STEP, BACKWARD = "optimizer step", "backward pass"
EARLY_LOSSES = 5  # later, rounding drives even right engines apart
COMPILING_STEPS = 3  # their time does not count towards the limit


class Clock:
    """When so many steps were done. Waiting for a GPU changes its speed, so the marks get rarer as steps go by."""

    def __init__(self) -> None:
        self.count, self.due = 0, 1
        self.marks: list[tuple[int, float]] = []

    def mark(self) -> None:
        self.marks.append((self.count, time.perf_counter()))
        self.due += max(1, self.count // 32 * 2)  # even, for programs in which two optimizers take turns

    def has_enough(self, steps: int, seconds: float) -> bool:
        self.due = min(self.due, steps)
        is_late = self.count >= 2 * COMPILING_STEPS and self.marks[-1][1] - self.marks[COMPILING_STEPS][1] > seconds
        return is_late or self.count >= steps


class Probe:
    def __init__(self, settings: dict[str, Any]) -> None:
        self.settings, self.pid = settings, os.getpid()
        self.clocks = {STEP: Clock(), BACKWARD: Clock()}
        self.losses: list[float] = []
        self.device, self.has_optimizer = "cpu", False
        self.engine: Any = None
        self.deferred: list[tuple[str, Any]] | None = None  # the events of the compiled call that is under way

    def write(self, report: dict[str, Any]) -> None:
        Path(self.settings["report"]).write_text(json.dumps(report))

    def report(self) -> dict[str, Any]:
        unit = STEP if self.clocks[STEP].count else BACKWARD
        clock = self.clocks[unit]
        return {"unit": unit, "steps": clock.count, "marks": clock.marks, "device": self.device, "losses": self.losses}

    def stop(self, report: dict[str, Any]) -> NoReturn:
        """An exception could be caught, or make the program save a half-trained model over a good one."""
        self.write(report)
        os._exit(0)

    def attach(self, engine: Any) -> None:
        if self.settings["device"] == "cpu":
            engine.cuda.is_available = lambda: False
        elif not engine.cuda.is_available():
            self.stop({"problem": "no GPU is available"})
        self.engine = engine
        for seed in (engine.manual_seed, np.random.seed, random.seed):  # for a program that sets none itself
            seed(0)
        self.watch(engine, self.happened if engine is minigrad else engine.compiler.disable(self.happened))

    def watch(self, engine: Any, happened: Callable[[str, Any], None]) -> None:
        backward, initialise, watched = engine.Tensor.backward, engine.optim.Optimizer.__init__, set[type]()

        @wraps(backward)
        def counted_backward(loss: Any, *args: Any, **kwargs: Any) -> None:
            backward(loss, *args, **kwargs)
            happened(BACKWARD, loss)

        @wraps(initialise)
        def watched_initialise(optimizer: Any, *args: Any, **kwargs: Any) -> None:
            initialise(optimizer, *args, **kwargs)
            self.has_optimizer, kind = True, type(optimizer)
            if kind not in watched:
                watched.add(kind)
                kind.step = _counting(kind, happened)

        engine.Tensor.backward, engine.optim.Optimizer.__init__ = counted_backward, watched_initialise

    def watch_compiled(self) -> None:
        """A replay runs no Python, so it is taken to do what the function's last eager call did."""
        call = Compiled.__call__

        def counted_call(function: Any, *args: Any, **kwargs: Any) -> Any:
            if self.deferred is not None:
                return call(function, *args, **kwargs)
            events = self.deferred = []
            try:
                result = call(function, *args, **kwargs)
            finally:
                self.deferred = None
            if events:
                replayed[id(function)] = function, [(unit, None) for unit, _ in events]
            for unit, source in events or replayed.get(id(function), (None, ()))[1]:
                self.happened(unit, source)
            return result

        replayed: dict[int, tuple[Any, Any]] = {}
        Compiled.__call__ = counted_call  # type: ignore[method-assign, assignment]

    def happened(self, unit: str, source: Any) -> None:
        """`source` is the loss or the optimizer, or None in a replay."""
        if self.deferred is not None:  # reading a value now would keep the function from being compiled
            self.deferred.append((unit, source))
            return
        clock = self.clocks[unit]
        clock.count += 1
        if clock.count < clock.due or os.getpid() != self.pid:
            return
        if source is not None:
            self.look_at(unit, source, clock.count)
        if unit == BACKWARD and self.clocks[STEP].count:
            clock.due = clock.count + 1 if clock.count < EARLY_LOSSES else sys.maxsize
            return
        if self.device != "cpu":
            getattr(self.engine, self.device).synchronize()
        clock.mark()
        may_stop = unit == STEP or not self.has_optimizer
        if may_stop and clock.has_enough(self.settings["steps"], self.settings["seconds"]):
            self.stop(self.report())

    def look_at(self, unit: str, source: Any, count: int) -> None:
        if unit == STEP:
            self.device = next((p.device.type for group in source.param_groups for p in group["params"]), self.device)
        elif not self.clocks[STEP].count:
            self.device = source.device.type
        if unit == BACKWARD and count == len(self.losses) + 1 <= EARLY_LOSSES and source.numel() == 1:
            self.losses.append(source.item())


def _counting(kind: Any, happened: Callable[[str, Any], None]) -> Callable[..., Any]:
    step = kind.step

    @wraps(step)
    def counted_step(optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        result = step(optimizer, *args, **kwargs)
        if type(optimizer) is kind:  # and not a subclass, calling super().step()
            happened(STEP, optimizer)
        return result

    return counted_step


class _AfterImport:
    """Calls back when the program has imported PyTorch."""

    def __init__(self, callback: Callable[[Any], None]) -> None:
        self.callback = callback

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec: Any = PathFinder.find_spec(name) if name == "torch" else None
        if spec is not None:
            execute = spec.loader.exec_module
            spec.loader.exec_module = lambda module: (execute(module), self.callback(module))
        return spec


def _run_on_pytorch(probe: Probe, program: str, args: list[str]) -> int:
    probe.watch(minigrad, lambda *_: probe.stop({"problem": "the program imports minigrad by its own name"}))
    sys.meta_path.insert(0, _AfterImport(probe.attach))
    sys.argv, sys.path[0] = [program, *args], str(Path(program).resolve().parent)
    runpy.run_path(str(Path(program).absolute()), run_name="__main__")
    return 0


def main(settings: dict[str, Any]) -> int:
    probe = Probe(settings)
    try:
        if settings["engine"] == "minigrad":
            probe.attach(minigrad)
            probe.watch_compiled()
            return run(settings["program"], settings["args"])
        return _run_on_pytorch(probe, settings["program"], settings["args"])
    finally:
        probe.write(probe.report())


if __name__ == "__main__":
    sys.exit(main(json.loads(sys.argv[1])))
