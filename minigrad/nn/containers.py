"""Modules that hold other modules, or parameters, in a list or a dict."""

from __future__ import annotations

import operator
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any, Self

from minigrad.core.tensor import Tensor
from minigrad.nn.module import Module
from minigrad.nn.parameter import Parameter


class _Numbered(Module):
    """What the list-like containers share. Members are named "0", "1" and so on, unless they were given names."""

    _holds = "module"

    def __len__(self) -> int:
        return len(self._names[self._holds])

    def __iter__(self) -> Iterator[Any]:
        return map(self.__dict__.__getitem__, self._names[self._holds])

    def _name_at(self, index: int) -> str:
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"index {index} is out of range for a {type(self).__name__} of {len(self)}")
        return list(self._names[self._holds])[index]

    def _put(self, name: str, member: Any) -> None:
        self._register(self._holds, name, member)

    def _renumber(self, members: list[Any]) -> None:
        self._members(self._holds).clear()
        self.extend(members)

    def __getitem__(self, index: Any) -> Any:
        return self._slice(index) if isinstance(index, slice) else self.__dict__[self._name_at(index)]

    def _slice(self, part: slice) -> Self:
        return type(self)(list(self)[part])  # type: ignore[call-arg]

    def __setitem__(self, index: int, member: Any) -> None:
        self._put(self._name_at(index), member)

    def __delitem__(self, index: int | slice) -> None:
        members = list(self)
        del members[index]
        self._renumber(members)

    def append(self, member: Any) -> Self:
        self._put(str(len(self)), member)
        return self

    def extend(self, members: Iterable[Any]) -> Self:
        for member in list(members):
            self.append(member)
        return self

    __iadd__ = extend

    def insert(self, index: int, member: Any) -> Self:
        *members, added = self.append(member)
        members.insert(index, added)
        self._renumber(members)
        return self

    def pop(self, index: int | slice) -> Any:
        member = self[index]
        del self[index]
        return member


class Sequential(_Numbered):
    """Layers applied one after another.

    >>> Sequential(minigrad.nn.Linear(4, 2), minigrad.nn.ReLU())
    Sequential(
      (0): Linear(in_features=4, out_features=2, bias=True)
      (1): ReLU()
    )
    """

    def __init__(self, *layers: Any) -> None:
        super().__init__()
        is_named = len(layers) == 1 and isinstance(layers[0], OrderedDict)
        for name, layer in layers[0].items() if is_named else enumerate(layers):
            self.add_module(str(name), layer)

    def forward(self, input: Any) -> Any:
        for layer in self:
            input = layer(input)
        return input

    def _slice(self, part: slice) -> Self:
        return type(self)(OrderedDict(list(self._modules.items())[part]))

    def __add__(self, other: Sequential) -> Sequential:
        return Sequential(*self, *other)


class ModuleList(_Numbered):
    """A list of modules whose parameters the owner knows of, unlike those in a plain list."""

    def __init__(self, modules: Iterable[Module] | None = None) -> None:
        super().__init__()
        self.extend(() if modules is None else modules)

    def __add__(self, other: Iterable[Module]) -> ModuleList:
        return ModuleList([*self, *other])

    def _child_lines(self) -> list[str]:
        lines, start = [], 0
        for text, run in groupby(map(repr, self)):
            count = len(list(run))
            lines.append(f"({start}): {text}" if count == 1 else f"({start}-{start + count - 1}): {count} x {text}")
            start += count
        return lines


class ParameterList(_Numbered):
    """A list of parameters that the owner knows of."""

    _holds = "parameter"

    def __init__(self, values: Iterable[Tensor] | None = None) -> None:
        super().__init__()
        self.extend(() if values is None else values)

    def _put(self, name: str, member: Any) -> None:
        super()._put(name, Parameter(member) if type(member) is Tensor else member)

    def extra_repr(self) -> str:
        sizes = ["x".join(map(str, parameter.shape)) for parameter in self]
        return "\n".join(f"  ({i}): Parameter containing: [{p.dtype} of size {sizes[i]}]" for i, p in enumerate(self))


class ModuleDict(Module):
    """A dict of modules whose parameters the owner knows of."""

    def __init__(self, modules: Any = None) -> None:
        super().__init__()
        self.update(modules or ())

    def __getitem__(self, key: str) -> Any:
        return self._modules[key]

    def __setitem__(self, key: str, module: Module) -> None:
        self.add_module(key, module)

    def __delitem__(self, key: str) -> None:
        del self._modules[key]

    def __len__(self) -> int:
        return len(self._modules)

    def __iter__(self) -> Iterator[str]:
        return iter(self._modules)

    def keys(self) -> Iterable[str]:
        return dict(self._modules).keys()

    def values(self) -> Iterable[Module]:
        return dict(self._modules).values()

    def items(self) -> Iterable[tuple[str, Module]]:
        return dict(self._modules).items()

    def pop(self, key: str) -> Module:
        return self._modules.pop(key)

    def clear(self) -> None:
        self._modules.clear()

    def update(self, modules: Any) -> None:
        for key, module in modules.items() if isinstance(modules, Mapping | ModuleDict) else modules:
            self[key] = module
