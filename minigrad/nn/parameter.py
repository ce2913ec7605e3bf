"""The tensors that a module learns."""

from __future__ import annotations

from typing import Any

from minigrad.core.functions.arguments import array_of
from minigrad.core.functions.creation import zeros
from minigrad.core.tensor import Tensor
from minigrad.core.variable import taken_out, wrap


class Parameter(Tensor):
    """A leaf tensor that a Module lists in `parameters()` once it is set as an attribute.

    >>> Parameter(minigrad.ones(2))
    Parameter containing:
    tensor([1., 1.], requires_grad=True)
    """

    __slots__ = ()

    def __new__(cls, data: Tensor | None = None, requires_grad: bool = True) -> Any:
        data = zeros(0) if data is None else data
        parameter = wrap(array_of("Parameter", data), None, data._stamp, cls).requires_grad_(requires_grad)
        return taken_out("nn.Parameter(...)", data, parameter)

    def __repr__(self) -> str:
        return "Parameter containing:\n" + super().__repr__()

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        twin = super().__deepcopy__(memo)
        twin.data, twin.grad = twin.detach().clone(), None  # as in PyTorch: memory of its own, and no gradient
        return twin
