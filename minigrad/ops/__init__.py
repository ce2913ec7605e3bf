"""Each operation's value and derivative, written once, on plain arrays. Start with `definition`."""

from minigrad.ops import (
    activations,
    arithmetic,
    elementary,
    indexing,
    linalg,
    logic,
    lookup,
    losses,
    recurrent,
    reductions,
    shapes,
    windows,
)
from minigrad.ops.definition import OPERATIONS, Operation, elementwise, op, view

__all__ = [
    "OPERATIONS", "Operation", "activations", "arithmetic", "elementary", "elementwise", "indexing", "linalg", "logic",
    "lookup", "losses", "op", "recurrent", "reductions", "shapes", "view", "windows",
]  # fmt: skip
