"""The worker that times a training step. This is a plain PyTorch program: both engines run this same file.

A step is zero_grad, forward, loss, backward, the optimizer's step, and reading the loss, on a ready batch.
"""

import gc
import itertools

import torch
from torch import nn

from benchmarks import networks, timing
from benchmarks.models import BATCHES, Model

IS_PYTORCH = torch.__name__ == "torch"
WAYS = {
    "eager": "the step as it is",
    "fused": "with the fused optimizer",
    "compile": "the whole step compiled",
    "compile-loss": "the forward pass and the loss compiled, with the fused optimizer",
    "graph": "as fused, and replayed as a CUDA graph",
    "compile-loss-graph": "as compile-loss, and replayed as a CUDA graph",
    "products": "a step's matrix products alone",
    **{f"{how}predict{rows}": "the model's best score" for how in ("", "compile-") for rows in ("", "-row")},
}


class Scaled(nn.Module):
    def __init__(self, width, device):
        super().__init__()
        self.mean, self.std = torch.zeros(width, device=device), torch.ones(width, device=device)

    def forward(self, x):
        return (x - self.mean) / self.std


def build(spec, device):
    layers = [Scaled(spec.widths[0], device)] if spec.scaled else []
    for i, (weight, bias) in enumerate(spec.weights()):
        if i:
            layers += [getattr(nn, spec.hidden)(), *([nn.Dropout(spec.dropout)] if spec.dropout else [])]
        layers.append(nn.Linear(*reversed(weight.shape)))
        layers[-1].load_state_dict({"weight": torch.from_numpy(weight), "bias": torch.from_numpy(bias)})
    if spec.last:
        layers.append(nn.Sigmoid() if spec.last == "Sigmoid" else getattr(nn, spec.last)(dim=1))
    return nn.Sequential(*layers)


def compiled(function):
    return torch.compile(function, dynamic=False)


def training(model, spec, way):
    criterion, options = getattr(nn, spec.loss)(), dict(spec.options)
    if way not in ("eager", "compile"):
        options["fused"] = True
    if way.endswith("graph") and spec.optimizer != "SGD":  # SGD counts no steps, so it has no such option
        options["capturable"] = True
    optimizer = getattr(torch.optim, spec.optimizer)(model.parameters(), lr=spec.lr, **options)

    def loss_of(x, y):
        return criterion(model(x), y)

    if way.startswith("compile-loss"):
        loss_of = compiled(loss_of)

    def train(x, y):
        optimizer.zero_grad()
        loss = loss_of(x, y)
        loss.backward()
        optimizer.step()
        return loss

    return Graphed(train) if way.endswith("graph") else compiled(train) if way == "compile" else train


class Graphed:
    """A step as a CUDA graph. The first calls, which make the optimizer's state and the libraries' workspaces, run
    as they are, on the stream that is then captured. Every call is one real step, so the losses are the others'."""

    def __init__(self, train):
        self.train, self.calls_to_wait, self.graph, self.stream = train, 3, None, torch.cuda.Stream()

    def __call__(self, x, y):
        if self.calls_to_wait:
            self.calls_to_wait -= 1
            self.stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self.stream):
                loss = self.train(x, y).detach()
            torch.cuda.synchronize()
            return loss
        if self.graph is None:
            self.x, self.y, self.graph = x.clone(), y.clone(), torch.cuda.CUDAGraph()
            with torch.cuda.graph(self.graph, stream=self.stream):  # this records the work, and does none of it
                self.loss = self.train(self.x, self.y).detach()
        self.x.copy_(x)
        self.y.copy_(y)
        self.graph.replay()
        return self.loss


def products(spec):
    pairs = itertools.pairwise(spec.widths)
    operands = [(torch.randn(spec.batch, a), torch.randn(b, a), torch.randn(spec.batch, b)) for a, b in pairs]

    def multiply(x, y):
        for i, (given, weight, g) in enumerate(operands):
            given @ weight.T, g.T @ given, i and g @ weight  # noqa: B018
        return y[0]

    return multiply


def predicting(model, way):
    def predict(x, y):
        return model(x).max()

    return compiled(predict) if way.startswith("compile") else predict


class Steps(timing.Stopwatch):
    def describe(self, device):
        """The versions and the GPU, or None if this engine has no such device."""
        if device == "cpu":
            return {"version": torch.__version__}
        if torch.cuda.is_available():
            return {"version": torch.__version__, "gpu": torch.cuda.get_device_name()}
        return None

    def prepare(self, model, way, threads, seconds, device="cpu", reads_every_loss=True):
        """`model` is the fields of a Model, or the name of one of networks.py."""
        if way not in WAYS:
            raise ValueError(f"there is no way called {way}; choose from {', '.join(WAYS)}")
        self._start_afresh(threads, device, way)
        if isinstance(model, str):
            make, batch = networks.BUILDERS[model]
            spec, network, on_host = Model(model, (), 0), make(), [batch() for _ in range(BATCHES)]
        else:
            spec = Model(**model)
            network, on_host = build(spec, device), [tuple(map(torch.tensor, pair)) for pair in spec.batches()]
        network.to(device)
        batches = [(x.to(device), y.to(device)) for x, y in on_host]
        if "predict" in way:
            step, batches = predicting(network, way), [(x[:1] if "row" in way else x, y) for x, y in batches]
        else:
            step = products(spec) if way == "products" else training(network, spec, way)

        synchronize = torch.cuda.synchronize if device == "cuda" else lambda: None
        synchronize()
        self.device, self.megabytes_before = device, timing.megabytes("VmRSS")
        found = self.warm_up(timing.timer(step, batches, synchronize, reads_every_loss), seconds)
        if device == "cuda":
            found["transfer_microseconds"] = timing.median_microseconds(
                lambda: ([each.to(device) for each in on_host[0]], synchronize())
            )
        return found

    def _start_afresh(self, threads, device, way):
        self.take = None
        if IS_PYTORCH and "compile" in way:
            torch.compiler.reset()  # after eight versions of one function it would run eagerly
        if IS_PYTORCH and device == "cuda":
            torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
        gc.collect()
        torch.set_num_threads(threads)
        torch.set_grad_enabled("predict" not in way)
        torch.manual_seed(0)

    def memory(self):
        """The process's peak; and what the steps have added to it, or on a GPU the peak of its tensors."""
        peak = timing.megabytes("VmHWM")
        added = torch.cuda.max_memory_allocated() / 2**20 if self.device == "cuda" else peak - self.megabytes_before
        return {"process_megabytes": peak, "step_megabytes": added}

    def endure(self, steps):
        return [(self.take(steps // 10)[0], timing.megabytes("VmRSS")) for _ in range(10)]


if __name__ == "__main__":
    Steps().serve()
