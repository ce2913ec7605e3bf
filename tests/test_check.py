"""`minigrad check` finds each mistake once, at its line, and nothing in correct programs."""

import contextlib
import re
import textwrap

import numpy as np
import pytest

import minigrad
from minigrad.explain.check import checking
from tests.oracle import names

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

# Each case changes some parts of this correct program. The line that a finding must name ends in "# !".
PARTS = {
    "setup": "",
    "members": "self.a, self.drop, self.b = nn.Linear(4, 8), nn.Dropout(0.2), nn.Linear(8, 3)",
    "forward": "return self.b(self.drop(F.relu(self.a(x))))",
    "optimizer": "opt = torch.optim.Adam(model.parameters(), 0.01)",
    "clear": "opt.zero_grad()",
    "loss": "loss = F.cross_entropy(model(x), y)",
    "backward": "loss.backward()",
    "step": "opt.step()",
    "evaluate": "model.eval()\nwith torch.no_grad():\n    print((model(x).argmax(1) == y).float().mean())",
}
PROGRAM = """
x, y, t = torch.randn(16, 4), torch.randint(3, (16,)), torch.rand(16)
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        {members}
    def forward(self, x):
        {forward}
model = Net()
{setup}
{optimizer}
for i in range(24):
    model.train()
    {clear}
    {loss}
    {backward}
    {step}
    print(loss.item())
{evaluate}
"""
BY_HAND = "with torch.no_grad():\n    for p in model.parameters():\n        p -= 0.01 * p.grad"
GAN = """D = nn.Sequential(nn.Linear(3, 8), nn.LeakyReLU(), nn.Dropout(), nn.Linear(8, 1), nn.Sigmoid())
opt_d = torch.optim.Adam(D.parameters())"""
IN_A_LIST = "self.layers, self.b = [nn.Linear(4, 8), nn.Linear(8, 8)], nn.Linear(8, 3)"
NORM = {"members": "self.a, self.drop, self.b = nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Linear(8, 3)"}
NO_EVAL = "with torch.no_grad():\n    out = model(x)  # !\nprint(out.argmax(1).numpy())"

