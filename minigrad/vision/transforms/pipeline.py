"""Chains of transforms, and those that change values. Those with a `batch` method also take a whole batch."""

from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import Any

import numpy as np

from minigrad.backend import dtypes
from minigrad.core.functions.creation import as_tensor, from_numpy
from minigrad.core.tensor import Tensor
from minigrad.vision.pictures import size_of


class Compose:
    """Transforms applied one after another."""

    def __init__(self, transforms: Sequence[Callable[[Any], Any]]) -> None:
        self.transforms = transforms

    def __call__(self, img: Any) -> Any:
        for transform in self.transforms:
            img = transform(img)
        return img

    def __repr__(self) -> str:
        return "Compose(" + "".join(f"\n    {transform}" for transform in self.transforms) + "\n)"


class ToTensor:
    """From a PIL image or an H×W(×C) array to a C×H×W tensor. Bytes are scaled to [0, 1].

    >>> ToTensor()(numpy.array([[0, 255]], "uint8"))
    tensor([[[0., 1.]]])
    """

    def __call__(self, pic: Any) -> Tensor:
        if not isinstance(pic, np.ndarray) and not hasattr(pic, "getbands"):
            raise TypeError(f"ToTensor: pic should be PIL Image or ndarray. Got {type(pic)}")
        pixels = np.array(pic.convert("L") if getattr(pic, "mode", None) == "1" else pic)
        if pixels.ndim not in (2, 3):
            raise ValueError(f"ToTensor: pic should be 2/3 dimensional. Got shape {pixels.shape}")
        return self.batch(from_numpy(pixels[None]))[0]

    def batch(self, images: Tensor) -> Tensor:
        images = images.unsqueeze(1) if images.ndim == 3 else images.permute(0, 3, 1, 2).contiguous()
        return images / 255 if images.dtype is dtypes.uint8 else images

    def __repr__(self) -> str:
        return "ToTensor()"


class Normalize:
    """(image − mean) / std, with a mean and a std for each channel."""

    def __init__(self, mean: Any, std: Any, inplace: bool = False) -> None:
        self.mean, self.std, self.inplace = mean, std, inplace

    def __call__(self, tensor: Tensor) -> Tensor:
        if not isinstance(tensor, Tensor) or not tensor.is_floating_point():
            raise TypeError(
                f"Normalize: expected a float tensor, not {getattr(tensor, 'dtype', type(tensor))}. Use ToTensor()."
            )
        if tensor.ndim < 3:
            raise ValueError(f"Normalize: expected an image of shape (..., C, H, W), not {tuple(tensor.shape)}")
        mean, std = (as_tensor(each, tensor.dtype, tensor.device).reshape(-1, 1, 1) for each in (self.mean, self.std))
        if not std.all():
            raise ValueError("Normalize: std evaluated to zero, leading to division by zero")
        if not {len(mean), len(std)} <= {1, tensor.shape[-3]}:
            raise RuntimeError(
                f"Normalize: {len(mean)} means and {len(std)} stds do not fit an image with {tensor.shape[-3]} channels"
            )
        return tensor.sub_(mean).div_(std) if self.inplace else (tensor - mean) / std

    batch = __call__

    def __repr__(self) -> str:
        return f"Normalize(mean={self.mean}, std={self.std})"


class Grayscale:
    """The brightness of each pixel, in one channel or in three equal ones.

    >>> Grayscale()(minigrad.tensor([0.0, 1.0, 0.0]).view(3, 1, 1))
    tensor([[[0.5870]]])
    """

    def __init__(self, num_output_channels: int = 1) -> None:
        if num_output_channels not in (1, 3):
            raise ValueError(f"Grayscale: num_output_channels is 1 or 3, not {num_output_channels}")
        self.num_output_channels = num_output_channels

    def __call__(self, img: Any) -> Any:
        size_of("Grayscale", img)
        if not isinstance(img, Tensor):
            return img.convert("L").convert("L" if self.num_output_channels == 1 else "RGB")
        if img.shape[-3:-2] not in ((1,), (3,)):
            raise TypeError(f"Grayscale: expected shape (..., 1 or 3, H, W), not {tuple(img.shape)}")
        if img.shape[-3] == 1:  # torchvision leaves a grey tensor as it is
            return img.clone()
        red, green, blue = img.split(1, -3)
        return (
            (red * 0.2989 + green * 0.587 + blue * 0.114).to(img.dtype).repeat_interleave(self.num_output_channels, -3)
        )

    def __repr__(self) -> str:
        return f"Grayscale(num_output_channels={self.num_output_channels})"


class Lambda:
    """Any function, as a transform. It is given one sample at a time."""

    def __init__(self, lambd: Callable[[Any], Any]) -> None:
        if not callable(lambd):
            raise TypeError(f"Argument lambd should be callable, got {type(lambd).__name__!r}")
        self.lambd = lambd

    def __call__(self, img: Any) -> Any:
        return self.lambd(img)

    def __repr__(self) -> str:
        return "Lambda()"


def steps_of(transform: Any) -> list[Any]:
    """A transform as a flat list of steps."""
    if type(transform) is Compose:
        return [step for part in transform.transforms for step in steps_of(part)]
    return [] if transform is None else [transform]


def leading_batch_steps(steps: list[Any]) -> list[Any]:
    """The first steps, as far as they can take a batch of raw images: ToTensor, and any Normalize after it."""
    if not steps or type(steps[0]) is not ToTensor:
        return []
    return [steps[0], *takewhile(lambda step: type(step) is Normalize, steps[1:])]
