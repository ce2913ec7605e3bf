"""Asking about the GPU, which minigrad reaches through CuPy."""

from typing import Any

from minigrad.backend import devices, gpu
from minigrad.backend.gpu import is_available
from minigrad.core.functions import random
from minigrad.missing import module_getattr

__all__ = [
    "current_device", "device_count", "empty_cache", "get_device_name", "is_available", "manual_seed",
    "manual_seed_all", "synchronize",
]  # fmt: skip
__getattr__ = module_getattr(__name__)


def _cupy(device: Any = None) -> Any:
    if device is not None and devices.device(device).type != "cuda":
        raise ValueError(f"Expected a cuda device, but got: {device}")
    return devices.vocabulary_for("cuda" if device is None else device).lib


def device_count() -> int:
    """1 or 0: minigrad uses one GPU."""
    return int(is_available())


def current_device() -> int:
    return _cupy().cuda.runtime.getDevice()


def get_device_name(device: Any = None) -> str:
    return _cupy(device).cuda.runtime.getDeviceProperties(0)["name"].decode()


def synchronize(device: Any = None) -> None:
    """Wait until the GPU has done all that it was asked to."""
    _cupy(device).cuda.runtime.deviceSynchronize()


def empty_cache() -> None:
    """Hand unused memory back to the driver."""
    if is_available():
        gpu.vocabulary().lib.get_default_memory_pool().free_all_blocks()


def manual_seed(seed: int) -> None:
    """Seed the random numbers of GPU tensors. They come from the CPU's generator, so with a GPU this seeds that."""
    if is_available():
        random.manual_seed(seed)


manual_seed_all = manual_seed
