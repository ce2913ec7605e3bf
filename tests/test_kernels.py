"""Native code gives NumPy's numbers to the last bit, and hands over whatever it was not compiled for."""

import gc
import os
import subprocess
import sys
import threading
import types

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import minigrad
from minigrad.backend.cpu import CPU, quiet
from minigrad.kernels import emitter, exact, executable, fusion, kernel, packing, runtime, sharing, tracer, twister
from minigrad.kernels.kernel import Kernel
from tests.table import TABLE
from tests.test_optim import OPTIMIZERS, train
from tests.test_table import evaluate

pytest.importorskip("llvmlite")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def compiled(function, *args):
    """Native code for these arguments, which fails rather than hand them over."""
    native = Kernel(function)
    native.call = None
    native.compile(*args)
    return native.call


def assert_identical(got, expected):
    got, expected = (each if type(each) is tuple else (each,) for each in (got, expected))
    for ours, theirs in zip(got, map(np.asarray, expected), strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)
        assert ours.flags.c_contiguous == theirs.flags.c_contiguous


@pytest.fixture
def both_ways(monkeypatch):
    """Make every kernel run natively and in NumPy, and compare. Gives the count of calls that could be compared."""
    compared = []

    def run(function, *args):
        if function is exact.trace:
            return quiet().run(function, *args)
        args, cold = [CPU if arg is kernel.MULTIPLYING else arg for arg in args], args
        edits = function is packing._update
        copies = [arg.copy("K") if edits and type(arg) is np.ndarray else arg for arg in args]
        try:
            native = compiled(function, *copies)
        except tracer.Untraceable:
            return quiet().run(function, *cold)
        got, expected = native(*copies), quiet().run(function, *cold)
        assert_identical(got, expected)
        assert_identical(*[tuple(arg for arg in each if type(arg) is np.ndarray) for each in (copies, args)])
        compared.append(function)
        return expected

    for each in [each for each in gc.get_objects() if type(each) is Kernel]:
        monkeypatch.setattr(each, "call", each._interpret)
    monkeypatch.setattr(Kernel, "_look_at", lambda self, args: setattr(self, "countdown", self.period))
    monkeypatch.setattr(kernel, "quiet", lambda: types.SimpleNamespace(run=run))
    return compared


@pytest.mark.parametrize("options", [{"dtype": "float32"}, {"dtype": "float64", "transposed": True}], ids=str)
def test_every_row_of_the_table(both_ways, options):
    for row in TABLE:
        evaluate(minigrad, row, 1, **options)
    assert len(both_ways) > len(TABLE)


def test_every_optimizer(both_ways):
    for optimizer in OPTIMIZERS:
        both_ways.clear()
        train(minigrad, optimizer, "0", ((7, 5), (3,), ()), "float32")
        assert both_ways.count(packing._update) >= 6


FUNCTIONS = [
    lambda x, y: (x + y) * x - y / 3,
    lambda x, y: (np.maximum(x, y), np.minimum(-x, abs(y)), np.sqrt(x)),
    lambda x, y: (x == y, x != y, (x < y) | ~(x >= y), (x <= y) ^ (x > 0)),
    lambda x, y: (np.where(x > y, x, 0.5), CPU.mask(x, y != 0), x * (y > 0)),
    lambda x, y: (x.astype("f4") + y, (x + 1).T * 2, (x + y)[..., None] * np.exp(x)[..., None]),
    lambda x, y: CPU.max(x + y, tuple(range((x + y).ndim))[-1:], True),
]


@settings(max_examples=200)
@given(st.data(), st.sampled_from(FUNCTIONS), st.sampled_from(["f4", "f8"]))
def test_any_layout_and_any_value(data, function, dtype):
    shapes = data.draw(arrays.mutually_broadcastable_shapes(num_shapes=2, max_dims=3, max_side=19)).input_shapes
    args = []
    for shape in shapes:
        step, order = data.draw(st.sampled_from([1, 1, 2, -1])), data.draw(st.sampled_from("CF"))
        whole = data.draw(arrays.arrays(dtype, tuple(abs(step) * side for side in shape)))
        args.append(whole.copy(order)[(*[slice(None, None, step)] * len(shape), ...)])
    assert_identical(compiled(function, *args)(*args), quiet().run(function, *args))


