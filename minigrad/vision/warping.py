"""Transforms that sample the image between its pixels: resizing, rotating and skewing."""

import math
from collections.abc import Sequence
from enum import Enum
from typing import Any

import numpy as np

from minigrad.core.functions.creation import empty
from minigrad.core.tensor import Tensor
from minigrad.vision.cropping import repeated
from minigrad.vision.pictures import pillow, size_of


class InterpolationMode(Enum):
    """How a value between pixels is found. Pillow's own numbers for these are accepted too."""

    NEAREST, LANCZOS, BILINEAR, BICUBIC, BOX, HAMMING = "nearest", "lanczos", "bilinear", "bicubic", "box", "hamming"


_IN_PILLOWS_ORDER = list(InterpolationMode)


def _mode(given: InterpolationMode | int) -> InterpolationMode:
    return _IN_PILLOWS_ORDER[given] if isinstance(given, int) else InterpolationMode(given)


class Resize:
    """To (height, width); or, given one number, to that length of the shorter side.

    >>> Resize((1, 4))(minigrad.tensor([[[0.0, 4.0]]]))
    tensor([[[0., 1., 3., 4.]]])
    """

    def __init__(
        self,
        size: int | Sequence[int],
        interpolation: InterpolationMode | int = InterpolationMode.BILINEAR,
        max_size: int | None = None,
        antialias: bool | None = True,
    ) -> None:
        shortest = repeated("Resize", size, 2)[0]
        if max_size is not None and (np.size(size) != 1 or max_size <= shortest):
            raise ValueError(f"Resize: max_size={max_size} needs a size that is one smaller number, not {size}")
        self.size, self.interpolation, self.max_size, self.antialias = size, _mode(interpolation), max_size, antialias

    def _new_size(self, height: int, width: int) -> tuple[int, ...]:
        sides = repeated("Resize", self.size, 2)
        if np.size(self.size) == 2:
            return sides
        short, long = sides[0], int(sides[0] * max(height, width) / min(height, width))
        if self.max_size is not None and long > self.max_size:
            short, long = int(self.max_size * short / long), self.max_size
        return (long, short) if width <= height else (short, long)

    def _weights(self, old: int, new: int) -> np.ndarray:
        """Each old pixel's share in each new one."""
        if self.interpolation is InterpolationMode.NEAREST:
            return np.eye(old)[(np.arange(new, dtype=np.float32) * np.float32(old / new)).astype(int)]
        if self.interpolation is not InterpolationMode.BILINEAR:
            raise NotImplementedError(
                f"Resize: minigrad has {self.interpolation} for PIL images. Put it before ToTensor."
            )
        distances = abs((np.arange(new)[:, None] + 0.5) * old / new - (np.arange(old) + 0.5))
        tent = np.maximum(1 - distances / (max(old / new, 1) if self.antialias else 1), 0)
        return tent / tent.sum(1, keepdims=True)

    def __call__(self, img: Any) -> Any:
        old = size_of("Resize", img)
        new = self._new_size(*old)
        if new == old:
            return img
        if not isinstance(img, Tensor):  # Pillow always antialiases, here as in torchvision
            return img.resize(new[::-1], _IN_PILLOWS_ORDER.index(self.interpolation))
        x = img if img.is_floating_point() else img.float()
        down, across = (x.new_tensor(self._weights(*pair)) for pair in zip(old, new, strict=True))
        resized = down @ x @ across.T
        return resized if x is img else resized.round().to(img.dtype)

    def __repr__(self) -> str:
        options = f"interpolation={self.interpolation.value}, max_size={self.max_size}, antialias={self.antialias}"
        return f"Resize(size={self.size}, {options})"


def _uniform(low: float, high: float) -> float:
    return empty(1).uniform_(low, high).item()


