"""A network with two hidden layers that reads MNIST's handwritten digits.

The model is from Daniel Fat, "Learning PyTorch", 2020.
"""

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import metrics
import options
import plots
import tutorial_data
from training import History, make_step, train_epoch


def load(part):
    """Pixels scaled to [0, 1] and normalised with mean 0.5 and deviation 0.5, and the labels."""
    images, labels = (each[: args.images] for each in tutorial_data.mnist(part))
    # In place, because each copy of the training images takes 188 MB.
    pixels = torch.tensor(images, dtype=torch.float).div_(255).sub_(0.5).div_(0.5)
    return pixels.to(args.device), torch.tensor(labels, dtype=torch.long, device=args.device)


args = options.parse(__doc__, epochs=15, images=60_000)
torch.manual_seed(args.seed)

x_train, y_train = load("train")
x_test, y_test = load("t10k")
loader = DataLoader(TensorDataset(x_train, y_train), batch_size=64, shuffle=True)

model = nn.Sequential(
    nn.Linear(784, 128),
    nn.ReLU(),
    nn.Linear(128, 64),
    nn.ReLU(),
    nn.Linear(64, 10),
    nn.LogSoftmax(dim=1),
).to(args.device)
loss_fn = nn.NLLLoss()
optimizer = torch.optim.SGD(model.parameters(), lr=3e-3, momentum=0.9)
step = make_step(model, loss_fn, optimizer, args.compile)

history = History(args.epochs)
for epoch in range(1, args.epochs + 1):
    loss = train_epoch(step, loader)
    with torch.no_grad():
        predicted = model(x_test).argmax(dim=1)
    history.record(epoch, loss=loss, test_accuracy=metrics.accuracy(predicted, y_test))

print(f"test accuracy {metrics.accuracy(predicted, y_test):.4f}")

if args.draw:
    plots.curves(history)
    plots.confusion(metrics.confusion(predicted, y_test, 10), range(10))
    plots.finish("mnist", args.plots)
