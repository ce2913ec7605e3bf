"""The "cuda" device: on the real GPU if there is one, otherwise on a stand-in for CuPy."""

import copy
import pickle
import sys

import pytest

import minigrad
from minigrad import nn
from minigrad.backend import gpu
from tests import fake_cupy
from tests.oracle import assert_same, run
from tests.table import TABLE
from tests.test_table import evaluate

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
STAND_IN = gpu.CuPyVocabulary.__new__(gpu.CuPyVocabulary)


@pytest.fixture
def cuda(monkeypatch):
    if not minigrad.cuda.is_available():
        monkeypatch.setitem(sys.modules, "cupyx.scipy.special", fake_cupy.special)
        STAND_IN.__init__(fake_cupy.Module())
        monkeypatch.setattr(gpu, "_load", lambda: STAND_IN)


@pytest.mark.parametrize("row", TABLE, ids=str)
def test_every_row_agrees_with_the_cpu(cuda, row):
    assert_same(*[evaluate(minigrad, row, 2 if row.smooth else 1, device=device) for device in ("cuda", "cpu")])


@pytest.mark.parametrize("optimizer", ["SGD(p, 0.1, 0.9, weight_decay=0.01)", "Adam(p, 0.01, amsgrad=True)"])
def test_training_agrees_with_the_cpu(cuda, optimizer):
    def train(device):
        minigrad.manual_seed(0)
        model = nn.Sequential(nn.Linear(4, 3000), nn.ReLU(), nn.Dropout(), nn.Linear(3000, 3)).double()
        opt = run(minigrad, f"torch.optim.{optimizer}", p=model.parameters())
        model.to(device)
        samples = minigrad.randn(12, 4, dtype=float, device=device), minigrad.randint(3, (12,), device=device)
        for x, y in minigrad.utils.data.DataLoader(minigrad.utils.data.TensorDataset(*samples), 4, shuffle=True):
            opt.zero_grad()
            nn.functional.cross_entropy(model(x), y).backward()
            opt.step()
        assert {p.device.type for p in model.parameters()} == {device}
        return dict(model.state_dict())

    assert_same(train("cuda"), train("cpu"))


def test_moving_between_devices(cuda):
    x = minigrad.ones(2, requires_grad=True)
    y = x.cuda() * minigrad.tensor(3.0)  # a 0-d CPU tensor may join in
    (y.cpu() * 2).sum().backward()
    assert (x.grad.tolist(), x.grad.is_cpu, y.is_cuda) == ([6, 6], True, True)
    assert repr(y) == "tensor([3., 3.], device='cuda:0', grad_fn=<MulBackward0>)"
    assert (
        pickle.loads(pickle.dumps(y.detach())).device == copy.deepcopy(y.detach()).device == minigrad.device("cuda", 0)
    )
    assert minigrad.accelerator.current_accelerator().type == "cuda" and minigrad.cuda.device_count() == 1


@pytest.mark.parametrize(
    ("code", "error", "message"),
    [
        ("x + x.cpu()", RuntimeError, "add.*cuda:0.*cpu"),
        ("nn.Linear(3, 1)(x)", RuntimeError, r"linear.*\.to\(device\)"),
        ("F.cross_entropy(x, torch.tensor([0, 1]))", RuntimeError, "same device"),
        ("x.cpu().add_(x)", RuntimeError, "same device"),
        ("x.numpy()", TypeError, r"cpu\(\)"),
        ("x[torch.tensor([2])]", IndexError, "out of bounds"),
        ("x[..., [-4]] = 0; x", IndexError, "out of bounds"),
        ("F.cross_entropy(x, torch.tensor([0, 3]).cuda())", IndexError, "Target 3"),
        ("x.to('cuda:1')", RuntimeError, "one GPU"),
    ],
)
def test_mistakes(cuda, code, error, message):
    with pytest.raises(error, match=message):
        run(minigrad, code, x=minigrad.ones(2, 3, device="cuda"))


def test_without_cupy_the_error_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    monkeypatch.setattr(gpu, "_load", gpu._load.__wrapped__)
    assert not minigrad.cuda.is_available() and minigrad.accelerator.current_accelerator() is None
    with pytest.raises(RuntimeError, match=r"CuPy could not be imported.*pip install '\.\[cuda12\]'"):
        minigrad.ones(1).cuda()
