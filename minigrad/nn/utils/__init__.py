"""Functions of all a model's parameters at once, and of batches of sequences."""

from minigrad.missing import module_getattr
from minigrad.nn.utils import rnn
from minigrad.nn.utils.clip_grad import clip_grad_norm_, clip_grad_value_, clip_grads_with_norm_, get_total_norm
from minigrad.nn.utils.convert_parameters import parameters_to_vector, vector_to_parameters
from minigrad.nn.utils.spectral import spectral_norm

__all__ = [
    "clip_grad_norm_", "clip_grad_value_", "clip_grads_with_norm_", "get_total_norm", "parameters_to_vector", "rnn",
    "spectral_norm", "vector_to_parameters",
]  # fmt: skip
__getattr__ = module_getattr(__name__)
