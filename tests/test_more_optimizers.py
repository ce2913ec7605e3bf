"""RMSprop, Adagrad, Adadelta and LBFGS take PyTorch's steps; and clipping does what PyTorch's does."""

import copy

import pytest

import minigrad
from minigrad.core.observer import Observer
from minigrad.kernels.packing import BLOCK
from tests.oracle import assert_same, check, on_both, run
from tests.test_compile import GROUP, assert_as_eager
from tests.test_optim import BETWEEN_STEPS, train

pytestmark = pytest.mark.filterwarnings("error::minigrad.jit.CompileWarning")
FULL = [
    "RMSprop(p, 0.02, 0.8, 0.01, 0.1, 0.7, centered=True, maximize=True)",
    "Adagrad(p, 0.1, 0.2, 0.1, 0.5, 0.01, maximize=True)",
    "Adadelta(p, 0.5, 0.7, 0.01, 0.1, maximize=True)",
]
OPTIMIZERS = [*FULL, "RMSprop(p)", "RMSprop(p, momentum=0.9)", "RMSprop(p, centered=True)", "Adagrad(p)", "Adadelta(p)"]


@pytest.mark.parametrize("between", BETWEEN_STEPS.values(), ids=list(BETWEEN_STEPS))
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_steps(optimizer, between):
    check(train, optimizer, between)


