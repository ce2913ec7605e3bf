"""A stand-in for CuPy on NumPy, so that the "cuda" path runs where there is no GPU.

Like CuPy, its arrays are not NumPy's: they refuse to be converted in silence or mixed with host arrays, reductions
give 0-d arrays, and index arrays that are out of range wrap around.
"""

import math
import types

import numpy as np


def _to_host(value, allow_host=False):
    if isinstance(value, ndarray):
        return value._host
    if isinstance(value, np.ndarray) and not allow_host:
        raise TypeError("Unsupported type <class 'numpy.ndarray'>")
    return type(value)(_to_host(each, allow_host) for each in value) if type(value) in (tuple, list) else value


def _to_device(value, sources=()):
    if isinstance(value, np.ndarray | np.generic):
        owners = (each if each.base is None else each.base for each in sources if isinstance(each, ndarray))
        shared = (
            each
            for each in owners
            if value is each._host
            or value.base is each._host
            or (value.base is not None and value.base is each._host.base)
        )
        return ndarray(np.asarray(value), next(shared, None))
    return tuple(map(_to_device, value)) if type(value) is tuple else value


def _lifted(function):
    def call(*args, **kwargs):
        with np.errstate(all="ignore"):
            return _to_device(function(*_to_host(args), **kwargs), args)

    return call


class ndarray:
    __array_ufunc__ = None

    def __init__(self, host, base=None):
        self._host, self.base = host, base
        self.shape, self.strides, self.ndim, self.size = host.shape, host.strides, host.ndim, host.size
        self.dtype, self.itemsize = host.dtype, host.itemsize
        self.flags = types.SimpleNamespace(c_contiguous=host.flags.c_contiguous)
        self.data = types.SimpleNamespace(ptr=host.ctypes.data)

    def __array__(self, *args, **kwargs):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Please use `.get()`.")

    def get(self):
        return self._host.copy()

    def diagonal(self, *args):
        view = self._host.diagonal(*args)
        view.flags.writeable = self._host.flags.writeable
        return _to_device(view, [self])

    def __getitem__(self, key):
        key = _to_host(key if type(key) is tuple else (key,), allow_host=True)
        if isinstance(key[0], np.ndarray) and key[0].dtype.kind == "i" and len(self):
            key = (key[0] % len(self), *key[1:])
        return _to_device(self._host[key], [self])

    def __setitem__(self, key, value):
        self._host[_to_host(key, allow_host=True)] = _to_host(value)

    T = property(lambda self: self.transpose())


_METHODS = (
    "all any argmax argmin astype copy cumsum fill item max min ravel repeat reshape sum swapaxes tolist transpose view"
)
for _name in _METHODS.split():
    setattr(ndarray, _name, _lifted(getattr(np.ndarray, _name)))
for _name in ["bool", "int", "float", "len", "format", "neg", "invert", "eq", "ne", "lt", "le", "gt", "ge"]:
    setattr(ndarray, f"__{_name}__", _lifted(getattr(np.ndarray, f"__{_name}__")))
for _name in ["add", "sub", "mul", "truediv", "pow", "and", "or", "xor"]:
    for _form in ("", "r", "i"):
        setattr(ndarray, f"__{_form}{_name}__", _lifted(getattr(np.ndarray, f"__{_form}{_name}__")))


class Module(types.ModuleType):
    """`cupy` itself."""

    def __init__(self):
        super().__init__("cupy")
        self.ndarray = ndarray
        self.asarray = lambda array: ndarray(np.array(array))
        self.linalg = types.SimpleNamespace(solve=_lifted(np.linalg.solve))
        self.add = types.SimpleNamespace(at=_lifted(np.add.at))
        self.cuda = types.SimpleNamespace(runtime=types.SimpleNamespace(getDeviceCount=lambda: 1))

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        return _lifted(getattr(np, name))


special = types.SimpleNamespace(erf=_lifted(lambda x: np.vectorize(math.erf, otypes=[x.dtype])(x)))
