"""LLVM IR for one fused loop, on explicit vectors, which LLVM cuts to the width of the host's registers."""

from collections.abc import Mapping

import numpy as np

from minigrad.kernels.fusion import Loop
from minigrad.kernels.ir import Writer
from minigrad.kernels.tracer import Buffer, Traced

LANES = 16

_ARITHMETIC = {"add": "add", "subtract": "sub", "multiply": "mul", "divide": "div"}
_BITWISE = {"bitwise_and": "and", "bitwise_or": "or", "bitwise_xor": "xor"}
_ORDER = {"equal": "eq", "not_equal": "ne", "less": "lt", "less_equal": "le", "greater": "gt", "greater_equal": "ge"}


def _element(dtype: np.dtype) -> str:
    return {"f": "float", "d": "double"}.get(dtype.char, f"i{8 * dtype.itemsize}")


class _Vectors:
    """The instructions for so many elements at once. Booleans are bytes, as in NumPy."""

    def __init__(self, code: Writer, lanes: int) -> None:
        self.code, self.lanes = code, lanes

    def type(self, dtype: np.dtype) -> str:
        return f"<{self.lanes} x {_element(dtype)}>"

    def load(self, pointer: str, dtype: np.dtype, stride: int) -> str:
        if stride:
            return self.code.value(f"load {self.type(dtype)}, ptr {pointer}, align {dtype.itemsize}")
        one = f"<1 x {_element(dtype)}>"
        loaded = self.code.value(f"load {one}, ptr {pointer}, align {dtype.itemsize}")
        return self.code.value(f"shufflevector {one} {loaded}, {one} poison, <{self.lanes} x i32> zeroinitializer")

    def _truth(self, value: str) -> str:
        return self.code.value(f"icmp ne <{self.lanes} x i8> {value}, zeroinitializer")

    def convert(self, value: str, old: np.dtype, new: np.dtype) -> str:
        if old == new:
            return value
        if old.kind == "b":
            how = "uitofp" if new.kind == "f" else "zext"
            return self.code.value(f"{how} <{self.lanes} x i1> {self._truth(value)} to {self.type(new)}")
        how = "fpext" if new.itemsize > old.itemsize else "fptrunc"
        return self.code.value(f"{how} {self.type(old)} {value} to {self.type(new)}")

    def compute(self, name: str, dtype: np.dtype, values: list[str]) -> str:
        value, type, is_float = self.code.value, self.type(dtype), dtype.kind == "f"
        a, b, flags = values[0], values[-1], f"<{self.lanes} x i1>"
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
            chosen = value(f"or {flags} {wins}, {value(f'fcmp uno {type} {a}, {a}')}")
            return value(f"select {flags} {chosen}, {type} {a}, {type} {b}")
        if name == "where":
            return value(f"select {flags} {self._truth(a)}, {type} {values[1]}, {type} {b}")
        if name == "negative":
            return value(f"fneg {type} {a}")
        if name == "invert":
            ones = ", ".join([f"{_element(dtype)} {1 if dtype.kind == 'b' else -1}"] * self.lanes)
            return value(f"xor {type} {a}, <{ones}>")
        intrinsic = f"@llvm.{ {'absolute': 'fabs', 'sqrt': 'sqrt'}[name] }.v{self.lanes}f{8 * dtype.itemsize}"
        self.code.header.append(f"declare {type} {intrinsic}({type})")
        return value(f"call {type} {intrinsic}({type} {a})")


def _nest(loop: Loop, in_memory: list[Traced]) -> list[tuple[int, list[int]]]:
    """Each level's length and each operand's stride there, outermost first, with levels merged where they can be."""
    strides = [each.place(loop.shape)[1] for each in in_memory]
    leading = loop.maps[0].out.strides
    levels: list[tuple[int, list[int]]] = []
    for axis in sorted(range(len(loop.shape)), key=lambda axis: (leading[axis] != 0, -abs(leading[axis]))):
        length, steps = loop.shape[axis], [each[axis] for each in strides]
        if levels and levels[-1][1] == [step * length for step in steps]:
            levels[-1] = (levels[-1][0] * length, steps)
        elif length > 1:
            levels.append((length, steps))
    return levels or [(1, [0] * len(in_memory))]


def write_loop(code: Writer, loop: Loop, data: Mapping[Buffer, str]) -> None:
    in_memory = list({id(each): each for each in loop.operands() if each.buffer not in loop.unstored}.values())
    *outer, (length, strides) = _nest(loop, in_memory)
    written = {step.out.buffer for step in loop.maps}
    is_dense = all(
        stride == each.dtype.itemsize or (stride == 0 and each.buffer not in written)
        for each, stride in zip(in_memory, strides, strict=True)
    )
    lanes = LANES if is_dense else 1

    def moved(pointers: list[str], count: int | str, by: list[int]) -> list[str]:
        if count in ("0", 0):
            return pointers
        offsets = {step: code.value(f"mul i64 {count}, {step}") if step else 0 for step in set(by)}
        return [code.offset(pointer, offsets[step]) for pointer, step in zip(pointers, by, strict=True)]

    def body(pointers: list[str], lanes: int) -> None:
        where = {
            id(each): (pointer, stride) for each, pointer, stride in zip(in_memory, pointers, strides, strict=True)
        }
        _write_body(_Vectors(code, lanes), loop, where)

    def level(pointers: list[str], depth: int) -> None:
        if depth < len(outer):
            with code.repeat(outer[depth][0]) as i:
                level(moved(pointers, i, outer[depth][1]), depth + 1)
            return
        if length >= lanes:
            with code.repeat(length // lanes) as i:
                body(moved(pointers, i, [stride * lanes for stride in strides]), lanes)
        if length % lanes:
            body(moved(pointers, length - length % lanes, strides), length % lanes)

    level([code.offset(data[each.buffer], each.place(loop.shape)[0]) for each in in_memory], 0)


def _write_body(vectors: _Vectors, loop: Loop, where: Mapping[int, tuple[str, int]]) -> None:
    code = vectors.code
    latest: dict[Buffer, tuple[str, Traced]] = {}  # what this loop has computed so far, still in registers

    def read(operand: Traced) -> str:
        if operand.buffer not in latest:
            pointer, stride = where[id(operand)]
            return vectors.load(pointer, operand.dtype, stride)
        value, held = latest[operand.buffer]
        return code.value(f"bitcast {vectors.type(held.dtype)} {value} to {vectors.type(operand.dtype)}")

    for step in loop.maps:
        values = [vectors.convert(read(each), each.dtype, to) for each, to in zip(step.inputs, step.types, strict=True)]
        latest[step.out.buffer] = vectors.compute(step.name, step.types[-1], values), step.out
    for buffer, (value, out) in latest.items():
        if buffer not in loop.unstored:
            code.do(f"store {vectors.type(out.dtype)} {value}, ptr {where[id(out)][0]}, align {out.dtype.itemsize}")
