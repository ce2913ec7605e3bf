"""Lines of the user's program: where a value was made, and where it was overwritten."""

from __future__ import annotations

import linecache
import os
import sys
from collections.abc import Sequence
from functools import cache, lru_cache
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


def package_of(module: str | None) -> str:
    return (module or "").partition(".")[0]


def is_library(module: str | None) -> bool:
    """Whether a module is NumPy's or Python's own."""
    package = package_of(module)
    is_generated = package.startswith("namedtuple_")
    return package == "numpy" or is_generated or (package in sys.stdlib_module_names and _is_in_stdlib(package))


@cache
def _is_in_stdlib(package: str) -> bool:
    """A user's own `code.py` or `test.py` has such a name too."""
    file = getattr(sys.modules.get(package), "__file__", None)
    return file is None or file.startswith((sys.base_prefix, sys.base_exec_prefix))


def user_frame(frame: FrameType | None = None) -> FrameType:
    """The innermost call that is not in minigrad itself."""
    frame = frame or sys._getframe(1)
    while is_engine(frame.f_code.co_filename) and frame.f_back:
        frame = frame.f_back
    return frame


def _cell_name(file: str) -> str | None:
    """Such as "In[3]", if this is the made-up file of a notebook's cell."""
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    label = shell and hasattr(shell.compile, "format_code_name") and shell.compile.format_code_name(file)
    return label[1] if label else None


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
        file = self.code.co_filename
        return f"{_cell_name(file) or os.path.basename(file)}:{self.line}"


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


def overwritten_at(node: Node) -> Site | None:
    """The line that spoilt one of a node's saved values, if a Locator saw it."""
    stamps = (stamp for _, stamp, _ in node.watched if stamp[0] > node.time)
    return next((stamp[2] for stamp in stamps if stamp[1:2] == stamp[:1]), None)


class Locator(Observer):
    """Notes the line of each node and of each edit, and adds them to any error of the backward pass."""

    def recorded(self, node: Node, args: Sequence[Any], result: Tensor) -> None:
        node.origin = node.origin or Origin(here())

    def called(self, node: Any, args: Sequence[Any], results: Sequence[Any]) -> None:
        node.origin = node.origin or Origin(here())

    def overwritten(self, tensor: Tensor, source: Any) -> None:
        tensor._stamp[1:] = tensor._stamp[0], here()  # the time tells whether the line is that of the last edit

    def failed(self, node: Node, error: Exception) -> None:
        site, edit = site_of(node), overwritten_at(node)
        is_spoilt = any(stamp[0] > node.time for _, stamp, _ in node.watched)
        lines = [f"{name_of(node)} {'saved it' if is_spoilt else 'ran forward'} at {site.quoted()}"] if site else []
        lines += [f"it was overwritten at {edit.quoted()}"] if edit else []
        addition = "".join(f"\n  {line}" for line in lines)
        if len(error.args) == 1 and isinstance(error.args[0], str) and addition not in error.args[0]:
            error.args = (error.args[0] + addition,)
