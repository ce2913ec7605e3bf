"""Attention: each query takes a mean of the values, weighted by how well it matches their keys."""

import math

from minigrad.backend import dtypes
from minigrad.core.functions.arguments import array_of
from minigrad.core.functions.promotion import cast, require_floating, require_same_dtype
from minigrad.core.tensor import Tensor
from minigrad.core.variable import apply, named
from minigrad.nn.functional.layers import dropout
from minigrad.ops import lookup


def as_bias(name: str, mask: Tensor, like: Tensor, true_blocks: bool) -> Tensor:
    """A mask as what is added to the scores. A boolean one gives −∞ where it blocks, and 0 elsewhere."""
    kind = array_of(name, mask).dtype.kind
    if kind not in "bf":
        raise RuntimeError(f"{name} must be boolean or floating point, not {mask.dtype}. Convert it with bool().")
    if kind == "f":
        return cast(mask, like.dtype)
    return like.new_zeros(mask.shape).masked_fill(mask if true_blocks else ~mask, -math.inf)


def attention_weights(query: Tensor, key: Tensor, bias: Tensor | None, is_causal: bool, scale: float | None) -> Tensor:
    """How much each query takes from each key. One that may see no key takes nothing."""
    scale = 1 / math.sqrt(query.shape[-1] or 1) if scale is None else scale
    scores = (query * scale) @ key.mT
    shape = scores._array.shape
    if bias is not None:
        given = bias._array.shape
        if len(given) > len(shape) or any(n not in (1, m) for n, m in zip(given[::-1], shape[::-1], strict=False)):
            raise RuntimeError(
                f"scaled_dot_product_attention: attn_mask of shape {given} does not broadcast to the scores' shape, "
                f"{shape}. Give a mask of padding the shape (batch, 1, 1, keys)."
            )
    if is_causal:
        future = scores.new_full(shape[-2:], -math.inf).triu(1)
        bias = future if bias is None else bias + future
    if bias is None or not shape[-1]:
        return scores.softmax(-1)
    return named(apply(lookup.masked_softmax, scores, bias, (len(shape) - 1,)), "SoftmaxBackward0")


def _shared_by_groups(x: Tensor, query: Tensor) -> Tensor:
    """Repeat each head of the keys or the values for its group of the query's heads."""
    if min(x.ndim, query.ndim) < 3 or query.shape[-3] % x.shape[-3]:
        raise RuntimeError(
            "scaled_dot_product_attention: with enable_gqa, the heads of key and value (dimension -3) must divide "
            f"those of the query, but the shapes are {x._array.shape} and {query._array.shape}"
        )
    group = query.shape[-3] // x.shape[-3]
    return x.unsqueeze(-3).expand(*x.shape[:-2], group, *x.shape[-2:]).flatten(-4, -3)


def _laid_out_like(result: Tensor, query: Tensor) -> Tensor:
    """PyTorch's fused kernel orders its result's memory as the query's. `view` and dropout masks depend on that."""
    order = sorted(range(query.ndim), key=lambda axis: -query._array.strides[axis])
    if query.is_contiguous() or 0 in query._array.strides:
        return result
    result = result.permute(order).contiguous().permute([order.index(axis) for axis in range(query.ndim)])
    result._base = None  # no one else can see the copy that it is a view of
    return result


def scaled_dot_product_attention(
    query: Tensor, key: Tensor, value: Tensor, attn_mask: Tensor | None = None, dropout_p: float = 0.0,
    is_causal: bool = False, *, scale: float | None = None, enable_gqa: bool = False,
) -> Tensor:  # fmt: skip
    """softmax(query @ key.mT / √features) @ value, for tensors of shape (..., length, features).

    A boolean mask is true where a query may look, and a float mask is added to the scores. `is_causal` hides the keys
    after each query's own position. Dropout follows `dropout_p` alone, so pass 0 for evaluation.

    >>> same = minigrad.ones(2, 1)
    >>> scaled_dot_product_attention(same, same, minigrad.tensor([[2.0], [4.0]]), is_causal=True)
    tensor([[2.],
            [3.]])
    """
    name = "scaled_dot_product_attention"
    require_floating(name, query)
    require_same_dtype(name, query, key)
    require_same_dtype(name, query, value)
    q, k, v = query._array.shape, key._array.shape, value._array.shape
    if min(len(q), len(k), len(v)) < 2 or q[-1] != k[-1] or k[-2] != v[-2]:
        raise RuntimeError(
            f"{name}: expected a query (..., L, E), a key (..., S, E) and a value (..., S, V), not shapes {q}, {k} "
            f"and {v}"
        )
    if query.dtype is dtypes.float16:  # the scores can overflow it
        wide = query.float(), key.float(), value.float()
        options = attn_mask, dropout_p, is_causal
        return scaled_dot_product_attention(*wide, *options, scale=scale, enable_gqa=enable_gqa).half()
    if enable_gqa:
        key, value = _shared_by_groups(key, query), _shared_by_groups(value, query)
    bias = None if attn_mask is None else as_bias(f"{name}: attn_mask", attn_mask, query, true_blocks=False)
    result = dropout(attention_weights(query, key, bias, is_causal, scale), dropout_p) @ value
    is_fused = (
        len(q) == 4
        and not dropout_p
        and q[:2] == key.shape[:2] == value.shape[:2]
        and q[-1] == v[-1]
        and all(each.stride(-1) == 1 for each in (query, key, value))
        and (bias is None or (bias.ndim in (2, 4) and not bias.requires_grad))
    )
    if not is_fused:
        return result
    return named(_laid_out_like(result, query), "ScaledDotProductFlashAttentionForCpuBackward0")
