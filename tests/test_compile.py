"""A compiled step gives eager mode's results, whatever changes between calls."""

import copy
import os
import sys
import threading
import types
import warnings

import numpy as np
import pytest

import minigrad
from minigrad import nn
from minigrad.jit import CompileWarning
from tests.oracle import assert_same, names

pytest.importorskip("llvmlite")
pytestmark = pytest.mark.filterwarnings("error::minigrad.jit.CompileWarning")

PROGRAM = """
import copy, dataclasses, random, time, types
torch.manual_seed(0)
class Net(nn.Module):
    gain = 1.0
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(5, 8), nn.Tanh(), nn.Dropout(0.25), nn.Linear(8, 3))
        self.shift, self.power = torch.zeros(5), 1
        self.register_buffer("seen", torch.zeros(()))
    def forward(self, x):
        self.seen += len(x)
        return self.layers(x - self.shift) * self.gain * self.power
@dataclasses.dataclass(slots=True)
class Options:
    weight: float = 1.0
def penalty_of(strength):
    def change(new):
        nonlocal strength
        strength = new
    return (lambda p, scale=1.0: strength * scale * p.square().sum()), change
model, criterion = Net().double(), nn.CrossEntropyLoss()
model.shift = model.shift.double()
optimizer = torch.optim.{optimizer}
penalty, change = penalty_of(0.01)
config, options, temperature, factors = {{"loss": {{"scale": [1.0]}}}}, Options(), torch.ones((), dtype=torch.float64), np.ones(2)
settings, offset, kept = types.ModuleType("settings"), 0, []
settings.noise = 0.0
def step(x, y, extra=0.0):
    optimizer.zero_grad()
    scores = model(x) / temperature
    loss = criterion(scores, y) * config["loss"]["scale"][0] * options.weight * factors[1] + offset + extra + settings.noise
    loss = loss + penalty(model.layers[0].weight)
    {inside}
    loss.backward()
    optimizer.step()
    return loss, {{"right": (scores.argmax(1) == y).sum()}}
"""
ADAM = "Adam(model.parameters(), 0.01)"
GROUP = "optimizer.param_groups[0]"

CHANGES = [
    "pass", "x, y = x[:3], y[:3]", "x = x.T.contiguous().T", "x = x.repeat(1, 2)[:, ::2]", "y[0] = -100", "kwargs = {'extra': 2.0}",
    "x.requires_grad_()", "model.eval()", "model.layers[2].p = 0.5", "model.layers[0].bias.requires_grad_(False)",
    "model.layers[1] = nn.ReLU()", "model.layers.append(nn.Tanh())", "model.layers[3] = nn.Linear(8, 3).double()",
    "model.load_state_dict(Net().state_dict())", "model.layers[0].weight.data = torch.ones(8, 5).double()",
    "model.layers[0].weight.data = torch.rand(5, 8).double().T", "model.layers[0].weight.data.mul_(0.5)", "eager(x, y)",
    "model.float(); x = x.float(); model.shift = model.shift.float(); optimizer.state.clear()",
    "model.shift = torch.ones(5).double()", "model.shift += 1", "model.power = 2", "Net.gain = 3.0", "model.gain = 0.5",
    "model.layers[1].forward = torch.sin", "Net.forward = lambda self, x: self.layers(x)", "model.layers[0].bias = None",
    "model.layers.register_forward_hook(lambda m, i, o: o * 2)", "model.layers[0].weight.register_hook(lambda g: -g)",
    "criterion.label_smoothing = 0.2", "criterion = nn.CrossEntropyLoss(torch.rand(3).double())", "offset = 5", "offset = 0.0",
    "config['loss']['scale'][0] = 2.0", "config['loss'] = {'scale': (3,)}", "config = {'loss': {'scale': [4.0]}}",
    "options.weight = 2.0", "options = Options(3.0)", "change(1.0)", "penalty.__defaults__ = (9.0,)", "settings.noise = 1.0",
    "penalty = lambda p: p.abs().sum()", "temperature = temperature * 2", "temperature.fill_(3)", "temperature = 2.0", "factors[1] = 4",
    "temperature = model.seen", "model.shift = model.layers[0].weight.detach()[0].clone()",
    f"{GROUP}['lr'] = 0.1", f"{GROUP}['lr'] = 0", f"{GROUP}['weight_decay'] = 0.5", f"{GROUP}['maximize'] = True",
    f"{GROUP}['betas'] = (0.0, 0.9)", f"{GROUP}['params'].pop()", "optimizer.state.clear()", "optimizer.zero_grad()",
    "optimizer.state[model.layers[0].bias]['step'] += 7", "optimizer.load_state_dict(copy.deepcopy(optimizer.state_dict()))",
    "optimizer = torch.optim.SGD(model.parameters(), 0.1, 0.9)", "torch.manual_seed(5)", "torch.set_num_threads(torch.get_num_threads())",
    "kept += [p.grad for p in model.parameters()]", "kept += [p.grad.numpy()[1:] for p in model.parameters()]",
]  # fmt: skip


