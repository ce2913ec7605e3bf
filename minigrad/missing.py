"""The error for a name that minigrad does not have."""

from collections.abc import Callable
from typing import NoReturn


def lacks(name: str) -> str:
    return f"minigrad does not implement {name}; docs/api.md lists what it has of PyTorch"


def pytorch_name(module: str) -> str:
    return module.replace("minigrad.vision", "torchvision").replace("minigrad", "torch")


def module_getattr(module: str) -> Callable[[str], NoReturn]:
    """Make a module's `__getattr__`, which Python calls for the names that it cannot find."""

    def refuse(name: str) -> NoReturn:
        raise AttributeError(lacks(f"{pytorch_name(module)}.{name}"))

    return refuse


class Lacking:
    """Stands in a class for a method that PyTorch's has."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.message = lacks(f"{owner.__name__}.{name}")

    def __get__(self, instance: object, owner: type | None = None) -> NoReturn:
        raise AttributeError(self.message)
