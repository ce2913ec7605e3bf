"""How a step's time and memory grow when one size of it is ten times the usual."""

import statistics
import time
import tracemalloc

import torch
from torch import nn

from benchmarks.markdown import heading, row


class StepByStep(nn.Module):
    def __init__(self):
        super().__init__()
        self.project, self.cell = nn.Linear(32, 32), nn.GRUCell(32, 32)

    def forward(self, x):
        x, h = self.project(x), None
        for t in range(x.size(1)):
            h = self.cell(x[:, t], h)
        return h


def mlp(layers=3, width=128):
    return nn.Sequential(*[each for _ in range(layers) for each in (nn.Linear(width, width), nn.Tanh())])


CASES = {
    "rows, from 256": lambda k: (mlp(), torch.randn(256 * k, 128)),
    "layers, from 10": lambda k: (mlp(10 * k, 32), torch.randn(32, 32)),
    "parameters, from 400,000": lambda k: (mlp(3, round(365 * k**0.5)), torch.randn(32, round(365 * k**0.5))),
    "time steps, indexed one by one, from 50": lambda k: (StepByStep(), torch.randn(32, 50 * k, 32)),
    "images, from 64": lambda k: (nn.Sequential(nn.Conv2d(4, 8, 3), nn.MaxPool2d(2)), torch.randn(64 * k, 4, 28, 28)),
}


def cost(model, x):
    optimizer, times = torch.optim.Adam(model.parameters()), []

    def step():
        optimizer.zero_grad()
        model(x).square().mean().backward()
        optimizer.step()

    for _ in range(150):
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    tracemalloc.start()
    step()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return statistics.median(times[-25:]), peak


heading("ten times the", "time", "memory")
for name, make in CASES.items():
    usual, large = cost(*make(1)), cost(*make(10))
    row(name, *(f"{after / before:.1f}x" for before, after in zip(usual, large, strict=True)))
