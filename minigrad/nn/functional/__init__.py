"""Layers and losses as plain functions."""

from minigrad.core.functions.pointwise import sigmoid, tanh
from minigrad.missing import module_getattr
from minigrad.nn.functional.activations import (
    elu,
    gelu,
    hardtanh,
    leaky_relu,
    log_softmax,
    logsigmoid,
    mish,
    prelu,
    relu,
    relu6,
    selu,
    silu,
    softmax,
    softplus,
)
from minigrad.nn.functional.class_losses import cross_entropy, nll_loss
from minigrad.nn.functional.convolution import conv1d, conv2d, conv_transpose1d, conv_transpose2d
from minigrad.nn.functional.layers import dropout, dropout2d, linear, one_hot
from minigrad.nn.functional.losses import (
    binary_cross_entropy,
    binary_cross_entropy_with_logits,
    huber_loss,
    kl_div,
    l1_loss,
    mse_loss,
    smooth_l1_loss,
)
from minigrad.nn.functional.normalization import (
    batch_norm,
    cosine_similarity,
    group_norm,
    instance_norm,
    layer_norm,
    normalize,
    rms_norm,
)
from minigrad.nn.functional.pooling import (
    adaptive_avg_pool1d,
    adaptive_avg_pool2d,
    avg_pool1d,
    avg_pool2d,
    max_pool1d,
    max_pool2d,
)
from minigrad.nn.functional.resizing import interpolate, pad

__all__ = [
    "binary_cross_entropy", "binary_cross_entropy_with_logits", "cross_entropy", "dropout", "elu", "gelu", "l1_loss",
    "leaky_relu", "linear", "log_softmax", "logsigmoid", "mse_loss", "nll_loss", "one_hot", "relu", "sigmoid", "silu",
    "smooth_l1_loss", "softmax", "softplus", "tanh",
    "batch_norm", "cosine_similarity", "group_norm", "instance_norm", "layer_norm", "normalize", "rms_norm",
    "hardtanh", "mish", "prelu", "relu6", "selu", "conv1d", "conv2d", "conv_transpose1d", "conv_transpose2d",
    "dropout2d", "huber_loss", "kl_div", "adaptive_avg_pool1d", "adaptive_avg_pool2d", "avg_pool1d", "avg_pool2d",
    "max_pool1d", "max_pool2d", "interpolate", "pad",
]  # fmt: skip
__getattr__ = module_getattr(__name__)
