"""minigrad: a small autograd and neural-network engine with PyTorch's API. This file only lists the public names."""

# ruff: noqa: F401, I001
# fmt: off
from math import e, inf, nan, pi
from typing import Any as _Any

from minigrad import accelerator, autograd, backends, cuda, jit, linalg, nn, optim, testing, utils
from minigrad import distributed, serialization
from minigrad.backend.devices import device
from minigrad.backend.dtypes import (
    bool, dtype, finfo, float16, float32, float64, get_default_dtype, iinfo, int8, int16, int32, int64, promote_types,
    set_default_dtype, uint8, uint16, uint32, uint64,
)
from minigrad.backend.threads import get_num_threads, set_num_threads
from minigrad.backends.cuda import get_float32_matmul_precision, set_float32_matmul_precision
from minigrad.core.functions.comparison import (
    allclose, bitwise_and, bitwise_not, bitwise_or, bitwise_xor, eq, equal, ge, gt, isclose, isfinite, isinf, isnan, le,
    logical_and, logical_not, logical_or, logical_xor, lt, ne,
)
from minigrad.core.functions.conversion import detach
from minigrad.core.functions.creation import (
    arange, as_tensor, empty, empty_like, eye, from_numpy, full, full_like, linspace, logspace, ones, ones_like, tensor,
    zeros, zeros_like,
)
from minigrad.core.functions.einsum import einsum
from minigrad.core.functions.exchange import from_dlpack
from minigrad.core.functions.gathering import (
    bincount, diag, diagonal, gather, index_add, index_select, masked_select, nonzero, repeat_interleave, scatter,
    scatter_add, trace, tril, triu,
)
from minigrad.core.functions.joining import (
    broadcast_tensors, cat, chunk, column_stack, hstack, meshgrid, roll, split, stack, unbind, vstack,
)
from minigrad.core.functions.ordering import amax, amin, argmax, argmin, argsort, max, median, min, sort, topk, unique
from minigrad.core.functions.pointwise import (
    abs, acos, add, addcdiv, addcmul, asin, atan, atan2, ceil, clamp, clamp_max, clamp_min, cos, cosh, div, erf, exp,
    expm1, floor, floor_divide, fmod, lerp, log, log1p, log2, log10, masked_fill, maximum, minimum, mul, nan_to_num,
    neg, pow, reciprocal, relu, remainder, round, rsqrt, sigmoid, sign, sin, sinh, sqrt, square, sub, tan, tanh, trunc,
    where,
)
from minigrad.core.functions.products import addmm, bmm, dot, inverse, matmul, mm, mv, outer
from minigrad.core.functions.promotion import result_type
from minigrad.core.functions.random import (
    Generator, bernoulli, default_generator, get_rng_state, initial_seed, manual_seed, normal, rand, rand_like, randint,
    randint_like, randn, randn_like, randperm, seed, set_rng_state,
)
from minigrad.core.functions.reduction import (
    all, any, count_nonzero, cumprod, cumsum, log_softmax, logsumexp, mean, norm, prod, softmax, std, sum, var,
)
from minigrad.core.functions.reshaping import (
    clone, flatten, flip, movedim, narrow, permute, ravel, reshape, select, squeeze, t, tile, transpose, unflatten,
    unsqueeze,
)
from minigrad import distributions
from minigrad.backend.determinism import (
    are_deterministic_algorithms_enabled, is_deterministic_algorithms_warn_only_enabled, use_deterministic_algorithms,
)
from minigrad.core.functions.gathering import diag_embed, index_copy, index_fill, take_along_dim
from minigrad.core.functions.logarithms import logaddexp, logit, xlogy
from minigrad.core.functions.products import baddbmm, cross, kron, tensordot
from minigrad.core.functions.reshaping import atleast_1d, atleast_2d, atleast_3d
from minigrad.core.functions.sampling import multinomial
from minigrad.core.functions.searching import bucketize, isin, searchsorted
from minigrad.core.functions.statistics import (
    cdist, diff, dist, histc, mode, nanmean, nansum, quantile, std_mean, var_mean,
)
from minigrad.core.grad_mode import (
    enable_grad, inference_mode, is_grad_enabled, is_inference_mode_enabled, no_grad, set_grad_enabled,
)
from minigrad.core.printing import set_printoptions
from minigrad.core.size import Size
from minigrad.core.tensor import Tensor, is_tensor
from minigrad.core.typed_tensors import (
    BoolTensor, ByteTensor, CharTensor, DoubleTensor, FloatTensor, HalfTensor, IntTensor, LongTensor, ShortTensor,
)
from minigrad.explain import explain
from minigrad.jit import compile
from minigrad.serialization import load, save
from minigrad.nn.functional.recurrent import gru_cell, lstm_cell, rnn_relu_cell, rnn_tanh_cell
from minigrad import amp, func
from minigrad.amp import autocast, bfloat16
from minigrad.core.functions.arranging import cartesian_prod, rot90
from minigrad.core.functions.creation import get_default_device, set_default_device
from minigrad.core.functions.measuring import corrcoef, cov, hypot, trapezoid
from minigrad.func import vmap
from minigrad.linalg.decompositions import det, logdet, matrix_power, slogdet
from minigrad.version import __version__
from minigrad.core.in_place import with_out as _with_out
from minigrad.core.functions import pointwise as _pointwise, random
from minigrad.missing import module_getattr as _module_getattr
# fmt: on

add, sub, mul, div, matmul, mm = map(_with_out, (add, sub, mul, div, matmul, mm))
half, float, double, short, int, long = float16, float32, float64, int16, int32, int64
clip, multiply, divide, true_divide, subtract = clamp, mul, div, div, sub
concat, concatenate, swapaxes, broadcast_to = cat, cat, transpose, Tensor.expand
numel, is_floating_point, newaxis = Tensor.numel, Tensor.is_floating_point, None


def __getattr__(name: str) -> _Any:
    return _pointwise.automatic(name) or _module_getattr(__name__)(name)
