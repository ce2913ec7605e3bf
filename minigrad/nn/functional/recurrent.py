"""One time step of each recurrent network, and the loop over a sequence."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from minigrad.backend.devices import vocabulary_of
from minigrad.backend.vocabulary import Array, Vocabulary
from minigrad.core.functions.arguments import array_of
from minigrad.core.functions.joining import cat
from minigrad.core.functions.promotion import require_same_dtype
from minigrad.core.tensor import Tensor
from minigrad.core.variable import apply, named, wrap
from minigrad.nn.functional.layers import linear
from minigrad.ops import linalg, recurrent

State: TypeAlias = tuple[Tensor, ...]  # (h,), or an LSTM's (h, c)


class Weights(NamedTuple):
    """Those of one layer in one direction: from the input, from the hidden state, and for an LSTM's projection."""

    weight_ih: Tensor
    weight_hh: Tensor
    bias_ih: Tensor | None = None
    bias_hh: Tensor | None = None
    weight_hr: Tensor | None = None


# A step gets its input already multiplied by weight_ih, which makes that the bias of the product with weight_hh.


def _tanh_step(x: Tensor, state: State, weights: Weights) -> State:
    return (apply(linalg.linear, state[0], weights.weight_hh, x).tanh(),)


def _relu_step(x: Tensor, state: State, weights: Weights) -> State:
    return (apply(linalg.linear, state[0], weights.weight_hh, x).relu(),)


def _gru_step(x: Tensor, state: State, weights: Weights) -> State:
    gates = apply(recurrent.gru_gates, x, apply(linalg.linear, state[0], weights.weight_hh, weights.bias_hh))
    return (named(apply(recurrent.gru_output, gates, state[0]), "AddBackward0"),)


@lru_cache(maxsize=32)
def _lowest_values(xp: Vocabulary, width: int, dtype: Any) -> Array:
    """Of an LSTM's four gates the third is a tanh, and the others are sigmoids."""
    return xp.from_numpy(np.array([0, 0, -1, 0], dtype).repeat(width))


def _lstm_step(x: Tensor, state: State, weights: Weights) -> State:
    h, c = state
    low = wrap(_lowest_values(vocabulary_of(x._array), c._array.shape[1], x._array.dtype))
    gates = apply(recurrent.lstm_gates, apply(linalg.linear, h, weights.weight_hh, x), low)
    c = named(apply(recurrent.lstm_memory, gates, c), "AddBackward0")
    h = named(apply(recurrent.lstm_output, gates, c), "MulBackward0")
    return h if weights.weight_hr is None else linear(h, weights.weight_hr), c


class Kind(NamedTuple):
    gates: int
    step: Callable[[Tensor, State, Weights], State]


KINDS = {
    "RNN_TANH": Kind(1, _tanh_step),
    "RNN_RELU": Kind(1, _relu_step),
    "GRU": Kind(3, _gru_step),
    "LSTM": Kind(4, _lstm_step),
}


def _projected(mode: str, rows: Tensor, weights: Weights) -> Tensor:
    """The input's part in the gates. The two biases can be added up, except that a GRU's reset gate scales one."""
    bias = weights.bias_ih
    if mode != "GRU" and weights.bias_hh is not None:
        bias = weights.bias_hh if bias is None else bias + weights.bias_hh
    return linear(rows, weights.weight_ih, bias)


def scan(
    mode: str, rows: Tensor, sizes: Sequence[int], first: State, weights: Weights, reverse: bool
) -> tuple[Tensor, State]:
    """Run one layer over a batch of sequences. Returns every h, and each sequence's last state.

    `rows` has the inputs of time 0, then those of time 1, and so on: sizes[t] of them, the longest sequence's first.
    """
    step, direction = KINDS[mode].step, -1 if reverse else 1
    inputs = _projected(mode, rows, weights).split(list(sizes))[::direction]
    running = sizes[-1] if reverse else sizes[0]
    state = first if running == sizes[0] else tuple(part[:running] for part in first)
    outputs, ended = [], []
    for x, size in zip(inputs, sizes[::direction], strict=True):
        if size < running:
            ended.append(tuple(part[size:] for part in state))
            state = tuple(part[:size] for part in state)
        elif size > running:  # going backwards, a shorter sequence begins later
            state = tuple(cat([part, start[running:size]]) for part, start in zip(state, first, strict=True))
        state, running = step(x, state, weights), size
        outputs.append(state[0])
    if ended:
        state = tuple(map(cat, zip(state, *ended[::-1], strict=True)))
    return cat(outputs[::direction]), state


