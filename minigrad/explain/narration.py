"""What there is to say about each step. `text` and `page` both lay out these scenes."""

from __future__ import annotations

import inspect
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from minigrad.autograd.sites import Site
from minigrad.autograd.tape import Step
from minigrad.backend.vocabulary import Array, Vocabulary
from minigrad.core.backward import broadcast_axes
from minigrad.explain.record import MOST_STEPS, Pass, Share, Turn, is_given, sources_of
from minigrad.explain.values import bytes_text, number, on_host, rms, shape_text

FORMULA, VALUE, GRADIENT, NOTE, BROADCAST, SUM = "formula", "value", "gradient", "note", "broadcast", "sum"
MOST_INPUTS = 12  # of one operation, such as a stack of hundreds


class Fact(NamedTuple):
    kind: str
    text: str
    symbol: str = ""  # what the formula calls the array
    array: Array | None = None


class Scene(NamedTuple):
    step: Step | None
    heading: str
    site: Site | None
    facts: list[Fact]
    sources: list[Step]  # those that take part


def printable(text: str) -> str:
    """Users' text as one line, with no control character that a terminal, XML or Python would act on."""
    return "".join(each if each.isprintable() else " " for each in text)


def formula_of(function: Any, otherwise: str) -> str:
    """The first line of a function's own docstring."""
    return (inspect.cleandoc(function.__doc__ or "").splitlines() or [otherwise])[0].replace("`", "")


def forward_formula(step: Step) -> str:
    if step.op is None:
        return f"y = {step.title} of the call"
    return formula_of(step.op.forward, f"y = {step.title}{'.forward' * step.is_function}(…)")


def rule_formula(step: Step, position: int) -> str:
    if step.is_function:
        return formula_of(step.op.backward, f"d{step.parameter_at(position)} comes from {step.title}.backward(ctx, g)")
    return formula_of(step.op.gradients[step.op.parameter_at(position)], f"the rule of {step.title} has no formula")


def _setting(value: Any) -> str:
    if isinstance(value, slice):
        parts = ("" if part is None else str(part) for part in (value.start, value.stop, value.step))
        return ":".join(parts).removesuffix(":")
    text = "…" if value is ... else value.device_type if isinstance(value, Vocabulary) else str(value)
    return text if len(text) < 60 else text[:57] + "…"


def _settings(step: Step) -> list[Fact]:
    """The arguments that are not tensors."""
    given = [
        f"{step.parameter_at(i)} = {_setting(arg)}"
        for i, arg in enumerate(step.args[:MOST_INPUTS])
        if not isinstance(arg, Step) and arg is not ... and arg is not None
    ]
    return [Fact(NOTE, "with " + ", ".join(given))] if given else []


def _heading(record: Pass, step: Step) -> str:
    args = step.args or sources_of(step)  # numbers count as operands wherever a tensor could stand
    inputs = [
        record.names[arg] if isinstance(arg, Step) else number(arg)
        for i, arg in enumerate(args)
        if isinstance(arg, Step) or (type(arg) in (int, float) and len(step.parameter_at(i)) == 1)
    ]
    listed = ", ".join(inputs if len(inputs) <= 4 else [*inputs[:2], "…", inputs[-1]])
    return f"{record.names[step]} = {step.title}({listed})"


def forward_scene(record: Pass, step: Step) -> Scene:
    facts = [Fact(FORMULA, forward_formula(step)), *_settings(step)]
    inputs = [(i, arg) for i, arg in enumerate(step.args) if isinstance(arg, Step) and arg.value is not None]
    facts += [Fact(VALUE, record.names[arg], step.parameter_at(i), arg.value) for i, arg in inputs[:MOST_INPUTS]]
    facts += [Fact(NOTE, f"… and {len(inputs) - MOST_INPUTS:,} more inputs")] * (len(inputs) > MOST_INPUTS)
    if step.value is not None:
        facts.append(Fact(VALUE, f"{record.names[step]}, the result", "y", step.value))
    if step.op is not None and not step.args:
        facts.append(Fact(NOTE, "This ran before the explanation began, so its inputs were not kept."))
    return Scene(step, _heading(record, step), step.site, facts, sources_of(step))


def _share_facts(record: Pass, step: Step, share: Share) -> Iterator[Fact]:
    name, symbol, shape = record.names[share.parent], "d" + step.parameter_at(share.position), share.gradient.shape
    yield Fact(FORMULA, rule_formula(step, share.position))
    if share.raw_shape != shape:
        axes = broadcast_axes(shape, share.raw_shape)
        yield Fact(
            BROADCAST,
            f"{name} was broadcast from {shape} to {share.raw_shape}, so {symbol} is summed over "
            f"dimension{'s' * (len(axes) > 1)} {', '.join(map(str, axes))}.",
        )
    yield Fact(GRADIENT, f"goes to {name}", symbol, share.gradient)
    count = record.share_counts[share.parent]
    if count > 1 and share.number == 1:
        yield Fact(SUM, f"{name} was used {count} times. This is contribution 1 of {count}; it waits for the rest.")
    elif count > 1:
        yield Fact(SUM, f"Contribution {share.number} of {count} to {name} is added to those before it.")
        yield Fact(GRADIENT, f"the gradient of {name}{' so far' * (share.number < count)}", "total", share.total)


