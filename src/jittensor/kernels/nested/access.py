"""ATen's operators that make a nested tensor from its parts, or give them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jittensor.core import devices, dtypes
from jittensor.core.parts import parts_of
from jittensor.core.shapes import Shape
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.dispatch.layouts import takes_any_layout
from jittensor.kernels.nested.padding import padded_to_jagged
from jittensor.kernels.nested.parts import NestedParts, for_view, nest, strided_from, take
from jittensor.kernels.nested.runs import Runs, integers, runs_for


def jagged_parts(self: Tensor) -> NestedParts:
    if self.layout is not devices.jagged:
        raise RuntimeError(f"expected a nested tensor of the jagged layout, but got {self._spec}")
    return parts_of(self)


def from_jagged(
    values: Tensor, offsets: Tensor, lengths: Tensor | None, ragged_idx: int, extremes: tuple[int | None, int | None]
) -> Tensor:
    if values._spec.prefix or not 1 <= ragged_idx <= values.ndim:
        raise RuntimeError(f"the values must be dense, with a dimension for the ragged dimension {ragged_idx}")
    if any(each is not None and each.device is not values.device for each in (offsets, lengths)):
        raise RuntimeError(f"the offsets and lengths must be on the device of the values, {values.device}")
    return nest(values, runs_for(offsets, lengths, values.shape[ragged_idx - 1], extremes), ragged_idx - 1)


def _extremes(least: Tensor | None, most: Tensor | None) -> tuple[int | None, int | None]:
    """ATen passes each as the length of an empty tensor."""
    return None if least is None else least.size(0), None if most is None else most.size(0)


@takes_any_layout
def view_from_jagged(
    self: Tensor, offsets: Tensor, dummy: Tensor, lengths: Tensor | None, ragged_idx: int, *extremes: Any
) -> Tensor:
    return from_jagged(self, offsets, lengths, ragged_idx, _extremes(*extremes))


@takes_any_layout
def copy_from_jagged(self: Tensor, *others: Any) -> Tensor:
    return view_from_jagged(self.clone(memory_format=devices.contiguous_format), *others)


@takes_any_layout
def from_padded(
    padded: Tensor, offsets: Tensor, dummy: Tensor, ragged_idx: int, least: Any, most: Any, total: int | None
) -> Tensor:
    if not 1 <= ragged_idx < padded.ndim:
        raise RuntimeError(f"the padded tensor has no dimension {ragged_idx} to make ragged")
    values = padded_to_jagged(padded.movedim(ragged_idx, 1), (offsets,), total).movedim(0, ragged_idx - 1)
    return from_jagged(values, offsets, None, ragged_idx, _extremes(least, most))


def from_list(
    tensors: Sequence[Tensor], dtype: Any, layout: devices.layout | None, device: Any, pin_memory: bool | None
) -> Tensor:
    """The dtype and the device are by default those of the first tensor."""
    if layout not in (None, devices.strided) or any(each._spec.prefix for each in tensors):
        raise RuntimeError("it makes a nested tensor of the strided layout, from dense tensors")
    if tensors:
        dtype, device = dtype or tensors[0].dtype, device or tensors[0].device
    result = strided_from([each.to(device, dtype) for each in tensors]).to(device, dtype)
    return result.pin_memory() if pin_memory else result


def masked_select(self: Tensor, mask: Tensor) -> Tensor:
    if self.layout is not devices.jagged or self.ndim != 2 or mask._spec.shape != self._spec.shape:
        raise RuntimeError("it takes a jagged tensor of 2 dimensions, and a mask of the same shape")
    x, kept = take(self).packed(), take(mask).packed().values
    ends = aten.constant_pad_nd(kept.cumsum(0), (1, 0)).index_select(0, x.on_device())
    return from_jagged(x.values.masked_select(kept), ends, None, 1, (None, None))


def jagged_dummy(any: Tensor) -> Tensor:
    return nest(aten.empty(0, device=devices.META), Runs.adjacent(()), 0)


def jagged_values(self: Tensor) -> Tensor:
    jagged_parts(self)
    return take(self).values


def jagged_values_copy(self: Tensor) -> Tensor:
    return jagged_values(self).clone(memory_format=devices.contiguous_format)


def values(self: Tensor) -> Tensor:
    """In the strided layout, a vector in which the components follow one another."""
    x = take(self)
    if x.is_jagged:
        return x.values
    storage, x = x.values._storage, x.packed()
    order = sorted(range(x.values.ndim), key=lambda axis: -x.values.stride(axis))
    if order[0] == x.axis or not x.runs.count:
        flat = x.values.permute(order).reshape(-1)
    else:
        flat = aten.cat([each.reshape(-1) for each in x.components()])
    return flat if flat._storage is storage else for_view(flat)


def offsets(self: Tensor) -> Tensor:
    return jagged_parts(self).runs.public(self.device, "offsets")


def lengths(self: Tensor) -> Tensor | None:
    runs = jagged_parts(self).runs
    return runs.public(self.device, "lengths") if runs.has_lengths else None


def ragged_idx(self: Tensor) -> int:
    return jagged_parts(self).axis + 1


def min_seqlen(self: Tensor) -> Tensor | None:
    least = jagged_parts(self).runs.extremes[0]
    return None if least is None else aten.empty((least, 0))


def max_seqlen(self: Tensor) -> Tensor | None:
    most = jagged_parts(self).runs.extremes[1]
    return None if most is None else aten.empty((most, 0))


def _table(rows: Sequence[Shape], width: int) -> Tensor:
    return integers([each for row in rows for each in row]).view(len(rows), width)


def component_sizes(self: Tensor) -> Tensor:
    x = take(self)
    blocks = [(length,) for length in x.runs.lengths] if x.runs.blocks is None else x.runs.blocks
    return _table([x.shape_with(block) for block in blocks], x.ndim - 1)


def contiguous_strides_and_offsets(nested_size: Tensor) -> tuple[Tensor, Tensor]:
    if nested_size.ndim != 2 or nested_size.dtype is not dtypes.int64:
        raise RuntimeError("the sizes must be a matrix of int64, with a row for each component")
    # With a 1 on the right, the products from the right are the number of elements and then the strides.
    products = aten.constant_pad_nd(nested_size, (0, 1), 1).flip(1).cumprod(1).flip(1)
    return products[:, 1:].contiguous(), products[:, 0].cumsum(0) - products[:, 0]
