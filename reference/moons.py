"""Separate two interleaved half moons, with no hidden layer, with one, or with two.

The models are from Bhaskar S, "Introduction to Deep Learning - Part 6", PolarSPARC, 2023.
"""

import torch
from sklearn.datasets import make_moons
from sklearn.model_selection import train_test_split
from torch import nn

import metrics
import options
import plots
from training import History, make_step

args = options.parse(__doc__, epochs=2000, models=["2-1", "2-8-1", "2-16-8-1"])
torch.manual_seed(args.seed)

points, labels = make_moons(500, noise=0.15, random_state=101)
x = torch.tensor(points, dtype=torch.float, device=args.device)
y = torch.tensor(labels, dtype=torch.float, device=args.device).unsqueeze(1)
x_train, x_test, y_train, y_test = train_test_split(x, y, test_size=0.2, random_state=101)

if args.model == "2-1":
    layers = [nn.Linear(2, 1)]
elif args.model == "2-8-1":
    layers = [nn.Linear(2, 8), nn.ReLU(), nn.Linear(8, 1)]
else:
    layers = [nn.Linear(2, 16), nn.ReLU(), nn.Linear(16, 8), nn.ReLU(), nn.Linear(8, 1)]

model = nn.Sequential(*layers, nn.Sigmoid()).to(args.device)
loss_fn = nn.BCELoss()
optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
step = make_step(model, loss_fn, optimizer, args.compile)

history = History(args.epochs)
for epoch in range(1, args.epochs + 1):
    loss = step(x_train, y_train)
    with torch.no_grad():
        predicted = model(x_test).round()
    history.record(epoch, loss=loss.item(), test_accuracy=metrics.accuracy(predicted, y_test))

print(f"test accuracy {metrics.accuracy(predicted, y_test):.4f}")

if args.draw:
    plots.curves(history)
    plots.decision_boundary(model, x, y)
    plots.finish(f"moons-{args.model}", args.plots)
