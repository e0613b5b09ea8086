from __future__ import annotations

from jittensor.core import dtypes
from jittensor.core.tensor import Tensor
from jittensor.dispatch import operator

_SOFTMAX, _LOG_SOFTMAX = operator("_softmax"), operator("_log_softmax")


def softmax(self: Tensor, dim: int, dtype: dtypes.dtype | None) -> Tensor:
    return _SOFTMAX.call(self if dtype is None else self.to(dtype), dim, False)


def log_softmax(self: Tensor, dim: int, dtype: dtypes.dtype | None) -> Tensor:
    return _LOG_SOFTMAX.call(self if dtype is None else self.to(dtype), dim, False)
