"""Each parameter's life: is it used, does it get a gradient, is that cleared, and does anything update it?

It goes by the values, so hand-written updates and `.grad.data.zero_()` count like an optimizer's.
"""

from __future__ import annotations

import weakref
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Self

from minigrad.autograd.sites import Site, here, user_frame
from minigrad.autograd.tape import same_values
from minigrad.backend.vocabulary import Array
from minigrad.core.graph import Node
from minigrad.core.tensor import Tensor
from minigrad.explain.check.cuts import Cuts
from minigrad.explain.check.findings import Detector, Findings, Notes, listed
from minigrad.explain.naming import name_in_program, running
from minigrad.nn.parameter import Parameter
from minigrad.ops import Operation

PATIENCE = 3  # backward passes, or steps, before a missing call counts as forgotten


class Life:
    """What is known of one leaf."""

    def __init__(self, tensor: Tensor) -> None:
        self.name = f"a parameter of shape {tuple(tensor.shape)}"
        self.node = tensor._node
        self.is_weight = isinstance(tensor, Parameter)
        self.is_in_plain_list = self.is_frozen = self.was_in_training = False
        self.module: Callable[[], Any] = lambda: None  # the innermost that used it, weakly
        self.used_at: Site | None = None
        self.adopted_at: Site | None = None
        self.backward_at: Site | None = None
        self.stepped_at: Site | None = None
        self.value: Array = None  # at the last backward pass
        self.passes = self.steps = 0
        self.has_gradient = self.has_changed = False  # ever; a gradient that is all zeros is none
        self.had_gradient_at_a_step = self.was_passed_over = self.others_had_gradients = False
        self.is_stale = self.was_read = False  # of what `.grad` holds now


def _is_nonzero(gradient: Tensor | None) -> bool:
    return gradient is not None and bool(gradient._array.any())


