"""A pass as one HTML file that needs nothing else. All of its text is escaped here; the script builds no markup."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

from minigrad.autograd.tape import Step
from minigrad.backend.vocabulary import Array
from minigrad.explain import narration
from minigrad.explain.drawing import asset, graph_of, markup
from minigrad.explain.narration import Fact, Scene
from minigrad.explain.record import Pass, is_given
from minigrad.explain.values import bytes_text, cells, heat, heat_png, is_small, number, rms, shape_text, statistics

MOST_LAYERS, MOST_SAVERS = 200, 6
POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'"


def _array(array: Array) -> str:
    if is_small(array):
        rows = cells(array)
        shades = heat(array, 64, 64).reshape(len(rows), -1).tolist() if rows and array.dtype.kind == "f" else None
        return "<table>{}</table>".format(
            "".join(
                "<tr>" + "".join(f"<td{_tint(shades[i][j]) if shades else ''}>{cell}" for j, cell in enumerate(row))
                for i, row in enumerate(rows)
            )
        )
    grid = heat(array, 32, 64)
    width, height = min(grid.shape[1] * 14, 192), min(grid.shape[0] * 14, 64)
    figures = "".join(f"<dt>{name}<dd>{figure}" for name, figure in statistics(array).items())
    return f'<img alt="heat map" width="{width}" height="{height}" src="{heat_png(grid)}"><dl>{figures}</dl>'


def _tint(shade: float) -> str:
    if math.isnan(shade):
        return ' style="background:#14c85a66"'
    return (
        f' style="background:#{"eb543c" if shade > 0 else "3b82f6"}{round(14 + 60 * abs(shade)):02x}"' if shade else ""
    )


def _lengths(sizes: Sequence[float]) -> list[float]:
    """Bars from 0 to 1 on a logarithmic scale that spans at least a factor of 100."""
    logs = [math.log10(size) for size in sizes if 0 < size < math.inf]
    top = max(logs, default=0)
    span = max(top - min(logs, default=0) + 0.5, 2)
    return [0 if size == 0 else 1 + (math.log10(size) - top) / span if size < math.inf else 1 for size in sizes]


class _Page:
    def __init__(self, record: Pass) -> None:
        self.record = record
        self.numbers = {step: i for i, step in enumerate(record.shown)}
        self.arrays: dict[int, str] = {}  # an array is written once, however many scenes show it
        self.last_givers = {share.parent: turn.step for turn in record.turns for share in turn.shares}

    def nodes(self, steps: Iterable[Step | None]) -> str:
        return " ".join(str(self.numbers[step]) for step in steps if step and step in self.numbers)

    def fact(self, fact: Fact) -> str:
        if fact.array is None:
            return f'<p class="{fact.kind}">{markup(fact.text)}</p>'
        symbol = f"<b>{markup(fact.symbol)}</b>" if fact.symbol else ""
        if not fact.array.ndim:
            detail, body = f"= {cells(fact.array)[0][0]}", ""
        else:
            if id(fact.array) not in self.arrays:
                self.arrays[id(fact.array)] = _array(fact.array)
            detail, body = shape_text(fact.array.shape), f'<div class="array" data-array="a{id(fact.array)}"></div>'
        caption = f"<figcaption>{symbol}<span>{detail}</span>{markup(fact.text)}</figcaption>"
        return f'<figure class="{fact.kind}">{caption}{body}</figure>'

    def scene(self, scene: Scene, phase: str, label: str) -> str:
        step = scene.step
        finished = [each for each in scene.sources if step is None or self.last_givers.get(each) is step]
        place = [str(scene.site or ""), step.layer if step else ""]
        before, during, after = map(markup, scene.site.pieces()) if scene.site else ("", "", "")
        code = before + (f"<mark>{during}</mark>" if during else "") + after
        return (
            f'<template class="scene" data-phase="{phase}" data-node="{self.nodes([step])}" '
            f'data-sources="{self.nodes(scene.sources)}" '
            f'data-completes="{self.nodes([step, *finished] if phase == "backward" else [])}">'
            f'<p class="phase">{label}</p><h2>{markup(scene.heading)}</h2>'
            f'<p class="where">{markup(" · ".join(filter(None, place)))}</p>'
            + f'<p class="source-line">{code}</p>' * bool(code)
            + "".join(map(self.fact, scene.facts))
            + "</template>"
        )

    def scenes(self) -> str:
        record = self.record
        forward = [narration.forward_scene(record, step) for step in record.shown if not is_given(step)]
        parts = [
            self.scene(scene, phase, f"{phase} · step {i} of {len(scenes)}")
            for phase, scenes in (("forward", forward), ("backward", narration.backward_scenes(record)))
            for i, scene in enumerate(scenes, 1)
        ]
        parts.append(self.scene(narration.closing_scene(record), "backward", "backward · the end"))
        parts += [f'<template id="a{key}">{table}</template>' for key, table in self.arrays.items()]
        return "\n".join(parts)

    def bar(self, label: str, figure: str, length: float, steps: list[Step]) -> str:
        return (
            f'<button class="bar" data-nodes="{self.nodes(steps)}" title="{markup(label)}"><span>{markup(label)}</span>'
            f'<span>{figure}</span><i style="--length:{length:.0%}"></i></button>'
        )

    def layers(self) -> str:
        every = narration.layer_sizes(self.record)
        layers = list(every.items())[-MOST_LAYERS:]
        lengths = _lengths([size for _, (size, _) in layers])
        bars = [
            self.bar(layer, number(size, 2), length, steps)
            for (layer, (size, steps)), length in zip(layers, lengths, strict=True)
        ]
        rest = f" The first {len(every) - len(layers):,} are left out." if len(every) > len(layers) else ""
        note = f"Root mean square, first layer to last, on a logarithmic scale.{rest}"
        return f'<section id="layers"><h3>Gradient size by layer</h3><p>{note}</p><div>{"".join(bars)}</div></section>'

    def course(self) -> str:
        """Shared weights have one gradient, so a fading through time shows only in that of each step."""
        turns = [turn for turn in self.record.turns if turn.g is not None and turn.step in self.numbers]
        sizes = [rms(turn.g) for turn in turns]
        if len(turns) < 2:
            return ""
        bars = [
            f'<rect data-nodes="{self.nodes([turn.step])}" x="{i}" y="{1 - length:.3f}" '
            f'width="{0.85 if len(turns) < 60 else 1}" height="{length:.3f}">'
            f"<title>{markup(self.record.names[turn.step])}: {number(size, 2)}</title></rect>"
            for i, (turn, size, length) in enumerate(zip(turns, sizes, _lengths(sizes), strict=True))
        ]
        return (
            '<section id="course"><h3>Gradient size by step</h3>'
            "<p>From the result back to the inputs, on a logarithmic scale.</p>"
            f'<svg viewBox="0 0 {len(turns)} 1" preserveAspectRatio="none">{"".join(bars)}</svg>'
            f'<p class="ends"><span>first: {number(sizes[0], 2)}</span>'
            f"<span>last: {number(sizes[-1], 2)}</span></p></section>"
        )

    def memory(self) -> str:
        own, sentence = narration.saved_memory(self.record)
        largest = sorted(own, key=lambda step: -own[step])[:MOST_SAVERS]
        bars = [
            self.bar(self.record.names[step], bytes_text(own[step]), own[step] / (own[largest[0]] or 1), [step])
            for step in largest
        ]
        sentence += " These steps keep the most." * (len(own) > len(largest))
        return f'<section id="memory"><h3>Memory</h3><p>{sentence}</p>{"".join(bars)}</section>'


def page_of(record: Pass) -> str:
    page, title, notice = _Page(record), markup(narration.title_of(record)), narration.left_out(record)
    count = sum(not is_given(step) for step in record.steps)
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<title>{title}</title>
<style>{asset("graph.css")}{asset("page.css")}</style>
<header>
<div><h1>{title}</h1><p>{markup(str(record.site))} · {count:,} operation{"s" * (count != 1)} · step with ← and →</p>
<p class="notice">{notice}</p></div>
<nav>
<button id="forward">Forward</button><button id="backward">Backward</button>
<input id="slider" type="range" min="0" value="0" aria-label="step">
<button id="previous">← Previous</button><button id="next">Next →</button>
<button id="theme" title="Light or dark" aria-label="Light or dark">◐</button>
</nav>
</header>
<main>
<div id="canvas">{graph_of(record)}</div>
<article id="scene" aria-live="polite"></article>
<aside>{page.layers()}{page.course()}{page.memory()}
<section><h3>Heat maps</h3><p><i class="key" style="background:#3b82f6"></i> below 0 &ensp;
<i class="key" style="background:#eb543c"></i> above 0 &ensp;<i class="key" style="background:#14c85a"></i> NaN, ∞<br>
Each has its own scale. Where a cell stands for a block, it shows the most extreme value.</p></section></aside>
</main>
{page.scenes()}
<script>{asset("page.js")}</script>
</html>
"""
