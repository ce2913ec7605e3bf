"""What the user's program calls its values, layers and parameters, read from the stack while it runs."""

from __future__ import annotations

import sys
from itertools import chain
from types import FrameType
from typing import Any, NamedTuple

from minigrad.autograd.sites import Site, user_frame
from minigrad.nn.module import Module
from minigrad.nn.parameter import Parameter


def variable_of(value: Any, frame: FrameType) -> str:
    """The first variable that holds this very object, or ""."""
    variables = chain(frame.f_locals.items(), frame.f_globals.items() if frame.f_locals is not frame.f_globals else ())
    return next((name for name, held in variables if held is value and str(name)[:1] not in "_."), "")


def name_in_program(tensor: Any, frame: FrameType) -> str:
    """A parameter's name in a module that a variable holds, or the tensor's own variable, or ""."""
    for variable, held in list(frame.f_locals.items()) if isinstance(tensor, Parameter) else ():
        if issubclass(type(held), Module) and "_names" in vars(held):
            for name, parameter in held.named_parameters():
                if parameter is tensor:
                    return f"{variable}.{name}"
    return variable_of(tensor, frame)


class Running(NamedTuple):
    """The modules whose `forward` is running, outermost first, and the user's frame that called that one."""

    modules: list[Module]
    caller: FrameType

    @property
    def site(self) -> Site:
        return Site.of(self.caller)

    def paths(self) -> list[str]:
        """Each module's name, such as "model.fc1". One that its caller does not own goes by its class."""
        paths: list[str] = []
        for i, module in enumerate(self.modules):
            inner = _path(self.modules[i - 1], module) if i else None
            paths.append(paths[-1] + inner if inner else variable_of(module, self.caller) or type(module).__name__)
        return paths

    def layer(self) -> str:
        """The innermost module, as in "model.fc1 (Linear)", or "" outside of any."""
        if not self.modules:
            return ""
        path, kind = self.paths()[-1], type(self.modules[-1]).__name__
        return path if path == kind else f"{path} ({kind})"

    def member(self, tensor: Any) -> str:
        """The name of a parameter, buffer or other tensor that one of the modules holds, or ""."""
        for module, path in reversed(list(zip(self.modules, self.paths(), strict=True))):
            for name, held in chain(vars(module).items(), module.named_parameters()):
                if held is tensor:
                    return f"{path}.{name}"
        return ""


def _path(outer: Module, inner: Module) -> str | None:
    """How `outer` gets at `inner`: ".fc1", or ".layers[0]" for a layer in a plain list."""
    for name, module in chain(vars(outer).items(), outer.named_modules()):
        if module is inner:
            return f".{name}"
    for name, held in vars(outer).items():
        if isinstance(held, list | tuple | dict):
            for key, module in held.items() if isinstance(held, dict) else enumerate(held):
                if module is inner:
                    return f".{name}[{key!r}]"
    return None


def running() -> Running:
    modules: list[Module] = []
    caller = user_frame()
    frame: FrameType | None = sys._getframe(1)
    while frame:
        code = frame.f_code
        if code.co_name == "forward" and code.co_argcount:
            module = frame.f_locals.get(code.co_varnames[0])
            if isinstance(module, Module) and "_names" in vars(module):
                caller = user_frame(frame.f_back)
                if not modules or modules[0] is not module:  # super().forward() is the same call
                    modules.insert(0, module)
        frame = frame.f_back
    return Running(modules, caller)
