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
from typing import Any, NamedTuple, TypeAlias

from minigrad.backend.vocabulary import Array, Vocabulary
from minigrad.kernels.kernel import Kernel

XP: TypeAlias = Vocabulary
Formula: TypeAlias = Callable[..., Array]

OPERATIONS: dict[str, "Operation"] = {}


def _parameters(function: Formula) -> list[str]:
    """The names of a function's parameters, with a star before a variadic one."""
    code = function.__code__
    names = list(code.co_varnames[: code.co_argcount])
    return [*names, "*" + code.co_varnames[code.co_argcount]] if code.co_flags & CO_VARARGS else names


class Rule(NamedTuple):
    """The derivative for the argument at `position`. `reads` says which of the saved values it takes."""

    position: int
    function: Formula
    reads: list[int]


class Derivative:
    """The rules for those arguments of a call that need a gradient, and the values to save for them."""

    def __init__(self, op: "Operation", count: int, *positions: int) -> None:
        places = {"y": [count], "x_shape": [count + 1], "i": []}  # in [*arguments, y, x_shape]
        for position, name in enumerate(op.parameters):
            places[name] = list(range(position, count)) if name.startswith("*") else [position]
        self.op, self.rules = op, list[Rule]()
        saved: dict[int, int] = {}
        for position in positions:
            name = op.parameter_at(position)
            if name in op.gradients:
                function = op.gradients[name]
                wanted = _parameters(function)[2:]
                reads = [saved.setdefault(place, len(saved)) for parameter in wanted for place in places[parameter]]
                function = partial(function, i=position - places[name][0]) if "i" in wanted else function
                self.rules.append(Rule(position, function, reads))
        self.saves, self.saves_shape = list(saved), count + 1 in saved
        self.place_of_y = saved.get(count)
        self.saves_input = any(op.parameter_at(place) in op.gradients for place in saved if place < count)
        self.kernel = _kernel(partial(_follow, self.rules), *op.gradients.values())


def _follow(rules: list[Rule], xp: XP, g: Array, skip: tuple[int, ...], *saved: Any) -> tuple[Array, ...]:
    """The gradient that each rule gives, except for the rules whose numbers are in `skip`."""
    chosen = [rule for i, rule in enumerate(rules) if i not in skip] if skip else rules
    return tuple([function(xp, g, *map(saved.__getitem__, reads)) for _, function, reads in chosen])


def _is_own(formula: Formula) -> bool:
    return formula.__module__.startswith(f"{__package__}.")


def _kernel(function: Formula, *formulas: Formula) -> Kernel:
    """Only minigrad's own formulas are known to depend on nothing but their arguments, as native code requires."""
    return Kernel(function, all(map(_is_own, formulas)), widens=True)


class Operation:
    """A forward function and its derivative rules. An input that has no rule is a constant."""

    def __init__(self, forward: Formula, is_elementwise: bool = False, is_view: bool = False) -> None:
        self.forward, self.name = forward, forward.__name__
        self.is_elementwise, self.is_view = is_elementwise, is_view
        self.parameters = _parameters(forward)[1:]
        self.gradients: dict[str, Formula] = {}
        self.kernel = Kernel(forward, may_compile=False) if is_view else _kernel(forward, forward)
        self.derivative = lru_cache(maxsize=32)(partial(Derivative, self))
        self.__doc__ = forward.__doc__
        if self.name not in OPERATIONS or not _is_own(OPERATIONS[self.name].forward):  # a notebook's cell runs again
            OPERATIONS[self.name] = self

    def gradient(self, *inputs: str) -> Callable[[Formula], Formula]:
        """Declare the decorated function to be the derivative rule for each of the named inputs."""

        def register(rule: Formula) -> Formula:
            reads = _parameters(rule)[2:]
            unknown = {*inputs, *reads} - {*self.parameters, "y", "x_shape", "i"}
            if unknown:
                raise TypeError(f"{self.name}: a rule names {sorted(unknown)}, but its inputs are {self.parameters}")
            self.gradients.update(dict.fromkeys(inputs, rule))
            self.derivative.cache_clear()
            return rule

        return register

    def parameter_at(self, position: int) -> str:
        return self.parameters[min(position, len(self.parameters) - 1)]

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
