"""Layers and losses as plain functions."""

from minigrad.core.functions.pointwise import sigmoid, tanh
from minigrad.missing import module_getattr
from minigrad.nn.functional.activations import (
    elu,
    gelu,
    leaky_relu,
    log_softmax,
    logsigmoid,
    relu,
    silu,
    softmax,
    softplus,
)
from minigrad.nn.functional.attention import scaled_dot_product_attention
from minigrad.nn.functional.class_losses import cross_entropy, nll_loss
from minigrad.nn.functional.embeddings import embedding, embedding_bag
from minigrad.nn.functional.layers import dropout, linear, one_hot
from minigrad.nn.functional.losses import (
    binary_cross_entropy,
    binary_cross_entropy_with_logits,
    l1_loss,
    mse_loss,
    smooth_l1_loss,
)
from minigrad.nn.functional.normalization import layer_norm

__all__ = [
    "binary_cross_entropy", "binary_cross_entropy_with_logits", "cross_entropy", "dropout", "elu", "gelu", "l1_loss",
    "leaky_relu", "linear", "log_softmax", "logsigmoid", "mse_loss", "nll_loss", "one_hot", "relu", "sigmoid", "silu",
    "smooth_l1_loss", "softmax", "softplus", "tanh",
    "embedding", "embedding_bag", "layer_norm", "scaled_dot_product_attention",
]  # fmt: skip
__getattr__ = module_getattr(__name__)
