"""Tell a beer's style from its color, bitterness, strength and original gravity.

The model is from the blog post "My First Work With PyTorch". The post's 1,000 recipes are not available, so these
are another 1,000 from the full table, and the accuracy is not comparable with the published one.
"""

import torch
import torch.nn.functional as F
from torch import nn

import metrics
import options
import plots
import tutorial_data
from training import History, make_step, split


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.hidden1 = nn.Linear(4, 16)
        self.hidden2 = nn.Linear(16, 12)
        self.output = nn.Linear(12, 5)

    def forward(self, x):
        x = F.relu(self.hidden1(x))
        x = F.relu(self.hidden2(x))
        return self.output(x)


args = options.parse(__doc__, epochs=100)
torch.manual_seed(args.seed)

features, styles = tutorial_data.beer()
x, y = torch.FloatTensor(features).to(args.device), torch.LongTensor(styles).to(args.device)
x_train, x_test, y_train, y_test = split(x, y)

model = Classifier().to(args.device)
loss_fn = nn.CrossEntropyLoss()
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
step = make_step(model, loss_fn, optimizer, args.compile)

history = History(args.epochs)
for epoch in range(1, args.epochs + 1):
    loss = step(x_train, y_train)
    with torch.no_grad():
        predicted = model(x_test).argmax(dim=1)
    history.record(epoch, loss=loss.item(), test_accuracy=metrics.accuracy(predicted, y_test))

print(f"test accuracy {metrics.accuracy(predicted, y_test):.4f}")

if args.draw:
    plots.curves(history)
    plots.confusion(metrics.confusion(predicted, y_test, 5), tutorial_data.BEER_CLASSES)
    plots.finish("beer", args.plots)
