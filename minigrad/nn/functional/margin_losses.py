"""Losses that pull like things together, and push unlike things at least a margin apart."""

from minigrad.core.functions.arguments import array_of
from minigrad.core.tensor import Tensor
from minigrad.core.variable import named
from minigrad.nn.functional.losses import reduced, reduction_of


def _require_same_rank(name: str, *tensors: Tensor) -> None:
    shapes = [array_of(name, each).shape for each in tensors]
    if len(set(map(len, shapes))) > 1:
        raise RuntimeError(f"{name}: shapes {shapes} need as many dimensions each. See squeeze() and unsqueeze().")


def pairwise_distance(x1: Tensor, x2: Tensor, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False) -> Tensor:
    """The distance between each row of x1 and the same row of x2.

    >>> pairwise_distance(minigrad.tensor([[3.0, 4.0]]), minigrad.zeros(1, 2))
    tensor([5.0000])
    """
    return named((x1 - x2 + eps).norm(p, -1, keepdim), "NormBackward1")


def triplet_margin_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2,
    eps: float = 1e-6,
    swap: bool = False,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """max(0, margin + distance(anchor, positive) − distance(anchor, negative))"""
    _require_same_rank("triplet_margin_loss", anchor, positive, negative)
    if margin <= 0:
        raise ValueError(f"triplet_margin_loss: margin must be greater than 0, got {margin}")
    near, far = (pairwise_distance(anchor, other, p, eps) for other in (positive, negative))
    far = far.minimum(pairwise_distance(positive, negative, p, eps)) if swap else far
    return reduced((near.add(margin) - far).clamp_min(0), reduction_of(size_average, reduce, reduction))


def margin_ranking_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """max(0, margin − target · (input1 − input2)), where the target is 1 if the first should be larger, or −1."""
    _require_same_rank("margin_ranking_loss", input1, input2, target)
    terms = (target * (input2 - input1)).add(float(margin)).clamp_min(0)
    return reduced(terms, reduction_of(size_average, reduce, reduction))


def cosine_embedding_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """1 − cosine for the pairs of rows whose target is 1, and max(0, cosine − margin) where it is −1."""
    shapes = [array_of("cosine_embedding_loss", each).shape for each in (input1, input2, target)]
    if [len(shape) for shape in shapes] not in ([2, 2, 1], [1, 1, 0]):
        raise RuntimeError(f"cosine_embedding_loss: expected shapes (N, D), (N, D) and (N,), not {shapes}")
    first, second = ((x * x).sum(-1) + 1e-12 for x in (input1, input2))
    cosine = (input1 * input2).sum(-1) / (first * second).sqrt()
    terms = (1 - cosine).where(target == 1, 0) + (cosine - margin).clamp_min(0).where(target == -1, 0)
    return reduced(terms, reduction_of(size_average, reduce, reduction))
