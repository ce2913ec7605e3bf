"""Pooling: the maximum or the mean of each window of each channel."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from minigrad.backend import dtypes
from minigrad.backend.windows import Window
from minigrad.core.functions.creation import arange
from minigrad.core.functions.joining import stack
from minigrad.core.functions.promotion import require_floating
from minigrad.core.tensor import Tensor
from minigrad.core.variable import apply, named
from minigrad.nn.functional.windows import Sizes, image_of, per_axis, sliding
from minigrad.ops import windows


def _window(
    name: str, dims: int, input: Tensor, size: Sizes, stride: Sizes | None, padding: Sizes, dilation: Sizes, ceil: bool
) -> Window:
    image, size = image_of(name, input, dims), per_axis(name, "kernel_size", size, dims)
    stride = size if stride in (None, (), []) else per_axis(name, "stride", stride, dims)
    padding = per_axis(name, "padding", padding, dims, 0)
    if any(2 * margin > cells for margin, cells in zip(padding, size, strict=True)):
        raise RuntimeError(f"{name}: pad should be at most half of kernel size, but got {padding} for {size}")
    if input.dtype is dtypes.bool:
        raise NotImplementedError(f"{name}: expected numbers, not {input.dtype}. Convert it with float().")
    return sliding(name, image, size, stride, padding, per_axis(name, "dilation", dilation, dims), bool(ceil))


def _max_pool(x: Tensor, window: Window, return_indices: bool) -> list[Tensor]:
    found = [named(apply(windows.max_pool, x, window), "MaxPool2DWithIndicesBackward0")]
    if return_indices:
        places = arange(math.prod(window.image), device=x.device).view(window.image)
        found.append(apply(windows.at_maxima, places, x, window))
    return found


def max_pool1d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """The largest value in each window and, if asked, its index. Of equal ones, the first gets the gradient.

    >>> max_pool1d(minigrad.tensor([[1.0, 5.0, 2.0, 2.0]]), 2, return_indices=True)
    (tensor([[5., 2.]]), tensor([[1, 2]]))
    """
    window = _window("max_pool1d", 1, input, kernel_size, stride, padding, dilation, ceil_mode)
    found = [each.squeeze(-2) for each in _max_pool(input.unsqueeze(-2), window, return_indices)]
    return tuple(found) if return_indices else found[0]


def max_pool2d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """`max_pool1d` for images. An index is row · width + column.

    >>> max_pool2d(minigrad.arange(8.0).view(1, 2, 4), 2)
    tensor([[[5., 7.]]])
    """
    window = _window("max_pool2d", 2, input, kernel_size, stride, padding, dilation, ceil_mode)
    found = _max_pool(input, window, return_indices)
    return tuple(found) if return_indices else found[0]


def _counts(x: Tensor, window: Window, count_include_pad: bool) -> Any:
    """How many cells each mean is over. What hangs over the padding, with `ceil_mode`, never counts."""
    along = []
    for pixels, positions, size, stride, padding, _ in zip(*window, strict=True):
        low, high = (-padding, pixels + padding) if count_include_pad else (0, pixels)
        starts = range(-padding, positions * stride - padding, stride)
        along.append([min(start + size, high) - max(start, low) for start in starts])
    down, across = along
    if len(set(down)) == len(set(across)) == 1:
        return down[0] * across[0]
    return x.new_tensor(down).unsqueeze(1) * x.new_tensor(across)


def _avg_pool(x: Tensor, window: Window, count_include_pad: bool, divisor: int | None = None) -> Tensor:
    wide = x.float() if x.dtype is dtypes.float16 else x  # the sum may overflow where the mean does not
    total, count = apply(windows.sum_pool, wide, window), divisor or _counts(wide, window, count_include_pad)
    mean = total.div(count, rounding_mode=None if x.is_floating_point() else "trunc")
    return named(mean.to(x.dtype), "AvgPool2DBackward0")


def avg_pool1d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """The mean of each window.

    >>> avg_pool1d(minigrad.tensor([[1.0, 5.0, 2.0, 2.0]]), 2)
    tensor([[3., 2.]])
    """
    window = _window("avg_pool1d", 1, input, kernel_size, stride, padding, 1, ceil_mode)
    return _avg_pool(input.unsqueeze(-2), window, count_include_pad).squeeze(-2)


def avg_pool2d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """`avg_pool1d` for images.

    >>> avg_pool2d(minigrad.arange(8.0).view(1, 2, 4), 2)
    tensor([[[2.5000, 4.5000]]])
    """
    if divisor_override == 0:
        raise RuntimeError("avg_pool2d: divisor must be not zero. Give divisor_override=None for the mean.")
    window = _window("avg_pool2d", 2, input, kernel_size, stride, padding, 1, ceil_mode)
    return _avg_pool(input, window, count_include_pad, divisor_override)


def _largest(x: Tensor, axis: int) -> Tensor:
    return x.max(axis).values  # of equal ones, the first gets the gradient


def _pooled_along(x: Tensor, axis: int, count: int, pool: Callable[..., Tensor]) -> Tensor:
    """Pool `count` stretches that cover an axis, and overlap where they cannot share it out evenly."""
    length = x.shape[axis]
    if not count:
        return x.narrow(axis, 0, 0).clone()
    if length % count == 0:
        return pool(x.unflatten(axis, (count, length // count)), axis)
    ends = [(i * length // count, -(-(i + 1) * length // count)) for i in range(count)]
    return stack([pool(x.narrow(axis, start, stop - start), axis) for start, stop in ends], axis)


def _adaptive_pool(
    name: str, dims: int, input: Tensor, output_size: Any, pool: Callable[..., Tensor] = Tensor.mean
) -> Tensor:
    image = image_of(name, input, dims)
    require_floating(name, input, NotImplementedError)
    if isinstance(output_size, Sequence) and len(output_size) == dims:
        output_size = [length if count is None else count for count, length in zip(output_size, image, strict=True)]
    grid = per_axis(name, "output_size", output_size, dims, 0)
    if set(grid) == {1} and pool is Tensor.mean:
        return input.mean(tuple(range(-dims, 0)), True)
    for axis in range(-1, -1 - dims, -1):
        input = _pooled_along(input, axis, grid[axis], pool)
    return named(input, "AdaptiveAvgPool2DBackward0")


def adaptive_avg_pool1d(input: Tensor, output_size: Sizes) -> Tensor:
    """The means of `output_size` stretches of each sequence, however long it is.

    >>> adaptive_avg_pool1d(minigrad.tensor([[1.0, 3.0, 7.0]]), 2)
    tensor([[2., 5.]])
    """
    return named(_adaptive_pool("adaptive_avg_pool1d", 1, input, output_size), "SqueezeBackward1")


def adaptive_avg_pool2d(input: Tensor, output_size: int | Sequence[int | None]) -> Tensor:
    """`adaptive_avg_pool1d` for images. A size of None leaves that axis as it is.

    >>> adaptive_avg_pool2d(minigrad.ones(2, 8, 5, 7), 1).shape
    torch.Size([2, 8, 1, 1])
    """
    return _adaptive_pool("adaptive_avg_pool2d", 2, input, output_size)


def adaptive_max_pool1d(input: Tensor, output_size: Sizes) -> Tensor:
    """The largest value in each of `output_size` stretches of each sequence.

    >>> adaptive_max_pool1d(minigrad.tensor([[1.0, 3.0, 7.0]]), 2)
    tensor([[3., 7.]])
    """
    return named(_adaptive_pool("adaptive_max_pool1d", 1, input, output_size, _largest), "SqueezeBackward1")


def adaptive_max_pool2d(input: Tensor, output_size: int | Sequence[int | None]) -> Tensor:
    """`adaptive_max_pool1d` for images."""
    return named(_adaptive_pool("adaptive_max_pool2d", 2, input, output_size, _largest), "AdaptiveMaxPool2DBackward0")
