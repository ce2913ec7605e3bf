"""The one hook through which tools watch the engine: `explain`, `gradcheck`, `detect_anomaly` and `minigrad check`.

The engine says `if watching: tell(...)` wherever something happens, so nothing is spent while nobody watches.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from threading import get_ident
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from minigrad.backend.vocabulary import Array
    from minigrad.core.graph import Node
    from minigrad.core.tensor import Tensor
    from minigrad.ops import Operation

watching: dict[int, list[Observer]] = {}  # for each thread that has any


def tell(event: str, *details: Any) -> None:
    for observer in watching.get(get_ident(), ()):
        getattr(observer, event)(*details)


def is_heard(event: str) -> bool:
    """Whether any observer does something with the event."""
    ignored = getattr(Observer, event)
    return any(getattr(type(observer), event) is not ignored for observer in watching.get(get_ident(), ()))


@contextmanager
def unobserved() -> Iterator[None]:
    """Hide a tool's own experiments from the others."""
    hidden = watching.pop(get_ident(), None)
    try:
        yield
    finally:
        if hidden:
            watching[get_ident()] = hidden


class Observer:
    """Inside its `with` block, hears what its thread does. It must change nothing that it is shown.

    >>> class Names(Observer):
    ...     def computed(self, op, args, result):
    ...         print(op.name)
    >>> with Names():
    ...     y = minigrad.ones(2).exp() + 1
    exp
    add
    """

    def __enter__(self) -> Self:
        watching[get_ident()] = [*watching.get(get_ident(), ()), self]
        return self

    def __exit__(self, *exception: object) -> None:
        if others := [observer for observer in watching.pop(get_ident(), ()) if observer is not self]:
            watching[get_ident()] = others

    # Forward

    def computed(self, op: Operation, args: Sequence[Any], result: Tensor) -> None:
        """An operation has run, whether or not it needs a gradient."""

    def recorded(self, node: Node, args: Sequence[Any], result: Tensor) -> None:
        """An operation has got a node in the graph."""

    def called(self, node: Any, args: Sequence[Any], results: Sequence[Any]) -> None:
        """An `autograd.Function` has run, and got a node."""

    def overwritten(self, tensor: Tensor, source: Any) -> None:
        """A tensor has been edited in place."""

    def taken_out(self, how: str, tensor: Tensor, result: Tensor | None) -> None:
        """Values have gone where the graph cannot follow: through `detach`, `item` and the like."""

    def unrepeatable(self, why: str) -> None:
        """Something is done besides computing, such as writing a file."""

    # Backward

    def began(self, outputs: Sequence[Tensor], deposits: bool) -> None:
        """A backward pass has been asked for. One that `deposits` will add its gradients to `.grad`."""

    def propagated(self, node: Node, g: Array, shares: Sequence[tuple[Node, Array]]) -> None:
        """A node's rules have turned its gradient into a share for each parent, with broadcasting not yet undone."""

    def failed(self, node: Node, error: Exception) -> None:
        """A node's rules have raised."""

    def ended(self, roots: Sequence[tuple[Node, Array]], found: dict[Node, Tensor]) -> None:
        """The walk is over, and no `.grad` has changed yet."""

    # Optimizers

    def adopted(self, optimizer: Any, params: Sequence[Tensor]) -> None:
        """An optimizer has been given parameters."""

    def stepping(self, optimizer: Any) -> None:
        """An optimizer is about to use the gradients."""
