"""A parallel, stable sort of coordinates.

Entries are dealt into buckets by the top bits of their keys. Each bucket is then sorted in the cache, as words that
hold the rest of a key above the number of its entry.
"""

from __future__ import annotations

from math import prod
from typing import Any, NamedTuple

from jittensor.codegen.arguments import Scratch
from jittensor.codegen.vocabulary import In, Out, divide_unsigned, leading_zeros, memset, rolled, shift_right_logical
from jittensor.core import dtypes
from jittensor.core.shapes import Shape
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.sort.cpu_rows import WIDEST_DIGIT, distribute
from jittensor.kernels.sparse import portable

_BUCKET_BITS = 12  # of the entries in an average bucket
_MOST_TOP_BITS = 11
_SHORTEST_BLOCK, _MOST_BLOCKS = 1 << 14, 64


class Split(NamedTuple):
    """`entries`, in `blocks` of `length`, go to `buckets` by what is above the `low_bits` of their keys."""

    entries: int
    blocks: int
    length: int
    buckets: int
    low_bits: int
    entry_bits: int


def _count_block(block: int, tallies: Out, keys: In, split: Any) -> None:
    own = tallies + block * split.buckets
    memset(own, 0, split.buckets)
    for entry in rolled(block * split.length, min((block + 1) * split.length, split.entries)):
        own[keys[entry] >> (split.low_bits & 63)] += 1


def _place_blocks(_: int, tallies: Out, bounds: Out, split: Any) -> None:
    """Each tally becomes where its block's entries start in its bucket."""
    passed = 0
    for bucket in rolled(split.buckets):
        bounds[bucket] = passed
        for slot in rolled(bucket, split.blocks * split.buckets, split.buckets):
            tallies[slot], passed = passed, passed + tallies[slot]
    bounds[split.buckets] = passed


def _deal_block(block: int, words: Out, tallies: Out, keys: In, split: Any) -> None:
    own, low_bits, entry_bits = tallies + block * split.buckets, split.low_bits & 63, split.entry_bits & 63
    for entry in rolled(block * split.length, min((block + 1) * split.length, split.entries)):
        key = keys[entry]
        place = own[key >> low_bits]
        own[key >> low_bits] = place + 1
        words[place] = ((key & ((1 << low_bits) - 1)) << entry_bits) | entry


def _sort_buckets(
    start: int, stop: int, keys: Any, order: Out, dealt: Any, bounds: In, split: Any, counts: Any
) -> None:
    entry_bits = split.entry_bits & 63
    for bucket in rolled(start, stop):
        first, count = bounds[bucket], bounds[bucket + 1] - bounds[bucket]
        words, spare, shift, top = dealt + first, keys + first, entry_bits, entry_bits + split.low_bits
        widest = min(WIDEST_DIGIT, max(4, 64 - leading_zeros(count)))
        for passes_left in rolled(divide_unsigned(split.low_bits + widest - 1, widest) if count > 1 else 0, 0, -1):
            bits = divide_unsigned(top - shift + passes_left - 1, passes_left)
            distribute(spare, words, count, counts, shift, bits)
            words, spare, shift = spare, words, shift + bits
        for place in range(count):
            order[first + place] = words[place] & ((1 << entry_bits) - 1)
        for place in rolled(count):
            keys[first + place] = (bucket << split.low_bits) | shift_right_logical(words[place], entry_bits)


def sort_entries(plan: Plan, out: tuple[Buffer, Buffer], indices: Buffer, sizes: Shape) -> None:
    keys, order = out
    count, key_bits = keys.numel, (prod(sizes) - 1).bit_length()
    entry_bits = (count - 1).bit_length()
    top_bits = min(max(entry_bits - _BUCKET_BITS, key_bits + entry_bits - 64, 0), _MOST_TOP_BITS, key_bits)
    if key_bits - top_bits + entry_bits > 64 or order.dtype is not dtypes.int32:
        return portable.sort_entries(plan, out, indices, sizes)
    blocks = min(-(-count // _SHORTEST_BLOCK), _MOST_BLOCKS)
    split = Split(count, blocks, -(-count // blocks), 1 << top_bits, key_bits - top_bits, entry_bits)
    tallies, bounds = plan.empty((blocks, split.buckets), dtypes.int32), plan.empty((split.buckets + 1,), dtypes.int32)
    words, counts = plan.empty((count,), dtypes.int64), Scratch(dtypes.int32, 1 << WIDEST_DIGIT)
    portable.linear_keys(plan, keys, indices, sizes)
    plan.for_each(_count_block, blocks, 1.0 * split.length, tallies, keys, split)
    plan.for_each(_place_blocks, 1, 1.0 * tallies.numel, tallies, bounds, split)
    plan.for_each(_deal_block, blocks, 2.0 * split.length, words, tallies, keys, split)
    plan.launch(_sort_buckets, split.buckets, 8.0 * count / split.buckets, keys, order, words, bounds, split, counts)
