"""A stable merge sort of integer keys on CUDA.

A block sorts a tile in shared memory: many short rows, or a part of a long one. Each thread sorts 16 keys in its
registers, and the runs are then merged in pairs. Runs longer than a tile are merged by further launches, in which
each block makes one tile of the result. To select k elements, every merge stops after k; and if k is small, the best
of each tile make a shorter row, which is treated in the same way.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from jittensor.codegen.arguments import Scratch
from jittensor.codegen.cuda.vocabulary import (
    ballot,
    block_index,
    block_size,
    spares_registers,
    sync_block,
    thread_index,
)
from jittensor.codegen.vocabulary import (
    In,
    convert,
    count_ones,
    divide_unsigned,
    dtype_of,
    highest,
    local,
    rolled,
    unroll,
    where,
)
from jittensor.core.dtypes import int16, int32
from jittensor.core.shapes import wrap_dim
from jittensor.dispatch.plan import Buffer, Plan
from jittensor.kernels.reduce.teams import ceiling_bits
from jittensor.kernels.sort.portable import key_type, keyed_value, sort_key
from jittensor.runtime.cuda import session

_OWN = 16
_THREADS, _MOST_THREADS = 256, 1024
_TILE, _LARGE_TILE = _OWN * _THREADS, _OWN * _MOST_THREADS
# A large tile takes a multiprocessor to itself, so it pays only if there are about as many as those.
_ENOUGH_LARGE_TILES = 96
# Half a warp searches for each end of a merged tile.
_PROBES = 16


class Elements(NamedTuple):
    """The operand's rows. `flip` is all ones for a descending order, else zero."""

    x: Any
    stride: int
    flip: int


class Keyed(NamedTuple):
    """Keys, and where in its row the element of each is."""

    keys: Any
    positions: Any


class Results(NamedTuple):
    """Rows of `length`: values and indices if they are `final`, else keys and positions."""

    values: Any
    positions: Any
    length: int
    final: Any


def _narrow(x: int) -> Any:
    return convert(x, int32)


def _slot(index: Any) -> Any:
    """Where an index is in shared memory: always inside it, and in another bank than those a multiple of 16 away."""
    return (index ^ index >> 5 & _OWN - 1) & _OWN * block_size() - 1


def _at(array: Any, index: Any) -> Any:
    return convert(array[_slot(index)], dtype_of(array))


def _merge(own: Any, tile: Any, a: Any, a_count: Any, b: Any, b_count: Any, skipped: Any) -> None:
    """Take the keys that follow the first `skipped` in the merger of two runs. Of equal keys, `a`'s come first."""
    low, high = max(0, skipped - b_count), min(skipped, a_count)
    while low < high:
        middle = low + high >> 1
        is_taken = _at(tile.keys, a + middle) <= _at(tile.keys, b + skipped - 1 - middle)
        low, high = where(is_taken, middle + 1, low), where(is_taken, high, middle)
    a_stop, b_stop, a, b = a + a_count, b + b_count, a + low, b + skipped - low
    a_key, b_key = _at(tile.keys, a), _at(tile.keys, b)
    for k in unroll(_OWN):
        is_b = (b < b_stop) & ((a >= a_stop) | (b_key < a_key))
        taken = where(is_b, b, a)
        own.keys[k], own.positions[k] = where(is_b, b_key, a_key), _at(tile.positions, taken)
        following = _at(tile.keys, taken + 1)
        a, a_key = where(is_b, a, taken + 1), where(is_b, a_key, following)
        b, b_key = where(is_b, taken + 1, b), where(is_b, following, b_key)


def _share(own: Any, tile: Any, first: Any) -> None:
    for k in unroll(_OWN):
        slot = _slot(first) ^ _narrow(k)
        tile.keys[slot], tile.positions[slot] = own.keys[k], own.positions[k]


def _sort_own(own: Any, tile: Any, first: Any, row_mask: Any) -> None:
    """Sort this thread's places in the tile, by counting the keys of its row that each key passes or is passed by."""
    keys, ranks = own.keys, own.positions
    for k in unroll(_OWN):
        keys[k], ranks[k] = tile.keys[_slot(first) ^ _narrow(k)], k
    for k in unroll(_OWN):
        for j in unroll(_OWN):
            if j < k:
                is_less = convert(keys[k], dtype_of(keys)) < convert(keys[j], dtype_of(keys))
                passes = _narrow(is_less & (_narrow(j ^ k) <= row_mask))
                ranks[j], ranks[k] = _narrow(ranks[j]) + passes, _narrow(ranks[k]) - passes
    for k in unroll(_OWN):
        slot = _slot(first) ^ _narrow(ranks[k])
        tile.keys[slot], tile.positions[slot] = keys[k], first + _narrow(k) & row_mask


