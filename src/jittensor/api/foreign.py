"""Tensors on memory that another library describes by its address."""

from __future__ import annotations

import warnings
from collections.abc import Sequence

from jittensor.core import devices, dtypes
from jittensor.core.spec import Spec
from jittensor.core.storage import borrow
from jittensor.core.tensor import Tensor, allocate, on_storage


def adopt(
    name: str,
    address: int,
    shape: Sequence[int],
    byte_strides: Sequence[int] | None,
    dtype: dtypes.dtype,
    device: devices.device,
    owner: object,
    *,
    is_read_only: bool,
    copy: bool | None,
) -> Tensor:
    """A tensor on memory that `owner` keeps alive. Unless `copy` is False, what cannot be shared is copied."""
    spec, size = Spec.of(shape, dtype, device), dtype.itemsize
    if not spec.numel:
        return allocate(spec)
    if not address:
        raise BufferError(f"{name}: the array has elements, but its address is null")
    given = [step * size for step in spec.strides] if byte_strides is None else byte_strides
    if len(given) != spec.ndim:
        raise BufferError(f"{name}: the shape {list(shape)} and the strides {list(given)} differ in length")
    steps = [step if length > 1 else abs(step) // size * size for length, step in zip(shape, given, strict=True)]
    alignment = dtype.to_real().itemsize if device is devices.CPU else size
    if address % alignment or any(step % size for step in steps):
        raise BufferError(f"{name}: the array's elements are not aligned")
    reversed_dims = [dim for dim, step in enumerate(steps) if step < 0]
    address += sum([steps[dim] * (shape[dim] - 1) for dim in reversed_dims])
    spec = spec.restrided(shape, [abs(step) // size for step in steps])
    shared = on_storage(spec, borrow(address, spec.extent * size, owner, device))
    problem = "has a negative stride" if reversed_dims else "is read-only" if is_read_only else None
    if not (problem or copy):
        return shared
    if copy is False:
        raise BufferError(f"{name}: the array {problem}, so it cannot be shared")
    if not copy:
        warnings.warn(f"{name}: the array {problem}, so the tensor is a copy of it", UserWarning, stacklevel=4)
    return finished(shared.flip(reversed_dims) if reversed_dims else shared.clone(), device)


def finished(copy: Tensor, source: devices.device) -> Tensor:
    """Wait for a copy of foreign memory, which its owner may reuse as soon as we let go of it."""
    if source is not devices.CPU:
        from jittensor.runtime.cuda import failures, session

        failures.synchronize(session.enter(source).stream)
    return copy
