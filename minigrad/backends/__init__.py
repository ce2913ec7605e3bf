"""The back ends that PyTorch programs ask after. minigrad uses none of them."""

from minigrad.backends import cudnn, mps
from minigrad.missing import module_getattr

__all__ = ["cudnn", "mps"]
__getattr__ = module_getattr(__name__)