def backward_scene(record: Pass, turn: Turn) -> Scene:
    step = turn.step
    facts = [Fact(NOTE, f"{step.grad_fn}, for {forward_formula(step)}"), *_settings(step)]
    if step in record.hooked:
        facts.append(Fact(NOTE, "A hook has changed this gradient."))
    arriving = {"g": step} if turn.g is not None else {f"g{i}": output for i, output in step.outputs.items()}
    for symbol, each in arriving.items():
        if each in record.gradients:
            facts.append(Fact(GRADIENT, f"arrives at {record.names[each]}", symbol, record.gradients[each]))
    names = {id(each.value): record.names[each] for each in (step, *sources_of(step))}
    read = []
    for saved in turn.saved[:MOST_INPUTS]:
        name = names.get(id(saved.value), saved.name)
        read.append(
            Fact(VALUE, f"{name}, " * (name != saved.name) + "saved by the forward pass", saved.name, saved.value)
        )
    given = [fact for share in turn.shares[:MOST_INPUTS] for fact in _share_facts(record, step, share)]
    formulas = [fact for fact in given if fact.kind == FORMULA]
    if len(set(formulas)) == 1:  # one rule serves every input
        given = [formulas[0], *(fact for fact in given if fact.kind != FORMULA)]
    facts += [*given[:1], *read, *given[1:]]
    facts += [Fact(NOTE, f"… and {len(turn.shares) - MOST_INPUTS:,} more inputs")] * (len(turn.shares) > MOST_INPUTS)
    reached = [share.parent for share in turn.shares] if step.op else sources_of(step)
    return Scene(step, _heading(record, step), step.site, facts, reached)


def closing_scene(record: Pass) -> Scene:
    if record.error:
        lines = [Fact(NOTE, line.strip()) for line in record.error.splitlines()]
        return Scene(None, "The pass stopped at an error", record.site, lines, [])
    facts, order = [], {step: i for i, step in enumerate(record.steps)}
    arrivals = sorted(record.arrivals, key=lambda arrival: order[arrival.step])
    for step, gradient, earlier in arrivals[-MOST_STEPS:]:
        name = record.names[step]
        facts.append(
            Fact(GRADIENT, "after a hook" * (step in record.hooked), name + ".grad" * record.deposits, gradient)
        )
        if earlier is not None and earlier.any():
            facts.append(
                Fact(SUM, f"{name}.grad was not zero, so this is added to it. zero_grad() would clear it first.")
            )
            facts.append(Fact(GRADIENT, "what it held before", "", earlier))
    heading = "The gradients are added to .grad" if record.deposits else "The gradients are returned"
    return Scene(None, heading, record.site, facts, [arrival.step for arrival in arrivals])


def backward_scenes(record: Pass) -> list[Scene]:
    shown = set(record.shown)
    return [backward_scene(record, turn) for turn in record.turns if turn.step in shown]


def title_of(record: Pass) -> str:
    outputs = [
        record.names[step] + (f" = {number(on_host(step.value).item())}" if step.value.size == 1 else "")
        for step, _ in record.roots[:3]
    ]
    return f"Backward pass{f' {record.number}' * (record.number > 1)} from {', '.join(outputs)}"


def left_out(record: Pass) -> str:
    missing = sum(not is_given(step) for step in record.steps) - MOST_STEPS
    if missing > 0:
        return f"Left out: the {missing:,} earliest operations, and the lines from them. The limit is {MOST_STEPS:,}."
    missing = len(record.steps) - len(record.shown)
    return f"Left out of the graph: {missing:,} inputs, of operations that have very many." if missing else ""


def layer_sizes(record: Pass) -> dict[str, tuple[float, list[Step]]]:
    """For each layer, first to last, the typical size of its parameters' gradients, and those parameters."""
    layers: dict[str, list[Step]] = {}
    for step in record.steps:
        if is_given(step) and step in record.gradients:
            layers.setdefault(record.names[step].rpartition(".")[0] or record.names[step], []).append(step)
    sizes = {}
    for layer, steps in layers.items():
        counts = [record.gradients[step].size for step in steps]
        parts = [
            rms(record.gradients[step]) * (n / (sum(counts) or 1)) ** 0.5 for step, n in zip(steps, counts, strict=True)
        ]
        sizes[layer] = math.hypot(*parts), steps
    return sizes


def saved_memory(record: Pass) -> tuple[dict[Step, int], str]:
    """The bytes that each step keeps alive for backward, counting shared memory once; and a sentence on the total."""
    seen, own, of_leaves = set(), dict[Step, int](), 0
    for turn in reversed(record.turns):
        for saved in turn.saved:
            if saved.memory not in seen:
                seen.add(saved.memory)
                if saved.is_leaf:
                    of_leaves += saved.memory[1]
                else:
                    own[turn.step] = own.get(turn.step, 0) + saved.memory[1]
    besides = f", besides {bytes_text(of_leaves)} of parameters that exist anyway" if of_leaves else ""
    return own, f"{bytes_text(sum(own.values()))} saved for backward{besides}."


def summary_of(step: Step) -> str:
    """A scalar's value, or any other's shape."""
    if step.value is not None and step.shape == ():
        return f"= {number(on_host(step.value).item())}"
    return shape_text(step.shape)
