"""Why a file does not load."""

from collections.abc import Iterator
from contextlib import contextmanager
from pickle import UnpicklingError


class CheckpointError(RuntimeError, UnpicklingError):
    """PyTorch raises RuntimeError for a damaged file and UnpicklingError for a refused one; this is both."""


def damaged(problem: str) -> CheckpointError:
    return CheckpointError(f"load: the file is truncated or corrupt: {problem}. Copy, download or save it again.")


def unsupported(kind: str) -> CheckpointError:
    return CheckpointError(
        f"load: the file holds a {kind} tensor, which minigrad does not implement. In PyTorch, convert it to an "
        "ordinary tensor, for example with float(), and save it again."
    )


@contextmanager
def parsing(what: str) -> Iterator[None]:
    """Parsers answer bad bytes with errors of nearly every type. Inside this block they all become one."""
    try:
        yield
    except (CheckpointError, MemoryError):
        raise
    except Exception as error:
        raise damaged(f"{what} cannot be read ({type(error).__name__}: {str(error)[:200]})") from error