def train(is_compiled, change="pass", inside="pass", optimizer=ADAM, steps=12, when=lambda i: i in (5, 9)):
    scope = names(minigrad) | {"__name__": "program"}
    exec(compile(PROGRAM.format(inside=inside, optimizer=optimizer), "program.py", "exec"), scope)
    scope["eager"], results = scope["step"], []
    step = minigrad.compile(scope["step"]) if is_compiled else scope["step"]
    for i in range(steps):
        x = minigrad.randn(6, 5).to(next(scope["model"].parameters()).dtype)
        scope.update(i=i, x=x, y=minigrad.randint(3, (6,)), kwargs={})
        if when(i):
            exec(change.replace("; ", "\n"), scope)
        results.append(step(scope["x"], scope["y"], **scope["kwargs"]))
    model, state = scope["model"], list(scope["optimizer"].state.values())
    grads = [p.grad for p in (*model.parameters(), scope["x"])]
    return step, (results, dict(model.state_dict()), grads, state, scope["kept"], minigrad.rand(1))


def assert_as_eager(*args, **options):
    step, results = train(True, *args, **options)
    assert_same(results, train(False, *args, **options)[1])
    return step


@pytest.mark.parametrize("change", CHANGES)
def test_nothing_goes_stale(change):
    assert assert_as_eager(change).runs >= 3


@pytest.mark.parametrize(
    ("optimizer", "change"),
    [
        (ADAM, f"{GROUP}['lr'] *= 0.9; {GROUP}['betas'] = (0.9 - i / 100, 0.99); {GROUP}['eps'] *= 2"),
        ("AdamW(model.parameters(), 0.01, amsgrad=True)", f"{GROUP}['weight_decay'] += 0.01"),
        ("SGD(model.parameters(), 0.1)", f"{GROUP}['lr'] = np.float64(i % 3) / 10"),
        ("SGD(model.parameters(), 0.1, 0.9, 0.2, 0.1)", f"{GROUP}['momentum'] -= 0.01"),
        ("SGD([{'params': p} for p in model.parameters()], 0.1, 0.9, nesterov=True)", f"{GROUP}['lr'] /= 2"),
        (ADAM, "model.shift = torch.rand(5).double(); temperature = torch.rand(()).double() + 1"),
    ],
)
def test_a_scheduler_or_a_new_tensor_needs_no_new_program(optimizer, change):
    step = assert_as_eager(change, optimizer=optimizer, when=lambda i: True)
    assert step.runs == 10 and len(step.versions) == 1


@pytest.mark.parametrize(
    "inside",
    [
        "model.train()",
        "model.layers[0].bias.data = model.layers[0].bias.data * 0.5",
        "model.layers[3].bias.data.clamp_(-0.1, 0.1)",
        "loss = loss + torch.autograd.grad(loss, model.layers[0].bias, create_graph=True)[0].square().sum()",
        "loss = loss + (scores * torch.randn_like(scores)).mean() + x[torch.randint(6, (2,))].sum()",
        "total = torch.zeros(()).double(); total += loss; loss = total",
        "loss = loss + (x.requires_grad_() * scores[:, :1]).sum()",
    ],
)
def test_what_a_step_may_do(inside):
    assert assert_as_eager(inside=inside).runs >= 9


