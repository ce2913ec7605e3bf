"""Assertions for tests and course assignments."""

from minigrad.missing import module_getattr
from minigrad.testing.closeness import assert_close
from minigrad.testing.numpy_gradient import check_gradient

__all__ = ["assert_close", "check_gradient"]
__getattr__ = module_getattr(__name__)
