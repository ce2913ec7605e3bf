"""A pass as a NumPy program: the operations' own formulas, run on symbols."""

from __future__ import annotations

import keyword
import textwrap
import unicodedata
from base64 import b64encode
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any

import numpy as np

from minigrad.autograd.function import FunctionCtx
from minigrad.autograd.tape import Step
from minigrad.backend.vocabulary import Array
from minigrad.core.backward import fit
from minigrad.core.functions.random import default_generator
from minigrad.core.grad_mode import no_grad
from minigrad.core.observer import Observer, unobserved
from minigrad.core.tensor import Tensor, as_tuple
from minigrad.core.variable import wrap
from minigrad.explain.narration import forward_formula, printable, rule_formula
from minigrad.explain.record import Pass, Share, Turn, is_given
from minigrad.explain.symbols import Statement, Symbol, Writer, literal, parts_of
from minigrad.explain.values import on_host
from minigrad.ops import Operation

LONGEST_LITERAL = 400  # elements; a larger array is written as its bytes
RESERVED = {"np", "math", "base64", "erf", "decode", "step", "data", "result", "gradients", *keyword.kwlist}
HELPERS = {
    "erf(": "def erf(x):\n    return np.vectorize(math.erf, otypes=[x.dtype])(x)",
    "decode(": "def decode(kind, shape, text):\n    return np.frombuffer(base64.b64decode(text), kind).reshape(shape)",
}
XP = Writer()


def _source_of(array: Array) -> str:
    dtype = f"np.{array.dtype.name}"
    if not array.size:
        return f"np.zeros({array.shape}, {dtype})"
    if array.size > LONGEST_LITERAL:
        text = b64encode(array.astype(array.dtype.newbyteorder("<")).tobytes()).decode()
        lines = "".join(f"        {text[i : i + 108]}\n" for i in range(0, len(text), 108))
        return f'decode("{array.dtype.newbyteorder("<").str}", {array.shape}, """\n{lines}    """)'
    shortest = {"all": lambda each: str(each) if np.isfinite(each) else literal(each)}
    rows = np.array2string(array, 110, separator=", ", formatter=shortest, threshold=LONGEST_LITERAL)  # type: ignore[arg-type]
    return (
        f"np.array(\n{textwrap.indent(rows, ' ' * 8)},\n        {dtype},\n    )"
        if "\n" in rows
        else f"np.array({rows}, {dtype})"
    )


class _Transcript(Observer):
    """Follows the tensor code of an `autograd.Function` on symbols."""

    def __init__(self, program: _Program) -> None:
        self.program = program
        self.known: dict[int, tuple[Array, Symbol]] = {}  # holding each array keeps its id its own

    def tensor(self, symbol: Symbol) -> Tensor:
        tensor = wrap(symbol.value.copy())
        self.known[id(tensor._array)] = tensor._array, symbol
        return tensor

    def symbol(self, value: Any) -> Any:
        if not isinstance(value, Tensor):
            return self.program.given("positions", value) if getattr(value, "ndim", 0) else value
        if id(value._array) not in self.known:
            self.known[id(value._array)] = value._array, self.program.given("constant", value._array.copy())
        return self.known[id(value._array)][1]

    def computed(self, op: Operation, args: Sequence[Any], result: Tensor) -> None:
        self.known[id(result._array)] = result._array, op.forward(XP, *map(self.symbol, args))

    def overwritten(self, tensor: Tensor, source: Any) -> None:
        if not isinstance(source, Tensor) or not np.array_equal(tensor._array, source._array):
            raise NotImplementedError("only an edit of a whole tensor is followed")
        self.known[id(tensor._array)] = tensor._array, self.symbol(source)

    def began(self, outputs: Sequence[Tensor], deposits: bool) -> None:
        raise NotImplementedError("a backward pass of its own would add to the user's gradients again")

    def taken_out(self, how: str, tensor: Tensor, result: Tensor | None) -> None:
        if result is None and how != "printing":
            raise NotImplementedError("what happens outside of tensors cannot be followed")


