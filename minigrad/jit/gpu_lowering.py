"""Lowering for the GPU. What the step does on the host, such as drawing random numbers, runs before the graph."""

from __future__ import annotations

from typing import Any

import numpy as np

from minigrad.backend.cpu import CPU
from minigrad.jit.lowering import Lowering
from minigrad.jit.reach import Refusal
from minigrad.jit.recording import CHECK, UPDATE, UPLOAD, Event, Memory, View, is_on_gpu
from minigrad.kernels.cuda.graph import Graph
from minigrad.kernels.cuda.launches import stages_of
from minigrad.kernels.cuda.tracing import Check, CudaNative, CudaProgram
from minigrad.kernels.rewriting import without_repeats
from minigrad.kernels.tracer import TYPES, Buffer, Traced, twin_of
from minigrad.kernels.whole import Outside


def _advance(*counts: np.ndarray) -> np.ndarray:
    steps = {count.item() + 1 for count in counts}
    (step,) = steps  # it raises unless the parameters have taken equally many
    for count in counts:
        count.fill(step)
    return np.asarray(step)


class GpuLowering(Lowering):
    library = "CuPy"
    xp: CudaNative

    def __init__(self, gpu: Any) -> None:
        super().__init__(CudaNative(CudaProgram()))
        self.gpu, self.on_host = gpu, set[Buffer]()

    def layout_of(self, array: Any) -> np.ndarray:
        return array if isinstance(array, np.ndarray) else twin_of(array)

    def buffer_of(self, memory: Memory) -> Buffer:
        buffer = super().buffer_of(memory)
        self.on_host.update([buffer] * (memory.xp is CPU))
        return buffer

    def _settle(self, view: View, value: Traced | None, fresh: set[Buffer]) -> Traced:
        if view.memory.xp is not CPU:
            return super()._settle(view, value, fresh)
        home = super()._settle(view, None, fresh)
        self.on_host.add(home.buffer)
        if value is not None:
            self.program.steps.append(Outside(np.asarray, [value], [home], "it is on the CPU", (), False, True))
        return home

    def _why_outside(self, event: Event) -> str:
        return super()._why_outside(event) if is_on_gpu(event.args) else "it is on the CPU"

    def add(self, event: Event) -> None:
        steps = self.program.steps
        if event.kind == UPLOAD:
            out = self._settle(event.results[0], None, set())
            steps.append(
                Outside(self.gpu.from_numpy, [self.traced(event.args[0])], [out], "it uploads", (), False, True)
            )
        elif event.kind == CHECK:
            x, low, high = map(self.traced, event.args)
            if x.dtype in TYPES:
                self.xp.check(x, low, high, event.results[0])
            else:
                steps.append(Outside(self.gpu.within, [x, low, high], [], f"{x.dtype} has no native code"))
        elif event.kind == UPDATE:
            if not all(is_on_gpu([param]) for param, _, _ in event.args[2]):
                raise Refusal("it reaches tensors on the GPU, and updates parameters on the CPU")
            super().add(event)
        else:
            super().add(event)
            if not is_on_gpu(event.args):
                steps[-1].is_on_host = True  # type: ignore[attr-defined]

    def _counted(self, counts: list[Traced]) -> Any:
        step, why = self.program.number(1), "steps are counted on the CPU"
        edits = [count.buffer for count in counts]
        self.program.steps.append(Outside(_advance, counts, [step], why, edits, is_on_host=True))
        return step

    def _fresh_like(self, view: View) -> np.ndarray:
        if view.memory.xp is CPU:
            raise Refusal("it reaches tensors on the GPU, and makes a result on the CPU")
        return np.empty(view.array.shape, view.array.dtype)

    def stages(self) -> list[Any]:
        without_repeats(self.program)
        steps = self.program.steps
        moving = {each for step in steps for each in step.reads | step.writes if each.origin == "argument"}
        return stages_of(self.program, moving)

    def executable(
        self, stages: list[Any], arrays: dict[Buffer, np.ndarray], numbers: list[Buffer], kept: set[Buffer]
    ) -> Any:
        return Graph(self.gpu, stages, arrays, numbers, self.on_host, kept)

    def may_stop(self, stage: Any) -> bool:
        return super().may_stop(stage) and not isinstance(stage, Check)