MISTAKES = [
    ("softmax .* cross-entropy", {"loss": "loss = F.cross_entropy(model(x).softmax(1), y)  # !"}),
    (r"sigmoid \(in Sigmoid\)", {"loss": "loss = F.cross_entropy(nn.Sigmoid()(model(x)).view(16, 3), y, label_smoothing=0.1)  # !"}),
    ("softmax .* cross-entropy", {"loss": "e = model(x).exp()\nloss = F.cross_entropy(e / e.sum(1, keepdim=True), y)  # !"}),
    ("softmax .* log_softmax", {"loss": "loss = F.nll_loss(model(x).softmax(1).log_softmax(1), y)  # !"}),
    ("sigmoid .* BCE with logits", {"loss": "p = model(x).sigmoid()[:, 0]\nloss = F.binary_cross_entropy_with_logits(p, t)  # !"}),
    ("NLL loss is fed raw scores", {"loss": "loss = nn.NLLLoss(torch.ones(3))(model(x), y)  # !"}),
    ("NLL loss is fed raw scores", {"loss": "loss = F.nll_loss(model(x), y, ignore_index=0)  # !"}),
    ("NLL loss is fed the output of softmax", {"loss": "loss = F.nll_loss(model(x).softmax(1), y)  # !"}),
    ("zero_grad", {"clear": "", "backward": "loss.backward()  # !"}),
    ("zero_grad", {"clear": "opt.zero_grad() if i % 8 == 0 else None", "backward": "loss.backward()  # !"}),
    ("zero_grad", {"optimizer": "", "clear": "", "backward": "loss.backward()  # !", "step": BY_HAND}),
    ("cleared between", {"clear": "", "step": "opt.zero_grad()\nopt.step()  # !"}),
    ("step.. is never called", {"step": "opt.step", "optimizer": PARTS["optimizer"] + "  # !"}),
    ("backward.. never is", {"backward": "loss.backward", "step": "opt.step()  # !"}),
    (r"\(16, 1\) and \(16,\)", {"loss": "loss = F.mse_loss(model(x)[:, :1], t)  # !"}),
    (r"\(16,\) and \(16, 1\)", {"loss": "loss = F.l1_loss(model(x)[:, 0], t.view(-1, 1))  # !"}),
    (r"\(16, 1\) and \(16,\)", {"loss": "error = model(x)[:, :1] - t  # !\nloss = (error**2).sum() / 16"}),
    ("broadcast", {"loss": "p = model(x)[:, :1].sigmoid()\nloss = -(t * p.log() + (1 - t) * (1 - p).log()).mean()  # !"}),
    ("dropout still on", {"evaluate": "with torch.no_grad():\n    out = model(x)  # !\nprint(out.argmax(1).numpy())"}),
    ("dropout still on", {"evaluate": "print(F.cross_entropy(model(x), y).item())  # !"}),
    ("dropout still on", {"step": "opt.step()\nprint(model(x).sum().item())  # !", "evaluate": ""}),
    ("dropout still on", {"setup": "def run():\n    return F.cross_entropy(model(x), y)  # !", "loss": "loss = run()", "evaluate": "print(run().item())"}),
    ("dropout still on", {"evaluate": "def predict():\n    return model(x)  # !\nprint(predict(), predict(), predict())"}),
    ("dropout still on", {"setup": "model.drop = nn.Sequential(nn.Unflatten(1, (2, 2, 2)), nn.Dropout2d(), nn.Flatten())", "evaluate": NO_EVAL}),
    ("batch norm still in training", NORM | {"evaluate": NO_EVAL}),
    ("batch norm .* nn.ModuleList", {"setup": "model.norms = [nn.BatchNorm1d(8, affine=False)]", "forward": "return self.b(self.norms[0](self.a(x)))", "evaluate": "model.eval()\n" + NO_EVAL}),
    ("in __init__", {"forward": "return self.b(nn.Dropout()(self.a(x)))", "evaluate": "model.eval()\nprint(model(x))  # !"}),
    ("broadcast", {"loss": "target = t + x.max(1, keepdim=True)[0]  # !\nloss = F.smooth_l1_loss(model(x)[:, :1], target)"}),
    ("sigmoid .written out", {"loss": "loss = F.binary_cross_entropy_with_logits(1 / (1 + (-model(x)[:, 0]).exp()), t)  # !"}),
    ("given no parameters", {"optimizer": "opt = torch.optim.SGD(nn.Module().parameters())  # !"}),
    ("does not know model.a", {"optimizer": PARTS["optimizer"] + "\nmodel = Net()", "forward": "return self.b(self.a(x))  # !"}),
    (r": item", {"loss": "out = model(x)\nright = out.argmax(1) == y\nnumber = out.sum().item()  # !\nprint(out.max().item())\nloss = torch.tensor(number, requires_grad=True)"}),
    ("training=self.training", {"forward": "return self.b(F.dropout(self.a(x)))", "evaluate": "model.eval()\nprint(model(x))  # !"}),
    (r"model.layers\[0\].weight.*plain list", {"members": IN_A_LIST, "forward": "return self.b(self.layers[1](self.layers[0](x)))  # !"}),
    ("plain list", {"members": IN_A_LIST, "forward": "return self.b(self.layers[0](x))  # !", "optimizer": "", "clear": "model.zero_grad()", "step": BY_HAND}),
    ("does not know Linear.weight", {"forward": "return nn.Linear(3, 3)(self.b(self.a(x)))  # !"}),
    ("does not know model.b.weight and model.b.bias", {"optimizer": "opt = torch.optim.SGD(model.a.parameters())", "forward": "return self.b(self.a(x))  # !"}),
    ("does not know model.w", {"setup": "model.w = torch.ones(3, requires_grad=True)", "forward": "return self.b(self.a(x)) * self.w  # !"}),
    (r"model.a.weight and model.a.bias: detach\(\)", {"forward": "h = self.a(x)\nprint(h.mean().item())\nh = h.detach()  # !\nreturn self.b(h)"}),
    (r": \.data", {"forward": "return self.b(self.a(x).data)  # !"}),
    (r": torch.tensor", {"forward": "h = torch.tensor(self.a(x), requires_grad=True)  # !\nreturn self.b(h)"}),
    (r": tolist", {"forward": "h = self.a(x).tolist()  # !\nreturn self.b(torch.tensor(h))"}),
    (r": argmax\(\)", {"forward": "h = F.one_hot(self.a(x).argmax(1), 8)  # !\nreturn self.b(h.float())"}),
    (r": argmax\(\)", {"loss": "loss = (model(x).argmax() - t).square().mean()  # !"}),
    (r": a comparison", {"forward": "return self.b((self.a(x) > 0).float())  # !"}),
    (r": round\(\)", {"forward": "return self.b(self.a(x).round())  # !"}),
    (r": no_grad", {"loss": "with torch.no_grad():\n    loss = model(x).sum()", "forward": "return self.a(x)  # !"}),
    (r": Variable", {"loss": "loss = torch.autograd.Variable(model(x).sum(), requires_grad=True)  # !"}),
    ("model.spare.weight.*not depend", {"setup": "model.spare = nn.Linear(2, 2)", "optimizer": PARTS["optimizer"] + "  # !"}),
    ("log is the first to give NaN", {"loss": "p = model(x).log()  # !\nloss = (p * 2).mean()"}),
    ("div is the first to give infinity", {"loss": "scale = t / (t - t)  # !\nloss = (model(x)[:, 0] * scale).mean()"}),
    ("backward of sqrt", {"loss": "loss = (model(x) * 0).sqrt().sum()  # !"}),
    ("backward of sqrt", {"loss": "h = model(x)\nloss = torch.where(h > 0, h.sqrt(), 0).sum()  # !"}),
    ("NaN that came in with the data", {"setup": "x[3, 1] = float('nan')", "forward": "return self.b(self.a(x))  # !"}),
    ("relu .*is dead", {"setup": "nn.init.constant_(model.a.bias, -50)", "forward": "return self.b(self.a(x).relu_())  # !"}),
    ("tanh .*is saturated", {"setup": "x *= 1000", "forward": "return self.b(self.a(x).tanh())  # !"}),
    ("sigmoid .*is saturated", {"setup": "nn.init.constant_(model.a.bias, 30)", "forward": "return self.b((x @ self.a.weight.T + self.a.bias).sigmoid())  # !"}),
    (r"that exp saved .* h = model\(x\).exp", {"loss": "h = model(x).exp()\nh += 1  # !\nloss = h.sum()"}),
]  # fmt: skip

