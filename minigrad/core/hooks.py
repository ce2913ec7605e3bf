"""Registering a callback, and taking it away again."""

from collections.abc import Callable
from typing import Any, Self, TypeAlias

Hooks: TypeAlias = list[Callable[..., Any]]

after_backward: Hooks = []  # each is called with the nodes that a backward pass reached, once `.grad` is filled


class RemovableHandle:
    """Adds a hook to a list. `remove()`, or the end of a `with` block, takes it out."""

    def __init__(self, hooks: Hooks, hook: Callable[..., Any], prepend: bool = False) -> None:
        hooks.insert(0 if prepend else len(hooks), hook)
        self.hooks, self.hook = hooks, hook

    def remove(self) -> None:
        if self.hook in self.hooks:
            self.hooks.remove(self.hook)
        self.hooks = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()
