"""Batches of sequences."""

from __future__ import annotations

from collections.abc import Iterable

from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten

__all__ = ["pad_sequence", "unpad_sequence"]


def pad_sequence(
    sequences: Iterable[Tensor], batch_first: bool = False, padding_value: float = 0.0, padding_side: str = "right"
) -> Tensor:
    """Stack tensors that differ in their first dimension, each padded to the longest."""
    return aten.pad_sequence(tuple(sequences), batch_first, padding_value, padding_side)


def unpad_sequence(padded_sequences: Tensor, lengths: Tensor, batch_first: bool = False) -> list[Tensor]:
    """Copies of the sequences in a batch that was padded on the right."""
    rows = padded_sequences.unbind(0 if batch_first else 1)
    return [row[:length].clone() for row, length in zip(rows, lengths.tolist(), strict=True)]
