"""gradcheck's diagnoses, anomaly detection, and minigrad.testing."""

import re
import warnings

import numpy as np
import pytest

import minigrad
from minigrad import nn
from minigrad.autograd import Function, GradcheckError, GradcheckWarning, gradcheck
from minigrad.testing import check_gradient
from tests.oracle import ENGINES, run

pytestmark = pytest.mark.filterwarnings("error::minigrad.autograd.GradcheckWarning")
both_modes = pytest.mark.parametrize("fast_mode", [False, True])


def sample(*shape, dtype=minigrad.float64):
    return minigrad.randn(shape, dtype=dtype, requires_grad=True)


@pytest.fixture(autouse=True)
def _seed():
    minigrad.manual_seed(0)


def own(forward, backward):
    class Own(Function):
        @staticmethod
        def forward(ctx, a, b):
            ctx.save_for_backward(a, b)
            return forward(a, b)

        @staticmethod
        def backward(ctx, g):
            return backward(g, *ctx.saved_tensors)

    return Own.apply


@both_modes
@pytest.mark.parametrize(
    ("forward", "backward", "shapes", "slip"),
    [
        (minigrad.mul, lambda g, a, b: (g * b, -g * a), [(3,), (3,)], "a wrong sign"),
        (minigrad.mul, lambda g, a, b: (g * b, 2 * g * a), [(3,), (3,)], "constant factor: the rule gives 2 times"),
        (minigrad.mul, lambda g, a, b: (g * b, a), [(3,), (3,)], "upstream gradient ignored"),
        (minigrad.mul, lambda g, a, b: (g * b, None), [(3,), (3,)], "no gradient"),
        (minigrad.add, lambda g, a, b: (g, g.mean(0)), [(4, 3), (3,)], "broadcast not summed"),
        (minigrad.add, lambda g, a, b: (g, g[0]), [(4, 3), (3,)], "broadcast not summed"),
        (minigrad.matmul, lambda g, a, b: (g @ b.T, a @ g), [(3, 3), (3, 3)], "missing transpose, of 'a'"),
        (minigrad.matmul, lambda g, a, b: (g @ b.T, g.T @ a), [(3, 3), (3, 3)], "missing transpose"),
        (minigrad.matmul, lambda g, a, b: (g @ b.T, g.T @ a), [(2, 3), (3, 4)], "missing transpose"),
        (minigrad.matmul, lambda g, a, b: (g @ b.T, a @ g), [(2, 3), (3, 4)], "missing transpose"),
    ],
)
def test_the_culprit_its_line_and_the_slip_are_named(forward, backward, shapes, slip, fast_mode):
    slipped = own(forward, backward)

    def model(a, b):
        middle = slipped(a.tanh(), b * 2)
        return middle.sigmoid()

    with pytest.raises(GradcheckError, match=slip) as caught:
        gradcheck(model, [sample(*shape) for shape in shapes], fast_mode=fast_mode)
    text = str(caught.value)
    assert caught.value.culprits == ["Own"]
    assert f"test_gradcheck.py:{model.__code__.co_firstlineno + 1}: middle = slipped(" in text
    assert "fails" in text or ("its input 1, 'b'" in text and re.search(r"worst element +b\[\d", text))


@both_modes
@pytest.mark.parametrize(
    ("code", "culprit"),
    [
        ("x.relu()", "relu"),
        ("x.abs()", None),
        ("x[1:].max()", "amax"),
        ("x.clamp(max=2)", "clamp_max"),
        ("x.floor()", "floor"),
    ],
)
def test_a_kink_is_no_fault(code, culprit, fast_mode):
    x = minigrad.tensor([0.0, 2.0, 2.0], dtype=minigrad.float64, requires_grad=True)
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert gradcheck(lambda x: run(minigrad, code, x=x), x, fast_mode=fast_mode)
    if culprit and not fast_mode and culprit != "amax":
        assert re.search(f"kink or a tie, in {culprit}", str(caught[0].message))


def test_a_kink_hides_no_fault():
    x = minigrad.zeros(3, dtype=minigrad.float64, requires_grad=True)
    backwards = own(lambda a, b: a.relu() + b, lambda g, a, b: (g * (a < 0), g))
    with pytest.raises(GradcheckError) as caught:
        gradcheck(backwards, (x, sample(3)))
    assert caught.value.culprits == ["Own"]


