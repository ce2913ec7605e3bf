"""The generated loops and products, on each width of vector."""

import math
import re

import numpy as np
import pytest

import minigrad
from minigrad.kernels import driver, executable, runtime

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
    monkeypatch.setattr(minigrad.jit.replay, "get_num_threads", lambda: request.param)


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
