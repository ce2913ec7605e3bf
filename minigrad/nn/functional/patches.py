"""Moving pixels between an image and its channels."""

import math
from collections.abc import Sequence

from minigrad.backend.vocabulary import Shape
from minigrad.core.functions.arguments import array_of
from minigrad.core.functions.creation import arange
from minigrad.core.tensor import Tensor
from minigrad.core.variable import named
from minigrad.nn.functional.resizing import pad
from minigrad.nn.functional.windows import Sizes, image_of, per_axis, sliding


def pixel_shuffle(input: Tensor, upscale_factor: int) -> Tensor:
    """Make each r² channels one channel that is r times as high and as wide.

    >>> pixel_shuffle(minigrad.arange(4).view(4, 1, 1), 2)
    tensor([[[0, 1],
             [2, 3]]])
    """
    shape, r = array_of("pixel_shuffle", input).shape, upscale_factor
    if len(shape) < 3 or r < 1 or shape[-3] % (r * r):
        raise RuntimeError(f"pixel_shuffle: expected (..., C, H, W) with C divisible by {r}², not shape {shape}")
    *batch, channels, height, width = shape
    blocks = input.unflatten(-3, (channels // r**2, r, r)).movedim((-4, -3), (-3, -1))
    return named(blocks.reshape(*batch, channels // r**2, height * r, width * r).clone(), "PixelShuffleBackward0")


def _cells(name: str, image: Shape, like: Tensor, *settings: Sizes) -> tuple[Tensor, Shape]:
    """For each cell of the window and each position, its place in the padded image, flattened; and the padding."""
    roles = ("kernel_size", "stride", "padding", "dilation")
    size, stride, padding, dilation = (
        per_axis(name, role, given, 2, int(role != "padding")) for role, given in zip(roles, settings, strict=True)
    )
    grid = sliding(name, image, size, stride, padding, dilation).grid
    rows, columns = (
        arange(size[i], device=like.device).unsqueeze(1) * dilation[i] + arange(grid[i], device=like.device) * stride[i]
        for i in (0, 1)
    )
    places = rows[:, None, :, None] * (image[1] + 2 * padding[1]) + columns[None, :, None, :]
    return places.reshape(math.prod(size), math.prod(grid)), padding


def unfold(input: Tensor, kernel_size: Sizes, dilation: Sizes = 1, padding: Sizes = 0, stride: Sizes = 1) -> Tensor:
    """A column for each position of a window, with what it sees in every channel.

    >>> unfold(minigrad.ones(5, 3, 4, 4), 2, stride=2).shape
    torch.Size([5, 12, 4])
    """
    places, (down, across) = _cells(
        "unfold", image_of("unfold", input, 2), input, kernel_size, stride, padding, dilation
    )
    pixels = pad(input, (across, across, down, down)).flatten(-2)
    return named(pixels[..., places].flatten(-3, -2).contiguous(), "Im2ColBackward0")


def fold(
    input: Tensor, output_size: Sizes, kernel_size: Sizes, dilation: Sizes = 1, padding: Sizes = 0, stride: Sizes = 1
) -> Tensor:
    """Put the columns that `unfold` makes back into an image, adding where they overlap."""
    shape, image = array_of("fold", input).shape, per_axis("fold", "output_size", output_size, 2)
    places, (down, across) = _cells("fold", image, input, kernel_size, stride, padding, dilation)
    cells, positions = places.shape
    if len(shape) not in (2, 3) or shape[-2] % cells or shape[-1] != positions:
        raise RuntimeError(f"fold: these settings need shape ([batch,] channels × {cells}, {positions}), not {shape}")
    padded, channels = (image[0] + 2 * down, image[1] + 2 * across), (*shape[:-2], shape[-2] // cells)
    values = input.reshape(*channels, cells * positions)
    totals = input.new_zeros(*channels, math.prod(padded)).index_add(-1, places.flatten(), values)
    return named(pad(totals.unflatten(-1, padded), (-across, -across, -down, -down)), "Col2ImBackward0")


def max_unpool2d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """Put each value where `max_pool2d` found it, among zeros.

    >>> max_unpool2d(minigrad.tensor([[[7.0]]]), minigrad.tensor([[[1]]]), 2)
    tensor([[[0., 7.],
             [0., 0.]]])
    """
    name = "max_unpool2d"
    grid, size = image_of(name, input, 2), per_axis(name, "kernel_size", kernel_size, 2)
    if array_of(name, indices).shape != input._array.shape:
        raise RuntimeError(f"{name}: indices of shape {indices._array.shape} do not match {input._array.shape}")
    steps, margins = per_axis(name, "stride", stride or size, 2), per_axis(name, "padding", padding, 2, 0)
    image = [(grid[i] - 1) * steps[i] + size[i] - 2 * margins[i] for i in (0, 1)]
    image = image if output_size is None else list(output_size[-2:])
    flat = input.new_zeros(*input.shape[:-2], math.prod(image)).scatter(-1, indices.flatten(-2), input.flatten(-2))
    return named(flat.unflatten(-1, image), "MaxUnpool2DBackward0")