@settings(max_examples=40, suppress_health_check=list(HealthCheck))
@given(
    st.sampled_from(FUNCTIONS),
    st.sampled_from(["f4", "f8"]),
    arrays.array_shapes(max_dims=3, max_side=45),
    st.sampled_from("CF"),
)
def test_threads_change_no_bit(monkeypatch, function, dtype, shape, order):
    for module, name in ((sharing, "SHARED_FROM"), (sharing, "LOOP_FROM"), (executable, "SHARED_FROM")):
        monkeypatch.setattr(module, name, 1)
    monkeypatch.setattr(sharing, "_threads", lambda requested: 3)
    args = [each.astype(dtype, order) for each in np.random.default_rng(0).standard_normal((2, *shape))]
    for each in (function, lambda x, y: (np.tanh(x), np.arctan2(x, y), np.log(x * x))):
        assert_identical(compiled(each, *args)(*args), quiet().run(each, *args))


@settings(max_examples=40)
@given(
    st.sampled_from([((), ()), ((3,), (3,)), ((2, 1), (3,)), ((), (2,))]), st.integers(4, 150), st.integers(2, 900),
    st.integers(8, 150), st.sampled_from(["f4", "f8"]), st.tuples(*[st.sampled_from(["rows", "columns", "spaced"])] * 2),
)  # fmt: skip
def test_a_product_has_the_same_bits_before_and_after_compiling(batches, rows, depth, columns, dtype, layouts):
    rng, operands = np.random.default_rng(0), []
    for batch, shape, layout in zip(batches, [(rows, depth), (depth, columns)], layouts, strict=True):
        x = rng.standard_normal(batch + shape).astype(dtype)
        operands.append({"rows": x, "columns": x.mT.copy().mT, "spaced": x.repeat(2, -1)[..., ::-2]}[layout])

    def multiply(xp, a, b):
        return xp.matmul(a, b)

    cold, (a, b) = Kernel(multiply).call(CPU, *operands), (x.astype(np.longdouble) for x in operands)
    assert_identical(compiled(multiply, CPU, *operands)(CPU, *operands), cold)
    assert (abs(cold - a @ b) <= 8 * np.finfo(dtype).eps * (abs(a) @ abs(b))).all()


def test_the_native_twister_is_numpys(monkeypatch):
    monkeypatch.setattr(twister, "WORTH_IT", 1), monkeypatch.setattr(twister, "PAYS_FROM", 0)
    ours, theirs = np.random.MT19937(7), np.random.MT19937(7)
    for n in (1, 623, 624, 1, 15, 16, 17, 575, 624, 100_001, 3):
        np.testing.assert_array_equal(twister.words(ours, n), theirs.random_raw(n), strict=True)
        np.testing.assert_equal(ours.state, theirs.state)


def test_large_images_give_the_same_bits_on_every_call():
    x, w = minigrad.randn(8, 3, 30, 30), minigrad.randn(5, 3, 3, 3)
    first, *later = (minigrad.nn.functional.conv2d(x, w) for _ in range(200))
    assert all(minigrad.equal(first, each) for each in later)


def test_other_arguments_are_handed_over():
    def scaled(x, by, axes):
        return CPU.sum(x * by, axes, False)

    x, fast = np.ones((4, 4), "f4"), Kernel(scaled)
    fast.call = lambda *args: "handed over"
    fast.compile(x, 0.0, (0,))
    assert fast.call(x + 1, 0.0, tuple([0])).shape == (4,)
    misaligned = np.frombuffer(bytes(65), "f4", offset=1).reshape(4, 4)
    for other in (x.T, x[:3], x[None], x.astype("f8"), x.astype(">f4"), misaligned, x.view(np.matrix), None):
        assert fast.call(other, 0.0, (0,)) == "handed over"
    for rest in ((-0.0, (0,)), (0, (0,)), (0.0, (1,)), (0.0, None), (0.0,), (0.0, (0,), 1)):
        assert fast.call(x, *rest) == "handed over"


def test_read_only_memory_is_never_written():
    def double(x):
        x *= 2
        return ()

    x, fast = np.ones(3), Kernel(double)
    fast.compile(x)
    fast.call(x)
    x.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        fast.call(x)
    assert x.tolist() == [2, 2, 2]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x if x[0] > 0 else -x,
        lambda x: x[x > 0],
        lambda x: x * x.item(0),
        lambda x: np.array(x),
        lambda x: np.zeros(3),
        lambda x: np.zeros(3).__iadd__(x),
    ],
)
def test_what_depends_on_values_is_not_compiled(function):
    with pytest.raises(tracer.Untraceable):
        compiled(function, np.ones(3))


