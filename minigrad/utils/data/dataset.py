"""Data sets: things with a length that give a sample for each position."""

from __future__ import annotations

import bisect
import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np

from minigrad.core.functions.arguments import array_of
from minigrad.core.functions.random import Generator, randperm
from minigrad.core.tensor import Tensor
from minigrad.core.variable import wrap

Sample = TypeVar("Sample", covariant=True)
Gatherer: TypeAlias = Callable[[Any], Any]  # from an array of positions to their samples, already collated


class Dataset(Generic[Sample]):
    """Subclasses define `__len__` and `__getitem__`."""

    def __getitem__(self, index: Any) -> Sample:
        raise NotImplementedError(f"{type(self).__name__} must define __getitem__")

    def __add__(self, other: Dataset[Any]) -> ConcatDataset:
        return ConcatDataset([self, other])


class IterableDataset(Dataset[Sample]):
    """A stream of samples. Subclasses define `__iter__`."""

    def __iter__(self) -> Iterator[Sample]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__")


def gatherer_of(dataset: Any, whole: bool) -> Gatherer | None:
    """A way to fetch a batch with one indexing operation, if the data set has one: `whole`, or finished by users' code.

    It counts only while the samples come from minigrad's own methods, which a subclass or a patch may have replaced.
    """
    for method in filter(None, (getattr(type(dataset), name, None) for name in ("__getitem__", "__getitems__"))):
        if hasattr(method, "__wrapped__") or not str(getattr(method, "__module__", "")).startswith("minigrad."):
            return None
    if isinstance(dataset, Tensor):
        return lambda positions: rows_of(dataset, positions)
    return dataset._gatherer(whole) if hasattr(type(dataset), "_gatherer") else None


def rows_of(tensor: Tensor, positions: Any) -> Tensor:
    array = tensor._array
    if type(array) is np.ndarray and array.flags.c_contiguous and not tensor.requires_grad:
        return wrap(array.take(positions, 0))
    return tensor[positions]


class TensorDataset(Dataset[tuple[Tensor, ...]]):
    """Sample i is row i of each tensor.

    >>> TensorDataset(minigrad.eye(2), minigrad.tensor([7, 8]))[1]
    (tensor([0., 1.]), tensor(8))
    """

    def __init__(self, *tensors: Tensor) -> None:
        shapes = [array_of("TensorDataset", tensor).shape for tensor in tensors]
        if len({shape[:1] for shape in shapes}) > 1:
            raise AssertionError(
                f"TensorDataset: Size mismatch between tensors: the first dimensions of {shapes} differ"
            )
        self.tensors = tensors

    def __len__(self) -> int:
        return len(self.tensors[0])

    def __getitem__(self, index: Any) -> tuple[Tensor, ...]:
        return tuple([tensor[index] for tensor in self.tensors])

    def _gatherer(self, whole: bool) -> Gatherer:
        return lambda positions: [rows_of(tensor, positions) for tensor in self.tensors]


class Subset(Dataset[Any]):
    """The samples of a data set at the given positions."""

    def __init__(self, dataset: Any, indices: Sequence[int]) -> None:
        self.dataset, self.indices = dataset, indices

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, index: Any) -> Any:
        return self.dataset[[self.indices[i] for i in index] if isinstance(index, list) else self.indices[index]]

    def __getitems__(self, indices: list[int]) -> list[Any]:
        if type(self).__getitem__ is Subset.__getitem__ and hasattr(self.dataset, "__getitems__"):
            return self.dataset.__getitems__([self.indices[i] for i in indices])
        return [self[i] for i in indices]

    def _gatherer(self, whole: bool) -> Gatherer | None:
        inner = gatherer_of(self.dataset, whole)
        if inner is None:
            return None
        indices = np.asarray(self.indices.cpu() if isinstance(self.indices, Tensor) else self.indices)
        return (
            (lambda positions: inner(indices.take(positions)))
            if indices.ndim == 1 and indices.dtype.kind == "i"
            else None
        )


class ConcatDataset(Dataset[Any]):
    """Several data sets, one after another."""

    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets = list(datasets)
        self.cumulative_sizes = list(accumulate(map(len, self.datasets)))

    def __len__(self) -> int:
        return self.cumulative_sizes[-1]

    def __getitem__(self, index: int) -> Any:
        index = range(len(self))[index]
        which = bisect.bisect_right(self.cumulative_sizes, index)
        return self.datasets[which][index - self.cumulative_sizes[which] + len(self.datasets[which])]


def random_split(dataset: Any, lengths: Sequence[Any], generator: Generator | None = None) -> list[Subset]:
    """Shuffle a data set into parts of the given lengths, or of fractions that add up to 1.

    >>> [len(part) for part in random_split(range(10), [0.75, 0.25])]
    [8, 2]
    """
    total = len(dataset)
    if math.isclose(sum(lengths), 1) and sum(lengths) <= 1:
        if not all(0 <= fraction <= 1 for fraction in lengths):
            raise ValueError(f"random_split: the fractions {lengths} must be between 0 and 1")
        lengths = [math.floor(total * fraction) for fraction in lengths]
        for i in range(total - sum(lengths)):
            lengths[i % len(lengths)] += 1
        if 0 in lengths:
            warnings.warn(f"random_split: part {lengths.index(0)} is empty", stacklevel=2)
    if sum(lengths) != total:
        raise ValueError(
            f"random_split: Sum of input lengths {list(lengths)} does not equal the {total} of the dataset"
        )
    order = randperm(total, generator=generator).tolist()
    return [
        Subset(dataset, order[end - length : end]) for end, length in zip(accumulate(lengths), lengths, strict=True)
    ]
