"""Lines of the user's program: where a value was made, and where it was overwritten."""

from __future__ import annotations

import linecache
import os
import sys
from collections.abc import Sequence
from functools import lru_cache
from itertools import islice
from types import CodeType, FrameType
from typing import Any, NamedTuple

from minigrad.core.graph import Node
from minigrad.core.observer import Observer
from minigrad.core.tensor import Tensor

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


@lru_cache(maxsize=1024)
def is_engine(file: str) -> bool:
    return file.startswith(_PACKAGE) and os.path.basename(file) != "demo.py"  # the demo is a program like a user's


def user_frame(frame: FrameType | None = None) -> FrameType:
    """The innermost call that is not in minigrad itself."""
    frame = frame or sys._getframe(1)
    while is_engine(frame.f_code.co_filename) and frame.f_back:
        frame = frame.f_back
    return frame


class Site(NamedTuple):
    """A place in a program. It prints as `file.py:line`."""

    code: CodeType
    offset: int  # in the bytecode, which tells one call on a line from another
    line: int

    @classmethod
    def of(cls, frame: FrameType) -> Site:
        return cls(frame.f_code, frame.f_lasti, frame.f_lineno)

    def pieces(self) -> tuple[str, str, str]:
        """The line's text, cut into what comes before the expression that ran, that expression, and the rest."""
        text = linecache.getline(self.code.co_filename, self.line).rstrip().encode()
        first, last, start, end = next(islice(self.code.co_positions(), max(self.offset, 0) // 2, None))
        if first != self.line or self.offset < 0:
            start, end = 0, 0
        cuts = slice(start or 0), slice(start, end if last == first else None), slice(end if last == first else 0, None)
        before, during, after = (text[cut].decode(errors="replace") for cut in cuts)
        return before.lstrip(), during, after if last == first or not during else ""

    @property
    def text(self) -> str:
        return linecache.getline(self.code.co_filename, self.line).strip()

    def quoted(self) -> str:
        return f"{self}: {self.text}" if self.text else str(self)

    def __str__(self) -> str:
        return f"{os.path.basename(self.code.co_filename)}:{self.line}"


def here() -> Site:
    return Site.of(user_frame())


def definition_of(function: Any) -> Site | None:
    code = getattr(getattr(function, "__wrapped__", function), "__code__", None)
    return code and Site(code, -1, code.co_firstlineno)


def name_of(node: Node) -> str:
    """The operation, or the class of the `autograd.Function`."""
    return node.derivative.op.name if node.derivative else node.name().removesuffix("Backward")


class Origin:
    """What is noted on a node."""

    def __init__(self, site: Site | None) -> None:
        self.site = site


def site_of(node: Node) -> Site | None:
    return node.origin and node.origin.site


class Locator(Observer):
    """Notes the line of each node and of each edit, and adds them to any error of the backward pass."""

    def recorded(self, node: Node, args: Sequence[Any], result: Tensor) -> None:
        node.origin = node.origin or Origin(here())

    def called(self, node: Any, args: Sequence[Any], results: Sequence[Any]) -> None:
        node.origin = node.origin or Origin(here())

    def overwritten(self, tensor: Tensor, source: Any) -> None:
        tensor._stamp[1:] = tensor._stamp[0], here()

    def failed(self, node: Node, error: Exception) -> None:
        site, edits = site_of(node), [stamp for _, stamp, _ in node.watched if stamp[0] > node.time]
        lines = [f"{name_of(node)} {'saved it' if edits else 'ran forward'} at {site.quoted()}"] if site else []
        lines += [f"it was overwritten at {stamp[2].quoted()}" for stamp in edits[:1] if stamp[1:2] == stamp[:1]]
        addition = "".join(f"\n  {line}" for line in lines)
        if len(error.args) == 1 and isinstance(error.args[0], str) and addition not in error.args[0]:
            error.args = (error.args[0] + addition,)
