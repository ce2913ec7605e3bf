"""The sweep's two charts. This is the only file that needs matplotlib."""

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, NullLocator

from benchmarks.contest import BASELINE, COMPILED, DEVICES, EAGER, FUSED, GRAPHS, JAX, TORCH_COMPILE
from benchmarks.report import by_contender, curve, grouped, having, in_words

TUNED, TUNINGS = "PyTorch tuned", {FUSED: "fused", TORCH_COMPILE: "compiled", GRAPHS: "CUDA graph"}
COLOURS = {
    COMPILED: "#0b4f9e",
    EAGER: "#58a6e6",
    BASELINE: "#d9541e",
    FUSED: "#f0a35e",
    TORCH_COMPILE: "#b07aa1",
    GRAPHS: "#8c564b",
    JAX: "#8f979e",
    TUNED: "#f0a35e",
}
INK, FAINT = "#22272e", "#e4e7eb"


def duration(microseconds, _=None):
    scale, unit = (1e6, "s") if microseconds >= 1e6 else (1e3, "ms") if microseconds >= 1e3 else (1, "µs")
    return f"{microseconds / scale:g} {unit}"


def place(results, device):
    machine = results["hardware"]
    return machine["gpu"] if device == "cuda" else f"{machine['cpu']}, {machine['cores']} cores"


def tidy(axes):
    axes.set_yscale("log")
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.tick_params(length=0, labelsize=10)
    axes.yaxis.set_minor_locator(NullLocator())
    axes.grid(axis="y", color=FAINT)
    axes.set_axisbelow(True)


def mark_crossovers(axes, points):
    for i, point in enumerate(points):
        colour, text = COLOURS[point["contender"]], f"{point['contender']}: GPU faster {in_words(point)}"
        axes.text(
            0.02,
            0.98 - 0.065 * i,
            text,
            color=colour,
            fontsize=9,
            va="top",
            transform=axes.transAxes,
            backgroundcolor="w",
        )
        if "width" in point:
            axes.plot(point["width"], point["microseconds"], "*", color=colour, mec=INK, ms=17, zorder=5)


def time_chart(results):
    records = having(results["records"], kind="sweep")
    batches, devices = sorted(grouped(records, "batch")), list(grouped(records, "device"))
    names = [name for name in COLOURS if having(records, contender=name)]
    figure = Figure(figsize=(max(9, 4.2 * len(batches)), 5.4), layout="constrained")
    panels = figure.subplots(1, len(batches), sharey=True, squeeze=False)[0]
    for axes, batch in zip(panels, batches, strict=True):
        for name in names:
            style = {"lw": 2.4, "zorder": 3, "ms": 4} if name in (EAGER, COMPILED) else {"lw": 1, "ms": 2}
            for device in devices:
                points = curve(records, batch=batch, contender=name, device=device)
                line = "o-" if device == "cpu" else "o--"
                axes.plot(list(points), list(points.values()), line, color=COLOURS[name], **style)
        tidy(axes)
        axes.set(xscale="log", xlabel="width of the layers", title=f"batch {batch}")
        widths = sorted(grouped(records, "width"))
        axes.set_xticks(widths, map(str, widths))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.yaxis.set_major_formatter(FuncFormatter(duration))
        points = having(results["crossovers"], batch=batch)
        mark_crossovers(axes, [point for point in points if point["contender"] in (EAGER, COMPILED)])
    times = [record["microseconds"] for record in records]
    panels[0].set_ylim(min(times) / 1.5, max(times) * (5 if results["crossovers"] else 1.5))
    keys = [Line2D([], [], color=COLOURS[name], lw=2.4, label=name) for name in names]
    if len(devices) > 1:
        keys += [Line2D([], [], color=INK, ls=style, label=label) for label, style in (("CPU", "-"), ("GPU", "--"))]
        keys.append(Line2D([], [], color="white", marker="*", mec=INK, ms=14, label="the GPU overtakes"))
    figure.legend(handles=keys, loc="outside lower center", ncols=5, frameon=False)
    figure.suptitle("Time for a training step\n" + "; ".join(place(results, device) for device in devices))
    return figure