class Parameters(Detector):
    def __init__(self, findings: Findings) -> None:
        super().__init__(findings)
        self.lives = Notes[Life](on_death=self._judge)
        self.stale = Notes[Life]()  # on the arrays of stale gradients
        self.cuts = Cuts()
        self.trained_models: set[str] = set()
        self.short_lived: dict[Node, Life] = {}  # gone before backward, as a layer that is made in `forward` is
        self.latest: list[Life] = []  # those that the last pass reached
        self.deposits = self.has_optimizer = self.has_begun = False
        self.verdicts: defaultdict[tuple[str, Hashable], dict[str, Life]] = defaultdict(dict)

    def __enter__(self) -> Self:
        super().__enter__()
        self.cuts.__enter__()  # second, since it must know of a parameter by the time that its first use is cut
        return self

    def _life(self, tensor: Tensor) -> Life:
        life = self.lives.get(tensor)
        if life is None:
            self.lives.set(tensor, life := Life(tensor))
            life.name = name_in_program(tensor, user_frame()) or life.name
        return life

    # Watching

    def computed(self, op: Operation, args: Sequence[Any], result: Tensor) -> None:
        self.called(None, args, ())
        for life in self.stale.on_arrays_of(args) if self.stale else ():
            life.was_read = True

    def called(self, node: Any, args: Sequence[Any], results: Sequence[Any]) -> None:
        for arg in args:
            if isinstance(arg, Tensor) and arg._node and not arg._node.parents and not self._life(arg).used_at:
                life, stack = self._life(arg), running()
                member = stack.member(arg)
                life.used_at, life.name, life.node = here(), member or life.name, arg._node
                life.is_weight |= bool(member)
                life.is_in_plain_list = "[" in member
                life.module = weakref.ref(stack.modules[-1]) if stack.modules else life.module
                if not life.has_gradient and (life.is_weight or life.adopted_at or not self.has_begun):
                    self.cuts.waiting[arg._node] = {}

    def taken_out(self, how: str, tensor: Tensor, result: Tensor | None) -> None:
        if how != "printing" and (life := self.stale.get(tensor._array)):
            life.was_read = True

    def adopted(self, optimizer: Any, params: Sequence[Tensor]) -> None:
        if not params and not optimizer.param_groups:
            self.report(
                "empty",
                here(),
                "the optimizer is given no parameters",
                "model.parameters() does not look inside a plain list or dict of layers.",
                "Keep the layers in nn.ModuleList, nn.ModuleDict or nn.Sequential.",
            )
        self.has_optimizer = True
        for tensor in params:
            self._life(tensor).adopted_at = here()

    def began(self, outputs: Sequence[Tensor], deposits: bool) -> None:
        self.deposits = deposits
        self.has_begun = True

    def ended(self, roots: Sequence[tuple[Node, Array]], found: dict[Node, Tensor]) -> None:
        site, reached, changed = here(), [], []
        for node, gradient in found.items():
            tensor = node.keeper() if node.keeper and not node.parents else None
            if tensor is None:
                if node in self.short_lived and self.has_optimizer:
                    self.verdicts["unknown", False].setdefault(self.short_lived[node].name, self.short_lived[node])
                continue
            life = self._life(tensor)
            if not life.has_gradient and _is_nonzero(gradient):
                life.has_gradient = True
                self.cuts.waiting.pop(node, None)
            if self.deposits:
                reached.append(life)
                changed.append(self._deposit(life, tensor, site) and life.is_weight)
        for life in reached if any(changed) else ():
            life.was_passed_over |= life.passes > 1
        self.latest = reached or self.latest
        self.short_lived.clear()

    def _deposit(self, life: Life, tensor: Tensor, site: Site) -> bool:
        """Whether the leaf has been updated since the last pass. A gradient from before that update is stale."""
        is_updated = life.value is not None and not same_values(life.value, tensor._array)
        is_left_over = _is_nonzero(tensor._grad)
        if is_updated and is_left_over and life.is_stale and life.was_read:
            self._never_cleared(life)
        life.is_stale, life.was_read = is_left_over and (is_updated or life.is_stale), False
        if tensor._grad is not None:
            self.stale.set(tensor._grad._array, life if life.is_stale else None)
        if is_updated or life.value is None:
            life.value = tensor._array.copy()
        life.has_changed |= is_updated
        life.was_in_training |= getattr(life.module(), "training", True)
        if is_updated:
            self.trained_models.add(life.name.partition(".")[0])
        life.passes, life.backward_at = life.passes + 1, site
        return is_updated

    def stepping(self, optimizer: Any) -> None:
        site = here()
        own = {self._life(tensor): tensor for tensor in optimizer._all_params()}
        has_gradients = any(_is_nonzero(tensor._grad) for tensor in own.values())
        # Gradients that came from another model's pass were copied on purpose, and optimizing an input trains no model.
        if any(life.is_weight for life in own) and not (has_gradients and own.keys().isdisjoint(self.latest)):
            for life in self.latest:
                life.was_passed_over = True
        for life, tensor in own.items():
            life.others_had_gradients |= has_gradients
            life.steps, life.stepped_at = life.steps + bool(tensor._node), site
            life.adopted_at = life.adopted_at or site
            if tensor._grad is not None and not life.had_gradient_at_a_step:
                life.had_gradient_at_a_step = _is_nonzero(tensor._grad)
            if life.is_stale and _is_nonzero(tensor._grad):
                self._never_cleared(life)

    # Judging

    def _never_cleared(self, life: Life) -> None:
        self.report(
            "zero_grad",
            life.backward_at or here(),
            f"zero_grad() is not called between an update of {life.name} and the next backward()",
            "backward() adds to .grad. Each step then follows the sum of all the gradients so far, which were for "
            "weights that have changed since, and training overshoots.",
            "Call optimizer.zero_grad(), or set each .grad to None, after every update.",
        )

    def _judge(self, life: Life) -> None:
        cut = self.cuts.culprit(life.node)
        key: tuple[str, Hashable] | None = None
        if life.node and life.is_weight and life.used_at and not life.passes and len(self.short_lived) < 1000:
            self.short_lived[life.node] = life
        if life.has_gradient:
            if life.steps >= PATIENCE and life.passes and not life.others_had_gradients:
                key = "cleared", life.stepped_at
            elif life.has_changed or life.steps:
                pass
            elif life.adopted_at and life.passes >= PATIENCE and not (life.was_passed_over or self.findings.has_failed):
                key = "no step", life.adopted_at
            elif life.is_weight and life.was_passed_over and not life.adopted_at and life.was_in_training:
                key = "unknown", life.is_in_plain_list
        elif life.passes:  # its gradient was always 0
            key = ("cut", cut) if cut and cut.is_staircase and cut in self.cuts.in_loss else None
        elif life.steps and not self.has_begun:
            if life.steps >= PATIENCE and not life.had_gradient_at_a_step:
                key = "no backward", life.stepped_at
        elif life.steps and not life.had_gradient_at_a_step and not life.is_frozen:
            key = ("cut", cut) if cut else ("unused", life.adopted_at)
        elif self.findings.has_failed and self.has_begun and cut and (life.adopted_at or not self.has_optimizer):
            key = ("cut", cut) if cut in self.cuts.in_loss or cut.how != "no_grad" else None
        elif cut in self.cuts.in_loss and not self.has_optimizer and life.name.partition(".")[0] in self.trained_models:
            key = ("cut", cut) if cut and cut.how != "no_grad" else None  # updates by hand, of this very model
        if key:
            self.verdicts[key].setdefault(life.name, life)
        self.cuts.waiting.pop(life.node, None)  # type: ignore[arg-type]

    def conclude(self) -> None:
        self.cuts.__exit__()
        for tensor, life in self.lives.items():
            life.has_changed |= life.value is not None and not same_values(life.value, tensor._array)
            life.is_frozen = tensor._node is None
            self._judge(life)
        self.lives.on_death = None
        for (kind, detail), lives in list(self.verdicts.items()):
            is_replaced = ("unknown", False) in self.verdicts and not any(life.used_at for life in lives.values())
            is_offset = all(life.used_at and name.endswith("bias") for name, life in lives.items())  # a loss on slopes
            if not (kind == "unused" and (is_replaced or is_offset)):
                self.report((kind, detail), *_wording(kind, detail, list(lives.values())))