def test_rounding_is_no_fault():
    with pytest.warns(GradcheckWarning, match="rounding"):
        assert gradcheck(lambda x: x.sin() + 1e9, sample(3))


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x: x * x.detach(), r"detach\(\) at test_gradcheck"),
        (lambda x: x * x[0].item(), r"item\(\) at test_gradcheck"),
        (lambda x: minigrad.where(x > 9, (x - 9).sqrt(), x), "backward of sqrt"),
        (lambda x: (x - 9).log(), "first from log"),
        (lambda x: x * np.random.rand(), "another result each time"),
    ],
)
def test_no_correct_rule_is_blamed_for_a_wrong_gradient(function, cause):
    with pytest.raises(GradcheckError, match=cause) as caught:
        gradcheck(function, sample(3))
    assert caught.value.culprits == []


@pytest.mark.parametrize("fast_mode", [None, False, True])
def test_a_float32_module_with_dropout_is_checked_and_left_alone(fast_mode):
    model = nn.Sequential(nn.Linear(4, 5), nn.Dropout(), nn.ReLU(), nn.Linear(5, 3))
    x, labels = minigrad.randn(6, 4), minigrad.randint(3, (6,))
    model(x).sum().backward()

    def state():
        values = [(p.data_ptr(), p.dtype, p.tolist(), p.grad.tolist()) for p in model.parameters()]
        return values, model.training, x.dtype, minigrad.get_rng_state().tolist()

    before = state()
    with warnings.catch_warnings(action="ignore", category=GradcheckWarning):  # a dropped unit is a ReLU at 0
        assert gradcheck(model, x, loss=nn.CrossEntropyLoss(), target=labels, fast_mode=fast_mode)
        assert gradcheck(lambda x: model(x).sum(), x.clone().requires_grad_(), fast_mode=fast_mode)
    assert state() == before


def test_a_million_parameters_with_one_wrong_rule():
    class Model(nn.Module):
        def __init__(self, slope):
            super().__init__()
            self.first, self.second = nn.Linear(784, 1300), nn.Linear(1300, 10)
            self.middle = own(lambda a, b: a.tanh(), lambda g, a, b: (g * slope(a), None))

        def forward(self, x):
            return self.second(self.middle(self.first(x), x))

    x, options = minigrad.randn(8, 784), {"loss": nn.CrossEntropyLoss(), "target": minigrad.arange(8)}
    assert gradcheck(Model(lambda a: 1 - a.tanh() ** 2), x, **options)
    with pytest.raises(GradcheckError, match="parameter first") as caught:
        gradcheck(Model(lambda a: 1 - a.tanh()), x, **options)
    assert caught.value.culprits == ["Own"]


def test_too_large_a_jacobian_is_refused():
    with pytest.raises(ValueError, match="fast_mode=True"):
        gradcheck(minigrad.tanh, sample(10_000), fast_mode=False)


def test_anomaly_detection_quotes_the_forward_line():
    x = minigrad.zeros(2, requires_grad=True)
    with minigrad.autograd.detect_anomaly(), pytest.raises(RuntimeError, match=r"(?s)SqrtBackward0.*root = x.sqrt"):
        root = x.sqrt()
        (root * 0).sum().backward()
    assert x.grad is None and not minigrad.autograd.is_anomaly_enabled()
    (x.sqrt() * 0).sum().backward()
    assert x.grad.isnan().all()


X, W = np.random.default_rng(0).standard_normal((2, 3, 3))


def test_numpy_code_that_is_right():
    assert check_gradient(np.tanh, X, lambda x: 1 - np.tanh(x) ** 2)
    assert check_gradient(lambda x: x**3, 2.0, lambda x: 3 * x**2)
    assert check_gradient(
        lambda x, w, i: (x @ w)[i].sum(),
        (X.astype("float32"), W, 0),
        lambda x, w, i: (None, np.outer(x[i], np.ones(3))),
    )


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"backward": lambda g, x, w: (g @ w, x.T @ g)}, "missing transpose"),
        ({"backward": lambda g, x, w: (g @ w.T, -x.T @ g)}, r"(?s)rule at +test_gradcheck.py.*wrong sign"),
        ({"backward": lambda g, x, w: (g @ w.T, (x.T @ g)[0])}, "shape"),
        ({"backward": lambda g, x, w: (g @ w.T,)}, "expected 2 gradients"),
        ({"backward": lambda g, x, w: (None, None)}, "returned None"),
        ({}, "give either"),
    ],
)
def test_numpy_code_that_is_wrong(arguments, complaint):
    with pytest.raises((GradcheckError, ValueError, TypeError), match=complaint):
        check_gradient(lambda x, w: x @ w, (X, W), **arguments)


