from __future__ import annotations

from jittensor.core.tensor import Tensor


def format_tensor(tensor: Tensor) -> str:
    return f"SparseSemiStructuredTensor(shape={tensor.shape})"
