"""Quantized tensors as text: the numbers that they stand for, and their parameters."""

from __future__ import annotations

from collections.abc import Iterator

from jittensor.api.printing import with_notes
from jittensor.core.parts import parts_of
from jittensor.core.tensor import Tensor


def _notes(tensor: Tensor) -> Iterator[str]:
    parts = parts_of(tensor)
    if not tensor.is_cpu:
        yield f"device='{tensor.device}'"
    yield f"size={tuple(tensor.shape)}"
    yield f"dtype={tensor.dtype}"
    yield f"quantization_scheme={parts.scheme}"
    yield f"scale={parts.scale!r}"
    yield f"zero_point={parts.zero_point!r}"
    if parts.axis is not None:
        yield f"axis={parts.axis}"


def format_tensor(tensor: Tensor) -> str:
    return with_notes(type(tensor), tensor, _notes(tensor))
