"""Making tensors, their types, and how they get on with Python and other libraries."""

import copy
import itertools
import math
import pickle
import weakref

import numpy as np
import pytest
import torch

import minigrad
from tests.oracle import check, on_both

DTYPES = ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"]


@pytest.mark.parametrize(
    "code",
    [
        *[
            f"torch.tensor({data})"
            for data in (
                "1",
                "1.5",
                "True",
                "[]",
                "[[], []]",
                "[1, 2.5]",
                "[True, 2]",
                "((1, 2), (3, 4))",
                "range(3)",
                "np.ones(2)",
                "np.float32(1)",
                "np.float64(1)",
                "[np.float64(1), 2]",
                "[np.int32(1)]",
                "[1e300]",
                "[np.ones(2, 'f'), np.ones(2, 'f')]",
                "[torch.tensor(1.0), torch.tensor([2.0])]",
                "np.ones(2, 'uint8')",
                "torch.ones(2).double()",
                "[1.9, -1.9], dtype=torch.long",
                "[1], dtype=float",
                "np.ones(2, 'longlong')",
            )
        ],  # fmt: skip
        "torch.Tensor(), torch.Tensor([1, 2]), torch.Tensor(np.ones(2)), torch.Tensor(2, 3).shape, torch.Tensor(3).shape",
        "torch.FloatTensor(np.ones(2)), torch.LongTensor([1, 2]), torch.DoubleTensor([1]), torch.BoolTensor([1, 0])",
        "x = torch.ones(1); isinstance(x, torch.FloatTensor), isinstance(x, torch.LongTensor), torch.is_tensor(x)",
        "x = torch.ones(1); x.type(), x.type(torch.LongTensor), x.type(torch.half), x.type('torch.IntTensor')",
        "torch.zeros(2, 3), torch.ones((2,)), torch.ones(size=[1]), torch.zeros(()), torch.eye(2, 3)",
        "torch.full((2,), 1), torch.full((2,), 1.0), torch.full((2,), True), torch.full((), 2.7, dtype=torch.int8)",
        "i = torch.ones(2).int(); torch.zeros_like(i), torch.ones_like(i, dtype=torch.half), torch.full_like(i, 2.5)",
        "i = torch.ones(2).int(); i.new_zeros(3), i.new_ones((1,)), i.new_full((2,), 3), i.new_tensor([1.5])",
        "torch.arange(4), torch.arange(1, 2, 0.25), torch.arange(5, 0, -2), torch.arange(0), torch.arange(3.0)",
        "torch.arange(torch.tensor(3)), torch.arange(start=1, end=3, dtype=torch.float), torch.arange(end=2)",
        "torch.linspace(-1, 1, 7), torch.linspace(0, 1, 1), torch.linspace(0, 1, steps=0), torch.logspace(0, 2, 3)",
        "x = torch.ones(2, 3); x.size(), x.size(-1), x.numel(), x.dim(), len(x), x.stride(), x.T.stride(), x.shape[1:]",
        "x = torch.arange(4); x.tolist(), x[1].item(), int(x[2]), float(x[3]), bool(x[0]), 'abc'[x[1]], 2 in x",
        "x = torch.ones(2); x == None, x != 'a', {x: 1}[x], sum([x, x]), max(torch.arange(3)), reversed(x.cumsum(0))",
        "x = torch.ones(2); x * np.ones(2), x == np.ones(2), np.exp(x), np.asarray(x), np.array([x[0], x[1]])",
        "x = torch.tensor([1.0, 2.0]); np.arange(x.min(), x.max(), 0.25), np.mean([x[0], x[1]]).item()",
        "a = np.zeros(3); x = torch.from_numpy(a); x += 1; a[0] = 5; x.numpy()[1] = 7; torch.as_tensor(a)[2] = 9; a, x",
        "a = np.zeros(2); x = torch.tensor(a); x += 1; a",
        "x = torch.zeros(2, 2); x.view(-1)[0] = 1; x.T[1].add_(2); x.detach()[1, 0] = 3; x.data[1, 1] += 4; x",
        "x = torch.arange(5.0); x[1:] = x[:-1].clone(); x[x > 2] = -1; x[[0, 1]] += 2; x",
        "x = torch.ones(2); x.float() is x, x.to('cpu') is x, x.contiguous() is x, x.clone() is x, x.flatten() is x",
        "torch.tensor([200], dtype=torch.uint8) + 100, torch.tensor([-7, 7]) // 2, torch.tensor([-7, 7]) % 2",
        "torch.finfo(torch.float32).eps, torch.finfo().tiny, torch.iinfo(torch.int16).min, torch.pi, torch.inf",
    ],
)
def test_agrees_with_pytorch(code):
    check(code)


