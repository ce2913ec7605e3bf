"""save and load: both ways with PyTorch, safetensors, atomic saving and resumed training."""

import argparse
import errno
import gzip
import io
import os
import signal
import stat
import subprocess
import sys
from collections import Counter, OrderedDict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import minigrad
from minigrad import nn
from minigrad.backend import dtypes, gpu
from minigrad.jit.compiled import CompileWarning
from minigrad.serialization import CheckpointError, atomic
from tests.data_folder import ROOT
from tests.oracle import assert_same, run

directions = pytest.mark.parametrize(
    ("writer", "reader"),
    [(minigrad, torch), (torch, minigrad), (minigrad, minigrad)],
    ids=["to-pytorch", "from-pytorch", "own"],
)
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


def saved(obj, writer=minigrad, **options):
    writer.save(obj, file := io.BytesIO(), **options)
    return io.BytesIO(file.getvalue())


def python(source, *args):
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    return subprocess.run([sys.executable, "-c", source, *args], capture_output=True, text=True, env=environment)


@directions
@pytest.mark.parametrize(
    "code",
    [
        *(f"torch.arange(6).reshape(2, 3).to({dtype})" for dtype in dtypes.ALL),
        "torch.tensor(2.5), torch.zeros(0), torch.zeros(2, 0, 3, dtype=torch.int64)",
        "torch.ones(2, requires_grad=True), nn.Parameter(torch.ones(2)), nn.Parameter(torch.ones(1), False)",
        "torch.Size([2, 3]), torch.float16, torch.device('cpu'), torch.device('cuda', 1)",
        "{'a': [1, 2.5, None, True, 'é', (2**70, 1j)], (1, 'b'): {3}, 'c': b'\\xff', 'd': bytearray(b'x')}",
        "Counter([30, 80, 80]), OrderedDict(b=torch.ones(1), a=[])",
    ],
)
def test_values_keep_their_types(writer, reader, code):
    made, expected = (run(engine, code, Counter=Counter, OrderedDict=OrderedDict) for engine in (writer, reader))
    loaded = reader.load(saved(made, writer))
    assert repr(loaded) == repr(expected) and type(loaded) is type(expected)


@directions
def test_attributes_and_identity_survive(writer, reader):
    x, p, state = writer.ones(1, requires_grad=True), writer.nn.Parameter(writer.ones(1)), OrderedDict()
    x.note, p.note, state._metadata = "x", "p", {"": {"version": 1}}
    x, again, p, state, y = reader.load(saved([x, x, p, state, x * 2], writer))
    assert x is again and (x.note, p.note, state._metadata) == ("x", "p", {"": {"version": 1}})
    assert x.requires_grad and y.requires_grad and y.is_leaf and isinstance(p, reader.nn.Parameter)


SLICES = st.builds(slice, st.integers(0, 2), st.none() | st.integers(0, 6), st.integers(1, 3))
VIEWS = st.lists(
    st.tuples(SLICES | st.integers(0, 3), SLICES, st.sampled_from(["x", "x.t()", "x.expand(2, *x.shape)"]))
)


@directions
@given(views=VIEWS)
def test_views_keep_their_values_strides_and_sharing(writer, reader, views):
    base = writer.arange(24.0).reshape(4, 6)
    made = [run(writer, code, x=base[rows, columns]) for rows, columns, code in views]
    loaded = reader.load(saved(made, writer))
    assert_same(loaded, made)
    for x, y in zip(made, loaded, strict=True):
        assert all(a == b for a, b, n in zip(x.stride(), y.stride(), x.shape, strict=True) if n > 1 and x.numel())
    before, after = ([np.shares_memory(a.numpy(), b.numpy()) for a in each for b in each] for each in (made, loaded))
    assert before == after


def test_only_the_memory_that_is_shown_is_saved():
    large = minigrad.full((1000, 100), 7.0)
    assert len(saved([large[3], large[0, :1].expand(10**6, 10**6)]).getvalue()) < 2000
    assert saved(large[:, 0]).getvalue().count(np.float32(7).tobytes()) == 1000


