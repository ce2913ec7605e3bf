"""Convolutions of sequences and images, and their transposes."""

from minigrad.backend.vocabulary import Shape
from minigrad.backend.windows import Window
from minigrad.core.functions.arguments import array_of
from minigrad.core.functions.promotion import require_same_dtype
from minigrad.core.tensor import Tensor
from minigrad.core.variable import apply, named
from minigrad.nn.functional.windows import Sizes, image_of, per_axis, sliding, spans, window_of
from minigrad.ops import Operation, windows


def margins(name: str, padding: Sizes | str, size: Shape, stride: Shape, dilation: Shape) -> tuple[Shape, Shape]:
    """The padding before and after each axis. Where "same" needs an odd amount, the extra goes after."""
    if not isinstance(padding, str):
        both = per_axis(name, "padding", padding, len(size), 0)
        return both, both
    if padding not in ("same", "valid"):
        raise RuntimeError(f"{name}: Invalid padding string {padding!r}; give 'same', 'valid' or numbers")
    if padding == "same" and max(stride) > 1:
        raise RuntimeError(f"{name}: padding='same' is not supported for strided convolutions. Give it as a number.")
    totals = [span - 1 if padding == "same" else 0 for span in spans(size, dilation)]
    return tuple(total // 2 for total in totals), tuple(total - total // 2 for total in totals)


def _size_of(
    name: str, dims: int, input: Tensor, weight: Tensor, bias: Tensor | None, groups: int, is_transposed: bool
) -> Shape:
    """The window's size, once the tensors are known to fit each other."""
    shape = array_of(name, weight).shape
    if len(shape) != dims + 2 or 0 in shape or groups < 1 or shape[0] % groups:
        raise RuntimeError(
            f"{name}: expected a weight with {dims + 2} dimensions, none empty and the first divisible by "
            f"groups={groups}, but got shape {shape}"
        )
    takes, gives = (shape[0], shape[1] * groups) if is_transposed else (shape[1] * groups, shape[0])
    if input.shape[-dims - 1] != takes:
        raise RuntimeError(
            f"{name}: Given groups={groups}, weight of size {list(shape)}, expected input{list(input.shape)} to have "
            f"{takes} channels, but got {input.shape[-dims - 1]} channels instead. Change in_channels; or, if the "
            "channels are last or missing, use permute() or unsqueeze(1)."
        )
    require_same_dtype(name, input, weight)
    if bias is not None:
        require_same_dtype(name, bias, weight)
        if bias.shape != (gives,):
            raise RuntimeError(f"{name}: expected a bias of shape ({gives},), but got {bias._array.shape}")
    return shape[2:]


def _convolved(
    op: Operation, input: Tensor, weight: Tensor, bias: Tensor | None, window: Window, groups: int
) -> Tensor:
    dims, is_batch = weight.ndim - 2, input.ndim == weight.ndim
    x = input if is_batch else input.unsqueeze(0)
    if dims == 1:
        y = apply(op, x.unsqueeze(2), weight.unsqueeze(2), window, groups).squeeze(2)
    else:
        y = apply(op, x, weight, window, groups)
    y = named(y if bias is None else y + bias.reshape(-1, *[1] * dims), "ConvolutionBackward0")
    return y if is_batch else y.squeeze(0)


def _conv(
    dims: int,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sizes,
    padding: Sizes | str,
    dilation: Sizes,
    groups: int,
) -> Tensor:
    name = f"conv{dims}d"
    image, size = image_of(name, input, dims), _size_of(name, dims, input, weight, bias, groups, False)
    stride, dilation = per_axis(name, "stride", stride, dims), per_axis(name, "dilation", dilation, dims)
    before, _ = margins(name, padding, size, stride, dilation)
    if padding == "same":
        window = window_of(image, image, size, stride, before, dilation)
    else:
        window = sliding(name, image, size, stride, before, dilation)
    return _convolved(windows.conv, input, weight, bias, window, groups)


def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """Slide filters, (out_channels, in_channels / groups, size), along sequences, (batch, in_channels, length).

    >>> conv1d(minigrad.tensor([[[1.0, 2.0, 4.0]]]), minigrad.tensor([[[-1.0, 1.0]]]))
    tensor([[[1., 2.]]])
    """
    return _conv(1, input, weight, bias, stride, padding, dilation, groups)


def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """`conv1d` for images, (batch, in_channels, height, width).

    >>> conv2d(minigrad.ones(1, 1, 2, 3), minigrad.ones(1, 1, 3, 3), padding="same")[0, 0]
    tensor([[4., 6., 4.],
            [4., 6., 4.]])
    """
    return _conv(2, input, weight, bias, stride, padding, dilation, groups)


def covered(grid: Shape, size: Shape, stride: Shape, padding: Shape, dilation: Shape) -> Shape:
    """The smallest image on which a window has so many positions."""
    return tuple(
        (positions - 1) * step + span - 2 * margin
        for positions, step, span, margin in zip(grid, stride, spans(size, dilation), padding, strict=True)
    )


def _conv_transpose(
    dims: int,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sizes,
    padding: Sizes,
    output_padding: Sizes,
    groups: int,
    dilation: Sizes,
) -> Tensor:
    name = f"conv_transpose{dims}d"
    grid, size = image_of(name, input, dims), _size_of(name, dims, input, weight, bias, groups, True)
    stride, dilation = per_axis(name, "stride", stride, dims), per_axis(name, "dilation", dilation, dims)
    padding, extra = (
        per_axis(name, "padding", padding, dims, 0),
        per_axis(name, "output_padding", output_padding, dims, 0),
    )
    if any(more >= max(step, gap) for more, step, gap in zip(extra, stride, dilation, strict=True)):
        raise RuntimeError(
            f"{name}: output padding must be smaller than either stride or dilation, but got output_padding={extra}, "
            f"stride={stride} and dilation={dilation}"
        )
    image = tuple(map(sum, zip(covered(grid, size, stride, padding, dilation), extra, strict=True)))
    if min(image) < 1:
        raise RuntimeError(f"{name}: from an input of size {grid}, padding={padding} leaves {image}. Use less padding.")
    window = window_of(image, grid, size, stride, padding, dilation)
    return _convolved(windows.conv_transpose, input, weight, bias, window, groups)


def conv_transpose1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> Tensor:
    """Each element adds its multiple of the filters, (in_channels, out_channels / groups, size), to the result.

    >>> conv_transpose1d(minigrad.tensor([[[1.0, 2.0]]]), minigrad.ones(1, 1, 3), stride=2)
    tensor([[[1., 1., 3., 2., 2.]]])
    """
    return _conv_transpose(1, input, weight, bias, stride, padding, output_padding, groups, dilation)


def conv_transpose2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> Tensor:
    """`conv_transpose1d` for images. It is the gradient of `conv2d` for its input, so a stride enlarges them.

    >>> conv_transpose2d(minigrad.ones(1, 3, 7, 7), minigrad.ones(3, 1, 2, 2), stride=2).shape
    torch.Size([1, 1, 14, 14])
    """
    return _conv_transpose(2, input, weight, bias, stride, padding, output_padding, groups, dilation)
