"""Settings for every test, the package's doctests included."""

import numpy
import pytest
from hypothesis import settings

import minigrad

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _doctest_names(doctest_namespace):
    doctest_namespace.update(minigrad=minigrad, numpy=numpy)
