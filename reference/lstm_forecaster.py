"""An LSTM that forecasts the next value of a series from the 24 before it.

The series is generated: hourly values with a daily and a weekly cycle, and noise. The last fifth is the test set.
"""

import math

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import metrics
import options
import plots
from training import History, make_step, train_epoch

HOURS, WINDOW, NOISE = 2000, 24, 0.1


class Forecaster(nn.Module):
    def __init__(self, width=32):
        super().__init__()
        self.lstm = nn.LSTM(1, width, num_layers=2, batch_first=True, dropout=0.1)
        self.head = nn.Linear(width, 1)

    def forward(self, windows):
        states, _ = self.lstm(windows)
        return self.head(states[:, -1])


args = options.parse(__doc__, epochs=30)
torch.manual_seed(args.seed)

day = 2 * math.pi * torch.arange(HOURS) / 24
series = torch.sin(day) * (1 + 0.5 * torch.sin(day / 7)) + 0.4 * torch.sin(3 * day) + NOISE * torch.randn(HOURS)
series = series.to(args.device)
x = torch.stack([series[start : start + WINDOW] for start in range(HOURS - WINDOW)]).unsqueeze(-1)
y = series[WINDOW:].unsqueeze(-1)
cut = int(0.8 * len(x))  # in order of time, since a forecaster must not train on the future
x_test, y_test = x[cut:], y[cut:]
loader = DataLoader(TensorDataset(x[:cut], y[:cut]), batch_size=32, shuffle=True, drop_last=True)

model = Forecaster().to(args.device)
optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)
step = make_step(model, nn.MSELoss(), optimizer, args.compile)

history = History(args.epochs)
for epoch in range(1, args.epochs + 1):
    model.train()
    loss = train_epoch(step, loader)
    model.eval()
    with torch.no_grad():
        predicted = model(x_test)
    history.record(epoch, loss=loss, test_rmse=metrics.rmse(predicted, y_test))

print(f"rmse of repeating the last value {metrics.rmse(x_test[:, -1], y_test):.4f}")
print(f"test rmse {metrics.rmse(predicted, y_test):.4f}")

if args.draw:
    plots.curves(history)
    (axes,) = plots.panels("forecast", size=(10, 4))
    axes.plot(y_test[:168].cpu().numpy(), ".", label="true")
    axes.plot(predicted[:168].cpu().numpy(), linewidth=1, label="forecast, one hour ahead")
    axes.set(xlabel="hour of the first test week", ylabel="value")
    axes.legend()
    plots.finish("lstm_forecaster", args.plots)