def speed_ups(records):
    """Over eager PyTorch, for the contenders at one model on one device."""
    times = {name: record["microseconds"] for name, record in by_contender(records).items()}
    if tuned := [times[name] for name in TUNINGS if name in times]:
        times[TUNED] = min(tuned)
    bars = (COMPILED, EAGER, TUNED, JAX) if BASELINE in times else ()
    return {name: times[BASELINE] / times[name] for name in bars if name in times}


def draw_bars(axes, by_width, names):
    for i, name in enumerate(names):
        ratios = {x: found[name] for x, found in enumerate(by_width.values()) if name in found}
        places = [x + (i - (len(names) - 1) / 2) * 0.88 / len(names) for x in ratios]
        heights = [ratio - 1 for ratio in ratios.values()]
        axes.bar(places, heights, 0.82 / len(names), bottom=1, color=COLOURS[name])
        for x, ratio in zip(places, ratios.values(), strict=True) if name in (EAGER, COMPILED) else ():
            text, style = f"{ratio:.{int(ratio < 9.95)}f}", {"weight": "bold", "size": 10} if i == 0 else {"size": 7.5}
            offset = (-3, 2) if i == 0 else (0, 2)  # apart, since the bars are narrower than their labels
            axes.annotate(text, (x, max(ratio, 1)), offset, textcoords="offset points", ha="center", color=INK, **style)
    tidy(axes)
    axes.axhline(1, color=COLOURS[BASELINE], lw=1.4)
    axes.spines["bottom"].set_visible(False)
    axes.set_xticks(range(len(by_width)), map(str, by_width))


def speed_up_chart(results):
    records = having(results["records"], kind="sweep")
    batches, widths = (sorted(grouped(records, field)) for field in ("batch", "width"))
    found = {
        device: {
            batch: {width: speed_ups(having(group, batch=batch, width=width)) for width in widths} for batch in batches
        }
        for device, group in grouped(records, "device").items()
        if any(map(speed_ups, grouped(group, "case").values()))
    }
    if not found:
        return None
    figure = Figure(figsize=(max(9, 3.7 * len(batches)), 1.1 + 2.9 * len(found)), layout="constrained")
    shown = set()
    for part, (device, panels) in zip(figure.subfigures(len(found), squeeze=False).flat, found.items(), strict=True):
        bars = [each for by_width in panels.values() for each in by_width.values()]
        names = [name for name in COLOURS if any(name in each for each in bars)]
        ratios = [ratio for each in bars for ratio in each.values()]
        shown.update(names)
        for axes, batch in zip(part.subplots(1, len(batches), sharey=True, squeeze=False)[0], batches, strict=True):
            draw_bars(axes, panels[batch], names)
            axes.set_xlabel(f"layer width, at batch {batch}", fontsize=10.5)
            axes.set_yticks([0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200])
            axes.yaxis.set_major_formatter(FuncFormatter(lambda ratio, _: f"{ratio:g}×"))
            axes.set_ylim(min(1, *ratios) / 1.1, max(1.5, *ratios) * 1.4)
        part.suptitle(f"{DEVICES[device]}: {place(results, device)}", fontsize=10.5, color="#57606a")
    labels = {
        TUNED: "PyTorch tuned: " + ", ".join(how for name, how in TUNINGS.items() if having(records, contender=name))
    }
    keys = [Line2D([], [], color=COLOURS[n], lw=8, label=labels.get(n, n)) for n in COLOURS if n in shown]
    keys.append(Line2D([], [], color=COLOURS[BASELINE], lw=1.4, label="PyTorch"))
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False, columnspacing=1.4)
    figure.suptitle("A training step: how many times faster than PyTorch", fontsize=14, weight="bold", color=INK)
    return figure


def draw(results, folder):
    """Write the charts that the records allow, and return their paths."""
    written = []
    for name, chart in (("time.png", time_chart), ("speed-up.png", speed_up_chart)):
        if having(results["records"], kind="sweep") and (figure := chart(results)):
            figure.savefig(folder / name, dpi=130)
            written.append(folder / name)
    return written
