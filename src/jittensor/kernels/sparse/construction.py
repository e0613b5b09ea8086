"""Sparse tensors from a user's arguments. Every way in checks the indices and keeps a copy of them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jittensor.core import devices, dtypes
from jittensor.core.shapes import Shape
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, private
from jittensor.kernels.sparse.patterns import INDEX_DTYPES, Coordinates, Ranges
from jittensor.kernels.sparse.structure import BLOCKED, BY_ROWS, FLIPPED, coo, index_names, on_pattern

Dtype = dtypes.dtype | None
Layout = devices.layout | None
Device = devices.device | None


def _check_options(layout: Layout, expected: devices.layout, pin_memory: bool | None) -> None:
    if layout not in (None, expected):
        raise RuntimeError(f"expected the layout {expected}, but got {layout}")
    if pin_memory:
        raise NotImplementedError("sparse tensors cannot be pinned")


def _check_values(values: Tensor, size: Shape, *indices: Tensor) -> None:
    if values._spec.prefix:
        raise RuntimeError(f"the values must be an ordinary strided tensor, but are {values._spec}")
    if any(each.device is not values.device for each in indices):
        raise RuntimeError(f"the indices and the values must be on one device, and the values are on {values.device}")
    if min(size, default=0) < 0:
        raise RuntimeError(f"negative dimension in shape {list(size)}")


def _placed(values: Tensor, dtype: Dtype, device: Device, *indices: Tensor) -> list[Tensor]:
    return [each.to(device) for each in indices] + [values.to(device, dtype)]


def coo_of_size(
    indices: Tensor,
    values: Tensor,
    size: Shape,
    dtype: Dtype,
    layout: Layout,
    device: Device,
    pin_memory: bool | None,
    is_coalesced: bool | None,
) -> Tensor:
    _check_options(layout, devices.sparse_coo, pin_memory)
    indices, values = _placed(values if values.ndim else values.unsqueeze(0), dtype, device, indices)
    _check_values(values, size, indices)
    if indices.ndim != 2:
        raise RuntimeError(f"indices must be sparse_dim x nnz, but got: {list(indices.shape)}")
    sparse_dim, nnz = indices.shape
    if sparse_dim + values.ndim - 1 != len(size):
        raise RuntimeError(
            f"number of dimensions must be sparse_dim ({sparse_dim}) + dense_dim ({values.ndim - 1}), "
            f"but got {len(size)}"
        )
    if values.shape != (expected := (nnz, *size[sparse_dim:])):
        raise RuntimeError(f"values has incorrect size, expected {list(expected)}, got {list(values.shape)}")
    return on_pattern(Coordinates.checked(indices, size[:sparse_dim], bool(is_coalesced)), values)


def _extent(indices: Tensor, dims: Shape) -> Any:
    """One more than the greatest index."""
    if indices.is_meta:
        raise RuntimeError("the size must be given, since indices on the meta device have no values")
    return (indices.amax(dims).long() + 1).clamp_(min=0).tolist()


def coo_of_least_size(indices: Tensor, values: Tensor, *options: Any) -> Tensor:
    if indices.ndim != 2:
        raise RuntimeError(f"indices must be sparse_dim x nnz, but got: {list(indices.shape)}")
    sizes = _extent(indices, (1,)) if indices.numel() else [0] * len(indices)
    return coo_of_size(indices, values, (*sizes, *values.shape[1:]), *options)


def coo_of_dims_and_tensors(
    sparse_dim: int, dense_dim: int, size: Shape, indices: Tensor, values: Tensor, *options: Any
) -> Tensor:
    result = coo_of_size(indices, values, size, *options)
    if (sparse_dim, dense_dim) != (found := (result.sparse_dim(), result.dense_dim())):
        raise RuntimeError(f"sparse_dim and dense_dim are {sparse_dim, dense_dim}, but the tensors have {found}")
    return result


def coo_of_dims(
    sparse_dim: int, dense_dim: int, size: Shape, dtype: Dtype, layout: Layout, device: Device, pin_memory: bool | None
) -> Tensor:
    _check_options(layout, devices.sparse_coo, pin_memory)
    if min(sparse_dim, dense_dim) < 0 or sparse_dim + dense_dim != len(size):
        raise RuntimeError(
            f"number of dimensions must be sparse_dim ({sparse_dim}) + dense_dim ({dense_dim}), but got {len(size)}"
        )
    values = aten.empty((0, *size[sparse_dim:]), dtype=dtype, device=device)
    return coo(values.new_empty(sparse_dim, 0, dtype=dtypes.int64), values, size, True)


def empty_coo(size: Shape, *options: Any) -> Tensor:
    return coo_of_dims(len(size), 0, size, *options)


def _compressed_layout(layout: Layout) -> devices.layout:
    if layout is None or layout not in FLIPPED:
        raise RuntimeError(f"expected a sparse compressed layout, but got {layout}")
    return layout


def _grid(size: Shape, block: Shape, layout: devices.layout) -> tuple[int, int]:
    """How many lines of blocks a matrix of `size` has, and how many blocks fit in each."""
    height, width = block or (1, 1)
    if min(height, width) < 1 or size[0] % height or size[1] % width:
        raise RuntimeError(f"the matrix's size {list(size)} must be divisible by a positive blocksize {list(block)}")
    rows, columns = size[0] // height, size[1] // width
    return (rows, columns) if layout in BY_ROWS else (columns, rows)


def _split_values(values: Tensor, plain: Tensor, layout: devices.layout) -> tuple[Shape, Shape]:
    """The shape of a block, and the dense dimensions."""
    start, stop = plain.ndim, plain.ndim + 2 * (layout in BLOCKED)
    if not plain.ndim or values.ndim < stop or values.shape[:start] != plain.shape:
        raise RuntimeError(f"values of {values._spec} do not match {index_names(layout)[1]} of {plain._spec}")
    return values._spec.shape[start:stop], values._spec.shape[stop:]


def compressed_of_size(
    compressed: Tensor,
    plain: Tensor,
    values: Tensor,
    size: Shape,
    dtype: Dtype,
    layout: Layout,
    device: Device,
    pin_memory: bool | None,
) -> Tensor:
    layout = _compressed_layout(layout)
    _check_options(layout, layout, pin_memory)
    compressed, plain, values = _placed(values, dtype, device, compressed, plain)
    _check_values(values, size, compressed, plain)
    block, dense = _split_values(values, plain, layout)
    batch, names = plain.shape[:-1], index_names(layout)
    matrix = size[len(batch) : len(batch) + 2]
    if len(matrix) != 2 or size != (*batch, *matrix, *dense):
        raise RuntimeError(f"the size {list(size)} must be the batch {list(batch)}, a matrix, then {list(dense)}")
    lines, length = _grid(matrix, block, layout)
    if compressed.shape[-1:] != (lines + 1,):
        raise RuntimeError(f"{names[0]} must have {lines + 1} elements for each matrix, but is {compressed._spec}")
    return on_pattern(Ranges.checked(compressed, plain, length, names), values, layout)


def compressed_of_least_size(
    compressed: Tensor, plain: Tensor, values: Tensor, dtype: Dtype, layout: Layout, *options: Any
) -> Tensor:
    layout = _compressed_layout(layout)
    block, dense = _split_values(values, plain, layout)
    lines, length = max(compressed.shape[-1:] or (1,)) - 1, _extent(plain, ()) if plain.numel() else 0
    (rows, columns), (height, width) = (lines, length) if layout in BY_ROWS else (length, lines), block or (1, 1)
    size = (*plain.shape[:-1], rows * height, columns * width, *dense)
    return compressed_of_size(compressed, plain, values, size, dtype, layout, *options)


def _in_layout(own: devices.layout) -> Callable[..., Tensor]:
    def construct(*arguments: Any) -> Tensor:
        *tensors_and_size, dtype, layout, device, pin_memory = arguments
        _check_options(layout, own, pin_memory)
        general: Any = compressed_of_size if len(tensors_and_size) == 4 else compressed_of_least_size
        return general(*tensors_and_size, dtype, own, device, pin_memory)

    return construct


csr, csc = _in_layout(devices.sparse_csr), _in_layout(devices.sparse_csc)
bsr, bsc = _in_layout(devices.sparse_bsr), _in_layout(devices.sparse_bsc)


def compressed_of_dims(
    nnz: int,
    dense_dim: int,
    size: Shape,
    blocksize: Shape,
    index_dtype: dtypes.dtype,
    dtype: Dtype,
    layout: Layout,
    device: Device,
    pin_memory: bool | None,
) -> Tensor:
    """The values are uninitialised. The indices must be valid, so they name the first `nnz` places."""
    layout = _compressed_layout(layout)
    _check_options(layout, layout, pin_memory)
    batch_dim = len(size) - dense_dim - 2
    if min(nnz, dense_dim, batch_dim, *size) < 0:
        raise RuntimeError(f"a size of {list(size)} cannot hold {nnz} entries of a matrix with dense_dim {dense_dim}")
    if len(blocksize) != 2 * (layout in BLOCKED) or index_dtype not in INDEX_DTYPES:
        raise RuntimeError(f"{layout} cannot have a blocksize of {list(blocksize)} and indices of {index_dtype}")
    batch, (lines, length) = size[:batch_dim], _grid(size[batch_dim : batch_dim + 2], blocksize, layout)
    if nnz > lines * length or (index_dtype is dtypes.int32 and nnz >= 1 << 31):
        raise RuntimeError(f"{nnz} entries do not fit in a matrix of {lines * length} with {index_dtype} indices")
    values = aten.empty((*batch, nnz, *blocksize, *size[batch_dim + 2 :]), dtype=dtype, device=device)
    starts = aten.arange(lines + 1, device=values.device).mul_(length).clamp_(max=nnz).to(index_dtype)
    plain = aten.arange(nnz, device=values.device).remainder_(max(length, 1)).to(index_dtype)
    return on_pattern(Ranges(starts.expand(*batch, -1), plain.expand(*batch, -1), length), values, layout)


def validate_coo(indices: Tensor, values: Tensor, size: Shape, is_coalesced: bool | None, pinning: bool | None) -> None:
    coo_of_size(indices, values, size, None, None, None, None, is_coalesced)


def validate_compressed(*arguments: Any) -> None:
    *tensors_and_size, layout, _ = arguments
    aten.sparse_compressed_tensor(*tensors_and_size, layout=layout)


def _validator(layout: devices.layout) -> Callable[..., None]:
    return lambda *arguments: validate_compressed(*arguments[:-1], layout, None)


validate_csr, validate_csc = _validator(devices.sparse_csr), _validator(devices.sparse_csc)
validate_bsr, validate_bsc = _validator(devices.sparse_bsr), _validator(devices.sparse_bsc)


def validate_indices(is_crow: bool, compressed: Tensor, plain: Tensor, cdim: int, dim: int, nnz: int) -> None:
    if compressed.shape[-1:] != (cdim + 1,) or plain.shape[-1:] != (nnz,):
        raise RuntimeError(f"the indices do not describe {cdim} lines and {nnz} entries")
    Ranges.checked(compressed, plain, dim, index_names(devices.sparse_csr if is_crow else devices.sparse_csc))


def spdiags(diagonals: Tensor, offsets: Tensor, shape: Shape, layout: Layout) -> Tensor:
    diagonals = diagonals.unsqueeze(0) if diagonals.ndim == 1 else diagonals
    offsets = offsets.unsqueeze(0) if not offsets.ndim else offsets
    if diagonals.ndim != 2 or offsets.ndim != 1 or len(shape) != 2 or min(shape) < 0:
        raise RuntimeError("the diagonals must be a vector or matrix, the offsets a vector, and the shape a matrix's")
    if len(diagonals) != len(offsets) or offsets.dtype is not dtypes.int64:
        raise RuntimeError(f"expected an int64 offset for each of {len(diagonals)} diagonals, got {offsets._spec}")
    if layout not in (None, devices.sparse_coo, devices.sparse_csr, devices.sparse_csc):
        raise RuntimeError(f"the layout must be sparse_coo, sparse_csr or sparse_csc, but is {layout}")
    if len(offsets.unique()) != len(offsets):
        raise RuntimeError("the offsets contain duplicate values")
    offsets = offsets.to(diagonals.device).clamp(-shape[0], shape[1])
    firsts = offsets.clamp(min=0)
    counts = ((offsets + shape[0]).clamp_(max=min(shape[1], diagonals.shape[1])) - firsts).clamp_(min=0)
    starts = aten.cat([counts.new_zeros(1), counts.cumsum(0)])
    owners = private.expand_indices(starts, int(starts[-1]), dtypes.int64)
    columns = aten.arange(len(owners), device=owners.device) + (firsts - starts[:-1])[owners]
    result = coo(aten.stack([columns - offsets[owners], columns]), diagonals[owners, columns], shape, False)
    return result if layout is None else result.to_sparse(layout=layout)
