"""MNIST, its download, and transforms."""

import gzip
import hashlib
import http.server
import struct
import sys
import threading

import numpy as np
import pytest

import minigrad
from minigrad.utils.data import DataLoader, default_collate, random_split
from minigrad.vision import datasets, transforms
from tests.data_folder import data_file
from tests.oracle import assert_same

PIXELS = np.random.default_rng(0).integers(0, 256, (10, 28, 28), np.uint8)
IMAGES = gzip.compress(struct.pack(">4I", 0x803, *PIXELS.shape) + PIXELS.tobytes())
LABELS = gzip.compress(struct.pack(">2I", 0x801, 10) + bytes(range(10)))
FILES = {name: IMAGES if "images" in name else LABELS for name, _ in datasets.MNIST.resources}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        _, manner, name = self.path.split("/")
        self.server.requests.append(name)
        content = FILES[name]
        self.send_response(404 if manner == "missing" else 200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write({"cut": content[:20], "changed": content[::-1]}.get(manner, content))

    def log_message(self, *args):
        pass


@pytest.fixture
def serve(monkeypatch):
    """Point the data sets at mirrors on this machine, each of which behaves in the named manner."""
    server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
    server.requests = []
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def mirrors(*manners):
        for cls in (datasets.MNIST, datasets.FashionMNIST):
            monkeypatch.setattr(cls, "mirrors", [f"http://127.0.0.1:{server.server_port}/{each}/" for each in manners])
            monkeypatch.setattr(
                cls, "resources", [(name, hashlib.md5(data).hexdigest()) for name, data in FILES.items()]
            )
        return server.requests

    yield mirrors
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("name", ["MNIST", "FashionMNIST"])
def test_download_tries_each_mirror_and_happens_once(serve, tmp_path, name):
    requests = serve("missing", "cut", "whole")
    for _ in range(2):
        dataset = getattr(datasets, name)(tmp_path, train=False, download=True)
    assert len(requests) == 12
    assert {path.name for path in (tmp_path / name / "raw").iterdir()} == {*FILES, *(each[:-3] for each in FILES)}
    np.testing.assert_array_equal(dataset.data.numpy(), PIXELS)


@pytest.mark.parametrize("manner", ["missing", "cut", "changed"])
def test_a_failed_download_leaves_nothing(serve, tmp_path, manner):
    serve(manner)
    with pytest.raises(RuntimeError, match="Error downloading train-images"):
        datasets.MNIST(tmp_path, download=True)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


def test_missing_and_damaged_files_are_named(serve, tmp_path):
    serve("whole")
    with pytest.raises(RuntimeError, match="download=True"):
        datasets.MNIST(tmp_path)
    datasets.MNIST(tmp_path, download=True)
    labels = tmp_path / "MNIST/raw/train-labels-idx1-ubyte"
    labels.write_bytes(labels.read_bytes()[:-1])
    with pytest.raises(RuntimeError, match="train-labels-idx1-ubyte is damaged"):
        datasets.MNIST(tmp_path)


NORMALIZED = [transforms.ToTensor(), transforms.Normalize((0.5,), (0.25,))]


@pytest.mark.parametrize("target_transform", [None, lambda label: minigrad.eye(10)[label]])
@pytest.mark.parametrize(
    "steps",
    [
        NORMALIZED[:1],
        NORMALIZED,
        [*NORMALIZED, transforms.Lambda(lambda x: x.view(-1) - x.mean() + minigrad.rand(()))],
        [transforms.Lambda(lambda image: image.rotate(90)), transforms.Compose(NORMALIZED)],
    ],
)
def test_batches_equal_the_samples(serve, tmp_path, steps, target_transform):
    serve("whole")
    dataset = datasets.MNIST(tmp_path, True, transforms.Compose(steps), target_transform, download=True)
    part, found = random_split(dataset, [7, 3])[0], []
    for collate in (None, lambda samples: default_collate(samples)):
        minigrad.manual_seed(0)
        found.append(list(DataLoader(part, 4, shuffle=True, collate_fn=collate)))
    assert_same(*found)


def test_samples(serve, tmp_path, monkeypatch):
    serve("whole")
    image, label = datasets.MNIST(tmp_path, download=True)[3]
    assert (image.mode, image.size, label) == ("L", (28, 28), 3)
    monkeypatch.setitem(sys.modules, "PIL.Image", None)
    image, _ = datasets.MNIST(tmp_path, transform=transforms.Compose(NORMALIZED))[3]
    assert_same(image, minigrad.tensor((PIXELS[3:4] / 255 - 0.5) / 0.25).float())


def test_colour_images():
    pixels = PIXELS[:3].transpose(1, 2, 0)
    image = transforms.Normalize([0, 1, 2], [1, 2, 4])(transforms.ToTensor()(pixels))
    assert_same(image, minigrad.tensor((pixels / 255 - [0, 1, 2]) / [1, 2, 4]).permute(2, 0, 1).float())
    with pytest.raises(RuntimeError, match="1 channels"):
        transforms.Normalize([0, 1, 2], [1, 2, 4])(image[:1])


def test_the_real_mnist_has_its_published_statistics(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.MNIST, "mirrors", [data_file("mnist").as_uri() + "/"])
    train = datasets.MNIST(tmp_path, transform=transforms.ToTensor(), download=True)
    assert len(datasets.MNIST(tmp_path, train=False)) == 10_000
    images, labels = next(iter(DataLoader(train, 60_000)))
    assert images.shape == (60_000, 1, 28, 28)
    assert labels.bincount().tolist() == [5923, 6742, 5958, 6131, 5842, 5421, 5918, 6265, 5851, 5949]
    assert f"{images.mean():.4f} {images.std():.4f}" == "0.1307 0.3081"
