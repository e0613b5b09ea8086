"""The CUDA grid round a scan, over contiguous operands seen as (planes, length, columns).

A team of 1 to 256 threads moves along each line, a tile at a time. A thread has a few chunks of the tile, which lie
beside those of its neighbours in the warp. Lines that are few and long are split over blocks, by their shape alone:
a first launch sums up each split, and in the second each block starts from the splits before its own.
"""

from __future__ import annotations

from math import prod
from typing import Any, NamedTuple

from jittensor.codegen.arguments import Const, Scratch
from jittensor.codegen.cuda.vocabulary import (
    block_index,
    load_wide,
    spares_registers,
    store_wide,
    sync_block,
    thread_index,
)
from jittensor.codegen.vocabulary import (
    In,
    Out,
    cast,
    convert,
    divide_unsigned,
    each,
    gather,
    iota,
    lane,
    load,
    local,
    rolled,
    scatter,
    shuffle,
    splat,
    unroll,
    where,
    with_lane,
)
from jittensor.core import dtypes
from jittensor.core.shapes import wrap_dim
from jittensor.dispatch.plan import Buffer, Plan
from jittensor.kernels.alignment import is_aligned
from jittensor.kernels.reduce.definitions import MOST_MEMBERS, State
from jittensor.kernels.reduce.teams import (
    ENOUGH_BLOCKS,
    THREAD_BITS,
    THREADS,
    WARP_BITS,
    TeamBits,
    ceiling_bits,
    from_lane,
    member_arrays,
    no_slots,
    place_in,
    save,
    saved,
    team_index,
)
from jittensor.kernels.scan.definitions import SUM, Scan
from jittensor.kernels.scan.trees import TREES

# A second launch costs about as much time as so many tiles.
_FEW_TILES = 6
# A thread joins the states of at most so many splits.
_MOST_JOINED = 16
# Further than any offset in a tile.
_FAR = 1 << 20


class Form(NamedTuple):
    """Constants. A thread has `chunks` chunks of `width` elements; those outside the line are read as `fill`."""

    width: Any
    chunks: Any
    is_row: Any
    reverse: Any
    fill: Any
    # Whether this launch only sums up the splits.
    sums_up: Any


class Lines(NamedTuple):
    total: int
    length: int
    # The length, with room for a first chunk that begins early.
    extent: int
    columns: int


class Splits(NamedTuple):
    """Each has `span` positions and `blocks` blocks. Their states wait in `slots`."""

    span: int
    blocks: int
    slots: Any
    spacing: int


def _mirrored(k: int, width: int) -> int:
    return width - 1 - k


def _narrowed(position: int) -> Any:
    return convert(max(-_FAR, min(position, _FAR)), dtypes.int32)


def _inside(offset: Any, first: Any, stop: Any, width: int) -> Any:
    offsets = iota(width, dtypes.int32) + offset
    return (offsets >= first) & (offsets < stop)


def _read(own: Any, offset: Any, first: Any, stop: Any, step: int, width: int, is_row: bool, fill: Any) -> Any:
    """The chunk that is `offset` steps from `own`. Only the offsets from `first` to `stop` are in the line."""
    place = own + convert(offset, dtypes.int64) * step
    if width == 1:
        return place[0] if offset < stop else cast(fill, own)
    if is_row:
        lowest = place + (1 - width if step < 0 else 0)
        if (offset >= first) & (offset + width <= stop) & is_aligned(lowest, width):
            x = load_wide(lowest, 0, width)
            return shuffle(x, x, _mirrored) if step < 0 else x
    return gather(place, iota(width) * step, _inside(offset, first, stop, width), fill)


def _write(x: Any, own: Any, offset: Any, first: Any, stop: Any, step: int, width: int, is_row: bool) -> None:
    place = own + convert(offset, dtypes.int64) * step
    if width == 1:
        if offset < stop:
            place[0] = x
        return
    if is_row:
        lowest = place + (1 - width if step < 0 else 0)
        if (offset >= first) & (offset + width <= stop) & is_aligned(lowest, width):
            store_wide(lowest, 0, shuffle(x, x, _mirrored) if step < 0 else x)
            return
    scatter(place, iota(width) * step, x, _inside(offset, first, stop, width))


def _warp_bits(team: Any) -> int:
    """A team has 2 to this power of threads in each of its warps."""
    return max(0, min(team.bits, WARP_BITS - team.low)) & 7


def _keep(value: Any, array: Any, index: int) -> None:
    array[index] = value


