"""Tools that work on modules, their gradients and their inputs."""

from minigrad.missing import module_getattr
from minigrad.nn.utils import rnn

__all__ = ["rnn"]
__getattr__ = module_getattr(__name__)
