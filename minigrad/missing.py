"""The error for a name that minigrad does not have."""

from collections.abc import Callable
from typing import NoReturn


def lacks(owner: str, name: str) -> str:
    return f"minigrad does not implement {owner}.{name}; docs/api.md lists what it has of PyTorch"


def module_getattr(module: str) -> Callable[[str], NoReturn]:
    """Make a module's `__getattr__`, which Python calls for the names that it cannot find."""
    owner = module.replace("minigrad.vision", "torchvision").replace("minigrad", "torch")

    def refuse(name: str) -> NoReturn:
        raise AttributeError(lacks(owner, name))

    return refuse
