"""The older spelling of `amp`, with the device filled in."""

from functools import partial
from typing import Any

from minigrad import amp

__all__ = ["GradScaler", "autocast"]

GradScaler = partial(amp.GradScaler, "cuda")


def autocast(enabled: bool = True, dtype: Any = None, cache_enabled: bool = True) -> amp.autocast:
    return amp.autocast("cuda", dtype, enabled, cache_enabled)
