"""The models whose training step is timed: those of reference/, and a few that no tutorial has."""

from dataclasses import dataclass, field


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
# Plain ReLU networks with cross-entropy, which JAX runs too. The second of each pair is a neighbour of the first.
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
