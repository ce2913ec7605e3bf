"""What the records of a sweep say: where the GPU overtakes the CPU, and the tables."""

import math

from benchmarks.contest import BASELINE, COMPILED, CONTENDERS, DEVICES, EAGER, fastest_peer
from benchmarks.markdown import heading, microseconds, row


def grouped(records, field):
    groups = {}
    for record in records:
        groups.setdefault(record[field], []).append(record)
    return groups


def having(records, **fields):
    return [record for record in records if all(record[field] == value for field, value in fields.items())]


def by_contender(records):
    return {record["contender"]: record for record in records}


def curve(records, **fields):
    """The sweep's time at each width."""
    return dict(sorted((each["width"], each["microseconds"]) for each in having(records, kind="sweep", **fields)))


def crossover(cpu, gpu):
    """Where the GPU takes the lead for good, given two curves: a point on the straight lines of a log-log chart.

    If that is outside the widths that were measured, there is no point.
    """
    widths = sorted(cpu.keys() & gpu.keys())
    behind = [i for i, width in enumerate(widths) if gpu[width] >= cpu[width]]
    if not behind or behind[-1] == len(widths) - 1:
        return {"gpu_leads": "never" if behind else "always"}
    left, right = widths[behind[-1] : behind[-1] + 2]
    lag, lead = math.log(gpu[left] / cpu[left]), math.log(cpu[right] / gpu[right])
    share = lag / (lag + lead)
    point = {"width": left * (right / left) ** share, "microseconds": cpu[left] * (cpu[right] / cpu[left]) ** share}
    return {"gpu_leads": "from"} | point


def crossovers(records):
    found = []
    for batch in sorted(grouped(having(records, kind="sweep"), "batch")):
        for name in grouped(records, "contender"):
            cpu, gpu = (curve(records, batch=batch, contender=name, device=device) for device in DEVICES)
            if cpu.keys() & gpu.keys():
                found.append({"batch": batch, "contender": name} | crossover(cpu, gpu))
    return found


def in_words(point):
    if point["gpu_leads"] == "from":
        return f"from width {point['width']:.0f}"
    return "at every width" if point["gpu_leads"] == "always" else "not by the largest width"


def with_spread(record):
    low, high = record["quartiles"]
    return f"{microseconds(record['microseconds'])} ±{(high - low) / 2 / record['microseconds']:.0%}"


def speed_up(ours, theirs):
    return f"{theirs['microseconds'] / ours['microseconds']:.2f}x" if ours and theirs else ""


def table(title, records, cell, ratios=False):
    """A row for each model, and a column for each contender."""
    names = [each.name for each in CONTENDERS if having(records, contender=each.name)]
    if not names:
        return
    print(f"\n{title}")
    heading("model", *names, *["eager over PyTorch", "compiled over PyTorch", "compiled over the fastest"] * ratios)
    for case, group in grouped(records, "case").items():
        found = by_contender(group)
        eager, compiled, baseline, peer = *map(found.get, (EAGER, COMPILED, BASELINE)), fastest_peer(found)
        over_peer = f"{speed_up(compiled, peer)}, {peer['contender']}" if compiled and peer else ""
        speed_ups = [speed_up(eager, baseline), speed_up(compiled, baseline), over_peer]
        row(case, *[cell(found[name]) if name in found else "" for name in names], *speed_ups * ratios)


def times(records, place):
    table(f"{place}: microseconds for a step, ± half the interquartile range", records, with_spread, ratios=True)
    title = f"{place}: seconds that the first steps spend on compiling and setting up, not counted above"
    table(title, records, lambda record: f"{record['start_up_seconds']:.2f}")
    title = f"{place}: microseconds to copy a batch to it, not counted above"
    moved = [record for record in records if "transfer_microseconds" in record]
    table(title, moved, lambda record: microseconds(record["transfer_microseconds"]))


def remarks(results):
    records = results["records"]
    lines = [f"Skipped {text}" for text in results["skipped"]]
    lines += [f"{each['case']}, {DEVICES[each['device']]}: {text}" for each in records for text in each["notices"]]
    lines += [failure["text"] for failure in results["failures"]] + results["disagreements"]
    if not results["disagreements"] and any(len(group) > 1 for group in grouped(records, "case").values()):
        lines.append("The contenders computed the same losses.")
    print("", *lines, sep="\n")


def show(results):
    machine = results["hardware"]
    print(f"\n{machine['cpu']}, {machine['cores']} cores; {machine.get('gpu', 'no GPU')}")
    print(", ".join(f"{name} {version}" for name, version in results["versions"].items()))
    for device, records in grouped(results["records"], "device").items():
        times(records, DEVICES[device])
    if results["crossovers"]:
        heading("contender", "batch", "the GPU is faster")
        for point in results["crossovers"]:
            row(point["contender"], point["batch"], in_words(point))
    remarks(results)
