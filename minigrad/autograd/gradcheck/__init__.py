"""Comparing the backward pass with finite differences, and finding the rule at fault. Start with `checks`."""

from minigrad.autograd.gradcheck.checks import gradcheck, gradgradcheck
from minigrad.autograd.gradcheck.report import GradcheckError, GradcheckWarning

__all__ = ["GradcheckError", "GradcheckWarning", "gradcheck", "gradgradcheck"]
