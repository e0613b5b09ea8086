"""Brings the terms with equal indices together, in their order: a stable sort of each line of indices."""

from __future__ import annotations

from typing import Any

from jittensor.codegen.arguments import Scratch
from jittensor.codegen.cuda.abi import WARP_SIZE
from jittensor.codegen.cuda.vocabulary import (
    add_atomically,
    ballot,
    block_index,
    lane_index,
    sync_block,
    sync_warp,
    thread_index,
    warp_index,
)
from jittensor.codegen.vocabulary import In, Out, count_ones, divide_unsigned, local, report, rolled, unroll, where
from jittensor.core import dtypes
from jittensor.dispatch import Buffer, Plan
from jittensor.dispatch.plan import Failure
from jittensor.kernels.arrange.blocks import block_prefix
from jittensor.kernels.arrange.walk import Axis, Grid, grid_of, locate
from jittensor.kernels.index.cuda_writes import Writes, for_positions
from jittensor.kernels.index.selections import Extent, checked_offset, is_inside

_WARPS = 32
_MOST_BITS = 8
_MOST_BINS = 1 << _MOST_BITS
# Loads that a thread has in flight.
_BATCH = 4
_WANTED_BLOCKS = 128
_TERMS_PER_BLOCK = 128
# Every block of the counting sort reads its whole line, so it serves only while that is cheaper than more launches.
_LONGEST_COUNTED_LINE = 1 << 17
_MOST_COUNTED_READS = 1 << 23
# What a block costs besides its reads, in reads.
_BLOCK_OVERHEAD = 4096


def _read_batch(batch: Out, indices: In, step: int, first: int, end: int) -> None:
    for row in unroll(_BATCH):
        batch[row] = indices[min(first + row * WARP_SIZE + lane_index(), end - 1) * step]


def _take_slot(slots: Out, bin: int, is_owned: bool, bits: int) -> int:
    """The next slot of its bin for each lane that owns one, in the order of the lanes."""
    peers = ballot(is_owned)
    if peers == 0:
        return 0
    for bit in rolled(bits):
        is_set = bin >> bit & 1 != 0
        votes = ballot(is_set)
        peers &= where(is_set, votes, ~votes)
    slot = slots[bin] + count_ones(peers & (1 << lane_index()) - 1) if is_owned else 0
    sync_warp()
    if is_owned & (peers >> lane_index() == 1):
        slots[bin] = slot + 1
    sync_warp()
    return slot


def _counts_to_slots(table: Any, bins: int, below: int, partials: Any) -> None:
    """Turn the count of each warp in each bin into its first slot. `below` counts this thread's lower indices."""
    _, skipped = block_prefix(below, partials)
    column, total = table + thread_index(), 0
    if thread_index() < bins:
        for warp in unroll(_WARPS):
            total += column[warp * _MOST_BINS]
    slot = skipped + block_prefix(total, partials)[0]
    if thread_index() < bins:
        for warp in unroll(_WARPS):
            count = column[warp * _MOST_BINS]
            column[warp * _MOST_BINS] = slot
            slot += count
    sync_block()


def _sort_by_counting(
    keys: Out,
    order: Out,
    indices: In,
    planes: Grid,
    line: Axis,
    size: int,
    bits: int,
    blocks_per_plane: int,
    table: Any,
    partials: Any,
    status: Any,
) -> None:
    """A block places the terms of `2 ** bits` consecutive indices. Each warp reads a stretch of the line."""
    plane, bins = divide_unsigned(block_index(), blocks_per_plane), 1 << bits
    lowest = (block_index() - plane * blocks_per_plane) * bins
    source, slots, batch = indices + locate(plane, planes)[0], table + warp_index() * _MOST_BINS, local(indices, _BATCH)
    share = divide_unsigned(line.size + _WARPS * WARP_SIZE - 1, _WARPS * WARP_SIZE) * WARP_SIZE
    start, end = warp_index() * share, min(line.size, (warp_index() + 1) * share)
    for bin in rolled(lane_index(), bins, WARP_SIZE):
        slots[bin] = 0
    sync_warp()
    below, checked = 0, 0
    for first in rolled(start, end, _BATCH * WARP_SIZE):
        _read_batch(batch, source, line.steps, first, end)
        for row in unroll(_BATCH):
            index, is_term = batch[row], first + row * WARP_SIZE + lane_index() < end
            checked = where(is_inside(index, size), checked, index)
            below += is_term & is_inside(index, lowest)
            if is_term & is_inside(index - lowest, bins):
                add_atomically(slots, index - lowest, 1)
    if not is_inside(checked, size):
        report(status, checked)
    _counts_to_slots(table, bins, below, partials)
    for first in rolled(start, end, _BATCH * WARP_SIZE):
        _read_batch(batch, source, line.steps, first, end)
        for row in unroll(_BATCH):
            index, term = batch[row], first + row * WARP_SIZE + lane_index()
            is_owned = (term < end) & is_inside(index - lowest, bins)
            slot = _take_slot(slots, index - lowest, is_owned, bits)
            if is_owned & (slot < line.size):
                keys[plane * line.size + slot], order[plane * line.size + slot] = index, term


def _copy_checked(at: Any, keys: Out, indices: In, size: int, status: Any) -> None:
    keys[at[0]] = checked_offset(indices[at[1]], Extent(size, 1, False), status)


def grouped(plan: Plan, writes: Writes, failure: Failure) -> tuple[Buffer, Buffer]:
    """For each plane, its checked indices in ascending order, and the term that each came from."""
    size, line, planes = writes.extent.size, writes.line, writes.plane_count
    keys = plan.empty((planes, line.size), dtypes.int32 if size <= 1 << 31 else dtypes.int64)
    wanted = max(1, min(_WANTED_BLOCKS // planes, line.size // _TERMS_PER_BLOCK))
    bits = min(_MOST_BITS, ((size - 1) // wanted).bit_length())
    blocks = -(-size >> bits)
    if line.size > _LONGEST_COUNTED_LINE or planes * blocks * (line.size + _BLOCK_OVERHEAD) > _MOST_COUNTED_READS:
        dims = [(dim.size, dim.plane * line.size + dim.term, dim.indices) for dim in (*writes.planes, line)]
        for_positions(plan, _copy_checked, dims, keys, writes.indices, size, failure)
        return plan.run("sort.stable", keys, True, 1, False)
    order = plan.empty(keys.shape, dtypes.int64)
    grid = grid_of([dim.size for dim in writes.planes], [[dim.indices for dim in writes.planes]])
    layout = (grid, Axis(line.size, line.indices), size, bits, blocks)
    shared = (Scratch(dtypes.int32, _WARPS * _MOST_BINS), Scratch(dtypes.int64, _WARPS))
    operands = (keys, order, writes.indices, *layout, *shared, failure)
    plan.launch_blocks(_sort_by_counting, planes * blocks, _WARPS * WARP_SIZE, *operands)
    return keys, order
