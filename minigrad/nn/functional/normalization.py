"""Normalisations. Layer, group, instance and batch norm are one operation, `standardize`, over different axes."""

import math
from collections.abc import Sequence

from minigrad.backend import dtypes
from minigrad.backend.vocabulary import Axes, Shape, count
from minigrad.core.functions.arguments import Dims, array_of, integers
from minigrad.core.functions.joining import broadcast_tensors
from minigrad.core.functions.promotion import cast, promote, require_floating, require_same_dtype
from minigrad.core.in_place import with_out
from minigrad.core.tensor import Tensor
from minigrad.core.variable import apply, named
from minigrad.ops import reductions


def _require_like(name: str, input: Tensor, shape: Shape, **others: Tensor | None) -> None:
    """Weights and statistics must have this shape, and the input's dtype or, for float16, float32."""
    require_floating(name, input, NotImplementedError)
    for role, tensor in others.items():
        if tensor is None:
            continue
        if array_of(name, tensor).shape != shape:
            raise RuntimeError(
                f"{name}: {role} has shape {tensor._array.shape}, but an input of shape {input._array.shape} needs "
                f"{shape}. Give the layer the size that the layer before it puts out."
            )
        if (input.dtype, tensor.dtype) != (dtypes.float16, dtypes.float32):
            require_same_dtype(name, input, tensor)


def _affine(y: Tensor, weight: Tensor | None, bias: Tensor | None, trailing: int = 0) -> Tensor:
    """y · weight + bias, where both are repeated over the last `trailing` dimensions."""
    dtype = y.dtype
    if weight is not None:
        y = y * _followed(weight, trailing)
    if bias is not None:
        y = y + _followed(bias, trailing)
    return cast(y, dtype)


def _followed(tensor: Tensor, trailing: int) -> Tensor:
    return tensor.reshape(*tensor.shape, *[1] * trailing) if trailing else tensor


def _last_axes(name: str, input: Tensor, normalized_shape: Sequence[int], **others: Tensor | None) -> Axes:
    shape, tail = array_of(name, input).shape, integers(name, normalized_shape)
    if not tail or shape[-len(tail) :] != tail:
        raise RuntimeError(
            f"{name}: Given normalized_shape={list(tail)}, expected an input whose shape ends with that, but got "
            f"{shape}. Move the features to the end, or change normalized_shape."
        )
    _require_like(name, input, tail, **others)
    return tuple(range(len(shape) - len(tail), len(shape)))


