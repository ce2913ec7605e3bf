"""A scheduled program, for people."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import Any

from minigrad.kernels.contractions import Contraction
from minigrad.kernels.fusion import Loop
from minigrad.kernels.rows import Rows
from minigrad.kernels.schedule import Multiplication
from minigrad.kernels.tracer import Buffer, Traced
from minigrad.kernels.whole import Outside

SIGNS = {
    "add": "+", "subtract": "-", "multiply": "*", "divide": "/", "equal": "==", "not_equal": "!=", "less": "<",
    "less_equal": "<=", "greater": ">", "greater_equal": ">=", "bitwise_and": "&", "bitwise_or": "|",
    "bitwise_xor": "^",
}  # fmt: skip
_FOLDS = {"add": "sum", "maximum": "max", "minimum": "min", "bitwise_and": "all", "bitwise_or": "any"}


class _Listing:
    def __init__(self, names: Mapping[Buffer, str], library: str) -> None:
        self.names, self.numbers, self.library = dict(names), count(1), library

    def name(self, each: Any) -> str:
        if not isinstance(each, Traced):
            return "..." if each is ... else str(each)
        if each.buffer.origin == "constant" and each.buffer.array.size == 1:
            return f"{each.buffer.array.item():g}"
        if each.buffer not in self.names:
            self.names[each.buffer] = f"{'constant' if each.buffer.origin == 'constant' else 't'}{next(self.numbers)}"
        return self.names[each.buffer] + ".T" * (each.ndim == 2 and each.flags.f_contiguous > each.flags.c_contiguous)

    def loop(self, loop: Loop) -> Iterator[str]:
        """A value that is used once, and never stored, is written into the expression that uses it."""
        uses = [each.buffer for each in loop.operands()]
        inline: dict[Buffer, str] = {}
        for step in loop.maps:
            parts = [inline.get(each.buffer) or self.name(each) for each in step.inputs]
            if step.folds:
                text = f"{_FOLDS[step.name]}({parts[0]}, over {next(iter(loop.folded))})"
            elif step.name in SIGNS:
                text = f"({f' {SIGNS[step.name]} '.join(parts)})"
            else:
                text = {"copy": "{}", "negative": "-{}"}.get(step.name, step.name + "({})").format(", ".join(parts))
            if step.out.buffer in loop.unstored and uses.count(step.out.buffer) == 2 and len(text) < 70:
                inline[step.out.buffer] = text
            else:
                yield f"{self.name(step.out)} = {text[1:-1] if text.startswith('(') else text}"

    def stage(self, stage: Any) -> tuple[str, list[str]]:
        if isinstance(stage, Loop):
            return f"loop over {stage.shape}" + f", {len(stage.maps)} steps fused" * (len(stage.maps) > 1), [
                *self.loop(stage)
            ]
        if isinstance(stage, Multiplication):
            out, (a, b), after = stage.product.out, stage.product.inputs, stage.epilogue
            heading = f"product {a.shape} @ {b.shape}" + (f", {len(after.maps)} steps fused into it" if after else "")
            return heading, [
                f"{self.name(out)} = {self.name(a)} @ {self.name(b)}",
                *(self.loop(after) if after else ()),
            ]
        if isinstance(stage, Contraction):
            terms = " * ".join(map(self.name, stage.inputs))
            return f"sums of products over {stage.out.shape}", [f"{self.name(stage.out)} = sum({terms})"]
        if isinstance(stage, Rows):
            table, source, numbers = map(self.name, (stage.out, *stage.inputs[:2]))
            return "rows by their numbers", [
                f"{table}[{numbers}] += {source}" if stage.adds else f"{table} = {source}[{numbers}]"
            ]
        if isinstance(stage, Outside):
            outs = ", ".join(self.name(out) for out in stage.outs if out is not None)
            inputs = ", ".join(self.name(each) for each in stage.inputs if isinstance(each, Traced))
            called = "NumPy" if stage.is_on_host else self.library
            return f"call to {called}, since {stage.why}", [f"{outs} = " * bool(outs) + f"{called.lower()}({inputs})"]
        return f"check that {stage.why}", [f"require {self.name(stage.inputs[0])}"]


def listing_of(stages: Sequence[Any], tasks: Sequence[int], names: Mapping[Buffer, str], library: str) -> str:
    listing, lines = _Listing(names, library), []
    for i, (stage, parts) in enumerate(zip(stages, tasks, strict=True), 1):
        heading, body = listing.stage(stage)
        lines += [f"{i:>3}. {heading}" + f", shared among threads in {parts} parts" * (parts > 1)]
        lines += [f"       {line}" for line in body]
    return "\n".join(lines)