@pytest.mark.parametrize(
    ("inside", "why"),
    [
        ("loss = loss * 2 if loss.item() > 1.2 else loss", "item"),
        ("loss = loss * 2 if loss > 1.2 else loss", "a test"),
        ("print(loss)", "print"),
        ("print('step')", "print"),
        ("kept.append(loss.detach())", "kept is changed"),
        ("model.shift = x.mean(0)", "model.shift is changed"),
        ("config['loss']['scale'][0] += 1", "config"),
        ("loss = loss + 0 * random.random()", "random"),
        ("loss = loss + 0 * np.random.rand()", "np.random"),
        ("loss = loss + 0 * time.time()", "time"),
        ("loss = loss + scores.detach().numpy().sum()", "numpy"),
        ("torch.manual_seed(3)", "seeds"),
    ],
)
def test_what_cannot_be_replayed_runs_eagerly_with_one_notice_of_its_line(inside, why):
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert assert_as_eager(inside=inside, steps=30).runs == 0
    assert len(caught) == 1 and why in str(caught[0].message) and caught[0].filename == "program.py"
    assert why == "config" or caught[0].lineno == PROGRAM.splitlines().index("    {inside}") + 1


def test_a_value_that_always_changes_is_not_compiled_for_ever(monkeypatch):
    made, original = [], minigrad.jit.compiled.replay_of
    monkeypatch.setattr(minigrad.jit.compiled, "replay_of", lambda *args: made.append(1) or original(*args))
    with pytest.warns(CompileWarning, match="offset keeps changing") as caught:
        step = assert_as_eager("offset = i", steps=300, when=lambda i: True)
    assert len(caught) == 1 and len(made) <= 10 and len(step.versions) <= 8


def test_fullgraph_raises_and_names_the_line():
    step = minigrad.compile(lambda x: x * x.sum().item(), fullgraph=True)
    with pytest.raises(RuntimeError, match=r"(?s)item.*test_compile.py:\d+"):
        step(minigrad.ones(2))


@pytest.mark.parametrize("bad", ["y[2] = 3", "y[2] = -1", "y[2] = 2**40", "rows[0] = 6", "x[0, 0] = float('nan')"])
def test_bad_data_raises_and_changes_nothing(bad):
    first, second = nn.Linear(4, 3), nn.Linear(4, 1)
    optimizers = [minigrad.optim.Adam(each.parameters()) for each in (first, second)]

    def step(x, y, rows):
        nn.functional.cross_entropy(first(nn.functional.dropout(x[rows], 0.1)), y).backward()
        optimizers[0].step()
        nn.functional.binary_cross_entropy(second(x).sigmoid(), minigrad.ones(6, 1)).backward()
        optimizers[1].step()

    compiled = minigrad.compile(step)
    data = {"x": minigrad.rand(6, 4), "y": minigrad.tensor([0, 1, 2]), "rows": minigrad.tensor([5, 0, 1])}
    for _ in range(5):
        compiled(**data)
    exec(bad, {}, data)
    parameters, states = [*first.parameters(), *second.parameters()], []
    start = copy.deepcopy([(p.data, p.grad) for p in parameters]), copy.deepcopy(optimizers[0].state_dict())
    for function in (compiled, step):
        minigrad.manual_seed(0)
        with pytest.raises((IndexError, RuntimeError)) as caught:
            function(**data)
        states.append(copy.deepcopy((str(caught.value), [(p.data, p.grad) for p in parameters], minigrad.rand(1))))
        for p, (value, grad) in zip(parameters, start[0], strict=True):
            p.data.copy_(value), p.grad.copy_(grad)
        optimizers[0].load_state_dict(start[1])
    assert compiled.runs >= 2
    assert_same(*states)
    if "nan" not in bad:  # that one is met only after the first optimizer's step, in eager mode too
        assert_same(states[0][1], start[0])


def test_arguments_that_turn_out_to_overlap():
    def function(a, b):
        a += 1
        return a * b

    compiled = minigrad.compile(function)
    for _ in range(3):
        compiled(minigrad.ones(4), minigrad.ones(4))
    x, y = minigrad.ones(4), minigrad.ones(5)
    assert compiled(x, x).tolist() == [4] * 4 and compiled(y[1:], y[:4]).tolist() == [2, 4, 4, 4] and compiled.runs == 1


