"""A batch of images as one picture. The file has torchvision's name for it."""

from typing import Any

from minigrad.core.functions.joining import stack
from minigrad.core.grad_mode import no_grad
from minigrad.core.tensor import Tensor
from minigrad.missing import module_getattr
from minigrad.vision.pictures import ToPILImage

__getattr__ = module_getattr(__name__)


def _stretched(images: Tensor, value_range: tuple[float, float] | None) -> Tensor:
    low, high = value_range or (float(images.min()), float(images.max()))
    return (images.clamp(low, high) - low) / max(high - low, 1e-5)


@no_grad()
def make_grid(
    tensor: Tensor | list[Tensor],
    nrow: int = 8,
    padding: int = 2,
    normalize: bool = False,
    value_range: tuple[float, float] | None = None,
    scale_each: bool = False,
    pad_value: float = 0.0,
) -> Tensor:
    """Lay a B×C×H×W batch out as one C×H×W image, `nrow` to a row. Grey images get three channels.

    `normalize` takes `value_range`, or the batch's own range, or with `scale_each` each image's, to [0, 1].

    >>> make_grid(minigrad.zeros(6, 1, 28, 28), nrow=3).shape
    torch.Size([3, 62, 92])
    """
    images = stack(tensor) if isinstance(tensor, list) else tensor
    if not isinstance(images, Tensor):
        raise TypeError(f"make_grid: expected a tensor or a list of tensors, not {type(tensor).__name__}")
    if not 2 <= images.ndim <= 4 or not images.numel() or nrow < 1:
        raise ValueError(
            f"make_grid: expected images of shape (B, C, H, W) and nrow > 0, not {tuple(images.shape)} and {nrow}"
        )
    images = images[(None,) * (4 - images.ndim)]
    images = images.repeat(1, 3, 1, 1) if images.shape[1] == 1 else images
    if normalize:
        images = stack([_stretched(x, value_range) for x in images]) if scale_each else _stretched(images, value_range)
    count, channels, height, width = images.shape
    if count == 1:
        return images[0]
    down, across = height + padding, width + padding
    grid = images.new_full(
        (channels, -(-count // nrow) * down + padding, min(nrow, count) * across + padding), pad_value
    )
    for i, image in enumerate(images):
        top, left = i // nrow * down + padding, i % nrow * across + padding
        grid[:, top : top + height, left : left + width] = image
    return grid


def save_image(tensor: Tensor | list[Tensor], fp: Any, format: str | None = None, **kwargs: Any) -> None:
    """Write `make_grid(tensor, **kwargs)`, whose values run from 0 to 1, to a path or a file. It needs Pillow."""
    levels = make_grid(tensor, **kwargs).detach() * 255 + 0.5
    ToPILImage()(levels.clamp(0, 255).byte()).save(fp, format=format)
