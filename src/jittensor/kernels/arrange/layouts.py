"""Flips, joins and cuts that are short compositions of others."""

from __future__ import annotations

from collections.abc import Sequence

from jittensor.core import devices
from jittensor.core.shapes import Shape, wrap_dim
from jittensor.core.storage import VersionCounter
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.dispatch.forms import casts_with_type_error
from jittensor.kernels.views.composite import chunk, split
from jittensor.kernels.views.splits import Parts


def _flipped(self: Tensor, dim: int) -> Tensor:
    if self.ndim <= dim:
        raise RuntimeError(f"expected at least a {dim + 1}-dimensional tensor")
    return self.flip(dim)


def fliplr(self: Tensor) -> Tensor:
    return _flipped(self, 1)


def flipud(self: Tensor) -> Tensor:
    return _flipped(self, 0)


def rot90(self: Tensor, k: int, dims: Shape) -> Tensor:
    rank = self.ndim
    if len(dims) != 2 or rank < 2 or not -rank <= min(dims) <= max(dims) < rank or (dims[0] - dims[1]) % rank == 0:
        raise RuntimeError(f"expected two different dimensions of the tensor, got {list(dims)}")
    if k % 2:
        return self.flip(dims[k % 4 == 1]).transpose(*dims)
    return self.flip(dims) if k % 4 else self.clone(memory_format=devices.contiguous_format)


def _some(tensors: Sequence[Tensor]) -> Sequence[Tensor]:
    if not tensors:
        raise RuntimeError("expected a non-empty list of tensors")
    return tensors


@casts_with_type_error
def hstack(tensors: Sequence[Tensor]) -> Tensor:
    return aten.cat([x if x.ndim else x.unsqueeze(0) for x in _some(tensors)], int(tensors[0].ndim > 1))


@casts_with_type_error
def vstack(tensors: Sequence[Tensor]) -> Tensor:
    return aten.cat([x if x.ndim > 1 else aten.atleast_2d(x) for x in _some(tensors)], 0)


@casts_with_type_error
def dstack(tensors: Sequence[Tensor]) -> Tensor:
    return aten.cat([aten.atleast_3d(x) for x in _some(tensors)], 2)


@casts_with_type_error
def column_stack(tensors: Sequence[Tensor]) -> Tensor:
    return aten.cat([x if x.ndim > 1 else x.reshape(x.numel(), 1) for x in _some(tensors)], 1)


def chunk_cat(tensors: Sequence[Tensor], dim: int, num_chunks: int) -> Tensor:
    first = _some(tensors)[0]
    if num_chunks <= 0:
        raise RuntimeError(f"num_chunks must be greater than 0, got {num_chunks}")
    if any(not x.numel() or x.dtype is not first.dtype for x in tensors):
        raise RuntimeError("the tensors must have one dtype, and none may be empty")
    if all(x.ndim == first.ndim for x in tensors):
        dim = wrap_dim(dim, first.ndim)
    if any(not 0 <= dim < x.ndim or x.shape[:dim] != first.shape[:dim] for x in tensors):
        raise RuntimeError(f"the tensors must all have a dimension {dim}, and the same sizes before it")
    parts = []
    for part in tensors:
        if missing := -part.shape[dim] % num_chunks:
            part = aten.constant_pad_nd(part, (0, 0) * (part.ndim - 1 - dim) + (0, missing))
        parts.append(part.reshape(*first.shape[:dim], num_chunks, -1))
    return aten.cat(parts, -1)


def _untracked(parts: Parts) -> Parts:
    for part in parts:
        part._base, part._counter = None, VersionCounter()
    return parts


def unsafe_chunk(self: Tensor, chunks: int, dim: int) -> Parts:
    return _untracked(chunk(self, chunks, dim))


def unsafe_split(self: Tensor, split_size: int, dim: int) -> Parts:
    return _untracked(split(self, split_size, dim))


def unsafe_split_with_sizes(self: Tensor, split_sizes: Shape, dim: int) -> Parts:
    return _untracked(self.split_with_sizes(split_sizes, dim))


def pad_sequence(sequences: tuple[Tensor, ...], batch_first: bool, padding_value: float, padding_side: str) -> Tensor:
    if not sequences:
        raise RuntimeError("received an empty list of sequences")
    if padding_side not in ("left", "right"):
        raise RuntimeError(f"padding_side must be 'left' or 'right', but is {padding_side!r}")
    first, longest = sequences[0], max([each.size(0) for each in sequences])
    trailing, padding = first.shape[1:], first.new_full((), padding_value)
    pieces: list[Tensor] = []
    # One concatenation keeps the backward pass linear in the number of sequences.
    for each in sequences:
        pair = each.to(first).expand(len(each), *trailing), padding.expand(longest - len(each), *trailing)
        pieces += pair if padding_side == "right" else pair[::-1]
    padded = aten.cat(pieces).view(len(sequences), longest, *trailing)
    return padded if batch_first else padded.transpose(0, 1).contiguous()
