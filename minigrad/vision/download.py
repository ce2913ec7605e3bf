"""Fetching a file so that it is either whole and right, or not there."""

import hashlib
import http.client
import os
import urllib.request
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

TIMEOUT_SECONDS = 60
LARGEST_BYTES = 1 << 30


class DownloadError(RuntimeError):
    """The file could not be fetched, or was not the expected one."""


@contextmanager
def whole_or_absent(path: Path) -> Iterator[BinaryIO]:
    """Write under another name, which becomes `path` only if the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.{uuid.uuid4().hex}.part")
    try:
        with partial.open("w+b") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _matches(file: Any, checksum: str) -> bool:
    file.seek(0)
    return hashlib.file_digest(file, "md5" if len(checksum) == 32 else "sha256").hexdigest() == checksum


def download(url: str, path: Path, checksum: str) -> None:
    """Fetch `url` to `path`, checked by its MD5 or SHA-256. A file that is there already is never overwritten."""
    if path.exists():
        with path.open("rb") as existing:
            if not _matches(existing, checksum):
                raise DownloadError(f"{path} differs from the published file. Move it away to download it again.")
        return
    try:
        with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response, whole_or_absent(path) as file:
            while (block := response.read(1 << 16)) and file.tell() <= LARGEST_BYTES:
                file.write(block)
            if not _matches(file, checksum):
                raise DownloadError(f"{url}: the checksum is wrong, so the file is damaged or not the expected one")
    except (OSError, http.client.HTTPException) as error:
        raise DownloadError(f"{url}: {error}") from error
