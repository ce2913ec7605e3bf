"""`gradcheck` and `gradgradcheck`: PyTorch's arguments, and the order in which the evidence is weighed."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np

from minigrad.autograd.function import CallNode, OutputGradients
from minigrad.autograd.gradcheck import blame, report
from minigrad.autograd.gradcheck.comparison import Comparison, Mismatch, Tolerance
from minigrad.autograd.gradcheck.probe import BackwardFailed, Probe, flat, float_outputs, noise, outputs_in, shaped
from minigrad.autograd.gradcheck.report import GradcheckError, GradcheckWarning
from minigrad.autograd.gradcheck.widening import in_float64, is_module, reachable, repeatable
from minigrad.autograd.gradients import grad
from minigrad.autograd.sites import Site, here, name_of, user_frame
from minigrad.autograd.tape import Tape, behind
from minigrad.core.backward import ancestry
from minigrad.core.functions.random import default_generator
from minigrad.core.grad_mode import inference_mode, mode
from minigrad.core.observer import unobserved
from minigrad.core.tensor import Tensor, as_tuple
from minigrad.core.variable import node_of, wrap
from minigrad.ops import Operation

# Unless `fast_mode` says which, a Jacobian is computed whole up to this many rows plus columns.
THOROUGH_SIZE = 6000
LARGEST_JACOBIAN = 50_000_000


def gradcheck(
    func: Callable[..., Any],
    inputs: Any,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
    nondet_tol: float = 0.0,
    check_undefined_grad: bool = True,
    check_grad_dtypes: bool = False,
    check_batched_grad: bool = False,
    check_batched_forward_grad: bool = False,
    check_forward_ad: bool = False,
    check_backward_ad: bool = True,
    fast_mode: bool | None = None,
    masked: bool | None = None,
    loss: Callable[..., Any] | None = None,
    target: Any = None,
) -> bool:
    """Whether backward matches finite differences for `func(*inputs)`. If not, the error says which rule is wrong.

    If `func` is a module, its parameters are checked too. With `loss`, what is checked is `loss(output, target)`, or
    `loss(output)`. The work is done in float64, on copies, with the same dropout masks at every call.

    >>> gradcheck(minigrad.tanh, minigrad.randn(3, requires_grad=True))
    True
    >>> model, labels = minigrad.nn.Linear(4, 3), minigrad.tensor([0, 2])
    >>> gradcheck(model, minigrad.randn(2, 4), loss=minigrad.nn.CrossEntropyLoss(), target=labels)
    True
    """
    # `check_grad_dtypes` cannot fail, since the walk gives each gradient its input's dtype.
    _refuse(
        check_batched_grad=(check_batched_grad, False),
        check_batched_forward_grad=(check_batched_forward_grad, False),
        check_forward_ad=(check_forward_ad, False),
        check_backward_ad=(check_backward_ad, True),
        masked=(masked, False),
    )
    if not eps > 0 or min(atol, rtol, nondet_tol) < 0:
        raise ValueError(f"gradcheck: eps must be above 0 and no tolerance below it; got {eps=}, {atol=}, {rtol=}")
    if loss is None and target is not None:
        raise ValueError("gradcheck: a target needs a loss to compare the output with it")
    inputs = as_tuple(inputs)

    def function() -> Any:
        output = func(*inputs)
        output = output if loss is None else loss(output) if target is None else loss(output, target)
        for each in () if isinstance(output, Tensor) else outputs_in(output):
            if not isinstance(each, Tensor) and (each is not None or output is None):
                raise TypeError(
                    f"gradcheck: the function must return tensors, not {type(each).__name__}. For NumPy code, use "
                    "testing.check_gradient."
                )
        return output

    given = {x: f"input {i}" for i, x in reversed(list(enumerate(inputs))) if isinstance(x, Tensor) and x.requires_grad}
    names = dict(reversed(given.items()))
    if is_module(func):
        names |= {x: f"parameter {name}" for name, x in func.named_parameters() if x.requires_grad}  # type: ignore[attr-defined]
    if not names:
        raise ValueError("gradcheck expects at least one input tensor to require gradient, but none does")
    needs_copies = is_module(func) or any(
        x._array.itemsize < 8 or 0 in x._array.strides or _is_frozen(x) or x._base is not None or x.grad_fn
        for x in names
    )
    try:
        with (
            unobserved(),
            inference_mode(False),
            np.errstate(all="ignore"),
            default_generator.rewound(),
            in_float64(*reachable(func, inputs, loss, target)) if needs_copies else nullcontext(),
        ):
            probe = Probe(repeatable(function), list(names))
            thorough = _thorough(probe, [x in given for x in names], fast_mode)
            doubt = _check(probe, list(names.values()), thorough, Tolerance(eps, atol, rtol), nondet_tol)
            if check_undefined_grad:
                _check_undefined(probe)
    except GradcheckError:
        if raise_exception:
            raise
        return False
    if doubt:
        frame = user_frame()
        warnings.warn_explicit(doubt, GradcheckWarning, frame.f_code.co_filename, frame.f_lineno)
    return True


def _is_frozen(x: Tensor) -> bool:
    return not getattr(x._array.flags, "writeable", True)


def _refuse(**options: tuple[Any, bool]) -> None:
    for name, (value, supported) in options.items():
        if bool(value) != supported:
            raise NotImplementedError(
                f"gradcheck: minigrad does not implement {name}={value}; it has no forward mode, vmap or sparse tensors"
            )


def _thorough(probe: Probe, is_given: list[bool], fast_mode: bool | None) -> list[bool]:
    """Which inputs are checked element by element."""
    chosen = is_given if fast_mode is None else [not fast_mode] * len(is_given)
    size = sum(x._array.size for x, whole in zip(probe.xs, chosen, strict=True) if whole)
    if fast_mode is None and size + len(probe.y) > THOROUGH_SIZE:
        return [False] * len(chosen)
    if size * len(probe.y) > LARGEST_JACOBIAN:
        raise ValueError(
            f"gradcheck: the Jacobian has {len(probe.y):,} × {size:,} entries, and the limit is {LARGEST_JACOBIAN:,}. "
            "Pass fast_mode=True, or smaller inputs."
        )
    return chosen


class _Replay(Tape):
    """The function's steps, and the places where a value that needs a gradient leaves the graph."""

    def __init__(self, probe: Probe) -> None:
        super().__init__()
        self.cuts: dict[tuple[str, Site], None] = {}
        with self:
            self.ys = [y for y in float_outputs(probe.function()) if node_of(y)]
        self.steps = behind(map(self.step_for, self.ys))

    def taken_out(self, how: str, tensor: Tensor, result: Tensor | None) -> None:
        if tensor._node and mode.enabled and how != "printing":
            self.cuts[how, here()] = None

    def computed(self, op: Operation, args: Sequence[Any], result: Tensor) -> None:
        if not mode.enabled and result.is_floating_point() and any(getattr(arg, "_node", None) for arg in args):
            self.cuts["no_grad", here()] = None

    def called(self, node: CallNode, args: Sequence[Any], results: Sequence[Any]) -> None:
        super().called(node, args, results)
        code = getattr(node.function.forward, "__code__", None)  # it always runs under no_grad
        self.cuts = {cut: None for cut in self.cuts if cut[1].code is not code}


