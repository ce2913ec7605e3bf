"""The stand-in's arrays."""

import types
import weakref

import numpy as np

from cupy import cuda
from cupy.cuda import SURFACE


def _to_host(value):
    if isinstance(value, ndarray):
        return value._host
    if isinstance(value, np.ndarray):
        raise TypeError("Unsupported type <class 'numpy.ndarray'>")
    return type(value)(map(_to_host, value)) if type(value) in (tuple, list) else value


def _root(host):
    return _root(host.base) if isinstance(host.base, np.ndarray) else host


def array_from(value, sources=()):
    if not isinstance(value, np.ndarray | np.generic):
        return tuple(map(array_from, value)) if type(value) is tuple else value
    host = np.asarray(value)
    for each in sources:
        if isinstance(each, ndarray) and _root(host) is _root(each._host):
            return (
                each
                if host is each._host
                else object.__new__(ndarray)._show(host, each if each.base is None else each.base)
            )
    if host.base is not None:
        host = host.copy("K")
    cuda.POOL.add(host.nbytes)
    weakref.finalize(host, cuda.POOL.add, -host.nbytes)
    return object.__new__(ndarray)._show(host, None)


def lifted(name, function, parameters, launches=1, waits=False):
    """NumPy's function on the stand-in's arrays. `parameters` are the first of CuPy's, or None for any by position."""
    names = SURFACE[name] = (parameters or "").split()
    is_method = name.startswith("ndarray.")

    def call(*args, **kwargs):
        if not set(kwargs) <= set(names) or (parameters is not None and len(args) > len(names) + is_method):
            raise TypeError(f"the stand-in's {name} takes only {names}")
        cuda.asked("launches", launches), cuda.asked("waits", waits)
        with np.errstate(all="ignore"):
            result = function(*_to_host(args), **{key: _to_host(value) for key, value in kwargs.items()})
        return array_from(result, [*args, *kwargs.values()])

    call.__code__ = call.__code__.replace(co_name=name.rpartition(".")[2])
    return call


def ufunc(name, function):
    def in_rows(*args, **kwargs):  # whatever the layout of the inputs
        return function(*args, **kwargs, order="C")

    return lifted(name, in_rows, None) if name != "multiply" else lifted(name, in_rows, "in1 in2 out")


class ndarray:
    __array_ufunc__ = None
    __module__ = "cupy"

    def __init__(self, shape, dtype, memptr, strides):
        layout = {"shape": shape, "strides": strides, "typestr": np.dtype(dtype).str, "data": (memptr.ptr, False)}
        self._show(ndarray.over(memptr, layout)._host, None)

    def _show(self, host, base):
        self._host, self.base = host, base
        self.shape, self.strides, self.ndim, self.size = host.shape, host.strides, host.ndim, host.size
        self.dtype, self.itemsize, self.nbytes = host.dtype, host.itemsize, host.nbytes
        self.flags = types.SimpleNamespace(c_contiguous=host.flags.c_contiguous, f_contiguous=host.flags.f_contiguous)
        self.data = cuda.MemoryPointer(host, host.__array_interface__["data"][0])
        return self

    @staticmethod
    def over(owner, layout):
        interface = {key: layout[key] for key in ("shape", "strides", "typestr", "data")} | {"version": 3}
        return object.__new__(ndarray)._show(
            np.asarray(types.SimpleNamespace(__array_interface__=interface, owner=owner)), None
        )

    @staticmethod
    def wrapped(host, key):
        parts = [np.array(part) if isinstance(part, list) else part for part in key]
        widths = [
            getattr(part, "ndim", 1)
            if getattr(part, "dtype", 0) == np.bool_
            else int(part is not None and part is not ...)
            for part in parts
        ]
        axis = 0
        for i, (part, width) in enumerate(zip(parts, widths, strict=True)):
            if isinstance(part, np.ndarray) and part.dtype.kind == "i" and axis < host.ndim and host.shape[axis]:
                parts[i] = part % host.shape[axis]
            elif isinstance(part, np.ndarray) and not part.size and part.dtype.kind == "f":
                parts[i] = part.astype(int)
            axis += host.ndim - sum(widths) if part is ... else width
        return tuple(parts)

    def _key(self, key):
        parts = key if type(key) is tuple else (key,)
        arrays = [part for part in parts if isinstance(part, ndarray | np.ndarray | list)]
        cuda.asked("launches", bool(arrays))
        cuda.asked("uploads", sum(not isinstance(part, ndarray) for part in arrays))
        cuda.asked("waits", any(getattr(part, "dtype", 0) == np.bool_ for part in arrays))
        parts = self.wrapped(self._host, [getattr(part, "_host", part) for part in parts])
        return parts if arrays or any(part is ... for part in parts) else (*parts, ...)  # one element is a view too

    def __getitem__(self, key):
        return array_from(self._host[self._key(key)], [self])

    def __setitem__(self, key, value):
        cuda.asked("launches")
        key, value = self._key(key), _to_host(value)
        if isinstance(value, np.ndarray) and np.may_share_memory(self._host, value):
            target = self._host[key]
            is_copied_whole = (target.shape, target.strides) == (value.shape, value.strides) and target.flags.forc
            assert not (
                is_copied_whole and np.shares_memory(target, value) and target.ctypes.data != value.ctypes.data
            ), "an overlapping memcpy"
        with np.errstate(all="ignore"):
            self._host[key] = value

    def __array__(self, *args, **kwargs):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Please use `.get()`.")

    def __len__(self):
        return len(self._host)

    def get(self, stream=None, order="C"):
        cuda.asked("downloads"), cuda.asked("waits")
        return self._host.copy(order)

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        return self

    def __dlpack_device__(self):
        return 2, 0

    @property
    def __cuda_array_interface__(self):
        return self._host.__array_interface__

    T = property(lambda self: self.transpose())