def _emit(results: Any, elements: Any, row: int, place: int, key: Any, position: int) -> None:
    index = row * results.length + place
    results.positions[index] = position
    if results.final:
        key ^= convert(elements.flip, dtype_of(key))
        results.values[index] = keyed_value(key, elements.x + (row * elements.stride + position))
    else:
        results.values[index] = key


@spares_registers
def sort_tiles(
    elements: Elements,
    earlier: Any,
    results: Results,
    rows: int,
    length: int,
    parts: int,
    row_bits: int,
    kept: int,
    kept_bits: int,
    tile: Any,
) -> None:
    """A row has `parts` tiles, or 2 ** `row_bits` places in one. The first `kept` of each sorted part are results.

    The keys are those of the elements, unless there are `earlier` results.
    """
    thread, row_bits, size = _narrow(thread_index()), _narrow(row_bits & 15), _OWN * block_size()
    group = divide_unsigned(block_index(), parts)
    part, first_row, row_mask = block_index() - group * parts, group * (size >> row_bits), (_narrow(1) << row_bits) - 1
    count, last_row = _narrow(min(size, length - part * size)), _narrow(min(size, rows - 1 - first_row))
    own = Keyed(local(dtype_of(tile.keys), _OWN), local(int32, _OWN))
    for k in unroll(_OWN):
        index = thread + _narrow(k * block_size())
        row, column = first_row + min(index >> row_bits, last_row), part * size + min(index & row_mask, count - 1)
        if earlier is None:
            key = sort_key(elements.x[row * elements.stride + column], elements.x, tile.keys)
            key ^= convert(elements.flip, dtype_of(tile.keys))
        else:
            key = convert(earlier.keys[row * length + column], dtype_of(tile.keys))
        own.keys[k] = where(index & row_mask < count, key, convert(highest(tile.keys), dtype_of(tile.keys)))
    for k in unroll(_OWN):
        tile.keys[_slot(thread + _narrow(k * block_size()))] = own.keys[k]
    sync_block()
    _sort_own(own, tile, thread * _OWN, row_mask)
    sync_block()

    for bits in rolled(4, row_bits):
        # The threads that have work are the first ones, so that whole warps rest when merges stop early.
        run, made_bits = _narrow(1 << (bits & 15)), _narrow(max(4, min(bits + 1, kept_bits)) & 15)
        a, skipped = (thread * _OWN >> made_bits) * 2 * run, thread * _OWN & (_narrow(1) << made_bits) - 1
        left, most = count - (a & row_mask), min(run, _narrow(kept))
        works = (a < size) & (a >> row_bits <= last_row) & (skipped < min(left, _narrow(kept))) & (left > run)
        if works:
            _merge(own, tile, a, most, a + run, min(most, left - run), skipped)
        sync_block()
        if works:
            _share(own, tile, a + skipped)
        sync_block()

    made_bits = min(row_bits, _narrow(kept_bits & 15))
    for made in rolled(thread, min(last_row + 1, size >> row_bits) << made_bits, block_size()):
        row, place = first_row + (made >> made_bits), made & (1 << made_bits) - 1
        if place < min(count, kept):
            index = _narrow((made >> made_bits << row_bits) + place)
            position = part * size + _at(tile.positions, index)
            if earlier is not None:
                position = earlier.positions[row * length + position]
            _emit(results, elements, row, part * kept + place, _at(tile.keys, index), position)


def _taken_from_first(a: In, a_count: int, b: In, b_count: int, merged: int) -> int:
    """How many of the first `merged` keys are `a`'s. Each half of a warp makes a search, with a probe in each lane."""
    low, high, probe = max(0, merged - b_count), min(merged, a_count), thread_index() & _PROBES - 1
    while ballot(low < high):
        spacing = (high - low >> 4) + 1
        place = low + (probe + 1) * spacing - 1
        votes = ballot(place < high and a[place] <= b[merged - 1 - place])
        low += count_ones(votes >> (thread_index() & _PROBES) & (1 << _PROBES) - 1) * spacing
        high = min(high, low + spacing - 1)
    return low


