"""The names that a function's code uses, which say what it can read; and the calls that make it unfit for replay."""

from __future__ import annotations

import dis
import re
import sys
from collections import defaultdict, deque
from itertools import dropwhile
from types import CodeType, FrameType, ModuleType
from typing import Any

import numpy as np

from minigrad.autograd.sites import Site, is_engine, is_library, package_of

# Libraries whose functions depend on their arguments alone, and change nothing else.
PURE = {
    "builtins", "math", "cmath", "operator", "_operator", "itertools", "functools", "_functools", "collections",
    "_collections_abc", "contextlib", "typing", "abc", "_abc", "enum", "copy", "dataclasses", "numbers", "statistics",
    "types", "numpy",
}  # fmt: skip
IMPURE = {
    "print", "input", "open", "exec", "eval", "globals", "breakpoint", "id", "load", "loadtxt", "save", "fromfile",
}  # fmt: skip
_VALUES = (
    list, tuple, dict, set, frozenset, deque, str, bytes, int, float, range, slice, np.ndarray, np.generic, np.ufunc,
)  # fmt: skip
_ANY_ATTRIBUTE = {"vars", "__dict__", "attrgetter", "dir", "__getattribute__"}
_BY_NAME = {"getattr", "hasattr", "setattr"}
_BY_IDENTITY = {"set", "get", "index", "count", "parameters", "named_parameters", "buffers", "named_buffers"}


class Refusal(Exception):
    """Why a call cannot be replayed. One that is `quiet` is no fault of the user's, and gets no notice."""

    def __init__(self, why: str, site: Site | None = None, is_quiet: bool = False) -> None:
        super().__init__(why)
        self.why, self.site, self.is_quiet = why, site, is_quiet


def is_users(frame: FrameType) -> bool:
    return not is_engine(frame.f_code.co_filename) and not is_library(frame.f_globals.get("__name__"))


def is_pure(function: Any) -> bool:
    """Of a function that is written in C. A method that edits a list or a dict is found out by its effect."""
    owner = function.__self__
    if owner is None or isinstance(owner, ModuleType):
        return package_of(function.__module__) in PURE and function.__name__ not in IMPURE
    return package_of(owner.__module__) in PURE if isinstance(owner, type) else isinstance(owner, _VALUES)


def _name_given(following: list[dis.Instruction]) -> str | None:
    """The name in `getattr(a.b, "name")`, from the instructions after `getattr`; None if it is computed."""
    simple = [each for each in following[:12] if each.opname != "PUSH_NULL"]
    if not simple or not simple[0].opname.startswith(("LOAD_FAST", "LOAD_DEREF", "LOAD_GLOBAL")):
        return None
    if isinstance(simple[0].argval, tuple):  # two variables in one instruction
        return None
    name, after, *_ = (*dropwhile(lambda each: each.opname == "LOAD_ATTR", simple[1:]), simple[0], simple[0])
    is_whole = after.opname.startswith(("PRECALL", "CALL", "LOAD_CONST", "LOAD_SMALL_INT"))
    is_joined = any(each.opname.startswith(("BINARY_OP", "FORMAT")) for each in simple[simple.index(after) :][:2])
    return name.argval if name.opname == "LOAD_CONST" and is_whole and not is_joined else None


def _is_method_call(instruction: dis.Instruction) -> bool:
    is_flagged = sys.version_info >= (3, 12) and instruction.opname == "LOAD_ATTR" and (instruction.arg or 0) & 1
    return instruction.opname == "LOAD_METHOD" or bool(is_flagged)


class Reach:
    def __init__(self) -> None:
        self.codes: dict[CodeType, tuple[dict[str, Any], list[str]]] = {}  # its globals, and those that it names
        self.attributes: set[str] = set()
        self.called: set[str] = set()  # the attributes that are only called, which a number of that name is not
        self.optional: set[str] = set()  # those that may be absent
        self.imports: set[str] = set()
        self.texts: set[str] = set()  # which `getattr` may be given
        self.own: defaultdict[type, set[str]] = defaultdict(set)  # the attributes that minigrad's methods use
        self.methods: set[tuple[type, CodeType]] = set()
        self.sites: dict[str, Site] = {}  # where each name is first used
        self.is_open = False  # whether attributes may be read by names that are not in the code
        self.compares = False  # whether it may matter that two objects are not one

    def names(self, attribute: str, value: Any) -> bool:
        """Whether the code may read an attribute that has this value."""
        return attribute in self.attributes or (attribute in self.called and not isinstance(value, int | float | str))

    def has_run(self, function: Any) -> bool:
        """Whether a function has run, or one that it wraps."""
        while function is not None and getattr(function, "__code__", None) not in self.codes:
            function = getattr(function, "__wrapped__", None)
        return function is not None

    def refusal(self, path: str, what: str) -> Refusal:
        """At the line that names the last part of the path."""
        sites = [self.sites[word] for word in re.findall(r"\w+", path) if word in self.sites]
        return Refusal(f"{path} {what}", sites[-1] if sites else None)

    def __len__(self) -> int:
        return len(self.codes) + len(self.methods) + self.is_open

    def note(self, frame: FrameType) -> None:
        code = frame.f_code
        if code in self.codes and self.codes[code][0] is frame.f_globals:
            return
        if code in self.codes:  # equal code in another module
            code = code.replace(co_firstlineno=id(frame.f_globals) % 2**30)
        names = []
        instructions = [each for each in dis.get_instructions(frame.f_code) if each.opname != "EXTENDED_ARG"]
        for i, each in enumerate(instructions):
            if each.opcode in dis.hasname or each.opcode in dis.hasfree:
                site = Site(frame.f_code, each.offset, (each.positions and each.positions.lineno) or frame.f_lineno)
                if each.opname.startswith("STORE") or each.argval not in self.sites:
                    self.sites[each.argval] = site
            if each.opname == "IMPORT_NAME":
                self.imports.add(each.argval)
            elif each.opname.endswith(("_GLOBAL", "_NAME")):
                names.append(each.argval)
                if each.argval in _BY_NAME:
                    name = _name_given(instructions[i + 1 : i + 13])
                    self.is_open |= name is None
                    self.optional.update([name] if name else [])
                    self.attributes |= self.optional
            elif _is_method_call(each):
                self.called.add(each.argval)
            elif each.opcode in dis.hasname:
                self.attributes.add(each.argval)
            self.is_open |= each.opname == "MATCH_CLASS"
            self.compares |= each.opname in ("IS_OP", "CONTAINS_OP") and instructions[i - 1].opname != "LOAD_CONST"
        self.compares |= not _BY_IDENTITY.isdisjoint(code.co_names)
        self.codes[code] = frame.f_globals, list(dict.fromkeys(names))
        self.texts.update(each for each in code.co_consts if isinstance(each, str))
        self.is_open |= not _ANY_ATTRIBUTE.isdisjoint(code.co_names)

    def note_method(self, owner: type, code: CodeType) -> None:
        if (owner, code) not in self.methods:
            self.methods.add((owner, code))
            self.own[owner].update(code.co_names)
