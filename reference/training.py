"""What several programs share: splitting, scaling, a step and an epoch of training, and the record of a run."""

import math

import torch
from torch import nn


def split(x, y):
    """Shuffle the rows and split them 80/20 into x_train, x_test, y_train, y_test."""
    order = torch.randperm(len(x))
    cut = int(0.8 * len(x))
    train, test = order[:cut], order[cut:]
    return x[train], x[test], y[train], y[test]


class Scaled(nn.Module):
    """Standardise each feature by its mean and deviation in the training set."""

    def __init__(self, x_train):
        super().__init__()
        self.mean = x_train.mean(dim=0)
        self.std = x_train.std(dim=0) + 1e-4

    def forward(self, x):
        return (x - self.mean) / self.std


def make_step(model, loss_fn, optimizer, compiled):
    """The function that trains on one batch, and returns its loss."""

    def step(x, y):
        optimizer.zero_grad()
        loss = loss_fn(model(x), y)
        loss.backward()
        optimizer.step()
        return loss

    return torch.compile(step) if compiled else step


def train_epoch(step, loader, device=None):
    """Take one step for each batch, on `device` if one is given, and return the mean of their losses."""
    batches = ((x.to(device), y.to(device)) for x, y in loader) if device else loader
    return sum(step(x, y).item() for x, y in batches) / len(loader)


class History:
    """Keep every epoch's figures for the plots, and print about ten of them."""

    def __init__(self, length, unit="epoch"):
        self.length = length
        self.unit = unit
        self.curves = {}

    def record(self, epoch, **figures):
        for name, value in figures.items():
            self.curves.setdefault(name, []).append(value)
        if epoch % math.ceil(self.length / 10) == 0 or epoch == self.length:
            text = "  ".join(f"{name} {value:.4f}" for name, value in figures.items())
            print(f"{self.unit} {epoch:4d}  {text}", flush=True)