def test_an_edit_still_spoils_a_graph_and_a_result_keeps_its_name():
    w = minigrad.ones(2, requires_grad=True)
    optimizer = minigrad.optim.SGD([w], 0.1)

    @minigrad.compile
    def step():
        loss = (w * w).sum()
        loss.backward()
        optimizer.step()
        return loss

    losses = [step() for _ in range(5)]
    outside = (w * w).sum()
    assert "grad_fn=<SumBackward0>" in repr(step()) and step.runs >= 3 and losses[0].item() == 2
    for loss, complaint in ((outside, "inplace"), (losses[-1], "second time")):
        with pytest.raises(RuntimeError, match=complaint):
            loss.backward()


def test_a_method_that_returns_an_item_and_takes_a_batch():
    class Trainer:
        scale = 2

        @minigrad.compile
        def score(self, batch):
            return (batch["x"][0] * self.scale).sum().item()

    trainer = Trainer()
    assert [trainer.score({"x": [minigrad.full((2,), float(i))]}) for i in range(4)] == [0, 4, 8, 12]
    trainer.scale = 3
    assert trainer.score({"x": [minigrad.ones(2)]}) == 6 and Trainer.score.runs == 2


def test_a_compiled_module_trains_and_predicts():
    def run(wrap):
        minigrad.manual_seed(0)
        model = wrap(nn.Sequential(nn.Linear(3, 4), nn.Dropout(), nn.Linear(4, 1)))
        optimizer, found = minigrad.optim.SGD(model.parameters(), 0.1), []
        for _ in range(6):
            model.train()(minigrad.rand(5, 3)).sum().backward()
            optimizer.step()
            with minigrad.no_grad():
                found.append(model.eval()(minigrad.rand(2, 3)))
        return model, found

    model, found = run(minigrad.compile)
    assert_same(found, run(lambda model: model)[1])
    assert model.forward.runs >= 3 and list(model.state_dict())[0] == "_orig_mod.0.weight"
    with minigrad.no_grad():
        assert_same(copy.deepcopy(model)(minigrad.ones(2, 3)), model(minigrad.ones(2, 3)))


def test_the_listing_shows_what_was_fused_and_what_fell_back():
    function = minigrad.compile(lambda x, w: (x @ w + 1).relu().cumsum(0))
    assert "not compiled yet" in str(function)
    for _ in range(3):
        function(minigrad.ones(3, 2), minigrad.ones(2, 4))
    assert "product (3, 2) @ (2, 4), 2 steps fused into it" in str(function) and "since cumsum has no native" in str(
        function
    )


def test_observers_see_a_compiled_function():
    w = minigrad.ones(2, requires_grad=True)
    step = minigrad.compile(lambda: w.exp().sum().backward())
    for _ in range(5):
        step()
    with minigrad.explain() as story:
        step()
    assert "exp(w)" in str(story) and step.runs


def test_keys_stay_text():
    key = "'] or 1 / 0 or v['\n"
    table, settings = {key: 2}, types.SimpleNamespace(**{key: 3})
    function = minigrad.compile(lambda x, **more: x * table[key] * getattr(settings, key) * more[key])
    assert [function(minigrad.ones(()), **{key: 4}).item() for _ in range(4)] == [24] * 4 and function.runs == 2


def test_threads_share_a_function():
    function, wrong = minigrad.compile(lambda x: (x @ x).sin().sum(0) * x[0]), []

    def work(seed):
        x = minigrad.tensor(np.random.default_rng(seed).standard_normal((150, 150)))
        expected = function.function(x)
        wrong.extend(seed for _ in range(60) if not function(x).allclose(expected))

    threads = [threading.Thread(target=work, args=[seed]) for seed in range(4)]
    [thread.start() for thread in threads], [thread.join() for thread in threads]
    assert not wrong and function.runs


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc, and forks")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_helpers_sleep_and_a_forked_child_does_without_them():
    function, x = minigrad.compile(lambda x: x @ x), minigrad.rand(300, 300)
    results = [function(x) for _ in range(4)]
    if (child := os.fork()) == 0:
        os._exit(int(not function(x).equal(results[-1])))
    assert os.waitpid(child, 0)[1] == 0

    def awake():
        stats = [open(f"/proc/self/task/{task}/stat").read() for task in os.listdir("/proc/self/task")]  # noqa: SIM115
        return sum(stat.rpartition(")")[2].split()[0] == "R" for stat in stats)

    assert any(threading.Event().wait(0.05) or awake() == 1 for _ in range(100))


