"""Recurrent layers, which read a whole sequence, and their cells, which take one step."""

import math
import warnings
from typing import Any

from minigrad.core.functions.arguments import array_of
from minigrad.core.functions.creation import empty
from minigrad.core.functions.joining import cat, stack
from minigrad.core.tensor import Tensor
from minigrad.nn import init
from minigrad.nn.functional.layers import dropout
from minigrad.nn.functional.recurrent import KINDS, State, Weights, cell, check_features, scan, state_from
from minigrad.nn.module import Module
from minigrad.nn.parameter import Parameter
from minigrad.nn.utils.rnn import PackedSequence


def _mode_of(nonlinearity: str) -> str:
    if nonlinearity not in ("tanh", "relu"):
        raise ValueError(f"Unknown nonlinearity {nonlinearity!r}. Select from 'tanh' or 'relu'.")
    return f"RNN_{nonlinearity.upper()}"


class _Recurrent(Module):
    """What layers and cells share: how their weights are named, made and printed."""

    _defaults: dict[str, Any]  # the settings that are printed if they differ

    def __init__(self, mode: str, input_size: int, hidden_size: int, bias: bool) -> None:
        super().__init__()
        self.mode, self.input_size, self.hidden_size, self.bias = mode, input_size, hidden_size, bias

    def _add_weights(self, suffix: str, inputs: int, proj_size: int, **place: Any) -> None:
        rows = KINDS[self.mode].gates * self.hidden_size
        shapes: dict[str, Any] = {"weight_ih": (rows, inputs), "weight_hh": (rows, proj_size or self.hidden_size)}
        if self.bias:
            shapes |= {"bias_ih": rows, "bias_hh": rows}
        if proj_size:
            shapes["weight_hr"] = proj_size, self.hidden_size
        for name, shape in shapes.items():
            self.register_parameter(name + suffix, Parameter(empty(shape, **place)))

    def _weights(self, suffix: str) -> Weights:
        found: list[Any] = [self.__dict__.get(name + suffix) for name in Weights._fields]
        return Weights(*found)

    def reset_parameters(self) -> None:
        bound = 1 / math.sqrt(self.hidden_size) if self.hidden_size else 0
        for parameter in self.parameters():
            init.uniform_(parameter, -bound, bound)

    def extra_repr(self) -> str:
        changed = [name for name, default in self._defaults.items() if getattr(self, name, default) != default]
        return f"{self.input_size}, {self.hidden_size}" + "".join(f", {name}={getattr(self, name)}" for name in changed)


