from __future__ import annotations

from collections.abc import Sequence

from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten

__all__ = ["pad"]


def pad(input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None) -> Tensor:
    """A copy with a border. `pad` has a pair for each of the last dimensions, last first; negative sizes crop.

    The border holds `value` in the mode `constant`. `reflect` mirrors the input about its edges, `replicate` repeats
    them and `circular` wraps round; these pad one to three dimensions, and leave one or two.
    """
    return aten.pad(input, pad, mode, value)
