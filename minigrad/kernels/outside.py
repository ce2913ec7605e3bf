"""Calls from a program back into Python, on views of the program's memory."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from minigrad.backend.cpu import quiet
from minigrad.backend.devices import vocabulary_of
from minigrad.backend.vocabulary import Array
from minigrad.kernels.tracer import Buffer, Traced, view_at
from minigrad.kernels.whole import Outside


def compact(array: Array) -> Array:
    """Without the repeats of a broadcast."""
    return array[(*[slice(None) if stride else slice(1) for stride in array.strides], ...)]


def _view(owner: Array, *layout: Any) -> Array:
    return (view_at if isinstance(owner, np.ndarray) else vocabulary_of(owner).view_at)(owner, *layout)  # type: ignore[attr-defined]


class _ArgumentView:
    def __init__(self, position: int, layout: tuple[Any, ...] | None) -> None:
        self.position, self.layout = position, layout

    def __call__(self, arguments: Sequence[Any]) -> Array:
        return arguments[self.position] if self.layout is None else _view(arguments[self.position], *self.layout)


def _call(function: Callable[..., Any], inputs: list[Any], outs: list[Any], *arguments: Any) -> bool:
    def resolved(each: Any) -> Any:
        return each(arguments) if type(each) is _ArgumentView else each

    try:
        results = quiet().run(function, *map(resolved, inputs))
    except Exception:  # the run is undone, and the function then runs eagerly and reports it
        return False
    for out, result in zip(map(resolved, outs), results if type(results) is tuple else (results,), strict=False):
        if out is not None:
            if out.shape != result.shape:
                return False
            if 0 in out.strides:
                out, result = compact(out), result[tuple(map(slice, compact(out).shape))]
            out[...] = result
    return True


def bound(step: Outside, homes: Mapping[Buffer, Array], arguments: Mapping[Buffer, Array]) -> Callable[..., bool]:
    """The step as a function of the program's arguments, which says whether the run may go on.

    `homes` has an array that begins where each of the other buffers does. Nothing of the trace is kept alive.
    """
    positions = {buffer: i for i, buffer in enumerate(arguments)}

    def operand(each: Any) -> Any:
        if not isinstance(each, Traced):
            return each
        layout = each.place(each.shape)[0], each.shape, each.strides, each.dtype
        if each.buffer in homes:
            return _view(homes[each.buffer], *layout)
        like = arguments[each.buffer]
        return _ArgumentView(
            positions[each.buffer], None if layout == (0, like.shape, like.strides, like.dtype) else layout
        )

    return partial(_call, step.function, [*map(operand, step.inputs)], [*map(operand, step.outs)])