class _Program:
    def __init__(self, record: Pass) -> None:
        self.record, self.lines, self.taken = record, list[str](), dict.fromkeys(RESERVED, 1)
        self.data: dict[str, Array] = {}
        self.names = {step: self.fresh(name) for step, name in record.names.items()}
        self.values: dict[Step, Any] = {}
        self.arguments: dict[Step, list[Any]] = {}
        self.gradients: dict[Step, Symbol] = {}
        self.calls: dict[Step, tuple[_Transcript, FunctionCtx, tuple[Any, ...]]] = {}
        self.last_line, self.is_users_code = "", False

    def fresh(self, wish: str) -> str:
        """An identifier like `wish` that is not in use."""
        letters = "".join(each if f"_{each}".isidentifier() else " " for each in unicodedata.normalize("NFKC", wish))
        stem = unicodedata.normalize("NFKC", "_".join(letters.split()).strip("_"))
        name = stem = stem if stem.isidentifier() else f"value_{stem}".rstrip("_")
        while name in self.taken:
            self.taken[stem] += 1
            name = f"{stem}_{self.taken[stem]}"
        self.taken[name] = 1
        return name

    def given(self, wish: str, array: Array, name: str = "") -> Symbol:
        symbol = Symbol(on_host(array), "")
        symbol.name = name or self.fresh(wish)
        self.data[symbol.name] = symbol.value
        return symbol

    def comment(self, text: str) -> None:
        self.lines.append(f"# {printable(text)}".rstrip())

    def introduce(self, step: Step) -> None:
        self.is_users_code = step.is_function
        self.lines.append("")
        if step.site and step.site.quoted() != self.last_line:
            self.last_line = step.site.quoted()
            self.comment(self.last_line)

    def assign(self, name: str, value: Array, derive: Callable[[], Any], earlier: Symbol | None = None) -> Symbol:
        """Write `name = derive()`, added to `earlier`. Code that cannot be followed is replaced by what it gave."""
        value = on_host(value)
        for attempt in (derive, partial(self._recorded, name, value)):
            try:
                symbol = attempt()
                if attempt is derive and not _agrees(symbol, value, self.is_users_code):
                    continue
                whole = symbol if earlier is None else earlier + symbol
                self.lines += Statement(partial(self.fresh, "part")).write(name, whole)
                break
            except Exception:
                if attempt is not derive:
                    raise
        result = Symbol(value if earlier is None else whole.value, "")
        result.name = name
        return result

    def _recorded(self, name: str, value: Array) -> Symbol:
        self.comment("This code could not be written as NumPy, so its result is the one that was recorded.")
        return self.given(f"recorded_{name}", value)

    # Forward

    def forward(self, step: Step) -> None:
        if is_given(step):
            self.values[step] = self.given("", step.value, self.names[step])
            return
        args = self.arguments[step] = [self._argument(arg) for arg in step.args]
        if step.op is not None:
            self.introduce(step)
            self.comment(f"{_label(step)}: {forward_formula(step)}")
            if any(_is_a_choice(step, i) for i in range(len(args))):
                self.comment("Which elements it takes was decided outside the graph. That is data here, as recorded.")
        if step.op is None:  # one of a Function's several outputs
            call = step.parents[0]
            derive = partial(self._output, call, next(i for i, output in call.outputs.items() if output is step))
        elif step.is_function:
            self._call(step, args)
            derive = partial(self._output, step, 0)
        else:
            derive = partial(step.op.forward, XP, *args)
        if step.value is not None:
            self.values[step] = self.assign(self.names[step], step.value, derive)

    def _argument(self, arg: Any) -> Any:
        if isinstance(arg, Step):
            return self.values.get(arg)
        return self.given("positions", arg) if getattr(arg, "ndim", 0) else arg  # an index may be a bare array

    def _call(self, step: Step, args: list[Any]) -> None:
        transcript, ctx = _Transcript(self), FunctionCtx(tuple(i in step.parents for i in range(len(args))))
        tensors = tuple(transcript.tensor(arg) if isinstance(arg, Symbol) else arg for arg in args)
        with suppress(Exception), transcript:
            self.calls[step] = transcript, ctx, as_tuple(step.op._forward(ctx, tensors))

    def _output(self, call: Step, position: int) -> Symbol:
        transcript, _, outputs = self.calls[call]
        return transcript.symbol(outputs[position])

    # Backward

    def receive(self, step: Step, value: Array, derive: Callable[[], Any]) -> None:
        earlier = self.gradients.get(step)
        name = self.fresh("d_" + self.names[step]) if earlier is None else earlier.name
        self.gradients[step] = self.assign(name, value, derive, earlier)

    def after_hook(self, step: Step) -> None:
        if step in self.record.hooked:
            self.comment("A hook changed this gradient. The new one is the one that was recorded.")
            name, value = self.gradients[step].name, self.record.gradients[step]
            self.gradients[step] = self.assign(name, value, partial(self.given, f"hooked_{name}", value))

    def backward(self, turn: Turn) -> None:
        step = turn.step
        if turn.shares:
            self.introduce(step)
        self.after_hook(step)
        results = cache(partial(self._function_gradients if step.is_function else self._rule_gradients, turn))
        for share in turn.shares:
            notes = [f"{_label(step)}: {rule_formula(step, share.position)}"]
            notes += ["summed over the broadcast"] * (share.raw_shape != share.gradient.shape)
            notes += ["added to the other uses"] * (share.parent in self.gradients)
            self.comment("; ".join(notes))
            self.receive(share.parent, share.gradient, partial(_fitted, results, share))

    def _rule_gradients(self, turn: Turn) -> dict[int, Any]:
        step, args = turn.step, self.arguments[turn.step]
        derivative = step.op.derivative(len(args), *[share.position for share in turn.shares])
        offered = (*args, self.values[step], getattr(args[0], "shape", None))
        shares = derivative.kernel.function(XP, self.gradients[step], (), *[offered[i] for i in derivative.saves])
        return {rule.position: share for rule, share in zip(derivative.rules, shares, strict=True)}

    def _function_gradients(self, turn: Turn) -> dict[int, Any]:
        transcript, ctx, outputs = self.calls[turn.step]
        upstream = []
        for i, output in enumerate(outputs):
            g = self.gradients.get(turn.step.outputs.get(i, turn.step))
            if g is None and ctx._materialize and isinstance(output, Tensor):
                g = XP.zeros_like(transcript.symbol(output))
            upstream.append(None if g is None else transcript.tensor(g))
        with transcript, no_grad():
            return dict(enumerate(map(transcript.symbol, as_tuple(turn.step.op.backward(ctx, *upstream)))))

    def write(self) -> None:
        self.comment("Forward")
        for step in self.record.steps:
            self.forward(step)
        self.lines += ["", "# Backward. d_x is the gradient of the result with respect to x.", ""]
        self.last_line = ""
        for step, g in self.record.roots:
            is_one = bool((g == 1).all())
            self.receive(step, g, partial(XP.ones_like, self.values[step]) if is_one else partial(self.given, "g", g))
        for turn in self.record.turns:
            self.backward(turn)
        turned = {turn.step for turn in self.record.turns}
        for arrival in self.record.arrivals:
            if arrival.step not in turned:
                self.after_hook(arrival.step)


