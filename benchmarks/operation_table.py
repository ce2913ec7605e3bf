"""Every operation against PyTorch, the worst first."""

import argparse
import statistics
from contextlib import closing
from importlib.util import find_spec
from typing import NamedTuple

from benchmarks import operation_cases
from benchmarks.markdown import heading, microseconds, progress, row
from benchmarks.processes import ENGINES, Failure, Worker
from benchmarks.report import grouped

WARM_UP_SECONDS, SLICE_SECONDS, ROUNDS = {"small": 0.04, "large": 0.01}, 0.003, 3
SLOW = 50_000  # microseconds, from which one round is enough
WORDS = {
    "size": ("large", "small"),
    "layout": ("contiguous", "transposed", "strided"),
    "dtype": ("float32", "float64"),
    "mode": ("eager", "compiled"),
}


class Variant(NamedTuple):
    size: str
    layout: str
    dtype: str
    mode: str

    def __str__(self):
        return ",".join(word for word, known in zip(self, WORDS.values(), strict=True) if word != known[0]) or "large"


def variant(text):
    """each is words joined by commas, such as small,compiled: large or small; contiguous,
    transposed or strided; float32 or float64; eager or compiled. The first is the default"""
    words = text.split(",")
    chosen = [next((word for word in words if word in known), known[0]) for known in WORDS.values()]
    if unknown := set(words) - set(chosen):
        choices = "; ".join(" or ".join(known) for known in WORDS.values())
        raise argparse.ArgumentTypeError(f"{unknown.pop()!r} does not fit. Take at most one of each: {choices}")
    return Variant(*chosen)


VARIANTS = [variant(text) for text in ("large", "small", "transposed", "float64", "compiled")]


class Pair:
    """A worker for each engine. One that dies or hangs is started again."""

    def __init__(self, threads):
        self.threads, self.workers = threads, {}
        for engine in ENGINES:
            self._start(engine)

    def _start(self, engine):
        self.workers[engine] = Worker(engine, "benchmarks/operation_call.py", self.threads)

    def ask(self, engine, request, **arguments):
        try:
            return self.workers[engine].ask(request, patience=60, **arguments)
        except Failure as failure:
            if not self.workers[engine].is_alive:
                self.workers[engine].close()
                self._start(engine)
            raise Failure(f"{engine}: {failure}") from None

    def time(self, case, variant, rounds):
        settings = {"case": case, "dtype": variant.dtype, "layout": variant.layout}
        found = {engine: [] for engine in ENGINES}
        for engine in reversed(ENGINES):
            compiles = engine == "minigrad" and variant.mode == "compiled"
            ready = self.ask(engine, "prepare", **settings, compiles=compiles, seconds=WARM_UP_SECONDS[variant.size])
        for _ in range(rounds or (1 if ready["estimate"] > SLOW else ROUNDS)):
            for engine, times in found.items():
                times += self.ask(engine, "time", seconds=SLICE_SECONDS)
        ours, theirs = map(statistics.median, found.values())
        return {"ours": ours, "theirs": theirs, "ratio": theirs / ours, "ran_eagerly": bool(ready["notices"])}

    def close(self):
        for worker in self.workers.values():
            worker.close()


def choose(pair, args):
    """The cases, at each size; and the rows that cannot be rescaled and have a function that no case has."""
    cases = [each for each in operation_cases.written_out(args.seed) if args.text in name_of(each["large"])]
    seen = set().union(*(operation_cases.features(each["large"]["code"]) for each in cases))
    left_out, taken = [], set()
    for each in operation_cases.rows_in_order(args.text):
        features, key = operation_cases.features(each.code), (each.code, operation_cases.rank_of(each))
        if key in taken or (features <= seen and not args.every_row):
            continue
        try:
            if not operation_cases.rank_of(each):
                raise Failure("nothing to rescale")
            probe = lambda case: pair.ask("PyTorch", "largest_result", case=case)  # noqa: E731
            cases.append(operation_cases.at_each_size(each, args.seed, probe))
            seen |= features
            taken.add(key)
        except Failure:
            left_out.append(each.code)
    return cases, [code for code in left_out if args.every_row or not operation_cases.features(code) <= seen]


def name_of(case):
    return case.get("name", case["code"])


def applies(case, variant):
    """A chore has no inputs to lay out, and nothing to compile; only matrices can be transposed."""
    ranks = [len(shape) for _, shape, _, _ in case["inputs"].values()]
    if not ranks:
        return variant.layout == "contiguous" and variant.mode == "eager"
    return variant.layout != "transposed" or max(ranks) > 1


def show(records, worst):
    """Each operation is listed once, in its worst variant."""
    heading("operation", "inputs", "variant", "minigrad µs", "PyTorch µs", "speed-up")
    ranked = grouped(sorted(records, key=lambda record: record["ratio"]), "name")
    for each, *_ in list(ranked.values())[:worst]:
        how = f"{each['variant']}{', ran eagerly' * each['ran_eagerly']}"
        times = map(microseconds, (each["ours"], each["theirs"]))
        row(f"`{each['name']}`", each["shapes"], how, *times, f"{each['ratio']:.3f}x")
    heading("variant", "operations", "geometric mean", "worst", "under 0.5x", "under 1x")
    for name, group in (grouped(records, "variant") | {"all": records}).items():
        ratios = [record["ratio"] for record in group]
        slow = [sum(ratio < limit for ratio in ratios) for limit in (0.5, 1)]
        row(name, len(ratios), f"{statistics.geometric_mean(ratios):.2f}x", f"{min(ratios):.3f}x", *slow)


def operations(args):
    """Each operation and layer, forward and backward, and optimizers, loading and saving, against eager PyTorch."""
    if find_spec("torch") is None:
        raise SystemExit("operations: PyTorch is not installed, so there is nothing to compare with")
    records, failures = [], {}
    with closing(Pair(args.threads[-1])) as pair:
        cases, left_out = choose(pair, args)
        for i, sizes in enumerate(cases):
            if i % 20 == 0:
                progress(f"{i + 1}/{len(cases)}: {name_of(sizes['large'])}")
            for each in [each for each in args.variants if applies(sizes[each.size], each)]:
                case = sizes[each.size]
                shapes = ", ".join("×".join(map(str, shape)) or "1" for _, shape, _, _ in case["inputs"].values())
                try:
                    found = pair.time(case, each, args.rounds)
                    records.append({"name": name_of(case), "shapes": shapes, "variant": str(each)} | found)
                except Failure as failure:
                    failures.setdefault(name_of(case), []).append((str(each), failure))
    if records:
        show(records, args.worst)
    print(
        f"\nShapes from seed {args.seed}, on {args.threads[-1]} threads."
        if cases
        else f"No operation has {args.text!r}."
    )
    if left_out:
        print(f"{len(left_out)} rows cannot be rescaled: {', '.join(f'`{code}`' for code in dict.fromkeys(left_out))}")
    for name, found in failures.items():
        print(f"`{name}` failed ({'; '.join(dict(found))}) under {found[0][1]}")
    return not records or any(
        str(failure).startswith("minigrad") for found in failures.values() for _, failure in found
    )
