"""Between tensors and Pillow's images. Pillow is imported when it is first needed."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from minigrad.core.functions.creation import from_numpy
from minigrad.core.tensor import Tensor


def pillow() -> Any:
    try:
        return import_module("PIL.Image")
    except ImportError:
        raise ImportError("this needs Pillow, for its images. Run: pip install pillow") from None


def size_of(name: str, img: Any) -> tuple[int, int]:
    """The height and width of a Pillow image, or of a tensor's last two dimensions."""
    if isinstance(img, Tensor) and img.ndim >= 2:
        return img.shape[-2], img.shape[-1]
    if not hasattr(img, "getbands"):
        found = f"shape {tuple(img.shape)}" if isinstance(img, Tensor) else type(img).__name__
        raise TypeError(f"{name}: img should be PIL Image or a Tensor of shape (..., H, W), not {found}")
    return img.height, img.width


def on_pixels(name: str, img: Any, change: Callable[[Tensor], Tensor]) -> Any:
    """Apply a function of a (..., H, W) tensor to either kind of image."""
    size_of(name, img)
    if isinstance(img, Tensor):
        return change(img)
    pixels = change(from_numpy(np.atleast_3d(np.array(img))).permute(2, 0, 1)).permute(1, 2, 0)
    size = pixels.shape[1], pixels.shape[0]
    result = pillow().frombytes(img.mode, size, pixels.numpy().tobytes(), "raw", "1;8" if img.mode == "1" else img.mode)
    if img.mode == "P":
        result.putpalette(img.getpalette())
    return result


class ToPILImage:
    """From a C×H×W tensor or an H×W×C array to a Pillow image. Floats from 0 to 1 become bytes.

    >>> ToPILImage()
    ToPILImage()
    """

    MODES = {1: ("L", "F", "I", "I;16"), 2: ("LA",), 3: ("RGB", "YCbCr", "HSV"), 4: ("RGBA", "CMYK", "RGBX")}
    TYPES = {"F": "float32", "I": "int32", "I;16": "int16"}  # the other modes hold bytes

    def __init__(self, mode: str | None = None) -> None:
        self.mode = mode

    def __call__(self, pic: Any) -> Any:
        if isinstance(pic, Tensor):
            pic = (pic.permute(1, 2, 0) if pic.ndim == 3 else pic).numpy(force=True)
        if not isinstance(pic, np.ndarray):
            raise TypeError(f"ToPILImage: pic should be Tensor or ndarray, not {type(pic).__name__}")
        if pic.ndim not in (2, 3) or np.atleast_3d(pic).shape[2] not in self.MODES:
            raise ValueError(f"ToPILImage: expected one image of 1 to 4 channels, not (H, W, C) = {pic.shape}")
        pixels = np.atleast_3d((pic * 255).astype(np.uint8) if pic.dtype.kind == "f" and self.mode != "F" else pic)
        for mode in self.MODES[pixels.shape[2]]:
            if self.mode in (None, mode) and self.TYPES.get(mode, "uint8") == pixels.dtype.name:
                return pillow().frombytes(mode, pixels.shape[1::-1], pixels.tobytes())
        raise ValueError(f"ToPILImage: {pixels.shape[2]} channels of {pixels.dtype} fit no image of mode={self.mode}")

    def __repr__(self) -> str:
        return f"ToPILImage({f'mode={self.mode}' if self.mode else ''})"
