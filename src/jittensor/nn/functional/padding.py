from __future__ import annotations

from collections.abc import Sequence

from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten

__all__ = ["pad"]


def pad(input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None) -> Tensor:
    """A copy with a border. `pad` has a pair for each of the last dimensions, last first; negative sizes crop.

    Only the mode `constant` is implemented.
    """
    return aten.pad(input, pad, mode, value)
