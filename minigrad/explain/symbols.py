"""The vocabulary on symbols: a formula that runs on them writes itself out as NumPy."""

from __future__ import annotations

import math
import operator
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from minigrad.backend.erf import erf
from minigrad.backend.vocabulary import Array, Axes, Shape, Vocabulary

COMPARISON, OR, XOR, AND, SUM, PRODUCT, SIGN, POWER, ATOM = range(9)  # how tightly each kind of expression binds
LONGEST_INLINE = 90


class Tight:
    """An operand that needs parentheses unless it binds at least this tightly."""

    def __init__(self, operand: Any, rank: int) -> None:
        self.operand, self.rank = operand, rank


class Key:
    """What stands between square brackets."""

    def __init__(self, key: Any) -> None:
        self.given = key
        parts = list(key) if isinstance(key, tuple) else [key]
        self.parts = parts[:-1] if len(parts) > 1 and parts[-1] is ... else parts


def _values(operand: Any) -> Any:
    if type(operand) in (tuple, list):
        return type(operand)(map(_values, operand))
    return operand.value if isinstance(operand, Symbol) else operand


def _binary(function: Callable[[Any, Any], Any], sign: str, rank: int, swapped: bool = False) -> Any:
    def method(self: Symbol, other: Any) -> Symbol:
        a, b = (other, self) if swapped else (self, other)
        left = Tight(a, rank + (rank in (POWER, COMPARISON)))
        return Symbol(function(_values(a), _values(b)), f"{{}} {sign} {{}}", left, Tight(b, rank + 1), rank=rank)

    return method


def _both_ways(function: Callable[[Any, Any], Any], sign: str, rank: int) -> tuple[Any, Any]:
    return _binary(function, sign, rank), _binary(function, sign, rank, swapped=True)


def call(function: Callable[..., Any], template: str, first: tuple[Any, ...], /, *args: Any, **kwargs: Any) -> Symbol:
    """The symbol for a call of `function`, which is written as `template` filled with `first`."""
    value = function(*_values(args), **{name: _values(arg) for name, arg in kwargs.items()})
    holes = ", ".join(["{}"] * len(args) + [f"{name}={{}}" for name in kwargs])
    return Symbol(value, f"{template}({holes})", *first, *args, *kwargs.values())


class Symbol:
    """An expression and its value. Once it has a name, it is written as that."""

    def __init__(self, value: Array, template: str, *operands: Any, rank: int = ATOM) -> None:
        self.value, self.template, self.operands, self.rank = np.asarray(value), template, operands, rank
        self.name = ""
        self.edits: list[tuple[str, tuple[Any, ...]]] = []  # statements that fill it in, with its name as {0}

    __add__, __radd__ = _both_ways(operator.add, "+", SUM)
    __sub__, __rsub__ = _both_ways(operator.sub, "-", SUM)
    __mul__, __rmul__ = _both_ways(operator.mul, "*", PRODUCT)
    __truediv__, __rtruediv__ = _both_ways(operator.truediv, "/", PRODUCT)
    __matmul__, __rmatmul__ = _both_ways(operator.matmul, "@", PRODUCT)
    __pow__, __rpow__ = _both_ways(operator.pow, "**", POWER)
    __and__, __rand__ = _both_ways(operator.and_, "&", AND)
    __or__, __ror__ = _both_ways(operator.or_, "|", OR)
    __xor__, __rxor__ = _both_ways(operator.xor, "^", XOR)
    __lt__, __le__ = _binary(operator.lt, "<", COMPARISON), _binary(operator.le, "<=", COMPARISON)
    __gt__, __ge__ = _binary(operator.gt, ">", COMPARISON), _binary(operator.ge, ">=", COMPARISON)
    __eq__, __ne__ = _binary(operator.eq, "==", COMPARISON), _binary(operator.ne, "!=", COMPARISON)
    __array_priority__ = 1000

    def __neg__(self) -> Symbol:
        return Symbol(-self.value, "-{}", Tight(self, SIGN), rank=SIGN)

    def __invert__(self) -> Symbol:
        return Symbol(~self.value, "~{}", Tight(self, SIGN), rank=SIGN)

    def __len__(self) -> int:
        return len(self.value)

    def __bool__(self) -> bool:
        return bool(self.value)

    def __getitem__(self, key: Any) -> Symbol:
        return Symbol(self.value[_values(key)], "{}[{}]", Tight(self, ATOM), Key(key))

    def __setitem__(self, key: Any, value: Any) -> None:
        self.value[_values(key)] = _values(value)
        if isinstance(value, Symbol) and value.template == "{} + {}" and self._is_part(value.operands[0].operand, key):
            self.edits.append(("{0}[{1}] += {2}", (Key(key), value.operands[1].operand)))
        else:
            self.edits.append(("{0}[{1}] = {2}", (Key(key), value)))

    def _is_part(self, other: Any, key: Any) -> bool:
        """Whether the other is `self[key]`. Python turns `y[key] += a` into `y[key] = y[key] + a`."""
        is_indexed = isinstance(other, Symbol) and other.template == "{}[{}]"
        return is_indexed and other.operands[0].operand is self and other.operands[1].given is key

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        found = getattr(self.value, name)
        if name == "T":
            return Symbol(found, "{}.T", Tight(self, ATOM))
        return partial(call, found, f"{{}}.{name}", (Tight(self, ATOM),)) if callable(found) else found


