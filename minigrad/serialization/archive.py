"""PyTorch's container: an uncompressed zip of a folder, with `data.pkl` and a record `data/<key>` for each storage."""

import struct
import sys
from collections.abc import Iterable
from importlib import import_module
from itertools import chain
from typing import IO, Any

import numpy as np

from minigrad.serialization.errors import CheckpointError, damaged, parsing

MAGIC = b"PK\x03\x04"
_ALIGNMENT = 64  # of each record in the file, for PyTorch's `mmap=True`
_HEADER, _FIELD_HEADER, _ZIP64_FIELD = 30, 4, 20  # bytes before a record, besides its name
_CHUNK = 1 << 20


class _Forward:
    """Hides a file's `seek` from zipfile, which then writes front to back, as pipes and gzip files need."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file, self.position = file, 0

    def write(self, data: Any) -> int:
        self.file.write(data)
        self.position += len(data)
        return len(data)

    def flush(self) -> None:
        self.file.flush()


def write(file: IO[bytes], pickled: bytes, storages: Iterable[np.ndarray]) -> None:
    zipfile, stream = import_module("zipfile"), _Forward(file)  # slow to import
    records: Iterable[tuple[str, Any]] = chain(
        [("data.pkl", pickled), ("byteorder", sys.byteorder.encode()), ("version", b"3\n")],
        ((f"data/{key}", flat.view(np.uint8).data) for key, flat in enumerate(storages)),
    )
    with zipfile.ZipFile(stream, "w") as archive:
        for name, data in records:
            entry, is_large = zipfile.ZipInfo(f"archive/{name}"), len(data) >= zipfile.ZIP64_LIMIT
            start = stream.position + _HEADER + len(entry.filename) + _FIELD_HEADER + _ZIP64_FIELD * is_large
            entry.extra = struct.pack("<2sH", b"FB", -start % _ALIGNMENT) + bytes(-start % _ALIGNMENT)
            with archive.open(entry, "w", force_zip64=is_large) as record:
                for i in range(0, len(data), _CHUNK):
                    record.write(data[i : i + _CHUNK])


class Archive:
    """The records of a checkpoint. Together they are no larger than the file, whatever its directory claims."""

    def __init__(self, file: IO[bytes]) -> None:
        size = file.seek(0, 2)
        with parsing("its zip directory"):
            self.zip = import_module("zipfile").ZipFile(file)
        entries = self.zip.infolist()
        folders = [each.filename.removesuffix("data.pkl") for each in entries if each.filename.endswith("/data.pkl")]
        if not folders:
            raise CheckpointError("load: the file is a zip archive, but no checkpoint: it has no data.pkl")
        self.entries = {each.filename.removeprefix(folders[0]): each for each in entries}
        if "constants.pkl" in self.entries:
            raise CheckpointError(
                "load: the file is a TorchScript archive, which minigrad does not implement. In PyTorch, open it with "
                "torch.jit.load and save its state_dict()."
            )
        if any(each.compress_type for each in entries):
            raise CheckpointError(
                "load: the archive is compressed, which a checkpoint never is, and could unpack to any size. If you "
                "trust it, unzip it and pack it again with `zip -0 -r`."
            )
        if (claimed := sum(max(each.file_size, each.compress_size) for each in entries)) > size:
            raise damaged(f"it has {size:,} bytes, and its directory claims {claimed:,}")
        order = self.read("byteorder").tobytes() if "byteorder" in self.entries else b"little"
        if order not in (b"little", b"big"):
            raise damaged("its byte order is neither little nor big")
        self.is_swapped = order != sys.byteorder.encode()

    def read(self, name: str) -> np.ndarray:
        """A record's bytes, checked against its CRC."""
        if name not in self.entries:
            raise damaged(f"it has no record {name[:50]!r}")
        data = np.empty(self.entries[name].file_size, np.uint8)
        with parsing(f"its record {name[:50]!r}"), self.zip.open(self.entries[name]) as record:
            filled = sum(record.readinto(data[i : i + _CHUNK].data) for i in range(0, len(data), _CHUNK))
        if filled != len(data):
            raise damaged(f"its record {name[:50]!r} has {filled:,} of {len(data):,} bytes")
        return data
