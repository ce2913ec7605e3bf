"""Arithmetic and mathematical functions, element by element."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from minigrad.backend import dtypes
from minigrad.core.functions.arguments import array_of
from minigrad.core.functions.promotion import as_tensors, cast, floating, operand, promote
from minigrad.core.variable import Variable, apply, named, values_of
from minigrad.ops import OPERATIONS, Operation, activations, arithmetic, elementary, logic

if TYPE_CHECKING:
    from minigrad.core.tensor import Tensor


def _describing(op: Operation, function: Any) -> Any:
    function.__name__ = function.__qualname__ = op.name
    function.__doc__ = op.__doc__
    return function


def unary(op: Operation, to_float: bool = True) -> Callable[[Tensor], Tensor]:
    """The function for an operation of one tensor."""

    def function(input: Tensor) -> Tensor:
        if array_of(op.name, input).dtype.kind != "f" and to_float:
            input = floating(op.name, input)
        return apply(op, input)

    return _describing(op, function)


def binary(op: Operation, to_float: bool = False) -> Callable[[Any, Any], Tensor]:
    """The function for an operation of two tensors or numbers."""

    def function(input: Any, other: Any) -> Tensor:
        return apply(op, *promote(op.name, input, other, to_float))

    return _describing(op, function)


def automatic(name: str) -> Callable[..., Tensor] | None:
    """The function for a newly written elementwise operation of one or two tensors, so that it needs no more code."""
    op = OPERATIONS.get(name)
    if op is None or not op.is_elementwise or op.parameters not in (["x"], ["a", "b"]):
        return None
    return unary(op) if len(op.parameters) == 1 else binary(op, to_float=True)


sqrt, rsqrt, reciprocal = unary(elementary.sqrt), unary(elementary.rsqrt), unary(elementary.reciprocal)
exp, expm1, erf = unary(elementary.exp), unary(elementary.expm1), unary(elementary.erf)
log, log2, log10 = unary(elementary.log), unary(elementary.log2), unary(elementary.log10)
sin, cos, tan = unary(elementary.sin), unary(elementary.cos), unary(elementary.tan)
asin, acos, atan = unary(elementary.asin), unary(elementary.acos), unary(elementary.atan)
sinh, cosh, tanh = unary(elementary.sinh), unary(elementary.cosh), unary(elementary.tanh)
sigmoid, relu = unary(activations.sigmoid), unary(activations.relu, to_float=False)
neg, abs = unary(arithmetic.neg, to_float=False), unary(arithmetic.abs, to_float=False)
floor, ceil = unary(arithmetic.floor, to_float=False), unary(arithmetic.ceil, to_float=False)
sign, trunc = unary(arithmetic.sign, to_float=False), unary(arithmetic.trunc, to_float=False)
mul, atan2 = binary(arithmetic.mul), binary(elementary.atan2, to_float=True)
maximum, minimum = binary(arithmetic.maximum), binary(arithmetic.minimum)


def add(input: Any, other: Any, *, alpha: float = 1) -> Tensor:
    """input + alpha · other

    >>> minigrad.add(minigrad.ones(2), minigrad.tensor([1, 2]), alpha=10)
    tensor([11., 21.])
    """
    return apply(arithmetic.add, *promote("add", input, other if alpha == 1 else other * alpha))


def sub(input: Any, other: Any, *, alpha: float = 1) -> Tensor:
    """input − alpha · other"""
    for each in (input, other):
        if isinstance(each, Variable) and each._array.dtype.kind == "b":
            raise RuntimeError("sub: subtraction with a bool tensor is not supported. Invert a mask with ~mask.")
    result = apply(arithmetic.sub, *promote("sub", input, other if alpha == 1 else other * alpha))
    return result if isinstance(input, Variable) else named(result, "RsubBackward1")


def div(input: Any, other: Any, *, rounding_mode: str | None = None) -> Tensor:
    """input / other, exactly, or rounded by "floor" or "trunc".

    >>> minigrad.div(minigrad.tensor([7, -7]), 2, rounding_mode="trunc")
    tensor([ 3, -3])
    """
    if rounding_mode is None:
        return apply(arithmetic.div, *promote("div", input, other, to_float=True))
    if rounding_mode not in ("floor", "trunc"):
        raise RuntimeError(f"div: rounding_mode must be None, 'floor' or 'trunc', not {rounding_mode!r}")
    a, b = as_tensors(*promote("div", input, other))
    if rounding_mode == "floor":
        result = floor_divide(a, b)
    else:
        result = trunc(a / b) if a.is_floating_point() else floor_divide(a - fmod(a, b), b)
    return named(result, "DivBackward2")


def _dividing(op: Operation) -> Callable[[Any, Any], Tensor]:
    label = op.name.title().replace("_", "") + "Backward"

    def function(input: Any, other: Any) -> Tensor:
        a, b = promote(op.name, input, other)
        is_whole = (a if isinstance(a, Variable) else b)._array.dtype.kind != "f"
        if is_whole and not (values_of(b, "integer division").all() if isinstance(b, Variable) else b):
            raise RuntimeError(f"{op.name}: ZeroDivisionError: an integer divisor is 0")
        return named(apply(op, *as_tensors(a, b)), label + "01"[isinstance(other, Variable)])

    return _describing(op, function)


floor_divide = _dividing(arithmetic.floor_divide)
remainder, fmod = _dividing(arithmetic.remainder), _dividing(arithmetic.fmod)


def pow(input: Any, exponent: Any) -> Tensor:
    """input raised to a power.

    >>> minigrad.tensor([1, 2, 3]) ** 2
    tensor([1, 4, 9])
    """
    base, exponent = promote("pow", input, exponent)
    if not isinstance(exponent, Variable):
        return apply(arithmetic.pow, base, exponent)
    result = apply(arithmetic.pow, *as_tensors(base, exponent))
    return named(result, "PowBackward1") if isinstance(base, Variable) else named(result.contiguous(), "PowBackward2")


def log1p(input: Tensor) -> Tensor:
    """log(1 + x), accurate for small x."""
    return named(apply(elementary.log1p, floating("log1p", input)), "Log1PBackward0")


def square(input: Tensor) -> Tensor:
    return pow(input, 2)


def round(input: Tensor, *, decimals: int = 0) -> Tensor:
    """Round to so many decimals; a tie goes to the even neighbour."""
    if array_of("round", input).dtype.kind != "f" and not decimals:
        return input.clone()
    if not decimals:
        return apply(arithmetic.round, input)
    scale = 10.0 ** max(decimals, -decimals)
    return named(round(input * scale) / scale if decimals > 0 else round(input / scale) * scale, "RoundBackward1")


def clamp(input: Tensor, min: Any = None, max: Any = None) -> Tensor:
    """Hold each element between two bounds.

    >>> minigrad.tensor([-2.0, 0.5, 3.0]).clamp(0, 1)
    tensor([0.0000, 0.5000, 1.0000])
    """
    array_of("clamp", input)
    if min is None and max is None:
        raise RuntimeError("clamp: at least one of 'min' or 'max' must not be None")
    for op, bound in ((arithmetic.clamp_min, min), (arithmetic.clamp_max, max)):
        if bound is not None:
            input = apply(op, *promote("clamp", input, bound))
    return named(input, f"ClampBackward{int(not isinstance(min, Variable) and not isinstance(max, Variable))}")


def clamp_min(input: Tensor, min: Any) -> Tensor:
    return named(clamp(input, min=min), "ClampMinBackward0")


def clamp_max(input: Tensor, max: Any) -> Tensor:
    return named(clamp(input, max=max), "ClampMaxBackward0")


def _require_mask(name: str, mask: Tensor) -> None:
    if array_of(name, mask).dtype.kind != "b":
        raise RuntimeError(f"{name}: expected a boolean mask, not {mask.dtype}. Compare first, as in mask == 0.")


def where(condition: Tensor, input: Any = None, other: Any = None) -> Any:
    """`input` where the condition holds and `other` elsewhere; with neither, the places where it holds.

    >>> x = minigrad.tensor([-1.0, 2.0])
    >>> minigrad.where(x > 0, x, 0)
    tensor([0., 2.])
    """
    if input is None and other is None:
        array_of("where", condition)
        return condition.nonzero(as_tuple=True)
    _require_mask("where", condition)
    return apply(arithmetic.where, condition, *promote("where", input, other))


def masked_fill(input: Tensor, mask: Tensor, value: Any) -> Tensor:
    """`input`, with `value` where the mask holds."""
    _require_mask("masked_fill", mask)
    value = operand("masked_fill", value)
    if isinstance(value, Variable) and value._array.ndim:
        raise RuntimeError(f"masked_fill: the value must be a number or 0-d, not of shape {value._array.shape}")
    filler = cast(value, input.dtype) if isinstance(value, Variable) else input.new_full((), value)  # type: ignore[arg-type]
    return named(
        apply(arithmetic.where, mask, filler, input).contiguous(),
        f"MaskedFillBackward{int(isinstance(value, Variable))}",
    )


def nan_to_num(input: Tensor, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None) -> Tensor:
    """Replace NaN and the infinities; by default with 0 and the largest finite numbers."""
    if array_of("nan_to_num", input).dtype.kind != "f":
        return input.clone()
    limits, infinite = dtypes.finfo(input.dtype), apply(logic.isinf, input)
    result = masked_fill(input, infinite & (input > 0), limits.max if posinf is None else posinf)
    result = masked_fill(result, infinite & (input < 0), limits.min if neginf is None else neginf)
    return named(masked_fill(result, input != input, nan), "NanToNumBackward0")


def lerp(input: Tensor, end: Tensor, weight: Any) -> Tensor:
    """input + weight · (end − input)"""
    return named(input + weight * (end - input), f"LerpBackward{int(isinstance(weight, Variable))}")


def addcmul(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: float = 1) -> Tensor:
    """input + value · tensor1 · tensor2"""
    return named(input + value * tensor1 * tensor2, "AddcmulBackward0")


def addcdiv(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: float = 1) -> Tensor:
    """input + value · tensor1 / tensor2"""
    return named(input + value * tensor1 / tensor2, "AddcdivBackward0")
