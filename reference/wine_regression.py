"""Linear regression of a white wine's quality on eleven measurements.

The model is from Ricardo A. Calix, "Getting Started with Deep Learning", chapter 4.
"""

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import metrics
import options
import plots
import tutorial_data
from training import History, Scaled, make_step, split, train_epoch

args = options.parse(__doc__, epochs=200)
torch.manual_seed(args.seed)

features, quality = tutorial_data.wine()
x = torch.from_numpy(features).float()
y = torch.from_numpy(quality).float().view(-1, 1)
x_train, x_test, y_train, y_test = split(x.to(args.device), y.to(args.device))
loader = DataLoader(TensorDataset(x_train, y_train), batch_size=16, shuffle=True)

model = nn.Sequential(Scaled(x_train), nn.Linear(11, 1)).to(args.device)
loss_fn = nn.MSELoss()
optimizer = torch.optim.Adam(model.parameters(), lr=3e-4)
step = make_step(model, loss_fn, optimizer, args.compile)

history = History(args.epochs)
for epoch in range(1, args.epochs + 1):
    loss = train_epoch(step, loader)
    with torch.no_grad():
        predicted = model(x_test)
    history.record(epoch, loss=loss, test_loss=loss_fn(predicted, y_test).item())

print(f"test R2 {metrics.r2(predicted, y_test):.4f}")

if args.draw:
    plots.curves(history)
    plots.predicted_against_true({"test set": predicted}, y_test, "quality")
    plots.finish("wine_regression", args.plots)
