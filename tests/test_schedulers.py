"""Schedulers set the very floats that PyTorch's do, and resume where they stopped."""

import copy
import warnings

import pytest
import torch

import minigrad
from tests.oracle import names, on_both
from tests.test_compile import assert_as_eager

SCHEDULERS = [
    "StepLR(o, 3)", "StepLR(o, 1, 0.7)", "MultiStepLR(o, [0, 7, 2, 7], 0.3)", "ExponentialLR(o, 0.93)", "CosineAnnealingLR(o, 20)",
    "CosineAnnealingLR(o, 3, 0.001)", "LambdaLR(o, lambda e: 0.9**e)", "LambdaLR(o, [lambda e: e / 7, Fading(0.3)])", "LinearLR(o)",
    "LinearLR(o, 1.0, 0.1, 9)", "ConstantLR(o)", "ConstantLR(o, 0.7, 9)", "CosineAnnealingWarmRestarts(o, 3)",
    "CosineAnnealingWarmRestarts(o, 2, 2, 0.001)", "Own(o)", "OneCycleLR(o, 0.3, 14)",
    "OneCycleLR(o, [0.3, 2], epochs=3, steps_per_epoch=5, anneal_strategy='linear', three_phase=True, base_momentum=[0.5, 0.6])",
    "OneCycleLR(o, 1, 20, pct_start=0.5, cycle_momentum=False, div_factor=3, final_div_factor=7)",
    "SequentialLR(o, [LinearLR(o, 0.1, total_iters=3), CosineAnnealingLR(o, 5), ExponentialLR(o, 0.5)], [3, 9])",
    "SequentialLR(o, [ConstantLR(o), SequentialLR(o, [StepLR(o, 2), Own(o)], [2])], [0])",
    "SequentialLR(o, [LambdaLR(o, lambda e: e / 4), CosineAnnealingWarmRestarts(o, 3)], [4])",
    "ReduceLROnPlateau(o, patience=1)", "ReduceLROnPlateau(o, 'max', 0.5, 0, 0.3, cooldown=2)",
    "ReduceLROnPlateau(o, 'min', 0.5, 0, 1.5, 'abs', min_lr=[0.02, 0.1], eps=0.01)", "ReduceLROnPlateau(o, 'max', 0.5, 1, 1, 'abs')",
]  # fmt: skip
METRICS = [5, 4, 4, 6, 3.9, 7, 7.5, 1, 1, 9, float("nan"), 2, 2, 2]
OWN = """
class Own(_LRScheduler):
    def get_lr(self):
        assert self._get_lr_called_within_step
        return [lr / (self._step_count + self.last_epoch) for lr in self.base_lrs]
class Fading:
    def __init__(self, rate): self.rate = rate
    def __call__(self, epoch): return 1 / (1 + self.rate * epoch)
"""


def make(engine, code, optimizer="SGD", state=None):
    groups = [{"params": [engine.ones(1, requires_grad=True)], "lr": lr} for lr in (0.1, 0.7)]
    scope = names(engine) | vars(engine.optim.lr_scheduler) | {"o": getattr(engine.optim, optimizer)(groups)}
    if state:
        scope["o"].load_state_dict(state)
    exec(OWN, scope)
    return scope["o"], eval(code, scope)


def settings(optimizer):
    return copy.deepcopy(optimizer.state_dict()["param_groups"])


def follow(optimizer, scheduler, epochs, between=lambda optimizer: None):
    seen = []
    for epoch in epochs:
        optimizer.step()
        between(optimizer)
        scheduler.step(*[METRICS[epoch]] * hasattr(scheduler, "patience"))
        seen.append((settings(optimizer), scheduler.get_last_lr(), copy.deepcopy(scheduler.state_dict())))
    return seen


def by_hand(optimizer):
    optimizer.param_groups[0]["lr"] *= 0.99


@pytest.mark.parametrize("code", SCHEDULERS)
@pytest.mark.parametrize(("optimizer", "options"), [("SGD", ()), ("Adam", (by_hand,))])
def test_the_same_rates_and_state(code, optimizer, options):
    ours, theirs = on_both(lambda engine: follow(*make(engine, code, optimizer), range(14), *options))
    assert ours == theirs


