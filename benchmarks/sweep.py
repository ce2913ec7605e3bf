"""The CPU against the GPU, and minigrad against its peers, over model width and batch size."""

import json
import platform
import re
import time
from contextlib import suppress
from dataclasses import asdict
from importlib import import_module, metadata
from importlib.util import find_spec
from pathlib import Path

from benchmarks import models, report
from benchmarks.contest import DEVICES, TORCH_COMPILE, Contest, Effort, chosen, disagreements
from benchmarks.markdown import progress
from benchmarks.processes import usable_cores

QUICK, FULL = Effort(0.1, 0.025, 3), Effort(0.4, 0.08, 7)
LARGE, LARGE_IF_QUICK = 1e8, 5e6  # multiplications, from which a single thread is not tried
PACKAGES = "numpy", "llvmlite", "cupy-cuda12x", "cupy-cuda13x", "triton"


def hardware():
    processor = platform.processor() or platform.machine()
    with suppress(OSError, IndexError):
        processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    return {"cpu": processor, "cores": usable_cores(), "system": f"{platform.system()} {platform.machine()}"}


def versions():
    found = {"Python": platform.python_version()}
    for package in PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    return found


def cases_on(device, args):
    cases = models.sweep(args.quick) | (models.gpu_only(args.quick) if device == "cuda" else {})
    return {name: model for name, model in cases.items() if re.search(args.only, name)}


def measure(contest, args, results):
    """Yields after each model."""
    for engine, found in contest.engines.items():
        results["versions"][engine] = found["version"]
        results["hardware"] |= {"gpu": found["gpu"]} if "gpu" in found else {}
    results["skipped"] += contest.skipped
    earlier, start = results["failures"], time.perf_counter()
    results["failures"] = earlier + contest.failures
    cases = cases_on(contest.device, args) if contest.contenders else {}
    for i, (name, model) in enumerate(cases.items(), 1):
        progress(f"{DEVICES[contest.device]} {i}/{len(cases)}, after {time.perf_counter() - start:.0f} s: {name}")
        effort = QUICK if args.quick else FULL
        effort = effort._replace(rounds=args.rounds or effort.rounds)
        is_large = model.multiplications > (LARGE_IF_QUICK if args.quick else LARGE)
        records = contest.run(name, asdict(model), effort, is_large, not args.pipelined)
        described = {"kind": model.kind, "layers": model.layers, "width": model.widths[1], "batch": model.batch}
        results["records"] += [described | record for record in records]
        results["failures"] = earlier + contest.failures
        results["crossovers"] = report.crossovers(results["records"])
        results["disagreements"] = [
            text for records in report.grouped(results["records"], "case").values() for text in disagreements(records)
        ]
        yield


def sweep(args):
    """Every contender on the CPU and the GPU, over width and batch, with JSON and charts in --out. The default."""
    contenders = chosen(args.contenders, without=[TORCH_COMPILE] if args.quick else [])
    devices = [device for device in ([args.device] if args.device else DEVICES) if cases_on(device, args)]
    if not devices:
        raise SystemExit(f"--only {args.only!r} matches none of: {'; '.join(models.sweep(args.quick))}")
    try:
        args.out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SystemExit(f"--out {args.out}: {error.strerror}") from None
    results = {"hardware": hardware(), "versions": versions(), "quick": args.quick, "pipelined": args.pipelined}
    results |= {name: [] for name in ("records", "crossovers", "skipped", "failures", "disagreements")}
    results["skipped"] += [f"{TORCH_COMPILE}: too slow to compile for --quick"] if args.quick else []
    written = [args.out / "results.json"]
    for device in devices:
        with Contest(contenders, device, args.threads) as contest:
            for _ in measure(contest, args, results):
                written[0].write_text(json.dumps(results, indent=1))  # so that an interrupted run leaves what it has
    if find_spec("matplotlib"):
        written += import_module("benchmarks.charts").draw(results, args.out)
    else:
        results["skipped"].append("the charts: matplotlib is not installed")
    written[0].write_text(json.dumps(results, indent=1))
    report.show(results)
    print(f"\nWrote {', '.join(map(str, written))}")
    return bool(results["failures"] or results["disagreements"] or not results["records"])
