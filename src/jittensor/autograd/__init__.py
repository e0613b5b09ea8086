"""Automatic differentiation: a tape of the operators that ran, walked backwards."""

from jittensor.autograd import graph as graph
from jittensor.autograd import recorder as _recorder  # noqa: F401
from jittensor.autograd import tensor_methods as _tensor_methods  # noqa: F401
from jittensor.autograd.anomaly import detect_anomaly, set_detect_anomaly
from jittensor.autograd.engine import backward, grad
from jittensor.autograd.function import Function
from jittensor.autograd.grad_mode import enable_grad, inference_mode, no_grad, set_grad_enabled

__all__ = [
    "Function", "backward", "detect_anomaly", "enable_grad", "grad", "inference_mode", "no_grad", "set_detect_anomaly",
    "set_grad_enabled",
]  # fmt: skip
