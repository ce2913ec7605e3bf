"""PyTorch's name for the package that holds `data`."""

from minigrad.missing import module_getattr
from minigrad.utils import data

__all__ = ["data"]
__getattr__ = module_getattr(__name__)
