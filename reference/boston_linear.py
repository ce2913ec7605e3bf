"""Linear regression of Boston house prices, by stochastic gradient descent.

The model is from Daniel Fat, "Learning PyTorch", 2020.
The data is from Harrison and Rubinfeld (1978). Its column B is derived from race, which is why scikit-learn
withdrew it. It is used here only to reproduce the tutorial.
"""

import torch
from sklearn.model_selection import train_test_split
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import metrics
import options
import plots
import tutorial_data
from training import History, make_step, train_epoch

args = options.parse(__doc__, epochs=375)
torch.manual_seed(args.seed)

features, prices = tutorial_data.boston()
x = torch.tensor(features, dtype=torch.float, device=args.device)
y = torch.tensor(prices, dtype=torch.float, device=args.device).view(-1, 1)
x_train, x_test, y_train, y_test = train_test_split(x, y, test_size=0.3, random_state=42)

low, high = x_train.amin(dim=0), x_train.amax(dim=0)
x_train = (x_train - low) / (high - low)
x_test = (x_test - low) / (high - low)
loader = DataLoader(TensorDataset(x_train, y_train), batch_size=10, shuffle=True)

model = nn.Sequential(nn.Linear(13, 1)).to(args.device)
nn.init.normal_(model[0].weight, mean=0, std=0.1)
nn.init.constant_(model[0].bias, 0)
loss_fn = nn.MSELoss()
optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
step = make_step(model, loss_fn, optimizer, args.compile)

history = History(args.epochs)
for epoch in range(1, args.epochs + 1):
    loss = train_epoch(step, loader)
    with torch.no_grad():
        predicted = model(x_test)
    history.record(epoch, loss=loss, test_loss=loss_fn(predicted, y_test).item())

print(f"test R2 {metrics.r2(predicted, y_test):.4f}")
print(f"test RMSE {metrics.rmse(predicted, y_test):.4f}")

if args.draw:
    plots.curves(history)
    plots.predicted_against_true({"test set": predicted}, y_test, "price ($1000s)")
    plots.finish("boston_linear", args.plots)
