"""The loader: a data set, in batches."""

import copy
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import Any, Generic

import numpy as np

from minigrad.core.functions.random import Generator
from minigrad.utils.data.collate import default_collate, default_convert
from minigrad.utils.data.dataset import Gatherer, IterableDataset, Sample, gatherer_of
from minigrad.utils.data.sampler import BatchSampler, RandomSampler, SequentialSampler, draw_seed
from minigrad.utils.data.workers import Workers


class DataLoader(Generic[Sample]):
    """Iterates over a data set in batches.

    Array-backed data is gathered by one indexing operation in this process, which no number of workers would beat;
    `num_workers` applies to all other data. `pin_memory` asks only for quicker copies to a GPU, and is accepted.

    >>> list(DataLoader(range(5), batch_size=3))
    [tensor([0, 1, 2]), tensor([3, 4])]
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Any = None,
        batch_sampler: Any = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], Any] | None = None,
        multiprocessing_context: Any = None,
        generator: Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
    ) -> None:
        is_stream, has_order = isinstance(dataset, IterableDataset), shuffle or sampler is not None
        for is_wrong, complaint in (
            (num_workers < 0 or timeout < 0, "num_workers and timeout should be non-negative"),
            (
                not num_workers and (prefetch_factor or persistent_workers),
                "prefetch_factor and persistent_workers need num_workers > 0",
            ),
            (shuffle and sampler is not None, "sampler option is mutually exclusive with shuffle"),
            (
                is_stream and (has_order or batch_sampler is not None),
                "an IterableDataset takes no shuffle, sampler or batch_sampler",
            ),
            (
                batch_sampler is not None and (batch_size != 1 or has_order or drop_last),
                "batch_sampler option is mutually exclusive with batch_size, shuffle, sampler, and drop_last",
            ),
            (batch_size is None and drop_last, "batch_size=None is mutually exclusive with drop_last"),
        ):
            if is_wrong:
                raise ValueError(f"DataLoader: {complaint}")
        if sampler is None:
            sampler = (
                dataset
                if is_stream
                else RandomSampler(dataset, generator=generator)
                if shuffle
                else SequentialSampler(dataset)
            )
        if batch_sampler is not None:
            batch_size = None
        elif batch_size is not None:
            batch_sampler = BatchSampler(sampler, batch_size, drop_last)
        self.dataset, self.sampler, self.batch_sampler = dataset, sampler, batch_sampler
        self.batch_size, self.drop_last, self.generator, self.pin_memory = batch_size, drop_last, generator, pin_memory
        self.collate_fn = collate_fn or (default_convert if batch_sampler is None else default_collate)
        self.num_workers, self.worker_init_fn, self.timeout = num_workers, worker_init_fn, timeout
        self.multiprocessing_context, self.prefetch_factor = multiprocessing_context, prefetch_factor
        self.persistent_workers = persistent_workers
        self._seed: int | None = None
        self._workers: Workers | None = None

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("dataset", "sampler", "batch_sampler", "batch_size", "drop_last") and name in self.__dict__:
            raise ValueError(f"{name} attribute should not be set after DataLoader is initialized. Make a new loader.")
        super().__setattr__(name, value)

    def _order(self) -> Any:
        return self.sampler if self.batch_sampler is None else self.batch_sampler

    def __len__(self) -> int:
        return len(self._order())

    def __iter__(self) -> Iterator[Any]:
        is_stream = isinstance(self.dataset, IterableDataset)
        order = iter(() if is_stream else self._order())
        if self._seed is None or not self.persistent_workers:
            self._seed = draw_seed(self.generator)  # PyTorch draws the workers' seed even when there are none
        is_plain = self.collate_fn is default_collate and self.batch_sampler is not None and not self.worker_init_fn
        if self.num_workers:  # as in PyTorch, workers are given their first batches now, which draws the shuffle
            order = chain(list(islice(order, self.num_workers * (self.prefetch_factor or 2))), order)
        gather = gatherer_of(self.dataset, whole=self.num_workers > 0) if is_plain and not is_stream else None
        if gather:
            return _Batches((self._gather(gather, positions) for positions in order), self)
        if not self.num_workers:
            return _Batches(self._stream() if is_stream else map(self._fetch, order), self)
        workers = self._workers or Workers(copy.copy(self), self._seed)
        self._workers = workers if self.persistent_workers else None
        return _Batches(workers.streams() if is_stream else workers.map(order), self)

    def _gather(self, gather: Gatherer, positions: Any) -> Any:
        index = np.array(positions)
        return gather(index) if index.ndim == 1 and index.dtype.kind == "i" else self._fetch(positions)

    def _fetch(self, positions: Any) -> Any:
        dataset = self.dataset
        if self.batch_sampler is None:
            return self.collate_fn(dataset[positions])
        together = getattr(dataset, "__getitems__", None)
        return self.collate_fn(together(positions) if together else [dataset[position] for position in positions])

    def _stream(self) -> Iterator[Any]:
        return map(self.collate_fn, self._order())


class _Batches:
    """One pass over a loader."""

    def __init__(self, batches: Iterator[Any], loader: DataLoader[Any]) -> None:
        self.batches, self.loader = batches, loader

    def __iter__(self) -> Iterator[Any]:
        return self.batches

    def __next__(self) -> Any:
        return next(self.batches)

    def __len__(self) -> int:
        return len(self.loader)
