"""PyTorch's printed form of a tensor."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad.backend import dtypes
from minigrad.backend.devices import device_of, vocabulary_of
from minigrad.backend.vocabulary import Array

_DEFAULT = {"precision": 4, "threshold": 1000, "edgeitems": 3, "linewidth": 80}
_PROFILES: dict[str, dict[str, Any]] = {
    "default": _DEFAULT,
    "short": {**_DEFAULT, "precision": 2, "edgeitems": 2},
    "full": {**_DEFAULT, "threshold": math.inf},
}
_options: dict[str, Any] = {**_DEFAULT, "sci_mode": None}
_INDENT = len("tensor(")


def set_printoptions(
    precision: int | None = None,
    threshold: float | None = None,
    edgeitems: int | None = None,
    linewidth: int | None = None,
    profile: str | None = None,
    sci_mode: bool | None = None,
) -> None:
    """Choose how tensors print. `profile` is "default", "short" or "full"."""
    if profile is not None:
        if profile not in _PROFILES:
            raise ValueError(f"set_printoptions: profile must be one of {list(_PROFILES)}, not {profile!r}")
        _options.update(_PROFILES[profile])
    given = {"precision": precision, "threshold": threshold, "edgeitems": edgeitems, "linewidth": linewidth}
    _options.update({name: value for name, value in given.items() if value is not None}, sci_mode=sci_mode)


def _notation(values: Array) -> tuple[Callable[[Any], str], int]:
    """One way to write all these numbers, and the width of a column of them."""
    if values.dtype.kind != "f":
        return str, max(len(str(value)) for value in values.ravel().tolist())
    ordinary = values[np.isfinite(values) & (values != 0)].astype(np.float64)
    whole = bool((ordinary == np.ceil(ordinary)).all())
    scientific = False
    if ordinary.size:
        smallest, largest = float(np.abs(ordinary).min()), float(np.abs(ordinary).max())
        scientific = largest / smallest > 1000 or largest > 1e8 or smallest < 1e-4
        scientific = scientific if _options["sci_mode"] is None else _options["sci_mode"]
    spec = f".{_options['precision']}e" if scientific else "#.0f" if whole else f".{_options['precision']}f"
    return (lambda value: format(value, spec)), max((len(format(value, spec)) for value in ordinary), default=1)


def _body(array: Array) -> str:
    edge = _options["edgeitems"]
    cut = [array.size > _options["threshold"] and length > 2 * edge for length in array.shape]
    for axis in np.flatnonzero(cut):
        ends = np.r_[:edge, array.shape[axis] - edge : array.shape[axis]]
        array = array[(slice(None),) * axis + (vocabulary_of(array).from_numpy(ends),)]
    shown = vocabulary_of(array).to_numpy(array)
    write, width = _notation(shown) if shown.size else (str, 1)

    def nested(rows: Any, axis: int) -> str:
        if axis == shown.ndim:
            return write(rows).rjust(width)
        is_last, margin = axis == shown.ndim - 1, " " * (_INDENT + axis + 1)
        items = [nested(row, axis + 1) for row in rows]
        if cut[axis]:
            items.insert(edge, " ..." if is_last and edge else "...")
        if is_last:
            per_line = max(1, (_options["linewidth"] - _INDENT - axis) // (width + 2))
            items = [", ".join(items[start : start + per_line]) for start in range(0, len(items), per_line)]
        return "[" + ("," + "\n" * max(1, shown.ndim - axis - 1) + margin).join(items) + "]"

    return nested(shown.tolist(), 0)


def text_of(array: Array, autograd_note: str | None) -> str:
    """`tensor(values, notes)`, where the notes tell whatever the values do not."""
    notes = []
    if device_of(array).type != "cpu":
        notes.append(f"device='{device_of(array)}'")
    if array.size == 0 and array.ndim != 1:
        notes.append(f"size={array.shape}")
    dtype = dtypes.FROM_NUMPY[array.dtype]
    if dtype is not dtypes.get_default_dtype() and not (array.size and dtype in (dtypes.int64, dtypes.bool)):
        notes.append(f"dtype={dtype}")
    if autograd_note:
        notes.append(autograd_note)

    text = "tensor(" + (_body(array) if array.size else "[]")
    used = len(text) - text.rfind("\n") + 1
    for note in notes:
        if used + len(note) + 2 > _options["linewidth"]:
            text, used = f"{text},\n{' ' * _INDENT}{note}", _INDENT + len(note)
        else:
            text, used = f"{text}, {note}", used + len(note) + 2
    return text + ")"
