"""The worker that times a training step in JAX: jitted with donated buffers, or scanned over batches."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks import timing
from benchmarks.models import Model

SCANNED = 50
ACTIVATIONS = {
    "": lambda x: x,
    "ReLU": jax.nn.relu,
    "Sigmoid": jax.nn.sigmoid,
    "Softmax": jax.nn.softmax,
    "LogSoftmax": jax.nn.log_softmax,
}


def negative_log_likelihood(scores, y):
    return -jnp.take_along_axis(scores, y[:, None], 1).mean()


LOSSES = {
    "NLLLoss": negative_log_likelihood,
    "CrossEntropyLoss": lambda scores, y: negative_log_likelihood(jax.nn.log_softmax(scores), y),
    "MSELoss": lambda scores, y: ((scores - y) ** 2).mean(),
    "BCELoss": lambda p, y: -(y * jnp.log(p) + (1 - y) * jnp.log1p(-p)).mean(),
}


def predict(spec, params, x):
    if spec.scaled:
        x = (x - jnp.zeros(x.shape[1])) / jnp.ones(x.shape[1])
    for w, b in params[:-1]:
        x = ACTIVATIONS[spec.hidden](x @ w + b)
    return ACTIVATIONS[spec.last](x @ params[-1][0] + params[-1][1])


def update(spec, state, batch):
    (params, m, v, count), (x, y) = state, batch
    loss, grads = jax.value_and_grad(lambda params: LOSSES[spec.loss](predict(spec, params, x), y))(params)
    if spec.optimizer == "SGD":
        if m is not None:
            grads = m = jax.tree.map(lambda m, g: spec.options["momentum"] * m + g, m, grads)
        return (jax.tree.map(lambda p, g: p - spec.lr * g, params, grads), m, v, count), loss
    count += 1
    m = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, m, grads)
    v = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, v, grads)
    lr, unbias = spec.lr / (1 - 0.9**count), (1 - 0.999**count) ** -0.5
    return (jax.tree.map(lambda p, m, v: p - lr * m / (jnp.sqrt(v) * unbias + 1e-8), params, m, v), m, v, count), loss


def training(spec, params, way):
    m, v = (jax.tree.map(jnp.zeros_like, params) for _ in "mv")
    state = (
        (params, m, v, jnp.zeros(())) if spec.optimizer == "Adam" else (params, m if spec.options else None, None, None)
    )

    @partial(jax.jit, donate_argnums=0)
    def advance(state, x, y):
        if way == "jit":
            return update(spec, state, (x, y))
        state, losses = jax.lax.scan(partial(update, spec), state, (x, y))
        return state, losses[-1]

    def step(x, y):
        nonlocal state
        state, loss = advance(state, x, y)
        return loss

    return step, lambda: jax.block_until_ready(state)


class Steps(timing.Stopwatch):
    def describe(self, device):
        """JAX_PLATFORMS has chosen the device."""
        try:
            chosen = jax.devices()[0]
        except (RuntimeError, AssertionError):  # the second, where it has no plug-in for CUDA
            return None
        return {"version": jax.__version__} | ({"gpu": chosen.device_kind} if device == "cuda" else {})

    def prepare(self, model, way, threads, seconds, device="cpu", reads_every_loss=True):
        self.take, spec = None, Model(**model)
        if spec.dropout or spec.optimizer not in ("SGD", "Adam"):
            raise ValueError("the step in JAX has no dropout, and no other optimizers than SGD and Adam")
        params = [(jnp.array(weight.T), jnp.array(bias)) for weight, bias in spec.weights()]
        on_host = [(x, y.astype("int32") if y.dtype.kind == "i" else y) for x, y in spec.batches()]
        self.steps_in_a_call = SCANNED if way == "scan" else 1
        if way == "scan":
            on_host = [tuple(map(np.stack, zip(*spec.batches(SCANNED), strict=True)))]
        batches = [(jnp.array(x[:1] if "row" in way else x), jnp.array(y)) for x, y in on_host]
        jax.block_until_ready((params, batches))
        if way.startswith("predict"):
            best = jax.jit(lambda params, x: predict(spec, params, x).max())
            take = timing.timer(lambda x, y: best(params, x), batches)
        else:
            step, synchronize = training(spec, params, way)
            take = timing.timer(step, batches, synchronize, reads_every_loss)
        found = self.warm_up(take, seconds)
        if device == "cuda":
            found["transfer_microseconds"] = timing.median_microseconds(
                lambda: jax.block_until_ready(jax.device_put(on_host[0]))
            )
        return found

    def time(self, seconds, slices=1):
        return [each / self.steps_in_a_call for each in super().time(seconds, slices)]


if __name__ == "__main__":
    jax.config.update("jax_default_matmul_precision", "highest")  # its default on a GPU is TF32
    jax.config.update("jax_cpu_enable_async_dispatch", False)  # handing a step to another thread only costs time
    Steps().serve()
