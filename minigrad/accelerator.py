"""PyTorch's device-neutral way to ask for a GPU."""

from minigrad.backend.devices import device
from minigrad.cuda import device_count, is_available, synchronize
from minigrad.missing import module_getattr

__all__ = ["current_accelerator", "device_count", "is_available", "synchronize"]
__getattr__ = module_getattr(__name__)


def current_accelerator(check_available: bool = False) -> device | None:
    """The GPU, or None. minigrad knows of one only by finding it, so the check is always made."""
    return device("cuda") if is_available() else None
