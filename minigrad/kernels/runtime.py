"""From LLVM IR to a built-in function of this interpreter, and the facts about CPython and NumPy that the IR uses."""

import ctypes
import os
import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

ENTRY = "kernel"

# Byte offsets into CPython's and NumPy's public structs. `is_available` checks each of them.
_HEAD = object.__basicsize__
OBJECT_TYPE, FLOAT_VALUE = _HEAD - 8, _HEAD
ARRAY_DATA, ARRAY_NDIM, ARRAY_SHAPE, ARRAY_STRIDES, _, ARRAY_DTYPE, ARRAY_FLAGS = range(_HEAD, _HEAD + 56, 8)
ALIGNED, WRITEABLE = 0x100, 0x400  # bits of an array's flags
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
def host() -> tuple[str, str, str]:
    """The system to compile for, its CPU, and that CPU's features."""
    llvm = _llvm()
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


class Machine(NamedTuple):
    is_x86: bool
    vector_bytes: int
    registers: int
    has_masks: bool  # for loads and stores of part of a vector


@cache
def _machine(triple: str, cpu: str, features: str) -> Machine:
    has = set(features.split(","))
    if {"+avx512f", "+avx512bw", "+avx512vl"} <= has:
        return Machine(True, 64, 32, True)
    if triple.startswith("x86"):
        return Machine(True, 32 if "+avx2" in has else 16, 16, False)
    return Machine(False, 16, 32, False)


def machine() -> Machine:
    return _machine(*host())


def python_function(name: str, returns: Any, *parameters: Any) -> Any:
    return ctypes.PYFUNCTYPE(returns, *parameters)((name, ctypes.pythonapi))


@cache
def address_of(name: str) -> int:
    """Where a function of CPython's or NumPy's C API is."""
    if name not in _NUMPY_API:
        return ctypes.cast(python_function(name, None), ctypes.c_void_p).value or 0
    open_capsule = python_function("PyCapsule_GetPointer", ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return _word(open_capsule(import_module("numpy._core._multiarray_umath")._ARRAY_API, None) + 8 * _NUMPY_API[name])


def module_of(functions: list[str]) -> str:
    """The texts of several functions as one, with each declaration once."""
    lines = [line for text in functions for line in text.split("\n")]
    declarations = dict.fromkeys(line for line in lines if line.startswith("declare "))
    return "\n".join([*declarations, *(line for line in lines if line not in declarations)])


def parsed(ir: str, optimise: bool) -> tuple[Any, Any]:
    """The module and its target. The loops are written as they should run, so LLVM's own optimiser is not needed.

    `optimise` asks for variables in registers and for careful choice of instructions, at several times the cost.
    """
    llvm, (triple, cpu, features) = _llvm(), host()
    target = llvm.Target.from_triple(triple).create_target_machine(cpu, features, opt=int(optimise), jit=True)
    module = llvm.parse_assembly(ir)
    if optimise:
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.run(module, llvm.create_pass_builder(target, llvm.create_pipeline_tuning_options()))
    return module, target


def compiled(ir: str, optimise: bool = False) -> Any:
    engine = _llvm().create_mcjit_compiler(*parsed(ir, optimise))
    engine.finalize_object()
    return engine


def definition_of(engine: Any, name: str) -> _MethodDef:
    return _MethodDef(name.encode(), engine.get_function_address(name), _FASTCALL, None)


def builtin(definition: _MethodDef, owner: Any) -> Callable[..., Any]:
    """A Python function for the code, which gets `owner` as its first argument and keeps it alive."""
    new = python_function("PyCFunction_NewEx", ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)
    return new(ctypes.addressof(definition), owner, None)


def load(ir: str, kept: list[Any]) -> Callable[..., Any]:
    """Compile the IR. The function that is returned keeps its machine code and the `kept` objects alive."""
    engine = compiled(ir)
    definition = definition_of(engine, ENTRY)
    return builtin(definition, (definition, engine, kept))
