"""PyTorch's `linalg` names."""

from typing import Any

from minigrad.core.functions import products, reduction
from minigrad.core.functions.arguments import Dims, axes_of, numpy_names
from minigrad.core.functions.products import LinAlgError, matmul, solve
from minigrad.core.functions.products import inverse as inv
from minigrad.core.tensor import Tensor
from minigrad.linalg.decompositions import (
    cholesky,
    det,
    eigh,
    eigvalsh,
    matrix_power,
    matrix_rank,
    pinv,
    slogdet,
    svd,
    svdvals,
)
from minigrad.missing import module_getattr

__all__ = [
    "LinAlgError", "cholesky", "cross", "det", "eigh", "eigvalsh", "inv", "matmul", "matrix_power", "matrix_rank",
    "norm", "pinv", "slogdet", "solve", "svd", "svdvals", "vector_norm",
]  # fmt: skip
__getattr__ = module_getattr(__name__)


@numpy_names
def vector_norm(x: Tensor, ord: float = 2, dim: Dims = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    """The p-norm of all the elements, or along `dim`."""
    return reduction.norm(x, ord, dim, keepdim, dtype=dtype)


@numpy_names
def norm(input: Tensor, ord: Any = None, dim: Dims = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    """A vector's p-norm, or a matrix's Frobenius norm."""
    if ord not in (None, "fro") and len(axes_of("linalg.norm", dim, input.shape)) > 1:
        raise NotImplementedError(f"linalg.norm: minigrad does not implement the matrix norm ord={ord!r}")
    return reduction.norm(input, ord, dim, keepdim, dtype=dtype)


def cross(input: Tensor, other: Tensor, *, dim: int = -1) -> Tensor:
    """The cross product of the vectors along `dim`."""
    return products.cross(input, other, dim)
