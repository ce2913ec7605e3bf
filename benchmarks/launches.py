"""What a training step asks of a GPU, counted on the tests' stand-in for CuPy. It needs no GPU, and times nothing."""

import os
import sys
from importlib import import_module
from pathlib import Path

import torch

from benchmarks import networks
from benchmarks.markdown import heading, row
from benchmarks.models import MODELS, Model
from benchmarks.training_step import build, training

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "stand_in"))
os.environ["STAND_IN_GPU"] = "1"
counts = import_module("cupy").counts
kernels = import_module("minigrad.kernels.kernel")
kernels.PERIOD, kernels.SIGHTINGS = 1, 1  # the stand-in is slow, so do not wait a hundred steps for the fused kernels
for kernel in kernels._KERNELS:
    kernel.period = kernel.countdown = 1 if kernel.may_compile else -1


def asked(model, spec, batch, way):
    step, batch = training(model.cuda(), spec, way), [torch.as_tensor(each).cuda() for each in batch]
    for _ in range(4):
        counts.clear()
        step(*batch)
    return counts.copy()


def show(name, make, spec, batch):
    eager, compiled = (asked(make(), spec, batch, way) for way in ("eager", "compile"))
    row(name, eager["launches"], compiled["launches"], compiled["graphs"], eager["waits"] + compiled["waits"])


heading("model", "eager", "compiled", "in graphs", "waits")
for name in ("wine regression", "plain MLP", "digits", "beer", "moons deep", "MNIST"):
    spec = MODELS[name]
    show(
        f"{name}: {spec.layers}, batch {spec.batch}", lambda spec=spec: build(spec, "cuda"), spec, next(spec.batches())
    )
for name, (make, batch) in networks.BUILDERS.items():
    show(name, make, Model("other", (), 0), batch())
