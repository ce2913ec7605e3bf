"""The tables that time whole programs: those of reference/, an import, and gradcheck."""

import json
import re
import statistics
import sys

from benchmarks.markdown import heading, row
from benchmarks.processes import ENGINES, measure, run

COMMANDS = [
    "wine_regression",
    *[f"iris --model {name}" for name in ("logistic", "sigmoid", "deep")],
    *[f"wine_classifier --model {name}" for name in ("logistic", "11-8-7", "11-15-8-7", "11-5-7", "deep")],
    "digits",
    "beer",
    *[f"moons --model {name}" for name in ("2-1", "2-8-1", "2-16-8-1")],
    "boston_linear",
    "mnist",
    "mnist_cnn",
    "char_gpt",
    "lstm_forecaster",
]


def run_reference(engine, command, *args, threads=None):
    program, *options = command.split()
    return run(engine, f"reference/{program}.py", *options, "--no-plots", *args, threads=threads)


def final_figures(output):
    return re.findall(r"^(?:test|weighted) (\w+) (\S+)$", output, re.MULTILINE)


def programs(args):
    """The reference programs at full length, as whole processes, at each engine's better thread count."""
    heading("program", "minigrad s", "PyTorch s", "speed-up", "minigrad MB", "PyTorch MB", "minigrad", "PyTorch")
    ratios = []
    for command in COMMANDS:
        if re.search(args.only, command):
            runs = [[run_reference(engine, command, threads=n) for engine in ENGINES] for n in args.threads]
            ours, theirs = (min(own, key=lambda finished: finished.seconds) for own in zip(*runs, strict=True))
            ratios.append(theirs.seconds / ours.seconds)
            figures = [", ".join(map(" ".join, final_figures(each.output))) for each in (ours, theirs)]
            memory = f"{ours.peak_megabytes:.0f}", f"{theirs.peak_megabytes:.0f}"
            row(command, f"{ours.seconds:.2f}", f"{theirs.seconds:.2f}", f"{ratios[-1]:.2f}x", *memory, *figures)
    print(f"\ngeometric mean: {statistics.geometric_mean(ratios):.2f}x")


def gradcheck(args):
    """Milliseconds for a call of gradcheck: the median of the rounds, at each engine's better thread count."""
    heading("function", "mode", "minigrad ms", "PyTorch ms", "speed-up")
    found = {(engine, threads): [] for threads in args.threads for engine in ENGINES}
    for _ in range(args.rounds or 3):
        for (engine, threads), results in found.items():
            results.append(json.loads(run(engine, "benchmarks/gradcheck.py", "--threads", threads).output))
    for case in found["minigrad", 1][0]:
        ours, theirs = (
            min(statistics.median(r[case] for r in found[engine, n]) for n in args.threads) for engine in ENGINES
        )
        row(*case.split(" | "), f"{ours:,.2f}", f"{theirs:,.2f}", f"{theirs / ours:.2f}x")


def startup(args):
    """Whole processes that only import the engine."""
    times = [
        [measure([sys.executable, "-c", f"import {name}"]).seconds for name in ("minigrad", "torch")] for _ in range(9)
    ]
    ours, theirs = map(statistics.median, zip(*times, strict=True))
    print(f"\nimport minigrad {ours:.3f} s, import torch {theirs:.3f} s: {ours / theirs:.2f} of the time")


def fixed(args):
    """Test accuracy with and without the tutorials' mistakes, on minigrad: the mean and range over seeds 0 to 4."""
    heading("program", "as published", "with --fixed")
    for command in COMMANDS:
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
    for command in COMMANDS:
        if re.search(args.only, command):
            found = [final_figures(run_reference("minigrad", command, "--seed", seed).output) for seed in range(5)]
            values = [(same[0][0], sorted(float(value) for _, value in same)) for same in zip(*found, strict=True)]
            row(command, ", ".join(f"{name} {each[0]:.3f} to {each[-1]:.3f}" for name, each in values))


def launches(args):
    """How many kernels a step launches on a GPU, counted on the stand-in."""
    print(run("minigrad", "benchmarks/launches.py").output, end="")


def scaling(args):
    """How minigrad's step grows with ten times the rows, layers, parameters or time steps."""
    print(run("minigrad", "benchmarks/scaling.py").output, end="")
