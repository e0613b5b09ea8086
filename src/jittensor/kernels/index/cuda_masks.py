"""Counting and listing the set elements of a mask. A block of threads takes a block of the mask."""

from __future__ import annotations

from typing import Any

from jittensor.codegen.arguments import Scratch
from jittensor.codegen.cuda.abi import WARP_SIZE
from jittensor.codegen.cuda.vocabulary import (
    ballot,
    block_index,
    block_size,
    lane_index,
    shuffle_from,
    thread_index,
    warp_index,
)
from jittensor.codegen.vocabulary import In, Out, count_ones, rolled, unroll, where
from jittensor.core import dtypes
from jittensor.dispatch import Buffer, Plan, Scalar
from jittensor.kernels.arrange.blocks import block_prefix
from jittensor.kernels.index.meta import BLOCK
from jittensor.kernels.index.portable import spell_out
from jittensor.kernels.index.selections import is_inside

_THREADS = 256
_ROUNDS = BLOCK // _THREADS
_SCANNING_THREADS = 1024


def _position(round: int) -> int:
    """A warp takes a stretch of the block, 32 neighbours in each round."""
    return block_index() * BLOCK + (warp_index() * _ROUNDS + round) * WARP_SIZE + lane_index()


def _flags(mask: In, size: int) -> int:
    """A bit for each round."""
    flags = 0
    for round in unroll(_ROUNDS):
        flags |= where(mask[min(_position(round), size - 1)] & (_position(round) < size), 1 << round, 0)
    return flags


def _count_block(counts: Out, mask: In, size: int, partials: Any) -> None:
    _, total = block_prefix(count_ones(_flags(mask, size)), partials)
    if thread_index() == 0:
        counts[block_index() + 1] = total


def _accumulate(counts: Out, size: int, partials: Any) -> None:
    carried = 0
    for first in rolled(0, size, block_size()):
        position = first + thread_index()
        count = counts[position] if 0 < position < size else 0
        before, total = block_prefix(count, partials)
        if position < size:
            counts[position] = carried + before + count
        carried += total


def count_blocks(plan: Plan, out: Buffer, mask: Buffer) -> None:
    partials = Scratch(dtypes.int64, WARP_SIZE)
    operands = (out, plan.contiguous(mask, dtypes.bool), mask.numel, partials)
    plan.launch_blocks(_count_block, out.numel - 1, _THREADS, *operands)
    plan.launch_blocks(_accumulate, 1, _SCANNING_THREADS, out, out.numel, partials)


def _visit_block(
    body: Any, target: Out, mask: In, starts: In, size: int, count: int, partials: Any, *arguments: In
) -> None:
    flags = _flags(mask, size)
    before, _ = block_prefix(count_ones(flags), partials)
    first = starts[block_index()] + shuffle_from(before, 0)
    for round in rolled(_ROUNDS):
        is_set = flags >> round & 1 != 0
        votes = ballot(is_set)
        number = first + count_ones(votes & (1 << lane_index()) - 1)
        if is_set & is_inside(number, count):
            body(number, _position(round), target, *arguments)
        first += count_ones(votes)


def _visit_set(
    plan: Plan, body: Any, out: Buffer, mask: Buffer, starts: Buffer, count: Scalar, *arguments: Any
) -> None:
    """Plan `body(number, position, out, *arguments)` for each of the first `count` elements that are set."""
    operands = (body, out, mask, starts, mask.numel, count, Scratch(dtypes.int64, WARP_SIZE), *arguments)
    plan.launch_blocks(_visit_block, starts.numel - 1, _THREADS, *operands)


def _list(number: int, position: int, out: Out, rank: int, shape: In) -> None:
    spell_out(out + number * rank, position, rank, shape)


def list_nonzero_(plan: Plan, first: Buffer, mask: Buffer, starts: Buffer, count: Scalar) -> None:
    _visit_set(plan, _list, first, mask, starts, count, mask.ndim, list(mask.shape))


def _select(number: int, position: int, out: Out, x: In) -> None:
    out[number] = x[position]


def select_set_(plan: Plan, first: Buffer, mask: Buffer, starts: Buffer, count: Scalar, source: Buffer) -> None:
    _visit_set(plan, _select, first.as_bits(), mask, starts, count, plan.contiguous(source).as_bits())
