"""The Mersenne Twister's words, sixteen at a time. Dropout takes two for each element, and NumPy makes them singly."""

import ctypes
from functools import cache
from typing import Any

import numpy as np

from minigrad.backend.cpu import CPU
from minigrad.kernels import runtime
from minigrad.kernels.elementary import Lanes
from minigrad.kernels.ir import Writer
from minigrad.kernels.vectors import Vectors

STATE, MIDDLE, LANES = 624, 397, 16
WORTH_IT = 1 << 13  # words in one draw
PAYS_FROM = 1 << 22  # words in all such draws
_WORD = np.dtype(np.int32)
_drawn = [0]


def _text() -> str:
    """`history` begins with the state, and is continued to `length`. `out` gets `count` words of it, from `first`."""
    code = Writer()
    vectors = Vectors(code, LANES)

    def word(i: Any, ahead: int = 0) -> Lanes:
        return Lanes(
            vectors, _WORD, vectors.load(code.offset("%history", code.times(code.plus(i, ahead), 4)), _WORD, 4)
        )

    def both(name: str, a: Lanes, b: Any) -> Lanes:
        return a.do(f"bitwise_{name}", a, b if isinstance(b, Lanes) else int(np.uint32(b).view(_WORD)))

    with code.counting(STATE, "%length", LANES, may_be_empty=True) as i:
        y = both("or", both("and", word(i, -STATE), 0x80000000), both("and", word(i, 1 - STATE), 0x7FFFFFFF))
        twisted = both("xor", y.shift("lshr", 1), both("and", 0 - both("and", y, 1), 0x9908B0DF))
        vectors.store(
            both("xor", word(i, MIDDLE - STATE), twisted).text, code.offset("%history", code.times(i, 4)), _WORD
        )
    with code.counting(0, "%count", LANES) as i:
        y = word(code.plus(i, "%first"))
        y = both("xor", y, y.shift("lshr", 11))
        y = both("xor", y, both("and", y.shift("shl", 7), 0x9D2C5680))
        y = both("xor", y, both("and", y.shift("shl", 15), 0xEFC60000))
        wide = code.value(f"zext {vectors.type(_WORD)} {both('xor', y, y.shift('lshr', 18)).text} to <{LANES} x i64>")
        vectors.store(wide, code.offset("%out", code.times(i, 8)), np.dtype(np.uint64))
    code.do("ret void")
    return code.text("void @twist(ptr %history, i64 %length, i64 %first, i64 %count, ptr %out)")


@cache
def _native() -> tuple[Any, Any]:
    engine = runtime.compiled(_text(), optimise=True)
    return engine, ctypes.PYFUNCTYPE(None, *[ctypes.c_int64] * 5)(engine.get_function_address("twist"))


def words(twister: np.random.MT19937, n: int) -> np.ndarray:
    """`twister.random_raw(n)`, to the bit."""
    _drawn[0] += n * (n >= WORTH_IT)
    if n < WORTH_IT or _drawn[0] < PAYS_FROM or not runtime.is_available():
        return twister.random_raw(n)
    engine, twist = _native()  # the engine owns the code
    with twister.lock:
        state: Any = twister.state
        first = state["state"]["pos"]
        length = -(-(first + n) // STATE) * STATE
        history, out = np.empty(length + LANES, np.uint32), np.empty(n + LANES, np.uint64)
        history[:STATE] = state["state"]["key"]
        twist(CPU.address(history), length, first, n, CPU.address(out))
        state["state"] = {"key": history[length - STATE : length].tolist(), "pos": first + n - length + STATE}
        twister.state = state
    return out[:n]
