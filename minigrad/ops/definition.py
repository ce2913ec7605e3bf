'''How an operation is written: a forward function, and one derivative rule for each input.

    @elementwise
    def tanh(xp, x):
        """y = tanh(x)"""
        return xp.tanh(x)

    @tanh.gradient("x")
    def _(xp, g, y):
        """dx = g · (1 − y²)"""
        return g * (1 - y * y)

`xp` is the array vocabulary and `g` is the gradient that arrives at the result. A rule's other parameters say what
the graph must save for it. It may name any parameter of the forward function, and also

    y        the result
    x_shape  the shape of the first argument, which does not keep that argument's values alive
    i        in the rule for `*parts`, which of them is meant

A rule never undoes broadcasting or restores a dtype: the backward walk does that. It must not edit its arguments,
and uses only operators and those words of `xp` that are operations too, so that it can itself be differentiated.
'''

from collections.abc import Callable
from functools import lru_cache, partial
from inspect import CO_VARARGS
from operator import itemgetter
from typing import Any, TypeAlias

from minigrad.backend.vocabulary import Array, Vocabulary

XP: TypeAlias = Vocabulary
Formula: TypeAlias = Callable[..., Array]

OPERATIONS: dict[str, "Operation"] = {}


def _parameters(function: Formula) -> list[str]:
    """The names of a function's parameters, with a star before a variadic one."""
    code = function.__code__
    names = list(code.co_varnames[: code.co_argcount])
    return [*names, "*" + code.co_varnames[code.co_argcount]] if code.co_flags & CO_VARARGS else names


class Rule:
    """The derivative for the argument at `position`. `reads` are places in `[*arguments, y, x_shape]`."""

    __slots__ = ("function", "pick", "position", "reads")

    def __init__(self, function: Formula, position: int, reads: list[int]) -> None:
        self.function, self.position, self.reads = function, position, reads
        self.pick: Callable[[list[Any]], Any]
        if len(reads) > 1:
            self.pick = itemgetter(*reads)
        else:  # a slice, so that the result is a sequence here too
            self.pick = itemgetter(slice(reads[0], reads[0] + 1) if reads else slice(0))


class Operation:
    """A forward function and its derivative rules. An input that has no rule is a constant."""

    def __init__(self, forward: Formula, is_elementwise: bool = False, is_view: bool = False) -> None:
        self.forward, self.name = forward, forward.__name__
        self.is_elementwise, self.is_view = is_elementwise, is_view
        self.parameters = _parameters(forward)[1:]
        self.gradients: dict[str, Formula] = {}
        self.saves_inputs = self.reads_shape = False
        self.rules = lru_cache(maxsize=32)(self._rules)
        self.__doc__ = forward.__doc__
        OPERATIONS.setdefault(self.name, self)

    def gradient(self, *inputs: str) -> Callable[[Formula], Formula]:
        """Declare the decorated function to be the derivative rule for each of the named inputs."""

        def register(rule: Formula) -> Formula:
            reads = _parameters(rule)[2:]
            unknown = {*inputs, *reads} - {*self.parameters, "y", "x_shape", "i"}
            if unknown:
                raise TypeError(f"{self.name}: a rule names {sorted(unknown)}, but its inputs are {self.parameters}")
            self.gradients.update(dict.fromkeys(inputs, rule))
            self.saves_inputs |= any(name in self.gradients for name in reads)
            self.reads_shape |= "x_shape" in reads
            self.rules.cache_clear()
            return rule

        return register

    def _rules(self, count: int) -> list[Rule]:
        """The rules for a call with `count` arguments, with names turned into positions."""
        places = {"y": [count], "x_shape": [count + 1], "i": []}
        for position, name in enumerate(self.parameters):
            places[name] = list(range(position, count)) if name.startswith("*") else [position]
        rules = []
        for name, function in self.gradients.items():
            wanted = _parameters(function)[2:]
            reads = [place for parameter in wanted for place in places[parameter]]
            for i, position in enumerate(places[name]):
                rules.append(Rule(partial(function, i=i) if "i" in wanted else function, position, reads))
        return rules

    def __repr__(self) -> str:
        return f"<operation {self.name}>"


def op(forward: Formula) -> Operation:
    """Declare an operation. Its result is a new, contiguous array."""
    return Operation(forward)


def elementwise(forward: Formula) -> Operation:
    """Declare an operation that treats each element alone. Its inputs broadcast, and its result has their layout."""
    return Operation(forward, is_elementwise=True)


def view(forward: Formula) -> Operation:
    """Declare an operation whose result may share memory with its first argument."""
    return Operation(forward, is_view=True)
