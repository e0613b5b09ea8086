"""The sparse gradients of look-ups in dense tensors."""

from __future__ import annotations

from jittensor.core import dtypes
from jittensor.core.shapes import Shape, wrap_dim
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.kernels.index.meta import INDEX_TYPES
from jittensor.kernels.sparse.patterns import Coordinates
from jittensor.kernels.sparse.structure import coo, on_pattern
from jittensor.kernels.sparse_ops.operands import positions


def embedding_sparse_backward(
    grad: Tensor, indices: Tensor, num_weights: int, padding_idx: int, scale_grad_by_freq: bool
) -> Tensor:
    if scale_grad_by_freq:
        raise RuntimeError("scale_grad_by_freq is not supported with sparse gradients")
    if indices.dtype not in INDEX_TYPES or not grad.ndim or grad.shape[:-1] != indices.shape:
        raise RuntimeError("expected int64 or int32 indices, and a row of the gradient for each")
    rows, indices = grad.reshape(indices.numel(), grad.shape[-1]), indices.reshape(-1).long()
    if padding_idx != -1:
        kept = positions(indices != padding_idx)
        rows, indices = rows.index_select(0, kept), indices.index_select(0, kept)
    return on_pattern(Coordinates.checked(indices.unsqueeze(0), (num_weights,), False), rows.contiguous())


def embedding_backward(
    grad: Tensor, indices: Tensor, num_weights: int, padding_idx: int, scale_grad_by_freq: bool, sparse: bool
) -> Tensor:
    backward = embedding_sparse_backward if sparse else aten.embedding_dense_backward
    return backward(grad, indices, num_weights, padding_idx, scale_grad_by_freq)


def gathered(grad: Tensor, size: Shape, dim: int, index: Tensor) -> Tensor:
    """The gradient of `gather` for a tensor of that size."""
    values = grad.reshape(-1).contiguous()
    indices = values.new_empty(len(size), len(values), dtype=dtypes.int64)
    if not indices.numel():
        return coo(indices, values, size, False)
    rows = indices.view(len(size), *(index.shape or (1,)))
    for each, length in enumerate(rows.shape[1:]):
        is_gathered = each == wrap_dim(dim, len(size))
        rows[each] = (
            index if is_gathered else aten.arange(length, device=rows.device).view(-1, *[1] * (len(size) - 1 - each))
        )
    return on_pattern(Coordinates.checked(indices, size, False), values)
