"""The layers, under PyTorch's module names. Each is imported when it is first used."""

import importlib as _importlib
import typing as _typing

if _typing.TYPE_CHECKING:
    from jittensor.nn.modules._attention import *  # noqa: F403
    from jittensor.nn.modules._parameters import *  # noqa: F403
    from jittensor.nn.modules.activation import *  # noqa: F403
    from jittensor.nn.modules.adaptive import *  # noqa: F403
    from jittensor.nn.modules.batchnorm import *  # noqa: F403
    from jittensor.nn.modules.channelshuffle import *  # noqa: F403
    from jittensor.nn.modules.container import *  # noqa: F403
    from jittensor.nn.modules.conv import *  # noqa: F403
    from jittensor.nn.modules.distance import *  # noqa: F403
    from jittensor.nn.modules.dropout import *  # noqa: F403
    from jittensor.nn.modules.flatten import *  # noqa: F403
    from jittensor.nn.modules.fold import *  # noqa: F403
    from jittensor.nn.modules.instancenorm import *  # noqa: F403
    from jittensor.nn.modules.linear import *  # noqa: F403
    from jittensor.nn.modules.linear_cross_entropy_options import *  # noqa: F403
    from jittensor.nn.modules.loss import *  # noqa: F403
    from jittensor.nn.modules.module import *  # noqa: F403
    from jittensor.nn.modules.normalization import *  # noqa: F403
    from jittensor.nn.modules.padding import *  # noqa: F403
    from jittensor.nn.modules.pixelshuffle import *  # noqa: F403
    from jittensor.nn.modules.pooling import *  # noqa: F403
    from jittensor.nn.modules.rnn import *  # noqa: F403
    from jittensor.nn.modules.sparse import *  # noqa: F403
    from jittensor.nn.modules.transformer import *  # noqa: F403
    from jittensor.nn.modules.upsampling import *  # noqa: F403
else:
    # Module -> its `__all__`.
    _EXPORTS = {
        "activation": (
            "CELU ELU GELU GLU SELU Hardshrink Hardsigmoid Hardswish Hardtanh LeakyReLU LogSigmoid LogSoftmax Mish "
            "PReLU RReLU ReLU ReLU6 SiLU Sigmoid Softmax Softmax2d Softmin Softplus Softshrink Softsign Tanh "
            "Tanhshrink Threshold"
        ),
        "adaptive": "AdaptiveLogSoftmaxWithLoss",
        "_attention": "MultiheadAttention",
        "batchnorm": (
            "BatchNorm1d BatchNorm2d BatchNorm3d LazyBatchNorm1d LazyBatchNorm2d LazyBatchNorm3d SyncBatchNorm"
        ),
        "channelshuffle": "ChannelShuffle",
        "container": "Container ModuleDict ModuleList Sequential",
        "conv": (
            "Conv1d Conv2d Conv3d ConvTranspose1d ConvTranspose2d ConvTranspose3d LazyConv1d LazyConv2d LazyConv3d "
            "LazyConvTranspose1d LazyConvTranspose2d LazyConvTranspose3d"
        ),
        "distance": "CosineSimilarity PairwiseDistance",
        "dropout": "AlphaDropout Dropout Dropout1d Dropout2d Dropout3d FeatureAlphaDropout",
        "flatten": "Flatten Unflatten",
        "fold": "Fold Unfold",
        "instancenorm": (
            "InstanceNorm1d InstanceNorm2d InstanceNorm3d LazyInstanceNorm1d LazyInstanceNorm2d LazyInstanceNorm3d"
        ),
        "linear": "Bilinear Identity LazyLinear Linear",
        "linear_cross_entropy_options": "LinearCrossEntropyOptions",
        "loss": (
            "BCELoss BCEWithLogitsLoss CTCLoss CosineEmbeddingLoss CrossEntropyLoss GaussianNLLLoss "
            "HingeEmbeddingLoss HuberLoss KLDivLoss L1Loss LinearCrossEntropyLoss MSELoss MarginRankingLoss "
            "MultiLabelMarginLoss MultiLabelSoftMarginLoss MultiMarginLoss NLLLoss NLLLoss2d PoissonNLLLoss "
            "SmoothL1Loss SoftMarginLoss TripletMarginLoss TripletMarginWithDistanceLoss"
        ),
        "module": "Module",
        "normalization": "CrossMapLRN2d GroupNorm LayerNorm LocalResponseNorm RMSNorm",
        "padding": (
            "CircularPad1d CircularPad2d CircularPad3d ConstantPad1d ConstantPad2d ConstantPad3d ReflectionPad1d "
            "ReflectionPad2d ReflectionPad3d ReplicationPad1d ReplicationPad2d ReplicationPad3d ZeroPad1d ZeroPad2d "
            "ZeroPad3d"
        ),
        "_parameters": "ParameterDict ParameterList",
        "pixelshuffle": "PixelShuffle PixelUnshuffle",
        "pooling": (
            "AdaptiveAvgPool1d AdaptiveAvgPool2d AdaptiveAvgPool3d AdaptiveMaxPool1d AdaptiveMaxPool2d "
            "AdaptiveMaxPool3d AvgPool1d AvgPool2d AvgPool3d FractionalMaxPool2d FractionalMaxPool3d LPPool1d "
            "LPPool2d LPPool3d MaxPool1d MaxPool2d MaxPool3d MaxUnpool1d MaxUnpool2d MaxUnpool3d"
        ),
        "rnn": "GRU GRUCell LSTM LSTMCell RNN RNNBase RNNCell RNNCellBase",
        "sparse": "Embedding EmbeddingBag",
        "transformer": (
            "Transformer TransformerDecoder TransformerDecoderLayer TransformerEncoder TransformerEncoderLayer"
        ),
        "upsampling": "Upsample UpsamplingBilinear2d UpsamplingNearest2d",
    }
    _MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names.split()}
    __all__ = list(_MODULE_OF)

    def __getattr__(name: str) -> _typing.Any:
        if name in (*_EXPORTS, "lazy", "utils"):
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
