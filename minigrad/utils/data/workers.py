"""Loading batches in other processes. Batches go to the workers in turn, and each worker has its own seed."""

import random
import sys
from collections import deque
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from minigrad.core.functions.random import manual_seed


class WorkerInfo(NamedTuple):
    id: int
    num_workers: int
    seed: int
    dataset: Any


_this_worker: dict[str, Any] = {}


def get_worker_info() -> WorkerInfo | None:
    """Inside a worker, which one it is; in the main process, None."""
    return _this_worker.get("info")


def _start(info: WorkerInfo, loader: Any) -> None:
    _this_worker.update(info=info, loader=loader)
    manual_seed(info.seed)
    random.seed(info.seed)
    high, low = divmod(info.seed - info.id, 1 << 32)
    np.random.seed(np.random.SeedSequence([info.id, low, high, 0]).generate_state(4))
    if loader.worker_init_fn is not None:
        loader.worker_init_fn(info.id)


def _fetch(positions: Any) -> list[Any]:
    return [_this_worker["loader"]._fetch(positions)]


def _continue_stream(restart: bool) -> list[Any]:
    """The next batch of this worker's copy of an IterableDataset, or none once that has ended."""
    if restart:
        _this_worker["stream"] = _this_worker["loader"]._stream()
    for batch in _this_worker["stream"]:
        return [batch]
    return []


class Workers:
    """The processes of one loader. They end when this object is dropped."""

    def __init__(self, loader: Any, seed: int) -> None:
        context = loader.multiprocessing_context or ("fork" if sys.platform == "linux" else "spawn")
        if isinstance(context, str):
            context = import_module("multiprocessing").get_context(context)  # slow to import, and seldom needed
        executor = import_module("concurrent.futures").ProcessPoolExecutor
        infos = [WorkerInfo(i, loader.num_workers, seed + i, loader.dataset) for i in range(loader.num_workers)]
        self.pools = [executor(1, context, _start, (info, loader)) for info in infos]
        self.ahead, self.timeout = loader.prefetch_factor or 2, loader.timeout or None

    def map(self, order: Iterator[Any]) -> Iterator[Any]:
        """The batch for each list of positions."""
        end = object()

        def submit(pool: Any, is_first: bool) -> Any:
            positions = next(order, end)
            return None if positions is end else pool.submit(_fetch, positions)

        return self._in_turn(submit)

    def streams(self) -> Iterator[Any]:
        return self._in_turn(lambda pool, is_first: pool.submit(_continue_stream, is_first))

    def _in_turn(self, submit: Callable[[Any, bool], Any]) -> Iterator[Any]:
        pending = deque((pool, submit(pool, lap == 0)) for lap in range(self.ahead) for pool in self.pools)
        while pending:
            pool, future = pending.popleft()
            if (
                future is not None
                and future not in import_module("concurrent.futures").wait([future], self.timeout).done
            ):
                raise RuntimeError(f"DataLoader timed out after {self.timeout} seconds")
            for batch in future.result() if future else ():
                pending.append((pool, submit(pool, False)))
                yield batch