def test_strides_that_only_numpy_has():
    records = np.array([(1, 2.0), (3, 4.0)], "i1, f4")
    made = [minigrad.Tensor([]), minigrad.Tensor([])]
    made[0]._array, made[1]._array = np.arange(4.0)[::-1], records["f1"]
    assert [each.tolist() for each in torch.load(saved(made))] == [[3, 2, 1, 0], [2, 4]]


def test_loaded_views_take_part_in_autograd():
    base = torch.arange(6.0)
    whole, part = minigrad.load(saved([base.reshape(2, 3).t(), base[4:]], torch))
    w = minigrad.ones(2, requires_grad=True)
    whole[1].mul_(w)
    whole.sum().backward()
    part.zero_()
    assert w.grad.tolist() == [1, 4] and whole.tolist() == [[0, 3], [1, 0], [2, 0]]


@pytest.mark.parametrize("protocol", [3, 4, 5, -1])
def test_later_protocols(protocol):
    made = {"x": minigrad.ones(2), "long": ["text" * 30_000, {1}, frozenset([2]), b"b"], "y": minigrad.zeros(1)}
    assert_same(minigrad.load(saved(made, pickle_protocol=protocol)), made)
    assert_same(torch.load(saved(made, pickle_protocol=protocol), weights_only=False), made)


def test_paths_and_kinds_of_file(tmp_path):
    made, path = {"x": minigrad.arange(300_000.0), "y": minigrad.ones(3)}, tmp_path / "é.pt"
    minigrad.save(made, str(path))
    mapped = torch.load(path, mmap=True)
    assert_same(mapped, made)
    assert mapped["y"].data_ptr() % 64 == 0
    with gzip.open(path, "wb", 1) as file:
        minigrad.save(made, file)
    with gzip.open(path) as file:
        assert_same(minigrad.load(file), made)
        assert not file.closed


def test_pytorchs_file_opens_without_pytorch(tmp_path):
    model = torch.nn.Sequential(torch.nn.Linear(2, 1))
    torch.save([model.state_dict(), model], tmp_path / "a.pt")
    source = "import sys; sys.modules['torch'] = None; import minigrad\nstate, model = minigrad.load(sys.argv[1], weights_only=False)\nprint(model.load_state_dict(state), model[0].bias.item())"
    assert python(source, tmp_path / "a.pt").stdout == f"<All keys matched successfully> {model[0].bias.item()}\n"


def test_the_committed_checkpoint_still_opens():
    """Never write this file again: it stands for the checkpoints that users have."""
    path = Path(__file__).with_name("checkpoint-format-1.pt")
    loaded = minigrad.load(path, weights_only=False)
    model, optimizer = loaded["module"], minigrad.optim.Adam(loaded["module"].parameters())
    model.load_state_dict(loaded["model"])
    optimizer.load_state_dict(loaded["optimizer"])
    minigrad.set_rng_state(loaded["rng"])
    model(minigrad.randn(4, 3)).square().mean().backward()
    optimizer.step()
    assert_same(dict(model.state_dict()), loaded["after one more step"])


# Modules and training


def network(engine):
    code = "nn.Sequential(nn.Flatten(), nn.Linear(3, 8), nn.LeakyReLU(), nn.Dropout(0.2), nn.Linear(8, 2, False), nn.Softmax(1))"
    return run(engine, code)


@pytest.mark.parametrize("writer", [minigrad, torch])
def test_whole_modules(writer):
    model = network(writer).eval()
    model.register_buffer("scratch", writer.ones(1), persistent=False)
    with pytest.raises(CheckpointError, match=r"uses .*\.Sequential.*weights_only=False"):
        minigrad.load(saved(model, writer))
    with minigrad.serialization.safe_globals([type(each) for each in network(minigrad).modules()]):
        allowed = minigrad.load(saved(model, writer))
    for loaded in (allowed, minigrad.load(saved(model, writer), weights_only=False)):
        assert type(loaded) is nn.Sequential and repr(loaded) == repr(model)
        assert_same(loaded.state_dict(), model.state_dict())
        assert_same(loaded(minigrad.ones(2, 3)), model(writer.ones(2, 3)))


