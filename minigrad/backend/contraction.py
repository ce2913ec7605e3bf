"""A sum of products over named axes, as in `einsum`, by way of matrix products. It runs on any `xp`."""

import math
from typing import Any

MOST_COPIED = 1 << 21  # elements. A view of windows is many times the size of its images, so a batch goes in parts.


def _matrices(x: Any, letters: str, *groups: str) -> Any:
    """With one axis for each group of letters. It is a copy unless the memory already lies that way."""
    shape = tuple([math.prod([x.shape[letters.index(letter)] for letter in group]) for group in groups])
    return x.transpose(tuple([letters.index(letter) for letter in "".join(groups)])).reshape(shape)


def contract(xp: Any, equation: str, a: Any, b: Any) -> Any:
    """Each letter is in two of the three terms or in all. The large operand is b, and its first letter a batch."""
    inputs, result = equation.split("->")
    left, right = inputs.split(",")
    lengths = dict(zip(left + right, a.shape + b.shape, strict=True))
    shared = "".join(letter for letter in right if letter in left and letter in result)
    rows = "".join(letter for letter in left if letter not in right)
    inner = "".join(letter for letter in right if letter not in result)
    columns = "".join(letter for letter in right if letter not in left)
    batch, order = right[0], shared + rows + columns
    is_summed = batch not in result
    y = (xp.zeros if is_summed else xp.empty)(tuple([lengths[letter] for letter in result]), b.dtype)

    def part_of(x: Any, letters: str, part: slice) -> Any:
        return x[(*[slice(None)] * letters.index(batch), part)] if batch in letters else x

    step = max(MOST_COPIED * len(b) // (b.size or 1), 1)
    for start in range(0, len(b), step):
        part = slice(start, min(start + step, len(b)))
        lengths[batch] = part.stop - start
        if right[-1] in columns:  # either way, copying b runs along its last axis
            second = _matrices(b[part], right, shared, inner, columns)
        else:
            second = _matrices(b[part], right, shared, columns, inner).swapaxes(1, 2)
        product = xp.matmul(_matrices(part_of(a, left, part), left, shared, rows, inner), second)
        product = product.reshape(tuple(map(lengths.__getitem__, order))).transpose(tuple(map(order.index, result)))
        if is_summed:
            y += product
        else:
            part_of(y, result, part)[...] = product
    return y
