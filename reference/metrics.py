"""Scores of predictions against true values. Both are tensors of the same shape."""

import torch.nn.functional as F


def accuracy(predicted, true):
    return (predicted == true).sum().item() / len(true)


def rmse(predicted, true):
    return ((predicted - true) ** 2).mean().sqrt().item()


def r2(predicted, true):
    """The share of the variance that the predictions explain."""
    return 1 - (((predicted - true) ** 2).sum() / ((true - true.mean()) ** 2).sum()).item()


def confusion(predicted, true, classes):
    """Counts, with a row for each true class and a column for each predicted class."""
    return F.one_hot(true, classes).float().t() @ F.one_hot(predicted, classes).float()


def weighted_f1(counts):
    """Each class's F1 = 2·hits / (true + predicted), weighted by the class's size, from confusion counts."""
    true, predicted = counts.sum(dim=1), counts.sum(dim=0)
    f1 = 2 * counts.diag() / (true + predicted).clamp(min=1)
    return ((f1 * true).sum() / true.sum()).item()