CORRECT = {
    "as it is": {},
    "accumulation": {"clear": "", "step": "if i % 4 == 3:\n    opt.step()\n    opt.zero_grad()"},
    "two passes a step": {"backward": "loss.backward()\nmodel(x).square().mean().backward()"},
    "zeros, not None": {"clear": "opt.zero_grad(set_to_none=False)"},
    "by hand": {"optimizer": "", "clear": "", "step": BY_HAND + "\n        p.grad.data.zero_()"},
    "by hand, through .data": {"optimizer": "", "clear": "model.zero_grad()", "step": "for p in model.parameters():\n    p.data = p.data - 0.01 * p.grad"},
    "a closure": {"clear": "", "backward": "", "loss": "def closure():\n    opt.zero_grad()\n    loss = model(x).square().mean()\n    loss.backward()\n    return loss", "step": "loss = opt.step(closure)"},
    "log_softmax into NLL": {"loss": "loss = F.nll_loss(model(x).log_softmax(1), y)"},
    "log of softmax into NLL": {"loss": "loss = F.nll_loss((model(x).softmax(1) + 1e-8).log(), y)"},
    "log_softmax into cross-entropy": {"loss": "loss = F.cross_entropy(model(x).log_softmax(1), y)"},
    "soft targets": {"loss": "loss = F.cross_entropy(model(x), x[:, :3].softmax(1))"},
    "sigmoid into BCE": {"loss": "loss = F.binary_cross_entropy(model(x)[:, 0].sigmoid(), t)"},
    "a hidden sigmoid": {"forward": "return self.b(self.a(x).sigmoid())"},
    "pairs of one vector": {"loss": "s = model(x)[:, 0]\ncolumn = s.view(-1, 1)\nloss = (column - s).square().mean()"},
    "pairs on purpose": {"loss": "loss = (model(x)[:, 0][:, None] - t).abs().mean()"},
    "distances": {"loss": "a, b = model(x), x[:, :3]\nloss = ((a * a).sum(1, keepdim=True) + (b * b).sum(1) - 2 * a @ b.T).mean()"},
    "a masked softmax": {"loss": "loss = (model(x).masked_fill(y[:, None] == torch.arange(3), -torch.inf).softmax(1) * t[:3]).sum()"},
    "the log of a mask": {"loss": "loss = (model(x) + torch.tensor([1.0, 1, 0]).log()).softmax(1)[:, 0].sum()"},
    "a hinge that is met": {"loss": "out = model(x)\nloss = F.relu(-50 - out).mean() + out.square().mean()"},
    "a frozen layer": {"setup": "model.a.requires_grad_(False)"},
    "a layer thawed later": {"setup": "model.a.requires_grad_(False)", "clear": "opt.zero_grad()\nmodel.a.requires_grad_(i > 9)"},
    "features under no_grad": {"forward": "with torch.no_grad():\n    h = self.a(x)\nreturn self.b(h)", "optimizer": "opt = torch.optim.SGD(model.b.parameters())"},
    "a straight-through estimator": {"forward": "h = self.a(x)\nreturn self.b(h + (h.round() - h).detach())"},
    "a teacher": {"setup": "teacher = Net().eval()", "loss": "loss = F.mse_loss(model(x), teacher(x))"},
    "a moving target": {"setup": "target = nn.Linear(4, 3)", "loss": "loss = F.mse_loss(model(x), target(x))", "step": "opt.step()\nfor p in target.parameters():\n    p.data.mul_(0.9)"},
    "a GAN": {"setup": GAN, "loss": "fake = model(x)\nopt_d.zero_grad()\n(D(fake.detach()) - D(x[:, :3])).mean().backward()\nopt_d.step()\nloss = -D(fake).mean()"},
    "inputs with gradients": {"setup": "x.requires_grad_()", "loss": "(dx,) = torch.autograd.grad(model(x).sum(), x, create_graph=True)\nloss = dx.square().sum() + model(x).square().sum()"},
    "training accuracy": {"loss": "out = model(x)\nprint((out.argmax(1) == y).sum().item())\nloss = F.cross_entropy(out, y)"},
    "a look before training": {"setup": "print(model(x), nn.Dropout()(x))\nNet()(x).sum().backward()"},
    "stopping early": {"backward": "if loss.item() < 0 or i == 9:\n    break\nloss.backward()"},
    "Monte Carlo dropout": {"evaluate": "with torch.no_grad():\n    print(torch.stack([model(x) for _ in range(9)]).mean(0))"},
    "dropout switched back on": {"evaluate": "model.eval().drop.train()\nprint(model(x))"},
    "a bias that cancels": {"loss": "loss = (model(x) - model(-x)).sum()\nmodel(x).sum().backward()\nopt.zero_grad()"},
    "batch norm": NORM,
    "batch norm with no running statistics": {"setup": "model.drop = nn.BatchNorm1d(8, track_running_stats=False)"},
    "running statistics measured anew": {"setup": "model.drop = nn.Sequential(nn.BatchNorm1d(8), nn.BatchNorm1d(8))", "evaluate": "with torch.no_grad():\n    model(x)\n" + PARTS["evaluate"]},
    "a generator sampled in training mode": NORM | {"setup": GAN, "step": "opt.step()\nopt_d.step()", "loss": "opt_d.zero_grad()\nloss = D(model(x)).mean()", "evaluate": NO_EVAL},
    "noise on the input": {"evaluate": "model.eval()\nprint(model(F.dropout(x)))"},
    "optimizing the input": {"optimizer": "opt = torch.optim.SGD([x.requires_grad_()])"},
    "a loss on slopes": {"setup": "x.requires_grad_()", "loss": "loss = torch.autograd.grad(model(x).tanh().sum(), x, create_graph=True)[0].square().sum()"},
    "gradcheck": {"setup": "torch.autograd.gradcheck(Net(), x[:2])"},
    "a classifier that becomes sure": {"setup": "model = nn.Linear(4, 1)\nx, y = x.sign(), (x[:, :1] > 0).float()", "optimizer": "opt = torch.optim.Adam(model.parameters(), 0.7)", "loss": "loss = F.binary_cross_entropy(model(x).sigmoid(), y)", "evaluate": ""},
}  # fmt: skip


