"""Automatic differentiation: a tape of the operators that ran, walked backwards."""

import importlib as _importlib
import typing as _typing

from jittensor.autograd import graph as graph
from jittensor.autograd import recorder as _recorder  # noqa: F401
from jittensor.autograd import tensor_methods as _tensor_methods  # noqa: F401
from jittensor.autograd.anomaly import detect_anomaly, set_detect_anomaly
from jittensor.autograd.engine import backward, grad
from jittensor.autograd.function import Function
from jittensor.autograd.grad_mode import enable_grad, inference_mode, no_grad, set_grad_enabled

if _typing.TYPE_CHECKING:
    from jittensor.autograd import forward_ad, functional, profiler
    from jittensor.autograd.gradcheck import gradcheck, gradgradcheck
    from jittensor.autograd.variable import Variable

__all__ = [
    "Function", "Variable", "backward", "detect_anomaly", "enable_grad", "forward_ad", "functional", "grad",
    "gradcheck", "gradgradcheck", "inference_mode", "no_grad", "profiler", "set_detect_anomaly", "set_grad_enabled",
]  # fmt: skip
# A training step needs none of these, so each is imported when it is first used.
_LAZY_MODULES = ("forward_ad", "functional", "profiler")
_LAZY_NAMES = {"Variable": "variable", "gradcheck": "gradcheck", "gradgradcheck": "gradcheck"}


def __getattr__(name: str) -> _typing.Any:
    if name in _LAZY_MODULES:
        return _importlib.import_module(f"{__name__}.{name}")
    if name not in _LAZY_NAMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = _importlib.import_module(f"{__name__}.{_LAZY_NAMES[name]}")
    globals().update({each: getattr(module, each) for each, home in _LAZY_NAMES.items() if home == _LAZY_NAMES[name]})
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY_MODULES, *_LAZY_NAMES})
