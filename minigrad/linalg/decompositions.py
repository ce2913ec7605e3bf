"""Factoring matrices. LAPACK finds the values on the host; the derivatives are tensor code, so they have their own."""

from collections import namedtuple
from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad.autograd.function import Function
from minigrad.backend import dtypes
from minigrad.backend.cpu import quiet
from minigrad.core.functions.arguments import array_of
from minigrad.core.functions.creation import eye, leaf
from minigrad.core.functions.products import LinAlgError, solve
from minigrad.core.tensor import Tensor


def _result(name: str, fields: str) -> Any:
    def text(self: Any) -> str:
        parts = ",\n".join(f"{field}={value!r}" for field, value in self._asdict().items())
        return f"torch.return_types.linalg_{name}(\n{parts})"

    return type(name, (namedtuple(name, fields),), {"__repr__": text})


_SlogdetResult = _result("slogdet", "sign logabsdet")
_EighResult = _result("eigh", "eigenvalues eigenvectors")
_SvdResult = _result("svd", "U S Vh")


def _matrices(name: str, A: Tensor, square: bool = True) -> Tensor:
    shape = array_of(f"linalg.{name}", A).shape
    if len(shape) < 2 or (square and shape[-1] != shape[-2]):
        raise RuntimeError(f"linalg.{name}: expected {'square ' * square}matrices, not shape {shape}")
    if A.dtype not in (dtypes.float32, dtypes.float64):
        raise RuntimeError(f"linalg.{name}: expected float32 or float64, not {A.dtype}. Convert it with float().")
    return A


def _on_host(factor: Callable[..., Any], A: Tensor, *options: Any) -> list[Tensor]:
    try:
        found = quiet().run(factor, A.numpy(force=True), *options)
    except np.linalg.LinAlgError as error:
        raise LinAlgError(
            f"linalg.{factor.__name__}: {error} (shape {tuple(A.shape)}). Look for NaN, or add to the diagonal."
        ) from None
    return [leaf(np.array(each, order="C"), A.device) for each in (found if isinstance(found, tuple) else [found])]


def _over_gaps(x: Tensor, values: Tensor) -> Tensor:
    """x[i, j] / (values[j] − values[i]), and 0 on the diagonal."""
    diagonal = eye(values.shape[-1], dtype=dtypes.bool, device=x.device)
    return (x / (values.unsqueeze(-2) - values.unsqueeze(-1)).masked_fill(diagonal, 1)).masked_fill(diagonal, 0)


class LinalgSlogdet(Function):
    @staticmethod
    def forward(ctx: Any, A: Tensor) -> Any:
        sign, log = _on_host(np.linalg.slogdet, A)
        ctx.save_for_backward(A)
        ctx.mark_non_differentiable(sign)
        return sign, log

    @staticmethod
    def backward(ctx: Any, *g: Tensor) -> Tensor:
        """dA = g · A⁻ᵀ"""
        return g[1][..., None, None] * ctx.saved_tensors[0].inverse().mT


class LinalgCholeskyEx(Function):
    @staticmethod
    def forward(ctx: Any, A: Tensor) -> Tensor:
        (L,) = _on_host(np.linalg.cholesky, A)
        ctx.save_for_backward(L)
        return L

    @staticmethod
    def backward(ctx: Any, *g: Tensor) -> Tensor:
        """dA = L⁻ᵀ P L⁻¹, where P is half the lower triangle of Lᵀg, mirrored"""
        (L,) = ctx.saved_tensors
        lower = (L.mT @ g[0]).tril()
        return solve(L, solve(L.mT, (lower + lower.tril(-1).mT) / 2), left=False)


class LinalgEigh(Function):
    @staticmethod
    def forward(ctx: Any, A: Tensor, triangle: str) -> Any:
        values, vectors = _on_host(np.linalg.eigh, A, triangle)
        ctx.save_for_backward(values, vectors)
        ctx.set_materialize_grads(False)  # equal eigenvalues have a gradient, though their vectors have none
        return values, vectors

    @staticmethod
    def backward(ctx: Any, *g: Any) -> Any:
        """dA = V (diag(dλ) + the skew part of VᵀdV, over the gaps between eigenvalues) Vᵀ"""
        (values, V), (d_values, dV) = ctx.saved_tensors, g
        inner = V.new_zeros(V.shape) if d_values is None else d_values.diag_embed()
        if dV is not None:
            inner = inner + _over_gaps((V.mT @ dV - dV.mT @ V) / 2, values)
        return V @ inner @ V.mT, None


class LinalgSvd(Function):
    @staticmethod
    def forward(ctx: Any, A: Tensor, full_matrices: bool) -> Any:
        U, S, Vh = _on_host(np.linalg.svd, A, full_matrices)
        ctx.save_for_backward(U, S, Vh)
        ctx.set_materialize_grads(False)
        return U, S, Vh

    @staticmethod
    def backward(ctx: Any, *g: Any) -> Any:
        """Each side's vectors turn among themselves, and, on the longer side, out of the space that they span."""
        (U, S, Vh), (dU, dS, dVh) = ctx.saved_tensors, g
        k, row = S.shape[-1], S.unsqueeze(-2)

        def turning(left: Tensor, d_left: Tensor, right: Tensor) -> Tensor:
            within = left.mT @ d_left
            change = left @ (_over_gaps(within - within.mT, S * S) * row)
            return (change + (d_left - left @ within) / row if left.shape[-2] > k else change) @ right.mT

        U, V = U[..., :k], Vh.mT[..., :k]
        dA = (U * (0 if dS is None else dS.unsqueeze(-2))) @ V.mT
        dA = dA if dU is None else dA + turning(U, dU[..., :k], V)
        return dA if dVh is None else dA + turning(V, dVh.mT[..., :k], U).mT, None