@pytest.mark.parametrize(("left", "right"), list(itertools.product(DTYPES, repeat=2)))
def test_promotion(left, right):
    def program(torch):
        a, b = torch.ones(2, dtype=getattr(torch, left)), torch.ones(2, dtype=getattr(torch, right))
        pairs = [(a, b), (a, b[0]), (a[0], b[0]), (a, b[0].item()), (a[0], b[0].item()), (b[0].item(), a)]
        mask = torch.tensor([True, False])
        return [(x + y, x * y, x / y, x > y, torch.where(mask, x, y)) for x, y in pairs], torch.cat([a, b]), a.sum()

    check(program)


def test_default_dtype():
    def program(torch):
        torch.set_default_dtype(torch.float64)
        try:
            return (
                torch.tensor(1.0),
                torch.rand(2),
                torch.arange(2) / 2,
                torch.nn.Linear(1, 1).weight,
                repr(torch.ones(1)),
            )
        finally:
            torch.set_default_dtype(torch.float32)

    check(program)


@pytest.mark.parametrize("shape", [(300_000, 3), (1000, 300, 2), (3, 300_000)])
@pytest.mark.parametrize("transposed", [False, True])
def test_long_float32_sums_stay_accurate(shape, transposed):
    x = minigrad.full(shape[::-1], 0.3).T if transposed else minigrad.full(shape, 0.3)
    for dim in (None, *range(x.ndim), (0, 1)):
        np.testing.assert_allclose(x.mean(dim).numpy(), 0.3, rtol=5e-6)
    bias = minigrad.zeros(shape[-1], requires_grad=True)
    (x + bias).backward(x)
    np.testing.assert_allclose(bias.grad.numpy(), 0.3 * math.prod(shape[:-1]), rtol=5e-6)
    np.testing.assert_allclose(x.cumsum(0)[-1].numpy(), 0.3 * shape[0], rtol=5e-6)


def test_spread_is_accurate_far_from_zero_and_in_float16():
    assert (minigrad.tensor([-3.0, -1.0, 1.0, 3.0]) + 2**20).var(correction=0).item() == 5
    assert minigrad.full((7,), 0.1).std().item() == 0
    large = minigrad.full((1000,), 300.0, dtype=minigrad.float16)
    assert (large.mean().item(), large.norm().item()) == (300, pytest.approx(300 * 1000**0.5, rel=1e-3))


@pytest.mark.parametrize(("dtype", "ulps"), [(np.float32, 2), (np.float64, 2)])
def test_erf_is_accurate_to_the_last_digits(dtype, ulps):
    x = np.concatenate([np.linspace(-7, 7, 20001), np.geomspace(1e-30, 1, 500)]).astype(dtype)
    expected = np.array([math.erf(value) for value in x]).astype(dtype)
    np.testing.assert_array_max_ulp(minigrad.from_numpy(x).erf().numpy(), expected, ulps)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies_are_whole_and_separate(duplicate):
    for original in (
        minigrad.arange(6).view(2, 3).T,
        minigrad.ones(2, requires_grad=True),
        minigrad.nn.Parameter(minigrad.ones(1)),
    ):
        original.note = "kept"
        twin = duplicate(original)
        assert (type(twin), repr(twin), twin.note) == (type(original), repr(original), "kept")
        twin.data.zero_()
        assert original.any()
    assert duplicate((minigrad.int8, minigrad.device("cpu"), minigrad.Size([1]))) == (
        minigrad.int8,
        minigrad.device("cpu"),
        (1,),
    )
    assert weakref.ref(twin)() is twin


