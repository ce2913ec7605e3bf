"""Checkpoints, in PyTorch's format and as safetensors."""

from minigrad.missing import module_getattr
from minigrad.serialization.checkpoints import load, save
from minigrad.serialization.errors import CheckpointError
from minigrad.serialization.restricted import add_safe_globals, clear_safe_globals, get_safe_globals, safe_globals

__all__ = [
    "CheckpointError", "add_safe_globals", "clear_safe_globals", "get_safe_globals", "load", "safe_globals", "save",
]  # fmt: skip
__getattr__ = module_getattr(__name__)
