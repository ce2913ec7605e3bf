"""The normal distribution over vectors."""

from collections.abc import Sequence

from minigrad.core.functions.joining import broadcast_tensors
from minigrad.core.functions.products import solve
from minigrad.core.functions.random import randn
from minigrad.core.tensor import Tensor
from minigrad.distributions import constraints
from minigrad.distributions.distribution import Distribution
from minigrad.distributions.normal import LOG_ROOT_TWO_PI
from minigrad.linalg import LinAlgError, cholesky


class MultivariateNormal(Distribution):
    """Vectors loc + L @ noise. Give their covariance L @ L.mT, its inverse, or the lower triangular L itself.

    >>> MultivariateNormal(minigrad.zeros(2), minigrad.eye(2)).log_prob(minigrad.zeros(2))
    tensor(-1.8379)
    """

    arg_constraints = {
        "loc": constraints.real_vector,
        "covariance_matrix": constraints.symmetric,
        "precision_matrix": constraints.symmetric,
        "scale_tril": constraints.lower_cholesky,
    }
    support, has_rsample = constraints.real_vector, True

    def __init__(
        self,
        loc: Tensor,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        forms = {"covariance_matrix": covariance_matrix, "precision_matrix": precision_matrix, "scale_tril": scale_tril}
        given = [(name, matrix) for name, matrix in forms.items() if matrix is not None]
        if len(given) != 1:
            raise ValueError(f"MultivariateNormal: give exactly one of {', '.join(forms)}")
        ((name, matrix),) = given
        if not loc.ndim or matrix.shape[-2:] != (loc.shape[-1],) * 2:
            raise ValueError(f"MultivariateNormal: a {name} of {matrix.shape} does not fit a loc of {loc.shape}")
        column, vars(self)[name] = broadcast_tensors(loc.unsqueeze(-1), matrix)
        self.loc = column[..., 0]
        super().__init__(self.loc.shape[:-1], self.loc.shape[-1:], validate_args)
        try:
            matrix = matrix if precision_matrix is None else matrix.inverse()
            self._root = cholesky(matrix) if scale_tril is None else matrix
        except LinAlgError:
            raise ValueError(f"MultivariateNormal: the {name} is not positive definite. Add to its diagonal.") from None

    def __getattr__(self, name: str) -> Tensor:
        """The two forms of the matrix that were not given."""
        if name not in ("covariance_matrix", "precision_matrix", "scale_tril"):
            raise AttributeError(f"MultivariateNormal has no attribute {name!r}")
        matrix = self._root if name == "scale_tril" else self._root @ self._root.mT
        return (matrix.inverse() if name == "precision_matrix" else matrix).expand(*self.batch_shape, -1, -1)

    @property
    def mean(self) -> Tensor:
        return self.loc

    mode = mean

    @property
    def variance(self) -> Tensor:
        return self._root.square().sum(-1).expand_as(self.loc)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        noise = randn(self._extended_shape(sample_shape), dtype=self.loc.dtype, device=self.loc.device)
        return self.loc + (self._root @ noise.unsqueeze(-1)).squeeze(-1)

    def _log_normaliser(self) -> Tensor:
        return self._root.diagonal(0, -2, -1).log().sum(-1) + self.event_shape[0] * LOG_ROOT_TWO_PI

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        shift = (value - self.loc).unsqueeze(-1)
        return solve(self._root, shift[None])[0].square().sum((-2, -1)) / -2 - self._log_normaliser()

    def entropy(self) -> Tensor:
        return (self._log_normaliser() + self.event_shape[0] / 2).expand(self.batch_shape)
