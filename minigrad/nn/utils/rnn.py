"""Batches of sequences that differ in length: padded to the longest, or packed with no padding."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from minigrad.backend import dtypes
from minigrad.core.functions.arguments import array_of
from minigrad.core.functions.creation import tensor
from minigrad.core.functions.joining import cat, stack
from minigrad.core.tensor import Tensor
from minigrad.core.variable import named
from minigrad.missing import module_getattr

__getattr__ = module_getattr(__name__)


class _Fields(NamedTuple):
    data: Tensor
    batch_sizes: Tensor
    sorted_indices: Tensor | None
    unsorted_indices: Tensor | None


class PackedSequence(_Fields):
    """Every sequence's element at time 0, then at time 1, and so on, the longest sequence's first.

    `batch_sizes` counts the elements at each time, and stays on the CPU. `sorted_indices` says which sequences of the
    original batch they belong to, unless that was already in order.

    >>> pack_sequence([minigrad.tensor([1, 2, 3]), minigrad.tensor([4])])[:2]
    (tensor([1, 4, 2, 3]), tensor([2, 1, 1]))
    """

    __slots__ = ()

    def __new__(
        cls, data: Tensor, batch_sizes: Any = None, sorted_indices: Any = None, unsorted_indices: Any = None
    ) -> Self:
        if batch_sizes is None:
            data, batch_sizes = data
        if not batch_sizes.is_cpu:
            raise ValueError("PackedSequence: batch_sizes must be on the CPU. Make one with pack_padded_sequence.")
        if unsorted_indices is None and sorted_indices is not None:
            unsorted_indices = sorted_indices.argsort()
        return super().__new__(cls, data, batch_sizes, sorted_indices, unsorted_indices)

    def to(self, *args: Any, **kwargs: Any) -> Self:
        data = self.data.to(*args, **kwargs)
        return type(self)(
            data, self.batch_sizes, *[None if each is None else each.to(data.device) for each in self[2:]]
        )

    def cpu(self) -> Self:
        return self.to("cpu")

    def cuda(self) -> Self:
        return self.to("cuda")

    def float(self) -> Self:
        return self.to(dtypes.float32)

    def double(self) -> Self:
        return self.to(dtypes.float64)

    @property
    def is_cuda(self) -> bool:
        return self.data.is_cuda


def pad_sequence(
    sequences: Iterable[Tensor], batch_first: bool = False, padding_value: float = 0.0, padding_side: str = "right"
) -> Tensor:
    """Stack sequences as (time, batch, ...), filling the shorter ones up.

    >>> pad_sequence([minigrad.tensor([1, 2]), minigrad.tensor([3])], batch_first=True)
    tensor([[1, 2],
            [3, 0]])
    """
    if padding_side not in ("left", "right"):
        raise RuntimeError(f"pad_sequence: padding_side must be 'left' or 'right', not {padding_side!r}")
    sequences = list(sequences)
    shapes = [array_of("pad_sequence", each).shape for each in sequences]
    if not shapes or not all(shapes) or len({shape[1:] for shape in shapes}) > 1:
        raise RuntimeError(f"pad_sequence: expected sequences that differ only in their first dimension, not {shapes}")
    filler = sequences[0].new_full(max(shapes), padding_value)
    order = 1 if padding_side == "right" else -1
    return stack([cat([each.to(filler.dtype), filler[len(each) :]][::order]) for each in sequences], 1 - batch_first)


def unpad_sequence(padded_sequences: Tensor, lengths: Any, batch_first: bool = False) -> list[Tensor]:
    """The reverse of `pad_sequence`."""
    sequences = padded_sequences.unbind(1 - batch_first)
    return [each[:length] for each, length in zip(sequences, _listed("unpad_sequence", lengths), strict=True)]


def _listed(name: str, lengths: Any) -> list[int]:
    if isinstance(lengths, Tensor) and (lengths.ndim != 1 or not lengths.is_cpu):
        raise RuntimeError(
            f"{name}: lengths must be a list or a 1-d tensor on the CPU, not shape {lengths._array.shape} on "
            f"{lengths.device}. Use lengths.cpu()."
        )
    return [int(length) for length in (lengths.tolist() if isinstance(lengths, Tensor) else lengths)]


def _places(sizes: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """For each packed element, its time and the rank of its sequence."""
    return np.repeat(np.arange(len(sizes)), sizes), np.concatenate([np.arange(size) for size in sizes])


def _exceeding(counts: Sequence[int]) -> list[int]:
    """How many of the counts exceed 0, 1, 2 and so on. That turns lengths into batch sizes, and back."""
    return np.bincount(counts)[:0:-1].cumsum()[::-1].tolist()


def pack_padded_sequence(
    input: Tensor, lengths: Any, batch_first: bool = False, enforce_sorted: bool = True
) -> PackedSequence:
    """Leave the padding out, so that a recurrent layer stops at the end of each sequence.

    >>> pack_padded_sequence(minigrad.tensor([[1, 2], [3, 0]]), [2, 1], batch_first=True).data
    tensor([1, 3, 2])
    """
    name = "pack_padded_sequence"
    shape, lengths = array_of(name, input).shape, _listed(name, lengths)
    if len(shape) < 2 or not lengths or len(lengths) != shape[1 - batch_first]:
        raise RuntimeError(
            f"{name}: expected a length for each sequence, but got {len(lengths)} for an input of shape {shape} with "
            f"batch_first={batch_first}"
        )
    if not 0 < min(lengths) <= max(lengths) <= shape[batch_first]:
        raise RuntimeError(
            f"{name}: lengths must be from 1 to {shape[batch_first]} for an input of shape {shape}, but run from "
            f"{min(lengths)} to {max(lengths)}"
        )
    if enforce_sorted and lengths != sorted(lengths, reverse=True):
        raise RuntimeError(f"{name}: lengths must be sorted in decreasing order. Pass enforce_sorted=False.")
    order, sizes = np.argsort(np.negative(lengths), kind="stable"), _exceeding(lengths)
    times, ranks = _places(sizes)
    data = named(input[(order[ranks], times) if batch_first else (times, order[ranks])], "PackPaddedSequenceBackward0")
    return PackedSequence(data, tensor(sizes), None if enforce_sorted else tensor(order, device=input.device))


def pad_packed_sequence(
    sequence: PackedSequence, batch_first: bool = False, padding_value: float = 0.0, total_length: int | None = None
) -> tuple[Tensor, Tensor]:
    """The reverse of `pack_padded_sequence`: the padded batch in its original order, and the lengths.

    >>> pad_packed_sequence(pack_sequence([minigrad.tensor([1, 2]), minigrad.tensor([3])]), batch_first=True)
    (tensor([[1, 2],
            [3, 0]]), tensor([2, 1]))
    """
    data, sizes = sequence.data, sequence.batch_sizes.tolist()
    length = len(sizes) if total_length is None else total_length
    if length < len(sizes):
        raise ValueError(f"pad_packed_sequence: total_length={length} is less than the longest sequence, {len(sizes)}")
    padded, lengths = data.new_full((length, sizes[0], *data.shape[1:]), padding_value), tensor(_exceeding(sizes))
    padded[_places(sizes)] = data
    padded, order = padded.transpose(0, 1) if batch_first else padded, sequence.unsorted_indices
    if order is None:
        return padded, lengths
    return padded.index_select(1 - batch_first, order), lengths[order.cpu()]


def pack_sequence(sequences: Sequence[Tensor], enforce_sorted: bool = True) -> PackedSequence:
    """Pack a list of sequences."""
    return pack_padded_sequence(pad_sequence(sequences), [len(each) for each in sequences], False, enforce_sorted)


def unpack_sequence(packed_sequences: PackedSequence) -> list[Tensor]:
    """The reverse of `pack_sequence`."""
    return unpad_sequence(*pad_packed_sequence(packed_sequences))
