from __future__ import annotations

from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten

__all__ = ["dropout"]


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """In training, zero each element at the probability `p`, and divide the others by 1 - p."""
    if p < 0 or p > 1:
        raise ValueError(f"dropout: expected a probability between 0 and 1, but got {p}")
    if p == 0 or training is False:
        return input
    return aten.dropout_(input, p, training) if inplace else aten.dropout(input, p, training)
