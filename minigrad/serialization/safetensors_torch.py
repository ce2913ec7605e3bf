"""What `import safetensors.torch` gives under `minigrad run`. The library's own module needs PyTorch's storages."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path

from minigrad.core.tensor import Tensor
from minigrad.missing import lacks
from minigrad.serialization.safetensors_files import dumps, loads


def save(tensors: Mapping[str, Tensor], metadata: dict[str, str] | None = None) -> bytes:
    return dumps(tensors, metadata or {})


def save_file(tensors: Mapping[str, Tensor], filename: str | PathLike, metadata: dict[str, str] | None = None) -> None:
    Path(filename).write_bytes(save(tensors, metadata))


def load(data: bytes) -> dict[str, Tensor]:
    return loads(data, None)


def load_file(filename: str | PathLike, device: str = "cpu") -> dict[str, Tensor]:
    return loads(Path(filename).read_bytes(), device)


def __getattr__(name: str) -> None:
    raise AttributeError(lacks(f"safetensors.torch.{name}"))