def _check(probe: Probe, names: list[str], thorough: list[bool], tolerance: Tolerance, nondet_tol: float) -> str | None:
    """Raise if the gradients are wrong. If they are right but did not seem so at first, say why."""
    has_inputs = any(x._array.size for x in probe.xs)
    if has_inputs and not probe.is_finite and (np.isnan(probe.y).any() or not probe.finite.any()):
        steps = [step for step in _Replay(probe).steps if step.value is not None and step.site]
        first = next((step for step in steps if np.isnan(flat(wrap(step.value))).any()), None)
        where = f", first from {first.title} at {first.site.quoted()}" if first and first.site else ""
        raise GradcheckError(f"gradcheck: the function's output is NaN or infinite at these inputs{where}")
    try:
        comparison = Comparison(probe, thorough, tolerance)
        for seed, pulled in zip(comparison.seeds[:1], comparison.pulled, strict=False):
            again = probe.backward(seed)
            pairs = zip(pulled, again, strict=True)
            if any((a != b).any() and (np.abs(a - b) > nondet_tol).any() for a, b in pairs):
                raise GradcheckError(
                    "Backward is not reentrant: run twice on the same graph, it gave gradients that differ by more "
                    f"than nondet_tol={nondet_tol}. A backward must not edit saved values or draw random numbers."
                )
    except BackwardFailed as failure:
        found = [each for each in blame.suspects(_Replay(probe).steps) if each.verdict == blame.RAISES]
        if not found:
            raise failure.__cause__ from None  # type: ignore[misc]
        raise GradcheckError(report.accusation(found[0]), [found[0].step.title]) from failure.__cause__
    if not comparison.run():
        return _weigh(comparison, names)
    if comparison.is_doubtful:
        wrong = [each for each in blame.suspects(_Replay(probe).steps) if each.verdict == blame.WRONG]
        if culprits := [each for each in wrong if each.error > tolerance.rtol]:
            comparison.wrong = comparison.doubtful
            raise _mismatch(comparison.worst(), probe, names, culprits, [])
    return None