def _wording(kind: str, detail: Any, lives: list[Life]) -> tuple[Any, str, str, str]:
    names, first = listed([life.name for life in lives]), lives[0]
    stays = "The random starting values stay for good."
    if kind == "cut":
        flat = "Its slope is 0 everywhere." if detail.is_staircase else "Backward cannot pass through it."
        return detail.site, f"no gradient reaches {names}: {detail.how} cuts it off", f"{flat} {stays}", detail.fix
    if kind == "unknown" and detail:
        return (
            first.used_at,
            f"the optimizer does not know {names}, whose layers are kept in a plain list or dict",
            f"model.parameters() does not look inside those, so nothing updates them. {stays}",
            "Keep the layers in nn.ModuleList, nn.ModuleDict or nn.Sequential.",
        )
    if kind == "unknown":
        return (
            first.used_at or first.backward_at,
            f"the optimizer does not know {names}",
            f"Backward computes the gradients, but no update uses them. {stays}",
            "Make layers in __init__, wrap bare tensors in nn.Parameter, and make the optimizer last, from this "
            "model's parameters(). Freeze what is not meant to learn with requires_grad_(False).",
        )
    if kind == "unused":
        return (
            first.used_at or detail,
            f"no gradient reaches {names}, which the loss does not depend on",
            f"{'That part of the result goes unused' if first.used_at else 'No forward pass gets there'}. {stays}",
            "See that forward uses each layer and returns its result, and that this optimizer is this model's.",
        )
    order = "Call zero_grad(), backward() and step(), in that order and with their parentheses."
    what = {
        "cleared": "the gradients are cleared between backward() and step()",
        "no backward": "step() is called, but backward() never is",
        "no step": "this optimizer's step() is never called",
    }
    return detail, what[kind], f"Nothing is learnt for {names}. {stays}", order
