"""Looking up a vector for each id."""

import math

from minigrad.backend import dtypes
from minigrad.backend.devices import vocabulary_of
from minigrad.core.functions.arguments import array_of
from minigrad.core.functions.creation import arange
from minigrad.core.functions.promotion import cast
from minigrad.core.grad_mode import no_grad
from minigrad.core.tensor import Tensor
from minigrad.core.variable import apply, named
from minigrad.missing import lacks
from minigrad.ops import lookup


def _ids(name: str, input: Tensor, weight: Tensor) -> Tensor:
    ids, shape = array_of(name, input), array_of(name, weight).shape
    if len(shape) != 2:
        raise RuntimeError(f"{name}: 'weight' must be 2-D, with a row for each id, not shape {shape}")
    if ids.dtype.name not in ("int64", "int32"):
        raise RuntimeError(f"{name}: expected ids of type Long or Int, not {input.dtype}. Convert them with long().")
    if not vocabulary_of(ids).within(ids, 0, shape[0] - 1):
        raise IndexError(
            f"{name}: index out of range: got id {int(ids.min() if ids.min() < 0 else ids.max())}, but a table of "
            f"shape {shape} has ids from 0 to {shape[0] - 1}. num_embeddings must count every token, special ones "
            "included; a table of positions needs a row for each place in the longest sequence."
        )
    return cast(input, dtypes.int64)


def padding_row(name: str, padding_idx: int | None, rows: int) -> int | None:
    """`padding_idx`, counted from the front."""
    if padding_idx is not None and not -rows <= padding_idx < rows:
        raise AssertionError(f"{name}: Padding_idx must be within num_embeddings, {rows}, but is {padding_idx}")
    return None if padding_idx is None else padding_idx % rows


def refuse_sparse(name: str, sparse: bool) -> None:
    if sparse:
        raise NotImplementedError(f"{lacks(f'{name}(sparse=True)')}. Leave it out: the gradient has the same values.")


def _totals(values: Tensor, places: Tensor, count: int) -> Tensor:
    """For each of `count` places, the sum of the values that name it."""
    return values.new_zeros(count, *values.shape[1:]).index_add(0, places, values)


def embedding(
    input: Tensor, weight: Tensor, padding_idx: int | None = None, max_norm: float | None = None,
    norm_type: float = 2.0, scale_grad_by_freq: bool = False, sparse: bool = False,
) -> Tensor:  # fmt: skip
    """weight[input]. The row `padding_idx` gets no gradient. Rows longer than `max_norm` are first shrunk, in place.

    >>> embedding(minigrad.tensor([2, 0]), minigrad.eye(3))
    tensor([[0., 0., 1.],
            [1., 0., 0.]])
    """
    refuse_sparse("embedding", sparse)
    ids = _ids("embedding", input, weight)
    padding = padding_row("embedding", padding_idx, len(weight))
    if max_norm is not None:
        with no_grad():
            used = ids.reshape(-1)
            rows = weight[used]
            norms = rows.norm(norm_type, 1, True)
            weight[used] = rows * (max_norm / (norms + 1e-7)).where(norms > max_norm, 1)
    shares = None if padding is None else (ids != padding).unsqueeze(-1).to(weight.dtype)
    if scale_grad_by_freq:
        used = ids.reshape(-1)
        counts = _totals(used.new_ones(len(used)), used, len(weight))[used].reshape(*ids.shape, 1).to(weight.dtype)
        shares = 1 / counts if shares is None else shares / counts
    return named(apply(lookup.embedding, weight, ids, shares), "EmbeddingBackward0")


def _bags(input: Tensor, offsets: Tensor | None, include_last_offset: bool) -> tuple[Tensor, Tensor]:
    """Where each bag starts among the flattened ids, and the bag of each id."""
    shape, name = input._array.shape, "embedding_bag"
    if len(shape) == 2 and offsets is None:
        numbers = arange(shape[0], device=input.device)
        return numbers * shape[1], numbers.unsqueeze(1).expand(shape).reshape(-1)
    if len(shape) != 1 or offsets is None or array_of(name, offsets).ndim != 1:
        raise ValueError(
            f"{name}: expected a matrix of ids with a bag in each row, or a vector of ids with a vector of offsets, "
            f"but got shape {shape} {'without' if offsets is None else 'with'} offsets"
        )
    starts, xp = offsets[:-1] if include_last_offset else offsets, vocabulary_of(offsets._array)
    is_in_order = xp.within(offsets[:1]._array, 0, 0) and xp.within((offsets[1:] - offsets[:-1])._array, 0, shape[0])
    if not (is_in_order and xp.within(offsets[-1:]._array, shape[0] * include_last_offset, shape[0])):
        raise RuntimeError(
            f"{name}: offsets must start at 0 and rise to {'' if include_last_offset else 'at most '}{shape[0]}, "
            f"the number of ids, but are {offsets.tolist()}"
        )
    return starts, _totals(starts.new_ones(len(starts)), starts, shape[0] + 1)[:-1].cumsum(0) - 1


def embedding_bag(
    input: Tensor, weight: Tensor, offsets: Tensor | None = None, max_norm: float | None = None, norm_type: float = 2,
    scale_grad_by_freq: bool = False, mode: str = "mean", sparse: bool = False,
    per_sample_weights: Tensor | None = None, include_last_offset: bool = False, padding_idx: int | None = None,
) -> Tensor:  # fmt: skip
    """The "sum", "mean" or "max" of the embeddings in each bag: a row of ids, or those from one offset to the next.

    >>> embedding_bag(minigrad.tensor([0, 1, 1]), minigrad.eye(2), minigrad.tensor([0, 2]))
    tensor([[0.5000, 0.5000],
            [0.0000, 1.0000]])
    """
    name = "embedding_bag"
    refuse_sparse(name, sparse)
    if scale_grad_by_freq:
        raise NotImplementedError(lacks("embedding_bag(scale_grad_by_freq=True)"))
    if mode not in ("sum", "mean", "max"):
        raise ValueError(f"{name}: mode has to be one of sum, mean or max, not {mode!r}")
    ids = _ids(name, input, weight).reshape(-1)
    starts, bags = _bags(input, offsets, include_last_offset)
    padding = padding_row(name, padding_idx, len(weight))
    rows, counted = embedding(ids, weight, None, max_norm, norm_type), ids != (-1 if padding is None else padding)
    if per_sample_weights is not None:
        if mode != "sum" or array_of(name, per_sample_weights).shape != input._array.shape:
            raise ValueError(f"{name}: per_sample_weights need mode='sum', and the ids' shape, {input._array.shape}")
        rows = rows * per_sample_weights.reshape(-1, 1)
    sizes = _totals(counted.long(), bags, len(starts)).unsqueeze(1)
    if padding is not None:
        rows = rows.where(counted.unsqueeze(1), -math.inf if mode == "max" else 0)
    if mode == "max" and len(ids):
        order = rows.argsort(0, descending=True)
        order = order.gather(0, bags[order].argsort(0))  # bag after bag, each with its largest first
        result = rows.gather(0, order[starts.clamp(max=len(ids) - 1)]).where(sizes > 0, 0)
    else:
        result = _totals(rows, bags, len(starts))
        result = result / sizes.clamp(min=1) if mode == "mean" else result
    return named(result, "EmbeddingBagBackward0")
