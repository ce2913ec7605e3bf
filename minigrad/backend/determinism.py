"""Whether the program has asked for repeatable results."""

_mode = _warn_only = False


def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    """Ask for the same bits on every run. That changes only the GPU, whose additions by index then go to the host.

    >>> minigrad.use_deterministic_algorithms(False)
    >>> minigrad.are_deterministic_algorithms_enabled()
    False
    """
    global _mode, _warn_only
    if not isinstance(mode, bool):
        raise TypeError(f"use_deterministic_algorithms: expected True or False, not {mode!r}")
    _mode, _warn_only = mode, warn_only


def are_deterministic_algorithms_enabled() -> bool:
    return _mode


def is_deterministic_algorithms_warn_only_enabled() -> bool:
    return _warn_only
