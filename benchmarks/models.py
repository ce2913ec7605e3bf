"""The models whose training step is timed: those of reference/, and a few that no tutorial has."""

import itertools
from dataclasses import dataclass, field

import numpy as np

BATCHES = 16


@dataclass(frozen=True)
class Model:
    kind: str
    widths: tuple
    batch: int
    loss: str = "CrossEntropyLoss"
    optimizer: str = "Adam"
    lr: float = 1e-3
    options: dict = field(default_factory=dict)
    hidden: str = "ReLU"
    last: str = ""
    dropout: float = 0
    scaled: bool = False

    @property
    def layers(self):
        return "-".join(map(str, self.widths))

    @property
    def multiplications(self):
        """In the forward pass."""
        return self.batch * sum(inputs * outputs for inputs, outputs in itertools.pairwise(self.widths))

    def weights(self):
        """Each layer's weight and bias. They come from NumPy, so that JAX starts where the others do."""
        rng = np.random.default_rng(0)
        return [
            [(rng.random(shape, "float32") * 2 - 1) / inputs**0.5 for shape in ((outputs, inputs), outputs)]
            for inputs, outputs in itertools.pairwise(self.widths)
        ]

    def batches(self, count=None):
        rng, classes = np.random.default_rng(1), self.widths[-1]
        for _ in range(count or (BATCHES if self.batch * self.widths[0] < 1 << 20 else 2)):
            x = rng.standard_normal((self.batch, self.widths[0]), "float32")
            if self.loss in ("MSELoss", "BCELoss"):
                yield x, rng.integers(2, size=(self.batch, classes)).astype("float32")
            else:
                yield x, rng.integers(classes, size=self.batch)


MOMENTUM = {"momentum": 0.9}
MODELS = {
    "wine regression": Model("mini-batch", (11, 1), 16, "MSELoss", scaled=True),
    "iris logistic": Model("mini-batch", (4, 3), 16, last="Softmax"),
    "iris sigmoid": Model("mini-batch", (4, 3, 3), 16, hidden="Sigmoid", last="Softmax"),
    "iris deep": Model("mini-batch", (4, 15, 9, 3), 16, last="Softmax", dropout=0.25, scaled=True),
    "wine shallow": Model("mini-batch", (11, 5, 7), 32, last="Softmax"),
    "wine deep": Model("mini-batch", (11, 15, 9, 7), 32, last="Softmax", dropout=0.25, scaled=True),
    "plain MLP": Model("mini-batch", (11, 15, 9, 7), 32),
    "digits": Model("mini-batch", (64, 10), 32, optimizer="SGD", last="Sigmoid"),
    "boston": Model("mini-batch", (13, 1), 10, "MSELoss", "SGD"),
    "beer": Model("full-batch", (4, 16, 12, 5), 800, lr=0.01),
    "moons logistic": Model("full-batch", (2, 1), 400, "BCELoss", "SGD", 0.05, last="Sigmoid"),
    "moons deep": Model("full-batch", (2, 16, 8, 1), 400, "BCELoss", "SGD", 0.05, last="Sigmoid"),
    "MNIST": Model("MNIST", (784, 128, 64, 10), 64, "NLLLoss", "SGD", 3e-3, MOMENTUM, last="LogSoftmax"),
    "odd tanh": Model("other", (23, 37, 37, 6), 50, optimizer="AdamW", hidden="Tanh"),
    "GELU": Model("other", (40, 100, 100, 3), 200, "MSELoss", hidden="GELU"),
    "512 wide": Model("other", (784, 512, 512, 10), 128),
    "2048 wide": Model("other", (1024, 2048, 2048, 10), 512),
}
# Plain ReLU networks with cross-entropy. The second of each pair is a neighbour of the first.
COMPILED = {
    "plain MLP": MODELS["plain MLP"],
    "13-20-10-4": Model("other", (13, 20, 10, 4), 24),
    "beer": MODELS["beer"],
    "6-24-10-3": Model("other", (6, 24, 10, 3), 600),
    "784-128-64-10": Model("other", (784, 128, 64, 10), 64, optimizer="SGD", lr=3e-3, options=MOMENTUM),
    "600-150-50-12": Model("other", (600, 150, 50, 12), 100),
    "512 wide": MODELS["512 wide"],
    "2048 wide": MODELS["2048 wide"],
}
NETWORKS = ("CNN", "transformer", "LSTM")  # built by networks.py, which needs an engine


def square(width, batch):
    """A point of the sweep."""
    return Model("sweep", (width, width, width, 10), batch)


def sweep(quick):
    widths, batches = ((16, 128, 512), (32, 256)) if quick else ((16, 64, 256, 1024), (32, 256, 2048))
    return {f"width {width}, batch {batch}": square(width, batch) for batch in batches for width in widths}


def gpu_only(quick):
    """Tutorials' models, but none with dropout, whose masks on a GPU are each engine's own; and a very large one."""
    if quick:
        return {name: MODELS[name] for name in ("plain MLP", "MNIST")}
    names = "wine regression", "iris sigmoid", "plain MLP", "digits", "beer", "moons deep", "MNIST"
    wide = Model("other", (4096, 4096, 4096, 10), 4096, lr=1e-4)  # at the usual rate, rounding soon shows in the loss
    return {name: MODELS[name] for name in names} | {"4096 wide": wide}
