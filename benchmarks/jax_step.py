"""Time a step of a ReLU network with cross-entropy in JAX: jitted with donated buffers, or scanned over batches."""

import argparse
import itertools
import os
from functools import partial

import numpy as np

import timing
from models import COMPILED, MODELS

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", choices=MODELS | COMPILED)
parser.add_argument("--threads", type=int, required=True)
parser.add_argument("--way", choices=["jit", "scan", "predict", "predict-row"], required=True)
args = parser.parse_args()
if hasattr(os, "sched_setaffinity"):  # XLA makes a thread for each core that it may use
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.threads])

import jax  # noqa: E402
import jax.numpy as jnp  # noqa: E402

jax.config.update("jax_cpu_enable_async_dispatch", False)  # the loss is read after each step anyway
spec, rng, SCANNED = (MODELS | COMPILED)[args.model], np.random.default_rng(0), 50
params = [
    tuple(jnp.asarray(rng.uniform(-1, 1, shape) / inputs**0.5, "float32") for shape in ((inputs, outputs), outputs))
    for inputs, outputs in itertools.pairwise(spec.widths)
]


def batch(*count):
    x = rng.standard_normal((*count, spec.widths[0]), "float32")
    return jnp.asarray(x), jnp.asarray(rng.integers(spec.widths[-1], size=count), "int32")


def predict(params, x):
    for w, b in params[:-1]:
        x = jax.nn.relu(x @ w + b)
    return x @ params[-1][0] + params[-1][1]


def loss_of(params, x, y):
    return -jnp.take_along_axis(jax.nn.log_softmax(predict(params, x)), y[:, None], 1).mean()


def update(state, batch):
    params, m, v, count = state
    loss, grads = jax.value_and_grad(loss_of)(params, *batch)
    if spec.optimizer == "SGD":
        m = jax.tree.map(lambda m, g: spec.options["momentum"] * m + g, m, grads)
        return (jax.tree.map(lambda p, m: p - spec.lr * m, params, m), m, v, count), loss
    count += 1
    m = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, m, grads)
    v = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, v, grads)
    lr, unbias = spec.lr / (1 - 0.9**count), (1 - 0.999**count) ** -0.5
    return (jax.tree.map(lambda p, m, v: p - lr * m / (jnp.sqrt(v) * unbias + 1e-8), params, m, v), m, v, count), loss


@partial(jax.jit, donate_argnums=0)
def advance(state, x, y):
    if args.way == "jit":
        return update(state, (x, y))
    state, losses = jax.lax.scan(update, state, (x, y))
    return state, losses[-1]


def step(x, y):
    global state
    state, loss = advance(state, x, y)
    return loss


if args.way.startswith("predict"):
    best = jax.jit(lambda params, x: predict(params, x).max())
    batches = [batch(1 if args.way == "predict-row" else spec.batch) for _ in range(timing.BATCHES)]
    timing.report(timing.timer(lambda x, y: best(params, x), batches))
else:
    m, v = (jax.tree.map(jnp.zeros_like, params) for _ in "mv")
    state = params, m, v if spec.optimizer == "Adam" else None, jnp.zeros(()) if spec.optimizer == "Adam" else None
    batches = [batch(SCANNED, spec.batch)] if args.way == "scan" else [batch(spec.batch) for _ in range(timing.BATCHES)]
    timing.report(timing.timer(step, batches), steps_in_a_call=SCANNED if args.way == "scan" else 1)
