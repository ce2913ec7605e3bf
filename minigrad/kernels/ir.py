"""Writing the text of one LLVM function."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import TypeAlias

Number: TypeAlias = int | str  # an i64: known now, or the name of a value


def pointer_to(address: int) -> str:
    return f"inttoptr (i64 {address} to ptr)"


def rounded_up(count: int, unit: int) -> int:
    return -(-count // unit) * unit


def even_share(count: int, most: int, unit: int = 1) -> int:
    """The size that cuts `count` into the fewest equal parts of about `most`, as a multiple of the unit."""
    return rounded_up(-(-count // -(-count // most)), unit)


class Writer:
    def __init__(self) -> None:
        self.header: list[str] = []  # constants and declarations
        self.entry: list[str] = []  # stack space, which must be claimed before any branch
        self.body: list[str] = []
        self.ahead: dict[str, int] = {}  # pointers that are so many bytes into the buffers that they stand for
        self._numbers = count()

    def name(self, prefix: str = "%v") -> str:
        return f"{prefix}{next(self._numbers)}"

    def do(self, instruction: str) -> None:
        self.body.append(instruction)

    def value(self, instruction: str) -> str:
        name = self.name()
        self.do(f"{name} = {instruction}")
        return name

    def offset(self, pointer: str, by: Number) -> str:
        by = self.minus(by, self.ahead.get(pointer, 0))
        return self.value(f"getelementptr i8, ptr {pointer}, i64 {by}") if by or pointer in self.ahead else pointer

    def load(self, type: str, pointer: str, offset: int = 0) -> str:
        return self.value(f"load {type}, ptr {self.offset(pointer, offset)}")

    def stack(self, pointers: int) -> str:
        """Room for so many pointers, all null."""
        name, type = self.name(), f"[{pointers} x ptr]"
        self.entry += [f"{name} = alloca {type}", f"store {type} zeroinitializer, ptr {name}"]
        return name

    def integers(self, values: tuple[int, ...]) -> str:
        name = self.name("@c")
        self.header.append(f"{name} = private constant [{len(values)} x i64] [{', '.join(f'i64 {v}' for v in values)}]")
        return name

    def require(self, condition: str, otherwise: str) -> None:
        label = self.name("b")
        self.do(f"br i1 {condition}, label %{label}, label %{otherwise}\n{label}:")

    def variable(self, type: str, value: str) -> str:
        """A place on the stack, which is set here."""
        name = self.name()
        self.entry.append(f"{name} = alloca {type}")
        self.do(f"store {type} {value}, ptr {name}")
        return name

    def copy(self, target: str, source: str, size: Number) -> None:
        self.header.append("declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)")
        self.do(f"call void @llvm.memcpy.p0.p0.i64(ptr {target}, ptr {source}, i64 {size}, i1 false)")

    # Arithmetic that is done now wherever it can be

    def plus(self, a: Number, b: Number) -> Number:
        if isinstance(a, int) and isinstance(b, int):
            return a + b
        return self.value(f"add i64 {a}, {b}") if a and b else a or b

    def minus(self, a: Number, b: Number) -> Number:
        if isinstance(b, int):
            return self.plus(a, -b)
        return 0 if a == b else self.value(f"sub i64 {a}, {b}")

    def times(self, a: Number, b: Number) -> Number:
        if isinstance(a, int) and isinstance(b, int):
            return a * b
        return self.value(f"mul i64 {a}, {b}") if a and b else 0

    def least(self, a: Number, b: Number) -> Number:
        if isinstance(a, int) and isinstance(b, int):
            return min(a, b)
        return self.value(f"select i1 {self.value(f'icmp slt i64 {a}, {b}')}, i64 {a}, i64 {b}")

    def digits(self, number: Number, lengths: Sequence[int]) -> list[Number]:
        """The position along each axis of the element that has this number."""
        found: list[Number] = []
        for length in lengths[:0:-1]:
            if isinstance(number, int) or length == 1:
                number, digit = divmod(number, length) if isinstance(number, int) else (number, 0)
                found.append(digit)
            else:
                found.append(self.value(f"urem i64 {number}, {length}"))
                number = self.value(f"udiv i64 {number}, {length}")
        return [number, *found[::-1]][: len(lengths)]

    def equal(self, a: Number, b: Number) -> str:
        return "true" if a == b else self.value(f"icmp eq i64 {a}, {b}")

    # Control

    @contextmanager
    def when(self, condition: str) -> Iterator[None]:
        if condition == "true":
            yield
            return
        after = self.name("b")
        self.require(condition, after)
        yield
        self.do(f"br label %{after}\n{after}:")

    @contextmanager
    def counting(self, start: Number, end: Number, step: int = 1, may_be_empty: bool = False) -> Iterator[Number]:
        """Run what is written inside for each i of range(start, end, step)."""
        is_known = isinstance(start, int) and isinstance(end, int)
        if is_known and len(range(int(start), int(end), step)) == 1:
            yield start
            return
        before, top, bottom, after = (self.name("b") for _ in range(4))
        i, following = self.name(), self.name()
        self.require(self.value(f"icmp slt i64 {start}, {end}") if may_be_empty else "true", after)
        self.do(f"br label %{before}\n{before}:\nbr label %{top}\n{top}:")
        self.do(f"{i} = phi i64 [{start}, %{before}], [{following}, %{bottom}]")
        yield i
        self.do(f"br label %{bottom}\n{bottom}:\n{following} = add i64 {i}, {step}")
        self.do(f"br i1 {self.value(f'icmp slt i64 {following}, {end}')}, label %{top}, label %{after}\n{after}:")

    def text(self, signature: str) -> str:
        return "\n".join([*dict.fromkeys(self.header), f"define {signature} {{", *self.entry, *self.body, "}"])
