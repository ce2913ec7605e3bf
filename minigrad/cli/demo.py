"""`minigrad demo`: check gradients, then learn to read digits.

digits.csv.gz is scikit-learn's copy of "Optical Recognition of Handwritten Digits", by E. Alpaydin and C. Kaynak
(1998), from the UCI Machine Learning Repository, under CC BY 4.0. A row is 64 pixels from 0 to 16, then the label.
"""

import shutil
import sys
import time
from pathlib import Path

import numpy as np

from minigrad import nn, optim
from minigrad.autograd import gradcheck
from minigrad.core.functions.creation import tensor
from minigrad.core.functions.random import manual_seed
from minigrad.core.grad_mode import no_grad
from minigrad.utils.data import DataLoader, TensorDataset, random_split

EPOCHS = 20


def demo() -> int:
    manual_seed(0)
    table = tensor(np.loadtxt(Path(__file__).with_name("digits.csv.gz"), delimiter=",", dtype=np.int64))
    train, test = random_split(TensorDataset(table[:, :64] / 16, table[:, 64].clone()), [0.8, 0.2])
    model, criterion = nn.Sequential(nn.Linear(64, 32), nn.Tanh(), nn.Linear(32, 10)), nn.CrossEntropyLoss()
    print(model)

    print("\nChecking backpropagation against finite differences")
    images, labels = train[:8]
    gradcheck(model, images, loss=criterion, target=labels, fast_mode=False)
    print(f"  all {sum(parameter.numel() for parameter in model.parameters()):,} derivatives agree")

    print(f"\nTraining on {len(train)} handwritten digits")
    loader: DataLoader = DataLoader(train, batch_size=32, shuffle=True)
    optimizer = optim.Adam(model.parameters(), lr=0.01)
    start = time.perf_counter()
    for epoch in range(1, EPOCHS + 1):
        total = 0.0
        for x, y in loader:
            optimizer.zero_grad()
            loss = criterion(model(x), y)
            loss.backward()
            optimizer.step()
            total += loss.item() * len(y)
        if epoch % 2 == 0:
            print(f"  epoch {epoch:>2}/{EPOCHS}  {'#' * epoch:<{EPOCHS}}  loss {total / len(train):.4f}", flush=True)
    print(f"  {EPOCHS * len(loader)} steps in {time.perf_counter() - start:.2f} s")

    with no_grad():
        x, y = test[:]
        accuracy = (model(x).argmax(1) == y).float().mean()
    print(f"\ntest accuracy {accuracy:.4f} on {len(test)} digits that it has not seen")
    print("\nTo see every step of its first backward pass, write this page and open it:")
    print(f"  {_command()} demo --explain step.html")
    return 0


def _command() -> str:
    """How minigrad was started, which works again whether or not it is on the PATH."""
    if Path(sys.argv[0]).name == "__main__.py":
        return f"{sys.orig_argv[0]} -m minigrad"
    return "minigrad" if shutil.which("minigrad") == sys.argv[0] else sys.argv[0]
