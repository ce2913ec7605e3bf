"""Five classifiers of a white wine's quality, with the grades 3 to 9 as seven classes.

The models are from Ricardo A. Calix, "Getting Started with Deep Learning", chapter 4, and keep its two classic
mistakes, marked below, because its published figures depend on them. --fixed removes both.
"""

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import metrics
import options
import plots
import tutorial_data
from training import History, Scaled, make_step, split, train_epoch

args = options.parse(__doc__, epochs=1000, models=["logistic", "11-8-7", "11-15-8-7", "11-5-7", "deep"], fixable=True)
torch.manual_seed(args.seed)

features, quality = tutorial_data.wine()
x = torch.from_numpy(features).float()
y = torch.from_numpy(quality).long() - 3
x_train, x_test, y_train, y_test = split(x.to(args.device), y.to(args.device))
loader = DataLoader(TensorDataset(x_train, y_train), batch_size=32, shuffle=True)

if args.model == "logistic":
    layers = [nn.Linear(11, 7)]
elif args.model == "11-8-7":
    layers = [nn.Linear(11, 8), nn.ReLU(), nn.Linear(8, 7)]
elif args.model == "11-15-8-7":
    layers = [nn.Linear(11, 15), nn.ReLU(), nn.Linear(15, 8), nn.ReLU(), nn.Linear(8, 7)]
elif args.model == "11-5-7":
    layers = [nn.Linear(11, 5), nn.ReLU(), nn.Linear(5, 7)]
else:
    layers = [Scaled(x_train)]
    layers += [nn.Linear(11, 15), nn.ReLU(), nn.Dropout(0.25)]
    layers += [nn.Linear(15, 9), nn.ReLU(), nn.Dropout(0.25)]
    layers += [nn.Linear(9, 7)]

# Classic mistake: CrossEntropyLoss applies softmax itself, so it should be given the last Linear layer's output.
if not args.fixed:
    layers.append(nn.Softmax(dim=1))
model = nn.Sequential(*layers).to(args.device)
loss_fn = nn.CrossEntropyLoss()
optimizer = torch.optim.Adam(model.parameters(), lr=1e-3)
step = make_step(model, loss_fn, optimizer, args.compile)

history = History(args.epochs)
for epoch in range(1, args.epochs + 1):
    model.train()
    loss = train_epoch(step, loader)
    # Classic mistake: without model.eval() Dropout stays on, so the deep model's predictions are partly random.
    if args.fixed:
        model.eval()
    with torch.no_grad():
        predicted = model(x_test).argmax(dim=1)
    history.record(epoch, loss=loss, test_accuracy=metrics.accuracy(predicted, y_test))

counts = metrics.confusion(predicted, y_test, 7)
print(f"test accuracy {metrics.accuracy(predicted, y_test):.4f}")
print(f"weighted F1 {metrics.weighted_f1(counts):.4f}")

if args.draw:
    plots.curves(history)
    plots.confusion(counts, range(3, 10))
    plots.finish(f"wine_classifier-{args.model}", args.plots)