class _Library:
    """Stands for NumPy, or for a part of it."""

    def __init__(self, real: Any, path: str) -> None:
        self.real, self.path = real, path

    def __getattr__(self, name: str) -> _Library:
        return _Library(getattr(self.real, name), f"{self.path}.{name}")

    def __call__(self, *args: Any, **kwargs: Any) -> Symbol:
        return call(self.real, self.path, (), *args, **kwargs)


def _axis(x: Symbol, axes: Axes, keepdims: bool) -> dict[str, Any]:
    every = len(axes) == x.ndim and not keepdims
    return ({} if every else {"axis": axes[0] if len(axes) == 1 else axes}) | ({"keepdims": True} if keepdims else {})


class Writer(Vocabulary):
    """Each word as the plain vocabulary defines it, except where a person would write something shorter."""

    def __init__(self) -> None:
        super().__init__(_Library(np, "np"), "cpu")
        self.abs, self.erf = self.lib.abs, partial(call, erf, "erf", ())

    def from_numpy(self, array: Array) -> Array:
        return Symbol(array, f"np.array({array.tolist()}, np.{array.dtype.name})")

    def transfer(self, x: Array, source: Vocabulary, destination: Vocabulary) -> Array:
        return x

    def astype(self, x: Array, dtype: Any) -> Array:
        return x if x.dtype == dtype else x.astype(dtype)

    def zeros_like(self, x: Array) -> Array:
        return self.lib.zeros_like(x)

    def ones_like(self, x: Array) -> Array:
        return self.lib.ones_like(x)

    def pow(self, x: Array, exponent: Array) -> Array:
        return x if type(exponent) in (int, float) and exponent == 1 else super().pow(x, exponent)

    def sign(self, x: Array) -> Array:
        return super().sign(x) if np.isnan(x.value).any() else self.lib.sign(x)

    def mask(self, x: Array, keep: Array) -> Array:
        return self.where(keep if np.asarray(_values(keep)).dtype.kind == "b" else keep != 0, x, 0)

    def sum(self, x: Array, axes: Axes, keepdims: bool) -> Array:
        return x.sum(**_axis(x, axes, keepdims))

    def mean(self, x: Array, axes: Axes, keepdims: bool) -> Array:
        return x.mean(**_axis(x, axes, keepdims)) if x.size else super().mean(x, axes, keepdims)

    def max(self, x: Array, axes: Axes, keepdims: bool) -> Array:
        return x.max(**_axis(x, axes, keepdims))

    def min(self, x: Array, axes: Axes, keepdims: bool) -> Array:
        return x.min(**_axis(x, axes, keepdims))

    def reshape(self, x: Array, shape: Shape) -> Array:
        return x if x.shape == shape else x.reshape(shape)

    def swapaxes(self, x: Array, first: int, second: int) -> Array:
        return x.T if x.ndim == 2 and (first - second) % 2 else x.swapaxes(first, second)

    def matmul(self, a: Array, b: Array) -> Array:
        return a @ b

    def contract(self, equation: str, a: Array, b: Array) -> Array:
        return self.lib.einsum(equation, a, b, order="C")

    def assign(self, x: Array, value: Array, *key: Any) -> Array:
        y = self.lib.array(x)
        y[key] = value
        return y

    def add_at(self, x: Array, key: tuple[Any, ...], values: Array) -> None:
        np.add.at(x.value, _values(key), _values(values))
        x.edits.append(("np.add.at({0}, np.s_[{1}], {2})", (Key(key), values)))