@pytest.mark.parametrize("optimizer", FULL)
def test_large_empty_and_float32_parameters(optimizer):
    check(train, optimizer, "0", ((BLOCK // 100, 257), (0,), (5,)))
    check(train, optimizer, "0", ((3, 2), (2,), ()), "float32")


def test_adagrad_has_state_from_the_start():
    check("torch.optim.Adagrad(nn.Linear(2, 1).parameters(), initial_accumulator_value=2).state_dict()")


@pytest.mark.parametrize("optimizer", FULL)
def test_a_long_eager_run_goes_native_unnoticed(optimizer):
    check(
        f"p = [torch.rand(n).double().requires_grad_() for n in (3, 5)]; opt = torch.optim.{optimizer}\n"
        "for _ in range(400): opt.zero_grad(), sum(x.sin().sum() for x in p).backward(), opt.step(), opt.param_groups[0].update(lr=1e-3)\np"
    )


@pytest.mark.parametrize("optimizer", [*FULL, "RMSprop(p)"])
def test_a_compiled_step_replays_while_the_rate_changes(optimizer):
    optimizer = optimizer.replace("(p", "(model.parameters()")
    step = assert_as_eager(f"{GROUP}['lr'] *= 0.9", optimizer=optimizer, when=lambda i: True)
    assert step.runs == 10 and len(step.versions) == 1


def minimise(torch, options, loss, dtype="float64", steps=3, device="cpu"):
    p = [torch.rand(shape, dtype=getattr(torch, dtype), device=device).requires_grad_() for shape in ((2, 2), (), (3,))]
    opt, seen = run(torch, f"torch.optim.LBFGS(p, {options})", p=p), []

    def closure():
        opt.zero_grad()
        seen.append(run(torch, loss, x=torch.cat([p[0].flatten(), p[1][None]])))  # p[2] gets no gradient
        seen[-1].backward()
        return seen[-1]

    returned = []
    for _ in range(steps):
        returned.append(opt.step(closure))
        opt.load_state_dict(copy.deepcopy(opt.state_dict()))
    state = opt.state_dict()
    return p, returned, seen, dict(sorted(state["state"][0].items())), state["param_groups"]


VALLEY = "(10 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()"
LOSSES = [VALLEY, "((x - 40) ** 2 + 1).sqrt().sum()", "(9 * x).sin().sum() + x.square().sum()", "(30 * x).square().log1p().sum()", "x.sum() * 0"]  # fmt: skip
WOLFE = "line_search_fn='strong_wolfe'"


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(
    "options",
    [f"max_iter=2, max_eval=30, {WOLFE}", f"lr=0.1, max_iter=2, max_eval=9, history_size=2, {WOLFE}", f"max_eval=1, {WOLFE}", f"lr=9, max_eval=3, {WOLFE}"],
)  # fmt: skip
def test_lbfgs_searches_the_same_points(options, loss):
    check(minimise, options, loss, "float64", 2)


@pytest.mark.parametrize(
    "options",
    ["lr=0.1, max_iter=4", "lr=0.3, max_eval=3, history_size=2", "max_iter=1", "tolerance_grad=3", "tolerance_change=0.1"],
)  # fmt: skip
def test_lbfgs_with_fixed_steps(options):
    check(minimise, options, VALLEY)


def test_lbfgs_in_float32_and_to_the_end():
    ours, theirs = on_both(minimise, WOLFE, VALLEY, "float32", 5)
    assert_same(ours[2][:4], theirs[2][:4])
    assert ours[2][-1] < 1e-8 and theirs[2][-1] < 1e-8


CLIPS = [
    "clip_grad_norm_(p, 0.5)", "clip_grad_norm_(iter(p), 50)", "clip_grad_norm_(p, 1, 1, True)", "clip_grad_norm_(p, 0.1, 'inf')",
    "clip_grad_norm_(p[0], 0.1, 3)", "clip_grad_norm_(p[-1], 1)", "clip_grad_value_(p, 0.3)", "clip_grad_value_(p[0], 0)",
    "get_total_norm(p)", "clip_grads_with_norm_(p, 1, torch.tensor(4.0))", "parameters_to_vector(p)",
    "vector_to_parameters(torch.arange(10.0), iter(p))",
]  # fmt: skip
GRADS = "p = [torch.randn(s, device=device, requires_grad=True) for s in ((2, 3), (), (3,))]; (p[0].T * p[1]).sin().sum().backward()\n"


@pytest.mark.parametrize("call", CLIPS)
def test_clipping_and_flattening(call):
    check(f"device = 'cpu'; {GRADS}nn.utils.{call}, p, [x.grad for x in p]")


def test_clipping_reads_nothing_back(cuda):  # noqa: F811
    class Reads(Observer):
        def taken_out(self, how, tensor, result):
            assert result is not None, how

    results = []
    for device in ("cuda", "cpu"):
        minigrad.manual_seed(0)
        p = run(minigrad, f"{GRADS}p", device=device)
        with Reads():
            norm = minigrad.nn.utils.clip_grad_norm_(p, 0.5)
            minigrad.nn.utils.clip_grad_value_(p, 0.1)
        assert norm.device.type == device
        results.append([norm, *(x.grad for x in p)])
    assert_same(*results)


@pytest.mark.parametrize("clip", ["norm_(model.parameters(), 0.4, error_if_nonfinite=True)", "value_(model.parameters(), 0.05)"])  # fmt: skip
def test_clipping_replays(clip):
    # The step's own backward pass then adds nothing, so the update uses the clipped gradients.
    step = assert_as_eager(inside=f"loss.backward(retain_graph=True); nn.utils.clip_grad_{clip}; loss = loss * 0")
    assert step.runs == 10


@pytest.mark.parametrize("optimizer", [*FULL, f"LBFGS(p, max_iter=3, {WOLFE})"])
def test_on_the_gpu(cuda, optimizer):  # noqa: F811
    def descend(device):
        model = minigrad.manual_seed(0) and minigrad.nn.Linear(3, 2).double()
        opt = run(minigrad, f"torch.optim.{optimizer}", p=model.parameters())
        x = minigrad.rand(4, 3).to(device, float)

        def closure():
            opt.zero_grad()
            (loss := model(x).sin().sum()).backward()
            return loss

        model.to(device)
        return [opt.step(closure) for _ in range(3)], dict(model.state_dict())

    assert_same(descend("cuda"), descend("cpu"))


@pytest.mark.parametrize(
    ("code", "error", "message"),
    [
        ("torch.optim.RMSprop(p, alpha=-1)", ValueError, "alpha"),
        ("torch.optim.RMSprop(p, capturable=True)", NotImplementedError, "capturable"),
        ("torch.optim.Adagrad(p, lr_decay=-1)", ValueError, "lr_decay"),
        ("torch.optim.Adadelta(p, rho=2)", ValueError, "rho"),
        ("torch.optim.LBFGS([{'params': x} for x in p])", ValueError, "one parameter group"),
        ("torch.optim.LBFGS(p).step()", TypeError, "closure"),
        ("torch.optim.LBFGS(p).step(lambda: None)", TypeError, "return loss"),
        ("torch.optim.LBFGS(p, line_search_fn='armijo').step(float)", RuntimeError, "strong_wolfe"),
        ("p[1].grad /= 0; nn.utils.clip_grad_norm_(p, 1, error_if_nonfinite=True)", RuntimeError, "non-finite"),
        ("nn.utils.clip_grad_norm_(nn.Linear(1, 1), 1)", TypeError, r"model.parameters\(\)"),
        ("nn.utils.vector_to_parameters(torch.ones(3), p)", RuntimeError, r"\(3,\).*10"),
    ],
)
def test_mistakes(code, error, message):
    with pytest.raises(error, match=message):
        run(minigrad, GRADS + code, device="cpu")