def check_features(name: str, input: Tensor, weight_ih: Tensor) -> None:
    if array_of(name, input).shape[-1] != weight_ih._array.shape[1]:
        raise RuntimeError(
            f"{name}: input.size(-1) must be equal to input_size, {weight_ih._array.shape[1]}, but the input has "
            f"shape {input._array.shape}. For a series of single numbers, use input_size=1 and unsqueeze(-1)."
        )
    require_same_dtype(name, input, weight_ih)


def state_from(name: str, hx: Any, shapes: Sequence[tuple[int, ...]], input: Tensor) -> State:
    """The user's `hx`, checked, or zeros."""
    if hx is None:
        return tuple(input.new_zeros(shape) for shape in shapes)
    is_pair = isinstance(hx, tuple | list) and len(hx) == 2
    if is_pair != (len(shapes) == 2):
        raise RuntimeError(f"{name}: hx must be {'one tensor' if is_pair else 'a pair of tensors, (h, c)'}")
    state = tuple(hx) if is_pair else (hx,)
    for letter, part, shape in zip("hc", state, shapes, strict=False):
        if array_of(name, part).shape != shape:
            raise RuntimeError(
                f"{name}: Expected hidden size {shape} for {letter}, but got {part._array.shape}, with an input of "
                f"shape {input._array.shape}. batch_first does not apply to the state, and an epoch's last batch may "
                "be smaller. Leave the state out to start from zeros."
            )
        require_same_dtype(name, input, part)
    return state


def cell(name: str, mode: str, input: Tensor, hx: Any, weights: Weights) -> Any:
    """One time step, for a batch or for one sample."""
    shape, width = array_of(name, input).shape, array_of(name, weights.weight_hh).shape[-1]
    if len(shape) not in (1, 2):
        raise ValueError(f"{name}: Expected input to be 1D or 2D, got shape {shape}. Give it one time step, x[t].")
    rows = KINDS[mode].gates * width
    if weights.weight_hh._array.shape != (rows, width) or array_of(name, weights.weight_ih).shape[:-1] != (rows,):
        raise RuntimeError(
            f"{name}: for a hidden size of {width} both weights need {rows} rows, but their shapes are "
            f"{weights.weight_ih._array.shape} and {weights.weight_hh._array.shape}"
        )
    check_features(name, input, weights.weight_ih)
    require_same_dtype(name, input, weights.weight_hh)
    state = state_from(name, hx, [(*shape[:-1], width)] * (1 + (mode == "LSTM")), input)
    if len(shape) == 1:
        input, state = input.unsqueeze(0), tuple(part.unsqueeze(0) for part in state)
    state = KINDS[mode].step(_projected(mode, input, weights), state, weights)
    if len(shape) == 1:
        state = tuple(part.squeeze(0) for part in state)
    return state if mode == "LSTM" else state[0]


def rnn_tanh_cell(
    input: Tensor, hx: Tensor, w_ih: Tensor, w_hh: Tensor, b_ih: Tensor | None = None, b_hh: Tensor | None = None
) -> Tensor:
    """tanh(input @ w_ih.T + b_ih + hx @ w_hh.T + b_hh)

    >>> one = minigrad.ones(1, 1)
    >>> rnn_tanh_cell(one, one, one, one)
    tensor([[0.9640]])
    """
    return cell("rnn_tanh_cell", "RNN_TANH", input, hx, Weights(w_ih, w_hh, b_ih, b_hh))


def rnn_relu_cell(
    input: Tensor, hx: Tensor, w_ih: Tensor, w_hh: Tensor, b_ih: Tensor | None = None, b_hh: Tensor | None = None
) -> Tensor:
    """`rnn_tanh_cell`, with relu in place of tanh."""
    return cell("rnn_relu_cell", "RNN_RELU", input, hx, Weights(w_ih, w_hh, b_ih, b_hh))


def gru_cell(
    input: Tensor, hx: Tensor, w_ih: Tensor, w_hh: Tensor, b_ih: Tensor | None = None, b_hh: Tensor | None = None
) -> Tensor:
    """The function behind `nn.GRUCell`."""
    return cell("gru_cell", "GRU", input, hx, Weights(w_ih, w_hh, b_ih, b_hh))


def lstm_cell(
    input: Tensor, hx: State, w_ih: Tensor, w_hh: Tensor, b_ih: Tensor | None = None, b_hh: Tensor | None = None
) -> State:
    """The function behind `nn.LSTMCell`: from (h, c) to the next (h, c)."""
    return cell("lstm_cell", "LSTM", input, hx, Weights(w_ih, w_hh, b_ih, b_hh))
