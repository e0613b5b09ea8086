"""Between padded batches and packed ones, which hold each step's live rows and nothing else."""

from __future__ import annotations

from collections.abc import Sequence

from jittensor.core import devices, dtypes
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten


def _counts(tensor: Tensor, name: str) -> list[int]:
    if tensor.ndim != 1 or tensor.device is not devices.CPU or tensor.dtype is not dtypes.int64:
        found = f"{tensor.ndim}D {tensor.device} {tensor.dtype.name}"
        raise RuntimeError(f"'{name}' argument should be a 1D CPU int64 tensor, but got {found} tensor")
    counts: list[int] = tensor.tolist()
    return counts


def _is_decreasing(counts: Sequence[int]) -> bool:
    return list(counts) == sorted(counts, reverse=True)


def read_batch_sizes(batch_sizes: Tensor, data: Tensor) -> tuple[int, ...]:
    sizes = _counts(batch_sizes, "batch_sizes")
    if not sizes or sizes[-1] < 0 or not _is_decreasing(sizes):
        raise RuntimeError("batch_sizes must be one or more counts that never increase")
    if data.shape[:1] != (sum(sizes),):
        raise RuntimeError(f"batch_sizes add up to {sum(sizes)} rows, but the data has the shape {list(data.shape)}")
    return tuple(sizes)


def _below(counts: Tensor, limit: int) -> Tensor:
    """For each count, whether each of the numbers up to `limit` is under it."""
    return aten.arange(limit, device=devices.CPU) < counts.unsqueeze(1)


def pack(input: Tensor, lengths: Tensor, batch_first: bool) -> tuple[Tensor, Tensor]:
    counts = _counts(lengths, "lengths")
    if input.ndim < 2:
        raise RuntimeError("the input needs a dimension of time and one of the batch")
    if not input.numel():
        raise RuntimeError("Cannot pack empty tensors.")
    steps, batch = (input.shape[1], input.shape[0]) if batch_first else (input.shape[0], input.shape[1])
    if len(counts) != batch:
        raise RuntimeError(f"Expected `len(lengths)` to be equal to batch_size, but got {len(counts)} ({batch=})")
    if min(counts) <= 0:
        raise RuntimeError("Length of all samples has to be greater than 0, but found an element that is <= 0")
    if not _is_decreasing(counts):
        raise RuntimeError("`lengths` array must be sorted in decreasing order when `enforce_sorted` is True")
    if counts[0] > steps:
        raise RuntimeError(f"a length of {counts[0]} is more than the input's {steps} steps")
    is_live = _below(lengths, counts[0]).t()
    step, member = is_live.nonzero().unbind(1)
    rows = member * steps + step if batch_first else step * batch + member
    return input.flatten(0, 1).index_select(0, rows.to(input.device)), is_live.sum(1)


def pad(
    data: Tensor, batch_sizes: Tensor, batch_first: bool, padding_value: complex, total_length: int
) -> tuple[Tensor, Tensor]:
    sizes = read_batch_sizes(batch_sizes, data)
    if 0 < total_length < len(sizes):
        raise RuntimeError(f"total_length is {total_length}, but the longest sequence has {len(sizes)} steps")
    steps, batch, is_live = max(total_length, len(sizes)), sizes[0], _below(batch_sizes, sizes[0])
    rows = is_live.flatten().nonzero().squeeze(1).to(data.device)
    flat = data.new_full((steps * batch, *data.shape[1:]), padding_value).index_copy_(0, rows, data)
    padded = flat.unflatten(0, (steps, batch))
    return padded.transpose(0, 1) if batch_first else padded, is_live.sum(0)
