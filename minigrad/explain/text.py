"""A backward pass, for the terminal."""

from __future__ import annotations

import math
from collections.abc import Iterator

from minigrad.backend.vocabulary import Array
from minigrad.explain import narration
from minigrad.explain.narration import Fact, Scene, printable
from minigrad.explain.record import MOST_STEPS, Pass
from minigrad.explain.values import cells, heat, is_small, number, shape_text, statistics

INDENT = " " * 4
BLOCKS = "·░▒▓█"
_MARKS = {narration.FORMULA: "rule: ", narration.BROADCAST: "broadcast: ", narration.SUM: "sum: "}


def _array_lines(array: Array) -> Iterator[str]:
    if is_small(array):
        rows = cells(array)
        width = max((len(cell) for row in rows for cell in row), default=0)
        yield from ("  ".join(cell.rjust(width) for cell in row) for row in rows)
        return
    yield "  ".join(f"{name} {figure}" for name, figure in statistics(array).items())
    for row in heat(array, 4, 48).tolist():  # by size alone: a terminal may have no colours for the sign
        yield "".join("?" if math.isnan(each) else BLOCKS[math.ceil(abs(each) * (len(BLOCKS) - 1))] for each in row)


def _fact_lines(fact: Fact) -> Iterator[str]:
    if fact.array is None:
        yield _MARKS.get(fact.kind, "") + fact.text
    elif not fact.array.ndim:
        yield "  ".join(filter(None, [f"{fact.symbol} = {cells(fact.array)[0][0]}".lstrip(" ="), fact.text]))
    else:
        yield "  ".join(filter(None, [fact.symbol, shape_text(fact.array.shape), fact.text]))
        yield from (INDENT + line for line in _array_lines(fact.array))


def _scene_lines(prefix: str, scene: Scene) -> Iterator[str]:
    yield ""
    yield prefix + scene.heading + (f"   in {scene.step.layer}" if scene.step and scene.step.layer else "")
    if scene.site:
        yield INDENT + scene.site.quoted()
    for fact in scene.facts:
        yield from (INDENT + line for line in _fact_lines(fact))


def text_of(record: Pass) -> str:
    lines = [
        f"{narration.title_of(record)}, at {record.site}",
        "The youngest value goes first, so that each gradient g is complete before its rules pass it on.",
    ]
    for i, scene in enumerate(narration.backward_scenes(record), 1):
        lines += _scene_lines(f"{i}.".ljust(len(INDENT) - 1) + " ", scene)
    if missing := narration.left_out(record):
        lines += ["", missing]
    lines += _scene_lines("", narration.closing_scene(record))
    sizes = list(narration.layer_sizes(record).items())[-MOST_STEPS:]
    if len(sizes) > 1 and any(step.shape for _, (_, steps) in sizes for step in steps):
        width = max(len(layer) for layer, _ in sizes)
        lines += ["", "Gradient size by layer (root mean square)"]
        lines += [f"{INDENT}{layer:<{width}}  {number(size, 3)}" for layer, (size, _) in sizes]
    lines += ["", narration.saved_memory(record)[1]]
    return "\n".join(map(printable, lines))
