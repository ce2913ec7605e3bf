"""`explain`: record the backward passes of a block, to print or to save."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from html import escape
from pathlib import Path

from minigrad.explain.drawing import dot_of, svg_of
from minigrad.explain.listener import Listener
from minigrad.explain.page import page_of
from minigrad.explain.program import program_of
from minigrad.explain.record import Pass
from minigrad.explain.text import text_of

MOST_PASSES = 10
FORMATS: dict[str, Callable[[Pass], str]] = {".html": page_of, ".svg": svg_of, ".dot": dot_of, ".py": program_of}
NOTHING = "No backward pass ran inside the explain() block. Put the forward pass and loss.backward() inside it."


def format_for(path: str | os.PathLike[str]) -> Callable[[Pass], str]:
    suffix = Path(path).suffix.lower()
    if suffix not in FORMATS:
        raise ValueError(f"explain: the file name must end in {', '.join(FORMATS)}, and {os.fspath(path)!r} does not")
    return FORMATS[suffix]


class Story:
    """The backward passes of an `explain` block. `story[i]` is the story of one of them."""

    def __init__(self, passes: list[Pass], left_out: int = 0) -> None:
        self.passes, self.left_out = passes, left_out

    def __len__(self) -> int:
        return len(self.passes)

    def __getitem__(self, index: int) -> Story:
        return Story([self.passes[index]])

    def __repr__(self) -> str:
        parts = list(map(text_of, self.passes)) or [NOTHING]
        if self.left_out:
            parts.append(f"Left out: {self.left_out:,} later passes. A story keeps the first {MOST_PASSES}.")
        return "\n\n\n".join(parts)

    def _repr_html_(self) -> str | None:
        if not self.passes:
            return None
        page = escape(page_of(self.passes[-1]))
        return f'<iframe sandbox="allow-scripts" style="width:100%;height:640px;border:0" srcdoc="{page}"></iframe>'

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the last pass as a page (.html), a graph (.svg, .dot) or a NumPy program (.py)."""
        write = format_for(path)
        if not self.passes:
            raise RuntimeError(f"explain: there is nothing to save. {NOTHING}")
        record = self.passes[-1]
        sources = {site.code.co_filename for site in (record.site, *(step.site for step in record.steps)) if site}
        if Path(path).resolve() in {Path(source).resolve() for source in (*sources, *sys.argv[:1])}:
            raise ValueError(f"explain: {os.fspath(path)} is the program that is being explained. Choose another name.")
        Path(path).write_bytes(write(record).encode(errors="replace"))


@contextmanager
def explain() -> Iterator[Story]:
    """Record every step of the block's backward passes. The results are exactly what they are without it.

    >>> x = minigrad.tensor(3.0, requires_grad=True)
    >>> with minigrad.explain() as story:
    ...     y = x.tanh()
    ...     y.backward()
    >>> "dx = g · (1 − y²)" in str(story)
    True
    """
    story = Story([])
    with Listener(range(1, MOST_PASSES + 1), story.passes.append) as listener:
        try:
            yield story
        finally:
            story.left_out = listener.count - len(story)
