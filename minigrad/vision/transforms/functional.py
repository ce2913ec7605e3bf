"""The transforms that draw nothing at random, as functions: for treating an image and its mask alike.

>>> hflip(minigrad.tensor([[[1, 2, 3]]]))
tensor([[[3, 2, 1]]])
"""

from typing import Any

from minigrad.core.tensor import Tensor
from minigrad.missing import module_getattr
from minigrad.vision.cropping import CenterCrop, Pad
from minigrad.vision.pictures import ToPILImage, on_pixels, size_of
from minigrad.vision.transforms.pipeline import Grayscale, Normalize, ToTensor
from minigrad.vision.warping import InterpolationMode, Resize

__all__ = [
    "InterpolationMode", "center_crop", "crop", "hflip", "normalize", "pad", "resize", "rgb_to_grayscale",
    "to_pil_image", "to_tensor", "vflip",
]  # fmt: skip
__getattr__ = module_getattr(__name__)


def to_tensor(pic: Any) -> Tensor:
    return ToTensor()(pic)


def to_pil_image(pic: Any, mode: str | None = None) -> Any:
    return ToPILImage(mode)(pic)


def normalize(tensor: Tensor, mean: Any, std: Any, inplace: bool = False) -> Tensor:
    return Normalize(mean, std, inplace)(tensor)


def rgb_to_grayscale(img: Any, num_output_channels: int = 1) -> Any:
    return Grayscale(num_output_channels)(img)


def resize(img: Any, size: Any, *args: Any, **kwargs: Any) -> Any:
    return Resize(size, *args, **kwargs)(img)


def pad(img: Any, padding: Any, fill: Any = 0, padding_mode: str = "constant") -> Any:
    return Pad(padding, fill, padding_mode)(img)


def center_crop(img: Any, output_size: Any) -> Any:
    return CenterCrop(output_size)(img)


def crop(img: Any, top: int, left: int, height: int, width: int) -> Any:
    """What lies outside the image is 0."""
    rows, columns = size_of("crop", img)
    return pad(img, (-left, -top, left + width - columns, top + height - rows))


def hflip(img: Any) -> Any:
    return on_pixels("hflip", img, lambda x: x.flip(-1))


def vflip(img: Any) -> Any:
    return on_pixels("vflip", img, lambda x: x.flip(-2))
