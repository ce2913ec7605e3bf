"""PyTorch's `assert_close`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from minigrad.backend import dtypes
from minigrad.core.functions.creation import as_tensor
from minigrad.core.tensor import Tensor

TOLERANCES = {dtypes.float16: (1e-3, 1e-5), dtypes.float32: (1.3e-6, 1e-5), dtypes.float64: (1e-7, 1e-7)}  # rtol, atol


def _is_sequence(value: Any) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str)


def _pairs(actual: Any, expected: Any, path: str = "") -> Iterator[tuple[Any, Any, str]]:
    if isinstance(actual, Mapping) and isinstance(expected, Mapping):
        if odd := actual.keys() ^ expected.keys():
            raise AssertionError(f"The keys of the mappings do not match: {sorted(odd, key=str)}{_at(path)}")
        for key in actual:
            yield from _pairs(actual[key], expected[key], f"{path}[{key!r}]")
    elif _is_sequence(actual) and _is_sequence(expected):
        if len(actual) != len(expected):
            raise AssertionError(f"The length of the sequences mismatch: {len(actual)} != {len(expected)}{_at(path)}")
        for i, pair in enumerate(zip(actual, expected, strict=True)):
            yield from _pairs(*pair, f"{path}[{i}]")
    else:
        yield actual, expected, path


def _at(path: str) -> str:
    return f"\n\nThe failure occurred for item {path}" if path else ""


def _kind(value: Any) -> Any:
    for kind in (Tensor, np.ndarray, bool | np.bool_, int | float | np.number, type(None)):
        if isinstance(value, kind):
            return kind
    return None


def _difference(actual: Tensor, expected: Tensor, rtol: float, atol: float, equal_nan: bool) -> str:
    a, b = actual.numpy(force=True), expected.numpy(force=True)
    with np.errstate(all="ignore"):
        x, y = a.astype(np.float64), b.astype(np.float64)
        wrong = ~np.isclose(x, y, rtol, atol, equal_nan) if rtol or atol or a.dtype.kind == "f" else a != b
        if not wrong.any():
            return ""
        absolute, relative = np.where(wrong, np.abs(x - y), -1), np.where(wrong, np.abs((x - y) / y), -1)
    lines = [f"{'Tensor-likes' if a.ndim else 'Scalars'} are not {'close' if rtol or atol else 'equal'}!", ""]
    if a.ndim:
        lines.append(f"Mismatched elements: {wrong.sum()} / {wrong.size} ({wrong.mean():.1%})")
    else:
        lines.append(f"Expected {b.item()} but got {a.item()}.")
    for name, errors, allowed in (("absolute", absolute, atol), ("relative", relative, rtol)):
        index = tuple(map(int, np.unravel_index(errors.argmax(), a.shape)))
        figure = f"{name} difference: {errors[index]}"
        line = f"Greatest {figure} at index {index}" if a.ndim else figure.capitalize()
        lines.append(line + f" (up to {allowed} allowed)" * bool(rtol or atol))
    return "\n".join(lines)


def assert_close(
    actual: Any,
    expected: Any,
    *,
    allow_subclasses: bool = True,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    check_device: bool = True,
    check_dtype: bool = True,
    check_layout: bool = True,
    check_stride: bool = False,
    msg: str | Callable[[str], str] | None = None,
) -> None:
    """Raise AssertionError unless |actual − expected| ≤ atol + rtol · |expected| everywhere.

    It takes tensors, arrays and numbers, also inside lists and dicts. The tolerances default to those of the dtype.
    `check_layout` cannot fail, since every tensor is dense.

    >>> assert_close(minigrad.tensor([0.1]) * 3, minigrad.tensor([0.3]))
    """
    if (rtol is None) != (atol is None):
        raise ValueError("assert_close: Both 'rtol' and 'atol' must be either specified or omitted")
    for a, b, path in _pairs(actual, expected):
        if _kind(a) is None or _kind(a) != _kind(b) or not (allow_subclasses or type(a) is type(b)):
            raise TypeError(f"assert_close: cannot compare a {type(a).__name__} with a {type(b).__name__}{_at(path)}")
        if a is None:
            continue
        is_number = not isinstance(a, Tensor | np.ndarray)
        wanted = {"shape": True, "device": check_device, "dtype": check_dtype, "stride": check_stride}
        if is_number and isinstance(a, np.generic) != isinstance(b, np.generic):  # a Python number has no width
            wanted["dtype"] = check_dtype and np.asarray(a).dtype.kind != np.asarray(b).dtype.kind
        x, y = (as_tensor(np.asarray(each) if is_number else each) for each in (a, b))
        facts = [
            {"shape": each.shape, "device": each.device, "dtype": each.dtype, "stride": each.stride()}
            for each in (x, y)
        ]
        complaints = [
            f"The values for attribute '{name}' do not match: {facts[0][name]} != {facts[1][name]}."
            for name, is_checked in wanted.items()
            if is_checked and facts[0][name] != facts[1][name]
        ]
        if not complaints:
            loosest = [max(pair) for pair in zip(*(TOLERANCES.get(each.dtype, (0, 0)) for each in (x, y)), strict=True)]
            relative, absolute = loosest if rtol is None or atol is None else (rtol, atol)
            complaints = [_difference(x, y, relative, absolute, equal_nan)]
        if complaints[0]:
            text = complaints[0] + _at(path)
            raise AssertionError(text if msg is None else msg(text) if callable(msg) else msg)