# Each is a program, and a call of its function f to make for i from 0 to 7. It changes something when i is 4.
SCENES = {
    "a generator as an argument": ("def f(g): return torch.rand(2, generator=g)", "f(torch.Generator().manual_seed(i))"),
    "which object it is": ("class T: pass\nA, B = T(), T()\nA.n = B.n = 1\ndef f(t): return x * (t is A)", "f(A if i > 3 else B)"),
    "two tensors become one": ("def f(a, b): return a + b if a is b else a - b", "f(x, x if i > 3 else x * 2)"),
    "a tensor's attribute": ("def f(): return x * getattr(x, 'scale', 1)", "i > 3 and setattr(x, 'scale', i // 6), f()"),
    "a computed name": ("c = nn.Module()\nc.a1 = 1\ndef f(n=1): return x * getattr(c, 'a' + str(n))", "i == 4 and setattr(c, 'a1', 5), f()"),
    "a class's new attribute": ("class A: s = 1\nclass B(A): pass\ndef f(): return x * B.s", "i == 4 and setattr(B, 's', 2), f()"),
    "a module's new attribute": ("m = type(np)('m')\ndef f(): return x * getattr(m, 's', 1)", "i == 4 and setattr(m, 's', 2), f()"),
    "a pattern": ("class C: s = 1\nc = C()\nc.s = 2\ndef f():\n match c:\n  case C(s=v): return x * v", "i == 4 and setattr(c, 's', 3), f()"),
    "a counter on the function": ("def f():\n f.calls += 1\n return x * 1", "i == 0 and setattr(f, 'calls', 0), f(), f.calls"),
    "results that share memory": ("def f():\n y = x * 2\n return y, y.detach(), y[:1]", "(r := f())[0].zero_(), r"),
    "a result and its detach": ("def f():\n y = x * 2\n return y, y.detach()", "(r := f())[0].zero_(), r"),
    "a retained gradient": ("def f():\n h = w.exp()\n h.retain_grad()\n h.sum().backward()\n return h", "f().grad"),
    "a graph that is half used": ("def f():\n h = w.exp()\n h.sum().backward()\n return h.sum() + (x * v).sum()", "torch.autograd.grad(f(), v)"),
    "NumPy's memory": ("a = np.zeros(2, 'f')\ndef f(y): torch.from_numpy(a).add_(y)", "f(x * (i > 3)), a.tolist()"),
    "a state that is carried": ("h = [x]\ndef f(h):\n h = (h.detach() * w).tanh()\n h.sum().backward()\n return h", "h.append(f(h[-1])), h[-1], w.grad.clone()"),
    "a graph from outside": ("def f(h): (h * 2).sum().backward()", "f(w.exp()), w.grad.clone()"),
}  # fmt: skip


@pytest.mark.parametrize(("program", "call"), SCENES.values(), ids=list(SCENES))
def test_other_ways_to_go_stale(program, call):
    def results(wrap):
        scope = names(minigrad) | {"__name__": "program", "x": minigrad.tensor([1.0, 2.0])}
        scope |= {name: minigrad.ones(2, requires_grad=True) for name in "wv"}
        exec(program, scope)
        scope["f"] = wrap(scope["f"])
        return [eval(call, scope | {"i": i}) for i in range(8)]

    with warnings.catch_warnings(action="ignore", category=CompileWarning):
        assert_same(results(minigrad.compile), results(lambda f: f))


def test_a_trainer_with_a_counter_a_history_and_a_validation():
    class Trainer:
        def __init__(self):
            self.model, self.step, self.history = nn.Sequential(nn.Linear(2, 2), nn.Dropout()), 0, []
            self.optimizer = minigrad.optim.SGD(self.model.parameters(), 0.1)

        @minigrad.compile(fullgraph=True)
        def train(self, x):
            self.model.train()
            (self.model(x).sum() * getattr(self, "scale", 1)).backward()
            self.optimizer.step()

    trainer = Trainer()
    for trainer.step in range(50):
        trainer.history.append(trainer.train(minigrad.rand(3, 2)))
        trainer.optimizer.param_groups[0]["lr"] *= 0.9
        trainer.model.train(trainer.step % 10 != 9)
    assert Trainer.train.runs >= 40
