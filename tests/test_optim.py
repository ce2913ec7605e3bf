"""Optimizers take PyTorch's steps, whatever happens between them."""

import copy

import pytest

import minigrad
from minigrad.kernels.packing import BLOCK, FLUSH_EVERY
from tests.oracle import check, run

OPTIMIZERS = [
    "SGD(p, 0.1)", "SGD(p, 0.1, momentum=0.9)", "SGD(p, 0.1, 0.9, dampening=0.3, weight_decay=0.1)",
    "SGD(p, 0.1, 0.8, nesterov=True, maximize=True)", "Adam(p)", "Adam(p, 0.1, (0.5, 0.6), 0.01, 0.1, amsgrad=True)",
    "Adam(p, 0.1, maximize=True)", "AdamW(p, 0.1)", "AdamW(p, 0.1, weight_decay=0.3, amsgrad=True)",
    "SGD([{'params': p[:2], 'lr': 0.3}, {'params': p[2:], 'momentum': 0.5}], 0.1)",
    "Adam([{'params': p[0], 'weight_decay': 0.2}, {'params': p[1:]}], 0.1)",
]  # fmt: skip
BETWEEN_STEPS = {
    "nothing": "0",
    "a scheduler": "opt.param_groups[0]['lr'] *= 0.5; 0",
    "gradients that come and go": "p[step % 3].grad = None; 0",
    "a late starter": "p[1].grad = None if step < 3 else p[1].grad; 0",
    "replaced data": "p[0].data = p[0].data * 0.5; 0",
    "state reset": "opt.state.clear() if step == 3 else 0",
    "state edited": "[value.zero_() for value in opt.state.get(p[1], {}).values()]",
    "state replaced": "[s.update({k: v * 2 for k, v in s.items()}) for s in opt.state.values()]",
    "state reloaded": "opt.load_state_dict(copy.deepcopy(opt.state_dict()))",
}


def train(torch, optimizer, between, shapes=((3, 2), (2,), ()), dtype="float64"):
    p = [torch.rand(shape, dtype=getattr(torch, dtype)) for shape in shapes]
    p = [each.requires_grad_() for each in (*p, p[0].T.clone())]
    opt, aliases = run(torch, f"torch.optim.{optimizer}", p=p), [each.detach() for each in p]
    for step in range(6):
        opt.zero_grad(set_to_none=step % 2 == 0)
        sum((each * (step + 1)).sin().sum() for each in p).backward()
        run(torch, between, opt=opt, p=p, step=step, copy=copy)
        opt.step()
    state = opt.state_dict()
    return p, aliases, [each.grad for each in p], dict(sorted(state["state"].items())), state["param_groups"], repr(opt)


@pytest.mark.parametrize("between", BETWEEN_STEPS.values(), ids=list(BETWEEN_STEPS))
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_steps(optimizer, between):
    check(train, optimizer, between)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_large_empty_and_small_parameters_together(optimizer):
    check(train, optimizer, "0", ((BLOCK // 100, 257), (0,), (5,)))


@pytest.mark.parametrize("optimizer", ["SGD(p, 0.01, 0.9)", "Adam(p)"])
def test_float32(optimizer):
    check(train, optimizer, "0", ((3, 2), (2,), ()), "float32")


@pytest.mark.parametrize(
    "code",
    [
        "opt = torch.optim.Adam([w], 1, eps=1e-4); (w * 1e-4).sum().backward(); opt.step(); w",
        "opt = torch.optim.Adam([w, w], 0.1); w.sum().backward(); opt.step(); opt.step(); w",
        "opt = torch.optim.SGD([w], 0.1); opt.step(lambda: (w.sum().backward(), 7)[1]), w",
        "opt = torch.optim.Adam([w]); opt.step(); w, len(opt.state)",
        "m = nn.Linear(2, 2); opt = torch.optim.Adam(m.parameters()); m.double(); m(w.double()).sum().backward(); opt.step(); m.bias",
        "v = torch.ones(1).double().requires_grad_(); opt = torch.optim.Adam([w]); opt.add_param_group({'params': v}); (w * v).sum().backward(); opt.step(); w, v",
    ],
)
def test_particular_cases(code):
    check("w = torch.ones(2, requires_grad=True); " + code)


def test_loaded_state_is_a_copy():
    w = minigrad.ones(2, requires_grad=True)
    first, second = minigrad.optim.Adam([w]), minigrad.optim.Adam([w])
    w.sum().backward()
    first.step()
    second.load_state_dict(first.state_dict())
    second.step()
    assert (first.state[w]["step"].item(), second.state[w]["step"].item()) == (1, 2)


def test_the_momentum_of_a_dead_unit_reaches_zero():
    w = minigrad.ones(1, requires_grad=True)
    optimizer, w.grad = minigrad.optim.SGD([w], momentum=0.9), minigrad.ones(1)
    for _ in range(5 * FLUSH_EVERY):
        optimizer.step()
        w.grad.zero_()
    assert optimizer.state[w]["momentum_buffer"].item() == 0


def test_adam_moves_float16_parameters():
    check(
        "p = torch.zeros(2, dtype=torch.half, requires_grad=True); p.grad = torch.tensor([0.05, -1]).half(); torch.optim.Adam([p], 1e-5 * 8).step(); p * 1e4"
    )


def test_adamw_stays_decoupled_with_adams_state():
    check(
        "p = [torch.ones(1, requires_grad=True)]; o = torch.optim.AdamW(p); o.load_state_dict(torch.optim.Adam(p).state_dict()); o.param_groups[0]['decoupled_weight_decay']"
    )
