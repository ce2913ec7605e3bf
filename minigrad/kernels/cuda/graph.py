"""A scheduled program as a CUDA graph.

A graph freezes its kernels' parameters, and each call has other arrays. So the kernels find those through a table in
the device's memory, which also holds the optimizer's numbers: a run is one small copy, and one launch.
"""

import struct
from collections.abc import Callable, Container, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from minigrad.backend.aliasing import bounds
from minigrad.backend.cpu import CPU
from minigrad.backend.gpu import CuPyVocabulary
from minigrad.kernels.cuda.launches import launches_of
from minigrad.kernels.cuda.source import DIRECT, INDIRECT
from minigrad.kernels.cuda.tracing import Check
from minigrad.kernels.outside import bound
from minigrad.kernels.schedule import buffers_of, plan_memory
from minigrad.kernels.tracer import Buffer
from minigrad.kernels.whole import Outside


def _layout(array: Any) -> tuple[Any, ...]:
    """Libraries differ on the strides of axes that have one element."""
    strides = [stride * (length > 1) for stride, length in zip(array.strides, array.shape, strict=True)]
    return array.dtype, array.shape, strides if array.size else []


class Graph:
    """`run(*arrays, *numbers)`, as for an Executable. The buffers that are `on_host` are NumPy's arrays."""

    def __init__(
        self,
        xp: CuPyVocabulary,
        stages: list[Any],
        arguments: dict[Buffer, np.ndarray],
        numbers: Sequence[Buffer],
        on_host: Container[Buffer],
        guarded: Container[Buffer],
    ) -> None:
        self.xp, self.count, self.runs, self.tasks = xp, len(arguments), 0, [1] * len(stages)
        used = dict.fromkeys(buffer for stage in stages for buffer in buffers_of(stage))
        cells = [*arguments, *numbers, *(each for each in used if each.origin == "number" and each not in numbers)]
        self.table, self.staged = xp.empty(len(cells) + 1, np.int64), np.zeros(len(cells) + 1, np.int64)
        self.format, self.sent = struct.Struct(f"{len(arguments)}q{len(numbers)}d"), b""
        offsets, self.memory = plan_memory(stages, on_host)
        arena = xp.empty(self.memory + 1, np.uint8)

        homes = {buffer: arena[offset:] for buffer, offset in offsets.items()}
        homes |= {each: each.array for each in used if each in on_host and each not in arguments}
        homes |= {each: xp.from_numpy(each.array) for each in used if each.origin == "constant" and each not in homes}
        addresses = {buffer: xp.address(home) for buffer, home in homes.items() if buffer not in on_host}
        addresses |= {buffer: self.table.data.ptr + 8 * i for i, buffer in enumerate(cells)}
        homes |= {buffer: self.staged[i:] for i, buffer in enumerate(cells) if buffer not in arguments}
        self.kept = list(homes.values())  # a graph holds on to nothing

        slots = {buffer: i for i, buffer in enumerate(addresses)}
        launches = launches_of(xp, stages, slots, lambda each: INDIRECT if each in arguments else DIRECT, guarded)
        self.before = [bound(each, homes, arguments) for each in launches if getattr(each, "is_on_host", False)]
        self.parts: list[Callable[..., bool]] = []
        self.launches = self.graphs = 0
        for is_outside, run in groupby(launches[len(self.before) :], lambda each: isinstance(each, Outside)):
            if is_outside:
                self.parts += [bound(each, homes, arguments) for each in run]
            else:
                self.parts.append(self._captured(list(run), list(addresses.values())))
        self.has_checks = any(isinstance(stage, Check) for stage in stages)

        edited = {buffer for stage in stages for buffer in stage.writes}
        self.types = [np.ndarray if each in on_host else xp.lib.ndarray for each in arguments]
        self.layouts, self.is_edited = list(map(_layout, arguments.values())), [each in edited for each in arguments]
        self.extents = [[end - CPU.address(like) for end in bounds(like)] for like in arguments.values()]
        self.kinds: list[Any] = []  # as they last were, when they were found right
        self.addresses = [0] * self.count

    def _captured(self, launches: list[Any], words: list[int]) -> Callable[..., bool]:
        with self.xp.lib.cuda.Stream(non_blocking=True) as stream:
            stream.begin_capture()
            try:
                for launch in launches:
                    launch(words)
            finally:
                graph = stream.end_capture()
        self.launches, self.graphs = self.launches + len(launches), self.graphs + 1
        return lambda *arguments: graph.launch() or True

    def _accepts(self, arrays: Sequence[Any]) -> bool:
        kinds = [(type(each), each.dtype, each.shape, each.strides) for each in arrays]
        if kinds != self.kinds:
            if list(map(type, arrays)) != self.types or list(map(_layout, arrays)) != self.layouts:
                return False
            self.kinds = kinds
        addresses = [0 if type(each) is np.ndarray else each.data.ptr for each in arrays]
        if addresses != self.addresses:  # what is written must overlap nothing else
            spans = [
                (at + low, at + high) if at else (0, 0) for at, (low, high) in zip(addresses, self.extents, strict=True)
            ]
            for i, (low, high) in enumerate(spans):
                if addresses[i] != self.addresses[i]:
                    for j, (other_low, other_high) in enumerate(spans):
                        if (
                            low < other_high
                            and other_low < high
                            and i != j
                            and (self.is_edited[i] or self.is_edited[j])
                        ):
                            return False
            self.addresses = addresses
        return True

    def run(self, *arguments: Any) -> bool | None:
        """True; None for arguments of another kind, with nothing done; or False if a step stopped the run."""
        if not self._accepts(arguments[: self.count]):
            return None
        try:
            self.format.pack_into(self.staged.data, 0, *self.addresses, *arguments[self.count :])
        except struct.error:  # a setting is no longer a number
            return None
        for step in self.before:
            if not step(*arguments):
                return False
        if (words := self.staged.tobytes()) != self.sent:
            # The driver takes its own copy of so little pageable memory, and does not wait.
            self.table.data.copy_from_host_async(self.staged.ctypes.data, self.staged.nbytes)
            self.sent = words
        for part in self.parts:
            if not part(*arguments):
                return False
        self.xp.faults.is_pending |= self.has_checks
        self.runs += 1
        return True

    def __str__(self) -> str:
        graphs = "one CUDA graph" if self.graphs == 1 else f"{self.graphs} CUDA graphs"
        return (
            f"as {self.launches} launch{'es' * (self.launches != 1)} in {graphs}, in {self.memory:,} bytes of its own"
        )
