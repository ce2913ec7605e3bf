"""Gaussian and Gamma generalised linear models of Boston house prices, fitted by Newton's method.

Both have the log link: the expected price is exp(x · beta). An epoch is one Newton step, and fitting stops early
once it has converged. Nothing is random, so the seed has no effect.

The models are from Daniel Fat, "Learning PyTorch", 2020.
The data is from Harrison and Rubinfeld (1978). Its column B is derived from race, which is why scikit-learn
withdrew it. It is used here only to reproduce the tutorial.
"""

import torch
from sklearn.model_selection import train_test_split
from torch.autograd.functional import hessian, jacobian

import metrics
import options
import plots
import tutorial_data


def gaussian_deviance(mu, y):
    return ((y - mu) ** 2).sum()


def gamma_deviance(mu, y):
    return 2 * ((y - mu) / mu - torch.log(y / mu)).sum()


def fit(deviance, x, y, steps):
    """The coefficients that minimise the deviance, and its value there."""

    def loss(beta):
        return deviance(torch.exp(x @ beta), y)

    # Newton's method needs a fair start: here, the model that predicts the mean price everywhere.
    beta = torch.zeros(x.size(1), dtype=torch.float64)
    beta[0] = y.mean().log()
    for epoch in range(1, steps + 1):
        step = torch.linalg.solve(hessian(loss, beta), jacobian(loss, beta))
        beta = beta - step
        print(f"epoch {epoch:4d}  deviance {loss(beta):.4f}")
        if step.abs().max() < 1e-8:
            break
    return beta, loss(beta)


args = options.parse(__doc__, epochs=25, is_network=False)

features, prices = tutorial_data.boston()
intercept = torch.ones(len(features), 1, dtype=torch.float64)
x = torch.cat([intercept, torch.from_numpy(features)], dim=1)
x_train, x_test, y_train, y_test = train_test_split(x, torch.from_numpy(prices), test_size=0.3, random_state=42)

print("Gaussian")
gaussian, gaussian_minimum = fit(gaussian_deviance, x_train, y_train, args.epochs)
print("Gamma")
gamma, gamma_minimum = fit(gamma_deviance, x_train, y_train, args.epochs)

print(f"{'':10}{'Gaussian':>10}{'Gamma':>10}")
print(f"{'deviance':10}{gaussian_minimum:10.1f}{gamma_minimum:10.3f}")
for i, name in enumerate(["intercept", *tutorial_data.BOSTON_FEATURES]):
    print(f"{name:10}{gaussian[i]:10.4f}{gamma[i]:10.4f}")

predictions = {"Gaussian": torch.exp(x_test @ gaussian), "Gamma": torch.exp(x_test @ gamma)}
for family, predicted in predictions.items():
    print(f"{family} test RMSE {metrics.rmse(predicted, y_test):.4f}")

if args.draw:
    plots.predicted_against_true(predictions, y_test, "price ($1000s)")
    plots.finish("boston_glm", args.plots)
