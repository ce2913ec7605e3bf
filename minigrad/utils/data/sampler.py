"""Samplers: the order in which a loader visits a data set. The random ones draw what PyTorch's draw."""

import threading
from collections.abc import Iterable, Iterator, Sequence, Sized
from itertools import islice
from typing import Any, Generic, TypeVar

from minigrad.core.functions.creation import as_tensor
from minigrad.core.functions.random import Generator, default_generator

Position = TypeVar("Position", covariant=True)
_scratch = threading.local()


def draw_seed(generator: Generator | None) -> int:
    return int((generator or default_generator).integers(1, 0, 1 << 63, wide=True)[0])


def _require_positive(name: str, value: Any) -> None:
    if not isinstance(value, int) or isinstance(value, bool) or value <= 0:
        raise ValueError(f"{name} should be a positive integer value, but got {name}={value}")


class Sampler(Generic[Position]):
    """Subclasses define `__iter__`, and `__len__` if they can."""

    def __iter__(self) -> Iterator[Position]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__")


class SequentialSampler(Sampler[int]):
    """Every position, in order."""

    def __init__(self, data_source: Sized) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler[int]):
    """Positions in a new random order on each pass."""

    def __init__(
        self,
        data_source: Sized,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Generator | None = None,
    ) -> None:
        self.data_source, self.replacement, self._num_samples, self.generator = (
            data_source,
            replacement,
            num_samples,
            generator,
        )
        _require_positive("num_samples", self.num_samples)

    @property
    def num_samples(self) -> int:
        return len(self.data_source) if self._num_samples is None else self._num_samples

    def __len__(self) -> int:
        return self.num_samples

    def _runs(self, stream: Generator) -> Iterator[list[int]]:
        n = len(self.data_source)
        runs, rest = divmod(self.num_samples, 32 if self.replacement else n)
        # The last draw is made even if none of it is used, since the user's generator must move on as in PyTorch.
        for length in [32 if self.replacement else n] * runs + ([rest] if rest or self.generator else []):
            yield (
                stream.integers(length, 0, n, n >= 1 << 28) if self.replacement else stream.permutation(n)[:length]
            ).tolist()

    def __iter__(self) -> Iterator[int]:
        if self.generator:
            runs: Iterable[list[int]] = self._runs(self.generator)
        else:
            if not hasattr(_scratch, "generator"):  # making one costs as much as several training steps
                _scratch.generator = Generator()
            runs = list(self._runs(_scratch.generator.manual_seed(draw_seed(None))))
        for run in runs:
            yield from run


class SubsetRandomSampler(Sampler[int]):
    """The given positions, in a new random order on each pass."""

    def __init__(self, indices: Sequence[int], generator: Generator | None = None) -> None:
        self.indices, self.generator = indices, generator

    def __iter__(self) -> Iterator[int]:
        for i in (self.generator or default_generator).permutation(len(self)).tolist():
            yield self.indices[i]

    def __len__(self) -> int:
        return len(self.indices)


class WeightedRandomSampler(Sampler[int]):
    """Positions drawn in proportion to their weights."""

    def __init__(
        self, weights: Any, num_samples: int, replacement: bool = True, generator: Generator | None = None
    ) -> None:
        _require_positive("num_samples", num_samples)
        self.weights = as_tensor(weights, dtype=float, device="cpu")
        if self.weights.ndim != 1:
            raise ValueError(f"weights should be a 1d sequence, but have shape {tuple(self.weights.shape)}")
        self.num_samples, self.replacement, self.generator = num_samples, replacement, generator

    def __iter__(self) -> Iterator[int]:
        yield from self.weights.multinomial(self.num_samples, self.replacement, generator=self.generator).tolist()

    def __len__(self) -> int:
        return self.num_samples


class BatchSampler(Sampler[list[Any]]):
    """Another sampler's positions, in lists of `batch_size`.

    >>> list(BatchSampler(range(5), 2, drop_last=False))
    [[0, 1], [2, 3], [4]]
    """

    def __init__(self, sampler: Any, batch_size: int, drop_last: bool) -> None:
        _require_positive("batch_size", batch_size)
        self.sampler, self.batch_size, self.drop_last = sampler, batch_size, drop_last

    def __iter__(self) -> Iterator[list[Any]]:
        positions = iter(self.sampler)
        while (batch := list(islice(positions, self.batch_size))) and not (
            self.drop_last and len(batch) < self.batch_size
        ):
            yield batch

    def __len__(self) -> int:
        return (len(self.sampler) + (0 if self.drop_last else self.batch_size - 1)) // self.batch_size
