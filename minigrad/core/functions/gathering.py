"""Functions that choose elements by position. All are indexing, with a key that they build."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from minigrad.backend import dtypes
from minigrad.backend.cpu import CPU
from minigrad.backend.devices import vocabulary_of
from minigrad.core.functions.arguments import array_of, axis_of, numpy_names
from minigrad.core.functions.joining import broadcast_tensors, stack
from minigrad.core.functions.promotion import cast, operand, require_same_dtype
from minigrad.core.variable import Variable, apply, named, taken_out, wrap
from minigrad.ops import indexing, shapes

if TYPE_CHECKING:
    from minigrad.core.tensor import Tensor


def along(axis: int, index: Tensor) -> list[Any]:
    """The key that takes `index` along one axis, and each element's own position along the others."""
    shape, xp = index._array.shape, vocabulary_of(index._array)
    return [
        index if i == axis else xp.arange(length).reshape((1,) * i + (length,) + (1,) * (len(shape) - i - 1))
        for i, length in enumerate(shape)
    ]


def _check_index(name: str, index: Tensor, length: int, error: type[Exception] = RuntimeError) -> None:
    array = array_of(name, index)
    if array.dtype.name not in ("int64", "int32"):
        raise RuntimeError(f"{name}: expected an int64 index, not {index.dtype}. Convert it with long().")
    if not vocabulary_of(array).within(array, 0, length - 1):
        worst = int(array.min()) if array.min() < 0 else int(array.max())
        raise error(f"{name}: index {worst} is out of bounds for a dimension with size {length}")


def _key(name: str, input: Tensor, dim: int, index: Tensor) -> list[Any]:
    shape, reach = input._array.shape, index._array.shape
    axis = axis_of(name, dim, shape)
    if len(reach) != len(shape) or any(reach[i] > shape[i] for i in range(len(shape)) if i != axis):
        raise RuntimeError(
            f"{name}: an index of shape {reach} does not fit an input of shape {shape}. It needs as many dimensions "
            f"(see unsqueeze), and no greater length except along dimension {axis}."
        )
    _check_index(name, index, shape[axis])
    return along(axis, index)


def _at_least_1d(name: str, tensor: Tensor) -> Tensor:
    return tensor if array_of(name, tensor).ndim else tensor.reshape(1)


