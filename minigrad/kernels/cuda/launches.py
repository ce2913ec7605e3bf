"""From a program's steps to what the GPU is asked to do: launches of generated kernels, and calls of cuBLAS."""

import math
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from typing import Any

from minigrad.backend.cublas import layout_of
from minigrad.backend.gpu import CuPyVocabulary
from minigrad.kernels.cuda.source import KernelWriter
from minigrad.kernels.cuda.statements import PRELUDE
from minigrad.kernels.fusion import Loop
from minigrad.kernels.schedule import Multiplication, buffers_of, schedule
from minigrad.kernels.tracer import Buffer, Product, Step, Traced, twin_of
from minigrad.kernels.whole import Outside, WholeProgram

SMALL = 1 << 18  # operations that one block does in about the time of a launch or two
CUBLAS_FROM = 1 << 24  # multiplications; the generated product has no tiles, but takes its epilogue along
MOST_STAGES, MOST_PARAMETERS = 64, 400  # of one kernel; CUDA allows 512 parameters


def _is_large(product: Product) -> bool:
    return product.out.size * product.inputs[0].shape[-1] >= CUBLAS_FROM


def _readable(x: Traced, moving: Container[Buffer]) -> Traced:
    """With one axis for its batch, in a place and a layout that cuBLAS can be given."""
    x = x.reshape(-1, *x.shape[-2:]) if x.ndim > 3 else x
    return x.copy() if x.buffer in moving or layout_of(x) is None else x


def stages_of(program: WholeProgram, moving: Container[Buffer] = ()) -> list[Any]:
    """The schedule, with the host's steps first. cuBLAS gets copies of what it cannot read, or what is `moving`."""
    steps: list[Step] = program.steps
    program.steps = []
    for step in steps:
        if isinstance(step, Product) and _is_large(step):
            a, b = (_readable(x, moving) for x in step.inputs)
            out = program.room(step.out.shape, step.out.dtype) if step.out.buffer in moving else step.out
            program.steps.append(Product(_readable(out, ()), [a, b]))
            if out is not step.out:
                step.out[...] = out
        else:
            program.steps.append(step)
    stages: list[Any] = []
    for stage in schedule(program.steps):
        is_split = isinstance(stage, Multiplication) and stage.epilogue and _is_large(stage.product)
        stages += [Multiplication(stage.product), stage.epilogue] if is_split else [stage]
    return sorted(stages, key=lambda stage: not getattr(stage, "is_on_host", False))


def _work(stage: Any) -> int:
    if isinstance(stage, Multiplication):
        return stage.product.out.size * stage.product.inputs[0].shape[-1] + _work(stage.epilogue)
    return math.prod(stage.shape) * stage.weight if isinstance(stage, Loop) else 0


def _grouped(stages: Sequence[Any]) -> Iterator[Any]:
    """Runs of small stages as lists, and the others as they are."""
    run: list[Any] = []
    buffers: set[Buffer] = set()
    for stage in stages:
        is_small = not isinstance(stage, Outside) and _work(stage) <= SMALL
        own = buffers_of(stage).keys()
        if run and (not is_small or len(run) == MOST_STAGES or len(buffers | own) > MOST_PARAMETERS):
            yield run
            run, buffers = [], set()
        if is_small:
            run, buffers = [*run, stage], buffers | own
        else:
            yield stage
    if run:
        yield run


class Launch:
    """Calling it with the program's words, an address or a number for each buffer, puts it on the current stream."""

    def __init__(self, xp: CuPyVocabulary, writer: KernelWriter, slots: Mapping[Buffer, int]) -> None:
        self.source, self.fault = writer.write(), xp.faults.address
        self.grid, self.block = (writer.blocks,), (writer.block,)
        self.places = [(slots[buffer], offset) for buffer, offset in writer.parameters.items()]
        self.kernel: Any = None

    def __call__(self, words: Sequence[Any]) -> None:
        arguments = [words[slot] + offset if offset else words[slot] for slot, offset in self.places]
        self.kernel(self.grid, self.block, (*arguments, self.fault))


class LargeProduct:
    def __init__(self, xp: CuPyVocabulary, product: Product, slots: Mapping[Buffer, int]) -> None:
        operands = *product.inputs, product.out
        self.cublas, self.layouts = xp.cublas, [twin_of(each) for each in operands]
        self.places = [(slots[each.buffer], each.place(each.shape)[0]) for each in operands]

    def __call__(self, words: Sequence[Any]) -> None:
        a, b, out = self.layouts
        self.cublas.multiply(a, b, out, tuple([words[slot] + offset for slot, offset in self.places]))


def launches_of(
    xp: CuPyVocabulary,
    stages: Sequence[Any],
    slots: Mapping[Buffer, int],
    passed: Callable[[Buffer], str],
    guarded: Container[Buffer],
) -> list[Any]:
    """Each is a Launch, a LargeProduct, or an Outside step. `guarded` buffers are left alone after a fault."""
    launches: list[Any] = []
    for part in _grouped(stages):
        if isinstance(part, Outside):
            launches.append(part)
        elif isinstance(part, Multiplication) and _is_large(part.product):
            launches.append(LargeProduct(xp, part.product, slots))
        else:
            is_single = isinstance(part, list)
            launches.append(Launch(xp, KernelWriter(part if is_single else [part], is_single, passed, guarded), slots))
    _compile(xp, [each for each in launches if isinstance(each, Launch)])
    return launches


def _compile(xp: CuPyVocabulary, launches: Sequence[Launch]) -> None:
    """All the new kernels go through NVRTC together, since most of its time is spent on starting."""
    new = dict.fromkeys(each.source for each in launches if each.source not in xp.kernels)
    if new:
        code = "".join(text.replace(" stage(", f" stage{i}(", 1) for i, text in enumerate(new))
        module = xp.lib.RawModule(code=PRELUDE + code)
        xp.kernels |= {text: module.get_function(f"stage{i}") for i, text in enumerate(new)}
    for each in launches:
        each.kernel = xp.kernels[each.source]
