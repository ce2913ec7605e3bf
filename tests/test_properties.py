"""Shapes, broadcasts, indices, printing and whole graphs that Hypothesis makes up, against PyTorch."""

import numpy as np
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import minigrad
from tests.oracle import assert_same, run
from tests.table import Row
from tests.test_table import evaluate

shapes = arrays.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=4)
full_shapes = arrays.array_shapes(min_dims=1, max_dims=4, min_side=1, max_side=4)


def agree(code, transposed=False, **inputs):
    assert_same(*[evaluate(engine, Row(code, inputs, True), 2, transposed=transposed) for engine in (minigrad, torch)])


@given(
    arrays.mutually_broadcastable_shapes(num_shapes=2, min_side=0, max_side=3, max_dims=4),
    st.sampled_from(["x + y", "x - y", "x * y", "x / y.exp()", "x.exp() ** y", "x.maximum(y)", "x.where(x > y, y)"]),
    st.booleans(),
)
def test_broadcasting(found, code, transposed):
    agree(code, transposed, x=found.input_shapes[0], y=found.input_shapes[1])


@given(arrays.mutually_broadcastable_shapes(signature="(n?,k),(k,m?)->(n?,m?)", max_side=3, max_dims=2), st.booleans())
def test_matmul(found, transposed):
    agree("x @ y", transposed, x=found.input_shapes[0], y=found.input_shapes[1])


@given(
    st.data(), full_shapes, st.sampled_from(["sum", "mean", "amax", "amin", "logsumexp"]), st.booleans(), st.booleans()
)
def test_reductions(data, shape, name, keepdim, transposed):
    dims = data.draw(arrays.valid_tuple_axes(len(shape), min_size=1))
    agree(f"x.{name}({dims}, {keepdim})", transposed, x=shape)


@st.composite
def keys(draw, shape):
    """The text of an index: integers, slices, None, ..., index lists that may repeat, and masks."""
    parts, length = [], draw(st.integers(1, 3))
    for side in shape:
        position = st.integers(-side, side - 1)
        end = st.none() | st.integers(-side - 1, side + 1)
        mask = st.permutations([True] + [False] * (side - 1))
        slices = st.builds(slice, end, end, st.none() | st.integers(1, 3))
        lists = st.lists(position, min_size=length, max_size=length)
        parts.append(draw(position | slices | lists | lists.map(lambda each: [[i] for i in each]) | mask))
    start, stop = sorted(draw(st.tuples(*[st.integers(0, len(shape))] * 2)))
    parts[start:stop] = [...]
    if draw(st.booleans()):
        parts.insert(draw(st.integers(0, len(parts))), None)
    return repr(tuple(parts))


@settings(max_examples=500)
@given(st.data(), full_shapes, st.booleans())
def test_indexing(data, shape, transposed):
    key = data.draw(keys(shape))
    agree(f"x[{key}]", transposed, x=shape)
    agree(f"h = x * 2; h[{key}] = y; h", transposed, x=shape, y=())


STEPS = [
    "{a} + {b}", "{a} * {b}", "{a} - {b}[0]", "{a} @ {b}", "{a}.tanh()", "{a}.softmax(0)", "{a} * {b}.sum(1, True)", "{a}.T",
    "{a}.flip(0)", "{a}[[2, 0, 0]]", "{a}[:]", "{a}.detach() * {b}", "{a}.clone()", "torch.cat([{a}[:1], {b}[1:]])",
]  # fmt: skip
EDITS = [
    "{a}.mul_(0.5)", "{a}[0].add_({b}[1].clone())", "{a}[:, 1:].mul_({b}[:, :2].clone())", "{a}.T[1].zero_()",
    "{a}[1, ::2] = {b}.sum()", "{a}.diagonal().sub_(1)", "{a}.copy_({b}.sin())", "{a}[1:][1:].tanh_()",
]  # fmt: skip


@st.composite
def programs(draw, edits):
    lines, names = ["v0 = x * 1", "v1 = y * 1", "v2 = x.new_ones(3, 3)"], ["v0", "v1", "v2"]
    for step in draw(st.lists(st.sampled_from(STEPS + edits * 2), min_size=2, max_size=10)):
        line = step.format(a=draw(st.sampled_from(names)), b=draw(st.sampled_from(names)))
        if step in STEPS:
            names.append(f"v{len(names)}")
        lines.append(f"{names[-1]} = {line}" if step in STEPS else line)
    return "; ".join([*lines, f"torch.stack([{', '.join(names)}]).tanh()"])


@given(programs([]))
def test_random_graphs(code):
    agree(code, x=(3, 3), y=(3, 3))


@settings(max_examples=500)
@given(programs(EDITS))
def test_edits_give_the_right_gradient_or_the_error_that_pytorch_gives(code):
    def attempt(engine):
        try:
            return evaluate(engine, Row(code, {"x": (3, 3), "y": (3, 3)}, True), 2)
        except RuntimeError as error:
            assert "inplace operation" in str(error)

    ours, theirs = attempt(minigrad), attempt(torch)
    if theirs is not None:
        assert_same(ours, theirs)
    elif ours is not None:  # minigrad had saved a copy, where PyTorch had not
        assume("detach" not in code)
        x, y = (minigrad.linspace(-1, end, 9).double().view(3, 3).requires_grad_() for end in (1, 2))
        assert minigrad.autograd.gradcheck(lambda x, y: run(minigrad, code, x=x, y=y), (x, y))


@settings(max_examples=400)
@given(
    arrays.arrays(st.sampled_from([np.float32, np.float64, np.int64, np.uint8, np.bool_]), shapes)
    | arrays.arrays(np.float32, arrays.array_shapes(max_dims=3, max_side=14), elements=st.floats(-64, 64, width=32))
)
def test_printing(array):
    assert repr(minigrad.tensor(array)) == repr(torch.tensor(array))
