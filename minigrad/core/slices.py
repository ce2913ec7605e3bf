"""A shortcut for the backward walk, which keeps a loop over a sequence from costing the square of its length.

The rules of `x[t]` and of `x[t] = value` each make an array as large as x, to change one slice of it. Once the walk
holds such an array, which nothing else can see, that slice is changed in place.
"""

from __future__ import annotations

from collections.abc import Container, Iterable
from types import EllipsisType, NoneType

from minigrad.backend.vocabulary import Array
from minigrad.core.graph import Node
from minigrad.core.observer import is_heard
from minigrad.core.variable import copy_of
from minigrad.ops import arithmetic, indexing

_NAMES_EACH_PLACE_ONCE = {int, slice, EllipsisType, NoneType}


def is_slicing(node: Node, needed: Container[Node] | None) -> bool:
    """Whether the node reads or writes a slice of an x that needs a gradient, and no tool wants to see its rules."""
    rules = node.derivative
    return (
        rules is not None
        and (rules.op is indexing.index or rules.op is indexing.assign)
        and rules.rules[0].position == 0
        and (needed is None or node.parents[0] in needed)
        and _NAMES_EACH_PLACE_ONCE.issuperset(map(type, _key(node)))
        and not is_heard("propagated")
    )


def _key(node: Node) -> list[object]:
    return node.intact()[node.derivative.saves_shape :]


def backward(
    node: Node, g: Array, needed: Container[Node] | None, grads: dict[Node, Array], private: set[Node]
) -> Iterable[tuple[Node, Array]]:
    """In place of `node.backward`. `private` has the nodes whose total in `grads` may be edited, and gains x."""
    xp, key, (x, *values) = node.xp, _key(node), node.parents
    shares: Iterable[tuple[Node, Array]] = ()
    if node.derivative.op is indexing.index and x in grads:  # dx[key] += g
        if x not in private:
            grads[x] = copy_of(grads[x])
        xp.store(grads[x], arithmetic.add.kernel.call(xp, xp.index(grads[x], *key), g), *key)
    elif node.derivative.op is indexing.assign and node in private and node not in grads:  # unless g is to be kept
        shares = [(x, g), *[(each, copy_of(xp.index(g, *key))) for each in values if needed is None or each in needed]]
        xp.store(g, 0, *key)
    else:
        shares = node.backward(g, None, needed)
    private.add(x)  # its share is a new array, and so is any sum of shares
    return shares
