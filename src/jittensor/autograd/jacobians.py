"""What the functions that build whole Jacobians share."""

from __future__ import annotations

from collections.abc import Sequence

from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten


def basis(tensors: Sequence[Tensor], start: int = 0, stop: int | None = None) -> list[Tensor]:
    """Some rows of the identity matrix over all the tensors' elements, split into a batch for each tensor."""
    count = (sum([each.numel() for each in tensors]) if stop is None else stop) - start
    found, first = [], 0
    for each in tensors:
        rows = aten.zeros((count, each.numel()), dtype=each.dtype, device=each.device)
        rows.diagonal(start - first).fill_(1)
        found.append(rows.view(count, *each.shape))
        first += each.numel()
    return found


def blocks_of(matrix: Tensor, tensors: Sequence[Tensor], dim: int) -> list[Tensor]:
    """Split a dimension that runs over all the tensors' elements into one part for each, in its shape."""
    parts = matrix.split([each.numel() for each in tensors], dim) if len(tensors) > 1 else (matrix,)
    before, after = matrix.shape[:dim], matrix.shape[dim + 1 :]
    return [part.reshape((*before, *each.shape, *after)) for part, each in zip(parts, tensors, strict=True)]
