"""Saved state: checking a state dict against a module before any of it is loaded, and reading PyTorch's modules."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from minigrad.core.tensor import Tensor
from minigrad.missing import lacks


class IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if not self.missing_keys and not self.unexpected_keys:
            return "<All keys matched successfully>"
        return f"_IncompatibleKeys(missing_keys={self.missing_keys}, unexpected_keys={self.unexpected_keys})"


def compare(owner: str, own: Mapping[str, Tensor], given: Any, strict: bool) -> IncompatibleKeys:
    """The keys that only one side has. Raises if a value does not fit, or if `strict` and there are any."""
    if not isinstance(given, Mapping):
        raise TypeError(f"Expected state_dict to be dict-like, got {type(given)}. Pass model.state_dict().")
    keys = IncompatibleKeys([key for key in own if key not in given], [key for key in given if key not in own])
    problems = [
        f"{kind} key(s) in state_dict: " + ", ".join(f'"{key}"' for key in found) + "."
        for kind, found in zip(("Missing", "Unexpected"), keys, strict=True)
        if found and strict
    ]
    for key, tensor in own.items():
        value = given.get(key, tensor)
        if not isinstance(value, Tensor):
            problems.append(f"expected a tensor for {key}, but received {type(value).__name__}.")
        elif value.shape != tensor.shape:
            problems.append(f"size mismatch for {key}: {value.shape} in the state_dict, {tensor.shape} in the model.")
    if problems:
        raise RuntimeError("\n\t".join([f"Error(s) in loading state_dict for {owner}:", *problems]))
    return keys


def from_pytorch(owner: str, attributes: dict[str, Any]) -> dict[str, Any]:
    """The attributes of a module that PyTorch has pickled, as minigrad's Module keeps them."""
    own = dict(attributes)
    members = {kind: own.pop(f"_{kind}s") for kind in ("parameter", "buffer", "module")}
    kept = {name: list(own.pop(name, {}).values()) for name in ("_forward_pre_hooks", "_forward_hooks")}
    own.pop("_is_full_backward_hook", None)
    for name in list(own):
        is_for_hooks = (
            name.startswith(("_forward_", "_backward_", "_state_dict_", "_load_state_dict_")) and "hooks" in name
        )
        if is_for_hooks and own.pop(name):
            raise NotImplementedError(f"load: {lacks(f'the {name} of this {owner}')}. In PyTorch, save a state_dict().")
    own["_not_saved"] = set(own.pop("_non_persistent_buffers_set", ()))
    own["_names"] = {kind: dict.fromkeys(each) for kind, each in members.items()}
    return own | kept | members["parameter"] | members["buffer"] | members["module"]
