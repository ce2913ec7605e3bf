"""A loop over the slices of a tensor costs backward no more than the slices themselves, and stays right."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import minigrad
from minigrad.kernels.kernel import Kernel, interpreted
from tests.oracle import assert_same, check, run
from tests.test_compile_operations import function_of

LOOPS = [
    "sum(x[t].sin() for t in range(n)).sum()", "sum(x[0] * x[t] for t in range(n)).sum()",
    "h = x.T * 2; sum(h[:, t].sin() for t in range(n)).sum()", "sum(row.sin() for row in x).sum()",
    "sum(row.sin() for row in x.unbind()).sum() + x.sum()", "sum(part.sin() for part in x.split(2)).sum()",
    "sum(x[t : t + 3].prod() for t in range(n))", "sum(x[t, 1] * x[t - 1, 0] for t in range(n))",
    "h = x.new_zeros(n, 4); [h.__setitem__(t, x[t].sin()) for t in range(n)]; h.square().sum()",
    "h = x * 2; [h.__setitem__(t, (h[t - 1] + x[t]).tanh()) for t in range(n)]; h.sum()",
]  # fmt: skip


def elements_made_by_backward(code, length, monkeypatch):
    x, made = minigrad.rand(length, 4, requires_grad=True), []
    loss = run(minigrad, code, x=x, n=length)

    def counting(kernel, *args, original=Kernel._interpret):
        result = original(kernel, *args)
        made.extend(each.size for each in (result if type(result) is tuple else [result]))
        return result

    with monkeypatch.context() as patch:
        patch.setattr(Kernel, "_interpret", counting)
        with interpreted():
            loss.backward()
    return sum(made)


@pytest.mark.parametrize("code", LOOPS)
def test_ten_times_the_length_is_ten_times_the_work(code, monkeypatch):
    short, long = (elements_made_by_backward(code, length, monkeypatch) for length in (20, 200))
    assert 9 * short < long < 11 * short


@pytest.mark.parametrize("code", LOOPS)
def test_loops_give_pytorchs_gradients(code):
    def program(torch):
        x = torch.rand(6, 4, dtype=torch.float64, requires_grad=True)
        loss = run(torch, code, x=x, n=6)
        plain, recorded = (torch.autograd.grad(loss, x, None, True, flag)[0] for flag in (False, True))
        return plain, recorded, torch.autograd.grad(recorded.square().sum(), x)

    check(program)


@pytest.mark.parametrize("code", LOOPS)
def test_loops_compiled_explained_and_on_the_gpu(cuda, code):  # noqa: F811
    pytest.importorskip("llvmlite")
    function = function_of(f"n = len(x); {code}", ["x"])
    compiled = minigrad.compile(function)
    for _ in range(4):
        x = minigrad.rand(6, 4, dtype=minigrad.float64, requires_grad=True)
        expected = function(x)
        assert_same(compiled(x), expected)
    assert compiled.runs, str(compiled)
    with minigrad.explain():
        assert_same(function(x), expected)
    (on_gpu,) = minigrad.autograd.grad(run(minigrad, code, x=x.cuda(), n=6), x, x.new_tensor(-1).cuda())
    assert_same(on_gpu, expected[1])


STEPS = [
    "loss = loss + (h[{k}] * 3).sin().sum()", "loss = loss + h.sum()", "loss = loss + (h + x).square().sum()",
    "h[{k}] = x[{k}].cos()", "h[{k}] = h[{k}] * 2", "h[{k}] = 1.5", "h[{k}] = x[0, 0]", "h[{k}] += x[{k}]", "h = h + x",
    "loss = loss + h[[0, 0, 2]].square().sum()", "h = h.clone(); h.register_hook(lambda g: seen.append(g.clone()))",
    "h = h.clone(); h.register_hook(lambda g: g * 2)", "h[{k}] = 0; h.retain_grad(); kept.append(h); h = h[:].clone()",
]  # fmt: skip
KEYS = ["0", "-1", ":, 1", "1:", "::2, 1:", "1, 2", "...", "None, 2"]


@settings(max_examples=120)
@given(st.lists(st.tuples(st.sampled_from(STEPS), st.sampled_from(KEYS)), min_size=2, max_size=9))
def test_any_mixture_of_reads_writes_and_hooks(steps):
    def program(torch):
        x, seen, kept = torch.rand(3, 4, dtype=torch.float64, requires_grad=True), [], []
        lines = ["h, loss = x * 2, x.sum()", *[step.format(k=key) for step, key in steps], "loss, h"]
        loss, h = run(torch, "; ".join(lines), x=x, seen=seen, kept=kept)
        upstream = torch.tensor(np.arange(12.0).reshape(3, 4))
        for _ in range(2):
            torch.autograd.backward([loss, h], [None, upstream], retain_graph=True)
        return x.grad, upstream, seen, [each.grad for each in kept]

    check(program)
