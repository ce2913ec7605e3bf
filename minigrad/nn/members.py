"""How a module keeps track of its parameters, buffers and submodules."""

from collections.abc import Iterator, MutableMapping
from typing import Any


class Members(MutableMapping[str, Any]):
    """One kind of a module's members, in the order that they were added.

    The values are ordinary attributes, so that `self.weight` costs no more than any other; this is a live view of them.
    """

    def __init__(self, names: dict[str, None], attributes: dict[str, Any]) -> None:
        self.names, self.attributes = names, attributes

    def __getitem__(self, name: str) -> Any:
        if name not in self.names:
            raise KeyError(name)
        return self.attributes[name]

    def __setitem__(self, name: str, value: Any) -> None:
        self.names[name], self.attributes[name] = None, value

    def __delitem__(self, name: str) -> None:
        del self.names[name], self.attributes[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return repr(dict(self))