def _symbols_in(operand: Any) -> Iterator[Symbol]:
    if isinstance(operand, Symbol):
        yield operand
    elif isinstance(operand, Tight | Key | tuple | list):
        parts: Any = [operand.operand] if isinstance(operand, Tight) else getattr(operand, "parts", operand)
        for part in parts:
            yield from _symbols_in(part)


def parts_of(symbol: Symbol) -> Iterator[Symbol]:
    """The symbol, and each use of another in it, as far as those that have names."""
    seen, stack = set(), [symbol]
    while stack:
        yield (each := stack.pop())
        if id(each) not in seen and not each.name:
            seen.add(id(each))
            stack.extend(_symbols_in([each.operands, [operands for _, operands in each.edits]]))


class Statement:
    """Writes `name = symbol`, after a line for each part that is used twice, is long, or is filled in place."""

    def __init__(self, fresh_name: Callable[[], str]) -> None:
        self.fresh_name, self.lines, self.uses = fresh_name, list[str](), Counter[int]()

    def write(self, name: str, symbol: Symbol) -> list[str]:
        self.uses.update(map(id, parts_of(symbol)))
        if symbol.name:
            return [f"{name} = {symbol.name}"]
        self._define(name, symbol, self._spelt(symbol))
        return self.lines

    def _spelt(self, symbol: Symbol) -> str:
        return symbol.template.format(*map(self._text, symbol.operands))

    def _define(self, name: str, symbol: Symbol, expression: str) -> None:
        self.lines.append(f"{name} = {expression}")
        symbol.name = name  # from here on, since an edit may read what the earlier ones have left
        for template, operands in symbol.edits:
            self.lines.append(template.format(name, *map(self._text, operands)))

    def _text(self, operand: Any, rank: int = COMPARISON) -> str:
        if isinstance(operand, Tight):
            return self._text(operand.operand, operand.rank)
        if isinstance(operand, Symbol):
            if not operand.name:
                text = self._spelt(operand)
                if self.uses[id(operand)] == 1 and not operand.edits and len(text) <= LONGEST_INLINE:
                    return text if operand.rank >= rank else f"({text})"
                self._define(self.fresh_name(), operand, text)
            return operand.name
        if isinstance(operand, Key):
            return ", ".join(map(self._text, operand.parts)) or "()"
        if isinstance(operand, tuple | list):
            inner = ", ".join(map(self._text, operand))
            return f"[{inner}]" if isinstance(operand, list) else f"({inner}{',' * (len(operand) == 1)})"
        text = literal(operand)
        return f"({text})" if text.startswith("-") and rank > SIGN else text


def literal(value: Any) -> str:
    if isinstance(value, slice):
        ends = ["" if end is None else str(operator.index(end)) for end in (value.start, value.stop, value.step)]
        return ":".join(ends[:2] if ends[2] in ("", "1") else ends)
    if isinstance(value, np.dtype):
        return f"np.{value.name}"
    value = value.item() if isinstance(value, np.generic) else value
    if type(value) is float and not math.isfinite(value):
        return repr(value).replace("inf", "np.inf").replace("nan", "np.nan")
    if value is None or value is ... or type(value) in (bool, int, float, str):
        return "..." if value is ... else repr(value)
    raise TypeError(f"a {type(value).__name__} cannot be written as source")
