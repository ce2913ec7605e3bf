"""`compile` on "cuda": generated kernels, cuBLAS and the graph."""

import re

import numpy as np
import pytest

import minigrad
from minigrad import nn
from tests.gpu import counting, fused
from tests.oracle import assert_same, run
from tests.table import TABLE
from tests.test_compile_operations import READS, function_of, outcome
from tests.test_devices import training
from tests.test_table import inputs_of

pytestmark = [pytest.mark.filterwarnings("ignore::UserWarning"), pytest.mark.usefixtures("cuda")]


def shuffled(row, call, device):
    inputs = inputs_of(minigrad, row, "float32")
    for name, x in inputs.items():
        values = x.numpy(force=True)
        if x.is_floating_point() and call:
            values = np.random.default_rng(call).permutation(values.ravel()).reshape(x.shape)
        inputs[name] = minigrad.tensor(values, device=device, requires_grad=x.requires_grad)
    return inputs


@pytest.mark.parametrize("row", TABLE, ids=str)
def test_every_row(row):
    function = function_of(row.code, list(row.inputs))
    compiled = minigrad.compile(function)
    for call in (0, 0, 0, 1):
        ours, eager = (outcome(each, shuffled(row, call, "cuda")) for each in (compiled, function))
        assert_same(ours, eager)
    assert compiled.runs or re.search(READS + r"|to\('cpu'\)", row.code), str(compiled)


LARGE = [
    "x.softmax(1)", "x.softmax(0)", "(x.T * 2).tanh().sum(1) + x.amax(0)", "x.var() + x.argmax(1)", "x[::2, 1:] * x[0, 1:]",
    "(x @ x.T).relu()", "x.T @ x + x[0]", "x @ x[0]", "x[:, :3] @ x[:3]", "torch.stack([x, -x]) @ x.T[:, :40]",
    "x[::2, ::2] @ x.T[::2]", "torch.stack([x, x * x]).mT @ torch.stack([x, -x])",
]  # fmt: skip


@pytest.mark.parametrize("code", LARGE)
@pytest.mark.parametrize("shape", [(37, 61), (333, 517), (5, 60_000)], ids=str)
def test_grids_teams_and_cublas(code, shape):
    if shape[1] > 1000 and re.search(r"x\.T @|mT @", code):
        shape = shape[::-1]
    function = function_of(f"x = x / 9; {code}", ["x"])
    compiled = minigrad.compile(function, fullgraph=True)
    for call in range(4):
        x = minigrad.tensor(np.random.default_rng(call).standard_normal(shape), requires_grad=True)
        found = compiled(x.detach().cuda().requires_grad_())
    with fused():
        eager = function(x.detach().cuda().requires_grad_())
    for each in (found, eager):
        for ours, expected in zip(each, function(x), strict=True):  # long sums cancel, so errors go by the largest
            np.testing.assert_allclose(ours.numpy(force=True), expected.numpy(), 0, 1e-12 * expected.abs().max().item())
    assert compiled.runs


@pytest.mark.parametrize(
    ("widths", "batch", "most"), [((11, 15, 9, 7), 32, 1), ((4, 16, 12, 5), 800, 1), ((784, 128, 64, 10), 64, 16)]
)
def test_a_step_is_one_graph_of_few_launches(widths, batch, most):
    (model, step), (twin, eager) = training(True, widths), training(False, widths)
    for _ in range(5):
        x, y = minigrad.randn(batch, widths[0]).cuda(), minigrad.randint(widths[-1], (batch,)).cuda()
        with counting() as asked:
            loss = step(x, y)
        assert_same(loss.detach(), eager(x, y).detach())
    assert_same(*[[p.grad for p in each.parameters()] for each in (model, twin)])
    assert asked is None or (asked["graphs"], asked["uploads"], asked["waits"], asked["launches"] <= most) == (
        1,
        1,
        0,
        True,
    ), asked
    assert "in one CUDA graph" in str(step)


def test_tf32_is_off_until_it_is_asked_for():
    x = minigrad.randn(300, 300, device="cuda")
    square = minigrad.compile(lambda x: x @ x)
    exact = x.cpu().double() @ x.cpu().double()
    try:
        for is_allowed in (False, True, False):
            minigrad.backends.cuda.matmul.allow_tf32 = is_allowed
            with counting() as asked:
                errors = [(square(x).cpu() - exact).abs().max().item() for _ in range(4)]
            assert is_allowed or max(errors) < 2e-4  # TF32's would be about 2e-2
            assert asked is None or bool(asked["TF32 products"]) == is_allowed
    finally:
        minigrad.backends.cuda.matmul.allow_tf32 = False


