"""`python -m benchmarks`: measure, and print the tables of docs/ as Markdown."""

import argparse
import json
import math
import operator
import re
import statistics
import sys

from benchmarks.models import COMPILED, MODELS
from benchmarks.processes import ENGINES, THREAD_COUNTS, measure, run

STEP = "benchmarks/training_step.py"
NETWORKS = [
    "wine_regression",
    *[f"iris --model {name}" for name in ("logistic", "sigmoid", "deep")],
    *[f"wine_classifier --model {name}" for name in ("logistic", "11-8-7", "11-15-8-7", "11-5-7", "deep")],
    "digits",
    "beer",
    *[f"moons --model {name}" for name in ("2-1", "2-8-1", "2-16-8-1")],
    "boston_linear",
    "mnist",
]


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def run_reference(engine, command, *args, threads=None):
    program, *options = command.split()
    return run(engine, f"reference/{program}.py", *options, "--no-plots", *args, threads=threads)


def final_figures(output):
    return re.findall(r"^(?:test|weighted) (\w+) (\S+)$", output, re.MULTILINE)


def steps(args):
    """Microseconds for a training step: the median of the rounds, at each engine's better thread count."""
    heading("model", "kind", "layers", "batch", "optimizer", "minigrad µs", "PyTorch µs", "speed-up")
    for name, model in MODELS.items():
        if re.search(args.only, name):
            found = {(engine, threads): [] for threads in THREAD_COUNTS for engine in ENGINES}
            for _ in range(args.rounds):
                for (engine, threads), results in found.items():
                    results.append(json.loads(run(engine, STEP, name, "--threads", threads).output))
            losses = [result["loss"] for results in found.values() for result in results]
            if not math.isclose(min(losses), max(losses), rel_tol=1e-2):
                raise SystemExit(f"{name}: the engines did not compute the same loss: {losses}")
            ours, theirs = (
                min(statistics.median(r["microseconds"] for r in found[engine, n]) for n in THREAD_COUNTS)
                for engine in ENGINES
            )
            described = model.kind, "-".join(map(str, model.widths)), model.batch, model.optimizer
            row(name, *described, f"{ours:,.1f}", f"{theirs:,.1f}", f"{theirs / ours:.2f}x")


