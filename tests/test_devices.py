"""The "cuda" device in eager mode: on a stand-in for CuPy, or under `make test-gpu` on the real one."""

import copy
import gc
import pickle
import sys

import numpy as np
import pytest
import torch

import minigrad
from minigrad import nn
from minigrad.backend import gpu
from tests.gpu import IS_REAL, counting, fused
from tests.oracle import assert_same, run
from tests.table import TABLE
from tests.test_table import OTHER_DTYPES, evaluate

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize("row", TABLE, ids=str)
def test_every_row_agrees_with_the_cpu(cuda, row):
    assert_same(*[evaluate(minigrad, row, 2 if row.smooth else 1, device=device) for device in ("cuda", "cpu")])


@pytest.mark.parametrize("row", TABLE, ids=str)
def test_every_row_in_fused_kernels(cuda, row):
    with fused():
        found = evaluate(minigrad, row, 1, device="cuda")
    assert_same(found, evaluate(minigrad, row, 1))


@pytest.mark.parametrize(
    ("row", "dtype"),
    [(row, "float32") for row in TABLE] + [each for each in OTHER_DTYPES if each[1] != "int8"],
    ids=str,
)
def test_every_row_in_other_types(cuda, row, dtype):
    options = {
        "order": int(dtype == "float32"),
        "dtype": dtype,
        "transposed": "manual_seed" not in row.code,
    }  # draws follow the layout
    assert_same(*[evaluate(minigrad, row, device=device, **options) for device in ("cuda", "cpu")])


if IS_REAL:

    @pytest.mark.parametrize("row", [row for row in TABLE if row.smooth and "manual_seed" not in row.code], ids=str)
    def test_every_row_agrees_with_pytorch_on_cuda(cuda, row):
        assert torch.cuda.is_available(), "this PyTorch has no CUDA"
        assert_same(*[evaluate(engine, row, 1, device="cuda") for engine in (minigrad, torch)])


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


@pytest.mark.parametrize("code", ["x // 0.1", "x % 0.1", "x % -float('inf')", "x // 0", "1 // x", "x[1:] = x[:-1]; x"])
def test_where_cupy_differs_from_numpy(cuda, code):
    assert_same(
        *[
            run(minigrad, code, x=minigrad.tensor([1.0, -3.0, 0.0], dtype=float, device=device))
            for device in ("cuda", "cpu")
        ]
    )


def test_a_long_float32_sum_is_accurate(cuda):
    assert_same(minigrad.full((200_000, 2), 0.1, device="cuda").sum(0), minigrad.full((2,), 20_000.0))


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
        ("x.to('cuda:1')", RuntimeError, "one GPU"),
    ],
)
def test_mistakes(cuda, code, error, message):
    with pytest.raises(error, match=message):
        run(minigrad, code, x=minigrad.ones(2, 3, device="cuda"))


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("x[torch.tensor([2])]", "index or label 2 .* from -2 to 1"),
        ("x[..., [-4]] = 0; x", "index or label -4 .* from -3 to 2"),
        ("x.gather(1, torch.tensor([[-1]]).cuda())", "gather: the index or label -1 .* from 0 to 2"),
        ("F.cross_entropy(x, torch.tensor([0, 3]).cuda())", "cross_entropy: the index or label 3 .* from 0 to 2"),
        ("F.one_hot(torch.tensor([5]).cuda(), 4)", "one_hot: the index or label 5"),
        ("F.binary_cross_entropy(x * 1.5, x)", "binary_cross_entropy: the value 1.5 .* from 0 to 1"),
    ],
)
@pytest.mark.parametrize("read", ["y.cpu()", "y.tolist()", "float(y.sum())", "repr(y)", "torch.cuda.synchronize()"])
def test_a_value_out_of_range_raises_at_the_next_read(cuda, code, message, read):
    x = minigrad.ones(2, 3, device="cuda")
    with counting() as asked:
        y = run(minigrad, code, x=x)
    assert asked is None or not asked["waits"]
    with pytest.raises(IndexError, match=message + r".*<string>, line \d"):
        run(minigrad, read, y=y)
    assert x.tolist() == [[1] * 3] * 2  # nothing was written, and the error is not raised twice


def test_an_index_out_of_range_reads_no_other_element(cuda):
    y = minigrad.arange(1, 4, device="cuda")[[4]]
    with pytest.raises(IndexError):
        y.item()
    assert y.item() == 0


def training(compiled=False, widths=(11, 15, 9, 7), optimizer="Adam(p)"):
    minigrad.manual_seed(0)
    layers = [each for pair in zip(widths, widths[1:], strict=False) for each in (nn.Linear(*pair), nn.ReLU())]
    model, criterion = nn.Sequential(*layers[:-1]).cuda(), nn.CrossEntropyLoss()
    opt = run(minigrad, f"torch.optim.{optimizer}", p=model.parameters())

    def step(x, y):
        opt.zero_grad()
        loss = criterion(model(x), y)
        loss.backward()
        opt.step()
        return loss

    return model, minigrad.compile(step, fullgraph=True) if compiled else step


@pytest.mark.parametrize("compiled", [False, True])
def test_a_bad_label_leaves_the_parameters_alone(cuda, compiled):
    model, step = training(compiled)
    x, y = minigrad.randn(32, 11).cuda(), minigrad.randint(7, (32,)).cuda()
    for _ in range(4):
        step(x, y)
    before = copy.deepcopy(dict(model.state_dict()))
    step(x, y + 1), step(x, y)
    with pytest.raises(IndexError, match=r"cross_entropy: the index or label 7 .*test_devices.py"):
        step(x, y).item()
    assert all(minigrad.equal(value, before[name]) for name, value in model.state_dict().items())
    assert np.isfinite(step(x, y).item()) and not minigrad.equal(model[0].weight, before["0.weight"])


