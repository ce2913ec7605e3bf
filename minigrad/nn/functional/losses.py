"""Losses that compare a prediction with a target of the same shape."""

import warnings

from minigrad.backend.devices import vocabulary_of
from minigrad.core.functions.arguments import array_of
from minigrad.core.functions.joining import broadcast_tensors
from minigrad.core.functions.promotion import promote, require_floating, require_same_dtype
from minigrad.core.tensor import Tensor
from minigrad.core.variable import apply, named
from minigrad.ops import activations, losses


def reduction_of(size_average: bool | None, reduce: bool | None, reduction: str, *others: str) -> str:
    """The reduction asked for, by its name or by PyTorch's two older switches."""
    if size_average is not None or reduce is not None:
        if isinstance(size_average, Tensor) or isinstance(reduce, Tensor):
            raise RuntimeError(
                "a loss got a tensor for 'size_average' or 'reduce'. Make the loss first and then call it, as in "
                "nn.MSELoss()(output, target)."
            )
        return "none" if reduce is False else "sum" if size_average is False else "mean"
    if reduction not in ("mean", "sum", "none", *others):
        choices = ", ".join(map(repr, (*others, "mean", "sum")))
        raise ValueError(f"{reduction} is not a valid value for reduction; choose {choices} or 'none'")
    return reduction


def reduced(terms: Tensor, reduction: str) -> Tensor:
    return terms if reduction == "none" else terms.mean() if reduction == "mean" else terms.sum()


def _different_sizes(name: str, input: Tensor, target: Tensor) -> str:
    return (
        f"{name}: Using a target size ({target.shape}) that is different to the input size ({input.shape}). "
        "Give them the same shape, for example with target.view_as(input) or input.squeeze(1)."
    )


def _broadcast(name: str, input: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    if array_of(name, input).shape != array_of(name, target).shape:
        complaint = _different_sizes(name, input, target)
        try:
            input, target = broadcast_tensors(input, target)
        except RuntimeError:
            raise RuntimeError(complaint) from None
        warnings.warn(f"{complaint} Broadcasting them will likely lead to incorrect results.", stacklevel=3)
    input, target = promote(name, input, target)
    if name != "l1_loss":
        require_floating(name, input, NotImplementedError)
    return input, target


def mse_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The squared error.

    >>> mse_loss(minigrad.tensor([1.0, 2.0]), minigrad.tensor([1.0, 4.0]))
    tensor(2.)
    """
    return apply(losses.mse_loss, *_broadcast("mse_loss", input, target), reduction_of(size_average, reduce, reduction))


def l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The absolute error."""
    input, target = _broadcast("l1_loss", input, target)
    return reduced((input - target).abs(), reduction_of(size_average, reduce, reduction))


def smooth_l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    beta: float = 1.0,
) -> Tensor:
    """Squared error within `beta` of the target, absolute error beyond."""
    if beta < 0:
        raise RuntimeError(f"smooth_l1_loss does not support negative values for beta, got {beta}")
    if beta == 0:
        return l1_loss(input, target, size_average, reduce, reduction)
    pair = _broadcast("smooth_l1_loss", input, target)
    return apply(losses.smooth_l1_loss, *pair, float(beta), reduction_of(size_average, reduce, reduction))


def huber_loss(
    input: Tensor, target: Tensor, reduction: str = "mean", delta: float = 1.0, weight: Tensor | None = None
) -> Tensor:
    """Half the squared error within `delta` of the target, and a straight line beyond.

    >>> huber_loss(minigrad.tensor([1.0, 5.0]), minigrad.zeros(2), "none", delta=2.0)
    tensor([0.5000, 8.0000])
    """
    if delta <= 0:
        raise RuntimeError(f"huber_loss does not support non-positive values for delta, got {delta}")
    pair, reduction = _broadcast("huber_loss", input, target), reduction_of(None, None, reduction)
    loss = apply(losses.smooth_l1_loss, *pair, float(delta), reduction if weight is None else "none") * delta
    if weight is None:
        return named(loss, "HuberLossBackward0")
    if array_of("huber_loss", weight).shape != input.shape:
        raise ValueError(f"huber_loss: the weight's size ({weight.shape}) must be the input's ({input.shape})")
    return reduced(loss * weight, reduction)


def kl_div(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    log_target: bool = False,
) -> Tensor:
    """target · (log target − input), for log-probabilities as input. "batchmean" gives the divergence per sample.

    >>> kl_div(minigrad.tensor([[0.5, 0.5]]).log(), minigrad.tensor([[1.0, 0.0]]), reduction="batchmean")
    tensor(0.6931)
    """
    reduction = reduction_of(size_average, reduce, reduction, "batchmean")
    if reduction == "mean":
        warnings.warn(
            "kl_div: reduction 'mean' divides by the number of classes too. For the divergence, use 'batchmean'.",
            stacklevel=2,
        )
    require_floating("kl_div", input)
    require_floating("kl_div", target)
    if log_target:
        terms = target.exp() * (target - input)
    else:
        terms = target * target.masked_fill(target == 0, 1).log() - target * input  # 0 · log 0 is 0
    if reduction == "batchmean":
        return terms.sum() / len(input) if input.ndim else terms.sum()
    return reduced(terms, reduction)


def _require_same_shape(name: str, input: Tensor, target: Tensor) -> None:
    if array_of(name, input).shape != array_of(name, target).shape:
        raise ValueError(_different_sizes(name, input, target))
    require_floating(name, input)


def _weighted(name: str, terms: Tensor, weight: Tensor | None, reduction: str) -> Tensor:
    if weight is not None:
        array_of(name, weight)
        terms = terms * weight.to(terms.dtype).expand_as(terms)
    return reduced(terms, reduction)


def binary_cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The cross-entropy of probabilities against targets between 0 and 1.

    >>> binary_cross_entropy(minigrad.tensor([0.5]), minigrad.tensor([1.0]))
    tensor(0.6931)
    """
    name, reduction = "binary_cross_entropy", reduction_of(size_average, reduce, reduction)
    _require_same_shape(name, input, target)
    require_same_dtype(name, input, target)
    for role, array, fix in (
        ("input", input._array, "Apply a sigmoid first, or use BCEWithLogitsLoss; NaN means that training diverged."),
        ("target", target._array, "Code the two classes as 0 and 1."),
    ):
        if not vocabulary_of(array).within(array, 0, 1):
            raise RuntimeError(
                f"{name}: all elements of {role} should be between 0 and 1, but those of shape {array.shape} run from "
                f"{array.min():g} to {array.max():g}. {fix}"
            )
    if weight is None:
        return apply(losses.binary_cross_entropy, input, target, reduction)
    terms = apply(losses.binary_cross_entropy, input, target, "none")
    return named(_weighted(name, terms, weight, reduction), "BinaryCrossEntropyBackward0")


def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """`binary_cross_entropy` of sigmoid(input), accurate however large the scores are."""
    name, reduction = "binary_cross_entropy_with_logits", reduction_of(size_average, reduce, reduction)
    _require_same_shape(name, input, target)
    require_floating(name, target)
    x, t = promote(name, input, target)
    if weight is None and pos_weight is None:
        loss = apply(losses.binary_cross_entropy_with_logits, x, t, reduction)
    else:
        terms = apply(losses.binary_cross_entropy_with_logits, x, t, "none")
        if pos_weight is not None:
            terms = terms - (pos_weight.expand_as(t) - 1) * t * apply(activations.log_sigmoid, x)
        loss = _weighted(name, terms, weight, reduction)
    return named(loss.to(target.dtype), "BinaryCrossEntropyWithLogitsBackward0")
