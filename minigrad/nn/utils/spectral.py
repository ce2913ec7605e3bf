"""Dividing a layer's weight by its largest singular value, which steadies a GAN's discriminator."""

from typing import TypeVar

from minigrad.core.grad_mode import no_grad
from minigrad.core.tensor import Tensor
from minigrad.nn.functional import normalize
from minigrad.nn.module import Module

Layer = TypeVar("Layer", bound=Module)


class SpectralNorm:
    """The hook that sets the weight before each call. While training, it also improves the singular vectors."""

    def __init__(self, name: str, n_power_iterations: int, dim: int, eps: float) -> None:
        self.name, self.n_power_iterations, self.dim, self.eps = name, n_power_iterations, dim, eps

    def __call__(self, module: Module, args: tuple[Tensor, ...]) -> None:
        weight, u, v = (getattr(module, f"{self.name}_{part}") for part in ("orig", "u", "v"))
        matrix = weight.movedim(self.dim, 0).reshape(len(u), -1)
        with no_grad():
            for _ in range(self.n_power_iterations * module.training):
                v.copy_(normalize(matrix.T @ u, dim=0, eps=self.eps))
                u.copy_(normalize(matrix @ v, dim=0, eps=self.eps))
        # Copies, since the layer may be called again before backward.
        setattr(module, self.name, weight / u.clone().dot(matrix @ v.clone()))


def spectral_norm(
    module: Layer, name: str = "weight", n_power_iterations: int = 1, eps: float = 1e-12, dim: int | None = None
) -> Layer:
    """Make the layer learn `weight_orig`, and use that over its largest singular value.

    >>> list(spectral_norm(minigrad.nn.Linear(3, 2)).state_dict())
    ['bias', 'weight_orig', 'weight_u', 'weight_v']
    """
    weight = module._parameters.get(name)
    if weight is None or n_power_iterations < 1:
        raise ValueError(
            f"spectral_norm: needs a parameter {name!r} in this {type(module).__name__}, not yet normalised, and "
            f"n_power_iterations of 1 or more (got {n_power_iterations})"
        )
    dim = int(getattr(module, "transposed", False)) if dim is None else dim
    delattr(module, name)
    module.register_parameter(f"{name}_orig", weight)
    setattr(module, name, weight.data)
    for part, length in (("u", weight.shape[dim]), ("v", weight.numel() // weight.shape[dim])):
        module.register_buffer(f"{name}_{part}", normalize(weight.new_empty(length).normal_(), dim=0, eps=eps))
    module.register_forward_pre_hook(SpectralNorm(name, n_power_iterations, dim, eps))
    return module
