"""Where arrays live, and which vocabulary speaks for each place."""

from __future__ import annotations

from typing import Any

import numpy as np

from minigrad.backend import gpu
from minigrad.backend.cpu import CPU
from minigrad.backend.vocabulary import Array, Vocabulary


class device:
    """A place for tensors: "cpu" is NumPy and "cuda" is CuPy.

    >>> minigrad.device("cuda:0")
    device(type='cuda', index=0)
    """

    def __init__(self, type: str | int | device, index: int | None = None) -> None:
        text = f"cuda:{type}" if isinstance(type, int) else str(type)
        self.type, colon, number = text.partition(":")
        if self.type not in ("cpu", "cuda") or (colon and (not number.isdecimal() or index is not None)):
            raise RuntimeError(f"device: minigrad runs on 'cpu' and 'cuda' (or 'cuda:0'), not on {type!r}")
        self.index = int(number) if colon else index

    def __str__(self) -> str:
        return self.type if self.index is None else f"{self.type}:{self.index}"

    def __repr__(self) -> str:
        return f"device(type={self.type!r}" + (")" if self.index is None else f", index={self.index})")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, device) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))


class _ByArrayType(dict[type, Vocabulary]):
    def __missing__(self, array_type: type) -> Vocabulary:
        self[array_type] = CPU if issubclass(array_type, np.ndarray | np.generic) else gpu.vocabulary()
        return self[array_type]


VOCABULARIES = _ByArrayType()
_DEVICES = {"cpu": device("cpu"), "cuda": device("cuda", 0)}


def vocabulary_of(array: Array) -> Vocabulary:
    return VOCABULARIES[type(array)]


def device_of(array: Array) -> device:
    return _DEVICES[vocabulary_of(array).device_type]


def vocabulary_for(spec: Any) -> Vocabulary:
    """Read a `device=` argument."""
    if spec is None:
        return CPU
    place = spec if isinstance(spec, device) else device(spec)
    if place.type == "cpu":
        return CPU
    xp = gpu.vocabulary()
    if place.index:
        raise RuntimeError(f"device '{place}': minigrad uses one GPU, cuda:0. Choose it with CUDA_VISIBLE_DEVICES")
    return xp
