"""What the detectors have in common: the list of findings, and notes kept on tensors from outside."""

from __future__ import annotations

import textwrap
import weakref
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

from minigrad.autograd.sites import Site
from minigrad.core.observer import Observer
from minigrad.core.tensor import Tensor
from minigrad.explain.narration import printable

Note = TypeVar("Note")


class Finding(NamedTuple):
    site: Site
    what: str
    why: str
    fix: str

    def __str__(self) -> str:
        lines = [printable(f"{self.site}: {self.what}"), *["    " + printable(self.site.text)] * bool(self.site.text)]
        for label, text in (("Why", self.why), ("Fix", self.fix)):
            wrapper = textwrap.TextWrapper(110, f"  {label}: ", " " * 7, break_long_words=False, break_on_hyphens=False)
            lines += wrapper.wrap(printable(text))
        return "\n".join(lines)


class Findings(dict[Hashable, Finding]):
    """By a key that stands for the mistake, so that each is reported once."""

    has_failed = False  # whether the program ended with an error

    def __str__(self) -> str:
        count = f"{len(self) or 'no'} finding{'s' * (len(self) != 1)}"
        return "\n\n".join([*map(str, self.values()), f"minigrad check: {count}."])


class Detector(Observer):
    def __init__(self, findings: Findings) -> None:
        self.findings = findings

    def report(self, key: Hashable, site: Site, what: str, why: str, fix: str) -> None:
        self.findings.setdefault(key, Finding(site, what, why, fix))

    def conclude(self) -> None:
        """The program is over."""

    def __exit__(self, *exception: object) -> None:
        super().__exit__(*exception)
        self.conclude()


class Notes(Generic[Note]):
    """A note for each of some tensors or arrays, by identity, for as long as they live."""

    def __init__(self, on_death: Callable[[Note], Any] | None = None) -> None:
        self.entries: dict[int, tuple[Any, Note]] = {}
        self.on_death = on_death

    def __bool__(self) -> bool:
        return bool(self.entries)

    def get(self, holder: Any) -> Note | None:
        entry = self.entries.get(id(holder))
        return entry and entry[1]

    def set(self, holder: Any, note: Note | None) -> None:
        if note is None:
            self.entries.pop(id(holder), None)
        else:
            self.entries[id(holder)] = weakref.ref(holder, partial(self._forget, id(holder))), note

    def _forget(self, key: int, _: Any) -> None:
        entry = self.entries.pop(key, None)
        if entry and self.on_death:
            self.on_death(entry[1])

    def on_arrays_of(self, args: Sequence[Any]) -> list[Note]:
        entries = self.entries
        return [entries[id(arg._array)][1] for arg in args if isinstance(arg, Tensor) and id(arg._array) in entries]

    def items(self) -> Iterator[tuple[Any, Note]]:
        for reference, note in list(self.entries.values()):
            if (holder := reference()) is not None:
                yield holder, note


def listed(names: Sequence[str]) -> str:
    names = list(dict.fromkeys(names))
    names = names if len(names) <= 4 else [*names[:3], f"{len(names) - 3} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
