"""Gamma regression of Boston house prices by XGBoost, twice: with its built-in objective, and with one from autograd.

The built-in objective works in float32, so the two differ in the last bit. Now and then that decides between two
splits that are almost equally good, and from there on the models drift apart a little. The sharp comparison is
therefore tree by tree: from the same predictions, both objectives should grow the same tree.

The baseline is from Daniel Fat, "Learning PyTorch", 2020.
The data is from Harrison and Rubinfeld (1978). Its column B is derived from race, which is why scikit-learn
withdrew it. It is used here only to reproduce the tutorial.
"""

import math

import numpy as np
import torch
import xgboost
from sklearn.model_selection import train_test_split

import metrics
import options
import plots
import tutorial_data
from training import History


def gamma_objective(margin, data):
    """The first and second derivatives of each row's loss by its margin, the logarithm of the predicted price."""
    margin = torch.tensor(margin, dtype=torch.float64, requires_grad=True)
    y = torch.tensor(data.get_label(), dtype=torch.float64)
    loss = (y / torch.exp(margin) + margin).sum()  # half the Gamma deviance, less a constant
    (gradient,) = torch.autograd.grad(loss, margin, create_graph=True)
    # No row's loss depends on another's margin, so the Hessian is diagonal and one more pass gives all of it.
    (hessian,) = torch.autograd.grad(gradient.sum(), margin)
    return gradient.detach().numpy(), hessian.numpy()


def built_in_step(margin):
    """The training margins after one more tree, grown from `margin` by the built-in objective."""
    data = xgboost.DMatrix(x_train, y_train, base_margin=margin)
    return xgboost.train({**settings, "objective": "reg:gamma"}, data, 1).predict(data, output_margin=True)


args = options.parse(__doc__, trees=1000)

features, prices = tutorial_data.boston()
x_train, x_test, y_train, y_test = train_test_split(features, prices, test_size=0.3, random_state=42)
train_set, test_set = xgboost.DMatrix(x_train, y_train), xgboost.DMatrix(x_test)
y_test = torch.from_numpy(y_test)

settings = {"max_depth": 3, "learning_rate": 0.1, "seed": args.seed}
built_in = xgboost.Booster({**settings, "objective": "reg:gamma", "base_score": 0.5}, [train_set, test_set])
# XGBoost does not know a custom objective's link, so this model's base score and predictions are logarithms.
custom = xgboost.Booster({**settings, "base_score": math.log(0.5)}, [train_set, test_set])

history = History(args.trees, unit="tree")
same_trees = 0
for tree in range(args.trees):
    built_in.update(train_set, tree)
    expected = built_in_step(custom.predict(train_set))
    custom.update(train_set, tree, fobj=gamma_objective)
    same_trees += np.allclose(custom.predict(train_set), expected, rtol=0, atol=1e-6)

    predicted = torch.tensor(built_in.predict(test_set), dtype=torch.float64)
    predicted_custom = torch.tensor(custom.predict(test_set), dtype=torch.float64).exp()
    history.record(
        tree + 1, test_RMSE=metrics.rmse(predicted, y_test), autograd_test_RMSE=metrics.rmse(predicted_custom, y_test)
    )

print(f"same tree from both objectives in {same_trees} of {args.trees} rounds")
print(f"autograd test RMSE {metrics.rmse(predicted_custom, y_test):.4f}")
print(f"test RMSE {metrics.rmse(predicted, y_test):.4f}")

if args.draw:
    plots.curves(history)
    plots.predicted_against_true({"reg:gamma": predicted, "autograd": predicted_custom}, y_test, "price ($1000s)")
    plots.finish("boston_xgboost", args.plots)
