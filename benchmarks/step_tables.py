"""The tables that time a training step of named models."""

import math
import operator
import re
import statistics
from dataclasses import asdict

from benchmarks import report
from benchmarks.contest import DEVICES, JAX, Contest, Effort, chosen, disagreements, step_worker
from benchmarks.markdown import heading, microseconds, progress, row
from benchmarks.models import COMPILED, MODELS, NETWORKS

ROUNDS = 3


def time_once(model, engine, way, threads):
    with step_worker(engine, threads) as worker:
        found = worker.ask("prepare", model=asdict(model), way=way, threads=threads, seconds=1)
        return found | {"microseconds": statistics.median(worker.ask("time", seconds=0.03, slices=15))}


def best_of(model, ways, args):
    """For each way, the result with the median time, at its better thread count. Each round has new processes."""
    found = {(label, threads): [] for threads in args.threads for label in ways}
    for _ in range(args.rounds or ROUNDS):
        for (label, threads), results in found.items():
            results.append(time_once(model, *ways[label], threads))
    by_time = operator.itemgetter("microseconds")
    middles = {key: sorted(results, key=by_time)[(len(results) - 1) // 2] for key, results in found.items()}
    return {label: min((middles[label, threads] for threads in args.threads), key=by_time) for label in ways}


def check_losses(name, ours, theirs):
    if not math.isclose(ours["losses"][-1], theirs["losses"][-1], rel_tol=1e-3):
        raise SystemExit(f"{name}: the engines did not compute the same losses: {ours['losses']}, {theirs['losses']}")


def steps(args):
    """Microseconds for a training step: the median of the rounds, at each engine's better thread count."""
    heading("model", "kind", "layers", "batch", "optimizer", "minigrad µs", "PyTorch µs", "speed-up")
    for name, model in MODELS.items():
        if re.search(args.only, name):
            found = best_of(model, {engine: (engine, "eager") for engine in ("minigrad", "PyTorch")}, args)
            check_losses(name, *found.values())
            ours, theirs = (result["microseconds"] for result in found.values())
            described = model.kind, model.layers, model.batch, model.optimizer
            row(name, *described, f"{ours:,.1f}", f"{theirs:,.1f}", f"{theirs / ours:.2f}x")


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
            found = best_of(model, own | peers | scan, args)
            check_losses(name, found["compiled"], found["PyTorch"])
            times = {label: result["microseconds"] for label, result in found.items()}
            cells = {label: microseconds(time) for label, time in times.items()}
            speed_up = min(map(times.get, peers)) / times["compiled"]
            cost = (found["compiled"]["start_up_seconds"] - found["eager"]["start_up_seconds"]) * 1e6
            row(
                *(model.layers, model.batch, *map(cells.get, ("compiled", *peers))),
                *(f"{speed_up:.2f}x", cells.get("scan", ""), cells["products"]),
                *(f"{found['compiled']['slowest_seconds']:.2f}", f"{cost / (times['eager'] - times['compiled']):,.0f}"),
            )


def inference(args):
    """Microseconds to run a model under no_grad and read its best score, for one row and for a batch."""
    heading("layers", "rows", "compiled", "eager", "PyTorch", "torch.compile", "jax.jit", "speed-up")
    for model in [COMPILED[name] for name in ("plain MLP", "784-128-64-10") if re.search(args.only, name)]:
        for way in ("predict-row", "predict"):
            ways = [
                (engine, how + way) for engine, how in (("minigrad", "compile-"), ("minigrad", ""), ("PyTorch", ""))
            ]
            ways += [("PyTorch", "compile-" + way), ("JAX", way)]
            times = [each["microseconds"] for each in best_of(model, dict(enumerate(ways)), args).values()]
            described = model.layers, 1 if "row" in way else model.batch
            row(*described, *(f"{time:.1f}" for time in times), f"{min(times[2:]) / times[0]:.2f}x")


def endurance(args):
    """Speed and memory over 100,000 steps of minigrad."""
    heading("model", "µs, first 10,000", "µs, last 10,000", "MB after 10,000", "MB after 100,000")
    for name in [name for name in ("wine deep", "MNIST") if re.search(args.only, name)]:
        with step_worker("minigrad", 1) as worker:
            worker.ask("prepare", model=asdict(MODELS[name]), way="eager", threads=1, seconds=1)
            first, *_, last = worker.ask("endure", patience=3600, steps=100_000)
        row(name, f"{first[0]:.1f}", f"{last[0]:.1f}", f"{first[1]:.1f}", f"{last[1]:.1f}")


def networks(args):
    """A small CNN, transformer and LSTM against PyTorch's ways to run them, with peak memory."""
    names, device = [name for name in NETWORKS if re.search(args.only, name, re.IGNORECASE)], args.device or "cpu"
    if not names:
        raise SystemExit(f"--only {args.only!r} matches none of: {', '.join(NETWORKS)}")
    results = {"records": [], "skipped": [], "failures": [], "disagreements": []}
    for name in names:
        progress(name)
        # New processes for each model, since a peak cannot be forgotten.
        with Contest(chosen(args.contenders, without=[JAX]), device, args.threads) as contest:
            effort = Effort(2, 0.15, args.rounds or 7)
            records = contest.run(name, name, effort, reads_every_loss=not args.pipelined, with_memory=True)
        results["records"] += records
        results["skipped"] = contest.skipped
        results["failures"] += contest.failures
        results["disagreements"] += disagreements(records)
    report.times(results["records"], DEVICES[device])
    part = "that the steps add to it" if device == "cpu" else "of the tensors on the GPU"
    report.table(
        f"Peak megabytes: of the process, and {part}",
        [record for record in results["records"] if "step_megabytes" in record],
        lambda record: f"{record['process_megabytes']:.0f}, {record['step_megabytes']:.0f}",
    )
    report.remarks(results)
    return bool(results["failures"] or results["disagreements"] or not results["records"])