class LinalgPinv(Function):
    @staticmethod
    def forward(ctx: Any, A: Tensor, atol: float | None, rtol: float | None) -> Tensor:
        U, S, Vh = svd(A, False)
        P = (Vh.mT / S.masked_fill(~_significant(A, S, atol, rtol), np.inf).unsqueeze(-2)) @ U.mT
        ctx.save_for_backward(A, P)
        return P

    @staticmethod
    def backward(ctx: Any, *g: Tensor) -> Any:
        """dA = −PᵀgPᵀ + (1 − AP) gᵀPPᵀ + PᵀPgᵀ (1 − PA), which unlike `svd`'s rule allows equal singular values"""
        A, P = ctx.saved_tensors
        left, right = g[0].mT @ (P @ P.mT), P.mT @ (P @ g[0].mT)
        return left - A @ (P @ left) + right - right @ P @ A - P.mT @ (g[0] @ P.mT), None, None


def slogdet(A: Tensor) -> Any:
    """The determinant's sign, and the logarithm of its size."""
    return _SlogdetResult(*LinalgSlogdet.apply(_matrices("slogdet", A)))


def det(A: Tensor) -> Tensor:
    """The determinant of each square matrix.

    >>> det(minigrad.tensor([[0.0, 1.0], [1.0, 0.0]]))
    tensor(-1.)
    """
    sign, log = slogdet(_matrices("det", A).double())  # float32 would lose digits on the way through the logarithm
    return (sign * log.exp()).to(A.dtype)


def logdet(input: Tensor) -> Tensor:
    """The logarithm of the determinant, without overflow. It is NaN where that is negative."""
    sign, log = slogdet(input)
    return log.masked_fill(sign < 0, np.nan)


def cholesky(A: Tensor, *, upper: bool = False) -> Tensor:
    """The lower triangular L for which L @ L.mT is the symmetric, positive-definite A.

    >>> cholesky(minigrad.tensor([[4.0, 2.0], [2.0, 2.0]]))
    tensor([[2., 0.],
            [1., 1.]])
    """
    return cholesky(_matrices("cholesky", A).mT).mT if upper else LinalgCholeskyEx.apply(_matrices("cholesky", A))


def eigh(A: Tensor, UPLO: str = "L") -> Any:
    """The rising eigenvalues of a symmetric matrix, of which one triangle is read, and its eigenvectors as columns.

    >>> eigh(minigrad.tensor([[2.0, 1.0], [1.0, 2.0]])).eigenvalues
    tensor([1., 3.])
    """
    return _EighResult(*LinalgEigh.apply(_matrices("eigh", A), UPLO))


def eigvalsh(A: Tensor, UPLO: str = "L") -> Tensor:
    """The eigenvalues that `eigh` finds."""
    return eigh(A, UPLO).eigenvalues


def svd(A: Tensor, full_matrices: bool = True) -> Any:
    """U, S and Vh, with orthonormal U and Vh and falling S, for which A = U @ diag(S) @ Vh.

    >>> svd(minigrad.tensor([[0.0, 2.0], [-3.0, 0.0]])).S
    tensor([3., 2.])
    """
    return _SvdResult(*LinalgSvd.apply(_matrices("svd", A, square=False), full_matrices))


def svdvals(A: Tensor) -> Tensor:
    """The singular values that `svd` finds."""
    return svd(A, False).S


def _significant(A: Tensor, S: Tensor, atol: float | None, rtol: float | None) -> Tensor:
    if rtol is None:
        rtol = 0 if atol else dtypes.finfo(A.dtype).eps * max(A.shape[-2:])
    return (S[..., :1] * rtol).clamp_min(atol or 0) < S


def matrix_rank(A: Tensor, *, atol: float | None = None, rtol: float | None = None) -> Tensor:
    """How many singular values stand out from rounding."""
    return _significant(A, svdvals(A), atol, rtol).sum(-1)


def pinv(A: Tensor, *, atol: float | None = None, rtol: float | None = None) -> Tensor:
    """The pseudo-inverse: `pinv(A) @ b` is the least-squares solution of A @ x = b.

    >>> pinv(minigrad.tensor([[1.0], [1.0]]))
    tensor([[0.5000, 0.5000]])
    """
    return LinalgPinv.apply(_matrices("pinv", A, square=False), atol, rtol)


def matrix_power(A: Tensor, n: int) -> Tensor:
    """A square matrix multiplied by itself n times; for a negative n, its inverse."""
    shape = array_of("matrix_power", A).shape
    if len(shape) < 2 or shape[-1] != shape[-2]:
        raise RuntimeError(f"linalg.matrix_power: expected square matrices, not shape {shape}")
    if n <= 0:
        return matrix_power(A.inverse(), -n) if n else A.new_ones(shape[:-1]).diag_embed()
    if n == 1:
        return A.clone()
    half = matrix_power(A @ A, n // 2)
    return half @ A if n % 2 else half
