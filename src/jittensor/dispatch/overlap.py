"""A call may write to memory that it also reads. No spec shows that, so it is checked when the storage is the same."""

from __future__ import annotations

from jittensor.core.storage import transfer
from jittensor.core.tensor import Tensor, allocate


def separated(written: Tensor, read: Tensor, is_pointwise: bool) -> Tensor:
    """`read`, or a copy of it with the same spec if writing might change it before it is read."""
    target, source = written._spec, read._spec
    length = source.extent * source.dtype.itemsize
    if (
        not (written._storage.address and target.numel and source.numel)
        or read._offset + length <= written._offset
        or written._offset + target.extent * target.dtype.itemsize <= read._offset
    ):
        return read
    same_elements = (written._offset, target.dtype.itemsize) == (read._offset, source.dtype.itemsize) and (
        (target.shape, target.strides) == (source.shape, source.strides)
        or (target.is_contiguous and source.is_contiguous and target.numel == source.numel)
    )
    if same_elements and is_pointwise:
        return read
    if target.is_dense and source.is_dense:
        raise RuntimeError(
            "some elements of the input tensor and the written-to tensor refer to a single memory location; "
            "clone() the input first"
        )
    copy = allocate(source)
    transfer(copy._storage, copy._storage.address, read._storage, read._storage.address + read._offset, length)
    return copy
