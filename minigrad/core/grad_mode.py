"""Whether operations are recorded. Each thread has its own switch."""

import functools
import inspect
import threading
from collections.abc import Callable, Generator
from typing import Any


class _Mode(threading.local):
    def __init__(self) -> None:
        self.enabled = True
        self.inference = False


mode = _Mode()


def is_grad_enabled() -> bool:
    return mode.enabled


def is_inference_mode_enabled() -> bool:
    return mode.inference


class Switch:
    """Sets the mode inside a `with` block or a decorated function, and restores it afterwards."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        if args and callable(args[0]):  # the decorator without parentheses
            return cls()(args[0])  # type: ignore[call-arg]
        return super().__new__(cls)

    def __init__(self, enabled: bool, inference: bool | None = None) -> None:
        self.enabled, self.inference = enabled, inference
        self.outer: list[tuple[bool, bool]] = []

    def __enter__(self) -> None:
        self.outer.append((mode.enabled, mode.inference))
        if self.inference is not None:
            mode.inference = self.inference
        mode.enabled = self.enabled and not mode.inference

    def __exit__(self, *exception: object) -> None:
        mode.enabled, mode.inference = self.outer.pop()

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def switched(step: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
            with Switch(self.enabled, self.inference):  # a new one each call, since threads may share the function
                return step(*args, **kwargs)

        def call(*args: Any, **kwargs: Any) -> Any:
            return switched(function, *args, **kwargs)

        def generate(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            generator = function(*args, **kwargs)
            resume, sent = generator.send, None
            while True:
                try:
                    value = switched(resume, sent)
                except StopIteration as stop:
                    return stop.value
                try:
                    resume, sent = generator.send, (yield value)
                except BaseException as error:
                    resume, sent = generator.throw, error

        return functools.wraps(function)(generate if inspect.isgeneratorfunction(function) else call)


class no_grad(Switch):
    """Record nothing.

    >>> x = minigrad.ones(1, requires_grad=True)
    >>> with minigrad.no_grad():
    ...     (x * 2).requires_grad
    False
    """

    def __init__(self) -> None:
        super().__init__(False)


class enable_grad(Switch):
    """Record again, inside `no_grad`."""

    def __init__(self) -> None:
        super().__init__(True)


class inference_mode(Switch):
    """Like `no_grad`, except that `enable_grad` does not undo it."""

    def __init__(self, mode: bool = True) -> None:
        super().__init__(not mode, inference=mode)


class set_grad_enabled(Switch):
    """Switch recording on or off: from now on, or for a `with` block."""

    def __init__(self, mode: bool) -> None:
        super().__init__(bool(mode))
        super().__enter__()

    def __enter__(self) -> None:
        if not self.outer:  # the first time, the constructor has switched already
            super().__enter__()

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        self.__exit__()
        return super().__call__(function)
