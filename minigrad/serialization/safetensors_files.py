"""The safetensors format, through its library: a flat dict of tensors, and no code."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

import numpy as np

from minigrad.backend import dtypes
from minigrad.core.tensor import Tensor
from minigrad.core.variable import wrap
from minigrad.serialization.errors import parsing, unsupported
from minigrad.serialization.storage import Storage

_DTYPES = {
    "BOOL" if each is dtypes.bool else f"{each.numpy.kind.upper()}{8 * each.itemsize}": each for each in dtypes.ALL
}


def dumps(tensors: Any, metadata: dict[str, str] | None = None) -> bytes:
    advice = "a .safetensors file holds one flat dict of tensors, such as a state_dict(). Use .pt for anything else"
    if not isinstance(tensors, Mapping):
        raise TypeError(f"save: got a {type(tensors).__name__}, and {advice}")
    for name, tensor in tensors.items():
        if not isinstance(name, str) or not isinstance(tensor, Tensor) or name == "__metadata__":
            raise TypeError(f"save: the key {name!r} has a {type(tensor).__name__}, and {advice}")
    arrays = {name: np.asarray(tensor.numpy(force=True), order="C") for name, tensor in tensors.items()}
    metadata = {"format": "pt"} if metadata is None else metadata  # Hugging Face's loaders ask for that
    return import_module("safetensors.numpy").save(arrays, metadata or None)


def loads(data: bytes, map_location: Any) -> dict[str, Tensor]:
    library, tensors = import_module("safetensors"), {}
    with parsing("its safetensors content"):
        for name, entry in sorted(library.deserialize(data)):
            if entry["dtype"] not in _DTYPES:
                raise unsupported({"BF16": "bfloat16", "C64": "complex"}.get(entry["dtype"], entry["dtype"]))
            flat = np.frombuffer(entry["data"], _DTYPES[entry["dtype"]].numpy.newbyteorder("<"))
            flat = flat.view(np.uint8) != 0 if flat.dtype == bool else flat.astype(_DTYPES[entry["dtype"]].numpy)
            tensors[name] = wrap(Storage(flat).placed("cpu", map_location).flat.reshape(entry["shape"]))
            del entry["data"]
    return tensors
