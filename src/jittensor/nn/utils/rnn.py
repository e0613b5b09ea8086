"""Batches of sequences."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from jittensor.api.construction import as_tensor
from jittensor.core import devices, dtypes
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten

__all__ = [
    "PackedSequence", "invert_permutation", "pack_padded_sequence", "pack_sequence", "pad_packed_sequence",
    "pad_sequence", "unpack_sequence", "unpad_sequence",
]  # fmt: skip


class _Fields(NamedTuple):
    data: Tensor
    batch_sizes: Tensor
    sorted_indices: Tensor | None
    unsorted_indices: Tensor | None


def _converter(dtype: dtypes.dtype) -> Any:
    def convert(self: PackedSequence) -> PackedSequence:
        """The same sequences, with their data in this dtype."""
        return self.to(dtype)

    return convert


class PackedSequence(_Fields):
    """Sequences of different lengths, as `pack_padded_sequence` makes them.

    `data` has the first element of every sequence, then the second of those that have one, and so on, with the longest
    sequence first. `batch_sizes` counts each step's elements, and stays on the CPU. `sorted_indices` gives each
    sequence's place in the original batch, and `unsorted_indices` is its inverse.
    """

    def __new__(
        cls,
        data: Any,
        batch_sizes: Tensor | None = None,
        sorted_indices: Tensor | None = None,
        unsorted_indices: Tensor | None = None,
    ) -> PackedSequence:
        if batch_sizes is None:
            if not isinstance(data, list | tuple) or len(data) != 2:
                raise AssertionError("PackedSequence: without batch_sizes, data must be a pair of the two")
            data, batch_sizes = data
        elif batch_sizes.device is not devices.CPU:
            raise ValueError("PackedSequence: batch_sizes should always be on CPU")
        if unsorted_indices is None:
            unsorted_indices = invert_permutation(sorted_indices)
        return tuple.__new__(cls, (data, batch_sizes, sorted_indices, unsorted_indices))

    def _holding(self, data: Tensor) -> PackedSequence:
        """With other data, and the indices on its device."""
        if data is self.data:
            return self
        return type(self)(data, self.batch_sizes, *[None if x is None else x.to(data.device) for x in self[2:]])

    def to(self, *args: Any, **kwargs: Any) -> PackedSequence:
        """Convert or move the data as `Tensor.to` does."""
        return self._holding(self.data.to(*args, **kwargs))

    def cpu(self, *args: Any, **kwargs: Any) -> PackedSequence:
        return self._holding(self.data.cpu(*args, **kwargs))

    def cuda(self, *args: Any, **kwargs: Any) -> PackedSequence:
        return self._holding(self.data.cuda(*args, **kwargs))

    def pin_memory(self) -> PackedSequence:
        indices = [None if x is None else x.pin_memory() for x in self[2:]]
        return type(self)(self.data.pin_memory(), self.batch_sizes, *indices)

    def is_pinned(self) -> bool:
        return self.data.is_pinned()

    @property
    def is_cuda(self) -> bool:
        return self.data.is_cuda

    double, float, half = _converter(dtypes.float64), _converter(dtypes.float32), _converter(dtypes.float16)
    long, int, short = _converter(dtypes.int64), _converter(dtypes.int32), _converter(dtypes.int16)
    char, byte = _converter(dtypes.int8), _converter(dtypes.uint8)


def invert_permutation(permutation: Tensor | None) -> Tensor | None:
    """The permutation that undoes another."""
    return None if permutation is None else permutation.argsort()


def pack_padded_sequence(
    input: Tensor, lengths: Tensor | Sequence[int], batch_first: bool = False, enforce_sorted: bool = True
) -> PackedSequence:
    """Drop the padding of a batch. With `enforce_sorted`, the `lengths` must never increase."""
    lengths = lengths.long() if isinstance(lengths, Tensor) else as_tensor(lengths, dtype=dtypes.int64, device="cpu")
    order = None
    if not enforce_sorted:
        lengths, order = lengths.sort(descending=True)
        batch_dim, order = 0 if batch_first else 1, order.to(input.device)
        if (count := order.numel()) != (batch := input.size(batch_dim)):
            raise RuntimeError(f"pack_padded_sequence: it got {count} lengths for a batch of {batch}")
        input = input.index_select(batch_dim, order)
    data, batch_sizes = aten._pack_padded_sequence(input, lengths, batch_first)
    return PackedSequence(data, batch_sizes, order)


def pad_packed_sequence(
    sequence: PackedSequence, batch_first: bool = False, padding_value: float = 0.0, total_length: int | None = None
) -> tuple[Tensor, Tensor]:
    """The padded batch in its original order, and the lengths. It has `total_length` steps, or the fewest that do."""
    data, batch_sizes, _, order = sequence
    if total_length is not None and total_length < len(batch_sizes):
        raise ValueError(f"pad_packed_sequence: {total_length=} is less than the longest length, {len(batch_sizes)}")
    padded, lengths = aten._pad_packed_sequence(data, batch_sizes, batch_first, padding_value, total_length or 0)
    if order is None:
        return padded, lengths
    return padded.index_select(0 if batch_first else 1, order), lengths[order.cpu()]


def pack_sequence(sequences: Sequence[Tensor], enforce_sorted: bool = True) -> PackedSequence:
    """Pack tensors that differ in their first dimension. With `enforce_sorted`, it must never increase."""
    return pack_padded_sequence(pad_sequence(sequences), [len(each) for each in sequences], False, enforce_sorted)


def unpack_sequence(packed_sequences: PackedSequence) -> list[Tensor]:
    """The sequences, in their original order."""
    return unpad_sequence(*pad_packed_sequence(packed_sequences))


def pad_sequence(
    sequences: Iterable[Tensor], batch_first: bool = False, padding_value: float = 0.0, padding_side: str = "right"
) -> Tensor:
    """Stack tensors that differ in their first dimension, each padded to the longest."""
    return aten.pad_sequence(tuple(sequences), batch_first, padding_value, padding_side)


def unpad_sequence(padded_sequences: Tensor, lengths: Tensor, batch_first: bool = False) -> list[Tensor]:
    """Copies of the sequences in a batch that was padded on the right."""
    rows = padded_sequences.unbind(0 if batch_first else 1)
    return [row[:length].clone() for row, length in zip(rows, lengths.tolist(), strict=True)]