@pytest.mark.parametrize(
    "arguments",
    [
        "x, x + 1e-7", "x, x + 1e-3", "x, x + 1e-3, rtol=0, atol=0.01", "x, x, rtol=1", "x, x.double()",
        "x, x.double() + 1e-6, check_dtype=False", "x, x[0]", "x.long(), x.long() + 1", "x > 1, x > 2", "x[0, 1], x[0, 0]",
        "x / 0, x / 0", "x / 0, x / 0, equal_nan=True", "[x, {'a': x}], [x, {'a': x + 1}]", "[x], [x, x]", "{'a': x}, {'b': x}",
        "1.0, 1.0 + 1e-9", "1, 2", "x.numpy(), x.numpy() + 1", "x, x.numpy()", "x, 1.0", "'a', 'a'", "None, None",
        "x.T, x.T.contiguous(), check_stride=True", "nn.Parameter(x), x", "nn.Parameter(x), x, allow_subclasses=False",
        "x, -x, msg='mine'", "x, -x, msg=lambda text: 'so: ' + text", "x.half(), x.half() * 1.0005", "x[:0], x[:0]",
        "torch.tensor(2**60), torch.tensor(2**60 + 1)",
    ],
)  # fmt: skip
def test_assert_close_decides_as_pytorch_does(arguments):
    outcomes = []
    for engine in ENGINES:
        try:
            outcomes.append(run(engine, f"x = torch.arange(4.0).view(2, 2); torch.testing.assert_close({arguments})"))
        except (AssertionError, TypeError, ValueError) as error:
            outcomes.append((type(error), str(error)[:20] if isinstance(error, AssertionError) else ""))
    assert outcomes[0] == outcomes[1]


@pytest.mark.parametrize(
    "slip", [lambda d: -d, lambda d: d * 0, lambda d: d.index_add(0, minigrad.tensor([0]), -d[:1])]
)
def test_a_slip_does_not_hide_below_atol_in_a_large_input(slip):
    slipped = own(lambda a, b: a.sin(), lambda g, a, b: (slip(g * a.cos()), None))
    with pytest.raises(GradcheckError) as caught:
        gradcheck(lambda x: slipped(x, x.detach()).mean(), sample(100, 900))
    assert caught.value.culprits == ["Own"]


def test_a_rule_that_fits_only_one_side_of_a_kink_is_noticed():
    always_one = own(lambda a, b: a.abs(), lambda g, a, b: (g, None))
    with pytest.warns(GradcheckWarning, match="kink"):
        gradcheck(always_one, (minigrad.zeros(3, requires_grad=True), minigrad.zeros(1)))


@pytest.mark.parametrize("function", [lambda x: None, lambda x: x.detach().numpy(), lambda x: (x, x.sum().item())])
def test_a_function_must_return_tensors(function):
    with pytest.raises(TypeError, match="must return tensors"):
        gradcheck(function, sample(2))


def test_nested_outputs_dependent_inputs_narrow_types_and_poles():
    x = sample(3)
    assert not gradcheck(lambda x: {"a": (x, [x * x.detach()])}, x, raise_exception=False)
    assert gradcheck(minigrad.mul, (x, x * 2)) and gradcheck(minigrad.mul, (x[:2], x[1:]))
    with warnings.catch_warnings(action="ignore", category=GradcheckWarning):
        assert gradcheck(minigrad.log, minigrad.tensor([1e-7], dtype=minigrad.float64, requires_grad=True))
        with pytest.raises(GradcheckError) as caught:
            gradcheck(lambda x: x.half().tanh(), x)
    assert caught.value.culprits == []
