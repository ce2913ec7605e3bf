"""The functions behind Linear and Dropout, and one-hot encoding."""

import math
from typing import Any

from minigrad.backend import dtypes
from minigrad.backend.devices import vocabulary_of
from minigrad.backend.generator import below
from minigrad.backend.vocabulary import Array
from minigrad.core.functions import random
from minigrad.core.functions.arguments import array_of
from minigrad.core.functions.creation import arange
from minigrad.core.functions.promotion import require_floating, require_same_dtype
from minigrad.core.in_place import in_place
from minigrad.core.tensor import Tensor
from minigrad.core.variable import apply, named, wrap
from minigrad.kernels.kernel import Kernel
from minigrad.ops import activations, linalg


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """input @ weight.T + bias, over the last dimension of the input.

    >>> linear(minigrad.ones(3), minigrad.ones(2, 3), minigrad.tensor([0.0, 1.0]))
    tensor([3., 4.])
    """
    x, w = array_of("linear", input), array_of("linear", weight)
    if x.dtype is not w.dtype or (bias is not None and array_of("linear", bias).dtype is not w.dtype):
        require_same_dtype("linear", input, weight)
        require_same_dtype("linear", weight if bias is None else bias, weight)
    shape = x.shape
    if w.ndim != 2:
        return input.matmul(weight.t()) if bias is None else input.matmul(weight.t()) + bias
    if not shape or shape[-1] != w.shape[1]:
        raise RuntimeError(
            f"linear: mat1 and mat2 shapes cannot be multiplied ({math.prod(shape[:-1])}x{math.prod(shape[-1:])} and "
            f"{w.shape[1]}x{w.shape[0]}). Linear(in_features={w.shape[1]}, out_features={w.shape[0]}) got an input of "
            f"shape {shape}, whose last dimension must be in_features. Change that, or flatten the input."
        )
    if len(shape) == 2:
        return named(apply(linalg.linear, input, weight, bias), "MmBackward0" if bias is None else "AddmmBackward0")
    rows = linear(input.reshape(math.prod(shape[:-1]), shape[-1]), weight, bias)
    result = rows.reshape(*shape[:-1], w.shape[0])
    return result if bias is not None else named(result, "UnsafeViewBackward0" if shape[1:] else "SqueezeBackward4")


def _dropout_factors(words: Array, keep: float, dtype: Any) -> Array:
    return below(words, keep) * (1 / dtype.type(keep))


_DROPOUT_FACTORS = Kernel(_dropout_factors)


def _dropped(name: str, input: Tensor, p: float, training: bool, inplace: bool, by_channel: bool) -> Tensor:
    if not 0 <= p <= 1:
        raise ValueError(f"dropout probability has to be between 0 and 1, but got {p}")
    x = array_of(name, input)
    if not training or p == 0 or not x.size:
        return input
    if p == 1:
        return input.mul_(0) if inplace else input * 0
    require_floating(name, input)
    like = vocabulary_of(x).empty(x.shape[:2] + (1,) * (x.ndim - 2), x.dtype) if by_channel else x
    words = random.default_generator.words(2 * like.size)
    factors = wrap(random.in_memory_order(_DROPOUT_FACTORS.call(words, float(1 - p), x.dtype), like))

    def dropout(x: Tensor) -> Tensor:
        return named(apply(activations.dropout, x, factors), "MulBackward0")

    return in_place(dropout)(input) if inplace else dropout(input)


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """While training, zero each element with probability p, and scale the others by 1 / (1 − p)."""
    return _dropped("dropout", input, p, training, inplace, False)


def dropout2d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """`dropout` of whole channels of (batch, channels, ...), since neighbouring pixels stand in for each other."""
    if array_of("dropout2d", input).ndim < 2:
        raise RuntimeError(f"dropout2d: expected shape (batch, channels, height, width), but got {input._array.shape}")
    return _dropped("dropout2d", input, p, training, inplace, True)


def one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    """A row for each label, with 1 in that label's column.

    >>> one_hot(minigrad.tensor([2, 0]))
    tensor([[0, 0, 1],
            [1, 0, 0]])
    """
    labels = array_of("one_hot", tensor)
    if tensor.dtype is not dtypes.int64:
        raise RuntimeError(f"one_hot is only applicable to int64 labels, not {tensor.dtype}. Convert them with long().")
    classes = int(tensor.max()) + 1 if num_classes == -1 else num_classes
    if not vocabulary_of(labels).within(labels, 0, classes - 1):
        raise RuntimeError(
            f"one_hot: Class values must be from 0 to num_classes - 1 = {classes - 1}, but run from {labels.min()} "
            f"to {labels.max()}"
        )
    return (tensor.unsqueeze(-1) == arange(classes, device=tensor.device)).long().contiguous()
