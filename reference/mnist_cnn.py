"""A network with two convolutions that reads MNIST's handwritten digits."""

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import metrics
import options
import plots
import tutorial_data
from training import History, make_step, train_epoch


def load(part, count):
    """Images of one channel, normalised by the training set's mean and deviation, and the labels."""
    images, labels = tutorial_data.mnist(part)
    pixels = torch.tensor(images[:count], dtype=torch.float).div_(255).sub_(0.1307).div_(0.3081)
    return pixels.view(-1, 1, 28, 28).to(args.device), torch.tensor(labels[:count], dtype=torch.long).to(args.device)


args = options.parse(__doc__, epochs=4, images=60_000)
torch.manual_seed(args.seed)

x_train, y_train = load("train", args.images)
x_test, y_test = load("t10k", args.images)
loader = DataLoader(TensorDataset(x_train, y_train), batch_size=64, shuffle=True)

model = nn.Sequential(
    nn.Conv2d(1, 16, 5),  # 24 × 24
    nn.ReLU(),
    nn.MaxPool2d(2),  # 12 × 12
    nn.Conv2d(16, 32, 5),  # 8 × 8
    nn.ReLU(),
    nn.MaxPool2d(2),  # 4 × 4
    nn.Flatten(),
    nn.Dropout(0.25),
    nn.Linear(32 * 4 * 4, 10),
).to(args.device)
loss_fn = nn.CrossEntropyLoss()
optimizer = torch.optim.Adam(model.parameters(), lr=1e-3)
step = make_step(model, loss_fn, optimizer, args.compile)

history = History(args.epochs)
for epoch in range(1, args.epochs + 1):
    model.train()
    loss = train_epoch(step, loader)
    model.eval()
    with torch.no_grad():
        predicted = torch.cat([model(x).argmax(dim=1) for x in x_test.split(250)])
    history.record(epoch, loss=loss, test_accuracy=metrics.accuracy(predicted, y_test))

print(f"test accuracy {metrics.accuracy(predicted, y_test):.4f}")

if args.draw:
    plots.curves(history)
    plots.confusion(metrics.confusion(predicted, y_test, 10), range(10))
    plots.finish("mnist_cnn", args.plots)
