"""Stopping a backward pass at the first rule that gives NaN."""

from collections.abc import Iterator, Sequence
from threading import get_ident
from typing import Any

from minigrad.autograd.function import OutputGradients, OutputNode
from minigrad.autograd.sites import Locator, name_of, site_of
from minigrad.backend.vocabulary import Array
from minigrad.core.graph import Node
from minigrad.core.observer import watching


def arrays_in(gradient: Any) -> Iterator[Array]:
    """The walk's gradient is an array; a tensor, with create_graph; or several of them, for a Function."""
    for each in gradient.values() if isinstance(gradient, OutputGradients) else [gradient]:
        yield getattr(each, "_array", each)


class _Detector(Locator):
    def __init__(self, check_nan: bool) -> None:
        self.check_nan = check_nan

    def propagated(self, node: Node, g: Array, shares: Sequence[tuple[Node, Array]]) -> None:
        for i, (_, share) in enumerate(shares if self.check_nan and not isinstance(node, OutputNode) else ()):
            if any((array != array).any() for array in arrays_in(share)):
                site = site_of(node)
                where = f"at {site.quoted()}" if site else "before anomaly detection was switched on"
                raise RuntimeError(
                    f"Function '{node.name()}' returned nan values in its {i}th output.\n"
                    f"  {name_of(node)} ran forward {where}\n"
                    "Look there for a log, root or division at 0, an overflow, or NaN in its input."
                )


def _detector() -> _Detector | None:
    return next((each for each in watching.get(get_ident(), ()) if isinstance(each, _Detector)), None)


def _switch_to(detector: _Detector | None) -> _Detector | None:
    if outer := _detector():
        outer.__exit__()
    if detector:
        detector.__enter__()
    return outer


def is_anomaly_enabled() -> bool:
    return _detector() is not None


class set_detect_anomaly:
    """Switch `detect_anomaly` on or off for this thread: from now on, or for a `with` block."""

    def __init__(self, mode: bool, check_nan: bool = True) -> None:
        self.outer = _switch_to(_Detector(check_nan) if mode else None)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        _switch_to(self.outer)


class detect_anomaly(set_detect_anomaly):
    """Inside the block, backward raises at the first rule that gives NaN, and its errors quote the forward line.

    >>> x = minigrad.zeros(1, requires_grad=True)
    >>> with detect_anomaly():
    ...     (x.sqrt() * 0).backward()  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    RuntimeError: Function 'SqrtBackward0' returned nan values in its 0th output...
    """

    def __init__(self, check_nan: bool = True) -> None:
        self.check_nan = check_nan

    def __enter__(self) -> None:
        super().__init__(True, self.check_nan)
