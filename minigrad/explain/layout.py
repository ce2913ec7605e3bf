"""Where the boxes and lines of a graph go. Values flow down the page, and the result is at the bottom."""

from __future__ import annotations

from collections import defaultdict
from statistics import fmean
from typing import NamedTuple

from minigrad.autograd.tape import Step
from minigrad.explain.record import is_given, sources_of

WIDTH, HEIGHT = 164, 58  # of a box
GAP, LANE, PITCH, MARGIN = 16, 10, 88, 20
BOXES_IN_A_ROW = 4


class Line(NamedTuple):
    """A stretch of the way from a source down to row `row`. With no `user`, it is a trunk that several users share."""

    source: Step
    user: Step | None
    row: int
    path: str


class Layout(NamedTuple):
    corners: dict[Step, tuple[int, int]]
    rows: dict[Step, int]
    lines: list[Line]
    width: int
    height: int


def _rows(steps: list[Step], users: dict[Step, list[Step]]) -> dict[Step, int]:
    """Counting from the bottom, each step is as low as it can be while above all its users."""
    rows: dict[Step, int] = {}
    filled: dict[int, int] = defaultdict(int)
    for step in reversed(steps):
        row = max((rows[user] + 1 for user in users[step]), default=0)
        while filled[row] == BOXES_IN_A_ROW:
            row += 1
        rows[step] = row
        filled[row] += 1
    return rows


def _spread(wishes: list[float], widths: list[int], weights: list[float]) -> list[float]:
    """The centres nearest to the wishes at which neighbours do not overlap: crowded runs move as one."""
    offsets, end = [], 0.0
    for width in widths:
        offsets.append(end + width / 2)
        end += width
    runs: list[tuple[float, float, int]] = []  # where a run starts, its weight, and its length
    for wish, offset, weight in zip(wishes, offsets, weights, strict=True):
        start, length = wish - offset, 1
        while runs and runs[-1][0] > start:
            other_start, other_weight, other_length = runs.pop()
            start = (start * weight + other_start * other_weight) / (weight + other_weight)
            weight, length = weight + other_weight, length + other_length
        runs.append((start, weight, length))
    starts = [start for start, _, length in runs for _ in range(length)]
    return [round(start + offset) for start, offset in zip(starts, offsets, strict=True)]


def _side_by_side(step: Step, present: dict[Step, list[Step]]) -> list[Step]:
    """A step's sources from left to right: the computed ones in the middle, which keeps a chain of layers straight."""
    sources = [source for source in sources_of(step) if source in present]
    given, computed = [each for each in sources if is_given(each)], [each for each in sources if not is_given(each)]
    return [*given[: len(given) // 2], *computed, *given[len(given) // 2 :]]


def _depths(steps: list[Step]) -> dict[Step, int]:
    """The length of the longest chain that leads to each step."""
    depths: dict[Step, int] = {}
    for step in steps:
        depths[step] = max((depths.get(source, 0) + 1 for source in sources_of(step)), default=0)
    return depths


def _offset(i: int, sources: list[Step], depths: dict[Step, int]) -> float:
    """Where the line of source i enters a box, from its middle, which is kept for the source with the longest chain."""
    middle: float = (len(sources) - 1) / 2
    if len(sources) <= BOXES_IN_A_ROW and not all(map(is_given, sources)):
        middle = sources.index(max(sources, key=depths.__getitem__))
    return (i - middle) * min(30, 66 / max(middle, len(sources) - 1 - middle, 1))


def _centres(rows: dict[Step, int], users: dict[Step, list[Step]], depths: dict[Step, int]) -> list[dict[Step, float]]:
    """For each row, the middle of each box in it, and of each line that passes through on its way up to a source."""
    boxes = defaultdict(list)
    for step, row in rows.items():
        boxes[row].append(step)
    centres: list[dict[Step, float]] = []
    for row in range(max(boxes) + 1):
        pulls: dict[Step, list[float]] = {step: [] for step in boxes[row]}
        passing = {step: x for step, x in centres[-1].items() if rows[step] >= row} if row else {}
        for user in boxes[row - 1]:
            sources = _side_by_side(user, users)
            for i, source in enumerate(sources):
                pulls.setdefault(source, []).append(centres[-1][user] + _offset(i, sources, depths) / 200)
        wishes = {step: fmean(xs or [0]) for step, xs in pulls.items()} | passing
        order = sorted(wishes, key=wishes.__getitem__)
        widths = [WIDTH + GAP if rows[step] == row else LANE for step in order]
        spine = max(boxes[row], key=depths.__getitem__, default=None)  # it stays put, so that nothing drifts sideways
        weights = [1e9 if step is spine and not is_given(step) else 1.0 for step in order]
        centres.append(dict(zip(order, _spread([wishes[step] for step in order], widths, weights), strict=True)))
    return centres


def layout_of(steps: list[Step]) -> Layout:
    users: dict[Step, list[Step]] = {step: [] for step in steps}
    for step in steps:
        for source in sources_of(step):
            users.get(source, []).append(step)
    rows = _rows(steps, users)
    depths = _depths(steps)
    centres = _centres(rows, users, depths)
    every = [x for row in centres for x in row.values()]
    shift = MARGIN + WIDTH // 2 - min(every)

    def top(row: int) -> int:
        return MARGIN + (len(centres) - 1 - row) * PITCH

    def curve(start: float, end: float, row: int) -> str:
        """Across the gap above a row."""
        middle = top(row) - (PITCH - HEIGHT) // 2
        return f"V{top(row + 1) + HEIGHT}C{start:.0f} {middle} {end:.0f} {middle} {end:.0f} {top(row)}"

    ports = {}
    for user in steps:
        sources = sorted(_side_by_side(user, users), key=lambda source: centres[rows[user] + 1][source])
        for i, source in enumerate(sources):
            ports[source, user] = centres[rows[user]][user] + _offset(i, sources, depths)

    lines = []
    for source in steps:
        at, x = rows[source], centres[rows[source]][source] + shift
        for user in sorted(users[source], key=lambda user: -rows[user]):
            path = f"M{x:.0f} {top(at) + HEIGHT}"
            for row in range(at - 1, rows[user], -1):
                if centres[row][source] + shift != x:
                    path += curve(x, centres[row][source] + shift, row)
                    x = centres[row][source] + shift
            if at > rows[user] + 1:
                at = rows[user] + 1
                lines.append(Line(source, None, at, f"{path}V{top(at) + HEIGHT}"))
            path = f"M{x:.0f} {top(at) + HEIGHT}" + curve(x, ports[source, user] + shift, rows[user])
            lines.append(Line(source, user, rows[user], path))
    corners = {step: (round(centres[row][step] + shift - WIDTH / 2), top(row)) for step, row in rows.items()}
    return Layout(corners, rows, lines, round(max(every) + shift + WIDTH / 2 + MARGIN), top(0) + HEIGHT + MARGIN)