@pytest.mark.parametrize(
    ("layer", "call"),
    [
        *((f"{kind}(4, 3)", "x") for kind in ("RNNCell", "GRUCell", "LSTMCell", "RNN", "GRU", "LSTM", "Linear")),
        ("RNNCell(4, 3, nonlinearity='relu')", "x"), ("MultiheadAttention(4, 2)", "x, x, x"), ("Conv1d(5, 2, 3)", "x"),
        ("TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 8), 2)", "x"), ("Transformer(4, 2, 1, 1, 8)", "x, x"),
        ("BatchNorm1d(4)", "x"), ("LayerNorm(4)", "x"), ("Embedding(3, 2)", "x.long()"),
    ],
)  # fmt: skip
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_pytorchs_whole_layers_compute_the_same(layer, call):
    theirs, x = run(torch, f"nn.{layer}").eval(), "x = torch.linspace(0, 2, 20).view(5, 4)"
    ours = minigrad.load(saved(theirs, torch), weights_only=False)
    assert_same(
        *[run(engine, f"{x}; layer({call})", layer=each) for engine, each in ((minigrad, ours), (torch, theirs))]
    )


def test_modules_of_pytorchs_that_are_refused():
    with pytest.raises(CheckpointError, match=r"torch\.nn\.modules\.pooling\.FractionalMaxPool3d"):
        minigrad.load(saved(torch.nn.FractionalMaxPool3d(2, 1), torch), weights_only=False)
    (layer := torch.nn.ReLU()).register_full_backward_hook(print)
    with pytest.raises(NotImplementedError, match="_backward_hooks of this ReLU"):
        minigrad.load(saved(layer, torch), weights_only=False)


class Tagged(minigrad.Tensor):
    pass


def test_a_subclass_of_tensor():
    assert type(minigrad.load(saved(Tagged([1.0])), weights_only=False)) is Tagged


def test_safe_globals():
    made, allow = [argparse.Namespace(a=1), np.float64(2)], minigrad.serialization
    allow.add_safe_globals([(argparse.Namespace, "argparse.Namespace")])
    try:
        with allow.safe_globals([np._core.multiarray.scalar, np.dtype, np.dtypes.Float64DType]):
            assert minigrad.load(saved(made, torch)) == made
        assert len(allow.get_safe_globals()) == 1
        with pytest.raises(CheckpointError, match=r"numpy\._core\.multiarray\.scalar"):
            minigrad.load(saved(made))
    finally:
        allow.clear_safe_globals()
    with pytest.raises(CheckpointError, match=r"argparse\.Namespace"):
        minigrad.load(saved(made))


def test_a_schedulers_state_passes_through():
    optimizer = torch.optim.SGD([torch.ones(1)], 0.1)
    for code in ("MultiStepLR(o, [2, 4])", "ReduceLROnPlateau(o)", "LambdaLR(o, lambda n: n)"):
        state = run(torch, f"torch.optim.lr_scheduler.{code}", o=optimizer).state_dict()
        assert torch.load(saved(minigrad.load(saved(state, torch)))) == state


def train(engine, optimizer, epochs, checkpoint=None):
    engine.manual_seed(0)
    samples = engine.utils.data.TensorDataset(engine.randn(12, 3), engine.randn(12, 2))
    model = network(engine)
    optimizer = run(engine, f"torch.optim.{optimizer}", p=model.parameters())
    engine.manual_seed(1)
    if checkpoint:
        model.load_state_dict(checkpoint["model"])
        optimizer.load_state_dict(checkpoint["optimizer"])
        engine.set_rng_state(checkpoint["rng"])
    for _ in range(epochs):
        for x, y in engine.utils.data.DataLoader(samples, 4, shuffle=True):
            optimizer.zero_grad()
            (model(x + engine.randn(3)) - y).square().mean().backward()
            optimizer.step()
    return {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "rng": engine.get_rng_state()}


