"""A single layer that reads scikit-learn's 8×8 handwritten digits, fed by a Dataset of its own.

The model is from the MLGeo course, "4.1 Neural Networks", and keeps its classic mistake, marked below, because
its published figure depends on it. --fixed removes it.
"""

import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.utils.data import DataLoader, Dataset, random_split

import metrics
import options
import plots
from training import History, make_step, train_epoch


class Digits(Dataset):
    def __init__(self):
        digits = load_digits()
        self.images = digits.images.astype(np.float32)
        self.labels = digits.target.astype(np.int64)

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, index):
        return self.images[index], self.labels[index]


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.flatten = nn.Flatten()
        self.linear = nn.Linear(64, 10)

    def forward(self, x):
        scores = self.linear(self.flatten(x))
        # Classic mistake: CrossEntropyLoss wants unbounded scores, and sigmoid squeezes them into (0, 1).
        return scores if args.fixed else torch.sigmoid(scores)


args = options.parse(__doc__, epochs=100, fixable=True)
torch.manual_seed(args.seed)

dataset = Digits()
train_size = int(0.8 * len(dataset))
train_set, test_set = random_split(dataset, [train_size, len(dataset) - train_size])
loader = DataLoader(train_set, batch_size=32, shuffle=True)
x_test, y_test = next(iter(DataLoader(test_set, batch_size=len(test_set))))
x_test, y_test = x_test.to(args.device), y_test.to(args.device)

model = Classifier().to(args.device)
loss_fn = nn.CrossEntropyLoss()
optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
step = make_step(model, loss_fn, optimizer, args.compile)

history = History(args.epochs)
for epoch in range(1, args.epochs + 1):
    loss = train_epoch(step, loader, args.device)
    with torch.no_grad():
        _, predicted = torch.max(model(x_test), 1)
    history.record(epoch, loss=loss, test_accuracy=metrics.accuracy(predicted, y_test))

print(f"test accuracy {metrics.accuracy(predicted, y_test):.4f}")

if args.draw:
    plots.curves(history)
    plots.confusion(metrics.confusion(predicted, y_test, 10), range(10))
    plots.finish("digits", args.plots)
