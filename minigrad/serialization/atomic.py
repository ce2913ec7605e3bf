"""Replacing a file in one step, so that a kill or a full disk leaves the old one whole."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

_OPEN_FILES = "/proc/self/fd"


def _nameless(folder: str) -> IO[bytes] | None:
    """On Linux, a file that vanishes with its process unless it has been given a name."""
    if hasattr(os, "O_TMPFILE") and os.path.isdir(_OPEN_FILES):
        with suppress(OSError):  # not every file system has them
            return open(os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666), "wb")
    return None


def _inherit(file: IO[bytes], old: os.stat_result) -> None:
    if os.name == "posix":
        with suppress(OSError):  # only root may give a file away
            os.fchown(file.fileno(), old.st_uid if os.geteuid() == 0 else -1, old.st_gid)
        with suppress(OSError):  # a file system may have no permissions
            os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))


@contextmanager
def replacing(path: str) -> Iterator[IO[bytes]]:
    """A file that takes the place and the permissions of `path`, or of what it links to, if the block succeeds."""
    old = os.stat(path) if os.path.exists(path) else None
    if old and not stat.S_ISREG(old.st_mode):  # a pipe or a device must stay what it is
        with open(path, "wb") as stream:
            yield stream
        return
    target = os.path.realpath(path)
    folder = os.path.dirname(target)
    if not os.path.isdir(folder):
        raise FileNotFoundError(errno.ENOENT, "save: the parent directory does not exist. Create it first", folder)
    for needed in (target, folder) if old else (folder,):
        if not os.access(needed, os.W_OK):
            raise PermissionError(errno.EACCES, "save: no permission to write", needed)

    temporary, nameless = os.path.join(folder, f".minigrad-{os.urandom(8).hex()}.tmp"), _nameless(folder)
    try:
        with nameless or open(temporary, "xb") as file:
            if old:
                _inherit(file, old)
            yield file
            file.flush()
            os.fsync(file.fileno())  # or a power cut could leave the new name on an empty file
            if nameless:  # without a `src_dir_fd`, which an absolute path ignores, Python would link the symlink itself
                os.link(f"{_OPEN_FILES}/{file.fileno()}", temporary, src_dir_fd=file.fileno())
        os.replace(temporary, target)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(temporary)
