"""Single operations, forward and backward, through pytest-benchmark: `pytest benchmarks/test_operations.py -k tanh`.

Both engines share this process, and `python -m benchmarks operations` keeps them apart.
"""

import pytest

import minigrad
from benchmarks import operation_cases
from benchmarks.operation_call import Operations, call_of
from benchmarks.timing import WARM_CALLS

pytest.importorskip("pytest_benchmark")
CODES = [
    "x + y", "x * y", "x @ y", "torch.exp(x)", "torch.tanh(x)", "F.relu(x)", "F.gelu(x)", "x.sum()", "x.sum(0)",
    "x.max(-1)", "x.softmax(-1)", "x[:, i]", "torch.stack([x, y])", "F.linear(x, w, b)", "F.cross_entropy(x, i)",
]  # fmt: skip


@pytest.mark.parametrize("engine", ["minigrad", "torch"])
@pytest.mark.parametrize("size", operation_cases.ELEMENTS)
@pytest.mark.parametrize("code", CODES)
def test_forward_and_backward(benchmark, code, size, engine):
    row = next(row for row in operation_cases.rows_in_order(code) if row.code == code and operation_cases.rank_of(row))
    case = operation_cases.at_each_size(row, 0, Operations(minigrad).largest_result)[size]
    call = call_of(pytest.importorskip(engine), case)
    benchmark.group = f"{code}, {size}"
    rounds, warm_up = (1000, WARM_CALLS) if size == "small" else (20, 3)
    _, grads = benchmark.pedantic(call, rounds=rounds, warmup_rounds=warm_up)
    assert all(grad.isfinite().all() for grad in grads)