class RNNBase(_Recurrent):
    """Layers that read (time, batch, features), or (time, features), or a PackedSequence.

    They return the top layer's h at every time, and every layer's last state, as (layers · directions, batch, size).
    `batch_first` swaps time and batch in the input and the output, and not in the state.
    """

    _defaults = {
        "proj_size": 0, "num_layers": 1, "bias": True, "batch_first": False, "dropout": 0, "bidirectional": False,
    }  # fmt: skip

    def __init__(
        self, mode: str, input_size: int, hidden_size: int, num_layers: int = 1, bias: bool = True,
        batch_first: bool = False, dropout: float = 0.0, bidirectional: bool = False, proj_size: int = 0,
        device: Any = None, dtype: Any = None,
    ) -> None:  # fmt: skip
        super().__init__(mode, input_size, hidden_size, bias)
        self.num_layers, self.batch_first, self.dropout = num_layers, batch_first, float(dropout)
        self.bidirectional, self.proj_size = bidirectional, proj_size
        self._check_settings()
        for layer in range(num_layers):
            suffixes = self._suffixes(layer)
            inputs = (proj_size or hidden_size) * len(suffixes) if layer else input_size
            for suffix in suffixes:
                self._add_weights(suffix, inputs, proj_size, device=device, dtype=dtype)
        self.reset_parameters()

    def _check_settings(self) -> None:
        name = type(self).__name__
        if self.mode not in KINDS:
            raise ValueError(f"{name}: mode must be one of {', '.join(KINDS)}, not {self.mode!r}")
        for setting in ("input_size", "hidden_size", "num_layers"):
            if getattr(self, setting) <= 0:
                raise ValueError(f"{name}: {setting} must be greater than zero, not {getattr(self, setting)}")
        if not 0 <= self.dropout <= 1:
            raise ValueError(f"{name}: dropout is a probability, from 0 to 1, not {self.dropout}")
        if self.proj_size and self.mode != "LSTM":
            raise ValueError(f"{name}: proj_size is only supported for LSTM")
        if not 0 <= self.proj_size < self.hidden_size:
            raise ValueError(f"{name}: proj_size must be from 0 to hidden_size - 1, not {self.proj_size}")
        if self.dropout and self.num_layers == 1:
            warnings.warn(f"{name}: dropout acts between layers, so with num_layers=1 it does nothing", stacklevel=4)

    def _suffixes(self, layer: int) -> list[str]:
        return [f"_l{layer}", f"_l{layer}_reverse"][: 1 + self.bidirectional]

    @property
    def all_weights(self) -> list[list[Tensor]]:
        """The parameters of each layer and direction."""
        suffixes = [suffix for layer in range(self.num_layers) for suffix in self._suffixes(layer)]
        return [[each for each in self._weights(suffix) if each is not None] for suffix in suffixes]

    def flatten_parameters(self) -> None:
        """There is nothing to do: the weights work wherever they lie in memory."""

    def forward(self, input: Tensor | PackedSequence, hx: Any = None) -> tuple[Any, Any]:
        output, last = self._packed(input, hx) if isinstance(input, PackedSequence) else self._padded(input, hx)
        return output, last if self.mode == "LSTM" else last[0]

    def _padded(self, input: Tensor, hx: Any) -> tuple[Tensor, State]:
        name, shape = type(self).__name__, array_of(type(self).__name__, input).shape
        if len(shape) not in (2, 3):
            raise ValueError(f"{name}: Expected input to be 2D or 3D, (time, [batch,] features), got shape {shape}")
        is_batched = len(shape) == 3
        is_swapped = is_batched and self.batch_first
        first = self._first_state(input, hx, (shape[not is_swapped],) if is_batched else ())
        if not is_batched:
            input, first = input.unsqueeze(1), tuple(part.unsqueeze(1) for part in first)
        input = input.transpose(0, 1) if is_swapped else input
        length, batch, _ = input.shape
        if not length:
            raise RuntimeError(f"{name}: Expected sequence length to be larger than 0, but got shape {shape}")
        rows, last = self._run(input.flatten(0, 1), [batch] * length, first)
        if not is_batched:
            return rows, tuple(part.squeeze(1) for part in last)
        output = rows.unflatten(0, (length, batch))
        output._base = None  # no one else can see the rows that it is a view of
        return output.transpose(0, 1) if is_swapped else output, last

    def _packed(self, input: PackedSequence, hx: Any) -> tuple[PackedSequence, State]:
        if input.data.ndim != 2:
            raise RuntimeError(
                f"{type(self).__name__}: packed data must have 2 dimensions, not shape {input.data._array.shape}. "
                "Pack the sequences after embedding them."
            )
        sizes = input.batch_sizes.tolist()
        first = _reordered(self._first_state(input.data, hx, (sizes[0],)), input.sorted_indices)
        rows, last = self._run(input.data, sizes, first)
        return input._replace(data=rows), _reordered(last, input.unsorted_indices)

    def _first_state(self, input: Tensor, hx: Any, batch: tuple[int, ...]) -> State:
        check_features(type(self).__name__, input, self._weights("_l0").weight_ih)
        count = self.num_layers * (1 + self.bidirectional)
        widths = [self.proj_size or self.hidden_size, self.hidden_size][: 1 + (self.mode == "LSTM")]
        return state_from(type(self).__name__, hx, [(count, *batch, width) for width in widths], input)

    def _run(self, rows: Tensor, sizes: list[int], first: State) -> tuple[Tensor, State]:
        lasts: list[State] = []
        for layer in range(self.num_layers):
            rows, outputs = dropout(rows, self.dropout, self.training) if layer else rows, []
            for direction, suffix in enumerate(self._suffixes(layer)):
                start = tuple(part[len(lasts)] for part in first)
                output, last = scan(self.mode, rows, sizes, start, self._weights(suffix), reverse=direction == 1)
                outputs.append(output)
                lasts.append(last)
            rows = cat(outputs, 1) if self.bidirectional else outputs[0]
        return rows, tuple(map(stack, zip(*lasts, strict=True)))


