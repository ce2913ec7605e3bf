"""Products of matrices and vectors, and linear systems."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.core.functions.arguments import array_of, axis_of, integers
from minigrad.core.functions.promotion import require_floating, require_same_dtype
from minigrad.core.variable import Variable, apply, named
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


def _added(input: Tensor, product: Tensor, beta: float, alpha: float) -> Tensor:
    product = product * alpha
    return product.add(input.expand_as(product), alpha=beta) if beta else product


def addmm(input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    """beta · input + alpha · mat1 @ mat2"""
    return named(_added(input, mm(mat1, mat2), beta, alpha), "AddmmBackward0")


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


def baddbmm(input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    """`addmm` for batches of matrices."""
    return named(_added(input, bmm(batch1, batch2), beta, alpha), "BaddbmmBackward0")


def tensordot(a: Tensor, b: Tensor, dims: Any = 2) -> Tensor:
    """Multiply, and sum over the last `dims` dimensions of a and the first of b; or over two lists of dimensions.

    >>> minigrad.tensordot(minigrad.ones(5, 2, 3), minigrad.ones(2, 3, 4)).shape
    torch.Size([5, 4])
    """
    require_same_dtype("tensordot", a, b)
    dims = dims.tolist() if isinstance(dims, Variable) else dims  # type: ignore[attr-defined]
    if not isinstance(dims, tuple | list):
        if not 0 <= dims <= min(a.ndim, b.ndim):
            raise RuntimeError(f"tensordot: dims={dims} does not fit shapes {a._array.shape} and {b._array.shape}")
        dims = [*range(-dims, 0)], [*range(dims)]
    left, right = (
        [axis_of("tensordot", dim, x._array.shape) for dim in integers("tensordot", each)]
        for x, each in zip((a, b), dims, strict=True)
    )
    lengths = [(a.shape[i], b.shape[j]) for i, j in zip(left, right, strict=False)]
    if len(left) != len(right) or any(m != n and 1 not in (m, n) for m, n in lengths):
        raise RuntimeError(f"tensordot: dimensions {left} of {a._array.shape} do not match {right} of {b._array.shape}")
    summed = [n if m == 1 else m for m, n in lengths]
    a, b = a.movedim(left, [*range(-len(left), 0)]), b.movedim(right, [*range(len(right))])
    rows, columns, inner = a.shape[: a.ndim - len(left)], b.shape[len(right) :], math.prod(summed)
    a, b = a.expand(*rows, *summed), b.expand(*summed, *columns)
    return matmul(a.reshape(rows.numel(), inner), b.reshape(inner, columns.numel())).reshape(rows + columns)


def kron(input: Tensor, other: Tensor) -> Tensor:
    """The Kronecker product: a block of `other` for each element of the input, scaled by it.

    >>> minigrad.kron(minigrad.tensor([1, 10]), minigrad.tensor([1, 2]))
    tensor([ 1,  2, 10, 20])
    """
    ndim = max(array_of("kron", input).ndim, array_of("kron", other).ndim)
    a, b = ((1,) * (ndim - x.ndim) + x._array.shape for x in (input, other))
    blocks = input.reshape([k for m in a for k in (m, 1)]) * other.reshape([k for n in b for k in (1, n)])
    return named(blocks.reshape([m * n for m, n in zip(a, b, strict=True)]).contiguous(), "UnsafeViewBackward0")


def cross(input: Tensor, other: Tensor, dim: int | None = None) -> Tensor:
    """The cross product of the vectors along `dim`, by default the first dimension of length 3.

    >>> minigrad.cross(minigrad.tensor([1, 0, 0]), minigrad.tensor([0, 1, 0]), dim=0)
    tensor([0, 0, 1])
    """
    require_same_dtype("cross", input, other)
    a, b = input._array.shape, other._array.shape
    axis = axis_of("cross", dim, a) if dim is not None else a.index(3) if 3 in a else 0
    if not a or len(a) != len(b) or (a[axis], b[axis]) != (3, 3):
        raise RuntimeError(f"cross: shapes {a} and {b} need as many dimensions, and length 3 in dimension {axis}")
    turned = input * other.roll(-1, axis) - input.roll(-1, axis) * other
    return named(turned.roll(-1, axis), "LinalgCrossBackward0")
