"""Run the same code on PyTorch and on minigrad, and compare what comes out."""

import warnings

import numpy as np
import pytest
import torch

import minigrad

ENGINES = (torch, minigrad)
# rtol and atol: a few hundred roundings for the wide types, a few for float16.
TOLERANCES = {"float64": (1e-10, 1e-12), "float32": (2e-5, 2e-6), "float16": (4e-3, 4e-3)}


def is_tensor(value):
    return isinstance(value, torch.Tensor | minigrad.Tensor)


def assert_same(ours, theirs, where="result"):
    """Equal structure, shapes and dtypes, and values within the dtype's tolerance."""
    if is_tensor(theirs):
        assert is_tensor(ours), f"{where}: {ours!r} is not a tensor"
        assert (tuple(ours.shape), str(ours.dtype)) == (tuple(theirs.shape), str(theirs.dtype)), where
        got, expected = ours.numpy(force=True), theirs.numpy(force=True)
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(got, expected, *TOLERANCES[expected.dtype.name], err_msg=where)
        else:
            np.testing.assert_array_equal(got, expected, err_msg=where)
    elif isinstance(theirs, dict):
        assert list(ours) == list(theirs), where
        for key in theirs:
            assert_same(ours[key], theirs[key], f"{where}[{key!r}]")
    elif isinstance(theirs, list | tuple):
        assert isinstance(ours, list) == isinstance(theirs, list), where
        assert len(ours) == len(theirs), where
        for i, pair in enumerate(zip(ours, theirs, strict=True)):
            assert_same(*pair, f"{where}[{i}]")
    elif isinstance(theirs, np.ndarray):
        assert_same(torch.tensor(ours), torch.tensor(theirs), where)
    elif isinstance(theirs, float):
        assert ours == pytest.approx(theirs, *TOLERANCES["float32"], nan_ok=True), where
    else:
        assert ours == theirs, where


def names(engine):
    return {"torch": engine, "nn": engine.nn, "F": engine.nn.functional, "data": engine.utils.data, "np": np}


def run(engine, code, **values):
    """Run lines of code, separated by semicolons or newlines, and return the last one's value."""
    *statements, last = code.replace("; ", "\n").split("\n")
    scope = names(engine) | values
    exec("\n".join(statements), scope)
    return eval(last, scope)


def on_both(program, *args):
    """The results of `program(engine, *args)`, or of a string of code, from one seed: minigrad's, then PyTorch's."""
    results = []
    for engine in (minigrad, torch):
        engine.manual_seed(0)
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            results.append(run(engine, program) if isinstance(program, str) else program(engine, *args))
    return results


def check(program, *args):
    assert_same(*on_both(program, *args))