def _diagonal(host, offset, axis1, axis2):
    view = host.diagonal(offset, axis1, axis2)
    view.flags.writeable = host.flags.writeable
    return view


def _reshape(host, *shape):
    shaped = host.reshape(*shape)
    cuda.asked("launches", host.size and _root(shaped) is not _root(host))
    return shaped


_METHODS = {
    **dict.fromkeys(("all", "any", "max", "min"), "axis out keepdims"),
    **dict.fromkeys(("argmax", "argmin"), "axis out dtype keepdims"),
    "sum": "axis dtype out keepdims", "cumsum": "axis dtype", "astype": "dtype order casting subok copy",
    "copy": "order", "fill": "value", "ravel": "order",
}  # fmt: skip
for _name, _parameters in _METHODS.items():
    setattr(ndarray, _name, lifted(f"ndarray.{_name}", getattr(np.ndarray, _name), _parameters))
for _name, _function, _parameters in (
    ("reshape", _reshape, None), ("transpose", np.ndarray.transpose, None), ("view", np.ndarray.view, "dtype"),
    ("swapaxes", np.ndarray.swapaxes, "axis1 axis2"), ("diagonal", _diagonal, "offset axis1 axis2"),
):  # fmt: skip
    setattr(ndarray, _name, lifted(f"ndarray.{_name}", _function, _parameters, launches=0))
for _name in ("__bool__", "__int__", "__float__", "__format__"):
    setattr(ndarray, _name, lifted(f"ndarray.{_name}", getattr(np.ndarray, _name), None, launches=0, waits=True))

_OPERATORS = {"add": "add", "sub": "subtract", "mul": "multiply", "truediv": "divide", "pow": "power"}
_OPERATORS |= {name: f"bitwise_{name}" for name in ("and", "or", "xor")}
_OTHERS = {"neg": "negative", "invert": "invert", "eq": "equal", "ne": "not_equal", "lt": "less", "le": "less_equal"}
for _name, _function in (_OPERATORS | _OTHERS | {"gt": "greater", "ge": "greater_equal"}).items():
    setattr(ndarray, f"__{_name}__", ufunc(f"ndarray.__{_name}__", getattr(np, _function)))
for _name, _function in _OPERATORS.items():
    for _form, _call in (
        ("r", lambda a, b, f=getattr(np, _function), **options: f(b, a, **options)),  # noqa: B008
        ("i", lambda a, b, f=getattr(np, _function), **options: f(a, b, out=a)),  # noqa: B008
    ):
        setattr(ndarray, f"__{_form}{_name}__", ufunc(f"ndarray.__{_form}{_name}__", _call))

SURFACE |= {"ndarray": ["shape", "dtype", "memptr", "strides"], "ndarray.get": ["stream", "order"]}
SURFACE |= {"ndarray.__dlpack__": ["stream", "max_version", "dl_device", "copy"]}
_ATTRIBUTES = (
    "base data dtype flags itemsize nbytes ndim shape size strides T __dlpack_device__ __cuda_array_interface__"
)
SURFACE |= {f"ndarray.{name}": [] for name in _ATTRIBUTES.split()}
