"""Random tensors. After the same seed they hold PyTorch's CPU numbers, on either device."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from minigrad.backend import dtypes
from minigrad.backend.devices import vocabulary_of
from minigrad.backend.generator import Stream
from minigrad.backend.vocabulary import Array
from minigrad.core.functions.arguments import array_of
from minigrad.core.functions.comparison import holds
from minigrad.core.functions.conversion import detach
from minigrad.core.functions.creation import leaf, like, shape_of, zeros
from minigrad.core.functions.joining import broadcast_tensors
from minigrad.core.functions.promotion import as_tensors, promote, require_floating, widened
from minigrad.core.grad_mode import mode
from minigrad.core.in_place import write
from minigrad.core.variable import Variable, named, wrap
from minigrad.kernels import twister

if TYPE_CHECKING:
    from minigrad.core.tensor import Tensor


class Generator(Stream):
    """A source of random numbers of its own, for the `generator=` arguments.

    >>> minigrad.rand(2, generator=minigrad.Generator().manual_seed(0))
    tensor([0.4963, 0.7682])
    """

    _raw = staticmethod(twister.words)  # the same words, sooner

    def manual_seed(self, seed: int) -> Self:
        self.reseed(seed)
        return self

    def get_state(self) -> Tensor:
        return wrap(np.frombuffer(self.to_bytes(), np.uint8).copy())

    def set_state(self, new_state: Tensor) -> Self:
        self.from_bytes(new_state.numpy().tobytes())
        return self


default_generator = Generator()
default_generator.seed()
seed, initial_seed = default_generator.seed, default_generator.initial_seed
get_rng_state = default_generator.get_state


def manual_seed(seed: int) -> Generator:
    """Make the random numbers from here on repeatable.

    >>> _ = minigrad.manual_seed(42)
    >>> minigrad.randn(3)
    tensor([0.3367, 0.1288, 0.2345])
    """
    return default_generator.manual_seed(int(seed))


def set_rng_state(new_state: Tensor) -> None:
    default_generator.set_state(new_state)


def in_memory_order(values: Array, array: Array) -> Array:
    """Lay a flat run of draws over an array's elements in the order of their memory, as PyTorch does."""
    values = vocabulary_of(array).from_numpy(values)
    if array.flags.c_contiguous:
        return values.reshape(array.shape)
    moving = [axis for axis in range(array.ndim) if array.strides[axis]]  # an expanded axis stays in its place
    by_stride = iter(sorted(moving, key=lambda axis: -abs(array.strides[axis])))
    order = [next(by_stride) if axis in moving else axis for axis in range(array.ndim)]
    return values.reshape([array.shape[axis] for axis in order]).transpose(np.argsort(order).tolist())


def _fill(name: str, input: Tensor, values: Array) -> Tensor:
    return write(name, input, wrap(in_memory_order(values, input._array)), ..., label="FillBackward0")


def uniform_(input: Tensor, a: float = 0, to: float = 1, *, generator: Generator | None = None) -> Tensor:
    """Fill with values from [a, to)."""
    require_floating("uniform_", input, NotImplementedError)
    if a > to:
        raise RuntimeError(f"uniform_ expects to return a [from, to) range, but found from={a} > to={to}")
    stream = generator or default_generator
    return _fill("uniform_", input, stream.uniform(input.numel(), input._array.dtype, float(a), float(to)))


def normal_(input: Tensor, mean: float = 0, std: float = 1, *, generator: Generator | None = None) -> Tensor:
    """Fill with normally distributed values."""
    require_floating("normal_", input, NotImplementedError)
    if std < 0:
        raise RuntimeError(f"normal expects std >= 0.0, but found std {std}")
    stream, array = generator or default_generator, input._array
    return _fill(
        "normal_", input, stream.normal(array.size, array.dtype, float(mean), float(std), array.flags.c_contiguous)
    )


def random_(
    input: Tensor, low: int | None = None, to: int | None = None, *, generator: Generator | None = None
) -> Tensor:
    """Fill with whole numbers from [low, to), from [0, low), or from 0 to the largest that the type holds exactly."""
    stream, dtype = generator or default_generator, input.dtype
    largest = 2 ** (np.finfo(dtype.numpy).nmant + 1) if dtype.is_floating_point else 1
    largest = dtypes.iinfo(dtype).max if dtype.category == dtypes.INTEGER else largest
    if low is None and to is None:
        return _fill("random_", input, stream.integers(input.numel(), 0, largest + 1, wide=dtype.itemsize == 8))
    low, to = (0, int(low or 0)) if to is None else (int(low or 0), int(to))
    if low >= to:
        raise RuntimeError(f"random_ expects 'from' to be less than 'to', but got from={low} >= to={to}")
    if not dtype.is_floating_point and (to - 1 > largest or low < (-largest - 1 if dtype.is_signed else 0)):
        raise RuntimeError(f"random_: the range [{low}, {to}) is out of bounds for {dtype}")
    return _fill("random_", input, stream.integers(input.numel(), low, to, wide=to - low >= 1 << 28))


