"""Convolutional layers."""

from collections.abc import Callable, Sequence
from typing import Any

from minigrad.backend.vocabulary import Shape
from minigrad.core.functions.creation import empty
from minigrad.core.tensor import Tensor
from minigrad.nn import functional as F
from minigrad.nn.functional.convolution import covered, margins
from minigrad.nn.functional.resizing import PADDING_MODES
from minigrad.nn.functional.windows import Sizes, image_of, per_axis
from minigrad.nn.layers import reset_affine
from minigrad.nn.module import Module
from minigrad.nn.parameter import Parameter


class _ConvNd(Module):
    bias: Parameter | None
    transposed: bool
    _dims: int
    _function: Callable[..., Tensor]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes,
        padding: Sizes | str,
        dilation: Sizes,
        output_padding: Sizes,
        groups: int,
        bias: bool,
        padding_mode: str,
        device: Any,
        dtype: Any,
    ) -> None:
        super().__init__()
        name, dims = type(self).__name__, self._dims
        if groups < 1 or in_channels % groups or out_channels % groups:
            raise ValueError(
                f"{name}: in_channels={in_channels} and out_channels={out_channels} must be divisible by "
                f"groups={groups}, a positive number"
            )
        modes = ["zeros", *([] if self.transposed else PADDING_MODES)]
        if padding_mode not in modes:
            raise ValueError(f"{name}: padding_mode must be one of {modes}, but got {padding_mode!r}")
        self.in_channels, self.out_channels, self.groups = in_channels, out_channels, groups
        self.kernel_size = per_axis(name, "kernel_size", kernel_size, dims)
        self.stride, self.dilation = per_axis(name, "stride", stride, dims), per_axis(name, "dilation", dilation, dims)
        self.output_padding = per_axis(name, "output_padding", output_padding, dims, 0)
        try:
            before, _ = margins(name, padding, self.kernel_size, self.stride, self.dilation)
        except RuntimeError as error:
            raise ValueError(*error.args) from None
        self.padding: Any = padding if isinstance(padding, str) else before
        self.padding_mode = padding_mode
        first, second = (in_channels, out_channels) if self.transposed else (out_channels, in_channels)
        self.weight = Parameter(empty(first, second // groups, *self.kernel_size, device=device, dtype=dtype))
        self.register_parameter("bias", Parameter(empty(out_channels, device=device, dtype=dtype)) if bias else None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        reset_affine(self.weight, self.bias)

    def extra_repr(self) -> str:
        usual = {
            "padding": (0,) * self._dims,
            "dilation": (1,) * self._dims,
            "output_padding": (0,) * self._dims,
            "groups": 1,
        }
        return (
            f"{self.in_channels}, {self.out_channels}, kernel_size={self.kernel_size}, stride={self.stride}"
            + "".join(f", {name}={getattr(self, name)}" for name in usual if getattr(self, name) != usual[name])
            + ", bias=False" * (self.bias is None)
            + f", padding_mode={self.padding_mode}" * (self.padding_mode != "zeros")
        )


class _Conv(_ConvNd):
    transposed = False

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes | str = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        window = kernel_size, stride, padding, dilation, 0
        super().__init__(in_channels, out_channels, *window, groups, bias, padding_mode, device, dtype)

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        padding = self.padding
        if self.padding_mode != "zeros":
            sides = zip(
                *margins(type(self).__name__, padding, self.kernel_size, self.stride, self.dilation), strict=True
            )
            input, padding = F.pad(input, sum(reversed(list(sides)), ()), self.padding_mode), 0
        return self._function(input, weight, bias, self.stride, padding, self.dilation, self.groups)

    def forward(self, input: Tensor) -> Tensor:
        return self._conv_forward(input, self.weight, self.bias)


class Conv1d(_Conv):
    """Slides learnt filters along sequences, (batch, in_channels, length).

    >>> Conv1d(2, 8, 3)(minigrad.ones(4, 2, 10)).shape
    torch.Size([4, 8, 8])
    """

    _dims, _function = 1, staticmethod(F.conv1d)


class Conv2d(_Conv):
    """Slides learnt filters over images, (batch, in_channels, height, width).

    >>> Conv2d(1, 8, 3, stride=2, padding=1)(minigrad.ones(4, 1, 28, 28)).shape
    torch.Size([4, 8, 14, 14])
    """

    _dims, _function = 2, staticmethod(F.conv2d)


class _ConvTranspose(_ConvNd):
    transposed = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Sizes = 1,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        window = kernel_size, stride, padding, dilation, output_padding
        super().__init__(in_channels, out_channels, *window, groups, bias, padding_mode, device, dtype)

    def _padding_for(self, input: Tensor, output_size: Sequence[int]) -> Shape:
        """With a stride, several sizes of image shrink to the input's. This output padding chooses among them."""
        name, dims = type(self).__name__, self._dims
        least = covered(image_of(name, input, dims), self.kernel_size, self.stride, self.padding, self.dilation)
        most = tuple(length + step - 1 for length, step in zip(least, self.stride, strict=True))
        wanted = tuple(output_size[-dims:] if len(output_size) == input.ndim else output_size)
        if len(wanted) != dims or not all(a <= n <= b for a, n, b in zip(least, wanted, most, strict=True)):
            raise ValueError(
                f"{name}: requested an output size of {wanted}, but valid sizes range from {least} to {most} for an "
                f"input of shape {input._array.shape}"
            )
        return tuple(length - low for length, low in zip(wanted, least, strict=True))

    def forward(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        extra = self.output_padding if output_size is None else self._padding_for(input, output_size)
        return self._function(
            input, self.weight, self.bias, self.stride, self.padding, extra, self.groups, self.dilation
        )


class ConvTranspose1d(_ConvTranspose):
    """The transpose of `Conv1d`: its stride lengthens sequences.

    >>> ConvTranspose1d(8, 2, 2, stride=2)(minigrad.ones(4, 8, 5)).shape
    torch.Size([4, 2, 10])
    """

    _dims, _function = 1, staticmethod(F.conv_transpose1d)


class ConvTranspose2d(_ConvTranspose):
    """The transpose of `Conv2d`: its stride enlarges images.

    >>> ConvTranspose2d(8, 1, 4, stride=2, padding=1)(minigrad.ones(4, 8, 14, 14)).shape
    torch.Size([4, 1, 28, 28])
    """

    _dims, _function = 2, staticmethod(F.conv_transpose2d)
