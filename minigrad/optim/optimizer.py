"""What every optimizer has: groups of parameters with their settings, and state for each parameter."""

import copy
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from minigrad.core.observer import tell
from minigrad.core.tensor import Tensor, clear_grads


def _beside(param: Tensor, value: Any) -> Any:
    """A piece of state, with its floating-point tensors in the parameter's dtype and on its device."""
    if type(value) in (list, tuple):
        return type(value)(_beside(param, each) for each in value)
    return value.to(param) if isinstance(value, Tensor) and value.is_floating_point() else value


class Optimizer:
    """Subclasses define `step`. `params` is an iterable of tensors, or of dicts that give some their own settings."""

    def __init__(self, params: Iterable[Any], defaults: dict[str, Any]) -> None:
        if isinstance(params, Tensor):
            raise TypeError("an optimizer takes an iterable of Tensors or dicts, not one Tensor. Put it in a list.")
        if callable(params) and not isinstance(params, Iterable):
            raise TypeError(
                f"an optimizer takes model.parameters(), with the parentheses, not a {type(params).__name__}"
            )
        self.defaults = defaults
        self.state: defaultdict[Tensor, dict[str, Any]] = defaultdict(dict)
        self.param_groups: list[dict[str, Any]] = []
        given = list(params)
        if not given:
            tell("adopted", self, given)
            raise ValueError(
                "optimizer got an empty parameter list. A module knows the layers that are its attributes or in a "
                "ModuleList, not those in a plain list; and parameters() is used up after one pass."
            )
        for group in given if isinstance(given[0], dict) else [{"params": given}]:
            self.add_param_group(group)

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        params = param_group["params"]
        if isinstance(params, set):
            raise TypeError("optimizer parameters need to be in an ordered collection. Use a list, not a set.")
        params = [params] if isinstance(params, Tensor) else list(params)
        if params and all(isinstance(each, tuple) for each in params):
            param_group["param_names"], params = [name for name, _ in params], [tensor for _, tensor in params]
        for tensor in params:
            if not isinstance(tensor, Tensor):
                raise TypeError(
                    f"optimizer can only optimize Tensors, but one of the params is {type(tensor).__name__}"
                )
            if not (tensor.is_leaf or tensor.retains_grad):
                raise ValueError(
                    f"can't optimize a non-leaf Tensor (shape {tuple(tensor.shape)}). Scale or move it first, and call "
                    "requires_grad_() last."
                )
        if len(set(params)) != len(params):
            warnings.warn("optimizer contains a parameter group with duplicate parameters", stacklevel=4)
        if not set(params).isdisjoint(self._all_params()):
            raise ValueError("some parameters appear in more than one parameter group")
        param_group["params"] = params
        for name, default in self.defaults.items():
            param_group.setdefault(name, default)
        self.param_groups.append(param_group)
        tell("adopted", self, params)

    def _all_params(self) -> list[Tensor]:
        return [tensor for group in self.param_groups for tensor in group["params"]]

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Forget the gradients, which `backward` would otherwise add to."""
        for group in self.param_groups:
            clear_grads(group["params"], set_to_none)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define step()")

    def state_dict(self) -> dict[str, Any]:
        """The state and the settings, with each parameter replaced by its number."""
        numbers = {tensor: i for i, tensor in reversed(list(enumerate(self._all_params())))}
        groups = [
            {name: value for name, value in group.items() if name != "params"}
            | {"params": [numbers[tensor] for tensor in group["params"]]}
            for group in self.param_groups
        ]
        return {"state": {numbers.get(key, key): state for key, state in self.state.items()}, "param_groups": groups}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Take a copy of the state and the settings. If they do not fit, nothing is changed."""
        groups, saved = copy.deepcopy((state_dict["param_groups"], state_dict["state"]))
        sizes = [[len(group["params"]) for group in each] for each in (groups, self.param_groups)]
        if sizes[0] != sizes[1]:
            raise ValueError(f"loaded state dict has groups of {sizes[0]} parameters, and the optimizer has {sizes[1]}")
        tensors = dict(zip([i for group in groups for i in group["params"]], self._all_params(), strict=True))
        state: defaultdict[Any, dict[str, Any]] = defaultdict(dict)
        for key, entries in saved.items():
            state[tensors.get(key, key)] = entries
            for name, value in entries.items() if key in tensors else ():
                entries[name] = value if name == "step" else _beside(tensors[key], value)
        self.state = state
        self.param_groups = [
            own | group | {"params": own["params"]} for group, own in zip(groups, self.param_groups, strict=True)
        ]

    def __repr__(self) -> str:
        groups = [
            f"\nParameter Group {i}\n"
            + "".join(f"    {key}: {group[key]}\n" for key in sorted(group) if key != "params")
            for i, group in enumerate(self.param_groups)
        ]
        return f"{type(self).__name__} ({''.join(groups)})"