def test_other_libraries_take_tensors():
    pd, metrics = pytest.importorskip("pandas"), pytest.importorskip("sklearn.metrics")
    selection, stats = pytest.importorskip("sklearn.model_selection"), pytest.importorskip("scipy.stats")

    def program(torch):
        x, y = torch.rand(10, 2), torch.randint(2, (10,))
        frame = pd.DataFrame({"x": x[:, 0], "y": y})
        return (
            selection.train_test_split(x, y, random_state=0, stratify=y),
            metrics.accuracy_score(y, x.argmax(1)),
            metrics.confusion_matrix(y, x.argmax(1)),
            float(stats.pearsonr(x[:, 0], x[:, 1]).statistic),
            str(frame),
            torch.tensor(frame.values),
            torch.tensor(frame["y"]),
        )

    check(program)


def test_a_new_operation_needs_no_other_code(monkeypatch):
    monkeypatch.setitem(minigrad.ops.OPERATIONS, "exp2", None)
    del minigrad.ops.OPERATIONS["exp2"]

    @minigrad.ops.elementwise
    def exp2(xp, x):
        return 2**x

    @exp2.gradient("x")
    def _(xp, g, y):
        return g * y * math.log(2)

    check("x = torch.rand(3, requires_grad=True); y = torch.exp2(x); y.sum().backward(); y, x.grad")
    with pytest.raises(TypeError, match="a rule names"):
        exp2.gradient("x")(lambda xp, g, z: g)


@pytest.mark.parametrize(
    "code",
    [
        "torch.zeros(2, 0)", "torch.zeros(0).long()", "torch.arange(2000)", "torch.rand(40, 40)", "torch.rand(9, 9, 20)",
        "torch.tensor([1e-5, 1])", "torch.tensor([1e9, 1e9])", "torch.tensor([1.0, float('nan'), -float('inf')])",
        "torch.tensor([True, False])", "torch.ones(2).half()", "torch.zeros(30)", "torch.ones(2, 3).shape", "torch.long",
        "torch.ones(1).device", "type(torch.ones(1))", "type(nn.Linear(1, 1).weight)", "nn.Linear(2, 1).weight",
        "f'{torch.tensor(0.1)} {torch.tensor(0.1):.2f} {torch.tensor(3):4d} {torch.ones(1)} {torch.ones(1).device}'",
        "f'{torch.ones(1, requires_grad=True).sum()}'", "torch.ones(2, 2).max(0)", "nn.Linear(1, 1).state_dict()",
    ],
)  # fmt: skip
def test_prints_as_pytorch_does(code):
    ours, theirs = on_both(code)
    assert repr(ours) == repr(theirs)


@pytest.mark.parametrize(
    "options",
    [
        {"precision": 2},
        {"sci_mode": False},
        {"sci_mode": True},
        {"threshold": 5, "edgeitems": 1},
        {"linewidth": 30},
        {"profile": "short"},
    ],
)
def test_print_options(options):
    values, texts = np.geomspace(1e-5, 1e3, 12).reshape(3, 4), []
    for engine in (minigrad, torch):
        engine.set_printoptions(**options)
        texts.append([repr(engine.tensor(each)) for each in (values, values.round(), values[0] * 0)])
        engine.set_printoptions(profile="default")
    assert texts[0] == texts[1]


@pytest.mark.parametrize(
    "code",
    [
        "h = torch.tensor([60000.0, 0.001]).half(); h / 70000, h * 65536, h.double(), h.float()",
        "h = torch.tensor([0.001], dtype=torch.half, requires_grad=True); (h * 70000 / 70000 * 1e-3).backward(); h.grad > 0",
        "x = torch.rand(2, 2); y = torch.empty(0); z = torch.matmul(x, x.T, out=y); y, z is y, torch.mul(x, 2, out=x), x",
        "torch.ones(2, 2) @ np.ones((2, 1))",
        "a = np.ones(2); v = a.view(); v.setflags(write=False); torch.from_numpy(v).mul_(2), a",
        "[repr(F.cross_entropy(torch.tensor([[99.0, 0]]), torch.tensor([0]), reduction=r)) for r in ('mean', 'sum', 'none')]",
        "import copy; m = nn.Linear(1, 1); m2, s = copy.deepcopy((m, m.state_dict())); s['bias'].zero_(); m2.bias",
    ],
)
def test_corners(code):
    check(code)


def test_float16_is_computed_in_float32():
    assert minigrad.zeros(70000).half().log_softmax(0)[0].item() == np.float16(-np.log(70000))
