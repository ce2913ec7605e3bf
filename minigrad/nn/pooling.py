"""Pooling, as layers."""

from collections.abc import Callable, Sequence
from typing import Any

from minigrad.core.functions.arguments import integers
from minigrad.core.tensor import Tensor
from minigrad.nn import functional as F
from minigrad.nn.functional.windows import Sizes, per_axis
from minigrad.nn.module import Module


class _Pool(Module):
    def __init__(self, kernel_size: Sizes, stride: Sizes | None, padding: Sizes, ceil_mode: bool) -> None:
        super().__init__()
        self.kernel_size, self.stride = kernel_size, kernel_size if stride is None else stride
        self.padding, self.ceil_mode = padding, ceil_mode

    def extra_repr(self) -> str:
        return f"kernel_size={self.kernel_size}, stride={self.stride}, padding={self.padding}"


class _MaxPool(_Pool):
    _function: Callable[..., Any]

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode)
        self.dilation, self.return_indices = dilation, return_indices

    def forward(self, input: Tensor) -> Any:
        return self._function(
            input, self.kernel_size, self.stride, self.padding, self.dilation, self.ceil_mode, self.return_indices
        )

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, dilation={self.dilation}, ceil_mode={self.ceil_mode}"


class MaxPool1d(_MaxPool):
    """The largest value in each window of a sequence. Unless a stride is given, the windows lie side by side.

    >>> MaxPool1d(2)(minigrad.tensor([[1.0, 5.0, 2.0, 3.0]]))
    tensor([[5., 3.]])
    """

    _function = staticmethod(F.max_pool1d)


class MaxPool2d(_MaxPool):
    """The largest value in each window of an image.

    >>> MaxPool2d(2)(minigrad.ones(4, 8, 28, 28)).shape
    torch.Size([4, 8, 14, 14])
    """

    _function = staticmethod(F.max_pool2d)


class AvgPool1d(_Pool):
    """The mean of each window of a sequence.

    >>> AvgPool1d(2)(minigrad.tensor([[1.0, 5.0, 2.0, 2.0]]))
    tensor([[3., 2.]])
    """

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        stride = None if stride is None else integers("AvgPool1d", stride)
        super().__init__(integers("AvgPool1d", kernel_size), stride, integers("AvgPool1d", padding), ceil_mode)
        self.count_include_pad = count_include_pad

    def forward(self, input: Tensor) -> Tensor:
        return F.avg_pool1d(input, self.kernel_size, self.stride, self.padding, self.ceil_mode, self.count_include_pad)


class AvgPool2d(_Pool):
    """The mean of each window of an image.

    >>> AvgPool2d(2)(minigrad.ones(4, 8, 28, 28)).shape
    torch.Size([4, 8, 14, 14])
    """

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode)
        self.count_include_pad, self.divisor_override = count_include_pad, divisor_override

    def forward(self, input: Tensor) -> Tensor:
        window = self.kernel_size, self.stride, self.padding, self.ceil_mode
        return F.avg_pool2d(input, *window, self.count_include_pad, self.divisor_override)


class _AdaptivePool(Module):
    _function: Callable[..., Tensor]

    def __init__(self, output_size: int | Sequence[int | None]) -> None:
        super().__init__()
        self.output_size = output_size

    def forward(self, input: Tensor) -> Tensor:
        return self._function(input, self.output_size)

    def extra_repr(self) -> str:
        return f"output_size={self.output_size}"


class AdaptiveAvgPool1d(_AdaptivePool):
    """Averages sequences of any length down to `output_size`.

    >>> AdaptiveAvgPool1d(1)(minigrad.tensor([[1.0, 3.0, 8.0]]))
    tensor([[4.]])
    """

    _function = staticmethod(F.adaptive_avg_pool1d)


class AdaptiveAvgPool2d(_AdaptivePool):
    """Averages images of any size down to `output_size`.

    >>> AdaptiveAvgPool2d((2, 2))(minigrad.ones(4, 8, 7, 9)).shape
    torch.Size([4, 8, 2, 2])
    """

    _function = staticmethod(F.adaptive_avg_pool2d)


class AdaptiveMaxPool1d(_AdaptivePool):
    """The largest value in each of `output_size` stretches of a sequence.

    >>> AdaptiveMaxPool1d(1)(minigrad.tensor([[1.0, 8.0, 3.0]]))
    tensor([[8.]])
    """

    _function = staticmethod(F.adaptive_max_pool1d)


class AdaptiveMaxPool2d(_AdaptivePool):
    """`AdaptiveMaxPool1d` for images."""

    _function = staticmethod(F.adaptive_max_pool2d)


class MaxUnpool2d(_Pool):
    """Puts values back where `MaxPool2d(return_indices=True)` found them, among zeros."""

    def __init__(self, kernel_size: Sizes, stride: Sizes | None = None, padding: Sizes = 0) -> None:
        size = per_axis("MaxUnpool2d", "kernel_size", kernel_size, 2)
        stride = per_axis("MaxUnpool2d", "stride", stride or size, 2)
        super().__init__(size, stride, per_axis("MaxUnpool2d", "padding", padding, 2, 0), False)

    def forward(self, input: Tensor, indices: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        return F.max_unpool2d(input, indices, self.kernel_size, self.stride, self.padding, output_size)
