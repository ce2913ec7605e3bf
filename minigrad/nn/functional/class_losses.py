"""Losses over classes. Scores have shape (C,), (N, C) or (N, C, ...), and labels have that shape without C."""

from minigrad.backend import dtypes
from minigrad.backend.devices import vocabulary_of
from minigrad.core.functions.arguments import array_of
from minigrad.core.functions.promotion import cast, require_floating, require_same_dtype
from minigrad.core.functions.reduction import log_softmax
from minigrad.core.tensor import Tensor
from minigrad.core.variable import apply, named, on_one_device
from minigrad.nn.functional.losses import reduced, reduction_of
from minigrad.ops import activations, indexing, losses


def _check_labels(name: str, input: Tensor, target: Tensor) -> None:
    scores, labels = input._array.shape, target._array.shape
    if labels != (scores[:1] + scores[2:] if len(scores) > 1 else ()) and (len(scores), labels) != (1, (1,)):
        batch_differs = len(scores) == 1 or scores[:1] != labels[:1]
        raise (ValueError if batch_differs else RuntimeError)(
            f"{name}: scores of shape {scores} need labels of shape {scores[:1] + scores[2:] if scores[1:] else ()}, "
            f"one class number for each sample, not {labels}. For a column of labels use squeeze(1); for one-hot "
            "rows use argmax(1)."
        )
    if target._array.dtype.char not in "lqB" or target._array.itemsize == 4:
        raise RuntimeError(f"{name}: expected labels of type Long, but found {target.dtype}. Convert them with long().")


def _check_weight(name: str, input: Tensor, weight: Tensor) -> None:
    classes = input.shape[input.ndim > 1]
    if array_of(name, weight).shape != (classes,):
        raise RuntimeError(f"{name}: expected a weight for each of {classes} classes, not shape {weight._array.shape}")


def _against_labels(
    name: str, log_p: Tensor, target: Tensor, weight: Tensor | None, ignore_index: int, reduction: str, smoothing: float
) -> Tensor:
    _check_labels(name, log_p, target)
    labels, classes = cast(target, dtypes.int64), log_p._array.shape[log_p._array.ndim > 1]
    xp = vocabulary_of(labels._array)
    on_one_device(name, (log_p, labels))
    kept = labels.reshape(-1) != ignore_index
    labels = labels.reshape(-1).where(kept, 0).to(log_p.device)
    if not xp.within(labels._array, 0, classes - 1):
        raise IndexError(
            f"{name}: Target {int(labels[(labels < 0) | (labels >= classes)][0])} is out of bounds. Scores of shape "
            f"{log_p._array.shape} have {classes} classes, so labels run from 0 to {classes - 1}. Renumber the labels, "
            "or give the last layer more outputs."
        )
    rows = (log_p.movedim(1, -1) if log_p.ndim > 1 else log_p).reshape(len(labels), classes)
    kept = kept.to(log_p.device)
    if weight is None and not smoothing and log_p.ndim == 2:
        return named(apply(losses.nll_loss_of_kept, rows, labels, kept, reduction), "NllLossBackward0")
    shares = rows.new_ones(len(labels))
    if weight is not None:
        _check_weight(name, log_p, weight)
        require_same_dtype(name, log_p, weight)
        rows, shares = rows * weight, weight[labels]
    terms = -apply(indexing.pick, rows, labels)
    if smoothing:
        terms = terms * (1 - smoothing) - rows.mean(1) * smoothing
    terms = terms.where(kept, 0).reshape(target.shape if log_p.ndim > 1 else ())
    loss = terms.sum() / shares.where(kept, 0).sum() if reduction == "mean" else reduced(terms, reduction)
    return named(loss, "AddBackward0" if smoothing else "NllLoss2DBackward0" if log_p.ndim > 2 else "NllLossBackward0")


def _is_plain(name: str, input: Tensor, target: Tensor, ignore_index: int) -> bool:
    """The usual case, which needs no more checks: a matrix of scores, and for each row a label that counts."""
    scores, labels = array_of(name, input), array_of(name, target)
    if scores.ndim != 2 or scores.dtype.kind != "f" or labels.dtype != dtypes.int64.numpy:
        return False
    rows, classes = scores.shape
    return (
        labels.shape == (rows,)
        and not 0 <= ignore_index < classes
        and vocabulary_of(labels).known_within(labels, 0, classes - 1)
    )


def _check_scores(name: str, input: Tensor, target: Tensor) -> None:
    require_floating(name, input, NotImplementedError)
    array_of(name, target)
    if not input._array.ndim:
        raise ValueError(f"{name}: expected scores with 1 or more dimensions, one of them for the classes")


def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Minus the log-probability of each sample's class. The input comes from `log_softmax`."""
    reduction = reduction_of(size_average, reduce, reduction)
    if weight is None and _is_plain("nll_loss", input, target, ignore_index):
        return apply(losses.nll_loss, input, target, reduction)
    _check_scores("nll_loss", input, target)
    return _against_labels("nll_loss", input, target, weight, ignore_index, reduction, 0)


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """`nll_loss` of `log_softmax`. The input is raw scores; the target is labels, or probabilities of its shape.

    >>> cross_entropy(minigrad.zeros(1, 2), minigrad.tensor([0]))
    tensor(0.6931)
    """
    name, reduction = "cross_entropy", reduction_of(size_average, reduce, reduction)
    if weight is None and not label_smoothing and _is_plain(name, input, target, ignore_index) and input._array.size:
        return apply(losses.nll_loss, apply(activations.log_softmax, input, (1,)), target, reduction)
    _check_scores(name, input, target)
    if not 0 <= label_smoothing <= 1:
        raise RuntimeError(f"{name}: label_smoothing must be between 0.0 and 1.0. Got: {label_smoothing}")
    axis = int(input._array.ndim > 1)
    log_p = log_softmax(input, axis)
    if input._array.shape != target._array.shape:
        return _against_labels(name, log_p, target, weight, ignore_index, reduction, label_smoothing)

    if not target.is_floating_point() or ignore_index >= 0:
        raise RuntimeError(
            f"{name}: a target with the scores' own shape, {input._array.shape}, is read as class probabilities, so it "
            "must be floating point, with no ignore_index. Labels of shape (N,) go with scores of shape (N, C)."
        )
    if label_smoothing:
        target = target * (1 - label_smoothing) + label_smoothing / input.shape[axis]
    if weight is not None:
        _check_weight(name, input, weight)
        target = target * weight.reshape(-1, *[1] * (input.ndim - axis - 1))
    loss = reduced(-(log_p * target).sum(axis), reduction)
    return named(loss, "DivBackward1" if reduction == "mean" else "NegBackward0")
