"""Programs of the kinds that courses set print the same under PyTorch and under `minigrad run`."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.data_folder import ROOT

PROGRAMS = sorted(Path(__file__).with_name("courses").glob("*.py"))
NUMBER = re.compile(r"-?\d+(?:\.\d*)?(?:e[-+]\d+)?")
# PyTorch takes seconds to import, so one process runs every program, and puts back the settings that they change.
UNDER_PYTORCH = """
import runpy, sys, torch
for program in sys.argv[1:]:
    runpy.run_path(program, run_name="__main__")
    torch.set_default_dtype(torch.float32), torch.set_printoptions(profile="default", sci_mode=None)
    print(end="\\f")
"""


def output_of(*arguments, **variables):
    variables = os.environ | {"CUDA_VISIBLE_DEVICES": "", "PYTHONUTF8": "1"} | variables
    done = subprocess.run([sys.executable, *arguments], capture_output=True, encoding="utf-8", cwd=ROOT, env=variables)
    assert done.returncode == 0 and "CompileWarning" not in done.stderr, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def pytorch_outputs():
    outputs = output_of("-c", UNDER_PYTORCH, *PROGRAMS, TORCHDYNAMO_DISABLE="1").split("\f")
    return dict(zip(PROGRAMS, outputs[:-1], strict=True))


def last_place(number):
    """What one unit in the last printed digit is worth. Whole numbers must be equal."""
    digits, _, exponent = number.partition("e")
    return 10.0 ** (int(exponent or 0) - len(digits.partition(".")[2])) if re.search(r"\.\d", digits) else 0


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.stem)
def test_prints_what_pytorch_prints(program, pytorch_outputs):
    ours, theirs = output_of("-m", "minigrad", "run", program), pytorch_outputs[program]
    assert NUMBER.sub("#", ours).split() == NUMBER.sub("#", theirs).split()
    pairs = list(zip(NUMBER.findall(ours), NUMBER.findall(theirs), strict=True))
    assert pairs
    for got, expected in pairs:
        assert float(got) == pytest.approx(float(expected), rel=2e-5, abs=1.01 * last_place(expected)), (ours, theirs)
