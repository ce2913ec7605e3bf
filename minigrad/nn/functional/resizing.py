"""Changing the size of sequences and images: by padding their edges, or by resampling them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from minigrad.backend import dtypes
from minigrad.backend.vocabulary import Array, Shape
from minigrad.core.functions.arguments import array_of, integers
from minigrad.core.functions.creation import tensor
from minigrad.core.functions.joining import cat
from minigrad.core.functions.promotion import operand, require_floating
from minigrad.core.tensor import Tensor
from minigrad.core.variable import apply, named
from minigrad.nn.functional.windows import Sizes, per_axis
from minigrad.ops import indexing, shapes

PADDING_MODES = {
    "reflect": "ReflectionPad{}DBackward0",
    "replicate": "ReplicationPad{}DBackward0",
    "circular": "CopySlices",
}
_BLENDING_MODES = {"linear": 1, "bilinear": 2, "bicubic": 2, "trilinear": 3}  # and how many axes each resamples


def _cropped(x: Tensor, axis: int, before: int, after: int) -> Tensor:
    """Negative padding takes elements away."""
    start, cut = max(-before, 0), max(-before, 0) + max(-after, 0)
    if cut > x.shape[axis]:
        raise RuntimeError(f"pad: padding of ({before}, {after}) takes away more than the {x.shape[axis]} elements")
    return x.narrow(axis, start, x.shape[axis] - cut) if cut else x


def _extended(x: Tensor, axis: int, before: int, after: int, mode: str) -> Tensor:
    """One axis, padded with its own elements."""
    length, left, right = x.shape[axis], max(before, 0), max(after, 0)
    most = {"reflect": length - 1, "circular": length, "replicate": math.inf if length else 0}[mode]
    if max(left, right) > most:
        raise RuntimeError(
            f"pad: in mode {mode!r} a dimension of size {length} can be padded by at most {most}, but got "
            f"({before}, {after}) for shape {x._array.shape}"
        )
    if mode == "reflect":
        ends = x.narrow(axis, 1, left).flip(axis), x.narrow(axis, length - 1 - right, right).flip(axis)
    elif mode == "circular":
        ends = x.narrow(axis, length - left, left), x.narrow(axis, 0, right)
    else:
        ends = _repeated(x.narrow(axis, 0, 1), axis, left), _repeated(x.narrow(axis, length - 1, 1), axis, right)
    return cat([ends[0], x, ends[1]], axis)


def _repeated(x: Tensor, axis: int, times: int) -> Tensor:
    """Each element so many times in a row, along an axis that is counted from the end."""
    shape = list(x.shape)
    copies = x.unsqueeze(axis).expand(*shape[: len(shape) + axis + 1], times, *shape[len(shape) + axis + 1 :])
    shape[axis] *= times
    return copies.reshape(shape)


def pad(input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None) -> Tensor:
    """Add (before, after) elements to the last dimension, then to the one before it, and so on.

    >>> x = minigrad.tensor([[1, 2, 3]])
    >>> pad(x, (2, -1)), pad(x, (2, 0), "reflect")
    (tensor([[0, 0, 1, 2]]), tensor([[3, 2, 1, 2, 3]]))
    """
    shape, amounts = array_of("pad", input).shape, integers("pad", pad)
    dims = len(amounts) // 2
    if len(amounts) % 2 or dims > len(shape):
        raise RuntimeError(f"pad: expected two amounts for each padded dimension of shape {shape}, but got {amounts}")
    sides = [(-1 - i, amounts[2 * i], amounts[2 * i + 1]) for i in range(dims)]
    if mode == "constant":
        padded, key = list(shape), list[slice]()
        for axis, before, after in sides:
            input = _cropped(input, axis, before, after)
            padded[axis] += before + after
            key.insert(0, slice(max(before, 0), max(before, 0) + input.shape[axis]))
        border = input.new_full(padded, 0 if value is None else operand("pad", value))
        return named(apply(indexing.assign, border, input, ..., *key), "ConstantPadNdBackward0")
    if mode not in PADDING_MODES:
        raise NotImplementedError(
            f"pad: Unrecognised padding mode {mode!r}; choose 'constant' or {list(PADDING_MODES)}"
        )
    if value:
        raise RuntimeError(f"pad: Padding mode {mode!r} doesn't take in value argument, but got {value}")
    if not 1 <= dims <= 3 or len(shape) - dims not in (1, 2):
        raise NotImplementedError(
            f"pad: mode {mode!r} pads all dimensions but the channels and the batch, so {len(amounts)} amounts do not "
            f"suit shape {shape}. Use unsqueeze(0), or give 0 for the dimensions to leave alone."
        )
    for axis, before, after in sides:
        if mode == "circular":  # it wraps around what is left, whereas the others can still read what is cropped
            input = _extended(_cropped(input, axis, before, after), axis, before, after, mode)
        else:
            input = _cropped(_extended(input, axis, before, after, mode), axis, before, after)
    return named(input.contiguous(), PADDING_MODES[mode].format(dims))


def _nearest(x: Tensor, axis: int, count: int, step: float, offset: float) -> Tensor:
    length = x.shape[axis]
    places = (np.arange(count, dtype=np.float32) + offset) * np.float32(step)  # PyTorch rounds them so too
    sources = np.minimum(places.astype(np.int64), length - 1)
    if count % length == 0 and (sources == np.arange(count) // (count // length)).all():
        return _repeated(x, axis, count // length)
    return x[..., tensor(sources.tolist(), device=x.device), *[slice(None)] * (-1 - axis)]


def _blend(length: int, count: int, step: float, align_corners: bool, is_cubic: bool, dtype: Any) -> Array:
    """The matrix whose row i has the shares of the two elements, or four, among which result i lies."""
    places = np.arange(count, dtype=dtype)
    if align_corners:
        places *= dtype.type(length - 1) / max(count - 1, 1)
    elif count != length or is_cubic:
        places = (places + 0.5) * dtype.type(step) - 0.5
    if is_cubic:  # Keys's kernel with a = −3/4; the elements beyond an end repeat it
        sources = np.arange(-2, length + 2)
        d = abs(places[:, None] - sources.astype(dtype))
        shares = np.where(d <= 1, (1.25 * d - 2.25) * d * d + 1, -0.75 * (d - 1) * (d - 2) ** 2 * (d < 2))
        return shares @ np.eye(length, dtype=dtype)[sources.clip(0, length - 1)]
    return np.maximum(1 - abs(places.clip(0, length - 1)[:, None] - np.arange(length, dtype=dtype)), 0)


def _resampled_size(image: Shape, size: Sizes | None, scale_factor: Any, recompute: bool) -> tuple[Shape, list[float]]:
    """The new lengths, and how far apart the new elements lie among the old."""
    if (size is None) == (scale_factor is None):
        raise ValueError(f"interpolate: give either size or scale_factor, but got {size} and {scale_factor}")
    if size is not None and recompute:
        raise ValueError("interpolate: recompute_scale_factor is not meaningful with an explicit size")
    given = scale_factor if size is None else size
    each = given if isinstance(given, Sequence) else [given] * len(image)
    if len(each) != len(image):
        raise ValueError(f"interpolate: {given} does not have one number for each of the last dimensions, {image}")
    if size is None:
        size = [math.floor(length * factor) for length, factor in zip(image, each, strict=True)]
    grid = per_axis("interpolate", "the output size", size, len(image))
    if scale_factor is None or recompute:
        return grid, [length / count for length, count in zip(image, grid, strict=True)]
    return grid, [1 / factor for factor in each]


def interpolate(
    input: Tensor,
    size: Sizes | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    """Resample the dimensions after (batch, channels), from the nearest element or by blending those around.

    >>> interpolate(minigrad.tensor([[[0.0, 4.0]]]), scale_factor=2, mode="linear")
    tensor([[[0., 1., 3., 4.]]])
    """
    shape, is_nearest = array_of("interpolate", input).shape, mode in ("nearest", "nearest-exact")
    image = shape[2:]
    if antialias or not (is_nearest or mode in _BLENDING_MODES):
        raise NotImplementedError(
            f"interpolate: minigrad does not implement {'antialias=True' if antialias else f'mode={mode!r}'}. It has "
            f"the modes 'nearest', 'nearest-exact' and {list(_BLENDING_MODES)}."
        )
    if len(image) not in ((1, 2, 3) if is_nearest else (_BLENDING_MODES[mode],)) or 0 in image:
        raise NotImplementedError(
            f"interpolate: mode {mode!r} does not suit shape {shape}. After (batch, channels), 'linear' takes one "
            "dimension, 'bicubic' and 'bilinear' two, 'trilinear' three and 'nearest' any of those."
        )
    if is_nearest and align_corners is not None:
        raise ValueError(f"interpolate: align_corners can only be set with the modes {list(_BLENDING_MODES)}")
    grid, steps = _resampled_size(image, size, scale_factor, bool(recompute_scale_factor))
    if not is_nearest:
        require_floating("interpolate", input, NotImplementedError)
    y = input if is_nearest else input.to(dtypes.promote_types(input.dtype, dtypes.float32))
    for axis in range(-1, -1 - len(image), -1):
        if is_nearest:
            y = _nearest(y, axis, grid[axis], steps[axis], 0.5 * (mode == "nearest-exact"))
        else:
            shares = _blend(image[axis], grid[axis], steps[axis], bool(align_corners), mode == "bicubic", y.dtype.numpy)
            y = (y.transpose(axis, -1) @ y.new_tensor(shares.T)).transpose(axis, -1)
    kind = {"nearest-exact": "NearestExact"}.get(mode, mode.capitalize())
    # A copy, since repeating elements may have given a view.
    return named(apply(shapes.contiguous, y.to(input.dtype)), f"Upsample{kind}{len(image)}DBackward0")
