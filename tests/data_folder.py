"""The data sets that the repository does not hold."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def data_file(name):
    """The file's path. Without it the test is skipped, unless MINIGRAD_DATA promised it."""
    path = Path(os.environ.get("MINIGRAD_DATA") or ROOT / "data", name).absolute()
    if not path.exists():
        (pytest.fail if os.environ.get("MINIGRAD_DATA") else pytest.skip)(f"{path} is missing: see data/README.md")
    return path
