"""One operation, forward and backward, on either engine; and the worker that times it."""

import io
import math
import time
from functools import cache
from importlib import import_module

import numpy as np

from benchmarks import timing


@cache
def numbers(kind):
    """Drawing a million numbers takes longer than most operations on them."""
    rng = np.random.default_rng(0)
    return rng.standard_normal(1 << 22) if kind == "normal" else rng.random(1 << 22)


def array_of(kind, shape, low, high, dtype, layout, start):
    pool, count = numbers("normal" if kind == "normal" else "uniform")[start:], math.prod(shape)
    values = (pool[:count] if count <= len(pool) else np.resize(pool, count)).reshape(shape)
    if kind != "normal":
        values = values < 0.5 if kind == "bool" else low + (high - low) * values
    array = np.array(
        values, {"bool": bool, "int": "int64"}.get(kind, dtype), order="F" if layout == "transposed" else "C"
    )
    return array.repeat(2, -1)[..., ::2] if layout == "strided" and array.ndim else array


def function_of(code, scope):
    *statements, last = code.replace("; ", "\n").split("\n")
    exec("def forward():\n" + "".join(f"    {line}\n" for line in [*statements, f"return {last}"]), scope)
    return scope["forward"]


def tensors_in(engine, result):
    return [each for each in (result if isinstance(result, tuple | list) else [result]) if engine.is_tensor(each)]


def forward_of(engine, case, dtype="float32", layout="contiguous"):
    """The function for the forward pass, and the tensors that get a gradient."""
    engine.manual_seed(0)
    inputs = {
        name: engine.from_numpy(array_of(*spec, dtype, layout, start=1001 * i))
        for i, (name, spec) in enumerate(case["inputs"].items())
    }
    scope = {"torch": engine, "nn": engine.nn, "F": engine.nn.functional, "data": engine.utils.data, "np": np, "io": io}
    scope |= {"__name__": "case", "dtype": getattr(engine, dtype), **case.get("sizes", {}), **inputs}
    exec(case["setup"], scope)
    leaves = [each.requires_grad_() for each in inputs.values() if each.is_floating_point()]
    return function_of(case["code"], scope), leaves + (list(scope["layer"].parameters()) if "layer" in scope else [])


def call_of(engine, case, dtype="float32", layout="contiguous"):
    """A function that runs the case forward, and backward if it has a gradient."""
    forward, leaves = forward_of(engine, case, dtype, layout)
    outputs = tensors_in(engine, forward())
    live = [i for i, y in enumerate(outputs) if y.requires_grad]
    if not live or not leaves or "//" in case["code"] or "floor_divide" in case["code"]:  # PyTorch has no rule for it
        return forward
    upstream = [
        engine.from_numpy(array_of("normal", outputs[i].shape, 0, 0, dtype, "contiguous", 7)).to(outputs[i].dtype)
        for i in live
    ]

    def forward_and_backward():
        for leaf in leaves:
            leaf.grad = None
        outputs = tensors_in(engine, forward())
        engine.autograd.backward([outputs[i] for i in live], upstream)
        return [y.detach() for y in outputs], [leaf.grad for leaf in leaves]  # so that a compiler drops neither pass

    return forward_and_backward


class Operations(timing.Stopwatch):
    def __init__(self, engine):
        self.engine = engine

    def largest_result(self, case):
        call_of(self.engine, case)()
        outputs = tensors_in(self.engine, forward_of(self.engine, case)[0]())
        return max((y.numel() for y in outputs), default=1)

    def prepare(self, case, dtype, layout, compiles, seconds):
        self.take = None
        call = call_of(self.engine, case, dtype, layout)
        call = self.engine.compile(call) if compiles else call

        def take(calls):
            start = time.perf_counter()
            for _ in range(calls):
                call()
            return (time.perf_counter() - start) / calls * 1e6, None

        return self.warm_up(take, seconds, first_calls=5)


if __name__ == "__main__":
    Operations(import_module("torch")).serve()  # `minigrad run` decides what that name means
