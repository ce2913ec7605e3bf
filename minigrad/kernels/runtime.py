"""From LLVM IR to a built-in function of this interpreter, and the facts about CPython and NumPy that the IR uses."""

import ctypes
import os
import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

ENTRY = "kernel"

# Byte offsets into CPython's and NumPy's public structs. `is_available` checks each of them.
_HEAD = object.__basicsize__
OBJECT_TYPE, FLOAT_VALUE = _HEAD - 8, _HEAD
ARRAY_DATA, ARRAY_NDIM, ARRAY_SHAPE, ARRAY_STRIDES, _, ARRAY_DTYPE, ARRAY_FLAGS = range(_HEAD, _HEAD + 56, 8)
_NUMPY_API = {"PyArray_NewFromDescr": 94, "PyArray_SetBaseObject": 282}  # places in a table that NumPy 2 keeps fixed
_FASTCALL = 0x80


class _MethodDef(ctypes.Structure):
    _fields_ = [("name", ctypes.c_char_p), ("code", ctypes.c_void_p), ("flags", ctypes.c_int), ("doc", ctypes.c_char_p)]


def _word(address: int) -> int:
    return ctypes.c_int64.from_address(address).value


def _layout_is_as_assumed() -> bool:
    array, number = np.zeros((3, 5))[1:, ::2], 1.5
    at = id(array)
    return (
        _word(at + OBJECT_TYPE) == id(np.ndarray)
        and _word(at + ARRAY_DATA) == array.ctypes.data
        and _word(at + ARRAY_DTYPE) == id(array.dtype)
        and ctypes.c_int.from_address(at + ARRAY_NDIM).value == 2
        and ctypes.c_int.from_address(at + ARRAY_FLAGS).value == array.flags.num
        and (_word(_word(at + ARRAY_SHAPE) + 8), _word(_word(at + ARRAY_STRIDES) + 8)) == (3, 16)
        and ctypes.c_double.from_address(id(number) + FLOAT_VALUE).value == number
    )


@cache
def _llvm() -> Any:
    """llvmlite's binding, or None where native code cannot run. It is loaded only once a kernel is worth it."""
    is_known = sys.implementation.name == "cpython" and sys.maxsize > 1 << 32 and np.__version__.startswith("2.")
    if os.environ.get("MINIGRAD_NATIVE") == "0" or not is_known or not _layout_is_as_assumed():
        return None
    try:
        llvm = import_module("llvmlite.binding")
        llvm.check_jit_execution()
    except (ImportError, OSError):
        return None
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm


def is_available() -> bool:
    return _llvm() is not None


@cache
def host() -> tuple[str, str]:
    """The CPU to compile for, and its features."""
    return _llvm().get_host_cpu_name(), _llvm().get_host_cpu_features().flatten()


def _python_function(name: str, returns: Any, *parameters: Any) -> Any:
    return ctypes.PYFUNCTYPE(returns, *parameters)((name, ctypes.pythonapi))


@cache
def address_of(name: str) -> int:
    """Where a function of CPython's or NumPy's C API is."""
    if name not in _NUMPY_API:
        return ctypes.cast(_python_function(name, None), ctypes.c_void_p).value or 0
    open_capsule = _python_function("PyCapsule_GetPointer", ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return _word(open_capsule(import_module("numpy._core._multiarray_umath")._ARRAY_API, None) + 8 * _NUMPY_API[name])


def load(ir: str, kept: list[Any]) -> Callable[..., Any]:
    """Compile the IR. The function that is returned keeps its machine code and the `kept` objects alive."""
    llvm, (cpu, features) = _llvm(), host()
    # The loops are written as they should run, so LLVM's optimiser would only double the time to compile.
    machine = llvm.Target.from_default_triple().create_target_machine(cpu, features, opt=0, jit=True)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(ir), machine)
    engine.finalize_object()
    definition = _MethodDef(ENTRY.encode(), engine.get_function_address(ENTRY), _FASTCALL, None)
    new = _python_function("PyCFunction_NewEx", ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)
    return new(ctypes.addressof(definition), (definition, engine, kept), None)
