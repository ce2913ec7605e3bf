"""Layers that pad or resample their input."""

from collections.abc import Sequence

from minigrad.core.functions.arguments import integers
from minigrad.core.tensor import Tensor
from minigrad.nn import functional as F
from minigrad.nn.functional.windows import Sizes
from minigrad.nn.module import Module


class _Pad2d(Module):
    _mode: str

    def __init__(self, padding: Sizes) -> None:
        super().__init__()
        self.padding = integers(type(self).__name__, padding) * (1 if isinstance(padding, Sequence) else 4)

    def forward(self, input: Tensor) -> Tensor:
        return F.pad(input, self.padding, self._mode)

    def extra_repr(self) -> str:
        return str(self.padding)


class ZeroPad2d(_Pad2d):
    """Puts a border of zeros around images: one width, or (left, right, top, bottom).

    >>> ZeroPad2d((1, 0, 0, 1))(minigrad.ones(1, 1, 1))
    tensor([[[0., 1.],
             [0., 0.]]])
    """

    _mode = "constant"


class ReflectionPad2d(_Pad2d):
    """Pads images with their mirror images.

    >>> ReflectionPad2d((2, 0, 0, 0))(minigrad.tensor([[[1.0, 2.0, 3.0]]]))
    tensor([[[3., 2., 1., 2., 3.]]])
    """

    _mode = "reflect"


class ReplicationPad2d(_Pad2d):
    """Pads images with copies of their edges.

    >>> ReplicationPad2d((2, 0, 0, 0))(minigrad.tensor([[[1.0, 2.0, 3.0]]]))
    tensor([[[1., 1., 1., 2., 3.]]])
    """

    _mode = "replicate"


class Upsample(Module):
    """Resamples its input to a size, or by a factor.

    >>> Upsample(scale_factor=2)(minigrad.tensor([[[1.0, 2.0]]]))
    tensor([[[1., 1., 2., 2.]]])
    """

    def __init__(
        self,
        size: Sizes | None = None,
        scale_factor: float | Sequence[float] | None = None,
        mode: str = "nearest",
        align_corners: bool | None = None,
        recompute_scale_factor: bool | None = None,
    ) -> None:
        super().__init__()
        if scale_factor is not None:
            scale_factor = (
                tuple(map(float, scale_factor)) if isinstance(scale_factor, Sequence) else float(scale_factor)
            )
        self.size, self.scale_factor, self.mode = size, scale_factor, mode
        self.align_corners, self.recompute_scale_factor = align_corners, recompute_scale_factor

    def forward(self, input: Tensor) -> Tensor:
        return F.interpolate(
            input, self.size, self.scale_factor, self.mode, self.align_corners, self.recompute_scale_factor
        )

    def extra_repr(self) -> str:
        amount = f"size={self.size}" if self.scale_factor is None else f"scale_factor={self.scale_factor}"
        return f"{amount}, mode={self.mode!r}"


class PixelShuffle(Module):
    """Makes each r² channels one channel that is r times as high and as wide.

    >>> PixelShuffle(2)(minigrad.ones(1, 8, 3, 3)).shape
    torch.Size([1, 2, 6, 6])
    """

    def __init__(self, upscale_factor: int) -> None:
        super().__init__()
        self.upscale_factor = upscale_factor

    def forward(self, input: Tensor) -> Tensor:
        return F.pixel_shuffle(input, self.upscale_factor)

    def extra_repr(self) -> str:
        return f"upscale_factor={self.upscale_factor}"


class Unfold(Module):
    """Cuts images into patches, a column for each.

    >>> Unfold(2, stride=2)(minigrad.ones(5, 3, 4, 4)).shape
    torch.Size([5, 12, 4])
    """

    def __init__(self, kernel_size: Sizes, dilation: Sizes = 1, padding: Sizes = 0, stride: Sizes = 1) -> None:
        super().__init__()
        self.kernel_size, self.dilation, self.padding, self.stride = kernel_size, dilation, padding, stride

    def forward(self, input: Tensor) -> Tensor:
        return F.unfold(input, self.kernel_size, self.dilation, self.padding, self.stride)

    def extra_repr(self) -> str:
        return ", ".join(f"{name}={getattr(self, name)}" for name in ("kernel_size", "dilation", "padding", "stride"))
