"""From a list of samples to one batch."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from minigrad.core.functions.creation import as_tensor, from_numpy, tensor
from minigrad.core.functions.joining import stack
from minigrad.core.tensor import Tensor


def _rebuilt(sample: Any, parts: list[Any]) -> Any:
    """Parts in a container like the sample's. A plain tuple becomes a list, as in PyTorch."""
    if isinstance(sample, Mapping):
        return dict(zip(sample, parts, strict=True))
    return type(sample)(*parts) if hasattr(sample, "_fields") else parts


def default_collate(batch: Sequence[Any]) -> Any:
    """Stack tensors, arrays and numbers along a new first dimension, inside whatever tuples and dicts hold them.

    >>> default_collate([(minigrad.zeros(2), 0), (minigrad.ones(2), 1)])
    [tensor([[0., 0.],
            [1., 1.]]), tensor([0, 1])]
    """
    first = batch[0]
    if isinstance(first, Tensor):
        return stack(list(batch))
    if isinstance(first, str | bytes):
        return batch
    if isinstance(first, np.ndarray | np.generic):
        try:
            return from_numpy(np.array(batch))
        except ValueError:
            return stack([tensor(sample) for sample in batch])  # raises, naming the shapes that differ
    if isinstance(first, float):
        return tensor(batch, dtype=float)
    if isinstance(first, int):
        return tensor(batch)
    if isinstance(first, Mapping):
        return _rebuilt(first, [default_collate([sample[key] for sample in batch]) for key in first])
    if isinstance(first, Sequence):
        if len(set(map(len, batch))) > 1:
            raise RuntimeError("each element in list of batch should be of equal size. Pad them, or pass a collate_fn.")
        return _rebuilt(first, [default_collate(column) for column in zip(*batch, strict=True)])
    raise TypeError(
        f"default_collate: batch must contain tensors, numpy arrays, numbers, dicts or lists; found {type(first)}. "
        "For images, pass transform=ToTensor() to the data set."
    )


def default_convert(sample: Any) -> Any:
    """Turn the arrays in a single sample into tensors."""
    if isinstance(sample, np.ndarray | np.generic):
        return as_tensor(sample) if sample.dtype.kind in "biuf" else sample
    if isinstance(sample, Mapping | list | tuple):
        return _rebuilt(sample, list(map(default_convert, sample.values() if isinstance(sample, Mapping) else sample)))
    return sample
