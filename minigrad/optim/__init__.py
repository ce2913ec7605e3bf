"""Optimizers. Their formulas are in `minigrad.ops.updates`."""

from minigrad.missing import module_getattr
from minigrad.optim import lr_scheduler, swa_utils
from minigrad.optim.adam import Adam, AdamW
from minigrad.optim.adaptive import Adadelta, Adagrad, RMSprop
from minigrad.optim.lbfgs import LBFGS
from minigrad.optim.optimizer import Optimizer
from minigrad.optim.sgd import SGD

__all__ = [
    "Adadelta", "Adagrad", "Adam", "AdamW", "LBFGS", "Optimizer", "RMSprop", "SGD", "lr_scheduler", "swa_utils",
]  # fmt: skip
__getattr__ = module_getattr(__name__)