def _reordered(state: State, order: Tensor | None) -> State:
    return state if order is None else tuple(part.index_select(1, order) for part in state)


class RNN(RNNBase):
    """h ← tanh(x @ weight_ih.T + bias_ih + h @ weight_hh.T + bias_hh) at each time, or the same with relu.

    >>> output, h = RNN(3, 8)(minigrad.ones(5, 2, 3))
    >>> output.shape, h.shape
    (torch.Size([5, 2, 8]), torch.Size([1, 2, 8]))
    """

    def __init__(
        self, input_size: int, hidden_size: int, num_layers: int = 1, nonlinearity: str = "tanh", *args: Any,
        **kwargs: Any,
    ) -> None:  # fmt: skip
        super().__init__(_mode_of(nonlinearity), input_size, hidden_size, num_layers, *args, **kwargs)
        self.nonlinearity = nonlinearity


class GRU(RNNBase):
    """A recurrent layer with gates that choose how much of h to keep. It takes the arguments of RNNBase but `mode`.

    >>> GRU(3, 8, bidirectional=True)(minigrad.ones(5, 2, 3))[0].shape
    torch.Size([5, 2, 16])
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__("GRU", *args, **kwargs)


class LSTM(RNNBase):
    """A recurrent layer whose state is a pair: h, and the memory c. It takes the arguments of RNNBase but `mode`.

    >>> output, (h, c) = LSTM(3, 8, num_layers=2, batch_first=True)(minigrad.ones(4, 5, 3))
    >>> output.shape, c.shape
    (torch.Size([4, 5, 8]), torch.Size([2, 4, 8]))
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__("LSTM", *args, **kwargs)


class RNNCellBase(_Recurrent):
    """One time step: from an input of shape (batch, features) or (features,), and the state, to the next state."""

    _defaults = {"bias": True, "nonlinearity": "tanh"}

    def __init__(self, mode: str, input_size: int, hidden_size: int, bias: bool, device: Any, dtype: Any) -> None:
        super().__init__(mode, input_size, hidden_size, bias)
        self._add_weights("", input_size, 0, device=device, dtype=dtype)
        if not bias:
            self.register_parameter("bias_ih", None)
            self.register_parameter("bias_hh", None)
        self.reset_parameters()

    def forward(self, input: Tensor, hx: Any = None) -> Any:
        return cell(type(self).__name__, self.mode, input, hx, self._weights(""))

    def __setstate__(self, state: dict[str, Any]) -> None:
        """PyTorch's cells are saved without a mode."""
        super().__setstate__(state)
        gates = len(self._weights("").weight_hh) // self.hidden_size
        self.mode = _mode_of(state["nonlinearity"]) if gates == 1 else {3: "GRU", 4: "LSTM"}[gates]


class RNNCell(RNNCellBase):
    """One step of an RNN.

    >>> RNNCell(3, 8)(minigrad.ones(2, 3)).shape
    torch.Size([2, 8])
    """

    def __init__(
        self, input_size: int, hidden_size: int, bias: bool = True, nonlinearity: str = "tanh", device: Any = None,
        dtype: Any = None,
    ) -> None:  # fmt: skip
        super().__init__(_mode_of(nonlinearity), input_size, hidden_size, bias, device, dtype)
        self.nonlinearity = nonlinearity


class GRUCell(RNNCellBase):
    """One step of a GRU.

    >>> GRUCell(3, 8)(minigrad.ones(3), minigrad.zeros(8)).shape
    torch.Size([8])
    """

    def __init__(
        self, input_size: int, hidden_size: int, bias: bool = True, device: Any = None, dtype: Any = None
    ) -> None:
        super().__init__("GRU", input_size, hidden_size, bias, device, dtype)


class LSTMCell(RNNCellBase):
    """One step of an LSTM.

    >>> h, c = LSTMCell(3, 8)(minigrad.ones(2, 3))
    >>> c.shape
    torch.Size([2, 8])
    """

    def __init__(
        self, input_size: int, hidden_size: int, bias: bool = True, device: Any = None, dtype: Any = None
    ) -> None:
        super().__init__("LSTM", input_size, hidden_size, bias, device, dtype)
