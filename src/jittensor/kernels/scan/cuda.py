"""The CUDA grid round a scan, over contiguous operands seen as (planes, length, columns).

A team of 1 to 256 threads moves along each line, a tile at a time. A thread has a few chunks of the tile, which lie
beside those of its neighbours in the warp. Lines that are few and long are split over blocks, by their shape alone:
a first launch sums up each split, and in the second each block starts from the splits before its own.
"""

from __future__ import annotations

from math import prod
from typing import Any, NamedTuple

from jittensor.codegen.arguments import Const, Scratch
from jittensor.codegen.cuda.vocabulary import block_index, load_wide, store_wide, sync_block, thread_index
from jittensor.codegen.vocabulary import (
    In,
    Out,
    address_of,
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
from jittensor.kernels.reduce.definitions import MOST_MEMBERS, State
from jittensor.kernels.reduce.teams import (
    ENOUGH_BLOCKS,
    THREAD_BITS,
    THREADS,
    WARP_BITS,
    Team,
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


class Form(NamedTuple):
    """Constants. A thread has `chunks` chunks of `width` elements; those outside the line are read as `fill`."""

    width: Any
    chunks: Any
    is_row: Any
    fill: Any
    # Whether this launch only sums up the splits.
    sums_up: Any


class Lines(NamedTuple):
    total: int
    length: int
    columns: int
    reverse: int


class Splits(NamedTuple):
    """Each has `span` positions and `blocks` blocks. Their states wait in `slots`."""

    span: int
    blocks: int
    slots: Any
    spacing: int


def _mirrored(k: int, width: int) -> int:
    return width - 1 - k


def _in_order(x: Any, step: int) -> Any:
    return where(step < 0, shuffle(x, x, _mirrored), x)


def _lowest(place: Any, step: int, width: int) -> Any:
    return place + (1 - width if step < 0 else 0)


def _is_aligned(place: Any, width: int) -> bool:
    return address_of(place) & address_of(place + width) - address_of(place) - 1 == 0


def _inside(position: int, length: int, width: int) -> Any:
    lanes = iota(width, dtypes.int32)
    first, stop = convert(max(-1, min(-position, width)), dtypes.int32), max(0, min(length - position, width))
    return (lanes >= first) & (lanes < convert(stop, dtypes.int32))


def _read(line: Any, position: int, step: int, length: int, width: int, is_row: bool, fill: Any) -> Any:
    place = line + position * step
    if width == 1:
        return place[0] if position < length else cast(fill, line)
    if is_row and (position >= 0) & (position + width <= length) & _is_aligned(_lowest(place, step, width), width):
        return _in_order(load_wide(_lowest(place, step, width), 0, width), step)
    return gather(place, iota(width) * step, _inside(position, length, width), fill)


def _write(line: Any, position: int, step: int, length: int, width: int, is_row: bool, x: Any) -> None:
    place = line + position * step
    if width == 1:
        if position < length:
            place[0] = x
    elif is_row and (position >= 0) & (position + width <= length) & _is_aligned(_lowest(place, step, width), width):
        store_wide(_lowest(place, step, width), 0, _in_order(x, step))
    else:
        scatter(place, iota(width) * step, x, _inside(position, length, width))


def _warp_bits(team: Any) -> int:
    """A team has 2 to this power of threads in each of its warps."""
    return max(0, min(team.bits, WARP_BITS - team.low)) & 7


def _scan_warp(tree: Any, state: State, empty: State, team: Any) -> tuple[State, State]:
    """Of the team's threads in this warp: the states of those before this one, and of all."""
    before = empty
    for bit in rolled(team.low & 15, (team.low & 15) + _warp_bits(team)):
        other, is_later = from_lane(state, thread_index() ^ 1 << (bit & 7)), thread_index() >> (bit & 7) & 1 != 0
        before = each(where, is_later, tree.join(other, before), before)
        state = tree.join(each(where, is_later, other, state), each(where, is_later, state, other))
    return before, state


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
    return _scan_warps(tree, _scan_warp(tree, state, empty, team)[1], empty, team, shared, spacing)[1]


def _moved(pointer: Any, elements: int) -> Any:
    return pointer + elements


def _element(chunks: Any, chunk: int, k: int) -> Any:
    return lane(chunks[chunk], k)


def _keep(value: Any, array: Any, index: int) -> None:
    array[index] = value


def scan_lines(
    tree: Any, form: Any, team: Any, lines: Any, splits: Any, shared: Any, spacing: int, out: Out, *operands: In
) -> None:
    split = divide_unsigned(block_index(), splits.blocks)
    line, width = team_index(team, block_index() - split * splits.blocks), form.width
    # Spare teams have nothing to read or write, but they must reach the shuffles and barriers.
    is_spare, line = line >= lines.total, min(line, lines.total - 1)
    length, columns = 0 if is_spare else lines.length, 1 if form.is_row else lines.columns
    plane = line if form.is_row else divide_unsigned(line, columns)
    start = line + (plane + lines.reverse) * (lines.length - 1) * columns
    step, sources = -columns if lines.reverse else columns, each(_moved, operands, start)
    # A row's first chunk begins early, so that all are aligned.
    early = (~start if lines.reverse else start) & width - 1 if form.is_row else 0

    zero, distance = cast(0, out), width << _warp_bits(team)
    own = place_in(team) * width
    own = (own & -distance) * form.chunks + (own & distance - 1) - early
    carried = empty = tree.identity(zero)
    if not form.sums_up and split > 0:
        carried = _earlier_splits(tree, empty, team, split, line, lines, splits, shared, spacing)

    held, starts = (
        each(local, each(splat, (zero,) * len(operands), width), form.chunks),
        each(local, empty, form.chunks),
    )
    stop = min((split + 1) * splits.span, lines.length + (-lines.length & width - 1 and width - 1) * form.is_row)
    for tile in rolled(split * splits.span, stop, form.chunks * width << (team.bits & 15)):
        for chunk in unroll(form.chunks):
            read = each(_read, sources, tile + own + chunk * distance, step, length, width, form.is_row, form.fill)
            each(_keep, each(cast, read, out), held, chunk)
        in_warp = empty
        for chunk in unroll(form.chunks):
            state = tree.lift(*each(_element, held, chunk, 0))
            for k in unroll(1, width):
                state = tree.join(state, tree.lift(*each(_element, held, chunk, k)))
            before, total = _scan_warp(tree, state, empty, team)
            each(_keep, tree.join(in_warp, before), starts, chunk)
            in_warp = tree.join(in_warp, total)
        before, total = _scan_warps(tree, in_warp, empty, team, shared, spacing)
        if not form.sums_up:
            for chunk in unroll(form.chunks):
                state, values = tree.join(before, each(load, starts, chunk)), splat(zero, width)
                for k in unroll(width):
                    state = tree.join(state, tree.lift(*each(_element, held, chunk, k)))
                    value = tree.value(tree.join(carried, state))
                    values = value if width == 1 else with_lane(values, k, value)
                _write(out + start, tile + own + chunk * distance, step, length, width, form.is_row, values)
        carried = tree.join(carried, total)
    if form.sums_up and (place_in(team) == 0) & ~is_spare:
        each(save, carried, member_arrays(empty, splits.slots, splits.spacing), split * lines.total + line)


def launch_scan(plan: Plan, scan: Scan, out: Buffer, dim: int, reverse: bool, *sources: Buffer) -> None:
    dim = wrap_dim(dim, out.ndim)
    length, columns = prod(out.shape[dim : dim + 1]), prod(out.shape[dim + 1 :])
    lines = Lines(out.numel // length, length, columns, int(reverse))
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
    wanted, useful = ceiling_bits(ENOUGH_BLOCKS * THREADS // lines.total), ceiling_bits(-(-extent // (width * chunks)))
    if columns == 1:
        team = Team(0, min(max(wanted, WARP_BITS), useful, THREAD_BITS))
    else:
        # Neighbouring teams share a sector of 32 bytes, and whole lines of the cache when there are plenty.
        side_by_side = min(ceiling_bits(columns), ceiling_bits(32 // widest) if lines.total < 4096 else WARP_BITS)
        bits = min(wanted, useful, THREAD_BITS - side_by_side)
        team = Team(THREAD_BITS - bits, bits)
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
        form = Form(Const(width), Const(chunks), columns == 1, Const(scan.initial), sums_up)
        arguments = (TREES[scan], form, team, lines, Splits(span, blocks, slots, spacing), *shared, out, *operands)
        plan.launch_blocks(scan_lines, blocks * count, THREADS, *arguments)
