"""Writing `data.pkl`: a pickle that calls PyTorch's functions by name to make its tensors."""

import io
import pickle
from collections import OrderedDict
from typing import Any, NamedTuple

from minigrad.backend import devices, dtypes
from minigrad.backend.vocabulary import Array
from minigrad.core.size import Size
from minigrad.core.tensor import Tensor
from minigrad.nn.parameter import Parameter
from minigrad.serialization.storage import UNTYPED, Span, describable, spans_of


class _Name(NamedTuple):
    """Something of PyTorch's, which need not be installed."""

    module: str
    name: str


class _Call(NamedTuple):
    function: _Name
    args: Any


class _Record(NamedTuple):
    """A storage. The pickle holds only this description of it, as a persistent id."""

    description: tuple[Any, ...]


class _Gap(NamedTuple):
    """A tensor's arguments. They are filled in last, once it is known which tensors share a storage."""

    array: Array
    requires_grad: bool


def _internal(name: str) -> _Name:
    return _Name("torch._utils", name)


def _call_for(tensor: Tensor) -> _Call:
    is_parameter, attributes = isinstance(tensor, Parameter), vars(tensor)
    function = _internal("_rebuild_tensor_v3" if tensor.dtype in UNTYPED else "_rebuild_tensor_v2")
    plain = _Call(function, _Gap(describable(tensor._array), tensor.requires_grad and not is_parameter))
    if is_parameter:
        args: Any = plain, tensor.requires_grad, OrderedDict()  # the dict is for hooks, which are never saved
        if attributes:
            return _Call(_internal("_rebuild_parameter_with_state"), (*args, attributes))
        return _Call(_internal("_rebuild_parameter"), args)
    if attributes or type(tensor) is not Tensor:
        cls = _Name("torch", "Tensor") if type(tensor) is Tensor else type(tensor)
        return _Call(_Name("torch._tensor", "_rebuild_from_type_v2"), (function, cls, plain.args, attributes))
    return plain


def _arguments(gap: _Gap, span: Span, key: int) -> tuple[Any, ...]:
    if span.dtype in UNTYPED:
        cls, size, extra = _Name("torch.storage", "UntypedStorage"), span.size * span.dtype.itemsize, [span.dtype]
    else:
        cls, size, extra = _Name("torch", f"{span.dtype.legacy_name}Storage"), span.size, []
    record = _Record(("storage", cls, str(key), str(devices.device_of(gap.array)), size))
    return record, *span.layout(gap.array), gap.requires_grad, OrderedDict(), *extra


class _Pickler(pickle._Pickler):
    """Python's own pickler, since the one in C insists on importing whatever it names."""

    write: Any
    memoize: Any

    def __init__(self, protocol: int) -> None:
        self.output, self.gaps = io.BytesIO(), list[tuple[int, _Gap]]()
        super().__init__(self.output, protocol)

    def save(self, obj: Any, save_persistent_id: bool = True) -> None:
        if type(obj) is _Name:
            self.write(pickle.GLOBAL + f"{obj.module}\n{obj.name}\n".encode())
        elif type(obj) is _Call:
            self.save(obj.function)
            self.save(obj.args)
            self.write(pickle.REDUCE)
        elif type(obj) is _Record:
            self.save(obj.description)
            self.write(pickle.BINPERSID)
        elif type(obj) is _Gap:
            self.gaps.append((self.output.tell(), obj))
        elif isinstance(obj, dtypes.dtype):
            self.save(_Name(*str(obj).split(".")))
        elif isinstance(obj, devices.device):
            self.save(_Call(_Name("torch", "device"), (obj.type,) if obj.index is None else (obj.type, obj.index)))
        elif isinstance(obj, Size):
            self.save(_Call(_Name("torch", "Size"), (tuple(obj),)))
        elif isinstance(obj, Tensor) and id(obj) not in self.memo:  # type: ignore[attr-defined]
            self.save(_call_for(obj))
            self.memoize(obj)
        else:
            super().save(obj, save_persistent_id)  # type: ignore[misc]


def dumps(obj: Any, protocol: int) -> tuple[bytes, list[Span]]:
    """The pickle, and its storages in the order of their keys."""
    main, filled = _Pickler(protocol), _Pickler(protocol)
    main.save(obj)  # `dump` would add frames, whose lengths the gaps would falsify
    filled.fast = True  # no memo: the numbers in it belong to the main pickle
    text, spans = main.output.getvalue(), spans_of([gap.array for _, gap in main.gaps])
    keys = {span: key for key, span in enumerate(dict.fromkeys(spans))}
    filled.write(pickle.PROTO + bytes([protocol]))
    done = 0
    for (position, gap), span in zip(main.gaps, spans, strict=True):
        filled.write(text[done:position])
        filled.save(_arguments(gap, span, keys[span]))
        done = position
    filled.write(text[done:] + pickle.STOP)
    return filled.output.getvalue(), list(keys)
