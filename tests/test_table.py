"""Every row of the table, against PyTorch and against finite differences."""

import inspect
import re
import warnings

import numpy as np
import pytest
import torch

import minigrad
from minigrad.core import functions
from minigrad.core.graph import Node
from minigrad.ops import OPERATIONS
from tests.oracle import assert_same, is_tensor, run
from tests.table import TABLE

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "error::minigrad.autograd.GradcheckWarning")
every_row = pytest.mark.parametrize("row", TABLE, ids=str)


def inputs_of(engine, row, dtype="float64", transposed=False, device="cpu"):
    made = {}
    for name, array in row.arrays().items():
        if array.dtype.kind == "f":
            array = (np.nan_to_num(3 * array, posinf=9, neginf=-9) if "int" in dtype else array).astype(dtype)
        order = list(range(array.ndim))[:: -1 if transposed else 1]
        tensor = engine.from_numpy(array.transpose(order).copy()).to(device).permute(order).detach()
        made[name] = tensor.requires_grad_(tensor.is_floating_point())
    return made


def tensors_in(result):
    return [each for each in (result if isinstance(result, tuple | list) else [result]) if is_tensor(each)]


def derivatives(engine, outputs, inputs, seed, create_graph):
    """The gradients for random upstream gradients, which expose a rule that ignores its own."""
    rng, outputs = np.random.default_rng(seed), [y for y in outputs if y.is_floating_point()]
    upstream = [engine.tensor(rng.standard_normal(y.shape)).to(y) for y in outputs]
    upstream = [g.requires_grad_() for g in upstream]
    live = [(y, g) for y, g in zip(outputs, upstream, strict=True) if y.requires_grad]
    if not live:
        return tuple(engine.zeros_like(x) for x in inputs), upstream
    ys, gs = zip(*live, strict=True)
    return engine.autograd.grad(ys, inputs, gs, True, create_graph, materialize_grads=True), upstream


def evaluate(engine, row, order, **options):
    """The result, and its derivatives up to the given order."""
    inputs = inputs_of(engine, row, **options)
    found = {"value": run(engine, row.code, **inputs)}
    outputs, xs = tensors_in(found["value"]), [x for x in inputs.values() if x.requires_grad]
    found["requires_grad"] = [y.requires_grad for y in outputs]
    if order >= 1 and xs and "//" not in row.code and "floor_divide" not in row.code:  # PyTorch has no rule for it
        found["first"], _ = derivatives(engine, outputs, xs, 1, False)
        if order == 2:
            found["recorded first"], upstream = derivatives(engine, outputs, xs, 1, True)
            found["second"], _ = derivatives(engine, found["recorded first"], xs + upstream, 2, False)
    return found


@every_row
@pytest.mark.parametrize("transposed", [False, True], ids=["contiguous", "transposed"])
def test_value_and_two_derivatives(row, transposed):
    assert_same(*[evaluate(engine, row, 2 if row.smooth else 1, transposed=transposed) for engine in (minigrad, torch)])


@every_row
def test_float32(row):
    assert_same(*[evaluate(engine, row, 1, dtype="float32") for engine in (minigrad, torch)])


def pytorch_accepts(row, dtype):
    try:
        with warnings.catch_warnings(action="ignore"):
            evaluate(torch, row, 0, dtype=dtype)
    except (RuntimeError, TypeError, ValueError):
        return False
    # Whole numbers tie, in no set order; and whether PyTorch's einsum widens them depends on the shapes.
    return dtype == "float16" or not re.search(r"sort|topk|median|einsum\('\.\.\.i", row.code)


OTHER_DTYPES = [(row, dtype) for row in TABLE for dtype in ("float16", "int64", "int8") if pytorch_accepts(row, dtype)]


@pytest.mark.parametrize(("row", "dtype"), OTHER_DTYPES, ids=str)
def test_other_dtypes(row, dtype):
    assert_same(*[evaluate(engine, row, 0, dtype=dtype) for engine in (minigrad, torch)])