def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Give the last dimensions of each sample mean 0 and variance 1, then scale and shift them.

    >>> layer_norm(minigrad.tensor([10.0, 14.0]), (2,))
    tensor([-1.0000,  1.0000])
    """
    axes = _last_axes("layer_norm", input, normalized_shape, weight=weight, bias=bias)
    y = apply(reductions.standardize, input, axes, float(eps))
    return named(_affine(y, weight, bias), "NativeLayerNormBackward0")


def rms_norm(
    input: Tensor, normalized_shape: Sequence[int], weight: Tensor | None = None, eps: float | None = None
) -> Tensor:
    """Divide the last dimensions by their root mean square, then scale them.

    >>> rms_norm(minigrad.tensor([1.0, 7.0]), (2,))
    tensor([0.2000, 1.4000])
    """
    axes = _last_axes("rms_norm", input, normalized_shape, weight=weight)
    x = cast(input, dtypes.promote_types(input.dtype, dtypes.float32))
    y = x * ((x * x).mean(axes, True) + (dtypes.finfo(x.dtype).eps if eps is None else eps)).rsqrt()
    return cast(_affine(y, weight, None), input.dtype).contiguous()


def _channels_shape(name: str, input: Tensor, **others: Tensor | None) -> Shape:
    shape = array_of(name, input).shape
    if len(shape) < 2:
        raise RuntimeError(f"{name}: expected an input of shape (batch, channels, ...), but got {shape}")
    _require_like(name, input, shape[1:2], **others)
    return shape


def group_norm(
    input: Tensor, num_groups: int, weight: Tensor | None = None, bias: Tensor | None = None, eps: float = 1e-5
) -> Tensor:
    """Standardize each group of channels of each sample, then scale and shift each channel.

    >>> group_norm(minigrad.tensor([[1.0, 3.0, 50.0, 10.0]]), 2)
    tensor([[-1.0000,  1.0000,  1.0000, -1.0000]])
    """
    shape = _channels_shape("group_norm", input, weight=weight, bias=bias)
    if num_groups < 1 or shape[1] % num_groups:
        raise RuntimeError(
            f"group_norm: the number of channels must be divisible by num_groups={num_groups}, but the input of "
            f"shape {shape} has {shape[1]}"
        )
    groups = input.reshape(shape[0], num_groups, math.prod(shape[1:]) // num_groups)
    y = apply(reductions.standardize, groups, (2,), float(eps)).reshape(shape)
    return named(_affine(y, weight, bias, len(shape) - 2), "NativeGroupNormBackward0")


def _by_channel(
    name: str,
    input: Tensor,
    mean: Tensor | None,
    var: Tensor | None,
    weight: Tensor | None,
    bias: Tensor | None,
    measures: bool,
    momentum: float | Tensor,
    eps: float,
) -> Tensor:
    """Batch norm, or instance norm, which is the same for each sample alone."""
    shape = _channels_shape(name, input, running_mean=mean, running_var=var, weight=weight, bias=bias)
    trailing = len(shape) - 2
    if not measures:
        if mean is None or var is None:
            raise RuntimeError(f"{name}: running_mean and running_var must be defined in evaluation mode")
        scale = _affine((var.detach() + eps).rsqrt(), weight, None)
        y = _affine(input - _followed(mean.detach(), trailing), scale, bias, trailing)
        return cast(y, input.dtype).contiguous()
    if (mean is None) != (var is None):
        raise ValueError(f"{name}: give both running_mean and running_var, or neither")
    axes = (*[0] * (name == "batch_norm"), *range(2, len(shape)))
    if count(shape, axes) == 1:
        raise ValueError(
            f"{name}: Expected more than 1 value per channel when training, got input size {input.shape}. Call "
            "model.eval() before predicting; for a last batch of one sample, give the DataLoader drop_last=True."
        )
    y = apply(reductions.standardize, input, axes, float(eps))
    if mean is not None and var is not None and input._array.size:
        x = cast(input.detach(), mean.dtype)
        for running, now in ((mean, x.mean(axes)), (var, x.var(axes))):  # the variance is the unbiased one here
            kept = running.detach()
            kept.copy_(kept.lerp(now if now.ndim == 1 else now.mean(0), momentum))
    return _affine(y, weight, bias, trailing)


def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float | Tensor = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Standardize each channel: while training by the batch's statistics, which the running ones follow, else by those.

    >>> batch_norm(minigrad.tensor([[1.0], [5.0]]), None, None, training=True).flatten()
    tensor([-1.0000,  1.0000])
    """
    y = _by_channel("batch_norm", input, running_mean, running_var, weight, bias, training, momentum, eps)
    return named(y, "NativeBatchNormBackward0")


def instance_norm(
    input: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float | Tensor = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Standardize each channel of each sample.

    >>> instance_norm(minigrad.tensor([[[1.0, 5.0]]]))
    tensor([[[-1.0000,  1.0000]]])
    """
    y = _by_channel("instance_norm", input, running_mean, running_var, weight, bias, use_input_stats, momentum, eps)
    return named(y, "ViewBackward0")


@with_out
def normalize(input: Tensor, p: float = 2.0, dim: Dims = 1, eps: float = 1e-12) -> Tensor:
    """Scale the vectors along `dim` to a p-norm of 1.

    >>> normalize(minigrad.tensor([[3.0, 4.0]]))
    tensor([[0.6000, 0.8000]])
    """
    require_floating("normalize", input)
    return input / input.norm(p, dim, True).clamp_min(eps)


def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-8) -> Tensor:
    """The cosine of the angle between the vectors along `dim`.

    >>> cosine_similarity(minigrad.tensor([[3.0, 4.0]]), minigrad.tensor([[2.0, 0.0]]))
    tensor([0.6000])
    """
    a, b = broadcast_tensors(*promote("cosine_similarity", x1, x2))
    require_floating("cosine_similarity", a)
    return (normalize(a, 2, dim, eps) * normalize(b, 2, dim, eps)).sum(dim)