def best_of(name, ways, rounds):
    """For each way, the result with the median time, at its better thread count."""
    found = {(label, threads): [] for threads in THREAD_COUNTS for label in ways}
    for _ in range(rounds):
        for (label, threads), results in found.items():
            engine, way = ways[label]
            program = ("PyTorch", "benchmarks/jax_step.py") if engine == "JAX" else (engine, STEP)
            results.append(json.loads(run(*program, name, "--threads", threads, "--way", way).output))
    by_time = operator.itemgetter("microseconds")
    middles = {key: sorted(results, key=by_time)[(len(results) - 1) // 2] for key, results in found.items()}
    return {label: min((middles[label, threads] for threads in THREAD_COUNTS), key=by_time) for label in ways}


def compiled(args):
    """minigrad.compile against each peer's ways to run a step. It needs JAX, and a C++ compiler for torch.compile."""
    peers = {
        "PyTorch": ("PyTorch", "eager"),
        "fused": ("PyTorch", "fused"),
        "torch.compile, step": ("PyTorch", "compile"),
        "torch.compile, loss": ("PyTorch", "compile-loss"),
        "jax.jit": ("JAX", "jit"),
    }
    own = {"compiled": ("minigrad", "compile"), "eager": ("minigrad", "eager"), "products": ("minigrad", "products")}
    heading("layers", "batch", "compiled", *peers, "speed-up", "scan", "products", "slowest call, s", "pays after")
    for name, model in COMPILED.items():
        if re.search(args.only, name):
            scan = {"scan": ("JAX", "scan")} if max(model.widths) < 100 else {}
            found = best_of(name, own | peers | scan, args.rounds)
            if not math.isclose(found["compiled"]["loss"], found["PyTorch"]["loss"], rel_tol=1e-2):
                raise SystemExit(f"{name}: the engines did not compute the same loss")
            times = {label: result["microseconds"] for label, result in found.items()}
            cells = {label: f"{time:,.{int(time < 1000)}f}" for label, time in times.items()}
            speed_up = min(map(times.get, peers)) / times["compiled"]
            steps = (found["compiled"]["start_up"] - found["eager"]["start_up"]) / (times["eager"] - times["compiled"])
            row(
                *("-".join(map(str, model.widths)), model.batch, *map(cells.get, ("compiled", *peers))),
                *(f"{speed_up:.2f}x", cells.get("scan", ""), cells["products"]),
                *(f"{found['compiled']['slowest'] / 1e6:.2f}", f"{steps:,.0f}"),
            )


def inference(args):
    """Microseconds to run a model under no_grad and read its best score, for one row and for a batch."""
    heading("layers", "rows", "compiled", "eager", "PyTorch", "torch.compile", "jax.jit", "speed-up")
    for name in ("plain MLP", "784-128-64-10"):
        for way in ("predict-row", "predict"):
            ways = [
                (engine, how + way) for engine, how in (("minigrad", "compile-"), ("minigrad", ""), ("PyTorch", ""))
            ]
            ways += [("PyTorch", "compile-" + way), ("JAX", way)]
            times = [each["microseconds"] for each in best_of(name, dict(enumerate(ways)), args.rounds).values()]
            described = "-".join(map(str, COMPILED[name].widths)), 1 if "row" in way else COMPILED[name].batch
            row(*described, *(f"{time:.1f}" for time in times), f"{min(times[2:]) / times[0]:.2f}x")


def programs(args):
    """The reference programs at full length, as whole processes, at each engine's better thread count."""
    heading("program", "minigrad s", "PyTorch s", "speed-up", "minigrad MB", "PyTorch MB", "minigrad", "PyTorch")
    ratios = []
    for command in NETWORKS:
        if re.search(args.only, command):
            runs = [[run_reference(engine, command, threads=n) for engine in ENGINES] for n in THREAD_COUNTS]
            ours, theirs = (min(own, key=lambda finished: finished.seconds) for own in zip(*runs, strict=True))
            ratios.append(theirs.seconds / ours.seconds)
            figures = [", ".join(map(" ".join, final_figures(each.output))) for each in (ours, theirs)]
            memory = f"{ours.peak_megabytes:.0f}", f"{theirs.peak_megabytes:.0f}"
            row(command, f"{ours.seconds:.2f}", f"{theirs.seconds:.2f}", f"{ratios[-1]:.2f}x", *memory, *figures)
    print(f"\ngeometric mean: {statistics.geometric_mean(ratios):.2f}x")


def gradcheck(args):
    """Milliseconds for a call of gradcheck: the median of the rounds, at each engine's better thread count."""
    heading("function", "mode", "minigrad ms", "PyTorch ms", "speed-up")
    found = {(engine, threads): [] for threads in THREAD_COUNTS for engine in ENGINES}
    for _ in range(args.rounds):
        for (engine, threads), results in found.items():
            results.append(json.loads(run(engine, "benchmarks/gradcheck.py", "--threads", threads).output))
    for case in found["minigrad", 1][0]:
        ours, theirs = (
            min(statistics.median(r[case] for r in found[engine, n]) for n in THREAD_COUNTS) for engine in ENGINES
        )
        row(case, f"{ours:,.2f}", f"{theirs:,.2f}", f"{theirs / ours:.2f}x")


def startup(args):
    """Whole processes that only import the engine."""
    times = [
        [measure([sys.executable, "-c", f"import {name}"]).seconds for name in ("minigrad", "torch")] for _ in range(9)
    ]
    ours, theirs = map(statistics.median, zip(*times, strict=True))
    print(f"\nimport minigrad {ours:.3f} s, import torch {theirs:.3f} s: {ours / theirs:.2f} of the time")


def endurance(args):
    """Speed and memory over 100,000 steps of minigrad."""
    heading("model", "µs, first 10,000", "µs, last 10,000", "MB after 10,000", "MB after 100,000")
    for name in ("wine deep", "MNIST"):
        first, *_, last = json.loads(run("minigrad", STEP, name, "--threads", 1, "--steps", 100_000).output)
        row(name, f"{first[0]:.1f}", f"{last[0]:.1f}", f"{first[1] / 1024:.1f}", f"{last[1] / 1024:.1f}")


def fixed(args):
    """Test accuracy with and without the tutorials' mistakes, on minigrad: the mean and range over seeds 0 to 4."""
    heading("program", "as published", "with --fixed")
    for command in NETWORKS:
        if re.search(args.only, command) and command.startswith(("iris", "wine_classifier", "digits")):
            cells = []
            for flags in ([], ["--fixed"]):
                outputs = [run_reference("minigrad", command, "--seed", seed, *flags).output for seed in range(5)]
                values = [float(final_figures(output)[0][1]) for output in outputs]
                cells.append(f"{statistics.fmean(values):.3f} ({min(values):.3f} to {max(values):.3f})")
            row(command, *cells)


def seeds(args):
    """The range of each reference program's result over seeds 0 to 4, on minigrad."""
    heading("program", "seeds 0 to 4")
    for command in NETWORKS:
        if re.search(args.only, command):
            found = [final_figures(run_reference("minigrad", command, "--seed", seed).output) for seed in range(5)]
            values = [(same[0][0], sorted(float(value) for _, value in same)) for same in zip(*found, strict=True)]
            row(command, ", ".join(f"{name} {each[0]:.3f} to {each[-1]:.3f}" for name, each in values))


def main():
    parts = {
        part.__name__: part
        for part in (steps, compiled, inference, programs, gradcheck, startup, endurance, seeds, fixed)
    }
    described = "\n".join(f"  {name:<10} {part.__doc__}" for name, part in parts.items())
    parser = argparse.ArgumentParser(
        "python -m benchmarks", epilog=described, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="*", default=["steps", "startup"], help="default: steps startup")
    parser.add_argument("--only", default="", help="a regular expression that chooses models or programs")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    if unknown := set(args.parts) - set(parts):
        parser.error(f"there is no part called {unknown.pop()}; choose from {', '.join(parts)}")
    for name in args.parts:
        parts[name](args)


if __name__ == "__main__":
    main()
