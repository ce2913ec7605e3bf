"""One backward pass as it happened. Every view of a story is made from this."""

from __future__ import annotations

from collections import Counter
from functools import cached_property
from typing import NamedTuple

from minigrad.autograd.sites import Site
from minigrad.autograd.tape import Step, behind
from minigrad.backend.vocabulary import Array, Shape

MOST_STEPS = 1000  # that are narrated and drawn
MOST_SOURCES = 24  # of one operation, among which its given values are drawn


class Share(NamedTuple):
    """What one rule gave to one input."""

    position: int
    parent: Step
    raw_shape: Shape  # before broadcasting was undone
    gradient: Array
    total: Array  # of this share and those that the parent had before it
    number: int  # 1 for the parent's first share


class Saved(NamedTuple):
    """A value that the graph kept for a rule."""

    name: str
    value: Array
    memory: tuple[int, int]  # its address and its size in bytes
    is_leaf: bool


class Turn(NamedTuple):
    """A step's turn in the backward pass. A Function with several outputs has no `g`: they each have one."""

    step: Step
    g: Array | None
    shares: list[Share]
    saved: list[Saved]


class Arrival(NamedTuple):
    """A gradient that the pass found, and the `.grad` that it was added to, if there was one."""

    step: Step
    gradient: Array
    earlier: Array | None


def sources_of(step: Step) -> list[Step]:
    """The steps that a step read, in the order of its arguments."""
    return list(dict.fromkeys([*(arg for arg in step.args if isinstance(arg, Step)), *step.parents.values()]))


def is_given(step: Step) -> bool:
    return not step.parents


class Pass:
    def __init__(self, site: Site, deposits: bool) -> None:
        self.site, self.deposits, self.number = site, deposits, 0
        self.roots: list[tuple[Step, Array]] = []
        self.turns: list[Turn] = []
        self.arrivals: list[Arrival] = []
        self.hooked: set[Step] = set()  # the steps whose gradient a hook replaced
        self.error = ""

    @cached_property
    def steps(self) -> list[Step]:
        """All that the roots were computed from, in the order of the forward pass."""
        ordered = behind((step for step, _ in self.roots), sources_of)
        computed = [step for step in ordered if not is_given(step)]
        # A given value comes just before its first use.
        return list(dict.fromkeys([*(each for step in computed for each in (*sources_of(step), step)), *ordered]))

    @cached_property
    def shown(self) -> list[Step]:
        """The youngest operations, up to the limit, with the given values that they read."""
        kept = set([step for step in self.steps if not is_given(step)][-MOST_STEPS:])
        read = (source for step in self.steps if step in kept for source in sources_of(step)[:MOST_SOURCES])
        kept.update(list(dict.fromkeys(filter(is_given, read)))[-2 * MOST_STEPS :])
        kept |= {step for step, _ in self.roots if is_given(step)}
        return [step for step in self.steps if step in kept]

    @cached_property
    def names(self) -> dict[Step, str]:
        """A name for each step that no other has: the user's variable or the operation, numbered if need be."""
        plain = {step: step.name or step.title.replace(" ", "_") for step in self.steps}
        uses, numbers, taken = Counter(plain.values()), Counter[str](), set(plain.values())
        given = Counter(name for step, name in plain.items() if is_given(step))
        for step, name in plain.items():
            while (given if is_given(step) else uses)[name] > 1 and plain[step] in taken:
                numbers[name] += 1
                plain[step] = f"{name}_{numbers[name]}"
            taken.add(plain[step])
        return plain

    @cached_property
    def gradients(self) -> dict[Step, Array]:
        """Each step's whole gradient."""
        found = {turn.step: turn.g for turn in self.turns if turn.g is not None}
        return found | {arrival.step: arrival.gradient for arrival in self.arrivals}

    @cached_property
    def share_counts(self) -> dict[Step, int]:
        return {share.parent: share.number for turn in self.turns for share in turn.shares}
