"""What scripts take from PyTorch's module of this name, to send many tensors as one."""

from __future__ import annotations

from collections.abc import Iterable

from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten


def _flatten_dense_tensors(tensors: Iterable[Tensor]) -> Tensor:
    """All their elements in a row. A lone contiguous tensor is viewed, not copied."""
    rows = [each.contiguous().view(-1) for each in tensors]
    return rows[0] if len(rows) == 1 else aten.cat(rows)


def _unflatten_dense_tensors(flat: Tensor, tensors: Iterable[Tensor]) -> tuple[Tensor, ...]:
    """Views of successive parts of `flat`, in the shapes of `tensors`."""
    parts, start = [], 0
    for each in tensors:
        parts.append(flat.narrow(0, start, each.numel()).view(each.shape))
        start += each.numel()
    return tuple(parts)
