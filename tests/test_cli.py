"""The minigrad command, as a process."""

import os
import re
import subprocess
import sys

import pytest

from tests.data_folder import ROOT


def minigrad(*args, cwd=None):
    environment = os.environ | {"PYTHONPATH": str(ROOT), "MPLBACKEND": "Agg"}
    return subprocess.run(
        [sys.executable, "-m", "minigrad", *map(str, args)], capture_output=True, text=True, cwd=cwd, env=environment
    )


@pytest.fixture
def run(tmp_path):
    def run(source, *args):
        (tmp_path / "program.py").write_bytes(source if isinstance(source, bytes) else source.encode())
        return minigrad("run", tmp_path / "program.py", *args)

    return run


def test_demo(tmp_path):
    result = minigrad("demo", cwd=tmp_path)
    assert result.returncode == 0 and "derivatives agree" in result.stdout
    assert float(re.search(r"test accuracy (\S+)", result.stdout)[1]) > 0.95


def test_torch_means_minigrad_however_it_is_imported(run):
    result = run("""
import sys, torch, torch.nn.functional as F, torchvision.transforms
from torch.utils.data.dataset import Subset
from torch.nn.parameter import Parameter
from torchvision import datasets
import minigrad, minigrad.vision
assert (torch, F, Subset, Parameter) == (minigrad, minigrad.nn.functional, torch.utils.data.Subset, torch.nn.Parameter)
assert (torchvision, datasets.__name__) == (minigrad.vision, "minigrad.vision.datasets")
assert not any("site-packages/torch/" in (getattr(module, "__file__", "") or "") for module in sys.modules.values())
""")
    assert (result.returncode, result.stderr) == (0, "")


def test_a_program_sees_what_python_would_show_it(run, tmp_path):
    (tmp_path / "neighbour.py").write_text("import torch\nvalue = torch.ones(1)")
    source = "import sys, pickle, neighbour\nclass A: pass\npickle.dumps(A())\nprint(__name__, __file__, sys.argv[1:], neighbour.value, 'é')\nsys.exit(3)"
    result = run(b"\xef\xbb\xbf" + source.replace("\n", "\r\n").encode(), "--help", "-x", "--", "a b")
    assert result.stdout == f"__main__ {tmp_path / 'program.py'} ['--help', '-x', '--', 'a b'] tensor([1.]) é\n"
    assert result.returncode == 3


def test_child_processes_use_minigrad_too(run):
    result = run("""
import torch
from torch.utils.data import DataLoader, Dataset

class Names(Dataset):
    def __len__(self): return 2
    def __getitem__(self, i): return torch.__name__

if __name__ == "__main__":
    print(list(DataLoader(Names(), 2, num_workers=1, multiprocessing_context="spawn")))
""")
    assert result.stdout == "[['minigrad', 'minigrad']]\n"


def test_other_libraries_work_beside_it(run, tmp_path):
    pytest.importorskip("pandas"), pytest.importorskip("sklearn"), pytest.importorskip("matplotlib")
    result = run(f"""
import torch
import matplotlib.pyplot as plt, pandas as pd, scipy.special, scipy.stats
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
x = torch.arange(8.0).view(4, 2)
y = torch.tensor([0, 0, 1, 1])
plt.scatter(x[:, 0], x[:, 1], c=y), plt.plot([t.sum() for t in x]), plt.imshow(x), plt.hist(x[0]), plt.contourf(x)
plt.savefig({str(tmp_path / "plot.png")!r})
print(LogisticRegression().fit(StandardScaler().fit_transform(x), y).classes_, pd.DataFrame(x).shape)
print(scipy.special.softmax(x).shape, scipy.stats.mode(y).mode)
""")
    assert (result.stdout, result.stderr) == ("[0 1] (4, 2)\n(4, 2) 0\n", "")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import torch.fft", "minigrad does not implement torch.fft"),
        ("from torch.utils.tensorboard import SummaryWriter", "minigrad does not implement torch.utils.tensorboard"),
        ("from torchvision import models", "minigrad does not implement torchvision.models"),
        ("from torch.nn import Bilinear", "minigrad does not implement torch.nn.Bilinear"),
        ("import torch\ntorch.nn.Bilinear", "minigrad does not implement torch.nn.Bilinear"),
        ("1 +", "SyntaxError"),
    ],
)
def test_failures_point_at_the_program(run, source, message):
    result = run(source)
    assert result.returncode == 1 and message in result.stderr
    assert "program.py" in re.search(r'File "(.*?)"', result.stderr)[1]


def test_a_missing_program():
    result = minigrad("run", "nowhere.py")
    assert result.returncode == 2 and "nowhere.py" in result.stderr and "Traceback" not in result.stderr


def test_importing_loads_nothing_heavy():
    code = "import sys, minigrad; print({'torch', 'scipy', 'cupy', 'llvmlite', 'urllib.request', 'multiprocessing'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True, cwd=ROOT) == "set()\n"


TRAINING = """import sys, torch
w = torch.ones(2, requires_grad=True)
optimizer = torch.optim.SGD([w], 0.25)
for step in range(1, 30):
    print("step", step, sys.argv[1:])
    optimizer.zero_grad()
    loss = (w * w).sum() * 0 + w.sum()
    loss.backward()
    optimizer.step()
"""


@pytest.fixture
def program(tmp_path):
    (tmp_path / "train.py").write_text(TRAINING)
    return tmp_path / "train.py"


def test_explain_stops_at_the_step_that_is_asked_for(program):
    result = minigrad("explain", program, "--step", 21, "--lr", 3, "--", "-o")
    assert result.returncode == 0 and "Backward pass 21 from loss = -8" in result.stdout
    assert "step 21 ['--lr', '3', '-o']" in result.stdout and "step 22" not in result.stdout


def test_explain_writes_a_file_and_never_over_the_program(program):
    assert minigrad("explain", program.name, "-o", "step.html", cwd=program.parent).returncode == 0
    assert "train.py:7" in program.with_name("step.html").read_text(encoding="utf-8")
    for arguments, complaint in (
        (["-o", program], "being explained"),
        (["-o", "step.pdf"], "must end in"),
        (["-o", program.parent / "no" / "step.html"], "no folder"),
        (["--step", 40], "after 29 backward passes"),
        (["--step", 0], "counts from 1"),
    ):
        result = minigrad("explain", program, *arguments)
        assert result.returncode and complaint in result.stderr and "Traceback" not in result.stderr
    assert program.read_text() == TRAINING


@pytest.mark.parametrize(
    ("source", "status", "text"),
    [
        (TRAINING, 0, "no findings"),
        (TRAINING + "sys.exit()", 0, "no findings"),
        (TRAINING.replace("optimizer.zero_grad()", "pass"), 1, "train.py:8: zero_grad()"),
        (TRAINING + "1 / 0", 2, "ZeroDivisionError"),
        (TRAINING + "y = w.exp()\ny += 1\ny.sum().backward()", 1, "overwritten at train.py:11"),
    ],
)
def test_check_exits_with_1_for_findings(program, source, status, text):
    program.write_text(source)
    result = minigrad("check", program)
    assert result.returncode == status and text in result.stdout + result.stderr


def test_the_demo_points_to_its_own_explanation(tmp_path):
    command = minigrad("demo").stdout.splitlines()[-1].split()
    assert command[1:3] == ["-m", "minigrad"] and minigrad(*command[3:], cwd=tmp_path).returncode == 0
    assert "model.0.weight" in (tmp_path / "step.html").read_text(encoding="utf-8")
