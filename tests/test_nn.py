"""Modules: their members, modes, state and printed form. The mathematics of layers and losses is in the table."""

import copy
import pickle
from collections import OrderedDict
from pathlib import Path

import pytest

import minigrad
from tests.oracle import check, names, on_both

LAYERS = [
    "Linear(4, 2, bias=False)", "Flatten(0)", "Identity(3, a=1)", "Dropout(0.2)", "ReLU()", "ReLU(inplace=True)",
    "LeakyReLU(0.2, True)", "ELU(2.0)", "GELU()", "GELU('tanh')", "SiLU(True)", "Softplus(2, 5)", "Tanh()", "Sigmoid()",
    "LogSigmoid()", "Softmax(dim=1)", "Softmax()", "LogSoftmax(0)", "Sequential(nn.Linear(4, 3), nn.Sequential(nn.Tanh()))",
]  # fmt: skip
LOSSES = [
    "MSELoss()(x, t)", "MSELoss(size_average=False)(x, t)", "L1Loss(reduction='none')(x, t)", "SmoothL1Loss(beta=0.2)(x, t)",
    "BCELoss(w, reduction='sum')(x, t)", "BCEWithLogitsLoss(w, pos_weight=w)(x, t)", "NLLLoss(w, ignore_index=1)(x, i)",
    "CrossEntropyLoss(w, label_smoothing=0.1)(x, i)", "CrossEntropyLoss(reduction='none')(x, t)",
    "CrossEntropyLoss()(x, i.byte())", "CrossEntropyLoss()(x, i * 0 - 100)", "BCELoss(reduction='none')(x.round(), t.round())",
]  # fmt: skip


@pytest.mark.parametrize("layer", LAYERS)
def test_layers(layer):
    check(f"layer = nn.{layer}; x = torch.randn(3, 4); repr(layer), layer(x.clone()), layer.eval()(x)")


@pytest.mark.parametrize("loss", LOSSES)
def test_losses(loss):
    check(f"x, t, w, i = torch.rand(3, 4), torch.rand(3, 4), torch.rand(4), torch.tensor([0, 1, 3]); nn.{loss}")


def test_bce_has_finite_gradients_at_0_and_1():
    check(
        "p = torch.tensor([0.0, 0, 1, 1], requires_grad=True); nn.BCELoss()(p, torch.tensor([0.0, 1, 0, 1])).backward(); p.grad"
    )


def test_a_loss_warns_of_broadcasting():
    with pytest.warns(UserWarning, match="different to the input size"):
        minigrad.nn.MSELoss()(minigrad.ones(3, 1), minigrad.ones(3))


def model_of(torch):
    nn = torch.nn

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.scale = nn.Parameter(torch.ones(2))
            self.body = nn.Sequential(OrderedDict(first=nn.Linear(2, 2), act=nn.ReLU(), second=nn.Linear(2, 2)))
            self.stack = nn.ModuleList([nn.Linear(2, 2), nn.Linear(2, 2), nn.Dropout()])
            self.heads = nn.ModuleDict({"b": nn.Tanh(), "a": nn.Linear(2, 1)})
            self.extras = nn.ParameterList([torch.ones(1, 2)])
            self.body.second.weight = self.body.first.weight
            self.again, self.plain, self.nothing = self.body, torch.ones(1), None
            self.register_buffer("count", torch.tensor(0))
            self.register_buffer("shift", torch.zeros(2), persistent=False)

        def forward(self, x):
            return self.heads["a"](self.stack[-2](self.body(x * self.scale + self.shift)))

    return Net()


@pytest.mark.parametrize(
    "code",
    [
        "repr(m)",
        "list(m.named_parameters()), list(m.named_buffers()), list(m.parameters(recurse=False))",
        "[name for name, _ in m.named_modules()], [name for name, _ in m.named_children()], list(m._modules)",
        "dict(m.state_dict()), [p.requires_grad for p in m.state_dict().values()]",
        "seen = []; m.apply(lambda each: seen.append(type(each).__name__)); seen",
        "m.eval(); a = [each.training for each in m.modules()]; m.stack.train(); a, [each.training for each in m.modules()]",
        "m(x).sum().backward(); w = m.scale; m.double(); w is m.scale, str(m.scale.grad.dtype), m.count, m.shift, m.plain, m(x.double())",
        "m(x).sum().backward(); m.zero_grad(set_to_none=False); a = m.scale.grad; m.zero_grad(); a, m.scale.grad",
        "m.body.requires_grad_(False); m(x).sum().backward(); [p.grad for p in m.parameters()]",
        "state = {k: v + 1 for k, v in m.state_dict().items()}; repr(m.load_state_dict(state)), m(x), m.count",
        "repr(m.load_state_dict({'scale': x[0], 'other': x}, strict=False)), m.scale",
        "m.state_dict()['scale'].zero_(); m.scale",
        "m.scale = None; m.count = torch.tensor(5); m.plain = nn.Parameter(x); del m.heads; dict(m.state_dict())",
        "m.body[1] = nn.Tanh(); m._modules['again'] = nn.ELU(); repr(m.body[:2]), len(m.body), repr(m.again), m(x)",
        "m.stack.insert(0, nn.ELU()); del m.stack[2]; m.stack += [nn.SiLU()]; repr(m.stack), repr(m.stack[1:])",
        "m.heads['c'] = nn.ELU(); m.heads.pop('b'); list(m.heads), 'a' in m.heads, repr(m.get_submodule('heads.c'))",
        "seen = []; h = m.body.register_forward_hook(lambda _, i, o: seen.append((i, o))); m(x); h.remove(); m(x); seen",
        "m.body.register_forward_pre_hook(lambda _, i: i[0] * 2); m.register_forward_hook(lambda _, i, o: -o); m(x)",
        "m(x).sum().backward(); c = copy.deepcopy(m); c.scale.data += 1; c(x), m(x), c.again is c.body, c.scale.grad",
    ],
)
def test_module(code):
    def program(torch):
        *statements, last = code.split("; ")
        scope = names(torch) | {"m": model_of(torch), "x": torch.rand(3, 2), "copy": copy}
        exec("\n".join(statements), scope)
        return eval(last, scope)

    check(program)


def test_forgetting_super_init_is_explained():
    class Net(minigrad.nn.Module):
        def __init__(self):
            self.layer = minigrad.nn.Linear(1, 1)

    with pytest.raises(AttributeError, match=r"super\(\).__init__\(\)"):
        Net()


def trained(torch):
    model = torch.nn.Sequential(torch.nn.Linear(2, 3), torch.nn.ReLU(), torch.nn.Linear(3, 1))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.1)
    step(torch, model, optimizer)
    return model, optimizer


def step(torch, model, optimizer):
    optimizer.zero_grad()
    model(torch.ones(2)).square().sum().backward()
    optimizer.step()
    return dict(model.state_dict())


@pytest.mark.parametrize("saved_by", ["this code", "0.1.0"])
def test_a_pickled_model_and_optimizer_train_on(saved_by):
    def program(torch):
        pair = trained(torch)
        if torch is minigrad:
            old = Path(__file__).with_name(f"saved-by-{saved_by}.pickle")
            pair = pickle.loads(pickle.dumps(pair) if saved_by == "this code" else old.read_bytes())
        return step(torch, *pair)

    check(program)


def test_printed_parameters():
    ours, theirs = on_both("list(nn.Linear(3, 2).named_parameters())")
    assert repr(ours) == repr(theirs)