OPTIMIZERS = ["SGD(p, 0.1, 0.9, 0.5)", "Adam(p, 0.01, amsgrad=True)", "AdamW(p, 0.01)"]


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_resumed_training_equals_unbroken_training_to_the_bit(optimizer):
    resumed = train(minigrad, optimizer, 2, minigrad.load(saved(train(minigrad, optimizer, 1))))
    unbroken = train(minigrad, optimizer, 3)
    assert_same(resumed, unbroken)
    assert all(minigrad.equal(resumed["model"][key], value) for key, value in unbroken["model"].items())


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize(("writer", "reader"), [(minigrad, torch), (torch, minigrad)])
def test_training_resumes_on_the_other_engine(writer, reader, optimizer):
    checkpoint = train(writer, optimizer, 1)
    file = saved(checkpoint, writer)
    assert_same(
        train(reader, optimizer, 1, reader.load(file))["model"], train(writer, optimizer, 1, checkpoint)["model"]
    )


def test_assign_takes_the_tensors_themselves():
    found = []
    for engine in (minigrad, torch):
        model = engine.nn.Sequential(engine.nn.Linear(1, 1))
        model.register_buffer("count", engine.zeros(1))
        model[0].bias.requires_grad_(False)
        state = {key: engine.ones_like(value).double() for key, value in model.state_dict().items()}
        model.load_state_dict(state, assign=True)
        state["0.weight"].add_(1)
        found.append((repr(dict(model.state_dict(keep_vars=True))), model.count is state["count"]))
    assert found[0] == found[1]


@pytest.mark.parametrize("code", ["torch.save(1, path)", "torch.load(path)"])
def test_compile_does_not_skip_a_file(tmp_path, code):
    minigrad.save(1, tmp_path / "a.pt")
    step = minigrad.compile(run(minigrad, f"lambda x: (x + 1, {code})[0]", path=str(tmp_path / "a.pt")))
    with pytest.warns(CompileWarning, match="a file"):
        for _ in range(4):
            step(minigrad.ones(1))
    assert step.runs == 0


# Devices


@pytest.fixture
def on_gpu(cuda):
    x = minigrad.arange(6.0, device="cuda").reshape(2, 3)
    return [x, x.t()[1:], minigrad.ones(1)]


@pytest.mark.parametrize(
    ("map_location", "expected"),
    [
        (None, "cuda cuda cpu"),
        ("cpu", "cpu cpu cpu"),
        (minigrad.device("cuda"), "cuda cuda cuda"),
        ({"cuda:0": "cpu", "cpu": "cuda:0"}, "cpu cpu cuda"),
        (lambda storage, location: storage, "cpu cpu cpu"),
        (lambda storage, location: storage.cuda(0), "cuda cuda cuda"),
        (lambda storage, location: None, "cuda cuda cpu"),
    ],
)
def test_map_location(on_gpu, map_location, expected):
    loaded = minigrad.load(saved(on_gpu), map_location)
    assert [each.device.type for each in loaded] == expected.split()
    assert_same(loaded, on_gpu)
    loaded[0].zero_()
    assert not loaded[1].any()


def test_a_gpus_file_on_a_machine_with_none(on_gpu, monkeypatch):
    data, tags = saved(on_gpu).getvalue(), []
    assert_same(torch.load(io.BytesIO(data), lambda storage, tag: tags.append(tag) or storage), on_gpu)
    assert set(tags) == {"cuda:0", "cpu"}
    monkeypatch.setattr(gpu, "_load", lambda: "there is no GPU")
    with pytest.raises(RuntimeError, match="'cuda:0'.*map_location='cpu'"):
        minigrad.load(io.BytesIO(data))


# safetensors


def test_safetensors_both_ways(tmp_path):
    library, path = pytest.importorskip("safetensors.torch"), tmp_path / "model.safetensors"
    made = {str(dtype): minigrad.arange(6).reshape(2, 3).to(dtype).t() for dtype in dtypes.ALL}
    made |= {"scalar": nn.Parameter(minigrad.tensor(2.0)), "empty": minigrad.zeros(0, 2), "tied": made["torch.int8"]}
    minigrad.save(made, path)
    theirs = dict(sorted(library.load(path.read_bytes()).items()))
    assert_same(dict(sorted(made.items())), theirs)
    library.save_file(theirs, path)
    for source in (path, io.BytesIO(path.read_bytes())):
        assert_same(loaded := minigrad.load(source), theirs)
        assert loaded["scalar"].add_(1).item() == 3
    library.save_file({"x": torch.ones(1).bfloat16()}, path)
    with pytest.raises(CheckpointError, match="bfloat16"):
        minigrad.load(path)


