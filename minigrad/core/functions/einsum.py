"""Einstein summation, as diagonals, sums and matrix products. Its derivatives are theirs."""

from __future__ import annotations

import math
import re
from collections import Counter
from typing import TYPE_CHECKING, Any, TypeAlias

from minigrad.core.functions.arguments import array_of
from minigrad.core.variable import named

if TYPE_CHECKING:
    from minigrad.core.tensor import Tensor

Labels: TypeAlias = list[str]  # one for each dimension; those under "..." are numbered from the right
_TERM = re.compile(r"([a-zA-Z]*)(\.\.\.)?([a-zA-Z]*)")


def einsum(equation: str, *operands: Any) -> Tensor:
    """Multiply the operands, and sum over the letters that the result lacks. Operands are taken left to right.

    >>> minigrad.einsum("ij,j->i", minigrad.ones(2, 3), minigrad.ones(3))
    tensor([3., 3.])
    """
    if not isinstance(equation, str):
        raise TypeError("einsum(): the first argument must be an equation such as 'ij,jk->ik'")
    tensors = operands[0] if len(operands) == 1 and isinstance(operands[0], tuple | list) else operands
    terms, output = _parse(equation, [array_of("einsum", tensor).shape for tensor in tensors])
    result, labels = _without_repeats(tensors[0], terms[0])
    for i in range(1, len(tensors)):
        later = {label for term in (*terms[i + 1 :], output) for label in term}
        result, labels = _contract(result, labels, *_without_repeats(tensors[i], terms[i]), later)
    result, labels = _sum_others(result, labels, set(output))
    result = result.permute([labels.index(label) for label in output])
    return result if result._stamp is tensors[0]._stamp else named(result.contiguous(), "ViewBackward0")


def _labels(equation: str, term: str, ndim: int | None, under_dots: int = 0) -> Labels:
    match = _TERM.fullmatch(term)
    if match is None:
        raise RuntimeError(f"einsum: {term!r} in {equation!r} must be letters, with at most one '...'")
    before, dots, after = match.groups()
    if ndim is not None:
        under_dots = ndim - len(before + after)
        if under_dots < 0 or (under_dots and not dots):
            raise RuntimeError(f"einsum: {term!r} in {equation!r} does not fit an operand with {ndim} dimensions")
    return [*before, *[str(i) for i in range(under_dots if dots else 0)][::-1], *after]


def _parse(equation: str, shapes: list[tuple[int, ...]]) -> tuple[list[Labels], Labels]:
    inputs, arrow, written = equation.replace(" ", "").partition("->")
    if inputs.count(",") + 1 != len(shapes):
        raise RuntimeError(f"einsum: {equation!r} has {inputs.count(',') + 1} operands, but {len(shapes)} were given")
    terms = [_labels(equation, term, len(shape)) for term, shape in zip(inputs.split(","), shapes, strict=True)]
    uses = Counter(label for term in terms for label in term)
    for label in uses:
        lengths = {
            n
            for term, shape in zip(terms, shapes, strict=True)
            for at, n in zip(term, shape, strict=True)
            if at == label
        }
        if len(lengths - {1}) > 1:
            raise RuntimeError(
                f"einsum: {label!r} in {equation!r} has lengths {sorted(lengths)}; the shapes are {shapes}"
            )
    if not arrow:
        written = "..." + "".join(sorted(label for label in uses if uses[label] == 1 and label.isalpha()))
    output = _labels(equation, written, None, sum(label.isdigit() for label in uses))
    if len(set(output)) != len(output) or not set(output) <= set(uses):
        raise RuntimeError(f"einsum: each letter of the result of {equation!r} must occur once, and in some operand")
    return terms, output


def _without_repeats(tensor: Tensor, labels: Labels) -> tuple[Tensor, Labels]:
    """A letter that occurs twice in one operand means its diagonal."""
    while repeated := [label for label in labels if labels.count(label) > 1]:
        first = labels.index(repeated[0])
        second = labels.index(repeated[0], first + 1)
        if tensor.shape[first] != tensor.shape[second]:
            raise RuntimeError(f"einsum: {repeated[0]!r} is repeated for unequal dimensions of {tuple(tensor.shape)}")
        tensor = tensor.diagonal(0, first, second)
        labels = [label for i, label in enumerate(labels) if i not in (first, second)] + repeated[:1]
    return tensor, labels


def _sum_others(tensor: Tensor, labels: Labels, keep: set[str]) -> tuple[Tensor, Labels]:
    others = [i for i, label in enumerate(labels) if label not in keep]
    return tensor.sum(others) if others else tensor, [label for label in labels if label in keep]


def _contract(a: Tensor, of_a: Labels, b: Tensor, of_b: Labels, later: set[str]) -> tuple[Tensor, Labels]:
    """Two operands as one batched product: (batch, rows, inner) @ (batch, inner, columns)."""
    (a, of_a), (b, of_b) = _sum_others(a, of_a, later | set(of_b)), _sum_others(b, of_b, later | set(of_a))
    lengths = dict(zip(of_a, a.shape, strict=True))
    lengths |= {label: n for label, n in zip(of_b, b.shape, strict=True) if lengths.get(label, 1) == 1}
    shared = [label for label in of_a if label in of_b]
    batch, inner = [label for label in shared if label in later], [label for label in shared if label not in later]
    rows, columns = [label for label in of_a if label not in shared], [label for label in of_b if label not in shared]

    def grouped(tensor: Tensor, labels: Labels, *groups: Labels) -> Tensor:
        full = tensor.expand([lengths[label] for label in labels])
        ordered = full.permute([labels.index(label) for group in groups for label in group])
        return ordered.reshape([math.prod(lengths[label] for label in group) for group in groups])

    left, right = grouped(a, of_a, batch, rows, inner), grouped(b, of_b, batch, inner, columns)
    labels = batch + rows + columns
    return (left @ right if inner else left * right).reshape([lengths[label] for label in labels]), labels