@numpy_names
def gather(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """For dim=1, result[i, j] = input[i, index[i, j]].

    >>> minigrad.tensor([[1, 2], [3, 4]]).gather(1, minigrad.tensor([[1], [0]]))
    tensor([[2],
            [3]])
    """
    source = _at_least_1d("gather", input)
    result = apply(indexing.index, source, *_key("gather", source, dim, _at_least_1d("gather", index)))
    return named(result if index._array.ndim else result.reshape(()), "GatherBackward0")


def _from_the_front(name: str, index: Tensor, length: int) -> Tensor:
    array_of(name, index)
    return (index + length).where((index < 0) & (index >= -length), index)


@numpy_names
def take_along_dim(input: Tensor, indices: Tensor, dim: int | None = None) -> Tensor:
    """`gather`, with the other dimensions broadcast. With no `dim`, both tensors are flattened.

    >>> x = minigrad.tensor([[30, 10, 20]])
    >>> x.take_along_dim(x.argsort(1), 1)
    tensor([[10, 20, 30]])
    """
    shape, reach = array_of("take_along_dim", input).shape, array_of("take_along_dim", indices).shape
    if dim is None:
        return take_along_dim(input.reshape(-1), indices.reshape(-1), 0)
    axis = axis_of("take_along_dim", dim, shape)
    pairs = [(-1, -1) if i == axis else pair for i, pair in enumerate(zip(shape, reach, strict=False))]
    if len(shape) != len(reach) or any(m != n and 1 not in (m, n) for m, n in pairs):
        raise RuntimeError(f"take_along_dim: shapes {shape} and {reach} must broadcast, except in dimension {axis}")
    common = [n if m == 1 else m for m, n in pairs]
    indices = _from_the_front("take_along_dim", indices, shape[axis] if shape else 1)
    return gather(input.expand(common), axis, indices.expand(common))


def _scattered(name: str, input: Tensor, dim: int, index: Tensor, src: Any) -> tuple[Tensor, Any, list[Any]]:
    target, index = _at_least_1d(name, input), _at_least_1d(name, index)
    key = _key(name, target, dim, index)
    if not isinstance(src, Variable):
        return target, operand(name, src), key
    source, reach = _at_least_1d(name, src), index._array.shape  # type: ignore[arg-type]
    require_same_dtype(name, input, source)
    if source.ndim != len(reach) or any(n > length for n, length in zip(reach, source.shape, strict=True)):
        raise RuntimeError(f"{name}: an index of shape {reach} must not exceed src, of shape {source._array.shape}")
    return target, source[tuple(map(slice, reach))], key


@numpy_names
def scatter(input: Tensor, dim: int, index: Tensor, src: Any = None, *, value: Any = None) -> Tensor:
    """The reverse of `gather`: a copy of the input in which, for dim=1, result[i, index[i, j]] = src[i, j].

    >>> minigrad.zeros(1, 3).scatter(1, minigrad.tensor([[2]]), 1.0)
    tensor([[0., 0., 1.]])
    """
    target, source, key = _scattered("scatter", input, dim, index, value if src is None else src)
    result = apply(indexing.assign, target, source, *key)
    return named(result if input.ndim else result.reshape(()), f"ScatterBackward{int(not isinstance(src, Variable))}")


@numpy_names
def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """Like `scatter`, but adding; a place that is named twice gets both."""
    array_of("scatter_add", src)
    target, source, key = _scattered("scatter_add", input, dim, index, src)
    added = apply(indexing.spread, source, target._array.shape, *key)
    return named(input + added.reshape(input.shape), "ScatterAddBackward0")


def _rows(name: str, input: Tensor, dim: int, index: Tensor) -> list[Any]:
    shape = array_of(name, input).shape
    axis = axis_of(name, dim, shape)
    if array_of(name, index).ndim > 1 or not shape:
        raise IndexError(f"{name}: expected a vector of positions into shape {shape}, not shape {index._array.shape}")
    _check_index(name, index, shape[axis], IndexError if axis == 0 else RuntimeError)
    return [*[slice(None)] * axis, _at_least_1d(name, index)]


@numpy_names
def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """The listed positions along one dimension."""
    return named(apply(indexing.index, input, *_rows("index_select", input, dim, index)), "IndexSelectBackward0")


def _rows_for(name: str, input: Tensor, dim: int, index: Tensor, source: Tensor) -> list[Any]:
    key = _rows(name, input, dim, index)
    require_same_dtype(name, input, source)
    expected = tuple(index.numel() if axis == len(key) - 1 else length for axis, length in enumerate(input.shape))
    if source._array.shape != expected:
        raise RuntimeError(f"{name}: expected a source of shape {expected}, not {source._array.shape}")
    return key


@numpy_names
def index_copy(input: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    """A copy of the input, with the slices of `source` at the listed positions along one dimension."""
    key = _rows_for("index_copy", input, dim, index, source)
    return named(apply(indexing.assign, input, source, *key), "IndexCopyBackward0")


@numpy_names
def index_fill(input: Tensor, dim: int, index: Tensor, value: Any) -> Tensor:
    """A copy of the input, with one value at the listed positions along one dimension.

    >>> minigrad.zeros(3).index_fill(0, minigrad.tensor([0, -1]), 7)
    tensor([7., 0., 7.])
    """
    length = array_of("index_fill", input).shape[axis_of("index_fill", dim, input._array.shape)] if input.ndim else 1
    key = _rows("index_fill", input, dim, _from_the_front("index_fill", index, length))
    listed = apply(indexing.assign, index.new_zeros(length, dtype=dtypes.bool), True, key[-1])
    result = input.masked_fill(listed.reshape(length, *[1] * (input.ndim - len(key))), value)
    return named(result, f"IndexFillBackward{int(isinstance(value, Variable))}")


@numpy_names
def index_add(input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: float = 1) -> Tensor:
    """Add the slices of `source` at the listed positions along one dimension."""
    key = _rows_for("index_add", input, dim, index, source)
    return named(input.add(apply(indexing.spread, source, input._array.shape, *key), alpha=alpha), "IndexAddBackward0")


def masked_select(input: Tensor, mask: Tensor) -> Tensor:
    """A vector of the elements where the mask holds."""
    if array_of("masked_select", mask).dtype.kind != "b":
        raise RuntimeError(f"masked_select: expected a boolean mask, not {mask.dtype}")
    return named(apply(indexing.index, *broadcast_tensors(input, mask)), "MaskedSelectBackward0")


@numpy_names
def repeat_interleave(input: Tensor, repeats: Any, dim: int | None = None) -> Tensor:
    """Repeat each element where it stands.

    >>> minigrad.tensor([1, 2]).repeat_interleave(2)
    tensor([1, 1, 2, 2])
    """
    source, dim = (input.reshape(-1), 0) if dim is None else (input, dim)
    xp = vocabulary_of(array_of("repeat_interleave", source))
    counts = repeats.reshape(-1).tolist() if isinstance(repeats, Variable) else [repeats]  # type: ignore[attr-defined]
    if len(counts) not in (1, source.size(dim)) or min(counts, default=0) < 0:
        raise RuntimeError(f"repeat_interleave: expected one count, or one for each of {source.size(dim)} elements")
    return index_select(source, dim, wrap(xp.from_numpy(CPU.arange(source.size(dim)).repeat(counts))))


def nonzero(input: Tensor, *, as_tuple: bool = False) -> Any:
    """The positions of the elements that are not zero: one row each, or one tensor for each dimension.

    >>> minigrad.tensor([0, 7, 0, 3]).nonzero()
    tensor([[1],
            [3]])
    """
    array = _at_least_1d("nonzero", input)._array
    taken_out("nonzero()", input)
    columns = tuple(wrap(column.copy()) for column in vocabulary_of(array).nonzero(array))
    return columns if as_tuple else stack(columns, 1)[:, : input.ndim]


def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """How often each whole number from 0 up occurs, or the total of its weights."""
    if array_of("bincount", input).ndim != 1 or input.is_floating_point() or (input < 0).any():
        raise RuntimeError("bincount only supports 1-d non-negative integral inputs")
    index = cast(input, dtypes.int64)
    if weights is None:
        weights = index.new_ones(index.shape)
    elif weights.dtype is not dtypes.float32:
        weights = cast(weights, dtypes.float64)
    length = max(minlength, int(index.max()) + 1 if len(index) else 0)
    return index_add(weights.new_zeros(length), 0, index, weights.detach())


def _matrices(name: str, input: Tensor) -> Tensor:
    if array_of(name, input).ndim < 2:
        raise RuntimeError(f"{name}: the input must have at least 2 dimensions, not shape {input._array.shape}")
    return input


def tril(input: Tensor, diagonal: int = 0) -> Tensor:
    """The lower triangle, with zeros above.

    >>> minigrad.ones(2, 2).tril()
    tensor([[1., 0.],
            [1., 1.]])
    """
    return apply(shapes.tril, _matrices("tril", input), diagonal)


def triu(input: Tensor, diagonal: int = 0) -> Tensor:
    """The upper triangle, with zeros below."""
    return apply(shapes.triu, _matrices("triu", input), diagonal)


def diagonal(input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """A view of the diagonal of two dimensions, which becomes the last dimension."""
    array_of("diagonal", input)
    return apply(shapes.diagonal, input.movedim((dim1, dim2), (-2, -1)), offset)


def diag(input: Tensor, diagonal: int = 0) -> Tensor:
    """A matrix with a vector on its diagonal, or the diagonal of a matrix."""
    array = array_of("diag", input)
    if array.ndim == 2:
        return named(input.diagonal(diagonal).clone(), "DiagonalBackward0_copy")
    if array.ndim != 1:
        raise RuntimeError(f"diag: expected a vector or a matrix, not shape {array.shape}")
    side = len(array) + abs(diagonal)
    key = shapes.diagonal_key(len(array), diagonal)
    return named(apply(indexing.spread, input, (side, side), *key), "DiagEmbedBackward0")


def trace(input: Tensor) -> Tensor:
    """The sum of a matrix's diagonal."""
    if array_of("trace", input).ndim != 2:
        raise RuntimeError(f"trace: expected a matrix, not shape {input._array.shape}")
    return named(diagonal(input).sum(), "TraceBackward0")


def diag_embed(input: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """For each vector along the last dimension, a matrix with it on the diagonal. The reverse of `diagonal`."""
    *batch, length = _at_least_1d("diag_embed", input)._array.shape
    side = length + abs(offset)
    matrices = apply(indexing.spread, input, (*batch, side, side), ..., *shapes.diagonal_key(length, offset))
    if (dim1, dim2) != (-2, -1):
        matrices = matrices.movedim((-2, -1), (dim1, dim2)).contiguous()
    return named(matrices, "DiagEmbedBackward0")