@spares_registers
def merge_runs(
    elements: Elements, earlier: Any, results: Results, length: int, parts: int, run: int, kept: int, tile: Any
) -> None:
    """Merge each pair of sorted runs of `run` keys, as far as the first `kept`. A row has `parts` blocks."""
    thread, size = _narrow(thread_index()), _OWN * block_size()
    row = divide_unsigned(block_index(), parts)
    start = (block_index() - row * parts) * size
    skipped = start & 2 * run - 1
    a, left = row * length + start - skipped, length - (start - skipped)
    a_count, b_count = min(run, kept, left), max(0, min(run, kept, left - run))
    count = _narrow(min(size, min(kept, a_count + b_count) - skipped))
    if count <= 0:
        return
    if thread < 2 * _PROBES:
        merged = skipped + (count if thread >= _PROBES else 0)
        taken = _taken_from_first(earlier.keys + a, a_count, earlier.keys + (a + run), b_count, merged)
        if thread & _PROBES - 1 == 0:
            tile.positions[thread >> 4] = taken
    sync_block()
    from_a = _narrow(tile.positions[1] - tile.positions[0])
    a, b = a + tile.positions[0], a + run + skipped - tile.positions[0] - from_a
    own = Keyed(local(dtype_of(tile.keys), _OWN), local(int32, _OWN))
    for k in unroll(_OWN):
        index = min(thread + _narrow(k * block_size()), count - 1)
        source = where(index < from_a, a, b) + index
        own.keys[k], own.positions[k] = earlier.keys[source], earlier.positions[source]
    sync_block()
    for k in unroll(_OWN):
        slot = _slot(thread + _narrow(k * block_size()))
        tile.keys[slot], tile.positions[slot] = own.keys[k], own.positions[k]
    sync_block()
    _merge(own, tile, _narrow(0), from_a, from_a, count - from_a, min(thread * _OWN, count))
    sync_block()
    _share(own, tile, thread * _OWN)
    sync_block()
    for place in rolled(thread, count, block_size()):
        _emit(
            results, elements, row, start + place, _at(tile.keys, _narrow(place)), _at(tile.positions, _narrow(place))
        )


def _sort_rows(plan: Plan, final: Results, x: Buffer, descending: bool) -> None:
    (rows, length), k, keys = x.shape, final.length, key_type(x.dtype)
    elements, earlier = Elements(x, x.strides[0], -int(descending)), None

    def room(length: int) -> Results:
        return Results(plan.empty((rows, length), keys), plan.empty((rows, length), int32), length, False)

    fits_large = keys is int32 and session.architecture(plan.device) >= 80
    is_large = fits_large and length > _TILE and 4 * k > _TILE and x.numel >= _ENOUGH_LARGE_TILES * _LARGE_TILE
    size = _LARGE_TILE if is_large else _TILE
    selects = 4 * k <= size
    while True:
        parts, row_bits = -(-length // size), ceiling_bits(min(size, length))
        kept = k if parts == 1 or selects else size
        results = final if parts == 1 else room((parts - 1) * kept + min(kept, length - (parts - 1) * size))
        shape = (rows, length, parts, row_bits, kept, ceiling_bits(kept))
        blocks, tile = -(-rows // (size >> row_bits)) * parts, Keyed(Scratch(keys, size), Scratch(int16, size))
        plan.launch_blocks(sort_tiles, blocks, size // _OWN, elements, earlier, results, *shape, tile)
        if parts == 1:
            return
        earlier, length = Keyed(results.values, results.positions), results.length
        if not selects:
            break

    spare, tile = room(length) if 2 * size < length else final, Keyed(Scratch(keys, _TILE), Scratch(int32, _TILE))
    for bits in range(ceiling_bits(size), ceiling_bits(length)):
        is_last = 2 << bits >= length
        earlier, parts = Keyed(results.values, results.positions), -(-(k if is_last else length) // _TILE)
        results, spare = final if is_last else spare, results
        plan.launch_blocks(
            merge_runs, rows * parts, _THREADS, elements, earlier, results, length, parts, 1 << bits, k, tile
        )


def _launch(plan: Plan, out: tuple[Buffer, Buffer], self: Buffer, dim: int, descending: bool) -> None:
    """The results' length says how much of each sorted row is wanted. Rows are first made consecutive."""
    dim = wrap_dim(dim, self.ndim)
    order = [each for each in range(self.ndim) if each != dim]
    order.sort(key=out[0].strides.__getitem__, reverse=True)
    x, *targets = [each.permute((*order, dim)) if each.ndim else each.expand((1,)) for each in (self, *out)]
    length = x.shape[-1]
    x = plan.reshape(x if x.strides[-1] == 1 else plan.contiguous(x), (x.numel // length, length))
    values, indices = [each if each.is_contiguous else plan.empty(each.shape, each.dtype) for each in targets]
    _sort_rows(plan, Results(values, indices, values.shape[-1], True), x, descending)
    for target, result in zip(targets, (values, indices), strict=True):
        if target is not result:
            plan.copy(target, result)


def sort(plan: Plan, out: tuple[Buffer, Buffer], self: Buffer, stable: bool | None, dim: int, descending: bool) -> None:
    _launch(plan, out, self, dim, descending)


def topk(plan: Plan, out: tuple[Buffer, Buffer], self: Buffer, k: int, dim: int, largest: bool, sorted: bool) -> None:
    _launch(plan, out, self, dim, largest)
