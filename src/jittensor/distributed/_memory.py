"""Showing tensors to MPI: their own memory where it can, or else a copy that is contiguous and within its reach."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Sequence
from typing import Any

from jittensor.core import devices, dtypes
from jittensor.core.spec import Spec
from jittensor.core.tensor import Tensor, allocate, detached, on_storage
from jittensor.distributed._work import Work

# Before MPI 4, a count is a 32-bit integer.
MAX_COUNT = 1 << 30


def check(name: str, role: str, tensor: Any, is_written: bool = False, like: Tensor | None = None) -> None:
    if not isinstance(tensor, Tensor):
        raise TypeError(f"{name}: {role} must be a Tensor, not {type(tensor).__name__}")
    spec = tensor._spec
    if spec.prefix or spec.device is devices.META:
        raise NotImplementedError(f"{name}: {role} must be a dense tensor with data, not {spec}")
    tensor.data_ptr()  # refuses what only stands for memory, as in a transform, and ends a trace
    if is_written and spec.is_expanded:
        raise RuntimeError(f"{name}: several elements of {role} share one memory location; clone() it first")
    if like is not None and spec.dtype is not like.dtype:
        raise ValueError(f"{name}: the tensors have different dtypes: {spec.dtype} and {like.dtype}")


def check_list(name: str, role: str, tensors: Any, count: int, is_written: bool, like: Tensor | None = None) -> None:
    if not isinstance(tensors, list | tuple):
        raise TypeError(f"{name}: {role} must be a list of tensors, not {type(tensors).__name__}")
    if len(tensors) != count:
        raise ValueError(f"{name}: {role} must have a tensor for each of {count} ranks, but has {len(tensors)}")
    for tensor in tensors:
        check(name, f"an item of {role}", tensor, is_written, tensors[0] if like is None else like)


def describe(tensor: Tensor) -> str:
    """What the ranks must agree on. As in PyTorch, their shapes may differ."""
    return f"{tensor.numel()} {tensor.dtype.name}"


@functools.cache
def is_cuda_aware(mpi: Any, reduces: bool) -> bool:
    """Open MPI moves device memory, but its nonblocking reductions read it on the host."""
    from jittensor.runtime.cuda import session

    query = getattr(ctypes.CDLL(mpi.__file__), "MPIX_Query_cuda_support", None)
    if query is None or not query() or session.is_emulated():
        return False
    return not (reduces and mpi.get_vendor()[0] == "Open MPI")


def _is_reachable(work: Work, spec: Spec, reduces: bool) -> bool:
    return spec.device is devices.CPU or work._group.size() == 1 or is_cuda_aware(work._group._world.mpi, reduces)


def staged(
    work: Work,
    tensor: Tensor,
    reads: bool = True,
    writes: bool = False,
    dtype: dtypes.dtype | None = None,
    copies: bool = False,
) -> Tensor:
    """A vector of the tensor's elements for MPI to use. What it writes there is in `tensor` when the work ends.

    A `dtype` says that MPI will do arithmetic, in that type.
    """
    own, spec = detached(tensor), tensor._spec
    wanted = Spec.of(spec.shape, dtype or spec.dtype, spec.device)
    if not _is_reachable(work, spec, dtype is not None):
        pinned = devices.backend("cuda").pinned_storage(wanted.numel * wanted.dtype.itemsize)
        stage = on_storage(Spec.of(spec.shape, wanted.dtype), pinned)
    elif spec.is_contiguous and not spec.flips and wanted.dtype is spec.dtype and not copies:
        stage = own
    else:
        stage = allocate(wanted)
    if reads and stage is not own:
        stage.copy_(own)
    if writes:
        work._outputs.append(tensor)
        own._counter.version += 1
        own._counter.writer = work._name
        if stage is not own:
            work._last_steps.append(lambda: own.copy_(stage))
    work._held.append(stage)
    work._bytes += stage.nbytes
    return on_storage(stage._spec.new((spec.numel,)), stage._storage, stage._offset).data


def overlaps(source: Tensor, targets: Sequence[Tensor]) -> bool:
    """Whether an input may be overwritten while it is read."""
    start, end = _span(source)
    return any(each.device is source.device and start < _span(each)[1] and _span(each)[0] < end for each in targets)


def _span(tensor: Tensor) -> tuple[int, int]:
    start = tensor.data_ptr()
    return start, start + tensor._spec.extent * tensor.itemsize


def buffer(work: Work, vector: Tensor) -> Any:
    """The memory of a staged vector. MPI knows nothing of streams, so on a device it waits for the current one."""
    work._held.append(vector)
    address = vector.data_ptr()
    if vector.is_cuda:
        from jittensor.runtime.cuda import failures, session

        failures.synchronize(session.enter(vector.device).stream)
    return work._group._world.mpi.buffer.fromaddress(address, vector.nbytes)


def as_bytes(work: Work, vector: Tensor, parts: int = 1) -> list[Any]:
    """The message of a staged vector, which holds equal `parts` for as many ranks."""
    mpi, size = work._group._world.mpi, vector.nbytes // parts
    if size <= MAX_COUNT:
        return [buffer(work, vector), size, mpi.BYTE]
    block = mpi.BYTE.Create_contiguous(MAX_COUNT)
    blocks, rest = divmod(size, MAX_COUNT)
    whole = mpi.Datatype.Create_struct([blocks, rest], [0, size - rest], [block, mpi.BYTE]).Commit()
    block.Free()
    work._last_steps.append(whole.Free)
    return [buffer(work, vector), 1, whole]
