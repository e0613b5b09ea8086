"""The layers, under PyTorch's module names. Each is imported when it is first used."""

import importlib as _importlib
import typing as _typing

if _typing.TYPE_CHECKING:
    from jittensor.nn.modules.activation import *  # noqa: F403
    from jittensor.nn.modules.attention import *  # noqa: F403
    from jittensor.nn.modules.batchnorm import *  # noqa: F403
    from jittensor.nn.modules.container import *  # noqa: F403
    from jittensor.nn.modules.conv import *  # noqa: F403
    from jittensor.nn.modules.distance import *  # noqa: F403
    from jittensor.nn.modules.dropout import *  # noqa: F403
    from jittensor.nn.modules.flatten import *  # noqa: F403
    from jittensor.nn.modules.linear import *  # noqa: F403
    from jittensor.nn.modules.linear_cross_entropy_options import *  # noqa: F403
    from jittensor.nn.modules.loss import *  # noqa: F403
    from jittensor.nn.modules.module import *  # noqa: F403
    from jittensor.nn.modules.normalization import *  # noqa: F403
    from jittensor.nn.modules.parameters import *  # noqa: F403
    from jittensor.nn.modules.pooling import *  # noqa: F403
    from jittensor.nn.modules.sparse import *  # noqa: F403
    from jittensor.nn.modules.transformer import *  # noqa: F403
else:
    # Module -> its `__all__`.
    _EXPORTS = {
        "activation": "GELU Hardtanh LeakyReLU LogSoftmax ReLU ReLU6 SiLU Sigmoid Softmax Softplus Tanh Threshold",
        "attention": "MultiheadAttention",
        "batchnorm": "BatchNorm1d BatchNorm2d BatchNorm3d",
        "container": "ModuleDict ModuleList Sequential",
        "conv": "Conv1d Conv2d Conv3d ConvTranspose1d ConvTranspose2d ConvTranspose3d",
        "distance": "PairwiseDistance",
        "dropout": "Dropout",
        "flatten": "Flatten Unflatten",
        "linear": "Identity Linear",
        "linear_cross_entropy_options": "LinearCrossEntropyOptions",
        "loss": "BCEWithLogitsLoss CrossEntropyLoss L1Loss MSELoss NLLLoss",
        "module": "Module",
        "normalization": "LayerNorm RMSNorm",
        "parameters": "ParameterDict ParameterList",
        "pooling": (
            "AdaptiveAvgPool1d AdaptiveAvgPool2d AdaptiveAvgPool3d AvgPool1d AvgPool2d AvgPool3d "
            "MaxPool1d MaxPool2d MaxPool3d"
        ),
        "sparse": "Embedding",
        "transformer": "TransformerEncoder TransformerEncoderLayer",
    }
    _MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names.split()}
    __all__ = list(_MODULE_OF)

    def __getattr__(name: str) -> _typing.Any:
        if name in _EXPORTS:
            return _importlib.import_module(f"{__name__}.{name}")
        if name not in _MODULE_OF:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(_importlib.import_module(f"{__name__}.{_MODULE_OF[name]}"), name)

    def __dir__() -> list[str]:
        return sorted([*_EXPORTS, *_MODULE_OF])


def _forwarding(module: str, names: str) -> _typing.Any:
    """A `__getattr__` for classes that PyTorch keeps in `module`, and that have a file of their own here."""

    def look_up(name: str) -> _typing.Any:
        if name not in names.split():
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        return getattr(_importlib.import_module(__name__), name)

    return look_up
