"""Each reference program, shortened, prints the same numbers under both engines."""

import os
import re
import subprocess
import sys
from decimal import Decimal

import pytest

from tests.data_folder import ROOT, data_file
from tests.gpu import ENVIRONMENT

WINE = "winequality-white.csv"
PROGRAMS = {
    "wine_regression --epochs 5": WINE,
    **{f"iris --model {name} --epochs 60": None for name in ("logistic", "sigmoid", "deep")},
    **{
        f"wine_classifier --model {name} --epochs 3": WINE
        for name in ("logistic", "11-8-7", "11-15-8-7", "11-5-7", "deep")
    },
    "digits --epochs 10": None,
    "beer --epochs 20": "recipeData.zip",
    **{f"moons --model {name} --epochs 300": None for name in ("2-1", "2-8-1", "2-16-8-1")},
    "boston_linear --epochs 20": None,
    "boston_glm": None,
    "boston_xgboost --trees 80": None,
    "mnist --epochs 1": "mnist",
    "mnist_cnn --epochs 1 --images 1000": "mnist",
    "char_gpt --epochs 1": None,
    "lstm_forecaster --epochs 2": None,
    "mnist_xgboost --trees 1": "mnist",
}
NUMBER = re.compile(r"-?\d+\.\d+")


def start(engine, command, *args):
    program, *options = command.split()
    runner = {"minigrad": ["-m", "minigrad", "run"], "check": ["-m", "minigrad", "check"]}.get(engine, [])
    environment = os.environ | {"OMP_NUM_THREADS": "1", "MPLBACKEND": "Agg"}
    arguments = [sys.executable, *runner, f"reference/{program}.py", *options, *args]
    return subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True, cwd=ROOT, env=environment)


def output_of(process):
    output, _ = process.communicate()
    assert process.returncode == 0
    return output


def assert_same_numbers(ours, theirs):
    assert NUMBER.sub("#", ours).split() == NUMBER.sub("#", theirs).split() and NUMBER.search(ours)
    for a, b in zip(*(map(Decimal, NUMBER.findall(each)) for each in (ours, theirs)), strict=True):
        # The engines round differently in the seventh digit, which can tip the last printed one.
        assert abs(a - b) <= Decimal(1).scaleb(b.as_tuple().exponent)


@pytest.mark.parametrize(
    ("command", "data"), [each for each in PROGRAMS.items() if not re.search("glm|xg", each[0])], ids=str
)
def test_same_numbers_when_compiled(command, data, monkeypatch):
    pytest.importorskip("sklearn"), pytest.importorskip("llvmlite")
    if data:
        data_file(data)
    monkeypatch.setenv("PYTHONWARNINGS", "error:compile")  # so a step that ran eagerly would fail
    assert_same_numbers(
        *map(output_of, [start("minigrad", command, "--no-plots", *flag) for flag in (["--compile"], [])])
    )


@pytest.mark.parametrize(
    ("command", "data"), [each for each in PROGRAMS.items() if not re.search("glm|xg", each[0])], ids=str
)
def test_same_numbers_on_the_gpu(cuda, command, data, monkeypatch):
    if "sklearn" in (ROOT / "reference" / f"{command.split()[0]}.py").read_text():
        pytest.importorskip("sklearn")
    if data:
        data_file(data)
    for name, value in {**ENVIRONMENT, "PYTHONWARNINGS": "error:compile"}.items():
        monkeypatch.setenv(name, value)
    command = re.sub(r"(?<=--epochs |--images )\d+", lambda count: str(-(-int(count[0]) // 5)), command)  # it is slow
    command += " --images 1000" * command.startswith("mnist ")
    expected = output_of(start("minigrad", command, "--no-plots"))
    for flags in ([], ["--compile"]):
        assert_same_numbers(output_of(start("minigrad", command, "--no-plots", "--device", "cuda", *flags)), expected)


@pytest.mark.parametrize(("command", "data"), PROGRAMS.items(), ids=list(PROGRAMS))
def test_same_numbers_and_plots(command, data, tmp_path):
    for library in ("sklearn", "matplotlib", *["xgboost"] * ("xgboost" in command)):
        pytest.importorskip(library)
    if data:
        data_file(data)
    ours, theirs = map(
        output_of, [start("minigrad", command, "--plots", tmp_path), start("PyTorch", command, "--no-plots")]
    )
    assert_same_numbers(ours, theirs)
    assert list(tmp_path.glob("*.png"))


def test_the_glm_table_to_every_digit():
    pytest.importorskip("sklearn")
    published = {
        "deviance": "6033.6 12.717", "intercept": "3.5788 3.9604", "CRIM": "-0.0087 -0.0105", "ZN": "0.0008 0.0010",
        "INDUS": "0.0034 0.0027", "CHAS": "0.0648 0.1144", "NOX": "-0.5497 -0.6999", "RM": "0.1375 0.0902",
        "AGE": "-0.0001 -0.0002", "DIS": "-0.0476 -0.0495", "RAD": "0.0138 0.0120", "TAX": "-0.0004 -0.0005",
        "PTRATIO": "-0.0343 -0.0363", "B": "0.0006 0.0006", "LSTAT": "-0.0368 -0.0298",
    }  # fmt: skip
    lines = {" ".join(line.split()) for line in output_of(start("minigrad", "boston_glm", "--no-plots")).splitlines()}
    assert {f"{name} {values}" for name, values in published.items()} <= lines


def test_xgboost_grows_the_same_trees_from_autograd():
    pytest.importorskip("xgboost")
    output = output_of(start("minigrad", "boston_xgboost --trees 100 --no-plots"))
    assert int(re.search(r"same tree from both objectives in (\d+) of 100", output)[1]) >= 98


SQUASHED, DROPOUT = "is fed to cross-entropy", "dropout still on"


@pytest.mark.parametrize(("command", "data"), [each for each in PROGRAMS.items() if "mnist_x" not in each[0]], ids=str)
def test_check_finds_the_tutorials_mistakes_and_no_others(command, data):
    for library in ("sklearn", *["xgboost"] * ("xgboost" in command)):
        pytest.importorskip(library)
    if data:
        data_file(data)
    has_mistakes = command.startswith(("iris", "wine_classifier", "digits"))
    expected = [SQUASHED] * has_mistakes + [DROPOUT] * (has_mistakes and "deep" in command)
    variants = [([], expected), *[(["--fixed"], [])] * has_mistakes]
    for process, mistakes in [(start("check", command, "--no-plots", *flags), found) for flags, found in variants]:
        findings = re.findall(r"^\w+\.py:\d+: (.*)", process.communicate()[0], re.MULTILINE)
        assert process.returncode == bool(mistakes) and len(findings) == len(mistakes), findings
        assert all(mistake in finding for mistake, finding in zip(mistakes, findings, strict=True))
