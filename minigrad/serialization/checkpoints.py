"""`save` and `load`: their arguments, and the choice of format."""

import io
import os
import pickle
from collections.abc import Mapping
from contextlib import nullcontext
from typing import IO, Any

from minigrad.backend import devices
from minigrad.core.observer import tell
from minigrad.missing import lacks
from minigrad.serialization import archive, pickling, safetensors_files
from minigrad.serialization.atomic import replacing
from minigrad.serialization.errors import CheckpointError, parsing
from minigrad.serialization.rebuilding import Storages, counterpart
from minigrad.serialization.restricted import RestrictedUnpickler

_OLD_MAGIC = (0x1950A86A20F9469CFC6C).to_bytes(10, "little")  # the first pickle of a file from before PyTorch 1.6


def _path(function: str, f: Any, *methods: str) -> str | None:
    """The path, or None for a file object."""
    if isinstance(f, str | os.PathLike):
        return os.fsdecode(f)
    if isinstance(f, io.TextIOBase) or not all(hasattr(f, each) for each in methods):
        raise TypeError(f"{function}: f must be a path or a file that is open in binary mode, not {type(f).__name__}")
    return None


def save(
    obj: Any,
    f: Any,
    pickle_module: Any = pickle,
    pickle_protocol: int = 2,
    _use_new_zipfile_serialization: bool = True,
) -> None:
    """Write tensors, and whatever holds them, in PyTorch's format; or as safetensors, if the path ends in that.

    The file at a path is replaced only once the new one is complete.

    >>> import io
    >>> save({"w": minigrad.ones(2), "epoch": 3}, file := io.BytesIO())
    >>> load(io.BytesIO(file.getvalue()))
    {'w': tensor([1., 1.]), 'epoch': 3}
    """
    tell("unrepeatable", "it saves a file")
    path, protocol = _path("save", f, "write", "flush"), pickle_protocol
    if pickle_module is not pickle:
        raise NotImplementedError(f"save: {lacks('another pickle_module')}")
    if not _use_new_zipfile_serialization:
        raise NotImplementedError(f"save: {lacks('_use_new_zipfile_serialization=False, the format before 1.6')}")
    if not (protocol < 0 or 2 <= protocol <= pickle.HIGHEST_PROTOCOL):
        raise ValueError(f"save: pickle_protocol must be from 2 to {pickle.HIGHEST_PROTOCOL}, not {protocol}")
    with nullcontext(f) if path is None else replacing(path) as file:
        if path and path.endswith(".safetensors"):
            file.write(safetensors_files.dumps(obj))
        else:
            pickled, spans = pickling.dumps(obj, pickle.HIGHEST_PROTOCOL if protocol < 0 else protocol)
            archive.write(file, pickled, (span.values() for span in spans))


class _TrustingUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] != "torch":
            return super().find_class(module, name)
        if (found := counterpart(module, name)) is None:
            raise CheckpointError(f"load: {lacks(f'pickles of {module}.{name}')}. In PyTorch, save a state_dict().")
        return found


def load(
    f: Any,
    map_location: Any = None,
    pickle_module: Any = None,
    *,
    weights_only: bool | None = None,
    mmap: bool | None = None,
    **pickle_load_args: Any,
) -> Any:
    """Read what `save`, PyTorch or the safetensors library has written.

    The file runs no code unless `weights_only=False`, which whole modules need. `map_location` says where the tensors
    go: a device, a dict from saved devices to others, or a function of a storage and its saved device. `mmap` is a
    hint about speed, and is accepted.

    >>> import io
    >>> save(minigrad.nn.Linear(3, 2), file := io.BytesIO())
    >>> load(io.BytesIO(file.getvalue()), "cpu", weights_only=False)
    Linear(in_features=3, out_features=2, bias=True)
    """
    tell("unrepeatable", "it loads a file")
    path = _path("load", f, "read", "seek", "tell")
    if pickle_module not in (None, pickle):
        raise NotImplementedError(f"load: {lacks('another pickle_module')}")
    if not (map_location is None or callable(map_location) or isinstance(map_location, Mapping)):
        map_location = devices.device(map_location)
    with nullcontext(f) if path is None else open(path, "rb") as file:
        try:
            return _read(file, map_location, weights_only is None or weights_only, pickle_load_args)
        except CheckpointError as error:
            if path:
                error.add_note(f"The file is {path}")
            raise


def _read(file: IO[bytes], map_location: Any, weights_only: bool, options: dict[str, Any]) -> Any:
    start, head = file.tell(), file.read(32)
    file.seek(start)
    if not head.startswith(archive.MAGIC):
        if head[8:9] == b"{":  # after the length of the header
            return safetensors_files.loads(file.read(), map_location)
        raise CheckpointError(f"load: {_instead(head, start)}")
    records = archive.Archive(file)
    pickled = records.read("data.pkl").tobytes()
    unpickler: Any = (
        RestrictedUnpickler(pickled, **options) if weights_only else _TrustingUnpickler(io.BytesIO(pickled), **options)
    )
    unpickler.persistent_load = Storages(records, map_location)
    # A trusted file's errors are those of the user's own code, such as a class that has been renamed.
    with parsing("its pickle") if weights_only else nullcontext():
        return unpickler.load()


def _instead(head: bytes, position: int) -> str:
    """What a file that is no checkpoint seems to be."""
    if not head:
        return "the file object is at its end. Call seek(0) first." if position else "the file is empty"
    if _OLD_MAGIC in head:
        return (
            "the file has PyTorch's format from before version 1.6, which minigrad does not implement. Load it in a "
            "newer PyTorch, and save it again."
        )
    if head.startswith(pickle.PROTO):
        return "the file is a plain pickle, and no checkpoint. If you trust it, open it with pickle.load."
    return f"the file is neither a PyTorch checkpoint nor safetensors: it begins with {head!r}"
