"""Several processes, as real local ranks under mpiexec."""

import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import minigrad
from tests.data_folder import ROOT
from tests.gpu import ENVIRONMENT
from tests.oracle import assert_same

MPIEXEC = shutil.which("mpiexec", path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
needs_mpi = pytest.mark.skipif(not (MPIEXEC and find_spec("mpi4py")), reason="needs the extra `mpi`")
PREAMBLE = "import os, sys, time, datetime, torch, torch.distributed as dist\n"
JOINED = "dist.init_process_group('gloo'); rank = dist.get_rank()\n"


@pytest.fixture
def launch(tmp_path):
    def launch(source, ranks=2, command=("-m", "minigrad", "run")):
        (tmp_path / "program.py").write_text(source)
        environment = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
        with subprocess.Popen(
            [*([MPIEXEC, "-n", str(ranks)] if ranks else []), sys.executable, *command, "program.py"],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            cwd=tmp_path,
            env=environment | {"PYTHONPATH": str(ROOT)} | ENVIRONMENT,
        ) as job:
            try:
                output = job.communicate(timeout=90)[0]
            finally:
                job.terminate()  # mpiexec passes that on to the ranks
        return job.returncode, output

    return launch


@given(st.integers(0, 12), st.integers(1, 5), st.booleans(), st.integers(0, 9), st.booleans(), st.integers(0, 3))
def test_the_sampler_gives_pytorchs_indices(n, ranks, shuffle, seed, drop_last, epoch):
    for rank in range(ranks):
        found = []
        for engine in (minigrad, torch):
            sampler = engine.utils.data.DistributedSampler(range(n), ranks, rank, shuffle, seed, drop_last)
            sampler.set_epoch(epoch)
            found.append((len(sampler), list(sampler)))
        assert found[0] == found[1]


def test_before_there_is_a_group():
    for call in (minigrad.distributed.barrier, lambda: minigrad.nn.parallel.DistributedDataParallel(None)):
        with pytest.raises(ValueError, match="Call init_process_group"):
            call()
    with pytest.raises(NotImplementedError, match="init_method"):
        minigrad.distributed.init_process_group("gloo", "file://meeting")


TRAINING = """
from contextlib import nullcontext
from torch import nn
from torch.nn.parallel import DistributedDataParallel as DDP
from torch.utils.data import DataLoader, TensorDataset
from torch.utils.data.distributed import DistributedSampler

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers, self.unused = nn.Sequential(nn.Linear(3, 5), nn.Tanh(), nn.Linear(5, 1)), nn.Linear(1, 1)
        self.layers[0].bias.requires_grad_(False)
        self.register_buffer("scale", torch.rand(1))

    def forward(self, x):
        return self.layers(x * self.scale)

def train(rank, size, wrap, compile=lambda step: step, device="cpu", workers=0):
    torch.manual_seed(9)
    samples = TensorDataset(torch.randn(48, 3), torch.randn(48, 1))
    torch.manual_seed(rank)
    net = Net().to(device)
    model, optimizer = wrap(net), torch.optim.SGD(net.parameters(), 0.1, 0.9, weight_decay=0.1)
    sampler = DistributedSampler(samples, size, rank)
    accumulate = compile(lambda x, y: (model(x) - y).square().mean().backward())

    @compile
    def step(x, y):
        (model(x) - y).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()

    for epoch in range(3):
        sampler.set_epoch(epoch)
        for i, (x, y) in enumerate(DataLoader(samples, 4 // size, sampler=sampler, num_workers=workers)):
            with model.no_sync() if i % 4 < 3 and size > 1 else nullcontext():
                (accumulate if i % 4 < 3 else step)(x.to(device), y.to(device))
    return net.cpu().state_dict()
"""


@needs_mpi
def test_two_ranks_match_pytorch_on_the_joint_batch(launch, tmp_path, cuda):
    main = """
wrap = lambda net: DDP(net, find_unused_parameters=True)
states = [train(rank, 2, wrap, workers=1), train(rank, 2, wrap, torch.compile), train(rank, 2, lambda net: DDP(net, [0]), device="cuda")]
torch.save(states, f"{rank}.pt")
dist.destroy_process_group()
"""
    status, output = launch(PREAMBLE + JOINED + TRAINING + main)
    assert status == 0, output
    assert "step runs eagerly, because it communicates with other processes" in output
    exec(TRAINING, scope := {"torch": torch})
    expected = scope["train"](0, 1, lambda net: net)
    for first, second in zip(*[minigrad.load(tmp_path / f"{rank}.pt") for rank in (0, 1)], strict=True):
        assert_same(first, expected)
        assert all(minigrad.equal(first[key], second[key]) for key in first)


COLLECTIVES = """
import warnings, pytest
from torch.nn.parallel import DistributedDataParallel as DDP
early, threads = [os.environ[name] for name in ("RANK", "LOCAL_RANK", "WORLD_SIZE")], torch.get_num_threads()
assert dist.is_available() and not dist.is_initialized()
dist.init_process_group("gloo", rank=int(early[0]), world_size=2)
rank, Op = dist.get_rank(), dist.ReduceOp
assert early == [str(rank), str(rank), "2"] and (dist.get_world_size(), dist.get_backend()) == (2, "gloo")
assert threads <= max(os.cpu_count() // 2, 1)

def reduced(x, op=Op.SUM):
    dist.all_reduce(x, op, dist.group.WORLD, async_op=True).wait()
    return x.tolist()

for dtype in (torch.float16, torch.float32, torch.float64, torch.int8, torch.uint8, torch.int64):
    assert [reduced(torch.tensor(2 + rank, dtype=dtype), op) for op in (Op.SUM, Op.PRODUCT, Op.MIN, Op.MAX)] == [5, 6, 2, 3]
assert [reduced(torch.tensor(5 + rank), op) for op in (Op.BAND, Op.BOR, Op.BXOR)] == [4, 7, 3]
assert reduced(torch.tensor([True, rank == 0, False])) == [True, True, False] and reduced(torch.zeros(0)) == []
assert reduced(torch.ones(1, requires_grad=True) * rank, Op.AVG) == [0.5]
x = torch.tensor([[1, 2], [3, 4]]) * (rank + 1)
assert reduced(x[:, 0]) == [3, 9]
dist.broadcast(x.t(), src=1)
assert x.tolist() == [[3, 4], [9, 8]]
dist.reduce(x, dst=0)
assert x[0, 0] == (6, 3)[rank]
dist.all_gather(parts := [torch.zeros(()), torch.zeros(())], torch.tensor(rank + 0.5))
dist.all_gather_object(objects := [None, None], {"rank": rank})
dist.broadcast_object_list(names := [f"from {rank}"], 1)
assert (parts, objects, names) == ([0.5, 1.5], [{"rank": 0}, {"rank": 1}], ["from 1"])

with pytest.raises(RuntimeError, match=r"rank 0 calls all_reduce.*\\(1,\\); rank 1 calls all_reduce.*\\(2,\\)"):
    dist.all_reduce(torch.ones(rank + 1))
with pytest.raises(RuntimeError, match="rank 1 calls DistributedDataParallel"):
    DDP(torch.nn.Linear(2, 1 + rank))
with pytest.raises(ValueError, match="src must be"):
    dist.broadcast(x, 2)
with pytest.raises(TypeError, match="AVG"):
    dist.all_reduce(x, Op.AVG)
with pytest.raises(ValueError, match="needs 2 tensors"):
    dist.all_gather([x], x)

# Buffers follow rank 0 before each forward pass, and a parameter that one rank uses gets half of its gradient.
class Branches(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.w = torch.nn.ParameterList([torch.ones(1), torch.ones(1).double()])
        self.register_buffer("count", torch.tensor(0))

    def forward(self):
        self.count += 1 + 10 * rank
        return self.w[rank] * 3

model, other = DDP(Branches()), torch.ones(1, requires_grad=True)
for _ in range(2):
    model.zero_grad()
    loss = model()
    if rank == 0:
        other.backward()
    loss.backward()
assert [w.grad.item() for w in model.parameters()] == [1.5, 1.5] and model.module.count == (2, 12)[rank]
assert list(model.state_dict()) == ["module.count", "module.w.0", "module.w.1"]

# Nothing here depends on the compiled function's argument, and still no call may be skipped.
@torch.compile
def count(x):
    dist.all_reduce(ones := torch.ones(1))
    return x + ones

with pytest.warns(UserWarning, match="communicates"):
    assert [count(torch.zeros(1)).item() for _ in range(5)] == [2] * 5 and count.runs == 0
dist.barrier()
dist.destroy_process_group()
if rank == 0:
    time.sleep(0.3)
    print("rank 0 may outlast the other")
"""


@needs_mpi
def test_the_documented_program_runs(launch, tmp_path):
    status, output = launch(
        re.findall(r"```python\n(.*?)```", (ROOT / "docs/distributed.md").read_text("utf-8"), re.S)[0]
    )
    assert status == 0, output
    assert minigrad.allclose(minigrad.load(tmp_path / "model.pt")["weight"], minigrad.ones(1, 3), atol=1e-3)


@needs_mpi
def test_collectives(launch):
    assert launch(PREAMBLE + COLLECTIVES) == (0, "rank 0 may outlast the other\n")


@needs_mpi
@pytest.mark.parametrize(
    ("source", "message"),
    [
        (JOINED + "1 / rank; time.sleep(600)", "ZeroDivisionError"),
        (JOINED + "rank and sys.exit('gave up'); time.sleep(600)", "gave up"),
        (JOINED + "rank and sys.exit(0); dist.barrier()", "rank 0 calls barrier; rank 1 has ended"),
        (JOINED + "rank and os._exit(3); dist.barrier()", ""),
        ("os.environ['RANK'] == '0' or dist.init_process_group()", "rank 0 has ended"),
        (JOINED + "dist.group.WORLD.timeout = datetime.timedelta(seconds=0.2); time.sleep(600 * rank); dist.barrier()", "timed out"),
    ],
    ids=["raises", "exits with an error", "exits early", "dies", "never joins", "is stuck"],
)  # fmt: skip
def test_a_rank_that_fails_ends_the_job(launch, source, message):
    status, output = launch(PREAMBLE + source)
    assert status != 0 and message in output, output


@needs_mpi
def test_a_failure_under_plain_python_ends_the_job(launch):
    source = f"import time; from minigrad import distributed as dist\n{JOINED}1 / rank; time.sleep(600)"
    status, output = launch(source, command=())
    assert status != 0 and "ZeroDivisionError" in output, output


@needs_mpi
def test_without_mpiexec_there_is_one_rank(launch):
    source = (
        JOINED
        + "print(dist.get_world_size(), flush=True); dist.destroy_process_group(); dist.init_process_group(rank=0, world_size=2)"
    )
    status, output = launch(PREAMBLE + source, ranks=0)
    assert status == 1 and output.startswith("1\n") and "mpiexec -n 2 minigrad run" in output
