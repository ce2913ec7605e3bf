"""Stands for `torch` in the child processes of `minigrad run`."""

import sys
from importlib import import_module

from minigrad.cli.aliasing import ALIASES, install

if __name__ in ALIASES:
    install()
    sys.modules[__name__] = import_module(ALIASES[__name__])