@pytest.mark.parametrize("code", SCHEDULERS)
@pytest.mark.parametrize(("saver", "loader"), [(minigrad, minigrad), (torch, minigrad), (minigrad, torch)])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_resuming(code, saver, loader):
    first, second = make(saver, code), make(loader, code)
    follow(*first, range(5))
    for old, new in zip(first, second, strict=True):
        new.load_state_dict(copy.deepcopy(old.state_dict()))
    assert follow(*second, range(5, 14)) == follow(*first, range(5, 14))


@pytest.mark.parametrize("code", [code for code in SCHEDULERS if not code.startswith(("Sequential", "Reduce"))])
def test_last_epoch_and_jumps(code):
    def program(engine):
        optimizer, scheduler = make(engine, code)
        follow(optimizer, scheduler, range(5))
        optimizer, scheduler = make(engine, f"{code[:-1]}, last_epoch=4)", state=optimizer.state_dict())
        seen = [rates for _, rates, _ in follow(optimizer, scheduler, range(3))]
        return seen + [scheduler.step(epoch) or scheduler.get_last_lr() for epoch in (9, 0, 6, 2.5, 13.75)]

    ours, theirs = on_both(program)
    assert ours == theirs


def test_a_rate_that_is_a_tensor_is_edited_in_place():
    lr = minigrad.tensor(1.0)
    optimizer = minigrad.optim.SGD([minigrad.ones(1, requires_grad=True)], lr)
    scheduler = minigrad.optim.lr_scheduler.LambdaLR(optimizer, lambda epoch: 0.5**epoch)
    follow(optimizer, scheduler, range(2))
    assert (lr.item(), scheduler.base_lrs[0].item()) == (0.25, 1)


def test_stepping_before_the_optimizer_gets_a_warning():
    with pytest.warns(UserWarning, match="before optimizer.step"):
        make(minigrad, "StepLR(o, 1)")[1].step()
    with warnings.catch_warnings(action="error"):
        follow(*make(minigrad, "StepLR(o, 1)"), range(2))


@pytest.mark.filterwarnings("error::minigrad.jit.CompileWarning", "ignore:lr_scheduler")
@pytest.mark.parametrize("code", ["StepLR(optimizer, 2)", "OneCycleLR(optimizer, 0.1, 20)", "LambdaLR(optimizer, lambda e: e % 3)"])  # fmt: skip
def test_a_compiled_step_is_not_compiled_again(code):
    change = f"scheduler = scheduler if i else torch.optim.lr_scheduler.{code}; scheduler.step()"
    step = assert_as_eager(change, when=lambda i: True)
    assert step.runs == 10 and len(step.versions) == 1


@pytest.mark.filterwarnings("ignore")
def test_a_scheduler_inside_a_compiled_step_keeps_counting():
    change = "scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 5)"
    assert_as_eager(change, inside="scheduler.step()", when=lambda i: i == 0)


@pytest.mark.parametrize(
    ("code", "error", "message"),
    [
        ("StepLR(nn.ReLU(), 1)", TypeError, "ReLU is not an Optimizer"),
        ("StepLR(o, 1, last_epoch=3)", KeyError, "initial_lr"),
        ("LambdaLR(o, [abs])", ValueError, "each of 2"),
        ("LinearLR(o, 0)", ValueError, "start_factor"),
        ("ReduceLROnPlateau(o, 'lowest')", ValueError, "mode"),
        ("SequentialLR(o, [StepLR(o, 1)], [3])", ValueError, "milestone"),
        ("SequentialLR(o, [ReduceLROnPlateau(o)], [])", ValueError, "metric"),
        ("OneCycleLR(o, 1, epochs=3)", ValueError, "steps_per_epoch"),
        ("OneCycleLR(torch.optim.Adagrad([torch.ones(1)]), 1, 9)", ValueError, "cycle_momentum=False"),
        ("OneCycleLR(o, 1, 9).step(10)", ValueError, "9 steps"),
        ("LRScheduler(o)", NotImplementedError, "get_lr"),
    ],
)
@pytest.mark.filterwarnings("ignore:lr_scheduler")
def test_mistakes(code, error, message):
    with pytest.raises(error, match=message):
        make(minigrad, code)