def test_safetensors_and_the_gpu(on_gpu, tmp_path):
    pytest.importorskip("safetensors")
    minigrad.save({"x": on_gpu[1]}, tmp_path / "a.safetensors")
    loaded = minigrad.load(tmp_path / "a.safetensors", "cuda")["x"]
    assert loaded.is_cuda and minigrad.equal(loaded, on_gpu[1])


@pytest.mark.parametrize(
    ("code", "error", "message"),
    [
        ("torch.save({'epoch': 1}, folder / 'a.safetensors')", TypeError, "'epoch'.*flat dict"),
        ("torch.save(torch.ones(1), folder / 'a.safetensors')", TypeError, "Tensor.*flat dict"),
        ("torch.save(1, folder / 'no' / 'a.pt')", FileNotFoundError, "parent directory"),
        ("torch.save(1, folder)", OSError, ""),
        ("torch.save('a.pt', torch.ones(1))", TypeError, "path or a file"),
        ("torch.save(1, folder / 'a.pt', _use_new_zipfile_serialization=False)", NotImplementedError, "1.6"),
        ("torch.save(1, folder / 'a.pt', pickle_module=io)", NotImplementedError, "pickle_module"),
        ("torch.save(1, folder / 'a.pt', pickle_protocol=0)", ValueError, "pickle_protocol"),
        ("torch.load(io.StringIO())", TypeError, "binary mode"),
        ("torch.load(folder / 'a.pt')", FileNotFoundError, "a.pt"),
        ("torch.save(1, f := io.BytesIO()); torch.load(f)", CheckpointError, r"seek\(0\)"),
    ],
)
def test_mistakes(tmp_path, code, error, message):
    with pytest.raises(error, match=message or None):
        run(minigrad, code, folder=tmp_path, io=io)
    assert not list(tmp_path.iterdir())


# Atomic saving


@pytest.fixture(params=["nameless", "named"])
def previous(request, tmp_path, monkeypatch):
    if request.param == "named":
        monkeypatch.setattr(atomic, "_nameless", lambda folder: None)
    minigrad.save("previous", tmp_path / "a.pt")
    return tmp_path / "a.pt"


def test_a_full_disk_or_a_bad_object_leaves_the_previous_file(previous, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(TypeError, match="generator"):
        minigrad.save([minigrad.ones(1), (i for i in "")], previous)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        minigrad.save("next", previous)
    assert minigrad.load(previous) == "previous" and list(previous.parent.iterdir()) == [previous]


@posix
def test_a_kill_while_writing_leaves_the_previous_file(tmp_path):
    minigrad.save("previous", path := tmp_path / "a.pt")
    source = """
import resource, signal, sys, minigrad
minigrad.save(1, sys.argv[1] + "x")
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (10**5, 10**5))
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
minigrad.save(minigrad.ones(10**6), sys.argv[1])"""
    assert python(source, path).returncode == -signal.SIGXFSZ
    assert minigrad.load(path) == "previous"
    if nameless := atomic._nameless(tmp_path):
        nameless.close()
        assert sorted(each.name for each in tmp_path.iterdir()) == ["a.pt", "a.ptx"]


@posix
def test_links_and_permissions_are_kept(previous):
    (ordinary := previous.with_name("ordinary")).touch()
    assert previous.stat().st_mode == ordinary.stat().st_mode
    previous.chmod(0o640)
    (link := previous.with_name("latest.pt")).symlink_to(previous.name)
    minigrad.save("next", link)
    assert link.is_symlink() and minigrad.load(previous) == "next" and stat.S_IMODE(previous.stat().st_mode) == 0o640
    assert len(list(previous.parent.iterdir())) == 3


@posix
def test_a_pipe_stays_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        received = pool.submit(pipe.read_bytes)
        minigrad.save("through", pipe)
    assert pipe.is_fifo() and minigrad.load(io.BytesIO(received.result())) == "through"
