"""All that a function can read, at one moment, with a guard for each value.

Tensors are checked by their kind alone, and their arrays are handed to the native code. An optimizer's numbers are
handed over too. Everything else must have the same value.
"""

from __future__ import annotations

import argparse
import enum
import operator
import sys
import types
from collections import deque
from dataclasses import is_dataclass
from functools import partial
from types import CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from minigrad.autograd.sites import is_engine, is_library, package_of
from minigrad.backend import cublas, dtypes, threads
from minigrad.core.grad_mode import mode
from minigrad.core.tensor import Tensor
from minigrad.core.variable import node_of
from minigrad.jit.guards import ABSENT, PLAIN_VALUES, Guards, key_of
from minigrad.jit.reach import Reach
from minigrad.nn.module import Module
from minigrad.optim.optimizer import Optimizer
from minigrad.optim.packed import PackedOptimizer

_FIXED = (
    np.ufunc, type(np.sum), operator.itemgetter, MemberDescriptorType,
    types.MethodDescriptorType, types.WrapperDescriptorType, types.GetSetDescriptorType,
)  # fmt: skip
_MODES = (mode, "enabled"), (mode, "inference"), (dtypes, "_default"), (threads, "requested"), (cublas, "precision")
_CONTAINERS = (list, tuple, deque, dict)
_IS_IN_C = 1 << 8  # the flag of a type that cannot be edited


def _is_own(cls: type) -> bool:
    return package_of(cls.__module__) == "minigrad"


class Held:
    """A tensor that the function can reach, as it was."""

    def __init__(self, tensor: Tensor, variable: str, path: str, is_argument: bool) -> None:
        self.tensor, self.variable, self.path, self.is_argument = tensor, variable, path, is_argument
        self.array, self.node, self.grad, self.edited = tensor._array, node_of(tensor), tensor._grad, tensor._stamp[0]
        self.owner: Held | None = None  # the parameter, if this is an optimizer's state
        self.lines: list[str] = []  # of a gradient: they are needed only if it is read