def bernoulli_(input: Tensor, p: Any = 0.5, *, generator: Generator | None = None) -> Tensor:
    """Fill with 1 with probability p, and otherwise with 0. A tensor gives each element its own p."""
    stream = generator or default_generator
    if not isinstance(p, Variable):
        if not 0 <= p <= 1:
            raise RuntimeError(f"bernoulli_ expects p to be in [0, 1], but got p={p}")
        return _fill("bernoulli_", input, stream.bernoulli(input.numel(), float(p)))
    chances = widened(detach(p)).to(input.device).expand_as(input)  # type: ignore[arg-type]
    require_floating("bernoulli", chances, NotImplementedError)
    if not holds((chances >= 0) & (chances <= 1)):
        raise RuntimeError("bernoulli: expected probabilities between 0 and 1. Apply a sigmoid to scores first.")
    draws = wrap(in_memory_order(stream.uniform(input.numel(), chances._array.dtype), input._array))
    return write("bernoulli_", input, draws < chances, ..., label="BernoulliBackward1")


def exponential_(input: Tensor, lambd: float = 1, *, generator: Generator | None = None) -> Tensor:
    """Fill with waiting times between events that come at the rate `lambd`.

    >>> bool((minigrad.empty(9).exponential_() > 0).all())
    True
    """
    require_floating("exponential_", input)
    if not lambd > 0:
        raise RuntimeError(f"exponential_ expects lambda > 0.0, but found lambda={lambd}")
    uniform = wrap(in_memory_order((generator or default_generator).uniform(input.numel(), np.float64), input._array))
    return write("exponential_", input, (-uniform).log1p() * (-1 / lambd), ..., label="ExponentialBackward0")


def rand(
    *sizes: Any, size: Any = None, generator: Generator | None = None, requires_grad: bool = False, **options: Any
) -> Tensor:
    """Uniform on [0, 1). Takes `dtype` and `device`, as `zeros` does."""
    return uniform_(zeros(shape_of("rand", sizes, size), **options), generator=generator).requires_grad_(requires_grad)


def randn(
    *sizes: Any, size: Any = None, generator: Generator | None = None, requires_grad: bool = False, **options: Any
) -> Tensor:
    """Standard normal. Takes `dtype` and `device`, as `zeros` does."""
    return normal_(zeros(shape_of("randn", sizes, size), **options), generator=generator).requires_grad_(requires_grad)


def randint(
    *args: Any,
    low: int | None = None,
    high: int | None = None,
    size: Any = None,
    generator: Generator | None = None,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """`randint(low=0, high, size)`: whole numbers from [low, high).

    >>> minigrad.randint(5, 6, (2,))
    tensor([5, 5])
    """
    given = [each for each in (low, *args, high, size) if each is not None]
    if len(given) not in (2, 3) or not isinstance(given[-1], tuple | list):
        raise TypeError("randint(): expected (high, size) or (low, high, size), with the size as a tuple")
    blank = zeros(given.pop(), dtype=dtypes.as_dtype(dtype, dtypes.int64), device=device)
    return random_(blank, *given, generator=generator).requires_grad_(requires_grad)


rand_like, randn_like = like("rand", uniform_), like("randn", normal_)
randint_like = like("randint", lambda blank, low=0, high=None, **options: random_(blank, low, high, **options))


def randperm(
    n: int, *, generator: Generator | None = None, dtype: Any = None, device: Any = None, requires_grad: bool = False
) -> Tensor:
    """The numbers from 0 to n − 1, shuffled."""
    order = (generator or default_generator).permutation(*shape_of("randperm", (n,)))
    return leaf(order.astype(dtypes.as_dtype(dtype, dtypes.int64).numpy, copy=False), device, requires_grad)


def normal(
    mean: Any = 0.0, std: Any = 1.0, size: Any = None, *, generator: Generator | None = None, **options: Any
) -> Tensor:
    """Normal values of the given size, or one for each element of `mean` and `std`."""
    if not isinstance(mean, Variable) and not isinstance(std, Variable):
        requires_grad = options.pop("requires_grad", False)
        values = normal_(zeros(shape_of("normal", (), size), **options), mean, std, generator=generator)
        return values.requires_grad_(requires_grad)
    if options or size is not None:
        raise TypeError(f"normal(): '{next(iter(options), 'size')}' cannot be given when mean or std is a tensor")
    means, stds = broadcast_tensors(*as_tensors(*promote("normal", mean, std)))
    if not holds(stds >= 0):
        raise RuntimeError("normal expects all elements of std >= 0.0")
    values = normal_(means.new_zeros(means.shape), generator=generator) * stds.detach() + means.detach()
    variant = isinstance(mean, Variable) + 2 * isinstance(std, Variable)
    return _with_zero_gradient(values, f"NormalBackward{variant}", means, stds)


def _with_zero_gradient(draw: Tensor, label: str, *sources: Tensor) -> Tensor:
    """As in PyTorch, a draw stays in the graph of what it was drawn from, and passes nothing back."""
    for source in sources if mode.enabled else ():
        if source.requires_grad:
            draw = named(draw.where(draw.new_ones((), dtype=dtypes.bool), source), label)
    return draw


def bernoulli(input: Tensor, p: float | None = None, *, generator: Generator | None = None) -> Tensor:
    """1 with each element's probability, or with probability p, and otherwise 0.

    >>> minigrad.bernoulli(minigrad.tensor([0.0, 1.0]))
    tensor([0., 1.])
    """
    blank = zeros(array_of("bernoulli", input).shape, dtype=input.dtype, device=input.device)
    draw = bernoulli_(blank, input if p is None else p, generator=generator)
    return _with_zero_gradient(draw, "BernoulliBackward0", input)
