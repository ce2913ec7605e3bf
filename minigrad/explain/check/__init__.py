"""`minigrad check`: observers that each look for a family of training mistakes."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from minigrad.explain.check.evaluation import TrainingMode
from minigrad.explain.check.findings import Findings
from minigrad.explain.check.losses import Broadcast, WrongInput
from minigrad.explain.check.numbers import FailedPass, NotFinite, Unresponsive
from minigrad.explain.check.parameters import Parameters

DETECTORS = (FailedPass, WrongInput, Broadcast, TrainingMode, Parameters, NotFinite, Unresponsive)


@contextmanager
def checking() -> Iterator[Findings]:
    """Look for mistakes in the block. Some can be told only at its end, so read the findings afterwards."""
    findings = Findings()
    with ExitStack() as stack:
        for detector in DETECTORS:
            stack.enter_context(detector(findings))
        yield findings
