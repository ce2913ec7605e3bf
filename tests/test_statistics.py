"""What the table's rows cannot show of the searching and describing functions: odd sizes, ties, NaN and mistakes."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import minigrad
from minigrad.core.functions import statistics
from tests.oracle import check, run

SMALL = st.lists(st.integers(-4, 4), max_size=20)


@settings(max_examples=40)
@given(SMALL, SMALL, st.sampled_from(["left", "right"]))
def test_searching_agrees_with_numpy(sequence, values, side):
    sequence, values = np.sort(np.array(sequence, int)), np.array(values, int)
    tensors = minigrad.tensor(sequence), minigrad.tensor(values)
    assert minigrad.searchsorted(*tensors, side=side).tolist() == sequence.searchsorted(values, side).tolist()
    assert minigrad.isin(*tensors[::-1]).tolist() == np.isin(values, sequence).tolist()


@pytest.mark.parametrize(
    "code",
    [
        "torch.randint(4, (50, 9)).mode()", "torch.randint(2, (9, 5)).bool().mode(0).values", "torch.randn(5000).histc(37)",
        "torch.arange(11.0).histc(10, 0, 10)", "torch.empty(0).histc(2)", "torch.tensor([1, torch.nan, 5]).histc(2, 0, 4)",
        "torch.tensor([[1, torch.nan], [2, 3]]).quantile(0.2, 1)", "torch.arange(6.0).quantile(torch.linspace(0, 1, 11), interpolation='nearest')",
        "torch.tensor(3.0).quantile(0.5, 0)", "torch.isin(torch.tensor([torch.nan, 1]), torch.tensor([1, torch.nan]))",
        "torch.tensordot(torch.rand(2, 1), torch.rand(3, 4), 1)", "torch.tensordot(torch.rand(2, 3), torch.rand(3, 4), ([1], [0]))",
        "torch.var_mean(torch.rand(1, 3), 0, False, True)", "torch.cdist(torch.rand(0, 2), torch.rand(3, 2))",
        "torch.cdist(torch.rand(3, 2), torch.rand(3, 2), 0)", "torch.tensor([0.0, 1, 2]).logit()",
        "x = torch.rand(3, 2, requires_grad=True); torch.cdist(x, x).sum().backward(); x.grad",
        "x, y = torch.zeros(2, requires_grad=True), torch.tensor([0.0, 3]); x.xlogy(y).sum().backward(); x.grad",
    ],
)  # fmt: skip
def test_particular_cases(code):
    check(code)


def test_distances_in_blocks_and_to_second_order(monkeypatch):
    monkeypatch.setattr(statistics, "MOST_DIFFERENCES", 10)
    check("torch.cdist(torch.rand(2, 5, 3), torch.rand(4, 3), 1)")
    points = minigrad.manual_seed(0) and [minigrad.rand(n, 2, dtype=float, requires_grad=True) for n in (3, 4)]
    assert minigrad.autograd.gradgradcheck(minigrad.cdist, points)


def test_the_request_for_determinism_is_kept():
    check(
        "torch.use_deterministic_algorithms(True, warn_only=True)\n"
        "seen = torch.are_deterministic_algorithms_enabled(), torch.is_deterministic_algorithms_warn_only_enabled()\n"
        "torch.use_deterministic_algorithms(False); seen, torch.are_deterministic_algorithms_enabled()"
    )


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("x.quantile(50)", "percent"), ("x.quantile(0.5, interpolation='cubic')", "cubic"), ("x.histc(2, 1, 0)", "min <= max"),
        ("(x / 0).histc()", "not finite"), ("torch.cdist(x, x.T)", r"\(2, 3\) and \(3, 2\)"), ("torch.searchsorted(x, x.T)", "last dimension"),
        ("torch.bucketize(x, x)", "vector"), ("torch.tensordot(x, x, 1)", "do not match"), ("x.cross(x, 0)", "length 3"),
        ("x.take_along_dim(x.long().T, 1)", "broadcast"), ("x.index_copy(0, torch.tensor([0]), x)", r"\(1, 3\)"), ("x[0, 0].diff()", "dimension"),
    ],
)  # fmt: skip
def test_mistakes(code, message):
    with pytest.raises(RuntimeError, match=message):
        run(minigrad, code, x=minigrad.ones(2, 3))
