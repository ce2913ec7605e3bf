"""PyTorch's CPU random numbers, draw for draw, from NumPy's Mersenne Twister."""

from __future__ import annotations

import math
import operator
import os
import struct
from typing import Any

import numpy as np

from minigrad.backend import devices
from minigrad.backend.vocabulary import Array

DEFAULT_SEED = 67280421310721
# PyTorch's layout: the seed, the words left plus 1, "is seeded", the position, the words, and a spare normal.
_STATE = struct.Struct("<Q i i Q 4992s 8x d 8x i 12x")
_STATE_OF_0_1 = struct.Struct("<2496s I Q ? d")  # the words, the position, the seed, and a spare normal
_LOW_53_BITS = np.array((1 << 53) - 1, np.uint64)


def below(words: Array, p: float) -> Array:
    """Where the float64 uniform that each pair of words makes is below p, compared as whole numbers."""
    return (words[::2] & 0x1FFFFF) * (1 << 32) + words[1::2] < math.ceil(p * 2.0**53)


class Rewind:
    """Saving a stream's state is slow, so it is put off until something is drawn."""

    def __init__(self, stream: Stream) -> None:
        self.stream, self.state = stream, b""

    def __enter__(self) -> None:
        self.stream._rewinds += (self,)

    def __exit__(self, *exception: object) -> None:
        self.stream._rewinds = tuple([each for each in self.stream._rewinds if each is not self])
        if self.state:
            self.stream.from_bytes(self.state)


class Stream:
    """A seeded stream of 32-bit words, and the flat NumPy arrays that each distribution makes of them."""

    _rewinds: tuple[Rewind, ...] = ()

    def __init__(self, device: Any = "cpu") -> None:
        self.device = devices.device(device)
        self._twister = np.random.MT19937(0)
        self._seeder = np.random.RandomState(self._twister)  # its legacy seeding is PyTorch's
        self.reseed(DEFAULT_SEED)

    def reseed(self, seed: int) -> None:
        seed = operator.index(seed)
        if not -(1 << 63) <= seed < 1 << 64:
            raise ValueError(f"manual_seed: {seed} does not fit in 64 bits")
        self._about_to_change()
        self._seed = seed % (1 << 64)
        self._seeder.seed(seed % (1 << 32))
        self._spare_normal: float | None = None

    def seed(self) -> int:
        """Seed from the operating system's randomness, and return the seed."""
        self.reseed(int.from_bytes(os.urandom(8)))
        return self._seed

    def initial_seed(self) -> int:
        return self._seed

    def to_bytes(self) -> bytes:
        state, spare = self._twister.state["state"], self._spare_normal
        key, position = state["key"].astype("<u8").tobytes(), state["pos"]
        return _STATE.pack(self._seed, 625 - position, 1, position, key, spare or 0.0, spare is not None)

    def from_bytes(self, data: bytes) -> None:
        position = -1
        if len(data) == _STATE.size:
            seed, left, _, _, words, spare, has_spare = _STATE.unpack(data)
            key, position = np.frombuffer(words, "<u8").astype(np.uint32), 625 - left
        elif len(data) == _STATE_OF_0_1.size:
            words, position, seed, has_spare, spare = _STATE_OF_0_1.unpack(data)
            key = np.frombuffer(words, "<u4")
        if not 0 <= position <= 624:
            raise RuntimeError("set_state: this is not a state that get_state returned")
        self._about_to_change()
        self._seed = seed
        self._twister.state = {"bit_generator": "MT19937", "state": {"key": key, "pos": position}}
        self._spare_normal = spare if has_spare else None

    def rewound(self) -> Rewind:
        """A `with` block after which the stream is where it was, whatever was drawn."""
        return Rewind(self)

    def _about_to_change(self) -> None:
        for rewind in self._rewinds:
            rewind.state = rewind.state or self.to_bytes()

    def words(self, n: int) -> Array:
        if self._rewinds:
            self._about_to_change()
        return self._raw(self._twister, n)

    @staticmethod
    def _raw(twister: np.random.MT19937, n: int) -> Array:
        return twister.random_raw(n)

    def _double_words(self, n: int) -> Array:
        """64 bits from each pair of words, the first one high: which is how big-endian memory reads."""
        return self.words(2 * n).astype(">u4").view(">u8").astype(np.uint64)

    def _unit(self, n: int, dtype: Any) -> Array:
        """Uniform on [0, 1), with as many random bits as the type has digits."""
        if dtype == np.float64:
            return (self._double_words(n) & _LOW_53_BITS) * 2.0**-53
        return (self.words(n).astype(np.int32) & 0xFFFFFF).astype(np.float32) * 2.0**-24

    def uniform(self, n: int, dtype: Any, low: float = 0.0, high: float = 1.0) -> Array:
        values = self._unit(n, dtype)
        start, stop = values.dtype.type(low), values.dtype.type(high)
        if (low, high) != (0, 1):  # through float64, to round once, as a fused multiply-add does
            values = values.astype(np.float64) * float(stop - start) + float(start)
        values = values.astype(dtype, copy=False)
        values[values == values.dtype.type(high)] = low  # rounding must not reach the open end
        return values

    def normal(self, n: int, dtype: Any, mean: float = 0.0, std: float = 1.0, blocked: bool = True) -> Array:
        """Box–Muller. PyTorch fills contiguous tensors 16 values at a time, and others one by one."""
        if n < 16 or not blocked:
            return (self._normal_pairs(n) * std + mean).astype(dtype)
        whole = n - n % 16
        values = self._unit(whole if dtype == np.float16 else n, dtype)
        values = self._normal_blocks(values[:whole])
        if whole < n:  # the last 16 values are drawn afresh
            values = np.concatenate([values[: n - 16], self._normal_blocks(self._unit(16, dtype))])
        if (mean, std) != (0, 1):
            rounded = values.dtype.type
            values = values.astype(np.float64) * float(rounded(std)) + float(rounded(mean))
        return values.astype(dtype, copy=False)

    @staticmethod
    def _normal_blocks(uniform: Array) -> Array:
        blocks = uniform.reshape(-1, 2, 8)
        radius, angle = np.sqrt(-2 * np.log(1 - blocks[:, 0])), 2 * math.pi * blocks[:, 1]
        blocks[:, 0], blocks[:, 1] = radius * np.cos(angle), radius * np.sin(angle)
        return blocks.ravel()

    def _normal_pairs(self, n: int) -> Array:
        spare = [] if self._spare_normal is None else [self._spare_normal]
        uniform = self._unit((n - len(spare) + 1) // 2 * 2, np.float64)
        radius, angle = np.sqrt(-2 * np.log1p(-uniform[1::2])), 2 * math.pi * uniform[::2]
        values = np.concatenate([spare, np.stack([radius * np.cos(angle), radius * np.sin(angle)], 1).ravel()])
        self._spare_normal = float(values[n]) if len(values) > n else None
        return values[:n]

    def integers(self, n: int, low: int, high: int, wide: bool) -> Array:
        """From [low, high). A `wide` draw takes 64 bits, so that a large range is covered evenly."""
        words = self._double_words(n) if wide else self.words(n)
        return (words % np.uint64(high - low)).view(np.int64) + low

    def bernoulli(self, n: int, p: float) -> Array:
        return below(self.words(2 * n), p)

    def permutation(self, n: int) -> Array:
        """Fisher–Yates, from the front."""
        order = list(range(n))
        front = np.arange(max(n - 1, 0))
        for i, j in enumerate((front + self.words(len(front)).view(np.int64) % (n - front)).tolist()):
            order[i], order[j] = order[j], order[i]
        return np.array(order, np.int64)
