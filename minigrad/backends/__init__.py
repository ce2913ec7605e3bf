"""The back ends that PyTorch programs ask after."""

from minigrad.backends import cuda, cudnn, mps
from minigrad.missing import module_getattr

__all__ = ["cuda", "cudnn", "mps"]
__getattr__ = module_getattr(__name__)
