"""A model's parameters as one vector, and back."""

from collections.abc import Iterable

from minigrad.core.functions.arguments import array_of
from minigrad.core.functions.joining import cat
from minigrad.core.tensor import Tensor


def parameters_to_vector(parameters: Iterable[Tensor]) -> Tensor:
    """All the elements end to end, in a copy that stays in the graph.

    >>> parameters_to_vector(minigrad.nn.Linear(3, 2).parameters()).shape
    torch.Size([8])
    """
    return cat([parameter.reshape(-1) for parameter in parameters])


def vector_to_parameters(vec: Tensor, parameters: Iterable[Tensor]) -> None:
    """Make each parameter show its part of the vector. As in PyTorch, they share its memory from then on.

    >>> layer = minigrad.nn.Linear(1, 1)
    >>> vector_to_parameters(minigrad.tensor([2.0, 3.0]), layer.parameters())
    >>> layer.weight.item(), layer.bias.item()
    (2.0, 3.0)
    """
    shape, parameters = array_of("vector_to_parameters", vec).shape, list(parameters)
    sizes = [parameter.numel() for parameter in parameters]
    if not shape or shape[0] < sum(sizes):
        raise RuntimeError(f"vector_to_parameters: a vector of shape {shape} cannot fill {sum(sizes)} elements")
    for parameter, part in zip(parameters, vec.data[: sum(sizes)].split(sizes), strict=True):
        parameter.data = part.view_as(parameter)
