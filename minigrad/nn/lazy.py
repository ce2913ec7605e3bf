"""Layers that learn the size of their input at the first call, and then become the ordinary layer."""

from collections.abc import Mapping
from typing import Any

from minigrad.core.tensor import Tensor
from minigrad.nn.convolution import Conv2d
from minigrad.nn.functional.windows import Sizes, image_of
from minigrad.nn.layers import Linear


def _become(layer: Any, ordinary: type, shape: tuple[int, ...]) -> None:
    """The parameters stay the same objects, since an optimizer may hold them already."""
    layer.weight.data = layer.weight.new_empty(shape)
    if layer.bias is not None:
        layer.bias.data = layer.bias.new_empty(shape[0])
    layer.__class__ = ordinary
    layer.reset_parameters()


class LazyLinear(Linear):
    """`Linear`, without `in_features`.

    >>> layer = LazyLinear(2)
    >>> layer(minigrad.ones(5, 3)).shape, layer
    (torch.Size([5, 2]), Linear(in_features=3, out_features=2, bias=True))
    """

    def __init__(self, out_features: int, bias: bool = True, device: Any = None, dtype: Any = None) -> None:
        super().__init__(0, out_features, bias, device, dtype)

    def reset_parameters(self) -> None:
        """Nothing is drawn until the size is known."""

    def _take_size(self, in_features: int) -> None:
        self.in_features = in_features
        _become(self, Linear, (self.out_features, in_features))

    def _before_loading(self, state_dict: Mapping[str, Any], prefix: str) -> None:
        if f"{prefix}weight" in state_dict:
            self._take_size(state_dict[f"{prefix}weight"].shape[-1])

    def forward(self, input: Tensor) -> Tensor:
        self._take_size(input.shape[-1])
        return self.forward(input)


class LazyConv2d(Conv2d):
    """`Conv2d`, without `in_channels`.

    >>> LazyConv2d(4, 3)(minigrad.ones(1, 2, 5, 5)).shape
    torch.Size([1, 4, 3, 3])
    """

    def __init__(self, out_channels: int, kernel_size: Sizes, *args: Any, **kwargs: Any) -> None:
        super().__init__(0, out_channels, kernel_size, *args, **kwargs)

    def reset_parameters(self) -> None:
        """Nothing is drawn until the size is known."""

    def _take_size(self, in_channels: int) -> None:
        if in_channels % self.groups:
            raise ValueError(
                f"LazyConv2d: the input's {in_channels} channels are not divisible by groups={self.groups}"
            )
        self.in_channels = in_channels
        _become(self, Conv2d, (self.out_channels, in_channels // self.groups, *self.kernel_size))

    def _before_loading(self, state_dict: Mapping[str, Any], prefix: str) -> None:
        if f"{prefix}weight" in state_dict:
            self._take_size(state_dict[f"{prefix}weight"].shape[1] * self.groups)

    def forward(self, input: Tensor) -> Tensor:
        image_of("LazyConv2d", input, 2)
        self._take_size(input.shape[-3])
        return self.forward(input)
