"""Reading a pickle that may be hostile: `weights_only=True`.

A pickle is a program for a stack machine. Python's own machine runs it, with fewer instructions, and with a check
before each one that calls, edits or hashes something.
"""

from __future__ import annotations

import _compat_pickle
import io
import pickle
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from minigrad.backend import devices
from minigrad.core.size import Size
from minigrad.serialization.errors import CheckpointError, damaged
from minigrad.serialization.rebuilding import DATA, FUNCTIONS, counterpart, require, with_attributes

_added: list[Any] = []


def add_safe_globals(safe_globals: Iterable[Any]) -> None:
    """Let `load` call these classes and functions. An entry may be a pair of one and its name in the file."""
    _added.extend(each for each in list(safe_globals) if each not in _added)


def get_safe_globals() -> list[Any]:
    """What has been added to the allow-list."""
    return list(_added)


def clear_safe_globals() -> None:
    """Take back all that has been added to the allow-list."""
    _added.clear()


@contextmanager
def safe_globals(safe_globals: Iterable[Any]) -> Iterator[None]:
    """`add_safe_globals`, until the end of a `with` block.

    >>> import argparse, io
    >>> minigrad.save(argparse.Namespace(lr=0.1), file := io.BytesIO())
    >>> with safe_globals([argparse.Namespace]):
    ...     minigrad.load(io.BytesIO(file.getvalue()))
    Namespace(lr=0.1)
    """
    new = [each for each in safe_globals if each not in _added]
    add_safe_globals(new)
    try:
        yield
    finally:
        _added[:] = [each for each in _added if each not in new]


def _refused(what: str, remedy: str = "") -> CheckpointError:
    return CheckpointError(
        f"load: Weights only load failed: the file {what}. If you trust its source, {remedy}pass weights_only=False, "
        "which lets the file run any code."
    )


def _latin1(text: str, encoding: str) -> bytes:
    """How protocol 2 spells bytes."""
    if encoding != "latin1":
        raise _refused(f"uses the codec {encoding[:50]!r}")
    return text.encode(encoding)


def _path_of(obj: Any) -> str:
    return f"{obj.__module__}.{obj.__qualname__}"


_PYTHONS: dict[str, Any] = {
    "_codecs.encode": _latin1,
    **{_path_of(cls): cls for cls in (OrderedDict, Counter, set, frozenset, bytes, bytearray, complex)},
}
# The calls that pickling makes. Others are not harmless: bytearray(2**40) is one.
_SIGNATURES = [
    (OrderedDict,), (Counter, dict), (set, list), (frozenset, list), (bytes,), (bytearray,), (bytearray, bytes),
    (complex, float, float), (_latin1, str, str), (Size, tuple), (devices.device, str), (devices.device, str, int),
]  # fmt: skip
_UNCHECKED = """
    PROTO FRAME STOP MARK POP POP_MARK NONE NEWTRUE NEWFALSE BININT BININT1 BININT2 LONG1 LONG4 BINFLOAT BINUNICODE
    SHORT_BINUNICODE BINUNICODE8 SHORT_BINSTRING BINBYTES SHORT_BINBYTES BINBYTES8 EMPTY_TUPLE TUPLE TUPLE1 TUPLE2
    TUPLE3 EMPTY_LIST EMPTY_DICT EMPTY_SET BINPUT LONG_BINPUT MEMOIZE BINGET LONG_BINGET GLOBAL STACK_GLOBAL BINPERSID
"""


class _Instructions(dict[int, Callable[[Any], None]]):
    def __missing__(self, code: int) -> Any:
        raise _refused(f"has the pickle instruction {bytes([code])!r}, which a checkpoint does not need")


def _standard(name: str) -> Callable[[Any], None]:
    return pickle._Unpickler.dispatch[getattr(pickle, name)[0]]


def _checked(name: str, check: Callable[[RestrictedUnpickler], None]) -> Callable[[Any], None]:
    instruction = _standard(name)

    def run(machine: RestrictedUnpickler) -> None:
        check(machine)
        instruction(machine)

    return run