def findings_in(changes, folder):
    def filled(match):
        return textwrap.indent((PARTS | changes)[match[2]], match[1])

    source = re.sub(r"( *)\{(\w+)\}", filled, PROGRAM)
    (folder / "program.py").write_text(source)
    minigrad.manual_seed(0)
    error = None
    with checking() as findings:
        try:
            exec(compile(source, str(folder / "program.py"), "exec"), names(minigrad))
        except (RuntimeError, ValueError) as caught:
            findings.has_failed, error = True, caught
    return findings, error


@pytest.mark.parametrize(("expected", "changes"), MISTAKES, ids=[expected for expected, _ in MISTAKES])
def test_a_mistake_is_found_once_at_its_line(expected, changes, tmp_path):
    findings, _ = findings_in(changes, tmp_path)
    assert len(findings) == 1, str(findings)
    (finding,) = findings.values()
    assert re.search(expected, f"{finding.what} {finding.fix}") and finding.site.text.endswith("# !"), str(finding)


@pytest.mark.parametrize("changes", CORRECT.values(), ids=list(CORRECT))
def test_a_correct_program_gets_no_finding(changes, tmp_path):
    findings, error = findings_in(changes, tmp_path)
    assert not findings and error is None, str(findings)


def test_checking_changes_no_number():
    def train(context):
        minigrad.manual_seed(0)
        model = minigrad.nn.Sequential(minigrad.nn.Linear(3, 4), minigrad.nn.Dropout(), minigrad.nn.Tanh())
        optimizer = minigrad.optim.Adam(model.parameters())
        with context:
            for _ in range(5):
                model(minigrad.randn(2, 3)).sum().backward()
                optimizer.step()
        return model[0].weight.numpy(force=True)

    np.testing.assert_array_equal(train(checking()), train(contextlib.nullcontext()))
