"""Each kind of slip is planted in each built-in rule in turn, and gradcheck must blame that operation and no other."""

import inspect
import warnings
from collections import defaultdict
from contextlib import contextmanager

import numpy as np

import minigrad
from minigrad.autograd import GradcheckError, gradcheck, gradgradcheck
from minigrad.core.observer import Observer
from minigrad.ops import OPERATIONS
from tests.oracle import run
from tests.table import TABLE
from tests.test_table import derivatives, inputs_of, tensors_in

ROWS_FOR_A_RULE = 3


def first_row_only(xp, d):
    return xp.assign(d, 0, slice(1, None)) if d.ndim else d


SLIPS = {
    "wrong sign": lambda rule, xp, g: -rule(g),
    "constant factor": lambda rule, xp, g: rule(g) * 0.5,
    "missing transpose": lambda rule, xp, g: xp.swapaxes(d, -1, -2) if (d := rule(g)).ndim > 1 else d,
    "upstream ignored": lambda rule, xp, g: rule(xp.ones_like(g)),
    "broadcast not summed": lambda rule, xp, g: first_row_only(xp, rule(g)),  # the walk's sum then has one term
}


@contextmanager
def planted(op, name, slip):
    right = op.gradients[name]
    reads = ", ".join(
        str(each.replace(annotation=each.empty)) for each in list(inspect.signature(right).parameters.values())[2:]
    )
    scope = {"__name__": __name__, "slip": slip, "right": right}
    op.gradient(name)(eval(f"lambda xp, g, {reads}: slip(lambda g: right(xp, g, {reads}), xp, g)", scope))
    try:
        yield
    finally:
        op.gradient(name)(right)


def function_of(row):
    """The row between other operations, so that there are correct rules to blame by mistake."""
    inputs = inputs_of(minigrad, row)

    def function(*tensors):
        named = {name: x + 0 if x.requires_grad else x for name, x in zip(inputs, tensors, strict=True)}
        return tuple((y * 0.3).sin() for y in tensors_in(run(minigrad, row.code, **named)) if y.requires_grad)

    return function, tuple(inputs.values())


def gradients(row, order):
    function, inputs = function_of(row)
    found, xs = function(*inputs), [x for x in inputs if x.requires_grad]
    for step in range(1, order + 1):
        found, upstream = derivatives(minigrad, found, xs, step, step < order)
        xs = xs + upstream
    return np.concatenate([each.numpy(force=True).ravel() for each in found])


class RulesUsed(Observer, set):
    def propagated(self, node, g, shares):
        if node.derivative:
            self.update(
                (node.derivative.op, node.derivative.op.parameter_at(rule.position)) for rule in node.derivative.rules
            )


def rows_by_rule():
    """The shortest rows that use each rule. Some rules serve second derivatives alone."""
    found = defaultdict(list)
    rows = [
        row for row in TABLE if row.smooth and "detach" not in row.code and all(a.size for a in row.arrays().values())
    ]
    for order in (1, 2):
        known = set(found)
        for row in sorted(
            rows, key=lambda row: (-min(2, max((a.ndim for a in row.arrays().values()), default=0)), len(row.code))
        ):
            function, inputs = function_of(row)
            if function(*inputs):
                with RulesUsed() as used:
                    gradients(row, order)
                for rule in used - known:
                    found[rule].append((row, order))
    return found


def test_gradcheck_blames_the_rule_that_slipped():
    cases, blamed, missed = 0, 0, []
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        rules = rows_by_rule()
        built_in = {(op, name) for op in OPERATIONS.values() for name in op.gradients if op.name != "transfer"}
        assert built_in == set(rules)
        for (op, name), rows in rules.items():
            for row, order in rows[:ROWS_FOR_A_RULE]:
                right = gradients(row, order)
                for kind, slip in SLIPS.items():
                    with planted(op, name, slip):
                        try:
                            changes = not np.allclose(gradients(row, order), right, 1e-9, 1e-12, equal_nan=True)
                        except (RuntimeError, ValueError, IndexError):
                            changes = True
                        try:
                            (gradcheck, gradgradcheck)[order - 1](*function_of(row))
                            culprits = []
                        except (GradcheckError, RuntimeError, ValueError, IndexError) as error:
                            culprits = getattr(error, "culprits", [])
                    assert set(culprits) <= {op.name}, f"{kind} in {op.name}, on {row}: {culprits} were blamed"
                    cases, blamed = cases + changes, blamed + (changes and culprits == [op.name])
                    missed += [f"{kind} in {op.name}, on {row}"] * (changes and not culprits)
    print(f"{len(rules)} rules, {cases} slips that change the gradient, {blamed} blamed", *missed, sep="\n")
    assert cases > 1000 and blamed >= 0.95 * cases
