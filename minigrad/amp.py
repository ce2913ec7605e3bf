"""Mixed precision, switched off: the lines that programs carry for a GPU run as they do under PyTorch without one."""

import warnings
from contextlib import ContextDecorator
from typing import Any, NoReturn

from minigrad.backend import dtypes, gpu
from minigrad.missing import lacks, module_getattr

__all__ = ["GradScaler", "autocast"]
__getattr__ = module_getattr(__name__)


class _BFloat16(dtypes.dtype):
    """Programs name it among their choices. NumPy has no such type, so making a tensor of it is refused."""

    def __init__(self) -> None:
        self.category, self.itemsize, self.is_floating_point = dtypes.FLOATING, 2, True

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):
            raise AttributeError(name)
        raise NotImplementedError(f"{lacks('bfloat16 tensors')}. Use float32.")

    def __repr__(self) -> str:
        return "torch.bfloat16"

    def __reduce__(self) -> str:
        return "bfloat16"


bfloat16 = _BFloat16()


def _require_off(name: str, device: str, enabled: bool) -> None:
    if not isinstance(device, str):
        raise ValueError(f"{name}: expected a device's type as a string, not {device!r}. Use device.type.")
    if enabled and device == "cuda" and not gpu.is_available():
        warnings.warn(f"{name} is enabled for 'cuda', but CUDA is not available. Disabling.", stacklevel=3)
    elif enabled:
        raise NotImplementedError(f"{name}: minigrad does not implement mixed precision. Give enabled=False.")


class autocast(ContextDecorator):
    """A block, or a function, that keeps its dtypes. It must be disabled, or be for a GPU that is not there.

    >>> with autocast("cpu", enabled=False):
    ...     minigrad.ones(1).dtype
    torch.float32
    """

    def __init__(
        self, device_type: str, dtype: Any = None, enabled: bool = True, cache_enabled: bool | None = None
    ) -> None:
        _require_off("autocast", device_type, enabled)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        pass


class GradScaler:
    """A scaler that is disabled, so that its scale is 1 and `step` is the optimizer's.

    >>> GradScaler(enabled=False).scale(minigrad.tensor(2.0))
    tensor(2.)
    """

    def __init__(
        self,
        device: str = "cuda",
        init_scale: float = 2.0**16,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        enabled: bool = True,
    ) -> None:
        _require_off("GradScaler", device, enabled)

    def scale(self, outputs: Any) -> Any:
        return outputs

    def step(self, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        return optimizer.step(*args, **kwargs)

    def unscale_(self, optimizer: Any) -> None:
        pass

    def update(self, new_scale: Any = None) -> None:
        pass

    def get_scale(self) -> float:
        return 1.0

    def is_enabled(self) -> bool:
        return False

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        pass
