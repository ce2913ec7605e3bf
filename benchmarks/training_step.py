"""Time one training step of a named model. This is a plain PyTorch program: both engines run this same file.

A step is zero_grad, forward, loss, backward, the optimizer's step, and reading the loss, on a ready batch.
"""

import argparse
import itertools
import json
import statistics
import time

import torch
from torch import nn

from models import MODELS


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


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", choices=MODELS)
parser.add_argument("--threads", type=int, required=True)
parser.add_argument("--seconds", type=float, default=0.5)
parser.add_argument("--steps", type=int, help="run this many steps, and report memory (Linux) and speed along the way")
args = parser.parse_args()

torch.set_num_threads(args.threads)
torch.manual_seed(0)
spec = MODELS[args.model]
model, criterion = build(spec), getattr(nn, spec.loss)()
optimizer = getattr(torch.optim, spec.optimizer)(model.parameters(), lr=spec.lr, **spec.options)
batches = itertools.cycle([batch(spec) for _ in range(16)])


def train(steps):
    """Microseconds a step, and the last loss."""
    start = time.perf_counter()
    for x, y in itertools.islice(batches, steps):
        optimizer.zero_grad()
        loss = criterion(model(x), y)
        loss.backward()
        optimizer.step()
        value = loss.item()
    return (time.perf_counter() - start) / steps * 1e6, value


_, loss_after_warm_up = train(30)
if args.steps:
    print(json.dumps([(train(args.steps // 10)[0], resident_kilobytes()) for _ in range(10)]))
else:
    steps = max(1, int(args.seconds / 15 * 1e6 / train(10)[0]))
    print(
        json.dumps({"microseconds": statistics.median(train(steps)[0] for _ in range(15)), "loss": loss_after_warm_up})
    )
