"""Transforms of images."""

from minigrad.missing import module_getattr
from minigrad.vision.cropping import CenterCrop, Pad, RandomCrop, RandomHorizontalFlip, RandomVerticalFlip
from minigrad.vision.pictures import ToPILImage
from minigrad.vision.transforms import functional
from minigrad.vision.transforms.pipeline import Compose, Grayscale, Lambda, Normalize, ToTensor
from minigrad.vision.warping import InterpolationMode, RandomAffine, RandomRotation, Resize

__all__ = [
    "CenterCrop", "Compose", "Grayscale", "InterpolationMode", "Lambda", "Normalize", "Pad", "RandomAffine",
    "RandomCrop", "RandomHorizontalFlip", "RandomRotation", "RandomVerticalFlip", "Resize", "ToPILImage", "ToTensor",
    "functional",
]  # fmt: skip
__getattr__ = module_getattr(__name__)
