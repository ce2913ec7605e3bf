"""Transforms that move whole pixels: padding, cropping and flipping. They take Pillow's images and tensors."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from minigrad.core.functions.creation import as_tensor
from minigrad.core.functions.random import rand, randint
from minigrad.core.tensor import Tensor
from minigrad.vision.pictures import on_pixels, size_of


def repeated(name: str, given: Any, count: int) -> tuple[Any, ...]:
    """A number, or a short sequence, repeated to so many."""
    values = tuple(given) if isinstance(given, Sequence) else (given,)
    if not values or count % len(values):
        raise ValueError(f"{name}: {given} cannot stand for {count} values")
    return values * (count // len(values))


def _crop(name: str, img: Any, top: int, left: int, height: int, width: int) -> Any:
    return on_pixels(name, img, lambda x: x[..., top : top + height, left : left + width])


class Pad:
    """Adds a border of one width, of (across, down), or of (left, top, right, bottom).

    >>> Pad((1, 0))(minigrad.ones(1, 1, 1))
    tensor([[[0., 1., 0.]]])
    """

    def __init__(self, padding: Any, fill: Any = 0, padding_mode: str = "constant") -> None:
        if padding_mode not in ("constant", "edge", "reflect", "symmetric"):
            raise ValueError(f"Pad: padding_mode is constant, edge, reflect or symmetric, not {padding_mode!r}")
        repeated("Pad", padding, 4)
        self.padding, self.fill, self.padding_mode = padding, fill, padding_mode

    def _sources(self, length: int, before: int, after: int, device: Any) -> Tensor:
        """For each new row or column, the old one that it shows, or -1. A negative border crops."""
        kept, widths = np.arange(max(-before, 0), length + min(after, 0)), (max(before, 0), max(after, 0))
        options: Any = {"constant_values": -1} if self.padding_mode == "constant" else {"mode": self.padding_mode}
        return as_tensor(np.pad(kept, widths, **options), device=device)

    def _padded(self, x: Tensor) -> Tensor:
        left, top, right, bottom = repeated("Pad", self.padding, 4)
        rows = self._sources(x.shape[-2], top, bottom, x.device).unsqueeze(1)
        columns = self._sources(x.shape[-1], left, right, x.device)
        fill = (
            x.new_tensor(self.fill).reshape(-1, 1, 1) if isinstance(self.fill, Sequence) else x.new_full((), self.fill)
        )
        return x[..., rows, columns].where((rows >= 0) & (columns >= 0), fill)

    def __call__(self, img: Any) -> Any:
        return on_pixels("Pad", img, self._padded)

    def __repr__(self) -> str:
        return f"Pad(padding={self.padding}, fill={self.fill}, padding_mode={self.padding_mode})"


class CenterCrop:
    """The middle of the image, as a square or (height, width). A smaller image is padded with zeros."""

    def __init__(self, size: Any) -> None:
        self.size = repeated("CenterCrop", size, 2)

    def __call__(self, img: Any) -> Any:
        down, across = (old - new for old, new in zip(size_of("CenterCrop", img), self.size, strict=True))
        top, left = (round(spare / 2) if spare > 0 else -(-spare // 2) for spare in (down, across))
        if min(down, across) >= 0:
            return _crop("CenterCrop", img, top, left, *self.size)
        return Pad((-left, -top, left - across, top - down))(img)

    def __repr__(self) -> str:
        return f"CenterCrop(size={self.size})"


class RandomCrop:
    """A part of the image at a random place, after any padding."""

    def __init__(
        self, size: Any, padding: Any = None, pad_if_needed: bool = False, fill: Any = 0, padding_mode: str = "constant"
    ) -> None:
        self.size, self.padding, self.pad_if_needed = repeated("RandomCrop", size, 2), padding, pad_if_needed
        self.fill, self.padding_mode = fill, padding_mode

    def _spare(self, img: Any) -> list[int]:
        return [old - new for old, new in zip(size_of("RandomCrop", img), self.size, strict=True)]

    def __call__(self, img: Any) -> Any:
        if self.padding is not None:
            img = Pad(self.padding, self.fill, self.padding_mode)(img)
        if self.pad_if_needed:
            img = Pad([max(-each, 0) for each in self._spare(img)[::-1]], self.fill, self.padding_mode)(img)
        spare = self._spare(img)
        if min(spare) < 0:
            raise ValueError(
                f"RandomCrop: size {self.size} exceeds the image's, {size_of('RandomCrop', img)}. See pad_if_needed."
            )
        top, left = (int(randint(each + 1, (1,))) for each in spare) if any(spare) else spare
        return _crop("RandomCrop", img, top, left, *self.size)

    def __repr__(self) -> str:
        return f"RandomCrop(size={self.size}, padding={self.padding})"


class _RandomFlip:
    dim: int

    def __init__(self, p: float = 0.5) -> None:
        self.p = p

    def __call__(self, img: Any) -> Any:
        return on_pixels(type(self).__name__, img, lambda x: x.flip(self.dim)) if rand(1) < self.p else img

    def __repr__(self) -> str:
        return f"{type(self).__name__}(p={self.p})"


class RandomHorizontalFlip(_RandomFlip):
    """Swaps left and right, with probability p.

    >>> RandomHorizontalFlip(p=1)(minigrad.tensor([[1, 2]]))
    tensor([[2, 1]])
    """

    dim = -1


class RandomVerticalFlip(_RandomFlip):
    """Swaps top and bottom, with probability p."""

    dim = -2
