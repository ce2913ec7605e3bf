"""In eager mode, an operation that slides a window over a batch of images is a whole program of its own.

That is several times faster than NumPy's copies and products, and rounds differently. So it is compiled at the first
call and not once it is hot: the arguments alone decide the bits. Images come in few sizes; sequences, whose lengths
keep changing, are left out.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from minigrad.backend import threads
from minigrad.backend.cpu import CPU, quiet
from minigrad.backend.vocabulary import Shape
from minigrad.backend.windows import Window
from minigrad.kernels import runtime
from minigrad.kernels.executable import Executable
from minigrad.kernels.schedule import buffers_of, schedule
from minigrad.kernels.tracer import TYPES, Traced, Untraceable, twin_of
from minigrad.kernels.whole import Native, Outside, WholeProgram

WORTH_IT = 1 << 14  # elements of the largest argument
MOST_CELLS = 128  # of a window


class _Layout(NamedTuple):
    dtype: np.dtype
    shape: Shape
    strides: Shape
    size: int


def _as_an_array(x: Traced) -> Traced:
    """The value as the whole of a new piece of memory."""
    return x if x.flags.c_contiguous and x.size == x.buffer.array.size and x.buffer.origin == "room" else x.copy()


class _Version:
    def __init__(self, function: Callable[..., Any], kinds: Sequence[Any]) -> None:
        program = WholeProgram()
        self.given = [i for i, kind in enumerate(kinds) if type(kind) is _Layout]
        traced = [program.new("argument", twin_of(kind)) if type(kind) is _Layout else kind for kind in kinds]
        result = function(Native(program), *traced[1:])
        self.is_tuple = type(result) is tuple
        results = list(map(_as_an_array, result if self.is_tuple else (result,)))
        for each in results:
            each.buffer.origin, each.buffer.array = "argument", each.array
        stages = schedule(program.steps)
        if any(isinstance(stage, Outside) for stage in stages):
            raise Untraceable
        # Its intermediate values are arguments too, so that it holds no memory between calls.
        rooms = dict.fromkeys(buffer for stage in stages for buffer in buffers_of(stage) if buffer.origin == "room")
        for buffer in rooms:
            buffer.origin = "argument"
        made = [*(each.buffer for each in results), *rooms]
        self.count, self.layouts = len(results), [(each.array.shape, each.array.dtype) for each in made]
        arguments = {traced[i].buffer: traced[i].array for i in self.given}
        arguments |= {buffer: np.empty(*layout) for buffer, layout in zip(made, self.layouts, strict=True)}
        self.executable = Executable(stages, arguments, [], threads.get_num_threads())

    def __call__(self, args: Sequence[Any]) -> Any:
        made = [np.empty(*layout) for layout in self.layouts]
        if not self.executable.run(*[args[i] for i in self.given], *made):
            return None
        return tuple(made[: self.count]) if self.is_tuple else made[0]


@lru_cache(maxsize=512)
def _version(function: Callable[..., Any], requested_threads: int | None, *kinds: Any) -> _Version | None:
    try:
        return quiet().run(_Version, function, kinds) if runtime.is_available() else None
    except Untraceable:
        return None


def computed(function: Callable[..., Any], args: Sequence[Any], window: Window) -> Any:
    """`function(*args)`, or None if this is no such call."""
    arrays = [arg for arg in args if isinstance(arg, np.ndarray)]
    if args[0] is not CPU or window.image[0] == 1 or window.size[0] * window.size[1] > MOST_CELLS:
        return None
    if max(each.size for each in arrays) < WORTH_IT:
        return None
    if not all(each.dtype in TYPES and each.dtype.kind == "f" and each.size for each in arrays):
        return None
    kinds = [_Layout(x.dtype, x.shape, x.strides, x.size) if isinstance(x, np.ndarray) else x for x in args]
    version = _version(function, threads.requested, *kinds)
    return version and version(args)
