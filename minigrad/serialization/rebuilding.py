"""What PyTorch's names in a pickle mean here. Every argument comes from a file, and is checked."""

import re
from typing import Any, NamedTuple

import numpy as np

from minigrad import nn
from minigrad.backend import devices, dtypes
from minigrad.core.size import Size
from minigrad.core.tensor import Tensor
from minigrad.core.variable import wrap
from minigrad.nn.attention import NonDynamicallyQuantizableLinear
from minigrad.serialization.archive import Archive
from minigrad.serialization.errors import damaged, unsupported
from minigrad.serialization.storage import UNTYPED, Storage


class _StorageClass(NamedTuple):
    dtype: dtypes.dtype


def require(value: Any, cls: type, role: str) -> Any:
    if not isinstance(value, cls):
        raise damaged(f"{role} is a {type(value).__name__}, not a {cls.__name__}")
    return value


def with_attributes(obj: Any, attributes: Any) -> Any:
    """Give a tensor or an OrderedDict the attributes that it was saved with. None may hide a part of its class."""
    taken = set(dir(type(obj))) if attributes is not None else set()
    for name, value in require({} if attributes is None else attributes, dict, "a set of attributes").items():
        if require(name, str, "an attribute's name").startswith("__") or name in taken:
            raise damaged(f"it sets the attribute {name[:50]!r} of a {type(obj).__name__}")
        vars(obj)[name] = value
    return obj


def _tensor_v3(
    storage: Any, offset: Any, shape: Any, strides: Any, requires_grad: Any, hooks: Any, dtype: Any, flags: Any = None
) -> Tensor:
    if flags is not None and require(flags, dict, "a tensor's flags"):
        raise unsupported("lazily negated or conjugated")
    if dtype is not None and require(dtype, dtypes.dtype, "a tensor's dtype") not in UNTYPED:
        raise damaged(f"a tensor of {dtype} has a storage with no type")
    array = require(storage, Storage, "a tensor's storage").array(offset, shape, strides, dtype)
    return wrap(array).requires_grad_(require(requires_grad, bool, "requires_grad"))


def _tensor_v2(
    storage: Any, offset: Any, shape: Any, strides: Any, requires_grad: Any, hooks: Any, flags: Any = None
) -> Tensor:
    return _tensor_v3(storage, offset, shape, strides, requires_grad, hooks, None, flags)


def _parameter(data: Any, requires_grad: Any, hooks: Any, attributes: Any = None) -> Tensor:
    parameter = nn.Parameter(require(data, Tensor, "a parameter's data"), require(requires_grad, bool, "requires_grad"))
    return with_attributes(parameter, attributes)


def _from_type(function: Any, cls: Any, args: Any, attributes: Any) -> Tensor:
    if not (function is _tensor_v2 or function is _tensor_v3) or not issubclass(cls, Tensor):
        raise damaged("a subclass of Tensor is made from something else than a tensor")
    plain = function(*require(args, tuple, "a tensor's description"))
    return with_attributes(wrap(plain._array, cls=cls).requires_grad_(plain.requires_grad), attributes)


FUNCTIONS = {
    "torch._utils._rebuild_tensor_v2": _tensor_v2,
    "torch._utils._rebuild_tensor_v3": _tensor_v3,
    "torch._utils._rebuild_parameter": _parameter,
    "torch._utils._rebuild_parameter_with_state": _parameter,
    "torch._tensor._rebuild_from_type_v2": _from_type,
}
DATA: dict[str, Any] = {
    **FUNCTIONS,
    **{str(each): each for each in dtypes.ALL},
    **{f"torch.{each.legacy_name}Storage": _StorageClass(each) for each in dtypes.ALL if each not in UNTYPED},
    "torch.storage.UntypedStorage": _StorageClass(dtypes.uint8),
    "torch.Tensor": Tensor,
    "torch.nn.parameter.Parameter": nn.Parameter,
    "torch.Size": Size,
    "torch.device": devices.device,
}
_OTHER_KINDS = {
    r"bfloat16(storage)?": "bfloat16",
    r"complex\w+": "complex",
    r"float[48]_\w+": "float8 or float4",
    r"qu?int\w+|_utils\._rebuild_qtensor": "quantized",
    r"_utils\._rebuild_sparse_tensor": "sparse",
    r"_utils\._rebuild_nested_tensor": "nested",
    r"_utils\._rebuild_meta_tensor\w*": "meta",
}


def counterpart(module: str, name: str) -> Any:
    """minigrad's form of PyTorch's tensors, layers and their functions; for anything else, None."""
    path = f"{module}.{name}"
    for pattern, kind in _OTHER_KINDS.items():
        if re.fullmatch(rf"torch\.({pattern})", path, re.IGNORECASE):
            raise unsupported(kind)
    if path == "torch.nn.modules.linear.NonDynamicallyQuantizableLinear":
        return NonDynamicallyQuantizableLinear
    if module.startswith("torch.nn.modules.") and name in nn.__all__:
        return getattr(nn, name)
    if module in ("torch.nn.functional", "torch._C._nn") and name in nn.functional.__all__:
        return getattr(nn.functional, name)
    return DATA.get(path)


class Storages:
    """An unpickler's `persistent_load`. Each record is read once, however many tensors show it."""

    def __init__(self, archive: Archive, map_location: Any) -> None:
        self.archive, self.map_location = archive, map_location
        self.loaded: dict[str, Storage] = {}

    def __call__(self, description: Any) -> Storage:
        kinds = (str, _StorageClass, str, str, int)
        if type(description) is not tuple or tuple(map(type, description)) != kinds or description[0] != "storage":
            raise damaged("a storage is not described by its type, key, device and size")
        _, (dtype,), key, location, size = description
        if key not in self.loaded:
            self.loaded[key] = Storage(self._values(key, dtype)).placed(location, self.map_location)
        flat = self.loaded[key].flat
        if size == flat.size == 0:  # PyTorch lets empty storages of several dtypes have one key
            return Storage(devices.vocabulary_of(flat).empty(0, dtype.numpy))
        if (size, dtype.numpy) != (flat.size, flat.dtype):
            raise damaged(f"storage {key[:50]} should have {size:,} elements of {dtype}, and has {flat.size:,}")
        return self.loaded[key]

    def _values(self, key: str, dtype: dtypes.dtype) -> np.ndarray:
        data = self.archive.read(f"data/{key}")
        if len(data) % dtype.itemsize:
            raise damaged(f"storage {key[:50]} has {len(data):,} bytes, which is no whole number of {dtype}")
        if dtype is dtypes.bool:
            np.minimum(data, 1, out=data)  # the kernels rely on True being 1
        flat = data.view(dtype.numpy)
        return flat.byteswap(inplace=True) if self.archive.is_swapped else flat
