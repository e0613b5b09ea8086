from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jittensor.core import devices
from jittensor.core.parts import parts_of
from jittensor.core.tensor import Tensor, detached
from jittensor.kernels.composed.values import values_of, viewing
from jittensor.kernels.sparse.structure import FLIPPED, index_names


def _parts(self: Tensor, *layouts: devices.layout) -> Any:
    if self.layout not in layouts:
        expected = " or ".join([each.name for each in layouts])
        raise RuntimeError(f"expected the layout {expected}, but got {self.layout.name}")
    return parts_of(self)


def _coalesced_parts(self: Tensor) -> Any:
    parts = _parts(self, devices.sparse_coo)
    if not parts.is_coalesced:
        raise RuntimeError("cannot get the indices or values of an uncoalesced tensor, please call .coalesce() first")
    return parts


def raw_indices(self: Tensor) -> Tensor:
    return parts_of(self).shown(0)


def raw_values(self: Tensor) -> Tensor:
    return detached(parts_of(self).values)


def indices(self: Tensor) -> Tensor:
    return _coalesced_parts(self).shown(0)


def values(self: Tensor) -> Tensor:
    if self.layout not in FLIPPED:
        _parts(self, devices.sparse_coo, *FLIPPED)
        _coalesced_parts(self)
    return viewing(self, values_of(self))


def _index_accessor(name: str) -> Callable[[Tensor], Tensor]:
    layouts = [layout for layout in FLIPPED if name in index_names(layout)]
    return lambda self: _parts(self, *layouts).shown(index_names(self.layout).index(name))


crow_indices, col_indices = _index_accessor("crow_indices"), _index_accessor("col_indices")
ccol_indices, row_indices = _index_accessor("ccol_indices"), _index_accessor("row_indices")


def _copy_of(name: str) -> Callable[[Tensor], Tensor]:
    return lambda self: getattr(self, name)().clone(memory_format=devices.contiguous_format)


raw_indices_copy, raw_values_copy, indices_copy, values_copy = map(
    _copy_of, ("_indices", "_values", "indices", "values")
)
crow_indices_copy, col_indices_copy = map(_copy_of, index_names(devices.sparse_csr))
ccol_indices_copy, row_indices_copy = map(_copy_of, index_names(devices.sparse_csc))


def nnz(self: Tensor) -> int:
    return parts_of(self).nnz


def sparse_dim(self: Tensor) -> int:
    return len(parts_of(self).sparse_shape) if self.is_sparse else 2 if self.layout in FLIPPED else 0


def dense_dim(self: Tensor) -> int:
    return len(parts_of(self).dense_shape) if self.is_sparse or self.layout in FLIPPED else self.ndim


def is_coalesced(self: Tensor) -> bool:
    return _parts(self, devices.sparse_coo).is_coalesced


def mark_coalesced_(self: Tensor, coalesced: bool) -> Tensor:
    parts_of(self).mark(coalesced)
    return self
