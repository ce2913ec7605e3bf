"""Make `import torch` and `import torchvision` mean minigrad."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from minigrad.missing import lacks

ALIASES = {"torch": "minigrad", "torchvision": "minigrad.vision"}
_ADAPTERS = {"safetensors.torch": "minigrad.serialization.safetensors_torch"}  # other libraries' modules for PyTorch


def _real_name(name: str) -> str:
    package, dot, rest = name.partition(".")
    return _ADAPTERS.get(name) or ALIASES[package] + dot + rest


class _Finder:
    """Answers an import of `torch.x` with the module `minigrad.x` itself, so that both names give the same classes."""

    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name.partition(".")[0] not in ALIASES and name not in _ADAPTERS:
            return None
        if find_spec(_real_name(name)) is None:
            raise ModuleNotFoundError(lacks(name))
        return ModuleSpec(name, cls)  # type: ignore[arg-type]

    @staticmethod
    def create_module(spec: ModuleSpec) -> None:
        return None

    @staticmethod
    def exec_module(module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(_real_name(module.__name__))


def install() -> None:
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)
        # A child process starts afresh but inherits sys.path, and the modules in this folder call `install` there.
        sys.path.insert(0, str(Path(__file__).with_name("aliases")))
