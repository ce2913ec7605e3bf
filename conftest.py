"""Settings for every test, the package's doctests included."""

import numpy
import pytest
from hypothesis import settings

import minigrad
from tests import gpu

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _doctest_names(doctest_namespace):
    doctest_namespace.update(minigrad=minigrad, numpy=numpy)


@pytest.fixture
def cuda(monkeypatch):
    """The GPU's vocabulary. Without this fixture a test finds no GPU, unless it is run by `make test-gpu`."""
    return gpu.plug_in(monkeypatch)


def pytest_configure(config):
    if gpu.IS_REAL:
        try:
            minigrad.ones(1, device="cuda").item()
        except RuntimeError as error:
            raise pytest.UsageError(f"These tests need a GPU. {error}") from None


def pytest_collection_modifyitems(config, items):
    if gpu.IS_REAL:
        items[:] = [item for item in items if "cuda" in getattr(item, "fixturenames", ())]
        if not hasattr(config, "workerinput"):  # in one process, NVRTC would take too long over every row
            slow = [
                item for item in items if item.originalname in ("test_every_row_in_fused_kernels", "test_every_row")
            ]
            left_out = set(slow) - set(slow[::4])
            items[:] = [item for item in items if item not in left_out]
