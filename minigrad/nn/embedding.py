"""Tables with a learnt vector for each id."""

from typing import Any, Self

from minigrad.core.functions.arguments import array_of
from minigrad.core.functions.creation import empty
from minigrad.core.grad_mode import no_grad
from minigrad.core.tensor import Tensor
from minigrad.nn import init
from minigrad.nn.functional.embeddings import embedding, embedding_bag, padding_row, refuse_sparse
from minigrad.nn.module import Module
from minigrad.nn.parameter import Parameter


class _Table(Module):
    """The vectors start standard normal, except for that of `padding_idx`, which is 0."""

    _defaults: dict[str, Any]  # the settings that are printed if they differ

    def __init__(
        self, num_embeddings: int, embedding_dim: int, padding_idx: int | None = None, max_norm: float | None = None,
        norm_type: float = 2.0, scale_grad_by_freq: bool = False, sparse: bool = False, _weight: Tensor | None = None,
        _freeze: bool = False, device: Any = None, dtype: Any = None,
    ) -> None:  # fmt: skip
        super().__init__()
        name, shape = type(self).__name__, (num_embeddings, embedding_dim)
        refuse_sparse(name, sparse)
        self.num_embeddings, self.embedding_dim = shape
        self.padding_idx = padding_row(name, padding_idx, num_embeddings)
        self.max_norm, self.norm_type = max_norm, norm_type
        self.scale_grad_by_freq, self.sparse = scale_grad_by_freq, sparse
        if _weight is not None and array_of(name, _weight).shape != shape:
            raise AssertionError(f"{name}: expected a weight of shape {shape}, not {_weight._array.shape}")
        self.weight = Parameter(empty(shape, device=device, dtype=dtype) if _weight is None else _weight, not _freeze)
        if _weight is None:
            self.reset_parameters()

    def reset_parameters(self) -> None:
        init.normal_(self.weight)
        if self.padding_idx is not None:
            with no_grad():
                self.weight[self.padding_idx] = 0

    @classmethod
    def from_pretrained(cls, embeddings: Tensor, freeze: bool = True, *args: Any, **kwargs: Any) -> Self:
        """A layer over the given matrix, not a copy. The other arguments are those that follow `embedding_dim`."""
        shape = array_of("from_pretrained", embeddings).shape
        if len(shape) != 2:
            raise AssertionError(f"from_pretrained: expected a matrix with a row for each id, not shape {shape}")
        layer = cls(shape[0], shape[1], *args, **kwargs | {"_weight": embeddings})
        return layer.requires_grad_(not freeze)

    def extra_repr(self) -> str:
        changed = [name for name, default in self._defaults.items() if getattr(self, name) != default]
        settings = "".join(f", {name}={getattr(self, name)!r}" for name in changed)
        return f"{self.num_embeddings}, {self.embedding_dim}{settings}"


class Embedding(_Table):
    """Turns ids of any shape into vectors of length `embedding_dim`.

    >>> Embedding(10, 4, padding_idx=0)(minigrad.tensor([0]))
    tensor([[0., 0., 0., 0.]], grad_fn=<EmbeddingBackward0>)
    """

    _defaults = {"padding_idx": None, "max_norm": None, "norm_type": 2, "scale_grad_by_freq": False}

    def forward(self, input: Tensor) -> Tensor:
        return embedding(
            input, self.weight, self.padding_idx, self.max_norm, self.norm_type, self.scale_grad_by_freq, self.sparse
        )


class EmbeddingBag(_Table):
    """Turns each bag of ids into one vector: see `embedding_bag`.

    >>> EmbeddingBag(10, 4)(minigrad.tensor([[1, 2, 3], [4, 5, 6]])).shape
    torch.Size([2, 4])
    """

    _defaults = {"max_norm": None, "norm_type": 2, "scale_grad_by_freq": False, "mode": None, "padding_idx": None}

    def __init__(
        self, num_embeddings: int, embedding_dim: int, max_norm: float | None = None, norm_type: float = 2.0,
        scale_grad_by_freq: bool = False, mode: str = "mean", sparse: bool = False, _weight: Tensor | None = None,
        include_last_offset: bool = False, padding_idx: int | None = None, device: Any = None, dtype: Any = None,
    ) -> None:  # fmt: skip
        super().__init__(
            num_embeddings, embedding_dim, padding_idx, max_norm, norm_type, scale_grad_by_freq, sparse, _weight,
            device=device, dtype=dtype,
        )  # fmt: skip
        self.mode, self.include_last_offset = mode, include_last_offset

    def forward(self, input: Tensor, offsets: Tensor | None = None, per_sample_weights: Tensor | None = None) -> Tensor:
        return embedding_bag(
            input, self.weight, offsets, self.max_norm, self.norm_type, self.scale_grad_by_freq, self.mode,
            self.sparse, per_sample_weights, self.include_last_offset, self.padding_idx,
        )  # fmt: skip
