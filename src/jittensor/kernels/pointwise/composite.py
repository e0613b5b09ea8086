from __future__ import annotations

from jittensor.core import dtypes
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten


def conj(self: Tensor) -> Tensor:
    return aten._conj_physical(self) if self._spec.dtype.is_complex else self


def positive(self: Tensor) -> Tensor:
    if self.dtype is dtypes.bool:
        raise RuntimeError("it is not supported on a bool tensor")
    return self
