"""Neural network layers. Each is imported when it is first used, which keeps start-up short."""

import importlib as _importlib
import typing as _typing

from jittensor.nn import modules
from jittensor.nn.parameter import Buffer as Buffer
from jittensor.nn.parameter import Parameter as Parameter
from jittensor.nn.parameter import UninitializedBuffer as UninitializedBuffer
from jittensor.nn.parameter import UninitializedParameter as UninitializedParameter

if _typing.TYPE_CHECKING:
    from jittensor.nn import attention, functional, grad, init, parallel, utils  # noqa: F401
    from jittensor.nn.modules import *  # noqa: F403
    from jittensor.nn.parallel import DataParallel as DataParallel
else:
    _SUBMODULES = ("attention", "common_types", "functional", "grad", "init", "parallel", "utils")
    __all__ = [
        "Buffer",
        "DataParallel",
        "Parameter",
        "UninitializedBuffer",
        "UninitializedParameter",
        "modules",
        *_SUBMODULES,
        *modules.__all__,
    ]

    def __getattr__(name: str) -> _typing.Any:
        if name in _SUBMODULES:
            return _importlib.import_module(f"{__name__}.{name}")
        if name == "DataParallel":
            return __getattr__("parallel").DataParallel
        if name not in modules.__all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = value = getattr(modules, name)
        return value

    def __dir__() -> list[str]:
        return sorted(__all__)