class _RandomWarp:
    def __init__(self, degrees: Any, interpolation: InterpolationMode | int, center: Any, fill: Any) -> None:
        self.degrees, self.interpolation = self._ranges("degrees", degrees, 2), _mode(interpolation)
        self.center, self.fill = center, 0 if fill is None else fill

    def _ranges(self, name: str, given: Any, *lengths: int) -> list[float]:
        """One number stands for the range from its negative."""
        bounds = [float(each) for each in (given if isinstance(given, Sequence) else (-given, given))]
        if len(bounds) not in lengths or bounds[0] > bounds[1]:
            raise ValueError(f"{type(self).__name__}: {name} is a positive number or (least, most), not {given}")
        return bounds

    def _for_pillow(self, img: Any) -> dict[str, Any]:
        name = type(self).__name__
        size_of(name, img)
        if isinstance(img, Tensor):
            raise NotImplementedError(f"{name}: minigrad has it for PIL images, not tensors. Put it before ToTensor.")
        fill = tuple(map(float if img.mode == "F" else int, repeated(name, self.fill, len(img.getbands()))))
        return {
            "resample": _IN_PILLOWS_ORDER.index(self.interpolation),
            "fillcolor": fill[0] if len(fill) == 1 else fill,
        }

    def _text(self, **shown: Any) -> str:
        parts = [f", {name}={value}" for name, value in shown.items() if value is not None]
        return f"{type(self).__name__}(degrees={self.degrees}{''.join(parts)})"


class RandomRotation(_RandomWarp):
    """Turns a Pillow image anticlockwise by a random angle.

    >>> RandomRotation(10).degrees
    [-10.0, 10.0]
    """

    def __init__(
        self,
        degrees: Any,
        interpolation: InterpolationMode | int = InterpolationMode.NEAREST,
        expand: bool = False,
        center: Any = None,
        fill: Any = 0,
    ) -> None:
        super().__init__(degrees, interpolation, center, fill)
        self.expand = expand

    def __call__(self, img: Any) -> Any:
        options = self._for_pillow(img)
        return img.rotate(_uniform(*self.degrees), expand=self.expand, center=self.center, **options)

    def __repr__(self) -> str:
        return self._text(
            interpolation=self.interpolation.value, expand=self.expand, center=self.center, fill=self.fill
        )


class RandomAffine(_RandomWarp):
    """Shears, scales, turns and shifts a Pillow image at random. `translate` is in shares of its width and height."""

    def __init__(
        self,
        degrees: Any,
        translate: Sequence[float] | None = None,
        scale: Sequence[float] | None = None,
        shear: Any = None,
        interpolation: InterpolationMode | int = InterpolationMode.NEAREST,
        fill: Any = 0,
        center: Any = None,
    ) -> None:
        super().__init__(degrees, interpolation, center, fill)
        if translate is not None and (len(translate) != 2 or not all(0 <= share <= 1 for share in translate)):
            raise ValueError(f"RandomAffine: translate is two shares from 0 to 1, not {translate}")
        if scale is not None and (len(scale) != 2 or min(scale) <= 0):
            raise ValueError(f"RandomAffine: scale is a positive (least, most), not {scale}")
        self.translate, self.scale = translate, scale
        self.shear = None if shear is None else self._ranges("shear", shear, 2, 4)

    def __call__(self, img: Any) -> Any:
        options, angle = self._for_pillow(img), math.radians(_uniform(*self.degrees))
        reaches = np.multiply(self.translate, img.size) if self.translate else ()
        shift = [round(_uniform(-reach, reach)) for reach in reaches] or 0
        scale = _uniform(*self.scale) if self.scale else 1
        slants = [math.tan(math.radians(_uniform(*each))) for each in np.reshape(self.shear or [], (-1, 2))]
        across, down, *_ = (*slants, 0, 0)
        # Pillow asks where each new pixel comes from, so the steps are undone, from the last to the first.
        unturn = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
        back = np.array([[1, across], [0, 1]]) @ np.array([[1, 0], [down, 1]]) @ unturn / scale
        center = np.array(img.size) / 2 if self.center is None else np.array(self.center)
        matrix = np.column_stack([back, center - back @ (center + shift)])
        return img.transform(img.size, pillow().Transform.AFFINE, matrix.ravel().tolist(), **options)

    def __repr__(self) -> str:
        interpolation = None if self.interpolation is InterpolationMode.NEAREST else self.interpolation.value
        moves = {"translate": self.translate, "scale": self.scale, "shear": self.shear}
        return self._text(**moves, interpolation=interpolation, fill=self.fill or None, center=self.center)
