"""MNIST and Fashion-MNIST, in torchvision's folder layout: `root/MNIST/raw/train-images-idx3-ubyte[.gz]`."""

import gzip
import math
import struct
import sys
import zlib
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from minigrad.core.functions.creation import from_numpy
from minigrad.core.tensor import Tensor
from minigrad.missing import module_getattr
from minigrad.utils.data import Dataset, default_collate
from minigrad.utils.data.dataset import Gatherer, rows_of
from minigrad.vision.download import DownloadError, download, whole_or_absent
from minigrad.vision.transforms.pipeline import ToTensor, leading_batch_steps, steps_of

__getattr__ = module_getattr(__name__)


def _read_idx(path: Path, ndim: int) -> Tensor:
    """An IDX file of bytes: a magic number, the length of each dimension, and the values."""
    try:
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        magic, *shape = struct.unpack_from(f">{ndim + 1}I", data)
        if magic != 0x800 + ndim or len(data) != 4 * (ndim + 1) + math.prod(shape):
            raise ValueError("its header does not describe its contents")
    except (EOFError, ValueError, gzip.BadGzipFile, struct.error, zlib.error) as error:
        raise RuntimeError(f"{path} is damaged ({error}). Delete it, and pass download=True.") from None
    return from_numpy(np.frombuffer(data, np.uint8, offset=4 * (ndim + 1)).reshape(shape).copy())


class MNIST(Dataset[tuple[Any, Any]]):
    """70,000 handwritten digits of 28×28 pixels, by LeCun, Cortes and Burges. A sample is (image, label)."""

    mirrors = ["https://ossci-datasets.s3.amazonaws.com/mnist/"]
    resources = [
        ("train-images-idx3-ubyte.gz", "f68b3c2dcbeaaa9fbdd348bbdeb94873"),
        ("train-labels-idx1-ubyte.gz", "d53e105ee54ea40749a09fcbcd1e9432"),
        ("t10k-images-idx3-ubyte.gz", "9fb629c4189551a2d022fa330f9573f3"),
        ("t10k-labels-idx1-ubyte.gz", "ec29112dd5afa0611ce80d1b7f02629c"),
    ]
    classes = [
        f"{i} - {word}"
        for i, word in enumerate(["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"])
    ]

    def __init__(
        self,
        root: str | Path,
        train: bool = True,
        transform: Callable[[Any], Any] | None = None,
        target_transform: Callable[[Any], Any] | None = None,
        download: bool = False,
    ) -> None:
        self.root, self.train, self.transform, self.target_transform = root, train, transform, target_transform
        if download:
            self.download()
        part = "train" if train else "t10k"
        self.data = _read_idx(self._find(f"{part}-images-idx3-ubyte"), 3)
        self.targets = _read_idx(self._find(f"{part}-labels-idx1-ubyte"), 1).long()

    @property
    def raw_folder(self) -> str:
        return str(Path(self.root).expanduser() / type(self).__name__ / "raw")

    @property
    def class_to_idx(self) -> dict[str, int]:
        return {name: i for i, name in enumerate(self.classes)}

    def _find(self, name: str) -> Path:
        for path in (Path(self.raw_folder, name), Path(self.raw_folder, f"{name}.gz")):
            if path.is_file():
                return path
        raise RuntimeError(
            f"Dataset not found: {self.raw_folder} has no {name}. You can use download=True to download it"
        )

    def download(self) -> None:
        """Fetch and unpack whichever files are missing."""
        for name, checksum in self.resources:
            packed, failures = Path(self.raw_folder, name), []
            if packed.with_suffix("").is_file():
                continue
            for mirror in self.mirrors:
                try:
                    if not packed.is_file():
                        print(f"Downloading {mirror}{name}", file=sys.stderr)
                    download(mirror + name, packed, checksum)
                    break
                except DownloadError as error:
                    failures.append(str(error))
            else:
                raise RuntimeError(
                    "\n".join([f"Error downloading {name}. Put it in {self.raw_folder}, or try again.", *failures])
                )
            with whole_or_absent(packed.with_suffix("")) as file:
                file.write(gzip.decompress(packed.read_bytes()))

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, index: Any) -> tuple[Any, Any]:
        pixels, steps = self.data[index].numpy(), steps_of(self.transform)
        return self._finish(
            pixels if steps and type(steps[0]) is ToTensor else _as_image(pixels), self.targets[index], steps
        )

    def _finish(self, image: Any, label: Any, steps: list[Callable[[Any], Any]]) -> tuple[Any, Any]:
        for step in steps:
            image = step(image)
        return image, self.target_transform(int(label)) if self.target_transform else int(label)

    def _gatherer(self, whole: bool) -> Gatherer | None:
        steps = steps_of(self.transform)
        together = leading_batch_steps(steps)
        is_whole = len(together) == len(steps) and not self.target_transform
        if (whole and not is_whole) or not together or not isinstance(self.targets, Tensor) or self.data.ndim != 3:
            return None

        def gather(positions: Any) -> Any:
            images, labels = rows_of(self.data, positions), rows_of(self.targets, positions).long()
            for step in together:
                images = step.batch(images)
            if is_whole:
                return [images, labels]
            samples = zip(images, labels.tolist(), strict=True)
            return default_collate([self._finish(image, label, steps[len(together) :]) for image, label in samples])

        return gather

    def __repr__(self) -> str:
        lines = [
            f"Number of datapoints: {len(self)}",
            f"Root location: {self.root}",
            f"Split: {'Train' if self.train else 'Test'}",
        ]
        transforms = [
            label + repr(transform).replace("\n", "\n" + " " * len(label))
            for label, transform in (("Transform: ", self.transform), ("Target transform: ", self.target_transform))
            if transform is not None
        ]
        lines += ["\n".join(["StandardTransform", *transforms])] if transforms else []
        return "\n    ".join([f"Dataset {type(self).__name__}", *lines])


def _as_image(pixels: Any) -> Any:
    try:
        return import_module("PIL.Image").fromarray(pixels)
    except ImportError:
        raise ImportError(
            "Samples are PIL images unless the transform starts with ToTensor(). Pass that, or `pip install pillow`."
        ) from None


class FashionMNIST(MNIST):
    """70,000 pictures of clothes in MNIST's format, by Xiao, Rasul and Vollgraf of Zalando Research."""

    mirrors = ["http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/"]
    resources = [
        ("train-images-idx3-ubyte.gz", "8d4fb7e6c68d591d4c3dfef9ec88bf0d"),
        ("train-labels-idx1-ubyte.gz", "25c81989df183df01b3e8a0aad5dffbe"),
        ("t10k-images-idx3-ubyte.gz", "bef4ecab320f06d8554ea6380940ec79"),
        ("t10k-labels-idx1-ubyte.gz", "bb300cfdad3c16e7a12a480ee83cd310"),
    ]
    classes = ["T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"]
