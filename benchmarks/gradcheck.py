"""Time one call of gradcheck on each of several functions. This is a plain PyTorch program: both engines run it."""

import argparse
import json
import statistics
import time

import torch
import torch.nn.functional as F


class Cube(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x**3

    @staticmethod
    def backward(ctx, g):
        return 3 * g * ctx.saved_tensors[0] ** 2


def network(x, w1, b1, w2):
    return F.cross_entropy(F.linear(F.linear(x, w1, b1).tanh(), w2), torch.arange(len(x)) % len(w2))


def attention(q, k, v):
    return (q @ k.transpose(-1, -2) / 2).softmax(-1) @ v


CASES = {
    "tanh, 5": (torch.tanh, [(5,)]),
    "a custom Function, 6×7": (Cube.apply, [(6, 7)]),
    "linear, 20×20 by 30×20": (F.linear, [(20, 20), (30, 20)]),
    "attention, 2×6×4": (attention, [(2, 6, 4)] * 3),
    "a 10-16-3 network and its loss": (network, [(8, 10), (16, 10), (16,), (3, 16)]),
    "a 784-1300-10 network and its loss": (network, [(8, 784), (1300, 784), (1300,), (10, 1300)]),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--threads", type=int, required=True)
torch.set_num_threads(parser.parse_args().threads)
torch.manual_seed(0)
found = {}
for name, (function, shapes) in CASES.items():
    inputs = [(torch.randn(shape, dtype=torch.float64) / shape[-1] ** 0.5).requires_grad_() for shape in shapes]
    for mode in ("full", "fast")[sum(x.numel() for x in inputs) > 10_000 :]:
        times, end = [], time.perf_counter() + 0.5
        while len(times) < 5 or time.perf_counter() < end:
            start = time.perf_counter()
            assert torch.autograd.gradcheck(function, inputs, fast_mode=mode == "fast")
            times.append(time.perf_counter() - start)
        found[f"{name} | {mode}"] = statistics.median(times) * 1000
print(json.dumps(found))
