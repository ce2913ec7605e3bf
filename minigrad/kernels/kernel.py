"""A function of arrays that speeds itself up."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from weakref import WeakSet

import numpy as np

from minigrad.backend.cpu import CPU, quiet
from minigrad.backend.vocabulary import Vocabulary
from minigrad.backend.windows import Window
from minigrad.kernels import images, runtime
from minigrad.kernels.any_product import MULTIPLYING
from minigrad.kernels.cuda import eager
from minigrad.kernels.emitter import emit
from minigrad.kernels.exact import trace
from minigrad.kernels.fusion import fuse
from minigrad.kernels.tracer import TYPES, Untraceable

# Every so many calls the arguments are looked at, and a kind of call that is seen so many times is compiled. The
# period is prime so that it does not fall in step with a model's layers, and grows while compiling does not pay.
PERIOD, LONGEST_PERIOD, SIGHTINGS = 37, 5000, 3
MOST_VERSIONS = 48
MOST_ARGUMENTS = 200
_HALF = np.dtype(np.float16)
COUNTS_AS_A_CALL = 1 << 14  # elements of an argument: the larger a call, the sooner compiling pays


def _is_of_integers(parts: tuple[Any, ...]) -> bool:
    return all(type(each) is int or (type(each) is tuple and _is_of_integers(each)) for each in parts)


def _kind(arg: Any) -> Any:
    """What native code must assume of an argument: an array's layout, or anything else's value."""
    if type(arg) is np.ndarray:
        if arg.dtype in TYPES and arg.size and arg.flags.aligned:
            return arg.dtype, arg.shape, arg.strides
    elif isinstance(arg, tuple):
        if _is_of_integers(arg):
            return arg
    elif arg is None or isinstance(arg, bool | int | float | str | np.dtype | Vocabulary) or callable(arg):
        return type(arg), arg
    raise Untraceable


def _in_float32(function: Callable[..., Any], *args: Any) -> Any:
    """As PyTorch does with float16: compute in float32, and round once at the end."""
    result = function(*[arg.astype(np.float32) if getattr(arg, "dtype", None) is _HALF else arg for arg in args])
    if type(result) is tuple or result.dtype != np.float32 or any(isinstance(arg, np.dtype) for arg in args):
        return result  # a gradient is rounded by the walk, and a conversion has the type that was asked for
    return result.astype(_HALF)


class Kernel:
    """`call(*args)` is `function(*args)`, with NumPy's warnings off and with 0-d arrays in place of its scalars.

    The function must depend on its arguments alone. Once it has often been called alike, `call` is replaced by
    native code for that case, which hands any other case on to the `call` before it. A kernel that `widens` gives
    its function float32 copies of float16 arrays.
    """

    __slots__ = (
        "__weakref__", "call", "countdown", "function", "may_compile", "period", "sightings", "versions", "widens",
    )  # fmt: skip

    def __init__(self, function: Callable[..., Any], may_compile: bool = True, widens: bool = False) -> None:
        self.function, self.may_compile, self.widens = function, may_compile, widens
        self.call: Callable[..., Any] = self._interpret
        self.period, self.versions = PERIOD, 0
        self.countdown = PERIOD if may_compile else -1
        self.sightings: Counter[Any] = Counter()
        _KERNELS.add(self)

    @property
    def is_users(self) -> bool:
        """Whether it is an operation's, and may depend on more than its arguments."""
        return self.widens and not self.may_compile

    def _interpret(self, *args: Any) -> Any:
        function, weight = self.function, 1
        for arg in args if self.may_compile or self.widens else ():
            if type(arg) is np.ndarray:
                weight += arg.size // COUNTS_AS_A_CALL
            elif (
                type(arg) is Window
                and self.may_compile
                and (made := images.computed(self.function, args, arg)) is not None
            ):
                return made
            if self.widens and getattr(arg, "dtype", None) is _HALF and not isinstance(arg, np.generic):
                function = partial(_in_float32, self.function)
        if self.countdown > 0:
            self.countdown -= weight
            if self.countdown <= 0:
                self._look_at(args)
        if self.may_compile and args[0] is CPU:
            args = MULTIPLYING, *args[1:]
        result = quiet().run(function, *args)
        if type(result) is tuple:
            return tuple([np.asarray(each) if isinstance(each, np.generic) else each for each in result])
        return np.asarray(result) if isinstance(result, np.generic) else result

    def _look_at(self, args: tuple[Any, ...]) -> None:
        self.countdown = self.period
        try:
            if _set_aside:
                return
            if len(args) > MOST_ARGUMENTS or len(self.sightings) > 10 * MOST_VERSIONS:
                self.sightings.clear()
                raise Untraceable
            kinds = eager.kinds_of(args) if eager.is_for_gpu(args) else tuple(map(_kind, args))
            self.sightings[kinds] += 1
            if self.sightings[kinds] == SIGHTINGS:
                self.compile(*args)
        except (Untraceable, TypeError):  # an argument that cannot be a key is no kind either
            self._slow_down(self.period // 16)

    def _slow_down(self, calls: int) -> None:
        self.period = min(self.period + calls | 1, LONGEST_PERIOD)

    def compile(self, *args: Any) -> None:
        """Add native code for arguments like these, without calling the function on them."""
        if eager.is_for_gpu(args):
            self.call = eager.with_version(self.call, self.function, args)
            return
        for arg in args:
            _kind(arg)
        program = quiet().run(trace, self.function, args)
        if not runtime.is_available():
            raise Untraceable
        if self.versions == MOST_VERSIONS:  # the program has moved on to other shapes
            self.call, self.versions = self._interpret, 0
            self.sightings.clear()
            self._slow_down(self.period)
        native = runtime.load(*emit(program, fuse(program), self.call))
        if not _set_aside:
            self.call = native
        self.versions += 1


_KERNELS: WeakSet[Kernel] = WeakSet()
_set_aside: list[dict[Kernel, Callable[..., Any]]] = []


@contextmanager
def interpreted() -> Iterator[None]:
    """Inside the block every call goes through `Kernel._interpret`, where it can be watched. One thread at a time."""
    _set_aside.append(calls := {kernel: kernel.call for kernel in _KERNELS})
    try:
        for kernel in calls:
            kernel.call = kernel._interpret
        yield
    finally:
        for kernel, call in _set_aside.pop().items():
            kernel.call = call