def _is_a_choice(step: Step, position: int) -> bool:
    """Positions or a mask, such as max, sort and comparisons make. Labels are data anyway."""
    arg = step.args[position]
    is_whole = isinstance(arg, Step) and arg.value is not None and arg.value.dtype.kind != "f"
    return is_whole and step.parameter_at(position) != "labels"


def _label(step: Step) -> str:
    return step.title + f" in {step.layer.partition(' (')[0]}" * bool(step.layer)


def _fitted(results: Callable[[], dict[int, Any]], share: Share) -> Symbol:
    return fit(XP, results()[share.position], share.gradient.shape, share.gradient.dtype)


def _agrees(symbol: Symbol, recorded: Array, is_users_code: bool) -> bool:
    """Equal but for rounding. Where terms cancel that goes by the terms, which only a built-in rule is trusted with."""
    terms = [recorded, *(() if is_users_code else (each.value for each in parts_of(symbol)))]
    scale = max(np.abs(each[np.isfinite(each)]).max(initial=0) for each in terms if each.dtype.kind == "f")
    slack = min(300 * np.finfo(recorded.dtype).eps, 4e-3) * float(scale)
    return symbol.shape == recorded.shape and np.allclose(symbol.value, recorded, 0, slack, equal_nan=True)


def program_of(record: Pass) -> str:
    if record.error:
        raise RuntimeError(f"explain: the pass did not finish, so it cannot be a program. It raised {record.error}")
    if any(not step.args if step.parents else step.value is None for step in record.steps):
        raise RuntimeError(
            "explain: to be saved as a program, the whole forward pass must be recorded: inside the block or, with "
            "--step, within the last 64 passes"
        )
    program = _Program(record)
    with unobserved(), np.errstate(all="ignore"), default_generator.rewound():
        program.write()
    order = {step: i for i, step in enumerate(record.steps)}
    found = sorted((arrival.step for arrival in record.arrivals), key=order.__getitem__)
    returned = "".join(f"        {record.names[step]!r}: {program.gradients[step].name},\n" for step in found)
    parameters = ", ".join(program.data)
    if len(parameters) > 100:
        parameters = "\n" + textwrap.fill(parameters, 116, initial_indent=" " * 4, subsequent_indent=" " * 4) + ",\n"
    function = (
        f"def step({parameters}):\n"
        + textwrap.indent("\n".join(program.lines), " " * 4)
        + f"\n\n    return {', '.join(program.names[step] for step, _ in record.roots[:1])}, {{\n{returned}    }}"
    )
    data = "data = dict(\n" + "".join(f"    {name}={_source_of(each)},\n" for name, each in program.data.items()) + ")"
    code = "\n".join([*(line for line in program.lines if not line.startswith("#")), data])
    helpers = [helper for use, helper in HELPERS.items() if use in code]
    imports = "".join(f"import {name}\n" for name in ("base64", "math") if any(f"{name}." in each for each in helpers))
    ending = (
        f"# The values that the pass ran on.\n{data}\nresult, gradients = step(**data)\n\n"
        'if __name__ == "__main__":\n    print("result", result)\n    for name, gradient in gradients.items():\n'
        '        print(f"\\ngradient of {name}\\n{gradient}")\n'
    )
    heading = '"""One forward and backward pass, written out in NumPy by minigrad.explain."""\n\n'
    return "\n\n\n".join([heading + imports + "\n" * bool(imports) + "import numpy as np", *helpers, function, ending])
