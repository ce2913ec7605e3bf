"""LLVM instructions on several elements at once."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from minigrad.kernels import runtime
from minigrad.kernels.ir import Writer

_ARITHMETIC = {"add": "add", "subtract": "sub", "multiply": "mul", "divide": "div"}
_BITWISE = {"bitwise_and": "and", "bitwise_or": "or", "bitwise_xor": "xor"}
_ORDER = {"equal": "eq", "not_equal": "ne", "less": "lt", "less_equal": "le", "greater": "gt", "greater_equal": "ge"}


def element(dtype: np.dtype) -> str:
    return {"f": "float", "d": "double"}.get(dtype.char, f"i{8 * dtype.itemsize}")


class Vectors:
    """The instructions for `count` elements, in vectors whose length is the next power of two. Booleans are bytes."""

    def __init__(self, code: Writer, count: int, lanes: int = 0) -> None:
        self.code, self.count, self.lanes = code, count, lanes or 1 << (count - 1).bit_length()
        self.flags = f"<{self.lanes} x i1>"

    def type(self, dtype: np.dtype) -> str:
        return f"<{self.lanes} x {element(dtype)}>"

    def constant(self, value: Any, dtype: np.dtype) -> str:
        text = f"0x{np.float64(dtype.type(value)).view(np.uint64):016X}" if dtype.kind == "f" else int(value)
        return f"splat ({element(dtype)} {text})"

    def shuffle(self, type: str, a: str, b: str, order: Iterable[int]) -> str:
        picks = [f"i32 {i}" for i in order]
        return self.code.value(f"shufflevector {type} {a}, {type} {b}, <{len(picks)} x i32> <{', '.join(picks)}>")

    def intrinsic(self, name: str, dtype: np.dtype, *values: str) -> str:
        type, function = self.type(dtype), f"@llvm.{name}.v{self.lanes}f{8 * dtype.itemsize}"
        self.code.header.append(f"declare {type} {function}({', '.join([type] * len(values))})")
        return self.code.value(f"call {type} {function}({', '.join(f'{type} {value}' for value in values)})")

    # Memory

    def _mask(self, used: Sequence[int] = ()) -> str:
        return f"{self.flags} <{', '.join(f'i1 {int(i in (used or range(self.count)))}' for i in range(self.lanes))}>"

    def _masked(self, action: str, dtype: np.dtype) -> str:
        return f"@llvm.masked.{action}.v{self.lanes}{'f' if dtype.kind == 'f' else 'i'}{8 * dtype.itemsize}.p0"

    def load(self, pointer: str, dtype: np.dtype, stride: int) -> str:
        """Elements that lie side by side, or with a stride of 0 one element many times."""
        code, type, size = self.code, self.type(dtype), dtype.itemsize
        if stride == 0:
            one = f"<1 x {element(dtype)}>"
            return self.shuffle(one, code.value(f"load {one}, ptr {pointer}, align {size}"), "poison", [0] * self.lanes)
        if self.count < self.lanes and runtime.machine().has_masks:
            function = self._masked("load", dtype)
            code.header.append(f"declare {type} {function}(ptr, i32, {self.flags}, {type})")
            return code.value(
                f"call {type} {function}(ptr {pointer}, i32 {size}, {self._mask()}, {type} zeroinitializer)"
            )
        exact = f"<{self.count} x {element(dtype)}>"
        value = code.value(f"load {exact}, ptr {pointer}, align {size}")
        if self.count == self.lanes:
            return value
        return self.shuffle(exact, value, "zeroinitializer", [min(i, self.count) for i in range(self.lanes)])

    def _runs(self, offsets: Sequence[int], size: int) -> list[tuple[int, dict[int, int]]]:
        """The fewest vectors' worth of memory that cover the offsets: where each starts, and which lane is where."""
        runs: list[tuple[int, dict[int, int]]] = []
        for lane, offset in sorted(enumerate(offsets), key=lambda pair: pair[1]):
            if not runs or offset - runs[-1][0] >= self.lanes * size or (offset - runs[-1][0]) % size:
                runs.append((offset, {}))
            runs[-1][1][lane] = (offset - runs[-1][0]) // size
        return runs

    def gather(self, pointer: str, dtype: np.dtype, offsets: Sequence[int]) -> str:
        """Each lane from its own offset. Lanes that lie near each other are loaded together, and shuffled."""
        code, type, size = self.code, self.type(dtype), dtype.itemsize
        is_dense = list(offsets) == list(range(0, self.count * size, size))
        if is_dense or not any(offsets):
            return self.load(pointer, dtype, size * is_dense)
        value = "zeroinitializer"
        for start, places in self._runs(offsets, size):
            if len(places) == 1:
                loaded = code.load(element(dtype), pointer, start)
                value = code.value(f"insertelement {type} {value}, {element(dtype)} {loaded}, i32 {next(iter(places))}")
            else:
                count = max(places.values()) + 1
                loaded = Vectors(code, count, self.lanes).load(code.offset(pointer, start), dtype, size * (count > 1))
                order = [self.lanes + places[i] if i in places else i for i in range(self.lanes)]
                value = self.shuffle(type, value, loaded, order)
        return value

    def scatter(self, value: str, pointer: str, dtype: np.dtype, offsets: Sequence[int]) -> None:
        code, type, size = self.code, self.type(dtype), dtype.itemsize
        if list(offsets) == list(range(0, self.count * size, size)):
            return self.store(value, pointer, dtype)
        for start, places in self._runs(offsets, size):
            lanes = {place: lane for lane, place in places.items()}
            if len(lanes) > 1 and (runtime.machine().has_masks or max(lanes) < len(lanes)):
                moved = self.shuffle(type, value, "poison", [lanes.get(i, 0) for i in range(self.lanes)])
                Vectors(code, len(lanes), self.lanes).store(moved, code.offset(pointer, start), dtype, [*lanes])
            else:
                for place, lane in lanes.items():
                    one = f"{element(dtype)} {code.value(f'extractelement {type} {value}, i32 {lane}')}"
                    code.do(f"store {one}, ptr {code.offset(pointer, start + place * size)}")

    def store(self, value: str, pointer: str, dtype: np.dtype, used: Sequence[int] = ()) -> None:
        """The first lanes, or on a machine with masks those that are `used`."""
        code, type, size = self.code, self.type(dtype), dtype.itemsize
        if self.count < self.lanes and runtime.machine().has_masks:
            function = self._masked("store", dtype)
            code.header.append(f"declare void {function}({type}, ptr, i32, {self.flags})")
            code.do(f"call void {function}({type} {value}, ptr {pointer}, i32 {size}, {self._mask(used)})")
        else:
            value = value if self.count == self.lanes else self.shuffle(type, value, "poison", range(self.count))
            code.do(f"store <{self.count} x {element(dtype)}> {value}, ptr {pointer}, align {size}")

    def padded(self, value: str, dtype: np.dtype, filler: str) -> str:
        """With the filler in the lanes that are not in use."""
        type = self.type(dtype)
        if self.count == self.lanes:
            return value
        return self.code.value(f"select {self._mask()}, {type} {value}, {type} {filler}")

    # Computing

    def _truth(self, value: str) -> str:
        return self.code.value(f"icmp ne <{self.lanes} x i8> {value}, zeroinitializer")

    def convert(self, value: str, old: np.dtype, new: np.dtype) -> str:
        if old == new:
            return value
        if old.kind == "b":
            how = "uitofp" if new.kind == "f" else "zext"
            return self.code.value(f"{how} {self.flags} {self._truth(value)} to {self.type(new)}")
        how = "sitofp" if old.kind == "i" else "fpext" if new.itemsize > old.itemsize else "fptrunc"
        return self.code.value(f"{how} {self.type(old)} {value} to {self.type(new)}")

    def compute(self, name: str, dtype: np.dtype, values: list[str]) -> str:
        value, type, is_float = self.code.value, self.type(dtype), dtype.kind == "f"
        a, b, flags = values[0], values[-1], self.flags
        if name == "copy":
            return a
        if name in _ARITHMETIC or name in _BITWISE:
            return value(f"{'f' * is_float}{(_ARITHMETIC | _BITWISE)[name]} {type} {a}, {b}")
        if name in _ORDER:
            order = _ORDER[name]
            if is_float:  # NaN is unequal to everything, and otherwise compares false
                test = "fcmp une" if order == "ne" else f"fcmp o{order}"
            else:
                test = f"icmp {order}" if order in ("eq", "ne") else f"icmp {'s' if dtype.kind == 'i' else 'u'}{order}"
            return value(f"zext {flags} {value(f'{test} {type} {a}, {b}')} to <{self.lanes} x i8>")
        if name in ("maximum", "minimum"):  # NaN wins
            wins = value(f"fcmp {'ogt' if name == 'maximum' else 'olt'} {type} {a}, {b}")
            chosen = value(f"select {flags} {wins}, {type} {a}, {type} {b}")
            return value(f"select {flags} {value(f'fcmp uno {type} {a}, {a}')}, {type} {a}, {type} {chosen}")
        if name == "where":
            return value(f"select {flags} {self._truth(a)}, {type} {values[1]}, {type} {b}")
        if name == "negative":
            return value(f"fneg {type} {a}")
        if name == "invert":
            return value(f"xor {type} {a}, {self.constant(1 if dtype.kind == 'b' else -1, dtype)}")
        return self.intrinsic({"absolute": "fabs", "sqrt": "sqrt"}[name], dtype, a)

    def across(self, name: str, dtype: np.dtype, value: str) -> str:
        """Combine all the lanes into a vector of one."""
        whole = self
        while whole.lanes > 1:
            half = Vectors(self.code, whole.lanes // 2)
            parts = [range(half.lanes), range(half.lanes, whole.lanes)]
            value = half.compute(
                name, dtype, [self.shuffle(whole.type(dtype), value, "poison", each) for each in parts]
            )
            whole = half
        return value
