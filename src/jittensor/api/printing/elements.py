"""Reading some of a tensor's elements, at a cost that does not depend on how many it has."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from jittensor.core.parts import parts_of
from jittensor.core.state import thread
from jittensor.core.storage import read_bytes
from jittensor.core.tensor import Tensor, allocate, detached, make_view

# So few elements are gathered sooner than NumPy is imported.
_FEW = 8192


class Axis(NamedTuple):
    """Take `size` indices of a dimension, `step` apart, from 0. Those of several axes of one dimension add up."""

    dim: int
    size: int
    step: int


def spread_over(shape: Sequence[int], most: int) -> list[Axis]:
    """An even grid of at most `most` points, with an axis for each dimension."""
    sizes, steps = list(shape), [1] * len(shape)
    while prod(sizes) > most:
        dim = sizes.index(max(sizes))
        steps[dim] *= 2
        sizes[dim] = -(-shape[dim] // steps[dim])
    return [Axis(dim, size, step) for dim, (size, step) in enumerate(zip(sizes, steps, strict=True))]


def pick(tensor: Tensor, axes: Sequence[Axis]) -> Tensor:
    """The numbers that a dense or quantized tensor has on a grid, as a vector on the CPU that is off the tape."""
    if tensor.is_quantized:
        return _dequantized(tensor, axes)
    axes = [axis for axis in axes if axis.size != 1]
    shape, strides = [axis.size for axis in axes], [axis.step * tensor.stride(axis.dim) for axis in axes]
    if thread.modes or not tensor.is_cpu:
        return tensor.detach().as_strided(shape, strides).reshape(-1).cpu().contiguous()
    # Without a kernel, so that looking at a tensor never waits for the compiler.
    view = make_view(detached(tensor), tensor._spec.restrided(shape, strides), tensor._offset)
    flat = view._spec.restrided((view.numel(),), (1,))
    if view.is_contiguous():
        return make_view(view, flat, view._offset)
    result, data = allocate(flat), _bytes_of(view)
    ctypes.memmove(result.data_ptr(), data, len(data))
    return result


def _bytes_of(view: Tensor) -> bytes:
    size, steps = view.itemsize, [stride * view.itemsize for stride in view.stride()]
    if view.numel() <= _FEW:
        offsets = [view._offset]
        for count, step in zip(view.shape, steps, strict=True):
            offsets = [offset + index * step for offset in offsets for index in range(count)]
        return b"".join([read_bytes(view._storage, offset, size) for offset in offsets])
    import numpy as np

    memory = (ctypes.c_char * (view._spec.extent * size)).from_address(view._storage.address + view._offset)
    return np.ndarray(view.shape, f"u{size}" if size <= 8 else f"V{size}", memory, strides=steps).tobytes()


def _dequantized(tensor: Tensor, axes: Sequence[Axis]) -> Tensor:
    from jittensor.kernels.quantized.parts import Affine

    parts = parts_of(tensor)
    integers = pick(parts.values, axes)
    if parts.axis is None:
        return parts.holding(integers).dequantize()
    # Each element that is picked becomes a channel.
    strides = [int(dim == parts.axis) for dim in range(tensor.ndim)]
    scale, zero_point = (
        pick(each.as_strided(tensor.shape, [stride * each.stride(0) for stride in strides]), axes)
        for each in (parts.scale, parts.zero_point)
    )
    return Affine(integers, scale, zero_point, 0).tensor().dequantize()
