"""How the kernels here take their operands apart, and in which layout they give results."""

from __future__ import annotations

from jittensor.core import devices, dtypes
from jittensor.core.parts import parts_of
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.kernels.sparse.entries import Entries
from jittensor.kernels.sparse.patterns import Coordinates, Ranges
from jittensor.kernels.sparse.structure import FLIPPED, on_pattern

INT32_LIMIT = 1 << 31


def is_sparse(tensor: Tensor) -> bool:
    return tensor.is_sparse or tensor.layout in FLIPPED


def require_sparse(tensor: Tensor) -> None:
    if not is_sparse(tensor):
        raise NotImplementedError(f"expected a sparse tensor, but got one of layout {tensor.layout.name}")


def distinct(tensor: Tensor) -> Tensor:
    """With no two entries in one place, as a function that is not linear needs."""
    return tensor.coalesce() if tensor.is_sparse else tensor


def additive(tensor: Tensor) -> Tensor:
    """For a linear function. Duplicate integers and truths would add up differently once they are promoted."""
    return tensor if tensor.dtype.category >= dtypes.FLOATING else distinct(tensor)


def is_plain_matrix(tensor: Tensor) -> bool:
    """Whether it is CSR or CSC without batches, which can hold any entries."""
    return tensor.layout in (devices.sparse_csr, devices.sparse_csc) and not parts_of(tensor).batch


def is_line(tensor: Tensor, dim: int) -> bool:
    """Whether `dim` is the compressed dimension of a plain matrix."""
    return is_plain_matrix(tensor) and dim == (tensor.layout is devices.sparse_csc)


def stored_like(model: Tensor, entries: Entries) -> Tensor:
    """In the layout of `model` if both are plain matrices, and otherwise COO."""
    result = on_pattern(*entries)
    if not is_plain_matrix(model) or len(entries.pattern.shape) != 2:
        return result
    result = result.to_sparse(layout=model.layout)
    pattern, index_dtype = parts_of(result).pattern, parts_of(model).plain.dtype
    if index_dtype is pattern.plain.dtype or max(pattern.nnz, pattern.size) >= INT32_LIMIT:
        return result
    narrowed = Ranges(pattern.compressed.to(index_dtype), pattern.plain.to(index_dtype), pattern.size)
    return on_pattern(narrowed, result.values(), model.layout)


def read(dense: Tensor, pattern: Coordinates, ndim: int) -> Tensor:
    """What broadcasts to the values at `pattern` in a tensor of `ndim` dimensions.

    `dense` is never expanded, so that its gradient takes no more memory than it does.
    """
    dense = dense[(None,) * (ndim - dense.ndim)]
    varying = [dim for dim in range(len(pattern.shape)) if dense.shape[dim] != 1]
    dense = dense.squeeze([dim for dim in range(len(pattern.shape)) if dim not in varying])
    if len(varying) == 1:
        return dense.index_select(0, pattern.indices[varying[0]])
    return aten.index(dense, [pattern.indices[dim] for dim in varying]) if varying else dense.unsqueeze(0)


def positions(mask: Tensor) -> Tensor:
    """Where a vector is true; on the meta device, nowhere."""
    return mask.new_empty(0, dtype=dtypes.int64) if mask.is_meta else mask.nonzero().view(-1)


def bounds_of(lengths: Tensor) -> Tensor:
    return aten.constant_pad_nd(lengths.cumsum(0), (1, 0))


def last_of(bounds: Tensor) -> int:
    return 0 if bounds.is_meta else int(bounds[-1])
