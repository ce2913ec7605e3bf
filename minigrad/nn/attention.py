"""Attention with several heads, between learnt projections."""

from typing import Any

from minigrad.core.functions.arguments import array_of
from minigrad.core.functions.creation import empty
from minigrad.core.functions.joining import cat
from minigrad.core.tensor import Tensor
from minigrad.nn import init
from minigrad.nn.functional.attention import as_bias, attention_weights
from minigrad.nn.functional.layers import dropout, linear
from minigrad.nn.layers import Linear
from minigrad.nn.module import Module
from minigrad.nn.parameter import Parameter


class NonDynamicallyQuantizableLinear(Linear):
    """A Linear, under the name that PyTorch prints for the last projection of attention."""


class MultiheadAttention(Module):
    """Projects queries, keys and values, attends within each head's share of the features, and projects the result.

    The inputs are (length, batch, features), or (length, features); `batch_first` swaps length and batch. A boolean
    mask is true where attention is forbidden, which is the opposite of `scaled_dot_product_attention`'s.

    >>> x = minigrad.ones(5, 3, 8)
    >>> output, weights = MultiheadAttention(8, num_heads=2)(x, x, x)
    >>> output.shape, weights.shape
    (torch.Size([5, 3, 8]), torch.Size([3, 5, 5]))
    """

    def __init__(
        self, embed_dim: int, num_heads: int, dropout: float = 0.0, bias: bool = True, add_bias_kv: bool = False,
        add_zero_attn: bool = False, kdim: int | None = None, vdim: int | None = None, batch_first: bool = False,
        device: Any = None, dtype: Any = None,
    ) -> None:  # fmt: skip
        super().__init__()
        if embed_dim <= 0 or num_heads <= 0:
            raise ValueError(f"MultiheadAttention: embed_dim={embed_dim} and num_heads={num_heads} must be above 0")
        if embed_dim % num_heads:
            raise AssertionError(
                f"MultiheadAttention: embed_dim must be divisible by num_heads, but got {embed_dim} and {num_heads}"
            )
        self.embed_dim, self.num_heads, self.head_dim = embed_dim, num_heads, embed_dim // num_heads
        self.kdim, self.vdim = embed_dim if kdim is None else kdim, embed_dim if vdim is None else vdim
        self.dropout, self.add_zero_attn, self.batch_first = dropout, add_zero_attn, batch_first

        def parameter(is_there: bool, *shape: int) -> Any:
            return Parameter(empty(shape, device=device, dtype=dtype)) if is_there else None

        is_joint = self.kdim == self.vdim == embed_dim
        self.in_proj_weight = parameter(is_joint, 3 * embed_dim, embed_dim)
        self.q_proj_weight = parameter(not is_joint, embed_dim, embed_dim)
        self.k_proj_weight = parameter(not is_joint, embed_dim, self.kdim)
        self.v_proj_weight = parameter(not is_joint, embed_dim, self.vdim)
        self.in_proj_bias = parameter(bias, 3 * embed_dim)
        self.out_proj = NonDynamicallyQuantizableLinear(embed_dim, embed_dim, bias, device, dtype)
        self.bias_k, self.bias_v = parameter(add_bias_kv, 1, 1, embed_dim), parameter(add_bias_kv, 1, 1, embed_dim)
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        for fill, parameters in (
            (init.xavier_uniform_, [self.in_proj_weight, self.q_proj_weight, self.k_proj_weight, self.v_proj_weight]),
            (init.zeros_, [self.in_proj_bias, self.out_proj.bias]),
            (init.xavier_normal_, [self.bias_k, self.bias_v]),
        ):
            for parameter in parameters:
                if parameter is not None:
                    fill(parameter)

    def forward(
        self, query: Tensor, key: Tensor, value: Tensor, key_padding_mask: Tensor | None = None,
        need_weights: bool = True, attn_mask: Tensor | None = None, average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:  # fmt: skip
        """The output, and the weights as (batch, [heads,] queries, keys). `is_causal` vouches for `attn_mask`."""
        self._check_shapes(query, key, value)
        if is_causal and attn_mask is None:
            raise RuntimeError(
                "MultiheadAttention: Need attn_mask if specifying the is_causal hint. "
                "nn.Transformer.generate_square_subsequent_mask(length) makes one."
            )
        is_causal, is_batched = is_causal and key_padding_mask is None and not need_weights, query.ndim == 3
        q, k, v = map(self._in_heads, self._projected(query, key, value))
        bias = self._bias(q, k, None if is_causal else attn_mask, key_padding_mask, is_batched)
        k, v, bias = self._with_added_keys(k, v, bias)
        weights = dropout(attention_weights(q, k, bias, is_causal, None), self.dropout, self.training)
        # The order of memory is PyTorch's, since dropout draws in it: length first, unless this is its fast inference.
        output = self.out_proj((weights @ v).permute(2, 0, 1, 3).flatten(2))
        output = output.squeeze(1) if not is_batched else output.transpose(0, 1) if self.batch_first else output
        if query is key is value and not (self.training or output.requires_grad):
            output = output.contiguous()
        if not need_weights:
            return output, None
        weights = weights.mean(1) if average_attn_weights else weights
        return output, weights if is_batched else weights.squeeze(0)

    def _check_shapes(self, *inputs: Tensor) -> None:
        q, k, v = (array_of("MultiheadAttention", each).shape for each in inputs)
        batch = int(not self.batch_first)
        if not (
            len(q) == len(k) == len(v) in (2, 3)
            and (q[-1], k[-1], v[-1]) == (self.embed_dim, self.kdim, self.vdim)
            and k[:-1] == v[:-1]
            and (len(q) == 2 or q[batch] == k[batch])
        ):
            form = "(batch, {}, {})" if self.batch_first else "({}, batch, {})"
            raise AssertionError(
                f"MultiheadAttention: with batch_first={self.batch_first}, expected a query "
                f"{form.format('L', self.embed_dim)}, a key {form.format('S', self.kdim)} and a value "
                f"{form.format('S', self.vdim)}, or all three without the batch, but got shapes {q}, {k} and {v}"
            )

    def _projected(self, query: Tensor, key: Tensor, value: Tensor) -> tuple[Tensor, ...]:
        joint, bias = self.in_proj_weight, self.in_proj_bias
        if joint is not None and query is key is value:
            return linear(query, joint, bias).chunk(3, -1)
        weights = (self.q_proj_weight, self.k_proj_weight, self.v_proj_weight) if joint is None else joint.chunk(3)
        return tuple(map(linear, (query, key, value), weights, [None] * 3 if bias is None else bias.chunk(3)))

    def _in_heads(self, x: Tensor) -> Tensor:
        """As (batch, heads, length, features)."""
        heads = x.unflatten(-1, (self.num_heads, self.head_dim))
        if x.ndim == 2:
            return heads.transpose(0, 1).unsqueeze(0)
        return heads.transpose(1, 2) if self.batch_first else heads.permute(1, 2, 0, 3)

    def _bias(
        self, q: Tensor, k: Tensor, attn_mask: Tensor | None, key_padding_mask: Tensor | None, is_batched: bool
    ) -> Tensor | None:
        """Both masks, as one term to add to the scores."""
        (batch, heads, queries, _), keys, bias = q.shape, k.shape[2], None
        if attn_mask is not None:
            bias = _mask("attn_mask", attn_mask, q, (queries, keys), (batch * heads, queries, keys))
            bias = bias.unflatten(0, (batch, heads)) if bias.ndim == 3 else bias
        if key_padding_mask is not None:
            padding = _mask("key_padding_mask", key_padding_mask, q, (batch, keys) if is_batched else (keys,))
            padding = padding.reshape(batch, 1, 1, keys)
            bias = padding if bias is None else bias + padding
        return bias

    def _with_added_keys(self, k: Tensor, v: Tensor, bias: Tensor | None) -> tuple[Tensor, Tensor, Tensor | None]:
        """`add_bias_kv` and `add_zero_attn` each add a key and a value that no mask hides."""
        added = [] if self.bias_k is None else [(self._in_heads(self.bias_k), self._in_heads(self.bias_v))]
        if self.add_zero_attn:
            added.append((k.new_zeros(1), v.new_zeros(1)))
        for key, value in added:
            shape = len(k), self.num_heads, 1, self.head_dim
            k, v = cat([k, key.expand(shape)], 2), cat([v, value.expand(shape)], 2)
            bias = None if bias is None else cat([bias, bias.new_zeros(*bias.shape[:-1], 1)], -1)
        return k, v, bias


def _mask(name: str, mask: Tensor, like: Tensor, *shapes: tuple[int, ...]) -> Tensor:
    if array_of(name, mask).shape not in shapes:
        raise RuntimeError(
            f"MultiheadAttention: {name} has shape {mask._array.shape}, but should have {' or '.join(map(str, shapes))}"
            ". If length and batch look swapped, see batch_first."
        )
    return as_bias(f"MultiheadAttention: {name}", mask, like, true_blocks=True)
