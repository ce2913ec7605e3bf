"""Every operation, and random programs, give eager mode's values and gradients when compiled."""

import re
from importlib.util import find_spec

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import minigrad
from tests.oracle import assert_same, names
from tests.table import TABLE
from tests.test_table import inputs_of

pytestmark = [
    pytest.mark.filterwarnings("ignore::UserWarning"),
    pytest.mark.skipif(not find_spec("llvmlite"), reason="needs llvmlite"),
]


def function_of(code, parameters):
    """A real function of the code, which gives its results and their gradients for fixed upstream ones."""
    *statements, last = code.split("; ")
    scope = names(minigrad) | {"__name__": "row"}
    body = [
        *statements,
        f"ys = {last}",
        "ys = [y for y in (ys if isinstance(ys, tuple | list) else [ys]) if torch.is_tensor(y)]",
        "live = [y for y in ys if y.requires_grad]",
        f"xs = [x for x in [{', '.join(parameters)}] if x.requires_grad]",
        "gs = [torch.linspace(-1, 2, y.numel(), dtype=y.dtype, device=y.device).view(y.shape) for y in live]",
        "grads = torch.autograd.grad(live, xs, gs, materialize_grads=True) if live else ()",
        "return [y.detach().clone() for y in [*ys, *grads]]",
    ]
    exec(f"def function({', '.join(parameters)}):\n    " + "\n    ".join(body), scope)
    return scope["function"]


def varied(inputs, call):
    """Other values in the same range: each float tensor's own, in another order."""
    with minigrad.no_grad():
        for x in inputs.values():
            if x.is_floating_point() and call:
                x.copy_(minigrad.tensor(np.random.default_rng(call).permutation(x.numpy().ravel()).reshape(x.shape)))
    return inputs


def outcome(function, inputs):
    minigrad.manual_seed(0)
    try:
        return function(*inputs.values())
    except (RuntimeError, ValueError, IndexError) as error:
        return str(error)


# What reads values into Python, and so runs eagerly.
READS = r"manual_seed|\[:?i\[\d\]\]|nonzero|unique|bincount|allclose|equal\(|where\(\w+\)|where\(x > 0\)|repeat_interleave|one_hot\(\w+\)|tensor\(\d\)|//|%|floor_divide|fmod|remainder|rounding_mode"


@pytest.mark.parametrize("row", TABLE, ids=str)
@pytest.mark.parametrize(("dtype", "transposed"), [("float32", False), ("float64", True)])
def test_every_row(row, dtype, transposed):
    function = function_of(row.code, list(row.inputs))
    compiled = minigrad.compile(function)
    for call in (0, 0, 0, 1, 2):
        results = [
            outcome(each, varied(inputs_of(minigrad, row, dtype, transposed), call)) for each in (compiled, function)
        ]
        assert_same(*results)
    assert compiled.runs or re.search(READS, row.code), str(compiled)


STEPS = [
    "{a} + {b}", "{a} * {b}", "{a} - 0.5 * {b}", "{a} / (1 + {b} * {b})", "{a}.tanh()", "{a}.sigmoid()", "F.gelu({a})",
    "{a}.softmax(-1)", "{a}.log_softmax(0)", "{a} - {b}.mean(0)", "{a} * {b}.sum(-1, keepdim=True).tanh()", "{a}.sin()",
    "{a} @ ({b}.T @ {a}).tanh() / 9", "({a} @ {b}.T).tanh() @ {a} / 9", "{a}.T.contiguous().T", "{a}.flip(0)",
    "torch.where({a} > {b}.mean(), {a}, {b} * 2)", "torch.cat([{a}[1:], {b}[:1]])", "{a}.clone().mul_({b}).add_(1)",
    "{a} + {b}[0]", "{a} - {b}.amax(1, True)", "F.dropout({a}, 0.3)", "{a}.reshape(-1).view({a}.shape) + {b}.var(correction=0)",
    "assigned({a}, {b})", "{a}.cumsum(1) / 9", "{a}.relu() + torch.rand_like({a})",
]  # fmt: skip


@settings(max_examples=60)
@given(st.data(), st.integers(1, 40), st.integers(1, 70), st.booleans())
def test_random_programs(data, rows, columns, transposed):
    values, lines = ["x", "w"], ["assigned = lambda a, b: (c := a.clone(), c[::2, 1:].copy_(b[::2, 1:] * 2))[0]"]
    for i in range(data.draw(st.integers(1, 9))):
        operands = {name: data.draw(st.sampled_from(values[::-1])) for name in "ab"}
        lines.append(f"v{i} = " + data.draw(st.sampled_from(STEPS)).format(**operands))
        values.append(f"v{i}")
    function = function_of("; ".join([*lines, f"({values[-1]}, {values[len(values) // 2]} * 1)"]), ["x", "w"])
    compiled = minigrad.compile(function)
    for call in range(4):
        x, w = np.random.default_rng(call).standard_normal((2, rows, columns))
        inputs = {
            "x": minigrad.from_numpy(x.copy("F" if transposed else "C")),
            "w": minigrad.from_numpy(w).requires_grad_(),
        }
        assert_same(outcome(compiled, inputs), outcome(function, inputs))
    assert compiled.runs, str(compiled)
