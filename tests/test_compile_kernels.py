"""The generated loops and products, on each width of vector."""

import math
import re

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

import minigrad
from minigrad.kernels import contractions, driver, executable, images, runtime
from tests.oracle import assert_same, run
from tests.test_compile_operations import function_of

pytest.importorskip("llvmlite")
NARROWER = {"avx2": ("haswell", "+avx2,+fma"), "sse2": ("x86-64", "")}


@pytest.fixture(params=["host", *NARROWER])
def width(request, monkeypatch):
    triple, _, features = runtime.host()
    if request.param != "host":
        if "+avx2" not in features:
            pytest.skip("this processor has no wider vectors to do without")
        monkeypatch.setattr(runtime, "host", lambda: (triple, *NARROWER[request.param]))


@pytest.fixture(params=[1, 3])
def threads(request, monkeypatch):
    monkeypatch.setattr(minigrad.jit.lowering, "get_num_threads", lambda: request.param)


def natively(function, *arrays):
    compiled = minigrad.compile(function, fullgraph=True)
    for _ in range(3):
        result = compiled(*map(minigrad.from_numpy, arrays))
    assert compiled.runs == 1 and "NumPy" not in str(compiled)
    return [each.numpy() for each in result] if isinstance(result, tuple) else result.numpy()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ["exp", "expm1", "log", "log1p", "tanh", "erf"])
def test_functions_are_within_four_ulps(name, dtype, width):
    limits, rng = np.finfo(dtype), np.random.default_rng(0)
    sizes = np.exp(rng.uniform(np.log(float(limits.smallest_subnormal)), np.log(float(limits.max)) - 1e-6, 9000))
    edges = [0, 1, np.inf, np.nan, limits.max, limits.tiny, *np.log([float(limits.max), float(limits.tiny)]) * 0.9999]
    x = np.concatenate([sizes, edges, rng.uniform(0, 7, 9000), rng.uniform(0, 800, 3000), 1 + rng.normal(0, 1e-3, 999)])
    x = np.concatenate([x, -x]).astype(dtype)
    with np.errstate(all="ignore"):
        exact = np.vectorize(math.erf)(x.astype(float)) if name == "erf" else getattr(np, name)(x.astype(np.longdouble))
        got, expected = natively(lambda x: getattr(x, name)(), x), exact.astype(dtype)
        finite = np.isfinite(expected)
        np.testing.assert_array_equal(got[~finite], expected[~finite])
        np.testing.assert_array_equal(np.signbit(got[finite]), np.signbit(expected[finite]))
        assert (np.abs(got - exact) / np.spacing(np.abs(expected)))[finite].max() <= 4


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "shape", [(2, 1, 2), (7, 33, 19), (1, 70, 9), (9, 70, 1), (50, 801, 131), (301, 40, 421)], ids=str
)
def test_products_in_every_layout(shape, dtype, width, threads):
    (rows, depth, columns), rng = shape, np.random.default_rng(0)
    a, b, bias = (rng.integers(-3, 4, each).astype(dtype) for each in ((rows, depth), (depth, columns), columns))
    turned_a, turned_b, spaced_b = a.copy("F"), b.copy("F"), b.repeat(2, 1)[:, ::2]

    def function(a, b, turned_a, turned_b, spaced_b, bias):
        return (
            (a @ b + bias).relu() - bias,
            (turned_a @ turned_b).T,
            a @ spaced_b,
            a[None].expand(3, -1, -1) @ turned_b[None],
        )

    expected = [np.maximum(a @ b + bias, 0) - bias, (a @ b).T, a @ b, [a @ b] * 3]
    for got, wanted in zip(natively(function, a, b, turned_a, turned_b, spaced_b, bias), expected, strict=True):
        np.testing.assert_array_equal(got, wanted)  # whole numbers add up exactly


@pytest.mark.parametrize("shape", [(3, 5, 7), (2, 1, 37), (101, 67, 45)], ids=str)
def test_reductions_along_any_axes(shape, width, threads):
    x = np.random.default_rng(0).integers(-9, 9, shape).astype("float32")
    x[0, 0, -1] = np.nan
    every = [(0,), (1,), (2,), (0, 2), (0, 1, 2)]
    got = natively(
        lambda x: (*[f(x * 2, axes) for axes in every for f in (minigrad.sum, minigrad.amax)], x.argmax(2)), x
    )
    for found, expected in zip(
        got, [*[f(x * 2, axes) for axes in every for f in (np.sum, np.max)], x.argmax(2)], strict=True
    ):
        np.testing.assert_array_equal(found, expected)


def test_long_float32_sums_stay_accurate():
    x = np.full((200_000, 2), 0.1, "float32")
    for mean in natively(lambda x: (x.mean(0), x.mean(), x.T @ x / 20_000), x):
        np.testing.assert_allclose(mean, 0.1, 1e-5)


