"""Asking about the GPU, which minigrad reaches through CuPy."""

from typing import Any

from minigrad.backend import devices, gpu
from minigrad.backend.gpu import is_available
from minigrad.core.functions import random
from minigrad.cuda import amp
from minigrad.missing import module_getattr

__all__ = [
    "amp", "current_device", "device_count", "empty_cache", "get_device_name", "is_available", "is_bf16_supported",
    "manual_seed", "manual_seed_all", "max_memory_allocated", "max_memory_reserved", "mem_get_info", "memory_allocated",
    "memory_reserved", "reset_peak_memory_stats", "set_device", "synchronize",
]  # fmt: skip
__getattr__ = module_getattr(__name__)


def _cupy(device: Any = None) -> Any:
    if device is not None and devices.device(device).type != "cuda":
        raise ValueError(f"Expected a cuda device, but got: {device}")
    return devices.vocabulary_for("cuda" if device is None else device).lib


def device_count() -> int:
    """1 or 0: minigrad uses one GPU."""
    return int(is_available())


def is_bf16_supported() -> bool:
    return False


def current_device() -> int:
    return _cupy().cuda.runtime.getDevice()


def get_device_name(device: Any = None) -> str:
    return _cupy(device).cuda.runtime.getDeviceProperties(0)["name"].decode()


def set_device(device: Any) -> None:
    """Accepts the one GPU that minigrad uses."""
    _cupy(device)


def synchronize(device: Any = None) -> None:
    """Wait until the GPU has done all that it was asked to, and raise if it found an index out of range."""
    _cupy(device).cuda.runtime.deviceSynchronize()
    gpu.vocabulary().faults.raise_any()


def _pool(device: Any) -> Any:
    return _cupy(device).get_default_memory_pool()


def memory_allocated(device: Any = None) -> int:
    """The bytes that arrays take, CuPy's own included."""
    return _pool(device).used_bytes() if is_available() else 0


def memory_reserved(device: Any = None) -> int:
    """The same, with what is kept for arrays to come."""
    return _pool(device).total_bytes() if is_available() else 0


_peak_before_emptying = [0]


def max_memory_reserved(device: Any = None) -> int:
    """The most that has been reserved since `reset_peak_memory_stats`."""
    return max(_peak_before_emptying[0], memory_reserved(device))


def max_memory_allocated(device: Any = None) -> int:
    """An upper bound, the most that has been reserved: counting each array would slow every operation."""
    return max_memory_reserved(device)


def reset_peak_memory_stats(device: Any = None) -> None:
    _pool(device).free_all_blocks()
    _peak_before_emptying[0] = 0


def mem_get_info(device: Any = None) -> tuple[int, int]:
    """The card's free bytes, and its bytes in all."""
    return _cupy(device).cuda.runtime.memGetInfo()


def empty_cache() -> None:
    """Hand unused memory back to the driver."""
    if is_available():
        _peak_before_emptying[0] = max_memory_reserved()
        _pool(None).free_all_blocks()


def manual_seed(seed: int) -> None:
    """Seed the random numbers of GPU tensors. They come from the CPU's generator, so with a GPU this seeds that."""
    if is_available():
        random.manual_seed(seed)


manual_seed_all = manual_seed
