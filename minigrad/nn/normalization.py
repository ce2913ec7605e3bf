"""Layers that normalise their input."""

from collections.abc import Sequence
from typing import Any

from minigrad.backend import dtypes
from minigrad.backend.vocabulary import Shape
from minigrad.core.functions.arguments import array_of, integers
from minigrad.core.functions.creation import empty, ones, zeros
from minigrad.core.tensor import Tensor
from minigrad.nn import functional as F
from minigrad.nn import init
from minigrad.nn.module import Module
from minigrad.nn.parameter import Parameter


class _Norm(Module):
    """What comes after standardizing: a weight that starts at 1 and a bias that starts at 0, where they are wanted."""

    weight: Parameter | None
    bias: Parameter | None

    def __init__(self, shape: Shape, eps: Any, device: Any, dtype: Any, **wanted: bool) -> None:
        super().__init__()
        self.eps = eps
        for name, is_wanted in wanted.items():
            self.register_parameter(name, Parameter(empty(shape, device=device, dtype=dtype)) if is_wanted else None)

    def reset_parameters(self) -> None:
        for name, start in (("weight", 1), ("bias", 0)):
            if getattr(self, name, None) is not None:
                init.constant_(getattr(self, name), start)


class LayerNorm(_Norm):
    """Gives the last dimensions of each sample mean 0 and variance 1, then scales and shifts them.

    >>> LayerNorm(2)(minigrad.tensor([10.0, 14.0])).detach()
    tensor([-1.0000,  1.0000])
    """

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        shape = integers("LayerNorm", normalized_shape)
        super().__init__(shape, eps, device, dtype, weight=elementwise_affine, bias=elementwise_affine and bias)
        self.normalized_shape, self.elementwise_affine = shape, elementwise_affine
        self.reset_parameters()

    def forward(self, input: Tensor) -> Tensor:
        return F.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        return (
            f"{self.normalized_shape}, eps={self.eps}, elementwise_affine={self.elementwise_affine}, "
            f"bias={self.bias is not None}"
        )


class RMSNorm(_Norm):
    """Divides the last dimensions of each sample by their root mean square, then scales them.

    >>> RMSNorm(2)(minigrad.tensor([1.0, 7.0])).detach()
    tensor([0.2000, 1.4000])
    """

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float | None = None,
        elementwise_affine: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        shape = integers("RMSNorm", normalized_shape)
        super().__init__(shape, eps, device, dtype, weight=elementwise_affine)
        self.normalized_shape, self.elementwise_affine = shape, elementwise_affine
        self.reset_parameters()

    def forward(self, x: Tensor) -> Tensor:
        return F.rms_norm(x, self.normalized_shape, self.weight, self.eps)

    def extra_repr(self) -> str:
        return f"{self.normalized_shape}, eps={self.eps}, elementwise_affine={self.elementwise_affine}"


class GroupNorm(_Norm):
    """Standardizes each group of channels of each sample, so the batch's size does not matter.

    >>> GroupNorm(2, 6)(minigrad.ones(1, 6, 5, 5)).shape
    torch.Size([1, 6, 5, 5])
    """

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        if num_groups < 1 or num_channels % num_groups:
            raise ValueError(f"GroupNorm: num_channels ({num_channels}) must be divisible by num_groups ({num_groups})")
        super().__init__((num_channels,), eps, device, dtype, weight=affine, bias=affine and bias)
        self.num_groups, self.num_channels, self.affine = num_groups, num_channels, affine
        self.reset_parameters()

    def forward(self, input: Tensor) -> Tensor:
        return F.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        return (
            f"{self.num_groups}, {self.num_channels}, eps={self.eps}, affine={self.affine}, "
            f"bias={self.bias is not None}"
        )