_DICTS = (dict, OrderedDict, Counter)
_CHECKS: dict[str, Callable[[RestrictedUnpickler], None]] = {
    "REDUCE": lambda m: m._check_call(*m.stack[-2:]),
    "NEWOBJ": lambda m: m._check_new(*m.stack[-2:]),
    "APPEND": lambda m: m._check_edit(m.stack[-2], (list,)),
    "APPENDS": lambda m: m._check_edit(m.metastack[-1][-1], (list,)),
    "SETITEM": lambda m: m._check_edit(m.stack[-3], _DICTS, m.stack[-2:-1]),
    "SETITEMS": lambda m: m._check_edit(m.metastack[-1][-1], _DICTS, m.stack[::2]),
    "ADDITEMS": lambda m: m._check_edit(m.metastack[-1][-1], (set,), m.stack),
    "FROZENSET": lambda m: m._hashing(m.stack),
}
_INSTRUCTIONS = {
    **{name: _standard(name) for name in _UNCHECKED.split()},
    **{name: _checked(name, check) for name, check in _CHECKS.items()},
    "BUILD": lambda m: m._build(),
}


class RestrictedUnpickler(pickle._Unpickler):
    """Makes data, and calls nothing outside the allow-list. Its time and memory are in proportion to the pickle."""

    dispatch = _Instructions({getattr(pickle, name)[0]: run for name, run in _INSTRUCTIONS.items()})
    stack: list[Any]
    metastack: list[list[Any]]  # the stacks below each mark

    def __init__(self, pickled: bytes, **options: Any) -> None:
        super().__init__(io.BytesIO(pickled), **options)
        pairs = [each if isinstance(each, tuple) else (each, _path_of(each)) for each in _added]
        self.added = {path: obj for obj, path in pairs}
        self.trusted = set(map(id, self.added.values()))
        # A few bytes can mention a large value again, so the elements that are copied or hashed are counted.
        self.budget = 100_000 + 4 * len(pickled)

    def find_class(self, module: str, name: str) -> Any:
        module, name = _compat_pickle.NAME_MAPPING.get(  # protocol 2 has the names of Python 2
            (module, name), (_compat_pickle.IMPORT_MAPPING.get(module, module), name)
        )
        path = f"{module}.{name}"
        for known in (DATA, _PYTHONS, self.added):
            if path in known:
                return known[path]
        if id(ours := counterpart(module, name)) in self.trusted:
            return ours
        raise _refused(
            f"uses {path[:200]}, which is not on the allow-list",
            f"call torch.serialization.add_safe_globals([{name[:50]}]) first, or ",
        )

    def _spend(self, elements: int) -> None:
        self.budget -= elements
        if self.budget < 0:
            raise _refused("expands to far more than its size")

    def _hashing(self, keys: Iterable[Any]) -> None:
        for key in keys:
            self._spend(1 + key.bit_length() // 64 if type(key) is int else 1)
            if isinstance(key, tuple | frozenset):
                self._hashing(key)

    def _require_trusted(self, obj: Any, action: str) -> None:
        if id(obj) not in self.trusted:
            name = obj.__name__ if isinstance(obj, type) else f"a {type(obj).__name__}"
            raise _refused(f"{action} {name} in a way that is not on the allow-list")

    def _check_call(self, function: Any, args: Any) -> None:
        require(args, tuple, "a list of arguments")
        self._spend(len(args) + sum(len(arg) for arg in args if isinstance(arg, str | bytes | tuple | list | dict)))
        if any(function is each[0] and tuple(map(type, args)) == each[1:] for each in _SIGNATURES):
            if function in (set, frozenset, Counter):
                self._hashing(args[0])
            if function is Size and not all(type(length) is int for length in args[0]):
                raise damaged("a Size holds something else than integers")
        elif not any(function is each for each in FUNCTIONS.values()):
            self._require_trusted(function, "calls")

    def _check_new(self, cls: Any, args: Any) -> None:
        self._require_trusted(cls, "makes")
        require(args, tuple, "a list of arguments")

    def _check_edit(self, target: Any, kinds: tuple[type, ...], keys: Iterable[Any] = ()) -> None:
        if type(target) not in kinds:
            self._require_trusted(type(target), "edits")
        self._hashing(keys)

    def _build(self) -> None:
        target, state = self.stack[-2:]
        self._spend(len(state) if isinstance(state, dict) else 1)
        if type(target) is OrderedDict:  # a state_dict and its `_metadata`
            with_attributes(target, self.stack.pop())
        else:
            self._require_trusted(type(target), "edits")
            _standard("BUILD")(self)