class Snapshot(Guards):
    """Walks from a function and its arguments to all that they lead to, and guards each value on the way."""

    def __init__(self, reach: Reach, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        super().__init__(reach)
        self.held: dict[int, Held] = {}
        self.records: list[str] = []
        self.numbers: dict[int, dict[str, Any]] = {}  # for each group of an optimizer, expressions for its numbers
        self.codes: set[CodeType] = set()

        for owner, name in _MODES:
            self._identical(getattr(owner, name), f"{self.constant(owner)}.{name}", "a mode of minigrad: " + name)
        self.walk(function, self.constant(function), "the function")
        for module_globals, names in reach.codes.values():
            for name in names:
                if name in module_globals or name not in vars(sys.modules["builtins"]):
                    self._entry(module_globals, self.constant(module_globals), name, name)
        for name in sorted(reach.imports & sys.modules.keys()):
            for module in {name, package_of(name)}:
                self.walk(sys.modules[module], self.constant(sys.modules[module]), module)
        other_keywords = f"list(kwargs) != {self.constant(list(kwargs))}" if kwargs else "kwargs"
        self.guard(f"len(args) != {len(args)} or {other_keywords}")
        for i, value in enumerate(args):
            self.walk(value, f"args[{i}]", f"args[{i}]", is_argument=True)
        for key, value in kwargs.items():
            self.walk(value, f"kwargs[{key!r}]", key, is_argument=True)
        self._walk_gradients()
        for held in self.held.values():
            held.path = f"{held.owner.path}.{held.path.rpartition('.')[2]}" if held.owner else held.path

    # Python's objects

    def walk(self, value: Any, expression: str, path: str, is_argument: bool = False) -> None:
        if value is None or value is ABSENT or type(value) is bool:
            self._identical(value, expression, path)
        elif isinstance(value, PLAIN_VALUES) and not isinstance(value, enum.Enum):
            self._equal(value, expression, path)
        elif isinstance(value, np.ndarray | set | frozenset):
            self._whole(value, expression, path)
        elif id(value) in self.variables:
            self._fact(path, id(value), None)
            if id(value) in self.held and "param_groups" in self.held[id(value)].path and "a key" not in path:
                self.held[id(value)].path = path  # a better name
            if expression != self.variables[id(value)][0]:
                self.guard(f"{expression} is not {self.variables[id(value)][0]}")
        elif isinstance(value, Tensor):
            self._tensor(value, expression, path, is_argument)
        elif isinstance(value, _CONTAINERS):
            self._container(value, expression, path, is_argument)
        elif isinstance(value, MethodType):  # a new object at each lookup
            for part in ("__func__", "__self__"):
                self.walk(getattr(value, part), f"{expression}.{part}", path)
        elif is_argument and (is_dataclass(type(value)) or type(value) is SimpleNamespace):  # a batch, new each time
            name = self._variable(value, expression)
            self.records.append(name)
            self._fact(path, id(value), type(value))
            self.guard(f"type({name}) is not {self.constant(type(value))}")
            self._instance(value, name, f"{name}.__dict__", path, True)
        else:
            name = self._identical(value, expression, path)
            self.variables[id(value)] = name, value
            self._within(value, name, path)

    def _entry(self, holder: Any, expression: str, key: Any, path: str, is_argument: bool = False) -> None:
        spelt = repr(key) if type(key) in (str, int) else self.constant(key)
        is_plain = key in holder and not hasattr(holder, "__missing__")
        lookup = f"{expression}[{spelt}]" if is_plain else f"{expression}.get({spelt}, ABSENT)"
        self.walk(holder.get(key, ABSENT), lookup, path, is_argument)

    def _container(self, value: Any, expression: str, path: str, is_argument: bool) -> None:
        self._fact(path, (id(value), len(value)), (type(value), len(value)))
        if not value and not is_argument and type(value) in _CONTAINERS and expression.endswith("_hooks']"):
            self.guard(expression)
            return
        name = self._variable(value, expression)
        self.guard(f"type({name}) is not {self.constant(type(value))} or len({name}) != {len(value)}")
        if isinstance(value, dict):
            if len(value) > 1 and all(isinstance(key, PLAIN_VALUES) for key in value):
                self.guard(f"[*{name}] != {self.constant(list(value))}")
            for key in value:
                is_plain = isinstance(key, PLAIN_VALUES)
                self._entry(value, name, key, f"{path}[{key!r}]" if is_plain else f"{path}[…]", is_argument)
                if not is_plain:
                    self.walk(key, self.constant(key), f"a key of {path}")
        else:
            for i, item in enumerate(value):
                self.walk(item, f"{name}[{i}]", f"{path}[{i}]", is_argument)
        if not type(value).__flags__ & _IS_IN_C:
            self._instance(value, name, f"{name}.__dict__", path, is_argument)

    def _within(self, value: Any, name: str, path: str) -> None:
        """What can be read through an object that has been checked to be the same one."""
        if isinstance(value, FunctionType):
            self._function(value, name, path)
        elif isinstance(value, type):
            self._class(value)
        elif isinstance(value, ModuleType):
            self._module(value, path)
        elif isinstance(value, enum.Enum):
            self.walk(value.value, self.constant(value.value), f"{path}.value")
        elif isinstance(value, types.BuiltinFunctionType | staticmethod | classmethod | property | partial):
            for part in ("__self__", "__func__", "fget", "fset", "func", "args", "keywords"):
                inner = getattr(value, part, None)
                if inner is not None and not isinstance(inner, ModuleType):
                    self.walk(inner, self.constant(inner), path)
        elif isinstance(value, PackedOptimizer):
            self._optimizer(value, self.constant(vars(value)), path)
        elif _is_own(type(value)) and not isinstance(value, Module | Optimizer):
            self._named(_vars_of(value), self.constant(_vars_of(value)), path, "__wrapped__")
        elif not isinstance(value, _FIXED) and type(value) is not object and type(value).__module__ != "typing":
            self._instance(value, name, self.constant(_vars_of(value)), path, False)

    def _named(self, attributes: Any, expression: str, path: str, *others: str) -> None:
        """The attributes that the code names, also those that it asks for and does not find."""
        reach = self.reach
        for key in dict.fromkeys([*attributes, *sorted(reach.optional | (reach.texts if reach.is_open else set()))]):
            is_named = key in others or reach.names(key, attributes.get(key)) or (reach.is_open and key in reach.texts)
            if is_named and (key in others or not key.startswith("__")):
                self._entry(attributes, expression, key, f"{path}.{key}")

    def _module(self, module: ModuleType, path: str) -> None:
        if module.__name__ == "numpy.random":
            raise self.reach.refusal(path, "has random numbers that cannot be replayed. Use torch's")
        if package_of(module.__name__) != "minigrad":
            is_open = self.reach.is_open and not is_library(module.__name__)
            settings = [key for key, value in vars(module).items() if is_open and isinstance(value, int | float)]
            self._named(vars(module), self.constant(vars(module)), path, *settings)

    def _function(self, function: FunctionType, name: str, path: str) -> None:
        code = function.__code__
        if code in self.reach.codes:
            self.codes.add(code)
            self._identical(code, f"{name}.__code__", f"the code of {path}")
            for part in ("__defaults__", "__kwdefaults__"):
                if getattr(function, part):
                    self.walk(getattr(function, part), f"{name}.{part}", f"a default of {path}")
        elif not (is_engine(code.co_filename) or is_library(function.__globals__.get("__name__"))):
            return  # it did not run
        for variable, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            try:
                content = cell.cell_contents
            except ValueError:
                continue
            is_constant = variable == "__class__" or code not in self.reach.codes  # a decorator's cell stays as it is
            self.walk(
                content, self.constant(content) if is_constant else f"{self.constant(cell)}.cell_contents", variable
            )
        self._named(vars(function), self.constant(vars(function)), path)

    def _class(self, cls: type) -> None:
        for base in cls.__mro__:
            if not (_is_own(base) or is_library(base.__module__) or id(base.__mro__) in self.variables):
                self.variables[id(base.__mro__)] = "", base.__mro__
                members = vars(base)
                self.guard(f"len({self.constant(members)}) != {len(members)}")
                for name, member in members.items():
                    inner = getattr(member, "fget", getattr(member, "__func__", member))
                    is_open = self.reach.is_open and not name.startswith("_")
                    has_run = isinstance(inner, FunctionType) and self.reach.has_run(inner)
                    if is_open or has_run or self.reach.names(name, member):
                        self._entry(members, self.constant(members), name, f"{base.__name__}.{name}")

    def _instance(self, value: Any, name: str, attributes: str, path: str, is_argument: bool) -> None:
        bases = [base for base in type(value).__mro__[:-1] if base.__module__ not in ("typing", "abc")]
        if any(base.__flags__ & _IS_IN_C and not issubclass(base, (*_CONTAINERS, SimpleNamespace)) for base in bases):
            raise self.reach.refusal(path, f"is a {type(value).__name__}, whose state cannot be followed")
        self._class(type(value))
        in_library = any(is_library(base.__module__) for base in bases)
        is_open = self.reach.is_open or (in_library and not isinstance(value, argparse.Namespace | SimpleNamespace))
        own = self.reach.own.get(type(value), ())
        members = [each for names in value._names.values() for each in names] if "__dict__" in own else ()
        if hasattr(value, "__dict__"):
            self._fact(f"the attributes of {path}", len(vars(value)), len(vars(value)))
            is_library_layer = _is_own(type(value))  # its attributes do not come and go, so their count is enough
            keys = self.constant(list(vars(value)))
            self.guard(f"len({attributes}) != {len(vars(value))}" if is_library_layer else f"[*{attributes}] != {keys}")
        for key, held in _vars_of(value).items():
            is_named = is_open or self.reach.names(key, held) or key in own or key in members
            if is_named or (callable(held) and self.reach.has_run(held)):
                self._entry(vars(value), attributes, key, f"{path}.{key}", is_argument)
        for base in bases:
            for key, slot in vars(base).items():
                is_slot = isinstance(slot, MemberDescriptorType) and not key.startswith("__")
                if is_slot and (is_open or self.reach.names(key, None)):
                    lookup = f"getattr({name}, {key!r}, ABSENT)"
                    self.walk(getattr(value, key, ABSENT), lookup, f"{path}.{key}", is_argument)

    # Tensors

    def _hold(self, tensor: Tensor, expression: str, path: str, is_argument: bool) -> Held:
        held = self.held[id(tensor)] = Held(tensor, self._variable(tensor, expression), path, is_argument)
        array = tensor._array
        kind = type(array), array.shape, array.strides, array.dtype, held.node is None, held.grad is None
        self._fact(path, id(tensor), kind)
        return held

    def _tensor(self, tensor: Tensor, expression: str, path: str, is_argument: bool) -> None:
        held = self._hold(tensor, expression, path, is_argument)
        name, node = held.variable, held.node
        other_type = f"type({name}) is not {self.constant(type(tensor))}"
        if node is None:
            base_has_node = f"{name}._base is not None and {name}._base._node is not None"
            tests = f"{other_type} or {name}._node is not None or ({base_has_node})"
        elif node.parents:  # the recording sees to it that the function does not build on that graph
            tests = f"{other_type} or not {name}._node.parents"
        elif is_argument:
            tests = f"{other_type} or {name}._node.parents"
        else:
            tests = f"{name}._node is not {self.constant(node)}"
        hooks = "" if node is None or node.hooks else f" or {name}._node.hooks"
        self.guard(f"{tests}{hooks} or {name}._grad is {'not ' * (held.grad is None)}None")
        self._fact(f"the hooks of {path}", len(node.hooks or ()) if node else 0, None)
        if node and node.hooks:
            self.walk(node.hooks, f"{name}._node.hooks", f"the hooks of {path}")
        self._class(type(tensor))
        if self.reach.is_open:
            self.guard(f"len({name}.__dict__) != {len(vars(tensor))}")
        self._named(vars(tensor), f"{name}.__dict__", path, *vars(tensor) if self.reach.is_open else ())

    def _walk_gradients(self) -> None:
        for owner in list(self.held.values()):
            if owner.grad is not None:
                start, facts, is_known = len(self.lines), self.facts, id(owner.grad) in self.held
                self.facts = {}  # a gradient may be replaced
                self.walk(owner.grad, f"{owner.variable}._grad", f"{owner.path}.grad")
                self.facts = facts
                if not is_known:
                    gradient = self.held[id(owner.grad)]
                    gradient.lines, self.lines = self.lines[start:], self.lines[:start]

    def _optimizer(self, optimizer: PackedOptimizer, attributes: str, path: str) -> None:
        """Unless the user's code looks inside it, its numbers may change, and its state needs few checks."""
        self._class(type(optimizer))
        is_inspected = not {"param_groups", "state"}.isdisjoint(self.reach.attributes | self.reach.texts)
        self.guard(f"len({attributes}) != {len(vars(optimizer))}")
        own = {key: value for key, value in vars(optimizer).items() if key not in ("param_groups", "state", "_plans")}
        self._named(own, attributes, path, *own if self.reach.is_open else ())
        groups = self._variable(object(), f"{attributes}['param_groups']")
        self.guard(f"len({groups}) != {len(optimizer.param_groups)}")
        for i, group in enumerate(optimizer.param_groups):
            name, numbers = self._variable(group, f"{groups}[{i}]"), self.numbers.setdefault(id(group), {})
            self.guard(f"len({name}) != {len(group)}")
            for key, value in group.items():
                lookup, parts = f"{name}[{key!r}]", value if isinstance(value, tuple | list) else [value]
                is_number = type(key) is str and bool(parts) and all(map(_is_number, parts))
                if is_number:
                    numbers[key] = [f"{lookup}[{j}]" for j in range(len(parts))] if parts is value else lookup
                    self._fact(f"{path}.param_groups[{i}][{key!r}]", key_of(value), None)
                if is_inspected or not (is_number or key in ("foreach", "fused", "capturable", "differentiable")):
                    self._entry(group, name, key, f"{path}.param_groups[{i}][{key!r}]")
        if is_inspected:
            self._entry(vars(optimizer), attributes, "state", f"{path}.state")
        else:
            self._state(optimizer, self._variable(object(), f"{attributes}['state']"), path)

    def _state(self, optimizer: Optimizer, name: str, path: str) -> None:
        self._fact(f"{path}.state", len(optimizer.state), len(optimizer.state))
        for param, entries in optimizer.state.items():
            if id(param) in self.held and entries:
                own = self._variable(object(), f"{name}.get({self.held[id(param)].variable})")
                for key, value in entries.items():
                    where = f"{self.held[id(param)].path}.{key}"
                    if isinstance(value, Tensor) and type(key) is str and id(value) not in self.held:
                        self._hold(value, f"{own}[{key!r}]", where, False).owner = self.held[id(param)]
                    else:
                        self._entry(entries, own, key, where)

    def unreached(self, ran: set[CodeType]) -> list[CodeType]:
        """Code that ran with a closure that the walk did not come to."""
        inner = {each for code in ran for each in code.co_consts if isinstance(each, CodeType)}
        return [code for code in ran - self.codes - inner if set(code.co_freevars) - {"__class__"}]


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.floating) and type(value) is not bool


def _vars_of(value: Any) -> dict[str, Any]:
    found = getattr(value, "__dict__", None)
    return found if isinstance(found, dict) else {}
