"""One function of arrays on the GPU, as fused kernels in place of a CuPy call for each of its steps."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from minigrad.backend.cpu import quiet
from minigrad.backend.gpu import CuPyVocabulary
from minigrad.kernels.cuda.launches import launches_of, stages_of
from minigrad.kernels.cuda.source import BY_VALUE, DIRECT
from minigrad.kernels.cuda.statements import is_literal
from minigrad.kernels.cuda.tracing import CudaNative, CudaProgram
from minigrad.kernels.schedule import plan_memory
from minigrad.kernels.tracer import TYPES, Buffer, Traced, Untraceable, twin_of

MOST_VERSIONS = 256


def is_for_gpu(args: Sequence[Any]) -> bool:
    return type(args[0]) is CuPyVocabulary


def kinds_of(args: Sequence[Any], of_number: Callable[[Any], Any] = repr) -> tuple[Any, ...]:
    """What a version assumes: each array's layout, and anything else's value. 1 is not 1.0, nor 0.0 −0.0."""
    array = args[0].lib.ndarray
    return tuple(
        [
            (arg.dtype, arg.shape, arg.strides) if type(arg) is array else of_number(arg) if type(arg) is float else arg
            for arg in args
        ]
    )


class Version:
    """The launches for arguments of one kind. A float is a number that may change if `varying`, and else is fixed."""

    def __init__(self, function: Callable[..., Any], args: Sequence[Any], varying: bool = False) -> None:
        self.xp, program = args[0], CudaProgram()
        self.arrays = [i for i, arg in enumerate(args) if type(arg) is self.xp.lib.ndarray]
        self.numbers = [i for i, arg in enumerate(args) if varying and type(arg) is float]
        if any(args[i].dtype not in TYPES or not args[i].size for i in self.arrays):
            raise Untraceable
        traced: list[Any] = [CudaNative(program), *args[1:]]
        for i in self.arrays:
            traced[i] = program.new("argument", twin_of(args[i]))
        for i in self.numbers:
            traced[i] = program.number(args[i])
        try:
            result = quiet().run(function, *traced)
        except (ValueError, TypeError, IndexError, OverflowError, AttributeError) as error:
            raise Untraceable from error
        slots = {traced[i].buffer: slot for slot, i in enumerate(self.arrays + self.numbers)}
        edited = set(slots)
        self.is_tuple, self.layouts = type(result) is tuple, list[Any]()
        self.results = [self._result(each, slots) for each in (result if self.is_tuple else (result,))]

        stages = stages_of(program)
        offsets, self.scratch = plan_memory(stages)
        constants = {each for stage in stages for each in stage.reads if each.origin == "constant"}
        self.constants = {each: self.xp.from_numpy(each.array) for each in constants if not is_literal(each)}
        slots |= {buffer: slot for slot, buffer in enumerate([*offsets, *self.constants], len(slots))}
        self.offsets, self.addresses = list(offsets.values()), [each.data.ptr for each in self.constants.values()]
        self.launches = launches_of(
            self.xp, stages, slots, lambda buffer: BY_VALUE if buffer.origin == "number" else DIRECT, edited
        )

    def _result(self, value: Any, slots: dict[Buffer, int]) -> int:
        """Its place among the arrays. It must be an argument as it is, or the whole of a new array."""
        if not isinstance(value, Traced) or value.place(value.shape)[0] or value.size != value.buffer.array.size:
            raise Untraceable
        if value.buffer.origin == "room" and value.flags.c_contiguous:
            value.buffer.origin, value.buffer.array = "argument", value.array
            slots[value.buffer] = len(slots)
            self.layouts.append((value.shape, value.dtype))
        elif value.buffer.origin != "argument" or value.array is not value.buffer.array:
            raise Untraceable
        return slots[value.buffer]

    def __call__(self, args: Sequence[Any]) -> Any:
        empty = self.xp.empty
        arrays = [args[i] for i in self.arrays] + [empty(*layout) for layout in self.layouts]
        words = [array.data.ptr for array in arrays]
        words[len(self.arrays) : len(self.arrays)] = [args[i] for i in self.numbers]
        if self.scratch:
            scratch = empty(self.scratch, np.uint8)  # the pool hands it out again only behind these launches
            words += [scratch.data.ptr + offset for offset in self.offsets]
        words += self.addresses
        for launch in self.launches:
            launch(words)
        return tuple([arrays[slot] for slot in self.results]) if self.is_tuple else arrays[self.results[0]]


class _Versions(dict[Any, Version]):
    """Stands in for a kernel's `call`, and hands the calls that it has no version for to the one before."""

    def __init__(self, otherwise: Callable[..., Any]) -> None:
        self.otherwise = otherwise

    def __call__(self, *args: Any) -> Any:
        try:
            version = self.get(kinds_of(args)) if is_for_gpu(args) else None
        except TypeError:  # an argument that cannot be a key
            version = None
        return self.otherwise(*args) if version is None else version(args)


def with_version(call: Callable[..., Any], function: Callable[..., Any], args: Sequence[Any]) -> Callable[..., Any]:
    versions = call if isinstance(call, _Versions) else _Versions(call)
    if len(versions) == MOST_VERSIONS:
        versions.clear()
    versions[kinds_of(args)] = Version(function, args)
    return versions


class Updater:
    """An optimizer's update. It is fused from its first call, so that it always heeds a fault, and for any rates."""

    def __init__(self, function: Callable[..., Any], otherwise: Callable[..., Any]) -> None:
        self.function, self.otherwise = function, otherwise
        self.versions: dict[Any, Version | None] = {}

    def __call__(self, *args: Any) -> None:
        at = next(i for i, arg in enumerate(args) if type(arg) is tuple)
        spread, end = (*args[:at], *map(float, args[at]), *args[at + 1 :]), at + len(args[at])
        kinds = kinds_of(spread, lambda number: (float, number != 0))
        if kinds not in self.versions:
            self.versions[kinds] = None
            with suppress(Untraceable):
                self.versions[kinds] = Version(lambda *a: self.function(*a[:at], a[at:end], *a[end:]), spread, True)
        version = self.versions[kinds]
        self.otherwise(*args) if version is None else version(spread)