def test_a_hot_eager_step_never_waits_and_is_fused(cuda):
    _, step = training()
    x, y = minigrad.randn(32, 11).cuda(), minigrad.randint(7, (32,)).cuda()
    with counting() as cold:
        step(x, y)
    for _ in range(400):
        step(x, y)
    with counting() as hot:
        step(x, y)
    assert hot is None or (cold["waits"], hot["waits"], hot["uploads"], hot["launches"] <= 24) == (0, 0, 0, True), hot


def test_an_optimizer_that_has_stepped_follows_the_move(cuda):
    def train(devices):
        minigrad.manual_seed(0)
        model = nn.Linear(3, 2).double()
        model.register_buffer("scale", minigrad.ones(2, dtype=float))
        opt, weight = minigrad.optim.Adam(model.parameters(), 0.1), model.weight
        for device in devices:
            assert model.to(device) is model and model.weight is weight and model.scale.device.type == device
            opt.zero_grad()
            (model(minigrad.randn(4, 3, dtype=float).to(device)) * model.scale).square().sum().backward()
            opt.step()
        return dict(model.state_dict())

    assert_same(train(["cpu", "cpu", "cuda", "cuda", "cpu", "cuda"]), train(["cpu"] * 6))


def test_gradcheck_and_explain(cuda, tmp_path):
    class Wrong(minigrad.autograd.Function):
        forward = staticmethod(lambda ctx, x: x * 3)
        backward = staticmethod(lambda ctx, g: g * -3)

    x = minigrad.randn(3, 2, dtype=float, device="cuda", requires_grad=True)
    for fast_mode in (False, True):
        assert minigrad.autograd.gradcheck(lambda x: (x @ x.T).softmax(1), x, fast_mode=fast_mode)
        assert minigrad.autograd.gradgradcheck(lambda x: x.tanh().prod(0), x, fast_mode=fast_mode)
        with pytest.raises(minigrad.autograd.GradcheckError, match="Wrong"):
            minigrad.autograd.gradcheck(lambda x: Wrong.apply(x.sin()), x, fast_mode=fast_mode)
    stories = []
    for device in ("cuda", "cpu"):
        leaf = x.detach().to(device).requires_grad_()
        with minigrad.explain() as story:
            nn.functional.cross_entropy(
                (leaf * leaf).tanh() + leaf[0], minigrad.tensor([0, 1, 1]).to(leaf.device), label_smoothing=0.1
            ).backward()
        stories.append(str(story))
        for suffix in ("html", "svg", "py"):
            story.save(tmp_path / f"step.{suffix}")
        exec((tmp_path / "step.py").read_text(), {"__name__": "__main__", "__file__": str(tmp_path / "step.py")})
    assert stories[0] == stories[1]


def test_memory_is_shared_with_cupy(cuda):
    array = cuda.lib.zeros((2, 3), np.float32)
    for tensor in (minigrad.from_dlpack(array), minigrad.as_tensor(array)):
        assert tensor.is_cuda and tensor.data_ptr() == array.data.ptr
    assert minigrad.tensor(array).data_ptr() != array.data.ptr
    for back in (cuda.lib.asarray(tensor.T), cuda.lib.from_dlpack(tensor.T)):
        back += 1
        assert (back.data.ptr, back.shape) == (array.data.ptr, (3, 2))
    assert tensor.sum().item() == 12
    with pytest.raises(BufferError, match="detach"):
        cuda.lib.from_dlpack(tensor.requires_grad_())


def test_memory_is_shared_with_numpy_and_pytorch():
    ours = minigrad.from_dlpack(theirs := torch.zeros(3))
    torch.from_dlpack(ours).add_(1)
    np.from_dlpack(ours[1:])[0] = 5
    assert theirs.tolist() == ours.tolist() == [1, 5, 1] and not hasattr(ours, "__cuda_array_interface__")


def test_deterministic_additions_are_the_cpus(cuda):
    x, places = minigrad.randn(5000), minigrad.randint(3, (5000,))
    minigrad.use_deterministic_algorithms(True)
    try:
        with counting() as asked:
            totals = minigrad.zeros(3).cuda().index_add(0, places.cuda(), x.cuda())
    finally:
        minigrad.use_deterministic_algorithms(False)
    assert minigrad.equal(totals.cpu(), minigrad.zeros(3).index_add(0, places, x)) and (
        asked is None or asked["downloads"]
    )


def test_memory_figures(cuda):
    gc.collect()
    minigrad.cuda.reset_peak_memory_stats()
    before = minigrad.cuda.memory_allocated()
    x = minigrad.zeros(1 << 20, device="cuda")
    assert minigrad.cuda.memory_allocated() - before == 4 << 20
    del x
    minigrad.cuda.empty_cache()
    assert minigrad.cuda.memory_allocated() == before <= minigrad.cuda.max_memory_allocated() - (4 << 20)
    free, total = minigrad.cuda.mem_get_info()
    assert 0 < free <= total and minigrad.cuda.get_device_name()


def test_without_cupy_the_error_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    monkeypatch.setattr(gpu, "_load", gpu._load.__wrapped__)
    assert not minigrad.cuda.is_available() and minigrad.accelerator.current_accelerator() is None
    with pytest.raises(RuntimeError, match=r"CuPy could not be imported.*pip install '\.\[cuda12\]'"):
        minigrad.ones(1).cuda()
