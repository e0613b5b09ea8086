"""Sparse tensors from tensors, arrays and lists."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from jittensor.api.construction import DeviceLike, as_tensor
from jittensor.api.numpy_exchange import is_array
from jittensor.core import devices, dtypes
from jittensor.core.extend import attribute, method
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.dispatch.binding import bind_function

# Older names, from when `mm` took no sparse operand.
spmm = dsmm = bind_function("mm", "function")
hsmm, saddmm = bind_function("hspmm", "function"), bind_function("sspaddmm", "function")


@attribute
def is_sparse_csr(self: Tensor) -> bool:
    """Whether the layout is `sparse_csr`."""
    return self._spec.layout is devices.sparse_csr


@method
def to_sparse_coo(self: Tensor) -> Tensor:
    """This tensor in the COO layout."""
    return self.to_sparse()


def _as_indices(data: Any, device: devices.device) -> Tensor:
    """Tensors and arrays keep their dtype. An empty list has no numbers to give it one."""
    indices = as_tensor(data, device=device)
    return indices if indices.numel() or isinstance(data, Tensor) or is_array(data) else indices.long()


def sparse_coo_tensor(
    indices: Any = None,
    values: Any = None,
    size: Sequence[int] | None = None,
    *,
    dtype: dtypes.dtype | None = None,
    device: DeviceLike = None,
    pin_memory: bool = False,
    requires_grad: bool = False,
    check_invariants: bool | None = None,
    is_coalesced: bool | None = None,
) -> Tensor:
    """A sparse tensor with `values[k]` at `indices[:, k]`. Given only a size, it has no entries.

    It shares the values and copies the indices, which are checked whatever `check_invariants` says.
    """
    if values is None:
        if (indices is None) == (size is None):
            raise TypeError("sparse_coo_tensor: expected indices and values, or only a size")
        shape = indices if size is None else size
        result = aten.sparse_coo_tensor.size(shape, dtype=dtype, device=device, pin_memory=pin_memory)
    else:
        values = as_tensor(values, dtype, device)
        indices = as_tensor(indices, dtypes.int64, values.device)
        sizes = () if size is None else (size,)
        result = aten.sparse_coo_tensor(indices, values, *sizes, pin_memory=pin_memory, is_coalesced=is_coalesced)
    return result.requires_grad_() if requires_grad else result


def sparse_compressed_tensor(
    compressed_indices: Any,
    plain_indices: Any,
    values: Any,
    size: Sequence[int] | None = None,
    *,
    dtype: dtypes.dtype | None = None,
    layout: devices.layout | None = None,
    device: DeviceLike = None,
    pin_memory: bool = False,
    requires_grad: bool = False,
    check_invariants: bool | None = None,
) -> Tensor:
    """A sparse tensor in the CSR, CSC, BSR or BSC layout.

    It shares the values and copies the indices, which are checked whatever `check_invariants` says.
    """
    indices = (compressed_indices, plain_indices)
    return _compressed("compressed", indices, values, size, dtype, device, requires_grad, layout, pin_memory)


def _compressed(
    kind: str,
    indices: tuple[Any, Any],
    values: Any,
    size: Sequence[int] | None,
    dtype: dtypes.dtype | None,
    device: DeviceLike,
    requires_grad: bool,
    layout: devices.layout | None,
    pin_memory: bool,
) -> Tensor:
    values = as_tensor(values, dtype, device)
    arguments = [*[_as_indices(each, values.device) for each in indices], values, *([] if size is None else [size])]
    result = getattr(aten, f"sparse_{kind}_tensor")(*arguments, layout=layout, pin_memory=pin_memory)
    return result.requires_grad_() if requires_grad else result


def _named(function: Callable[..., Tensor], kind: str) -> Callable[..., Tensor]:
    function.__name__ = function.__qualname__ = f"sparse_{kind}_tensor"
    function.__doc__ = f"`sparse_compressed_tensor` with the layout `sparse_{kind}`."
    return function


def _by_rows(kind: str) -> Callable[..., Tensor]:
    def construct(
        crow_indices: Any,
        col_indices: Any,
        values: Any,
        size: Sequence[int] | None = None,
        *,
        dtype: dtypes.dtype | None = None,
        layout: devices.layout | None = None,
        device: DeviceLike = None,
        pin_memory: bool = False,
        requires_grad: bool = False,
        check_invariants: bool | None = None,
    ) -> Tensor:
        indices = (crow_indices, col_indices)
        return _compressed(kind, indices, values, size, dtype, device, requires_grad, layout, pin_memory)

    return _named(construct, kind)


def _by_columns(kind: str) -> Callable[..., Tensor]:
    def construct(
        ccol_indices: Any,
        row_indices: Any,
        values: Any,
        size: Sequence[int] | None = None,
        *,
        dtype: dtypes.dtype | None = None,
        layout: devices.layout | None = None,
        device: DeviceLike = None,
        pin_memory: bool = False,
        requires_grad: bool = False,
        check_invariants: bool | None = None,
    ) -> Tensor:
        indices = (ccol_indices, row_indices)
        return _compressed(kind, indices, values, size, dtype, device, requires_grad, layout, pin_memory)

    return _named(construct, kind)


sparse_csr_tensor, sparse_bsr_tensor = _by_rows("csr"), _by_rows("bsr")
sparse_csc_tensor, sparse_bsc_tensor = _by_columns("csc"), _by_columns("bsc")
