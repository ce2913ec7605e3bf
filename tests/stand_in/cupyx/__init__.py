from contextlib import nullcontext

from cupy import SURFACE

SURFACE["cupyx.errstate"] = ["divide", "over", "under", "invalid", "linalg"]


def errstate(*, linalg):
    return nullcontext()
