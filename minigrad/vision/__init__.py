"""The part of torchvision that first tutorials use."""

from minigrad.missing import module_getattr
from minigrad.version import __version__
from minigrad.vision import datasets, transforms, utils

__all__ = ["__version__", "datasets", "transforms", "utils"]
__getattr__ = module_getattr(__name__)
