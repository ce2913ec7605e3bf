"""Time one training step of a named model. This is a plain PyTorch program: both engines run this same file.

A step is zero_grad, forward, loss, backward, the optimizer's step, and reading the loss, on a ready batch.
"""

import argparse
import itertools
import json

import torch
from torch import nn

import timing
from models import COMPILED, MODELS


class Scaled(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.mean, self.std = torch.zeros(width), torch.ones(width)

    def forward(self, x):
        return (x - self.mean) / self.std


def build(spec):
    layers = [Scaled(spec.widths[0])] if spec.scaled else []
    for i, (inputs, outputs) in enumerate(itertools.pairwise(spec.widths)):
        if i:
            layers += [getattr(nn, spec.hidden)(), *([nn.Dropout(spec.dropout)] if spec.dropout else [])]
        layers.append(nn.Linear(inputs, outputs))
    if spec.last:
        layers.append(nn.Sigmoid() if spec.last == "Sigmoid" else getattr(nn, spec.last)(dim=1))
    return nn.Sequential(*layers)


def batch(spec):
    x = torch.randn(spec.batch, spec.widths[0])
    if spec.loss in ("MSELoss", "BCELoss"):
        return x, torch.randint(2, (spec.batch, spec.widths[-1])).float()
    return x, torch.randint(spec.widths[-1], (spec.batch,))


def resident_kilobytes():
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmRSS"))


WAYS = {
    "eager": "the step as it is",
    "fused": "with the fused optimizer",
    "compile": "the whole step compiled",
    "compile-loss": "the forward pass and the loss compiled, with the fused optimizer",
    "products": "a step's matrix products alone",
    **{f"{how}predict{rows}": "the model's best score" for how in ("", "compile-") for rows in ("", "-row")},
}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", choices=MODELS | COMPILED)
parser.add_argument("--threads", type=int, required=True)
parser.add_argument("--way", choices=WAYS, default="eager")
parser.add_argument("--steps", type=int, help="run this many steps, and report memory (Linux) and speed along the way")
args = parser.parse_args()

torch.set_num_threads(args.threads)
torch.manual_seed(0)
spec = (MODELS | COMPILED)[args.model]
model, criterion = build(spec), getattr(nn, spec.loss)()
options = spec.options | ({"fused": True} if args.way in ("fused", "compile-loss") else {})
optimizer = getattr(torch.optim, spec.optimizer)(model.parameters(), lr=spec.lr, **options)
batches = [batch(spec) for _ in range(timing.BATCHES)]


def train(x, y):
    optimizer.zero_grad()
    loss = criterion(model(x), y)
    loss.backward()
    optimizer.step()
    return loss


def train_on_compiled_loss(x, y):
    optimizer.zero_grad()
    loss = loss_of(x, y)
    loss.backward()
    optimizer.step()
    return loss


def predict(x, y):
    return model(x).max()


def products(x, y):
    for i, (given, weight, g) in enumerate(operands):
        given @ weight.T, g.T @ given, i and g @ weight  # noqa: B018
    return y[0]


step = train
if "predict" in args.way:
    step, batches = predict, [(x[:1] if "row" in args.way else x, y) for x, y in batches]
    torch.set_grad_enabled(False)
elif args.way == "products":
    pairs = itertools.pairwise(spec.widths)
    step, operands = (
        products,
        [(torch.randn(spec.batch, a), torch.randn(b, a), torch.randn(spec.batch, b)) for a, b in pairs],
    )
if args.way == "compile-loss":
    step, loss_of = train_on_compiled_loss, torch.compile(lambda x, y: criterion(model(x), y))
elif args.way.startswith("compile"):
    step = torch.compile(step)

take = timing.timer(step, batches)
if args.steps:
    take(timing.WARM_UP)
    print(json.dumps([(take(args.steps // 10)[0], resident_kilobytes()) for _ in range(10)]))
else:
    timing.report(take)
