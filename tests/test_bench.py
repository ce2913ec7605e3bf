"""`minigrad bench`, on small programs."""

import json
import os
import re

import pytest

from minigrad.cli import bench, main
from tests.data_folder import ROOT

MODEL = """
import sys, time, torch
model, x = torch.nn.Linear(3, 2), torch.randn(5, 3)
def backward():
    model.zero_grad()
    loss = model(x).square().mean()
    loss.backward()
    return loss
"""
TRAINING = f"""{MODEL}
optimizer = torch.optim.SGD(model.parameters(), 0.1)
def step():
    loss = backward()
    optimizer.step()
    return loss
"""


@pytest.fixture
def program(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path), str(ROOT)]))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")

    def write(source):
        (tmp_path / "program.py").write_text(source)
        return str(tmp_path / "program.py")

    return write


@pytest.fixture
def timed(program):
    def timed(source, device="cpu", steps=20, seconds=5, timeout=100):
        settings = {"program": program(source), "args": [], "steps": steps, "seconds": seconds}
        found = bench._run_child(settings | {"engine": "minigrad", "device": device}, timeout)
        return bench._timing("minigrad", device, found)

    return timed


def test_an_endless_unseeded_program_is_timed_under_both_engines(program, capfd, tmp_path):
    source = f"""{TRAINING}
assert sys.argv[1:] == ["--steps", "7"]
try:
    while True:
        print("noise", step().item())
finally:
    open({json.dumps(str(tmp_path / "saved"))}, "w")
"""
    assert main(["bench", "--steps", "40", program(source), "--steps", "7"]) == 0
    output = capfd.readouterr().out
    for engine in ("minigrad", "PyTorch"):
        assert re.search(rf"^{engine} +cpu .* per optimizer step, of 40$", output, re.MULTILINE)
    assert "agree on the loss up to backward pass 5" in output and "noise" not in output
    assert not (tmp_path / "saved").exists()


def test_the_warm_up_is_left_out_and_a_step_may_have_several_backward_passes(timed):
    found = timed(f"{TRAINING}\nfor i in range(12): backward(); step(); time.sleep(0.3 if i == 1 else 0.01)")
    assert (found.unit, found.steps) == ("optimizer step", 12)
    assert 0.01 <= found.quartiles[0] <= found.quartiles[1] < 0.1


def test_without_an_optimizer_backward_passes_are_counted_until_the_time_is_up(timed):
    found = timed(f"{MODEL}\nwhile True: backward(); time.sleep(0.01)", steps=10**6, seconds=0.1)
    assert found.unit == "backward pass" and 6 <= found.steps <= 15


def test_a_compiled_step_stays_compiled_and_is_counted(timed):
    ending = "step = torch.compile(step, fullgraph=True)\nfor _ in range(30): step()\nassert step.runs == 28"
    found = timed(TRAINING + ending, steps=100)
    assert found.steps == 30 and found.losses[1] < found.losses[0]


def test_a_step_that_calls_its_parents_counts_once(timed):
    source = """
class Mine(torch.optim.SGD):
    def step(self):
        super().step()
optimizer = Mine(model.parameters(), 0.1)
for _ in range(10): step()
"""
    assert timed(TRAINING + source).steps == 10


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("print(1)", "without calling backward"),
        (f"{TRAINING}\nstep(); sys.exit()", "ended after optimizer step 1, and timing needs 4"),
        (f"{TRAINING}\nfor _ in range(9): step()\n1 / 0", "(?s)failed, with status 1.*program.py.*ZeroDivisionError"),
    ],
    ids=["never trains", "too short", "fails"],
)
def test_a_program_that_cannot_be_timed_is_told_why(timed, source, message):
    assert re.search(message, timed(source))


def test_a_program_that_hangs_is_given_up(timed):
    assert "--timeout" in timed("import time; time.sleep(60)", timeout=0.3)


def test_a_program_that_ignores_the_gpu_is_told_so(timed, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import minigrad\nminigrad.cuda.is_available = lambda: True")
    source = f"{TRAINING}\nassert torch.cuda.is_available() == %s\nwhile True: step()"
    assert "stayed on the CPU" in timed(source % True, device="cuda")
    assert timed(source % False).device == "cpu"


def test_losses_that_differ_are_reported():
    runs = [
        bench.Timing(engine, device, "optimizer step", 9, [1, 1, 1], losses)
        for engine, device, losses in (("minigrad", "cuda", [2.0, 1.5]), ("PyTorch", "cpu", [2.0, 1.4, 1.0]))
    ]
    assert "pass 2: 1.5 with minigrad on the GPU, 1.4 with PyTorch on the CPU" in bench._about_losses(runs)


def test_bad_arguments(capsys):
    assert main(["bench", "absent.py"]) == 2 and "can't open file 'absent.py'" in capsys.readouterr().err
    with pytest.raises(SystemExit):
        main(["bench", "--seconds", "0", "absent.py"])
    assert "--seconds must be above 0" in capsys.readouterr().err