CHANGES = [
    "opt.param_groups[0]['lr'] = 0.5", "opt.param_groups[0]['weight_decay'] = 0.1", "model.eval()",
    "model[0].weight.data = model[0].weight.data * 2", "model[0].bias.requires_grad_(False)", "model.cpu()", "model.double()",
    "opt.load_state_dict(opt.state_dict())", "model.load_state_dict({k: v * 0 + 0.1 for k, v in model.state_dict().items()})",
    "torch.manual_seed(5)", "sizes.append(7)", "kept.append(model[0].weight.grad)", "labels.append(-100)",
]  # fmt: skip


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("optimizer", ["AdamW(p, 0.01, weight_decay=0)", "SGD(p, 0.1, 0.9)"])
def test_whatever_changes_between_calls(change, optimizer):
    def train(wrap):
        minigrad.manual_seed(0)
        model = nn.Sequential(nn.Linear(4, 6), nn.Tanh(), nn.Dropout(0.2), nn.Linear(6, 3)).cuda()
        opt = run(minigrad, f"torch.optim.{optimizer}", p=model.parameters())

        @wrap
        def step(x, y):  # the batch arrives on the host
            x, y = x.to(model[0].weight), y.to(model[0].weight.device)
            opt.zero_grad()
            loss = nn.functional.cross_entropy(model(x + torch_noise(x)), y)
            loss.backward()
            opt.step()
            return loss.item()

        losses, values = [], {"model": model, "opt": opt, "sizes": [5], "kept": [], "labels": [1]}
        for i in range(12):
            if i == 5:
                run(minigrad, change + "; 0", **values)
            y = minigrad.randint(3, (values["sizes"][-1],))
            y[0] = values["labels"][-1]
            losses.append(step(minigrad.randn(len(y), 4), y))
        return (losses, [p.detach().float() for p in model.parameters()], values["kept"], minigrad.rand(1)), step

    (found, step), (expected, _) = train(lambda f: minigrad.compile(f, fullgraph=True)), train(lambda f: f)
    assert_same(found, expected)
    assert step.runs >= 5, str(step)


def torch_noise(x):
    return minigrad.randn_like(x) * 0.1


@pytest.mark.parametrize(
    ("code", "why"),
    [("x.cpu() * 2", "copies a tensor from the GPU"), ("x * x.sum().item()", "reads a tensor's values"), ("x.unique()", "reads a tensor's values")],
)  # fmt: skip
def test_what_needs_the_values_runs_eagerly(code, why):
    function = eval(f"lambda x: {code}")
    compiled = minigrad.compile(function)
    with pytest.warns(minigrad.jit.CompileWarning, match=why):
        for i in range(4):
            x = minigrad.arange(3.0, device="cuda") + i
            assert_same(compiled(x), function(x))


def test_tensors_that_have_come_to_overlap_are_not_replayed():
    @minigrad.compile
    def shift(a, b):
        a.copy_(b * 2)

    for _ in range(4):
        shift(minigrad.ones(600, device="cuda"), minigrad.ones(600, device="cuda"))
    runs, x = shift.runs, minigrad.arange(601.0, device="cuda")
    shift(x[1:], x[:-1])
    assert shift.runs == runs > 0 and x[1:].tolist() == list(range(0, 1200, 2))


@pytest.mark.parametrize(
    ("layers", "x"),
    [
        ("nn.Conv2d(2, 4, 3, padding=1), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(4, 3, 3, 2)", "torch.randn(9, 2, 20, 20).double()"),
        ("nn.Embedding(9, 8), nn.TransformerEncoderLayer(8, 2, 16, 0.0, batch_first=True)", "torch.randint(9, (3, 5))"),
        ("nn.Linear(2, 3), nn.LSTM(3, 4, 2, bidirectional=True)", "torch.randn(4, 3, 2).double()"),
    ],
)  # fmt: skip
def test_networks_train_as_on_the_cpu(layers, x):
    def train(device, wrap):
        minigrad.manual_seed(0)
        model = run(minigrad, f"nn.Sequential({layers})").double().to(device)
        optimizer = minigrad.optim.SGD(model.parameters(), 0.1, 0.9)

        @wrap
        def step(x):
            optimizer.zero_grad()
            model(x)[0].sin().mean().backward()
            nn.utils.clip_grad_norm_(model.parameters(), 0.1)
            optimizer.step()

        for _ in range(5):
            step(run(minigrad, x).to(device))
        return dict(model.state_dict()), getattr(step, "runs", 1) > 0

    assert_same(train("cuda", minigrad.compile), train("cpu", lambda step: step))
