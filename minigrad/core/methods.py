"""The functions, as methods and operators: `x.exp()` is `exp(x)`, and `x + y` is `add(x, y)`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad.backend import dtypes
from minigrad.core.functions import (
    arranging,
    comparison,
    conversion,
    creation,
    gathering,
    joining,
    logarithms,
    measuring,
    ordering,
    pointwise,
    products,
    random,
    reduction,
    reshaping,
    sampling,
    statistics,
    subscripts,
)
from minigrad.core.functions.promotion import OPERAND_TYPES
from minigrad.core.in_place import in_place
from minigrad.core.variable import Variable
from minigrad.ops import OPERATIONS


def _operator(function: Callable[..., Any]) -> Any:
    return lambda self, other: function(self, other) if isinstance(other, OPERAND_TYPES) else NotImplemented


def _reflected(function: Callable[..., Any]) -> Any:
    return lambda self, other: function(other, self) if isinstance(other, OPERAND_TYPES) else NotImplemented


def _over(numerator: Any, tensor: Any) -> Any:
    return tensor.reciprocal() * numerator  # as PyTorch rounds it


def _times(self: Any, other: Any) -> Any:
    return NotImplemented if isinstance(other, np.ndarray) else products.matmul(self, other)  # NumPy's, as in PyTorch


# A newly written elementwise operation is a method at once, with no line below.
_AUTOMATIC = {name: function for name in OPERATIONS if (function := pointwise.automatic(name))}
_Automatic: Any = type("_Automatic", (), {"__slots__": (), **_AUTOMATIC})


class Methods(Variable, _Automatic):
    __slots__ = ()

    abs, acos, add, addcdiv = pointwise.abs, pointwise.acos, pointwise.add, pointwise.addcdiv
    addcmul, asin, atan, atan2 = pointwise.addcmul, pointwise.asin, pointwise.atan, pointwise.atan2
    ceil, clamp, clamp_max, clamp_min = pointwise.ceil, pointwise.clamp, pointwise.clamp_max, pointwise.clamp_min
    cos, cosh, div, erf = pointwise.cos, pointwise.cosh, pointwise.div, pointwise.erf
    exp, expm1, floor, floor_divide = pointwise.exp, pointwise.expm1, pointwise.floor, pointwise.floor_divide
    fmod, lerp, log, log1p = pointwise.fmod, pointwise.lerp, pointwise.log, pointwise.log1p
    log2, log10, masked_fill, maximum = pointwise.log2, pointwise.log10, pointwise.masked_fill, pointwise.maximum
    minimum, mul, nan_to_num, neg = pointwise.minimum, pointwise.mul, pointwise.nan_to_num, pointwise.neg
    pow, reciprocal, relu, remainder = pointwise.pow, pointwise.reciprocal, pointwise.relu, pointwise.remainder
    round, rsqrt, sigmoid, sign = pointwise.round, pointwise.rsqrt, pointwise.sigmoid, pointwise.sign
    sin, sinh, sqrt, square = pointwise.sin, pointwise.sinh, pointwise.sqrt, pointwise.square
    sub, tan, tanh, trunc = pointwise.sub, pointwise.tan, pointwise.tanh, pointwise.trunc

    allclose, bitwise_and, bitwise_not = comparison.allclose, comparison.bitwise_and, comparison.bitwise_not
    bitwise_or, bitwise_xor, eq, equal = comparison.bitwise_or, comparison.bitwise_xor, comparison.eq, comparison.equal
    ge, gt, isclose, isfinite = comparison.ge, comparison.gt, comparison.isclose, comparison.isfinite
    isinf, isnan, le, logical_and = comparison.isinf, comparison.isnan, comparison.le, comparison.logical_and
    logical_not, logical_or, logical_xor = comparison.logical_not, comparison.logical_or, comparison.logical_xor
    lt, ne = comparison.lt, comparison.ne

    all, any, count_nonzero, cumprod = reduction.all, reduction.any, reduction.count_nonzero, reduction.cumprod
    cumsum, log_softmax, logsumexp, mean = reduction.cumsum, reduction.log_softmax, reduction.logsumexp, reduction.mean
    norm, prod, softmax, std = reduction.norm, reduction.prod, reduction.softmax, reduction.std
    sum, var = reduction.sum, reduction.var

    amax, amin, argmax, argmin = ordering.amax, ordering.amin, ordering.argmax, ordering.argmin
    argsort, max, median, min = ordering.argsort, ordering.max, ordering.median, ordering.min
    sort, topk, unique = ordering.sort, ordering.topk, ordering.unique

    clone, contiguous, expand, expand_as = reshaping.clone, reshaping.contiguous, reshaping.expand, reshaping.expand_as
    flatten, flip, movedim, narrow = reshaping.flatten, reshaping.flip, reshaping.movedim, reshaping.narrow
    permute, ravel, repeat, reshape = reshaping.permute, reshaping.ravel, reshaping.repeat, reshaping.reshape
    reshape_as, select, squeeze, t = reshaping.reshape_as, reshaping.select, reshaping.squeeze, reshaping.t
    tile, transpose, unflatten = reshaping.tile, reshaping.transpose, reshaping.unflatten
    unsqueeze, view, view_as = reshaping.unsqueeze, reshaping.view, reshaping.view_as

    chunk, roll, split, unbind = joining.chunk, joining.roll, joining.split_method, joining.unbind

    bincount, diag, diagonal, gather = gathering.bincount, gathering.diag, gathering.diagonal, gathering.gather
    index_add, index_select, masked_select = gathering.index_add, gathering.index_select, gathering.masked_select
    nonzero, repeat_interleave, scatter = gathering.nonzero, gathering.repeat_interleave, gathering.scatter
    scatter_add, trace, tril, triu = gathering.scatter_add, gathering.trace, gathering.tril, gathering.triu
    diag_embed, index_copy, index_fill = gathering.diag_embed, gathering.index_copy, gathering.index_fill
    take_along_dim = gathering.take_along_dim

    addmm, bmm, dot, inverse = products.addmm, products.bmm, products.dot, products.inverse
    matmul, mm, mv, outer = products.matmul, products.mm, products.mv, products.outer
    baddbmm, cross, kron = products.baddbmm, products.cross, products.kron

    bernoulli, bernoulli_, normal_, random_ = random.bernoulli, random.bernoulli_, random.normal_, random.random_
    uniform_ = random.uniform_
    exponential_, multinomial = random.exponential_, sampling.multinomial

    logaddexp, logit, xlogy = logarithms.logaddexp, logarithms.logit, logarithms.xlogy
    diff, dist, histc, mode = statistics.diff, statistics.dist, statistics.histc, statistics.mode
    nanmean, nansum, quantile = statistics.nanmean, statistics.nansum, statistics.quantile

    corrcoef, cov, hypot = measuring.corrcoef, measuring.cov, measuring.hypot
    rot90, unfold = arranging.rot90, arranging.unfold
    fill_diagonal_, index_put_ = arranging.fill_diagonal_, arranging.index_put_

    copy_, cpu, cuda, detach = conversion.copy_, conversion.cpu, conversion.cuda, conversion.detach
    fill_, item, numpy, to = conversion.fill_, conversion.item, conversion.numpy, conversion.to
    type_as, zero_ = conversion.type_as, conversion.zero_

    abs_, add_, addcdiv_, addcmul_ = in_place(abs), in_place(add), in_place(addcdiv), in_place(addcmul)
    ceil_, clamp_, clamp_max_, clamp_min_ = in_place(ceil), in_place(clamp), in_place(clamp_max), in_place(clamp_min)
    cos_, div_, erf_, exp_ = in_place(cos), in_place(div), in_place(erf), in_place(exp)
    expm1_, floor_, floor_divide_ = in_place(expm1), in_place(floor), in_place(floor_divide)
    index_add_, lerp_, log_, log1p_ = in_place(index_add), in_place(lerp), in_place(log), in_place(log1p)
    masked_fill_, mul_, nan_to_num_, neg_ = in_place(masked_fill), in_place(mul), in_place(nan_to_num), in_place(neg)
    pow_, reciprocal_, relu_, remainder_ = in_place(pow), in_place(reciprocal), in_place(relu), in_place(remainder)
    round_, rsqrt_, scatter_, scatter_add_ = in_place(round), in_place(rsqrt), in_place(scatter), in_place(scatter_add)
    sigmoid_, sign_, sin_, sqrt_ = in_place(sigmoid), in_place(sign), in_place(sin), in_place(sqrt)
    square_, sub_, tanh_, tril_ = in_place(square), in_place(sub), in_place(tanh), in_place(tril)
    triu_ = in_place(triu)
    index_copy_, index_fill_ = in_place(index_copy), in_place(index_fill)

    clip, clip_, multiply, divide, true_divide, subtract = clamp, clamp_, mul, div, div, sub
    broadcast_to, swapaxes = expand, transpose

    new_empty, new_full = creation.beside(creation.empty), creation.beside(creation.full)
    new_ones, new_tensor = creation.beside(creation.ones), creation.beside(creation.tensor)
    new_zeros = creation.beside(creation.zeros)
    new = creation.new

    __add__, __radd__, __iadd__ = _operator(add), _reflected(add), in_place(add)
    __sub__, __rsub__, __isub__ = _operator(sub), _reflected(sub), in_place(sub)
    __mul__, __rmul__, __imul__ = _operator(mul), _reflected(mul), in_place(mul)
    __truediv__, __rtruediv__, __itruediv__ = _operator(div), _reflected(_over), in_place(div)
    __floordiv__, __rfloordiv__, __ifloordiv__ = (
        _operator(floor_divide),
        _reflected(floor_divide),
        in_place(floor_divide),
    )
    __mod__, __rmod__, __imod__ = _operator(remainder), _reflected(remainder), in_place(remainder)
    __pow__, __rpow__, __ipow__ = _operator(pow), _reflected(pow), in_place(pow)
    __and__, __rand__, __iand__ = _operator(bitwise_and), _reflected(bitwise_and), in_place(bitwise_and)
    __or__, __ror__, __ior__ = _operator(bitwise_or), _reflected(bitwise_or), in_place(bitwise_or)
    __xor__, __rxor__, __ixor__ = _operator(bitwise_xor), _reflected(bitwise_xor), in_place(bitwise_xor)
    __matmul__, __neg__, __abs__, __invert__ = _times, neg, abs, bitwise_not
    __lt__, __le__, __gt__, __ge__ = _operator(lt), _operator(le), _operator(gt), _operator(ge)
    __eq__, __ne__, __hash__ = _operator(eq), _operator(ne), object.__hash__
    __getitem__, __setitem__ = subscripts.getitem, subscripts.setitem

    type = conversion.type_
    half, float = conversion.converter(dtypes.float16), conversion.converter(dtypes.float32)
    double, bool = conversion.converter(dtypes.float64), conversion.converter(dtypes.bool)
    byte, char = conversion.converter(dtypes.uint8), conversion.converter(dtypes.int8)
    short, int = conversion.converter(dtypes.int16), conversion.converter(dtypes.int32)
    long = conversion.converter(dtypes.int64)
