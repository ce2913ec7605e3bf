"""Running a function on float64 copies of all that it can reach, with the same random numbers at every call."""

from __future__ import annotations

import gc
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from minigrad.autograd.sites import is_library, package_of
from minigrad.backend import dtypes
from minigrad.core.functions.random import default_generator
from minigrad.core.graph import Node
from minigrad.core.tensor import Tensor
from minigrad.core.variable import node_of

_PLAIN = (int, float, str, bytes, type(None), ModuleType)


def is_module(value: Any) -> bool:
    return not isinstance(value, type) and hasattr(type(value), "named_parameters")


def _names_in(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names_in(each) for each in code.co_consts if isinstance(each, CodeType)))


def _is_users(module: str | None) -> bool:
    return not is_library(module) and package_of(module) not in ("minigrad", "cupy")


def _within(value: Any) -> Iterable[Any]:
    """What a value holds, or what a function can name."""
    if isinstance(value, list | tuple | set):
        return value
    if isinstance(value, dict):
        return value.values()
    if isinstance(value, partial):
        return value.func, value.args, value.keywords
    if isinstance(value, MethodType | staticmethod | classmethod):
        return value.__func__, getattr(value, "__self__", None)
    if isinstance(value, FunctionType):
        cells = gc.get_referents(*value.__closure__ or ())  # unlike `cell_contents`, it passes over an empty cell
        names = _names_in(value.__code__) if _is_users(value.__module__) else ()
        return [*cells, value.__defaults__, value.__kwdefaults__, *map(value.__globals__.get, names)]
    if isinstance(value, type):
        return [*vars(value).values(), *value.__bases__] if _is_users(value.__module__) else ()
    is_open = is_module(value) or _is_users(type(value).__module__) or type(value).__module__ == "types"
    return [type(value), *getattr(value, "__dict__", {}).values()] if is_open else ()


def reachable(*roots: Any) -> tuple[list[Tensor], list[Any]]:
    """The tensors and the modules that can be reached from the roots, through containers, attributes and closures."""
    seen, stack = {}, list(roots)
    while stack:
        value = stack.pop()
        if not isinstance(value, _PLAIN) and id(value) not in seen:
            seen[id(value)] = value
            stack.extend(() if isinstance(value, Tensor) else _within(value))
    return [each for each in seen.values() if isinstance(each, Tensor)], list(filter(is_module, seen.values()))


@contextmanager
def in_float64(tensors: list[Tensor], modules: list[Any]) -> Iterator[None]:
    """Lend each tensor a copy of its values, in float64. Afterwards the tensors and modules are as they were."""
    nodes = list(map(node_of, tensors))
    states = [(x._array, x._node, x._grad, x._stamp, x._base) for x in tensors]
    attributes = [dict(vars(module)) for module in modules]
    token = dtypes.widened.set(True)
    try:
        for x, node in zip(tensors, nodes, strict=True):
            x._array = x._array.astype("float64" if x._array.dtype.kind == "f" else x._array.dtype, order="C")
            x._node, x._grad, x._stamp, x._base = None, None, [0], None
            if node:
                x._node = Node(x._array)
                x._node.keeper = weakref.ref(x)
        yield
    finally:
        dtypes.widened.reset(token)
        for x, state in zip(tensors, states, strict=True):
            x._array, x._node, x._grad, x._stamp, x._base = state
        for module, own in zip(modules, attributes, strict=True):
            vars(module).clear()
            vars(module).update(own)


def repeatable(function: Callable[[], Any]) -> Callable[[], Any]:
    """Each call draws the same random numbers, such as dropout masks, and leaves the generator where it was."""

    def call() -> Any:
        with default_generator.rewound():
            return function()

    return call
