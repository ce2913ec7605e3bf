"""Reading the arguments that convolution and pooling share. A sequence is treated as an image of one row."""

from collections.abc import Sequence
from typing import TypeAlias

from minigrad.backend.vocabulary import Shape
from minigrad.backend.windows import Window
from minigrad.core.functions.arguments import array_of, integers
from minigrad.core.tensor import Tensor

Sizes: TypeAlias = int | Sequence[int]


def per_axis(name: str, role: str, given: Sizes, dims: int, least: int = 1) -> Shape:
    """A setting for each of `dims` axes. One number stands for all of them."""
    values = integers(name, given)
    if len(values) not in (1, dims) or min(values) < least:
        raise RuntimeError(
            f"{name}: {role} must be {least} or more, as one number or one for each of {dims} axes, but is {given}"
        )
    return values * (dims // len(values))


def image_of(name: str, input: Tensor, dims: int) -> Shape:
    """The lengths of the axes that the window slides along."""
    shape = array_of(name, input).shape
    if len(shape) not in (dims + 1, dims + 2):
        axes = "channels, length" if dims == 1 else "channels, height, width"
        raise RuntimeError(
            f"{name}: Expected {dims + 1}D (unbatched) or {dims + 2}D (batched) input, ({axes}) or (batch, {axes}), "
            f"but got input of size: {list(shape)}. Use view() or unsqueeze() to give it that form."
        )
    if 0 in shape[-dims:]:
        raise RuntimeError(f"{name}: only the batch may be empty, but the input has shape {shape}")
    return shape[-dims:]


def spans(size: Shape, dilation: Shape) -> Shape:
    """How many pixels a window reaches over."""
    return tuple(gap * (cells - 1) + 1 for cells, gap in zip(size, dilation, strict=True))


def window_of(image: Shape, grid: Shape, size: Shape, stride: Shape, padding: Shape, dilation: Shape) -> Window:
    if len(image) == 1:
        return Window((1, *image), (1, *grid), (1, *size), (1, *stride), (0, *padding), (1, *dilation))
    return Window(image, grid, size, stride, padding, dilation)


def sliding(
    name: str, image: Shape, size: Shape, stride: Shape, padding: Shape, dilation: Shape, ceil_mode: bool = False
) -> Window:
    """The window at every position where it fits the padded image. With `ceil_mode`, the last may hang over."""
    grid = []
    for pixels, span, step, margin in zip(image, spans(size, dilation), stride, padding, strict=True):
        moves = (pixels + 2 * margin - span + (step - 1) * ceil_mode) // step
        starts_in_padding = ceil_mode and moves * step >= pixels + margin
        grid.append(moves + 1 - starts_in_padding)
    if min(grid) < 1:
        raise RuntimeError(
            f"{name}: Kernel size can't be greater than actual input size: the window spans {spans(size, dilation)}, "
            f"and the input is {image} with padding {padding}. Add padding, or shrink it less in the layers before."
        )
    return window_of(image, tuple(grid), size, stride, padding, dilation)