@pytest.mark.parametrize("row", [row for row in TABLE if row.smooth], ids=str)
def test_finite_differences(row):
    inputs = inputs_of(minigrad, row)
    for name in re.findall(r"(\w)\.detach", row.code):
        inputs[name] = inputs[name].detach()

    def function(*tensors):
        return tensors_in(run(minigrad, row.code, **dict(zip(inputs, tensors, strict=True))))

    if any(y.requires_grad for y in function(*inputs.values())):
        assert minigrad.autograd.gradcheck(function, tuple(inputs.values()), atol=1e-7, rtol=1e-5)
        assert minigrad.autograd.gradgradcheck(function, tuple(inputs.values()), atol=1e-6, rtol=1e-5, fast_mode=True)


@every_row
@pytest.mark.parametrize("transposed", [False, True], ids=["contiguous", "transposed"])
def test_shares_memory_and_can_be_viewed_where_pytorch_can(row, transposed):
    found = []
    for engine in (minigrad, torch):
        inputs = inputs_of(engine, row, transposed=transposed)
        outputs = tensors_in(run(engine, row.code, **inputs))
        arrays = [x.detach().numpy() for x in inputs.values()]
        found.append(
            [(any(np.shares_memory(y.detach().numpy(), x) for x in arrays), y.is_contiguous()) for y in outputs]
        )
    for (shares, contiguous), (should_share, should_be_contiguous) in zip(*found, strict=True):
        assert shares == should_share
        assert contiguous or not should_be_contiguous


# Where the name that PyTorch gives the last node depends on how it happens to compose the function.
OTHER_NAMES = r"//|floor_divide|einsum\('(i,j|ii'|ijk|ij,ij)|repeat_interleave|unsqueeze_|elu\(x . 2|@ y \(2,3\) |3,4,2.*|\(0,3\)|sum\(0\) \(\)"


@every_row
def test_prints_as_pytorch_does(row):
    results = [run(engine, row.code, **inputs_of(engine, row)) for engine in (minigrad, torch)]
    if re.search(OTHER_NAMES, str(row)):
        results = [[y.detach() for y in tensors_in(result)] for result in results]
    assert repr(results[0]) == repr(results[1])


def test_every_operation_and_rule_has_a_row(monkeypatch):
    ran, used = set(), set()
    for op in OPERATIONS.values():

        def call(*args, op=op, original=op.kernel._interpret):
            ran.add(op.name)
            return original(*args)

        monkeypatch.setattr(op.kernel, "call", call)
        monkeypatch.setattr(op.kernel, "countdown", -1)

    def backward(node, *args, original=Node.backward):
        op = node.derivative.op
        used.update((op.name, op.parameter_at(rule.position)) for rule in node.derivative.rules)
        return original(node, *args)

    monkeypatch.setattr(Node, "backward", backward)
    for row in TABLE:
        evaluate(minigrad, row, 2)
    built_in = {
        name: op for name, op in OPERATIONS.items() if op.__module__.startswith("minigrad") and name != "transfer"
    }
    assert set(built_in) - ran == set(), "operations with no row"
    assert {(name, x) for name, op in built_in.items() for x in op.gradients} - used == set(), "rules with no row"


def test_every_public_function_has_a_row():
    elsewhere = (
        "creation",
        "exchange",
        "random",
        "promotion",
        "arguments",
        "decompositions",
        "exchange",
    )  # these make tensors from nothing, or are no operations, and have tests of their own
    written = set(re.findall(r"\.(\w+)\(", " ".join(row.code for row in TABLE)))
    for namespace in (minigrad, minigrad.nn.functional, minigrad.linalg):
        for name, function in inspect.getmembers(namespace, inspect.isfunction):
            if function.__module__.startswith((functions.__name__, "minigrad.nn", "minigrad.linalg")):
                assert {name, function.__name__} & written or function.__module__.endswith(elsewhere), name
