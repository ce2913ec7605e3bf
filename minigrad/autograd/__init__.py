"""Gradients as functions: `grad`, your own `Function`, Jacobians and Hessians, and `gradcheck`."""

from minigrad.autograd import function, functional
from minigrad.autograd.anomaly import detect_anomaly, is_anomaly_enabled, set_detect_anomaly
from minigrad.autograd.function import Function
from minigrad.autograd.gradcheck import GradcheckError, GradcheckWarning, gradcheck, gradgradcheck
from minigrad.autograd.gradients import Variable, backward, grad
from minigrad.core.grad_mode import enable_grad, inference_mode, no_grad, set_grad_enabled
from minigrad.missing import module_getattr

__all__ = [
    "Function", "GradcheckError", "GradcheckWarning", "Variable", "backward", "detect_anomaly", "enable_grad",
    "function", "functional", "grad", "gradcheck", "gradgradcheck", "inference_mode", "is_anomaly_enabled", "no_grad",
    "set_detect_anomaly", "set_grad_enabled",
]  # fmt: skip
__getattr__ = module_getattr(__name__)
