"""Boosted trees on MNIST's raw pixels, as a baseline for the network in mnist.py.

--trees counts rounds of boosting, each of which grows one tree for every digit.
The baseline is from Daniel Fat, "Learning PyTorch", 2020.
"""

import torch
import xgboost

import metrics
import options
import plots
import tutorial_data
from training import History

args = options.parse(__doc__, trees=100)

x_train, y_train = tutorial_data.mnist("train")
x_test, y_test = tutorial_data.mnist("t10k")
train_set, test_set = xgboost.QuantileDMatrix(x_train, y_train), xgboost.DMatrix(x_test)
y_test = torch.tensor(y_test, dtype=torch.long)

settings = {"objective": "multi:softmax", "num_class": 10, "max_depth": 4, "learning_rate": 0.1, "seed": args.seed}
model = xgboost.Booster(settings, [train_set, test_set])

history = History(args.trees, unit="tree")
for tree in range(args.trees):
    model.update(train_set, tree)
    predicted = torch.tensor(model.predict(test_set)).long()
    history.record(tree + 1, test_accuracy=metrics.accuracy(predicted, y_test))

print(f"test accuracy {metrics.accuracy(predicted, y_test):.4f}")

if args.draw:
    plots.curves(history)
    plots.confusion(metrics.confusion(predicted, y_test, 10), range(10))
    plots.finish("mnist_xgboost", args.plots)
