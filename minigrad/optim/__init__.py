"""Optimizers. Their formulas are in `minigrad.ops.updates`."""

from minigrad.missing import module_getattr
from minigrad.optim.adam import Adam, AdamW
from minigrad.optim.optimizer import Optimizer
from minigrad.optim.sgd import SGD

__all__ = ["SGD", "Adam", "AdamW", "Optimizer"]
__getattr__ = module_getattr(__name__)