def _scan_warp(tree: Any, totals: Any, befores: Any, count: int, team: Any) -> None:
    """Widen `count` states in `totals` from a thread's to those of its team's threads in this warp.

    `befores` start empty, and get those of the threads before this one. The scans hide each other's latency.
    """
    for bit in rolled(team.low & 15, (team.low & 15) + _warp_bits(team)):
        is_later = thread_index() >> (bit & 7) & 1 != 0
        for k in unroll(count):
            state, before = each(load, totals, k), each(load, befores, k)
            other = from_lane(state, thread_index() ^ 1 << (bit & 7))
            each(_keep, each(where, is_later, tree.join(other, before), before), befores, k)
            each(_keep, tree.join(each(where, is_later, other, state), each(where, is_later, state, other)), totals, k)


def _scan_warps(tree: Any, state: State, empty: State, team: Any, shared: Any, spacing: int) -> tuple[State, State]:
    """From the state of each of the team's warps: those of the warps before this one, and of all."""
    if team.bits == _warp_bits(team):
        return empty, state
    arrays, stride = member_arrays(state, shared, spacing), 1 << (team.low & 15) + _warp_bits(team)
    high = 1 << (team.low + team.bits & 15)
    first = thread_index() & (-high | (1 << (team.low & 15)) - 1)
    own = first + (thread_index() & high - stride)
    sync_block()
    if own == thread_index():
        each(save, state, arrays, own)
    sync_block()
    before = total = empty
    for other in rolled(first, first + high, stride):
        before = each(where, other == own, total, before)
        total = tree.join(total, each(saved, state, arrays, other))
    return before, total


def _earlier_splits(
    tree: Any, empty: State, team: Any, split: int, line: int, lines: Any, splits: Any, shared: Any, spacing: int
) -> State:
    arrays, share, state = member_arrays(empty, splits.slots, splits.spacing), (split >> (team.bits & 15)) + 1, empty
    for earlier in rolled(place_in(team) * share, min(split, (place_in(team) + 1) * share)):
        state = tree.join(state, each(saved, empty, arrays, earlier * lines.total + line))
    totals, befores = each(local, empty, 1), each(local, empty, 1)
    each(_keep, state, totals, 0)
    each(_keep, empty, befores, 0)
    _scan_warp(tree, totals, befores, 1, team)
    return _scan_warps(tree, each(load, totals, 0), empty, team, shared, spacing)[1]


def _moved(pointer: Any, elements: int) -> Any:
    return pointer + elements


def _element(chunks: Any, chunk: int, k: int) -> Any:
    return lane(chunks[chunk], k)


def _scan_tile(
    tree: Any, form: Any, team: Any, carried: State, window: Any, shared: Any, spacing: int, out: Any, sources: Any
) -> State:
    """The pointers are to this thread's first element. Returns `carried` joined with the tile."""
    zero, width, chunks = cast(0, out), form.width, form.chunks
    empty, distance = tree.identity(zero), convert(width << _warp_bits(team), dtypes.int32)
    held = each(local, each(splat, (zero,) * len(sources), width), chunks)
    totals, befores = each(local, empty, chunks), each(local, empty, chunks)
    for chunk in unroll(chunks):
        offset = convert(chunk, dtypes.int32) * distance
        each(_keep, each(cast, each(_read, sources, offset, *window, form.fill), out), held, chunk)
    for chunk in unroll(chunks):
        state = tree.lift(*each(_element, held, chunk, 0))
        for k in unroll(1, width):
            state = tree.join(state, tree.lift(*each(_element, held, chunk, k)))
        each(_keep, state, totals, chunk)
        each(_keep, empty, befores, chunk)
    _scan_warp(tree, totals, befores, chunks, team)
    in_warp = each(load, totals, 0)
    for chunk in unroll(1, chunks):
        each(_keep, tree.join(in_warp, each(load, befores, chunk)), befores, chunk)
        in_warp = tree.join(in_warp, each(load, totals, chunk))
    before, total = _scan_warps(tree, in_warp, empty, team, shared, spacing)
    if not form.sums_up:
        for chunk in unroll(chunks):
            state, values = tree.join(before, each(load, befores, chunk)), splat(zero, width)
            for k in unroll(width):
                state = tree.join(state, tree.lift(*each(_element, held, chunk, k)))
                # The large part comes last, so it is rounded only once.
                value = tree.value(tree.join(carried, state))
                values = value if width == 1 else with_lane(values, k, value)
            _write(values, out, convert(chunk, dtypes.int32) * distance, *window)
    return tree.join(carried, total)


