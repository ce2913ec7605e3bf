"""Writing the text of one LLVM function."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count


class Writer:
    def __init__(self) -> None:
        self.header: list[str] = []  # constants and declarations
        self.entry: list[str] = []  # stack space, which must be claimed before any branch
        self.body: list[str] = []
        self._numbers = count()

    def name(self, prefix: str = "%v") -> str:
        return f"{prefix}{next(self._numbers)}"

    def do(self, instruction: str) -> None:
        self.body.append(instruction)

    def value(self, instruction: str) -> str:
        name = self.name()
        self.do(f"{name} = {instruction}")
        return name

    def offset(self, pointer: str, by: int | str) -> str:
        return self.value(f"getelementptr i8, ptr {pointer}, i64 {by}") if by else pointer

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

    @contextmanager
    def repeat(self, times: int) -> Iterator[str]:
        """Run what is written inside at least once, counting from 0."""
        if times == 1:
            yield "0"
            return
        before, top, bottom, after = (self.name("b") for _ in range(4))
        i, following = self.name(), self.name()
        self.do(f"br label %{before}\n{before}:\nbr label %{top}\n{top}:")
        self.do(f"{i} = phi i64 [0, %{before}], [{following}, %{bottom}]")
        yield i
        self.do(f"br label %{bottom}\n{bottom}:\n{following} = add i64 {i}, 1")
        self.do(f"br i1 {self.value(f'icmp ult i64 {following}, {times}')}, label %{top}, label %{after}\n{after}:")

    def text(self, signature: str) -> str:
        return "\n".join([*dict.fromkeys(self.header), f"define {signature} {{", *self.entry, *self.body, "}"])
