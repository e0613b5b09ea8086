"""Copies to and from `scipy.sparse`. PyTorch has no such functions."""

from __future__ import annotations

from typing import Any

from jittensor.api.construction import DeviceLike, tensor
from jittensor.api.sparse import sparse_compressed_tensor, sparse_coo_tensor
from jittensor.core import devices
from jittensor.core.parts import parts_of
from jittensor.core.tensor import Tensor

_COMPRESSED = {"csr": devices.sparse_csr, "csc": devices.sparse_csc, "bsr": devices.sparse_bsr}


def from_scipy(matrix: Any, *, device: DeviceLike = None) -> Tensor:
    """A copy of a SciPy sparse array or matrix. CSR, CSC and BSR keep their layout, and the others become COO."""
    import numpy
    import scipy.sparse

    if not scipy.sparse.issparse(matrix):
        raise TypeError(f"from_scipy: expected a SciPy sparse array or matrix, got {type(matrix).__name__}")
    if matrix.format not in _COMPRESSED or matrix.ndim != 2:
        matrix = matrix.tocoo()
        return sparse_coo_tensor(numpy.stack(matrix.coords), tensor(matrix.data), matrix.shape, device=device)
    matrix = matrix.copy()
    matrix.check_format()  # SciPy's own kernels trust the indices
    matrix.sum_duplicates()
    arrays = (matrix.indptr, matrix.indices, matrix.data)
    return sparse_compressed_tensor(*arrays, matrix.shape, layout=_COMPRESSED[matrix.format], device=device)


def to_scipy(input: Tensor) -> Any:
    """A copy as a SciPy sparse array of the same layout. BSC becomes BSR, and a batched or hybrid tensor COO."""
    import scipy.sparse

    if not isinstance(input, Tensor) or not input._spec.prefix.startswith("Sparse"):
        raise TypeError("to_scipy: expected a sparse tensor")
    input, shape = input.detach().cpu(), tuple(input.shape)
    if input.is_sparse or input.ndim != 2:
        parts = parts_of(input.to_sparse(dense_dim=0))
        coordinates = tuple(parts.indices.numpy())
        return scipy.sparse.coo_array((parts.values.numpy(force=True), coordinates), shape, copy=True)
    input = input.to_sparse(layout=devices.sparse_bsr) if input.layout is devices.sparse_bsc else input
    parts, cls = parts_of(input), getattr(scipy.sparse, input.layout.name.removeprefix("sparse_") + "_array")
    return cls((parts.values.numpy(force=True), parts.plain.numpy(), parts.compressed.numpy()), shape, copy=True)
