"""Three classifiers of iris flowers.

The models are from Ricardo A. Calix, "Getting Started with Deep Learning", chapter 4, and keep its two classic
mistakes, marked below, because its published figures depend on them. --fixed removes both.
"""

import torch
from sklearn.datasets import load_iris
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import metrics
import options
import plots
from training import History, Scaled, make_step, split, train_epoch

args = options.parse(__doc__, epochs=4000, models=["logistic", "sigmoid", "deep"], fixable=True)
torch.manual_seed(args.seed)

iris = load_iris()
x = torch.tensor(iris.data, dtype=torch.float, device=args.device)
y = torch.tensor(iris.target, dtype=torch.long, device=args.device)
x_train, x_test, y_train, y_test = split(x, y)
loader = DataLoader(TensorDataset(x_train, y_train), batch_size=16, shuffle=True)

if args.model == "logistic":
    layers = [nn.Linear(4, 3)]
elif args.model == "sigmoid":
    layers = [nn.Linear(4, 3), nn.Sigmoid(), nn.Linear(3, 3)]
else:
    layers = [Scaled(x_train)]
    layers += [nn.Linear(4, 15), nn.ReLU(), nn.Dropout(0.25)]
    layers += [nn.Linear(15, 9), nn.ReLU(), nn.Dropout(0.25)]
    layers += [nn.Linear(9, 3)]

# Classic mistake: CrossEntropyLoss applies softmax itself. After a Softmax layer the loss on three classes
# cannot fall below ln(1 + 2/e) = 0.5514, however good the model is.
if not args.fixed:
    layers.append(nn.Softmax(dim=1))
model = nn.Sequential(*layers).to(args.device)
loss_fn = nn.CrossEntropyLoss()
optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)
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

print(f"test accuracy {metrics.accuracy(predicted, y_test):.4f}")

if args.draw:
    plots.curves(history)
    plots.confusion(metrics.confusion(predicted, y_test, 3), iris.target_names)
    plots.finish(f"iris-{args.model}", args.plots)
