"""In-place edits. The memory changes, and the tensor moves on to a new node that says how."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any

from minigrad.backend.aliasing import locate
from minigrad.backend.cpu import CPU, quiet
from minigrad.backend.devices import vocabulary_of
from minigrad.core.grad_mode import mode
from minigrad.core.graph import Node
from minigrad.core.variable import UNTRACKED, Variable, copy_of, node_of, on_one_device, record, set_node, stamp, wrap
from minigrad.ops import indexing

if TYPE_CHECKING:
    from minigrad.core.tensor import Tensor


def write(name: str, target: Tensor, value: Any, *key: Any, label: str = "CopySlices") -> Tensor:
    """target[key] = value, where the value is a number or a tensor."""
    args = on_one_device(name, (target, value, *key))
    if args[0] is not target:
        raise RuntimeError(f"{name}: Expected all tensors to be on the same device, but the target is on the CPU")
    recorded = is_recorded(name, target, (value,))
    _store(name, *args)
    if recorded:
        move_on(target, record(indexing.assign, args, target), label)
    return target


def in_place(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Turn `f(x, ...)` into `x.f_(...)`, which computes the same and stores it in x."""
    name = function.__name__ + "_"

    def method(self: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        recorded = is_recorded(name, self, (*args, *kwargs.values()))
        # The rules may need the old values, so the graph gets a copy of them.
        old = wrap(copy_of(self._array), self._node) if recorded else self
        new = function(old, *[old if arg is self else arg for arg in args], **kwargs)
        if new._array.shape != self._array.shape:
            raise RuntimeError(
                f"{name}: output with shape {self._array.shape} doesn't match the broadcast shape {new._array.shape}. "
                "An in-place operation cannot grow its tensor; use the form that returns a new one."
            )
        if new._array.dtype is not self._array.dtype and new.dtype.category > self.dtype.category:
            raise RuntimeError(
                f"{name}: result type {new.dtype} can't be cast to the desired output type {self.dtype}. "
                "Convert the tensor first, for example with float()."
            )
        if recorded and (new._node is None or new._node is old._node or new.dtype is not self.dtype):
            return write(name, self, new, ..., label="CopyBackwards")
        _store(name, self, new, ...)
        if recorded:
            move_on(self, new._node)
        return self

    method.__name__ = method.__qualname__ = name
    method.__doc__ = f"The in-place form of `{function.__name__}`."
    return method


def with_out(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Let `f(...)` take `out=`, a tensor that receives the result and is resized to hold it."""
    name = function.__name__

    @wraps(function)
    def storing(*args: Any, out: Tensor | None = None, **kwargs: Any) -> Tensor:
        result = function(*args, **kwargs)
        if out is None:
            return result
        if result._node or (mode.enabled and out.requires_grad):
            raise RuntimeError(f"{name}: functions with out=... arguments don't support automatic differentiation")
        if result.dtype.category > out.dtype.category or result.device != out.device:
            raise RuntimeError(
                f"{name}: {result.dtype} on {result.device} can't be cast to {out.dtype} on {out.device}"
            )
        if out.shape != result.shape:
            out.data = out.new_empty(result.shape)
        return write(name, out, result, ...)

    return storing


def is_recorded(name: str, target: Tensor, sources: tuple[Any, ...]) -> bool:
    """Whether the graph must learn of this edit. Refuses the edits that it could not describe."""
    if not mode.enabled or target._array.dtype.kind != "f":
        return False
    owner = target if target._base is None else target._base
    # A list, so that `any` does not stop before every view's node is up to date.
    nodes = [node_of(each) for each in (target, owner, *sources) if isinstance(each, Variable)]
    if not any(nodes):
        return False
    if owner._node is not None and not owner._node.parents:
        what = "a leaf Variable" if owner is target else "a view of a leaf Variable"
        raise RuntimeError(
            f"{name}: {what} that requires grad is being used in an in-place operation (shape {target._array.shape}). "
            "To update a parameter, do it inside `with torch.no_grad():`; otherwise edit a clone()."
        )
    if owner is not target and target._base_node is UNTRACKED:
        raise RuntimeError(
            f"{name}: this view of shape {target._array.shape} was made under no_grad (or its base's .data was "
            "replaced), so the graph cannot follow an edit of it. Take the view again, or edit it under no_grad too."
        )
    return True


def _store(name: str, target: Tensor, value: Any, *key: Any) -> None:
    array = target._array
    xp = vocabulary_of(array)
    if not array.flags.c_contiguous and any(
        stride == 0 and length > 1 for stride, length in zip(array.strides, array.shape, strict=True)
    ):
        raise RuntimeError(
            f"{name}: more than one element of the written-to tensor refers to a single memory location, as after "
            "expand(). Edit a clone() of it."
        )
    if xp is CPU and not array.flags.writeable:
        raise RuntimeError(f"{name}: this tensor shows a read-only array. Edit a clone() of it.")
    try:
        quiet().run(xp.store, array, *[arg._array if isinstance(arg, Variable) else arg for arg in (value, *key)])
    except (ValueError, OverflowError) as error:
        raise RuntimeError(f"{name} into {array.dtype} {array.shape}: {error}") from error
    stamp(target, value)


def move_on(target: Tensor, node: Node | None, label: str | None = None) -> None:
    """Give the edited tensor its new node. If it is a view, its base has changed too: `base[its elements] = it`."""
    base = target._base
    set_node(target, node, label if base is None else "AsStridedBackward0")
    if base is not None:
        key = locate(target._array, base._array)
        set_node(base, record(indexing.assign, (base, target, *key), base), "CopySlices")