def _mismatch(
    mismatch: Mismatch, probe: Probe, names: list[str], culprits: list[blame.Suspect], otherwise: list[str]
) -> GradcheckError:
    lines = [report.mismatch_line(mismatch, probe, names), *(list(map(report.accusation, culprits)) or otherwise)]
    return GradcheckError("\n".join(lines), list(dict.fromkeys(each.step.title for each in culprits)))


def _weigh(comparison: Comparison, names: list[str]) -> str:
    probe = comparison.probe
    if not np.array_equal(probe.values(), probe.y):
        raise GradcheckError(
            "gradcheck: the function gives another result each time it is called, so it has no finite differences. "
            "Draw random numbers outside it, or from torch's default generator, which gradcheck holds fixed."
        )
    replay = _Replay(probe)
    found = list(blame.suspects(replay.steps))
    wrong = [each for each in found if each.verdict == blame.WRONG]
    culprits, mismatch = [each for each in wrong if each.error > comparison.tolerance.rtol], None
    is_finite = bool(np.isfinite(comparison.analytical).all())
    if not culprits and is_finite:
        reasons, mismatch = comparison.excuse()
        if mismatch is None:
            return report.excuse(reasons, found)
    culprits = culprits or sorted(wrong, key=lambda each: each.error)[-1:]
    otherwise = [report.no_rule_is_wrong(found, list(replay.cuts), is_finite)]
    raise _mismatch(mismatch or comparison.worst(), probe, names, culprits, otherwise)


def _check_undefined(probe: Probe) -> None:
    """A Function that has asked for None in place of a missing upstream gradient must cope with it."""
    for node in ancestry([y._node for y in probe.ys if y._node], min(x._node.time for x in probe.xs if x._node)):
        if isinstance(node, CallNode) and not node.ctx._materialize:
            advice = f"Expected the backward of {name_of(node)} to take None for an upstream gradient, and give zeros"
            try:
                shares = node.backward(OutputGradients(), None, None)
            except Exception as error:
                raise GradcheckError(f"{advice}, but it raised: {error}", [name_of(node)]) from error
            if any(share.any() for _, share in shares):
                raise GradcheckError(f"{advice} or None, but it gave something else", [name_of(node)])


def gradgradcheck(
    func: Callable[..., Any],
    inputs: Any,
    grad_outputs: Any = None,
    *,
    gen_non_contig_grad_outputs: bool = False,
    check_fwd_over_rev: bool = False,
    check_rev_over_rev: bool = True,
    **options: Any,
) -> bool:
    """`gradcheck` for second derivatives, with the same options: it checks the backward pass of `func` as a function.

    >>> gradgradcheck(minigrad.tanh, minigrad.randn(3, requires_grad=True))
    True
    """
    _refuse(check_fwd_over_rev=(check_fwd_over_rev, False), check_rev_over_rev=(check_rev_over_rev, True))
    if "loss" in options:
        raise TypeError("gradgradcheck takes no 'loss': apply it inside the function")
    inputs = as_tuple(inputs)
    with in_float64(*reachable(func, inputs, grad_outputs)) if is_module(func) else nullcontext():
        return _gradgradcheck(func, inputs, grad_outputs, gen_non_contig_grad_outputs, options)


def _gradgradcheck(
    func: Callable[..., Any], inputs: tuple[Any, ...], grad_outputs: Any, scatters: bool, options: dict[str, Any]
) -> bool:
    if grad_outputs is None:
        with unobserved(), inference_mode(False), default_generator.rewound():
            ys = [y for y in float_outputs(func(*inputs)) if y.requires_grad]
        grad_outputs = [wrap(shaped(noise(20 + i, y.numel()), y._array)) for i, y in enumerate(ys)]
        if scatters:
            grad_outputs = [each.unsqueeze(-1).repeat_interleave(2, -1)[..., 0] for each in grad_outputs]
        grad_outputs = [each.requires_grad_() for each in grad_outputs]

    def backward(*args: Any) -> tuple[Tensor, ...]:
        own, upstream = args[: len(inputs)], args[len(inputs) :]
        ys = [y for y in float_outputs(func(*own)) if y.requires_grad]
        xs = [x for x in own if isinstance(x, Tensor) and x.requires_grad]
        return grad(ys, xs, upstream, create_graph=True, materialize_grads=True)

    try:
        return gradcheck(backward, (*inputs, *as_tuple(grad_outputs)), **options)
    except GradcheckError as error:
        error.args = (str(error).replace(report.NO_CLUE, report.NO_CLUE_TO_SECOND),)
        raise