@spares_registers
def scan_lines(
    tree: Any, form: Any, team: Any, lines: Any, splits: Any, shared: Any, spacing: int, out: Out, *operands: In
) -> None:
    split = divide_unsigned(block_index(), splits.blocks)
    line, width = team_index(team, block_index() - split * splits.blocks), form.width
    # Spare teams have nothing to read or write, but they must reach the shuffles and barriers.
    is_spare, line = line >= lines.total, min(line, lines.total - 1)
    length, columns = 0 if is_spare else lines.length, 1 if form.is_row else lines.columns
    plane = line if form.is_row else divide_unsigned(line, columns)
    start = line + (plane + (1 if form.reverse else 0)) * (lines.length - 1) * columns
    step = -columns if form.reverse else columns
    # A row's first chunk begins early, so that all are aligned.
    early = (~start if form.reverse else start) & width - 1 if form.is_row else 0
    own, distance = place_in(team) * width, width << _warp_bits(team)
    own = (own & -distance) * form.chunks + (own & distance - 1) - early

    carried = tree.identity(cast(0, out))
    if not form.sums_up and split > 0:
        carried = _earlier_splits(tree, carried, team, split, line, lines, splits, shared, spacing)
    stop = min((split + 1) * splits.span, lines.extent)
    for tile in rolled(split * splits.span, stop, form.chunks * width << (team.bits & 15)):
        window = (_narrowed(-tile - own), _narrowed(length - tile - own), step, width, form.is_row)
        index = start + (tile + own) * step
        carried = _scan_tile(
            tree, form, team, carried, window, shared, spacing, out + index, each(_moved, operands, index)
        )
    if form.sums_up and (place_in(team) == 0) & ~is_spare:
        each(save, carried, member_arrays(carried, splits.slots, splits.spacing), split * lines.total + line)


def launch_scan(plan: Plan, scan: Scan, out: Buffer, dim: int, reverse: bool, *sources: Buffer) -> None:
    dim = wrap_dim(dim, out.ndim)
    length, columns = prod(out.shape[dim : dim + 1]), prod(out.shape[dim + 1 :])
    operands = [plan.contiguous(each) for each in sources]
    widest = max([each.dtype.itemsize for each in (out, *operands)])
    if any(each.dtype.is_complex for each in (out, *operands)):
        width, chunks = 1, 2
    elif columns == 1:
        width = min(8, 16 // widest)
        chunks = min(4, 16 // width) if scan is SUM else 1
    else:
        width, chunks = 8 if scan is SUM else 4, 1

    extent = length + (width - 1 if columns == 1 and length % width else 0)
    lines = Lines(out.numel // length, length, extent, columns)
    wanted, useful = ceiling_bits(ENOUGH_BLOCKS * THREADS // lines.total), ceiling_bits(-(-extent // (width * chunks)))
    if columns == 1:
        team = TeamBits(0, min(max(wanted, WARP_BITS), useful, THREAD_BITS))
    else:
        # Neighbouring teams share a sector of 32 bytes, and whole lines of the cache when there are plenty.
        side_by_side = min(ceiling_bits(columns), ceiling_bits(32 // widest) if lines.total < 4096 else WARP_BITS)
        bits = min(wanted, useful, THREAD_BITS - side_by_side)
        team = TeamBits(THREAD_BITS - bits, bits)
    tile, blocks = width * chunks << team.bits, -(-(lines.total << team.bits) // THREADS)
    tiles, parts = -(-extent // tile), 1
    # Splitting reads the operands twice, so it pays only if most of the device would be idle.
    if tiles > _FEW_TILES and 4 * blocks < ENOUGH_BLOCKS:
        parts = min(ENOUGH_BLOCKS // blocks, tiles, _MOST_JOINED << team.bits)
    span = -(-tiles // parts) * tile
    parts = -(-extent // span)

    words = max(1, dtypes.compute_type(out.dtype).itemsize // 8)
    spacing = words * lines.total * parts
    slots = plan.empty((MOST_MEMBERS, spacing), dtypes.int64) if parts > 1 else no_slots(out)
    shared = Scratch(dtypes.int64, MOST_MEMBERS * words * THREADS), words * THREADS
    for sums_up, count in ((True, parts - 1), (False, parts)):
        form = Form(Const(width), Const(chunks), columns == 1, reverse, Const(scan.initial), sums_up)
        arguments = (
            TREES[scan.advance],
            form,
            team,
            lines,
            Splits(span, blocks, slots, spacing),
            *shared,
            out,
            *operands,
        )
        plan.launch_blocks(scan_lines, blocks * count, THREADS, *arguments)
