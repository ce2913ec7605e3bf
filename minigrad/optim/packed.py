"""Stepping many parameters at once, while `optimizer.state` still shows, and obeys, a dict for each."""

from collections.abc import Callable, Iterable
from itertools import chain
from operator import attrgetter, is_
from typing import Any

import numpy as np

from minigrad.core.grad_mode import enable_grad
from minigrad.core.graph import clock
from minigrad.core.observer import tell, watching
from minigrad.core.tensor import Tensor
from minigrad.core.variable import wrap
from minigrad.kernels.packing import MOST_MEMBERS, SMALL, Pack
from minigrad.optim.optimizer import Optimizer

_array_of = attrgetter("_array")


class Bundle:
    """Parameters that are updated in one go. Their state tensors become views into a Pack."""

    def __init__(
        self, params: list[Tensor], states: dict[Tensor, dict[str, Any]], names: tuple[str, ...], steps: float
    ) -> None:
        self.params = params
        buffers = [name for name in names if name != "step"]
        self.pack = Pack([param._array for param in params], len(buffers))
        self.steps = np.full(len(params), steps, np.float32)
        homes = {name: self.pack.parts(flat) for name, flat in zip(buffers, self.pack.state, strict=True)}
        homes["step"] = [self.steps[i, ...] for i in range(len(params))]
        for name in names:
            for state, home in zip(map(states.__getitem__, params), homes[name], strict=True):
                if isinstance(state.get(name), Tensor):
                    wrap(home).copy_(state[name].detach())
                    state[name].data = wrap(home)
                else:
                    state[name] = wrap(home)

    def update(self, rule: Callable[..., Any], *settings: Any) -> None:
        grads, now = [], next(clock)
        for param in self.params:
            grads.append(param._grad._array)  # type: ignore[union-attr]
            param._stamp[0] = now
        self.pack.update(rule, grads, *settings)
        for param in self.params if watching else ():
            tell("overwritten", param, None)


class Plan:
    """The bundles for the parameters of a group that have a gradient. It stands until anything in it is replaced."""

    def __init__(self, params: list[Tensor], state: dict[Tensor, dict[str, Any]], names: tuple[str, ...]) -> None:
        for param in params:
            _check(param, state.get(param, {}), names)
        alike: dict[Any, list[Tensor]] = {}
        for param in params:
            array, own = param._array, state.get(param, {})
            # Where no count is kept, all that matters is whether there has been a step.
            steps = float(own.get("step", any(own.get(name) is not None for name in names)))
            alike.setdefault((steps, array.dtype, type(array), array.size > SMALL and id(param)), []).append(param)
        self.bundles = [
            Bundle(members[i : i + MOST_MEMBERS], state, names, steps)
            for (steps, *_), members in alike.items()
            for i in range(0, len(members), MOST_MEMBERS)
        ]
        self.names = names
        self.tensors = [*params, *(state[param][name] for param in params for name in names)]
        self.parts = self._parts(params, state)

    def _parts(self, params: list[Tensor], state: dict[Tensor, dict[str, Any]]) -> list[Any]:
        entries = chain.from_iterable(map(dict.values, map(state.__getitem__, params))) if self.names else ()
        return [*params, *entries, *map(_array_of, self.tensors)]

    def stands(self, params: list[Tensor], state: dict[Tensor, dict[str, Any]], names: tuple[str, ...]) -> bool:
        if names != self.names:
            return False
        if "step" in names and any(len(set(bundle.steps.tolist())) > 1 for bundle in self.bundles):
            return False
        parts = self._parts(params, state)
        return len(parts) == len(self.parts) and all(map(is_, parts, self.parts))


def _check(param: Tensor, state: dict[str, Any], names: tuple[str, ...]) -> None:
    for name, value in {"gradient": param._grad, **{name: state.get(name) for name in names if name != "step"}}.items():
        if value is not None and value.shape != param.shape:
            raise RuntimeError(
                f"optimizer.step: a parameter of shape {tuple(param.shape)} has a {name} of shape "
                f"{tuple(value.shape)}. After resizing it, or loading another model's state, make a new optimizer."
            )


class PackedOptimizer(Optimizer):
    """An optimizer whose update treats each element alone.

    `foreach` and `fused` choose among PyTorch's implementations of one formula. minigrad has one, which does both.
    """

    def __init__(self, params: Iterable[Any], defaults: dict[str, Any]) -> None:
        for name in ("differentiable", "capturable"):
            if defaults.get(name):
                raise NotImplementedError(f"{type(self).__name__}: minigrad does not implement {name}=True")
        for name in ("lr", "eps", "momentum", "weight_decay", "alpha", "lr_decay", "initial_accumulator_value"):
            if not defaults.get(name, 0) >= 0:
                raise ValueError(
                    f"{type(self).__name__}: Invalid {name} value: {defaults[name]}. It must be 0 or more."
                )
        super().__init__(params, defaults)
        self._plans: dict[Any, Plan] = {}

    def _state_names(self, group: dict[str, Any]) -> tuple[str, ...]:
        raise NotImplementedError

    def _formula(self, group: dict[str, Any], step: float, number: Callable[[Any], Any]) -> tuple[Any, ...]:
        """A rule of `ops.updates`, its rates and its settings, for the given step. `number` reads a setting."""
        raise NotImplementedError

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update each parameter that has a gradient. A closure recomputes the loss first, which is then returned."""
        loss = None if closure is None else enable_grad()(closure)()
        if watching:
            tell("stepping", self)
        for i, group in enumerate(self.param_groups):
            self._step(i, group, [param for param in group["params"] if param._grad is not None])
        return loss

    def _step(self, key: Any, group: dict[str, Any], params: list[Tensor]) -> None:
        names, plan = self._state_names(group), self._plans.get(key)
        if plan is None or not plan.stands(params, self.state, names):
            if len(set(params)) < len(params):  # as in PyTorch, a parameter that is listed twice is stepped twice
                for param in params:
                    self._step(id(param), group, [param])
                return
            plan = self._plans[key] = Plan(params, self.state, names)
        for bundle in plan.bundles:
            step = bundle.steps.item(0) + 1
            bundle.update(*self._formula(group, step, float))
            bundle.steps.fill(step)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_plans": {}}
