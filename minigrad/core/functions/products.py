"""Matrix products and linear systems."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from minigrad.core.functions.arguments import array_of
from minigrad.core.functions.promotion import require_floating, require_same_dtype
from minigrad.core.variable import apply, named
from minigrad.ops import linalg

if TYPE_CHECKING:
    from minigrad.core.tensor import Tensor

_LABELS = {(1, 1): "DotBackward0", (2, 1): "MvBackward0", (1, 2): "SqueezeBackward4", (2, 2): "MmBackward0"}


class LinAlgError(RuntimeError):
    """A matrix has no inverse."""


def matmul(input: Tensor, other: Tensor) -> Tensor:
    """The matrix product, `input @ other`. Leading dimensions are batches, and a vector is a row or a column.

    >>> minigrad.ones(2, 3) @ minigrad.ones(3)
    tensor([3., 3.])
    """
    require_same_dtype("matmul", input, other)
    left, right = input._array.shape, other._array.shape
    if not left or not right or left[-1] != right[-2 if len(right) > 1 else 0]:
        raise RuntimeError(
            f"matmul: mat1 and mat2 shapes cannot be multiplied ({'x'.join(map(str, left))} and "
            f"{'x'.join(map(str, right))}). The first needs as many columns as the second has rows; "
            "is a transpose missing?"
        )
    if len(left) == len(right) == 2:
        return named(apply(linalg.matmul, input, other), "MmBackward0")
    columns = right[-1:] if len(right) > 1 else ()
    if len(right) <= 2:  # one product serves the whole batch
        rows = input.reshape(math.prod(left[:-1]), left[-1])
        result = apply(linalg.matmul, rows, other if columns else other.unsqueeze(1)).reshape(left[:-1] + columns)
    elif len(left) == 1:
        result = apply(linalg.matmul, input.unsqueeze(0), other).squeeze(-2)
    else:
        result = apply(linalg.matmul, input, other)
    result._base = None  # no one else can see the product that it is a view of
    return named(result, _LABELS.get((len(left), len(right)), "UnsafeViewBackward0"))


def _require_ranks(name: str, a: Tensor, b: Tensor, ranks: tuple[int, int]) -> None:
    if (array_of(name, a).ndim, array_of(name, b).ndim) != ranks:
        raise RuntimeError(
            f"{name}: expected a {ranks[0]}-d and a {ranks[1]}-d tensor, not shapes {a._array.shape} and "
            f"{b._array.shape}. matmul takes any number of dimensions."
        )


def mm(input: Tensor, mat2: Tensor) -> Tensor:
    """The product of two matrices."""
    _require_ranks("mm", input, mat2, (2, 2))
    return matmul(input, mat2)


def mv(input: Tensor, vec: Tensor) -> Tensor:
    """The product of a matrix and a vector."""
    _require_ranks("mv", input, vec, (2, 1))
    return matmul(input, vec)


def bmm(input: Tensor, mat2: Tensor) -> Tensor:
    """The products of two equally long batches of matrices."""
    _require_ranks("bmm", input, mat2, (3, 3))
    if len(input) != len(mat2):
        raise RuntimeError(f"bmm: the batch sizes of shapes {input._array.shape} and {mat2._array.shape} differ")
    return named(matmul(input, mat2), "BmmBackward0")


def dot(input: Tensor, tensor: Tensor) -> Tensor:
    """The inner product of two vectors."""
    _require_ranks("dot", input, tensor, (1, 1))
    return matmul(input, tensor)


def outer(input: Tensor, vec2: Tensor) -> Tensor:
    """result[i, j] = input[i] · vec2[j]"""
    _require_ranks("outer", input, vec2, (1, 1))
    return input.unsqueeze(1) * vec2


def addmm(input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    """beta · input + alpha · mat1 @ mat2"""
    product = mm(mat1, mat2) * alpha
    return named(product.add(input.expand_as(product), alpha=beta) if beta else product, "AddmmBackward0")


def solve(A: Tensor, B: Tensor, *, left: bool = True) -> Tensor:
    """The X for which A @ X = B, or with `left=False`, X @ A = B.

    >>> minigrad.linalg.solve(minigrad.tensor([[2.0, 0.0], [0.0, 4.0]]), minigrad.ones(2))
    tensor([0.5000, 0.2500])
    """
    require_floating("linalg.solve", A)
    require_same_dtype("linalg.solve", A, B)
    a, b = A._array.shape, B._array.shape
    is_vector = left and (len(b) == 1 or b == a[:-1])
    if len(a) < 2 or a[-1] != a[-2] or len(b) < 2 - is_vector or b[-1 if is_vector or not left else -2] != a[-1]:
        raise RuntimeError(f"linalg.solve: expected square matrices A and a B that fits them, not shapes {a} and {b}")
    if not left:
        transposed = solve(A.mT, B.mT[None])[0]  # the extra dimension keeps B from being read as a batch of vectors
        return named(transposed.mT.contiguous(), "LinalgSolveExBackward0")
    try:
        result = apply(linalg.solve, A, B.unsqueeze(-1) if is_vector else B)
    except RuntimeError as error:
        if isinstance(error.__cause__, np.linalg.LinAlgError):
            raise LinAlgError(f"linalg.solve: the matrix of shape {a} is singular, so it has no inverse") from None
        raise
    return named(result.squeeze(-1) if is_vector else result, "LinalgSolveExBackward0")


def inverse(input: Tensor) -> Tensor:
    """The inverse of each square matrix."""
    ones = input.new_ones(array_of("inverse", input).shape[-1:] or (1,))
    return named(solve(input, ones.diag().expand(*input.shape[:-2], -1, -1)), "LinalgInvExBackward0")
