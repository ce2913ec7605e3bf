"""Image grids and geometric transforms, against Pillow, NumPy and PyTorch's `interpolate`."""

import io
import sys

import numpy as np
import pytest
import torch

import minigrad
from minigrad.vision import transforms as T
from minigrad.vision.utils import make_grid, save_image
from tests.oracle import assert_same

PIXELS = np.random.default_rng(0).integers(0, 256, (7, 10, 3), dtype="uint8")
CHANNELS_FIRST = PIXELS.transpose(2, 0, 1)


@pytest.fixture
def Image():
    return pytest.importorskip("PIL.Image")


def test_a_grid_has_each_image_in_its_place():
    images = minigrad.arange(1.0, 7).view(3, 1, 1, 2).requires_grad_()
    expected = np.full((5, 7), 9.0)
    expected[1, 1:3], expected[1, 4:6], expected[3, 1:3] = [1, 2], [3, 4], [5, 6]
    for given in (images, list(images)):
        grid = make_grid(given, nrow=2, padding=1, pad_value=9)
        assert grid.tolist() == [expected.tolist()] * 3 and not grid.requires_grad
    assert make_grid(images[0, 0]).tolist() == [[[1, 2]]] * 3


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, [0, 0.25, 0.5, 1]), ({"scale_each": True}, [0, 1, 0, 1]), ({"value_range": (2, 4)}, [0, 0, 0.5, 1])],
)
def test_normalising(options, expected):
    images = minigrad.tensor([1.0, 2, 3, 5]).view(2, 1, 1, 2)
    assert make_grid(images, padding=0, normalize=True, **options)[0, 0].tolist() == expected
    assert images.sum() == 11


def test_a_saved_image_reads_back(Image, tmp_path):
    save_image(minigrad.tensor(CHANNELS_FIRST) / 255, tmp_path / "a.png")
    assert np.array_equal(Image.open(tmp_path / "a.png"), PIXELS)
    save_image(minigrad.tensor([[-1, 0.5, 2]]), file := io.BytesIO(), "png")
    assert np.array(Image.open(file)).tolist() == [[[0] * 3, [128] * 3, [255] * 3]]


def test_without_pillow_the_error_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "PIL.Image", None)
    with pytest.raises(ImportError, match="pip install pillow"):
        save_image(minigrad.ones(2, 2), io.BytesIO(), "png")


def padded(rows, columns, *args, **options):
    return np.pad(PIXELS, (rows, columns, (0, 0)), *args, **options)


MOVES = [
    (T.Pad(2, 7), padded((2, 2), (2, 2), constant_values=7)), (T.Pad((1, -2, 3, 0)), padded((0, 0), (1, 3))[2:]),
    *[(T.Pad((1, 3), padding_mode=mode), padded((3, 3), (1, 1), mode)) for mode in ("edge", "reflect", "symmetric")],
    (T.CenterCrop(4), PIXELS[2:6, 3:7]), (T.CenterCrop((10, 5)), padded((1, 2), (0, 0))[:, 2:7]), (T.RandomCrop((7, 10)), PIXELS),
    (T.RandomHorizontalFlip(1), PIXELS[:, ::-1]), (T.RandomVerticalFlip(1), PIXELS[::-1]), (T.RandomVerticalFlip(0), PIXELS),
]  # fmt: skip


@pytest.mark.parametrize(("transform", "expected"), MOVES, ids=[str(each) for each, _ in MOVES])
def test_moving_pixels(Image, transform, expected):
    assert np.array_equal(transform(Image.fromarray(PIXELS)), expected)
    assert np.array_equal(transform(Image.fromarray(PIXELS[..., 0])), expected[..., 0])
    assert np.array_equal(transform(minigrad.tensor(CHANNELS_FIRST)).permute(1, 2, 0), expected)


@pytest.mark.parametrize(("size", "new"), [(4, (4, 5)), ((20, 3), (20, 3)), ([14], (14, 20))])
@pytest.mark.parametrize(("mode", "antialias"), [("bilinear", True), ("bilinear", False), ("nearest", False)])
def test_resizing(Image, size, new, mode, antialias):
    resize, x = T.Resize(size, T.InterpolationMode(mode), antialias=antialias), CHANNELS_FIRST[None] / 255
    expected = torch.nn.functional.interpolate(torch.tensor(x), new, mode=mode, antialias=antialias)
    assert_same(resize(minigrad.tensor(x)), expected)
    assert resize(image := Image.fromarray(PIXELS)) == image.resize(new[::-1], Image.Resampling[mode.upper()])


def test_random_transforms_draw_as_torchvision_does(Image):
    image = Image.fromarray(PIXELS)
    torch.manual_seed(3), minigrad.manual_seed(3)
    top, left = torch.randint(6, (1,)), torch.randint(9, (1,))
    assert np.array_equal(T.RandomCrop(4, padding=1)(image), padded((1, 1), (1, 1))[top : top + 4, left : left + 4])
    assert T.RandomRotation(40)(image) == image.rotate(torch.empty(1).uniform_(-40, 40).item())
    angle, across, down = (torch.empty(1).uniform_(-reach, reach).item() for reach in (40, 5, 3.5))
    assert T.RandomAffine(40, (0.5, 0.5))(image) == image.rotate(-angle, translate=(round(across), round(down)))


def test_conversions(Image):
    assert T.ToPILImage()(minigrad.tensor(CHANNELS_FIRST)) == T.ToPILImage()(PIXELS) == Image.fromarray(PIXELS)
    assert np.array(T.ToPILImage()(minigrad.tensor([[[0, 0.5, 1]]]))).tolist() == [[0, 127, 255]]
    grey = T.Grayscale(3)(minigrad.tensor(CHANNELS_FIRST)).permute(1, 2, 0).numpy()
    assert abs(grey - np.array(T.Grayscale(3)(Image.fromarray(PIXELS)), int)).max() <= 1


@pytest.mark.parametrize(
    ("transform", "error", "message"),
    [
        (T.RandomRotation(5), NotImplementedError, "before ToTensor"),
        (T.Resize(2, T.InterpolationMode.BICUBIC), NotImplementedError, "before ToTensor"),
        (T.RandomCrop(9), ValueError, "pad_if_needed"),
        (T.ToPILImage("L"), ValueError, "3 channels"),
        (lambda x: T.CenterCrop(2)(x.numpy()), TypeError, "ndarray"),
        (lambda x: make_grid(x[0, 0]), ValueError, r"\(10,\)"),
    ],
)
def test_mistakes(transform, error, message):
    with pytest.raises(error, match=message):
        transform(minigrad.tensor(CHANNELS_FIRST))