class _RunningNorm(_Norm):
    """A norm for each channel, which may keep running statistics to use after `eval()`."""

    running_mean: Tensor | None
    running_var: Tensor | None
    num_batches_tracked: Tensor | None
    _ranks: tuple[int, ...]  # how many dimensions the input may have

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__((num_features,), eps, device, dtype, weight=affine, bias=affine and bias)
        self.num_features, self.momentum, self.affine = num_features, momentum, affine
        self.track_running_stats = track_running_stats
        for name, start in (
            ("running_mean", zeros(num_features, device=device, dtype=dtype)),
            ("running_var", ones(num_features, device=device, dtype=dtype)),
            ("num_batches_tracked", zeros((), device=device, dtype=dtypes.int64)),
        ):
            self.register_buffer(name, start if track_running_stats else None)
        self.reset_parameters()

    def reset_running_stats(self) -> None:
        for buffer, start in ((self.running_mean, 0), (self.running_var, 1), (self.num_batches_tracked, 0)):
            if self.track_running_stats and buffer is not None:
                buffer.fill_(start)

    def reset_parameters(self) -> None:
        self.reset_running_stats()
        super().reset_parameters()

    def _check_input_dim(self, input: Tensor) -> None:
        name = type(self).__name__
        if array_of(name, input).ndim not in self._ranks:
            raise ValueError(
                f"{name}: expected {' or '.join(f'{rank}D' for rank in self._ranks)} input (got {input.ndim}D input, "
                f"of shape {input._array.shape}). The 1d layers take features or sequences, and the 2d layers images."
            )

    def extra_repr(self) -> str:
        return (
            f"{self.num_features}, eps={self.eps}, momentum={self.momentum}, affine={self.affine}, "
            f"bias={self.bias is not None}, track_running_stats={self.track_running_stats}"
        )


class _BatchNorm(_RunningNorm):
    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        mean, var, momentum = self.running_mean, self.running_var, self.momentum or 0.0
        share: float | Tensor = momentum
        if self.training and not self.track_running_stats:
            mean = var = None
        elif self.training and mean is not None and self.num_batches_tracked is not None:
            self.num_batches_tracked.add_(1)
            if self.momentum is None:  # a plain average. As a tensor, the count need not be read from the device.
                share = 1 / self.num_batches_tracked.to(mean.dtype)
        return F.batch_norm(input, mean, var, self.weight, self.bias, self.training or mean is None, share, self.eps)


class BatchNorm1d(_BatchNorm):
    """Standardizes each feature of (batch, features) or (batch, features, length) over the batch.

    After `eval()` it uses the running statistics that it kept while training.

    >>> layer = BatchNorm1d(1)
    >>> layer(minigrad.tensor([[1.0], [5.0]])).detach().flatten(), layer.running_mean
    (tensor([-1.0000,  1.0000]), tensor([0.3000]))
    """

    _ranks = (2, 3)


class BatchNorm2d(_BatchNorm):
    """`BatchNorm1d` for images, (batch, channels, height, width).

    >>> BatchNorm2d(3)(minigrad.ones(2, 3, 4, 4)).shape
    torch.Size([2, 3, 4, 4])
    """

    _ranks = (4,)


class _InstanceNorm(_RunningNorm):
    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = False,
        track_running_stats: bool = False,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias)

    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        is_batch = input.ndim == self._ranks[1]
        y = F.instance_norm(
            input if is_batch else input.unsqueeze(0),
            self.running_mean,
            self.running_var,
            self.weight,
            self.bias,
            self.training or not self.track_running_stats,
            self.momentum or 0.0,
            self.eps,
        )
        return y if is_batch else y.squeeze(0)


class InstanceNorm1d(_InstanceNorm):
    """Standardizes each channel of each sequence.

    >>> InstanceNorm1d(1)(minigrad.tensor([[1.0, 5.0]]))
    tensor([[-1.0000,  1.0000]])
    """

    _ranks = (2, 3)


class InstanceNorm2d(_InstanceNorm):
    """Standardizes each channel of each image.

    >>> InstanceNorm2d(3)(minigrad.ones(2, 3, 4, 4)).shape
    torch.Size([2, 3, 4, 4])
    """

    _ranks = (3, 4)


class CosineSimilarity(Module):
    """The cosine of the angle between two vectors along `dim`.

    >>> CosineSimilarity(0)(minigrad.tensor([3.0, 4.0]), minigrad.tensor([2.0, 0.0]))
    tensor(0.6000)
    """

    def __init__(self, dim: int = 1, eps: float = 1e-8) -> None:
        super().__init__()
        self.dim, self.eps = dim, eps

    def forward(self, x1: Tensor, x2: Tensor) -> Tensor:
        return F.cosine_similarity(x1, x2, self.dim, self.eps)
