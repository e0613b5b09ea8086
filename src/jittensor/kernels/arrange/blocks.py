"""Pieces of the CUDA kernels that move and count elements."""

from __future__ import annotations

from jittensor.codegen.cuda.abi import WARP_SIZE
from jittensor.codegen.cuda.vocabulary import (
    block_size,
    lane_index,
    load_wide,
    shuffle_from,
    store_wide,
    sync_block,
    warp_index,
)
from jittensor.codegen.vocabulary import In, Out, address_of, reinterpret, unroll, vload, vstore, where
from jittensor.core.dtypes import int64

CHUNK_BYTES = 16


def move_chunk(target: Out, source: In, width: int) -> None:
    """Copy one element, or the `width` that make 16 bytes, in as few accesses as their alignment allows."""
    if width == 1:
        target[0] = source[0]
    elif (address_of(target) | address_of(source)) & CHUNK_BYTES - 1 == 0:
        store_wide(reinterpret(target, int64), 0, load_wide(reinterpret(source, int64), 0, 2))
    elif address_of(target) & CHUNK_BYTES - 1 == 0:
        store_wide(target, 0, vload(source, 0, width))
    else:
        vstore(target, 0, vload(source, 0, width))


def _warp_totals(count: int) -> int:
    """The sum of the counts of this lane and those before it."""
    for step in unroll(5):
        earlier = shuffle_from(count, lane_index() - (1 << step))
        count += where(lane_index() >= 1 << step, earlier, 0)
    return count


def block_prefix(count: int, partials: Out) -> tuple[int, int]:
    """The sum of the counts of the threads before this one, and of all. `partials` has an int64 for each warp."""
    within = _warp_totals(count)
    sync_block()  # `partials` may still be in use
    if lane_index() == WARP_SIZE - 1:
        partials[warp_index()] = within
    sync_block()
    own = partials[lane_index()] if lane_index() < block_size() // WARP_SIZE else 0
    totals = _warp_totals(own)
    return shuffle_from(totals - own, warp_index()) + within - count, shuffle_from(totals, WARP_SIZE - 1)
