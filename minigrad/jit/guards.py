"""Guards: lines of Python that give up on a replay unless each value is still what the recording saw.

Each comes with a fact, the same value in a form that can be compared with another call's.
"""

from __future__ import annotations

import re
from collections import Counter
from pathlib import PurePath
from typing import Any, TypeAlias

import numpy as np

from minigrad.backend import devices, dtypes
from minigrad.jit.reach import Reach

Facts: TypeAlias = dict[str, tuple[Any, Any]]  # for each path: what is there, and what the guards go by

MOST_FACTS = 50_000
LARGEST_ARRAY = 1 << 16  # bytes of a NumPy array, which is compared whole on each call
ABSENT = object()

PLAIN_VALUES = (
    type(None), type(...), bool, int, float, complex, str, bytes, range, slice, np.number, np.bool_, np.dtype, PurePath,
    re.Pattern, devices.device, dtypes.dtype,
)  # fmt: skip


def key_of(value: Any) -> Any:
    """Equal only for values that no code can tell apart: 1 is not 1.0, nor 0.0 −0.0."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    return type(value), frozenset(map(key_of, value)) if isinstance(value, set | frozenset) else repr(value)


def first_change(earlier: Facts, later: Facts, by_guards: bool) -> str | None:
    """The path of the first thing that differs: at all, or in a way that the guards would notice."""
    for path in earlier | later:
        before, after = (each.get(path, (ABSENT, ABSENT))[by_guards] for each in (earlier, later))
        if before != after:
            return path.rpartition("\0")[0]
    return None


class Guards:
    """A `path` is what messages call a value, and an `expression` is how the lines get at it."""

    def __init__(self, reach: Reach) -> None:
        self.reach = reach
        self.lines: list[str] = []
        self.constants: dict[str, Any] = {}
        self.variables: dict[int, tuple[str, Any]] = {}
        self.facts: Facts = {}
        self.repeats = Counter[str]()
        self.arrays: list[np.ndarray] = []

    def constant(self, value: Any) -> str:
        self.constants[f"c{id(value)}"] = value
        return f"c{id(value)}"

    def guard(self, is_different: str) -> None:
        self.lines.append(f"if {is_different}: return MISS")

    def _variable(self, value: Any, expression: str) -> str:
        name = f"v{len(self.variables)}"
        self.variables[id(value)] = name, value
        self.lines.append(f"{name} = {expression}")
        return name

    def _fact(self, path: str, exact: Any, guarded: Any) -> None:
        if len(self.facts) > MOST_FACTS:
            raise self.reach.refusal(path, f"is one of more than {MOST_FACTS:,} values that the function can reach")
        self.repeats[path] += 1
        path += f"\0{self.repeats[path]}"
        self.facts[path] = exact, guarded

    def _identical(self, value: Any, expression: str, path: str) -> str:
        self._fact(path, id(value), id(value))
        if expression != self.constant(value):
            self.guard(f"{expression} is not {self.constant(value)}")
        return self.constant(value)

    def _equal(self, value: Any, expression: str, path: str) -> None:
        key = key_of(value)
        self._fact(path, key, key)
        self.guard(f"{expression} is not {self.constant(value)} and key_of({expression}) != {self.constant(key)}")

    def _whole(self, value: Any, expression: str, path: str) -> None:
        if isinstance(value, np.ndarray) and (value.nbytes > LARGEST_ARRAY or value.dtype.hasobject):
            raise self.reach.refusal(path, "is a large NumPy array. Make it a tensor outside the function")
        if not isinstance(value, np.ndarray) and not all(isinstance(each, PLAIN_VALUES) for each in value):
            raise self.reach.refusal(path, "is a set of objects, which cannot be followed. Use a list")
        self._fact(path, key_of(value), key_of(value))
        self.guard(f"key_of({expression}) != {self.constant(key_of(value))}")
        self.arrays += [value] if isinstance(value, np.ndarray) else []
