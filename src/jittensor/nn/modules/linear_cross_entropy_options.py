from __future__ import annotations

import re
from dataclasses import dataclass

from jittensor.core import dtypes

__all__ = ["LinearCrossEntropyOptions"]

_POLICIES = ("accurate", "balanced", "compact", "auto")


@dataclass(frozen=True)
class LinearCrossEntropyOptions:
    """How `linear_cross_entropy` splits its batch into chunks.

    A chunk has `batch_chunk_size` rows, if that is given. The method "aspect_ratio" makes its logits about as large as
    the input, "aspect_ratio:N" N times smaller, and "auto" keeps them within the input's or the weight's size.
    With neither a size nor a method there is one chunk.

    Sums of 16-bit numbers are always kept in float32. With the policy "accurate", so are the matrix products.
    A graph can be retained whatever `allow_retain_graph` says.
    """

    allow_retain_graph: bool = False
    batch_chunk_size: int | None = None
    chunking_method: str | None = "auto"
    acc_policy: str = "auto"
    acc_dtype: dtypes.dtype | None = None

    def __post_init__(self) -> None:
        name, size, method = type(self).__name__, self.batch_chunk_size, self.chunking_method
        if size is not None and not (isinstance(size, int) and size > 0):
            raise ValueError(f"{name}: batch_chunk_size must be a positive int or None, got {size!r}")
        if method is not None and not re.fullmatch("auto|aspect_ratio(:[1-9][0-9]*)?", method):
            raise ValueError(f"{name}: chunking_method must be 'auto', 'aspect_ratio[:N]' or None, got {method!r}")
        if self.acc_policy not in _POLICIES:
            raise ValueError(f"{name}: acc_policy must be one of {_POLICIES}, got {self.acc_policy!r}")