def test_a_training_step_compiles_for_arm(monkeypatch):
    seen, original = [], executable.write_stage
    monkeypatch.setattr(executable, "write_stage", lambda *args: seen.append(args) or original(*args))
    model = minigrad.nn.Sequential(minigrad.nn.Linear(70, 33), minigrad.nn.GELU(), minigrad.nn.Linear(33, 5))
    step = minigrad.compile(lambda x, y: minigrad.nn.functional.cross_entropy(model(x), y).backward())
    for _ in range(3):
        step(minigrad.rand(50, 70), minigrad.randint(5, (50,)))
    runtime._llvm().initialize_all_targets()
    runtime._llvm().initialize_all_asmprinters()
    monkeypatch.setattr(runtime, "host", lambda: ("aarch64-unknown-linux-gnu", "generic", "+neon"))
    stages = [original(*args)[0].replace("@stage(", f"@stage{i}(") for i, args in enumerate(seen)]
    module, target = runtime.parsed(runtime.module_of([*stages, driver.text()]), optimise=True)
    module.verify()
    assert "fmla" in target.emit_assembly(module)


def test_a_broadcast_operand_is_not_copied_for_each_batch():
    compiled, a, b = minigrad.compile(minigrad.matmul), minigrad.rand(64, 1, 4, 128), minigrad.rand(2, 128, 128)
    assert all(compiled(a, b).allclose(a @ b) for _ in range(3)) and compiled.runs
    assert compiled.versions[0].executable.memory < 1e6


def test_a_long_chain_is_cut_into_loops_of_bounded_length():
    def chain(x):
        for _ in range(300):
            x = (x * 1.01).tanh()
        return x

    compiled, x = minigrad.compile(chain), minigrad.rand(37).double()
    assert all(compiled(x).allclose(chain(x)) for _ in range(3)) and compiled.runs
    assert max(map(int, re.findall(r"(\d+) steps fused", str(compiled)))) < 40


def pairs(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


WINDOWED = [
    "F.conv2d(x, w, None, stride, padding, dilation, groups)",
    "F.conv2d(x, w, None, 1, padding, 1, groups)",
    "F.conv_transpose2d(x, w.transpose(0, 1).repeat(groups, 1, 1, 1), None, stride, padding, 0, groups, dilation)",
    "F.max_pool2d(x, size, stride, padding, dilation)",
    "F.avg_pool2d(x, size, stride, divisor_override=1)",
    "F.max_pool2d(x, size)",
]


@pytest.mark.parametrize("code", WINDOWED)
@settings(max_examples=5, suppress_health_check=list(HealthCheck))
@given(data=st.data(), groups=st.integers(1, 2), dtype=st.sampled_from(["f4", "f8"]))
def test_windows_of_any_shape(code, data, groups, dtype, width, threads, monkeypatch):
    """Compiled, and as the whole programs of eager mode."""
    monkeypatch.setattr(contractions, "SHARED_FROM", 0), monkeypatch.setattr(contractions, "RUN", 64)
    monkeypatch.setattr(images, "WORTH_IT", 0), images._version.cache_clear()
    limits = {
        "size": (1, 5),
        "stride": (1, 3),
        "padding": (0, 2),
        "dilation": (1, 2),
        "image": (4, 35),
        "layers": (1, 14),
    }
    given = {name: data.draw(pairs(*each), label=name) for name, each in limits.items()}
    rng, (channels, filters) = np.random.default_rng(0), given["layers"]
    shapes = {
        "x": (data.draw(st.integers(1, 4)), channels * groups, *given["image"]),
        "w": (filters * groups, channels, *given["size"]),
    }
    arrays = {name: rng.integers(-3, 4, shape).astype(dtype) for name, shape in shapes.items()}
    code = "".join(f"{name} = {value}; " for name, value in (given | {"groups": groups}).items()) + f"y = {code}; y * y"
    inputs = {name: torch.tensor(array, requires_grad=True) for name, array in arrays.items()}
    try:
        y = run(torch, code, **inputs)
    except RuntimeError:
        assume(False)
    assume(y.numel() and y.isfinite().all())
    expected = [
        y,
        *torch.autograd.grad(
            y, [*inputs.values()], torch.linspace(-1, 2, y.numel(), dtype=y.dtype).view(y.shape), materialize_grads=True
        ),
    ]
    compiled = minigrad.compile(function_of(code, ["x", "w"]), fullgraph=True)
    for _ in range(3):
        found = compiled(*[minigrad.tensor(array, requires_grad=True) for array in arrays.values()])
        for ours, theirs in zip(found, expected, strict=True):
            np.testing.assert_allclose(
                ours.numpy(), theirs.detach(), 0, 100 * np.finfo(dtype).eps * theirs.abs().max().item()
            )
    assert compiled.runs == 1


def test_rows_by_their_numbers(width):
    def function(table, numbers):
        rows = table[numbers]
        return rows.detach(), *minigrad.autograd.grad((rows * rows).sum(), table)

    compiled, table = (
        minigrad.compile(function, fullgraph=True),
        minigrad.randn(7, 3, 19, dtype=float, requires_grad=True),
    )
    for _ in range(4):
        numbers = minigrad.randint(-7, 7, (5, 6)).T
        assert_same(compiled(table, numbers), function(table, numbers))
    assert compiled.runs == 2 and "NumPy" not in str(compiled)
    numbers[1, 1] = 7
    with pytest.raises(IndexError, match="7"):
        compiled(table, numbers)