def test_errors_come_back_and_no_reference_leaks():
    x, good, bad = np.arange(4.0), np.array([1]), np.array([9])
    native = compiled(lambda x, i: ((x + 1).take(i), x[1:], np.log(x)), x, good)
    counts = [sys.getrefcount(each) for each in (x, good, bad)]
    blocks = sys.getallocatedblocks()
    for _ in range(2000):
        native(x, good)
        try:
            native(x, bad)
        except IndexError:
            pass
        else:
            pytest.fail("no error")
    assert [sys.getrefcount(each) for each in (x, good, bad)] == counts
    assert sys.getallocatedblocks() - blocks < 500 and np.geterr()["divide"] == "warn"


def test_a_kernel_compiles_when_hot_and_its_versions_are_bounded():
    fast = Kernel(lambda x, by: x * by)
    for by in range(2 * kernel.MOST_VERSIONS):
        for _ in range(fast.period * (kernel.SIGHTINGS + 1)):
            assert fast.call(np.ones(1), by) == by
        assert 0 < fast.versions <= kernel.MOST_VERSIONS


def test_threads_share_a_kernel():
    x = np.random.default_rng(0).random((2, 200, 200))
    native, wrong = compiled(lambda a: (a + 1).dot(a) * 2, x[0]), []

    def work(a):
        expected = (a + 1).dot(a) * 2
        wrong.extend(not np.allclose(native(a), expected) for _ in range(50))

    threads = [threading.Thread(target=work, args=(a,)) for a in x]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert wrong == [False] * 100


def test_the_code_compiles_for_arm_and_runs_without_wide_vectors(monkeypatch):
    args = np.linspace(-1, 1, 57, dtype="f4").reshape(3, 19), np.ones(19, "f4")
    llvm = runtime._llvm()
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    triple = runtime.host()[0]
    monkeypatch.setattr(runtime, "host", lambda: (triple, "generic", ""))
    for function in FUNCTIONS:
        program = quiet().run(exact.trace, function, args)
        ir, _ = emitter.emit(program, fusion.fuse(program), None)
        module = llvm.parse_assembly(ir)
        module.verify()
        assert "ret" in llvm.Target.from_triple("aarch64-linux-gnu").create_target_machine().emit_assembly(module)
        assert_identical(compiled(function, *args)(*args), quiet().run(function, *args))


def test_training_gives_the_same_bits_with_and_without_native_code():
    program = """
import sys, minigrad as torch
from minigrad import nn
torch.manual_seed(0)
model = nn.Sequential(nn.Linear(5, 17), nn.ReLU(), nn.Dropout(), nn.Linear(17, 9), nn.GELU(), nn.Linear(9, 3), nn.Softmax(1))
optimizer = torch.optim.AdamW(model.parameters())
for step in range(600):
    optimizer.param_groups[0]["lr"] *= 0.999
    optimizer.zero_grad()
    nn.functional.cross_entropy(model(torch.randn(20, 5)), torch.randint(3, (20,))).backward()
    optimizer.step()
print("llvmlite" in sys.modules, [p.tolist() for p in model.parameters()])
"""
    on, off = (
        subprocess.check_output(
            [sys.executable, "-c", program], env=os.environ | {"MINIGRAD_NATIVE": switch}, text=True
        ).split(" ", 1)
        for switch in "10"
    )
    assert (on[0], off[0]) == ("True", "False") and on[1] == off[1]


THREADS_START_AT_ONCE = """
import minigrad as torch
from concurrent.futures import ThreadPoolExecutor
from minigrad.kernels import twister
twister.PAYS_FROM, x, F = 0, torch.ones(8, 8, 32, 32), torch.nn.functional
with ThreadPoolExecutor(4) as pool:
    assert {y.max().item() for y in pool.map(lambda _: F.conv2d(x, x[:, :, :3, :3]), range(8))} == {72}
    assert len({y.numpy().tobytes() for y in pool.map(lambda _: F.dropout(x), range(200))}) == 200
"""


def test_threads_that_all_begin_at_once():
    subprocess.run([sys.executable, "-c", THREADS_START_AT_ONCE], check=True)
