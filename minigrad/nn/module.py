"""The base class of layers and models."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Self

from minigrad.backend import dtypes
from minigrad.core.functions.conversion import destination
from minigrad.core.grad_mode import is_grad_enabled, no_grad
from minigrad.core.hooks import Hooks, RemovableHandle
from minigrad.core.tensor import Tensor, clear_grads
from minigrad.missing import Lacking
from minigrad.nn.backward_hooks import call_with_backward_hooks
from minigrad.nn.members import Members
from minigrad.nn.parameter import Parameter
from minigrad.nn.state import IncompatibleKeys, compare, from_pytorch


class Module:
    """A function with parameters. Subclasses set layers as attributes and define `forward`.

    >>> class Net(Module):
    ...     def __init__(self):
    ...         super().__init__()
    ...         self.layer = minigrad.nn.Linear(3, 2)
    ...
    ...     def forward(self, x):
    ...         return self.layer(x).relu()
    >>> [name for name, _ in Net().named_parameters()]
    ['layer.weight', 'layer.bias']
    """

    training: bool
    _names: dict[str, dict[str, None]]  # for each kind of member, an ordered set of attribute names
    _not_saved: set[str]
    _forward_pre_hooks: Hooks
    _forward_hooks: Hooks
    _backward_hooks: Any = ()  # a list of the module's own from its first hook on

    def __init__(self) -> None:
        self.__dict__.update(training=True, _names={"parameter": {}, "buffer": {}, "module": {}}, _not_saved=set())
        self.__dict__.update(_forward_pre_hooks=[], _forward_hooks=[])

    # Calling

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f'Module [{type(self).__name__}] is missing the required "forward" function')

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not (self._forward_pre_hooks or self._forward_hooks or self._backward_hooks):
            return self.forward(*args, **kwargs)
        for hook in list(self._forward_pre_hooks):
            changed = hook(self, args)
            if changed is not None:
                args = changed if isinstance(changed, tuple) else (changed,)
        if self._backward_hooks and is_grad_enabled():
            output = call_with_backward_hooks(self, self._backward_hooks, args, kwargs)
        else:
            output = self.forward(*args, **kwargs)
        for hook in list(self._forward_hooks):
            changed = hook(self, args, output)
            output = output if changed is None else changed
        return output

    def register_forward_pre_hook(self, hook: Callable[..., Any], *, prepend: bool = False) -> RemovableHandle:
        """Call `hook(module, args)` before `forward`. What it returns, if anything, replaces the arguments."""
        return RemovableHandle(self._forward_pre_hooks, hook, prepend)

    def register_forward_hook(self, hook: Callable[..., Any], *, prepend: bool = False) -> RemovableHandle:
        """Call `hook(module, args, output)` after `forward`. What it returns, if anything, replaces the output."""
        return RemovableHandle(self._forward_hooks, hook, prepend)

    def register_full_backward_hook(self, hook: Callable[..., Any], prepend: bool = False) -> RemovableHandle:
        """Call `hook(module, grad_input, grad_output)` in backward. What it returns replaces `grad_input`."""
        return RemovableHandle(self.__dict__.setdefault("_backward_hooks", []), hook, prepend)

    register_backward_hook = register_full_backward_hook

    # Members

    def _members(self, kind: str) -> Members:
        if "_names" not in self.__dict__:
            raise AttributeError(f"cannot assign a {kind} before Module.__init__(). Call super().__init__() first.")
        return Members(self._names[kind], self.__dict__)

    @property
    def _parameters(self) -> Members:
        return self._members("parameter")

    @property
    def _buffers(self) -> Members:
        return self._members("buffer")

    @property
    def _modules(self) -> Members:
        return self._members("module")

    def _kind_of(self, name: str) -> str | None:
        return next((kind for kind, names in self.__dict__.get("_names", {}).items() if name in names), None)

    def _register(self, kind: str, name: str, value: Any) -> None:
        members = self._members(kind)
        expected = {"parameter": Parameter, "buffer": Tensor, "module": Module}[kind]
        if value is not None and not isinstance(value, expected):
            raise TypeError(
                f"cannot assign '{type(value).__name__}' as {kind} '{name}' ({expected.__name__} or None expected)"
            )
        if not isinstance(name, str):
            raise TypeError(f"a {kind}'s name should be a string, not {type(name).__name__}")
        if not name or "." in name:
            raise KeyError(f'a {kind}\'s name cannot be empty or contain ".", got: {name!r}')
        if name not in members and hasattr(self, name):
            raise KeyError(f"attribute '{name}' already exists")
        members[name] = value

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        self._register("parameter", name, param)

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Keep a tensor that is not learnt, but moves with the module and, if persistent, is in its state_dict."""
        self._register("buffer", name, tensor)
        (self._not_saved.discard if persistent else self._not_saved.add)(name)

    def add_module(self, name: str, module: Module | None) -> None:
        self._register("module", name, module)

    register_module = add_module

    def __setattr__(self, name: str, value: Any) -> None:
        was = self._kind_of(name)
        kind = "parameter" if isinstance(value, Parameter) or was == "parameter" else was
        kind = "module" if isinstance(value, Module) and kind != "parameter" else kind
        if kind is None:
            object.__setattr__(self, name, value)
            return
        if kind != was and name in self.__dict__:
            delattr(self, name)
        self._register(kind, name, value)

    def __delattr__(self, name: str) -> None:
        object.__delattr__(self, name)
        for names in self.__dict__.get("_names", {}).values():
            names.pop(name, None)

    # The rest of PyTorch's Module

    register_state_dict_pre_hook, register_state_dict_post_hook, share_memory = Lacking(), Lacking(), Lacking()
    register_load_state_dict_pre_hook, register_load_state_dict_post_hook = Lacking(), Lacking()
    bfloat16, register_full_backward_pre_hook, set_submodule, to_empty = Lacking(), Lacking(), Lacking(), Lacking()

    # Walking the tree

    def named_children(self) -> Iterator[tuple[str, Module]]:
        return _distinct((name, child) for name, child in self._modules.items() if child is not None)

    def named_modules(
        self, memo: set[Module] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Module]]:
        memo = set() if memo is None else memo
        if self not in memo:
            if remove_duplicate:
                memo.add(self)
            yield prefix, self
            for name in self._names["module"]:
                if self.__dict__[name] is not None:
                    yield from self.__dict__[name].named_modules(memo, _path(prefix, name), remove_duplicate)

    def _named(self, kind: str, prefix: str, recurse: bool, remove_duplicate: bool) -> Iterator[tuple[str, Any]]:
        modules = self.named_modules(None, prefix, remove_duplicate) if recurse else [(prefix, self)]
        found = (
            (_path(path, name), module.__dict__[name])
            for path, module in modules
            for name in module._names[kind]
            if module.__dict__[name] is not None
        )
        return _distinct(found) if remove_duplicate else found

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        return self._named("parameter", prefix, recurse, remove_duplicate)

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        return self._named("buffer", prefix, recurse, remove_duplicate)

    def children(self) -> Iterator[Module]:
        return (child for _, child in self.named_children())

    def modules(self) -> Iterator[Module]:
        return (module for _, module in self.named_modules())

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        return (parameter for _, parameter in self.named_parameters(recurse=recurse))

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    def get_submodule(self, target: str) -> Any:
        """The member at a dotted path, such as "layers.0"."""
        found = self
        for name in filter(None, target.split(".")):
            found = getattr(found, name)
        return found

    get_parameter = get_buffer = get_submodule

    def apply(self, fn: Callable[[Module], Any]) -> Self:
        """Call `fn` on every submodule, children before their parents."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    # Modes and gradients

    def train(self, mode: bool = True) -> Self:
        if not isinstance(mode, bool):
            raise ValueError("training mode is expected to be boolean")
        self.__dict__["training"] = mode
        for name in self._names["module"]:
            if self.__dict__[name] is not None:
                self.__dict__[name].train(mode)
        return self

    def eval(self) -> Self:
        """Switch layers such as Dropout to their behaviour for evaluation."""
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        for parameter in self.parameters():
            parameter.requires_grad_(requires_grad)
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        clear_grads(self.parameters(), set_to_none)

    # State

    def state_dict(
        self, *, destination: dict[str, Tensor] | None = None, prefix: str = "", keep_vars: bool = False
    ) -> dict[str, Tensor]:
        """Every parameter and persistent buffer by name. The tensors share memory with the module's."""
        destination = OrderedDict() if destination is None else destination
        for name, tensor in (*self._parameters.items(), *self._buffers.items()):
            if tensor is not None and name not in self._not_saved:
                destination[prefix + name] = tensor if keep_vars else tensor.detach()
        for name, child in self._modules.items():
            if child is not None:
                child.state_dict(destination=destination, prefix=f"{prefix}{name}.", keep_vars=keep_vars)
        return destination

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> IncompatibleKeys:
        """Copy the values in, or with `assign` take the tensors themselves. If any does not fit, nothing is changed."""
        for path, module in self.named_modules() if isinstance(state_dict, Mapping) else ():
            module._before_loading(state_dict, path and f"{path}.")
        own = self.state_dict(keep_vars=True)
        keys = compare(type(self).__name__, own, state_dict, strict)
        given = {key: state_dict[key] for key in own if key in state_dict}
        if assign:
            for key, member in {key: _in_place_of(own[key], tensor) for key, tensor in given.items()}.items():
                path, _, name = key.rpartition(".")
                setattr(self.get_submodule(path), name, member)
        else:
            with no_grad():
                for key, tensor in given.items():
                    own[key].copy_(tensor)
        return keys

    def _before_loading(self, state_dict: Mapping[str, Any], prefix: str) -> None:
        """Where a lazy layer takes its size from what is about to be loaded."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(from_pytorch(type(self).__name__, state) if "_modules" in state else state)

    def to(self, *args: Any, device: Any = None, dtype: Any = None, non_blocking: bool = False) -> Self:
        """Move parameters and buffers, and convert the floating-point ones. Optimizers that hold them stay right."""
        device, dtype = destination(args, device, dtype)
        if dtype is not None and not dtype.is_floating_point:
            raise TypeError(f"nn.Module.to only accepts floating point dtypes, but got {dtype}")

        def moved(tensor: Tensor) -> Tensor:
            return tensor.to(device, dtype if tensor.is_floating_point() else None, non_blocking=non_blocking)

        for module in self.modules():
            for parameter in module.parameters(recurse=False):
                parameter.data = moved(parameter.detach())
                parameter.grad = None if parameter.grad is None else moved(parameter.grad)
            module._buffers.update({name: moved(each) for name, each in module._buffers.items() if each is not None})
        return self

    def cpu(self) -> Self:
        return self.to("cpu")

    def cuda(self, device: Any = None) -> Self:
        return self.to("cuda" if device is None else device)

    def type(self, dst_type: dtypes.dtype) -> Self:
        return self.to(dtype=dst_type)

    def half(self) -> Self:
        return self.to(dtypes.float16)

    def float(self) -> Self:
        return self.to(dtypes.float32)

    def double(self) -> Self:
        return self.to(dtypes.float64)

    # Printing

    def extra_repr(self) -> str:
        """The settings to show between the parentheses."""
        return ""

    def _child_lines(self) -> list[str]:
        return [f"({name}): {child!r}" for name, child in self._modules.items()]

    def __repr__(self) -> str:
        settings, children = self.extra_repr().splitlines(), self._child_lines()
        if len(settings) <= 1 and not children:
            return f"{type(self).__name__}({''.join(settings)})"
        return "\n".join([f"{type(self).__name__}(", *settings, *children]).replace("\n", "\n  ") + "\n)"


def _in_place_of(member: Tensor, tensor: Tensor) -> Tensor:
    if not isinstance(member, Parameter):
        return tensor.detach() if isinstance(tensor, Parameter) else tensor
    return (tensor if isinstance(tensor, Parameter) else Parameter(tensor, False)).requires_grad_(member.requires_grad)


def _path(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


def _distinct(pairs: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    """A member that has several names, such as a tied weight, is listed under the first."""
    seen = set()
    for name, value in pairs:
        if id(value) not in seen:
            seen.add(id(value))
            yield name, value
