"""`minigrad bench`: a program's time for a step, on each device and under each engine, each in a process of its own."""

import json
import math
import os
import signal
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

FEWEST_STEPS = 4
PLACES = {"cpu": "CPU", "cuda": "GPU"}


class Timing(NamedTuple):
    engine: str
    device: str
    unit: str
    steps: int
    quartiles: list[float]  # of the seconds for a step
    losses: list[float]


def _run_child(settings: dict[str, Any], timeout: float) -> dict[str, Any]:
    """What bench_child.py has to tell, or a `problem`."""
    environment = os.environ | {"MPLBACKEND": "Agg"}  # a plot's window would wait for the user
    if settings["device"] == "cpu":
        environment["CUDA_VISIBLE_DEVICES"] = "-1"
    with tempfile.TemporaryDirectory() as folder, open(Path(folder, "errors"), "w+b") as errors:
        report = Path(folder, "report")
        child = subprocess.Popen(
            [sys.executable, "-m", "minigrad.cli.bench_child", json.dumps(settings | {"report": str(report)})],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            env=environment,
            start_new_session=True,
        )
        try:
            status = child.wait(timeout)
        except subprocess.TimeoutExpired:
            return {"problem": f"it had not trained enough after {timeout:g} s. --timeout gives it longer"}
        finally:
            with suppress(ProcessLookupError, PermissionError):  # the group has its loader's workers too
                os.killpg(child.pid, signal.SIGKILL) if hasattr(os, "killpg") else child.kill()
            child.wait()
        if status or not report.exists():
            errors.seek(0)
            lines = errors.read().decode(errors="replace").splitlines()[-12:]
            return {"problem": "\n    ".join([f"the program failed, with status {status}", *lines])}
        return json.loads(report.read_text())


def _quartiles(marks: list[tuple[int, float]]) -> list[float]:
    """From the times at which so many steps were done. The first half of the steps is the warm-up."""
    later = [(count, time) for count, time in marks if count >= marks[-1][0] // 2]
    times = [(end - start) / (last - first) for (first, start), (last, end) in pairwise(later)]
    return statistics.quantiles(times, n=4, method="inclusive")


def _timing(engine: str, device: str, found: dict[str, Any]) -> Timing | str:
    """A run's timing, or why it has none."""
    if "problem" in found:
        return found["problem"]
    if not found["marks"]:
        return "the program ended without calling backward() or an optimizer's step(), so there is nothing to time"
    if (steps := found["steps"]) < FEWEST_STEPS:
        return f"the program ended after {found['unit']} {steps}, and timing needs {FEWEST_STEPS}. Let it train longer"
    if device == "cuda" and found["device"] == "cpu":
        return (
            "the program stayed on the CPU. Move the model and each batch with .to(device), "
            'where device = "cuda" if torch.cuda.is_available() else "cpu"'
        )
    return Timing(engine, found["device"], found["unit"], steps, _quartiles(found["marks"]), found["losses"])


def _duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    value = seconds * scale
    return f"{value:.{(value < 100) + (value < 10)}f} {unit}"


def _name(engine: str, device: str) -> str:
    return f"{engine} on the {PLACES.get(device, device)}"


def _table(timings: list[Timing]) -> str:
    base = next((each for each in timings if each.engine == "PyTorch"), timings[0])
    rows = [["engine", "device", "median", "middle half", "speed-up", "timed"]]
    for each in timings:
        low, median, high = map(_duration, each.quartiles)
        speed_up, counted = f"{base.quartiles[1] / each.quartiles[1]:.2f}x", f"per {each.unit}, of {each.steps:,}"
        rows.append([each.engine, each.device, median, f"{low} to {high}", speed_up, counted])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _about_losses(timings: list[Timing]) -> str:
    timings = [each for each in timings if each.losses]
    if len(timings) < 2:
        return ""
    together = list(zip(*[each.losses for each in timings], strict=False))
    for i, losses in enumerate(together, 1):
        if not all(math.isclose(loss, losses[0], rel_tol=1e-3, abs_tol=1e-6) for loss in losses):
            names = [_name(each.engine, each.device) for each in timings]
            listed = ", ".join(f"{loss:.6g} with {name}" for name, loss in zip(names, losses, strict=True))
            return (
                f"The losses differ at backward pass {i}: {listed}. "
                "An unseeded source of randomness, or random numbers drawn on a GPU, would explain that."
            )
    return f"The runs agree on the loss up to backward pass {len(together)}, where it is {together[-1][0]:.4g}."


def bench(program: str, args: Sequence[str], steps: int, seconds: float, timeout: float) -> int:
    """Exit with 0 if minigrad was timed, and with 1 if it was not."""
    try:
        Path(program).open("rb").close()
    except OSError as error:
        print(f"minigrad bench: can't open file '{program}': {error.strerror}", file=sys.stderr)
        return 2
    if program.endswith(".ipynb"):
        print(f"minigrad bench: {program} is a notebook. Export it as a script.", file=sys.stderr)
        return 2
    settings = {"program": program, "args": list(args), "steps": max(steps, FEWEST_STEPS), "seconds": seconds}
    timings: list[Timing] = []
    problems: dict[str, list[str]] = {}  # who had each
    for engine in ("minigrad", "PyTorch"):
        if engine == "PyTorch" and find_spec("torch") is None:
            problems["it is not installed"] = [engine]
            continue
        for device in PLACES:
            print(f"Trying {_name(engine, device)}...", file=sys.stderr, flush=True)
            result = _timing(engine, device, _run_child(settings | {"engine": engine, "device": device}, timeout))
            if isinstance(result, Timing):
                timings.append(result)
            else:
                problems.setdefault(result, []).append(_name(engine, device))
    notes = [_about_losses(timings), *(f"Not timed, {' and '.join(who)}: {why}" for why, who in problems.items())]
    print(*([_table(timings), ""] if timings else []), *filter(None, notes), sep="\n")
    return int(not any(each.engine == "minigrad" for each in timings))
