"""The CUDA grid round a reduction. It reads any strides in place.

A team of 1 to 256 threads serves an output. Its threads are neighbours if the output's elements are (rows); if the
outputs lie side by side (columns), neighbours belong to different teams. A thread reads chunks of up to 16 bytes: so
many elements of a row, or one element of so many columns. It combines the few chunks of a step as a tree, and takes
few steps, so float32 sums do not drift. Outputs that are few or long are split over blocks, by their shape alone, and
a second launch merges the blocks' states.
"""

from __future__ import annotations

from math import prod
from typing import Any, NamedTuple

from jittensor.codegen.arguments import Const, Scratch
from jittensor.codegen.cuda.vocabulary import block_index, load_wide, spares_registers
from jittensor.codegen.vocabulary import (
    cast,
    convert,
    divide_unsigned,
    each,
    gather,
    iota,
    is_pointer,
    lane,
    load,
    rolled,
    scatter,
    splat,
    unroll,
    width_of,
)
from jittensor.core import dtypes
from jittensor.core.shapes import Shape, merge_dims
from jittensor.core.spec import Spec
from jittensor.dispatch.plan import Buffer, Plan, Scalar
from jittensor.kernels.alignment import is_aligned
from jittensor.kernels.pointwise.layout import plane_offset
from jittensor.kernels.reduce.definitions import MOST_MEMBERS, Reduction, State
from jittensor.kernels.reduce.sources import Source, elements
from jittensor.kernels.reduce.teams import (
    ENOUGH_BLOCKS,
    THREAD_BITS,
    THREADS,
    WARP_BITS,
    TeamBits,
    ceiling_bits,
    combine_team,
    member_arrays,
    no_slots,
    place_in,
    save,
    saved,
    team_index,
)

_CHUNK_BYTES, _LINE_BYTES = 16, 128
# A thread takes at most so many steps. A second launch costs about as much time as the fewer.
_MOST_STEPS, _FEW_STEPS = 16, 8
_MERGED_AT_ONCE = 4
# With more operands than this, the loads of a whole step would not fit in registers.
_MOST_IN_FLIGHT = 4


class Form(NamedTuple):
    """Constants. A chunk has `width` elements, for `lanes` outputs: 1 or all. A step has `step` chunks."""

    element: Any
    position: Any
    width: Any
    lanes: Any
    step: Any


class Walk(NamedTuple):
    """A pointer, the distance between the lanes of a state, and the strides of the kept dimensions."""

    pointer: Any
    step: int
    strides: Any


class Outputs(NamedTuple):
    """The kept dimensions, innermost first, counted in teams."""

    teams: int
    rank: int
    sizes: Any
    results: Any
    # A tuple of at most one.
    centres: Any
    scalars: Any
    # The elements of each.
    elements: int


class Chunks(NamedTuple):
    """Those of one team. With one reduced dimension, they are `stride` apart and `sizes` is None."""

    total: int
    stride: int
    rank: int
    sizes: Any
    strides: Any


class Splits(NamedTuple):
    """Each has `span` chunks and `blocks` blocks. If there are several, their states wait in `slots`."""

    per_output: int
    span: int
    blocks: int
    slots: Any
    spacing: int


def _initial(reduction: Any, form: Any) -> State:
    return reduction.initial(splat(cast(0, form.element), form.lanes), splat(convert(0, form.position), form.lanes))


def _start(walk: Any, output: int, rank: int, sizes: Any) -> Any:
    return walk.pointer + plane_offset(output, rank, sizes, walk.strides)


def _centre(walk: Any, output: int, rank: int, sizes: Any, lanes: int) -> Any:
    place = _start(walk, output, rank, sizes)
    return place[0] if lanes == 1 else gather(place, iota(lanes) * walk.step)


def _put(value: Any, walk: Any, output: int, rank: int, sizes: Any) -> None:
    place = _start(walk, output, rank, sizes)
    if width_of(value) == 1:
        place[0] = value
    else:
        scatter(place, iota(width_of(value)) * walk.step, value)


def _given(outputs: Any, output: int, lanes: int) -> State:
    return each(_centre, outputs.centres, output, outputs.rank, outputs.sizes, lanes) + outputs.scalars


def _finish(reduction: Any, state: State, given: State, outputs: Any, output: int) -> None:
    values = reduction.finish(state, outputs.elements, given)
    each(_put, values[: len(outputs.results)], outputs.results, output, outputs.rank, outputs.sizes)


def _places(start: int, chunks: Any, chunk: int, distance: int, count: int) -> Any:
    if count == 0:
        return ()
    if chunks.sizes is None:
        offset = chunk * chunks.stride
    else:
        offset = plane_offset(chunk, chunks.rank, chunks.sizes, chunks.strides)
    return (start + offset,) + _places(start, chunks, chunk + distance, distance, count - 1)


def _gathered(pointer: Any, place: int, width: int) -> Any:
    # LLVM would take `vload` for the same access as `load_wide`, and keep only the narrow one.
    return gather(pointer + place, iota(width))


def _is_wide(operand: Any, start: int, width: int) -> int:
    return int(is_aligned(operand + start, width)) if is_pointer(operand) else 1


def _read_each(source: Any, places: Any, width: int, read: Any, *more: Any) -> Any:
    if len(places) == 0:
        return ()
    return (elements(source, width, read, places[0], *more),) + _read_each(source, places[1:], width, read, *more)


def _read(source: Any, start: int, places: Any, width: int) -> Any:
    """One branch for all, so that the loads are in flight together."""
    if width == 1:
        return _read_each(source, places, width, load)
    if sum(each(_is_wide, source.operands, start, width)) == len(source.operands):
        return _read_each(source, places, width, load_wide, width)
    return _read_each(source, places, width, _gathered, width)


def _zeros(form: Any, count: int) -> Any:
    if count == 0:
        return ()
    return (splat(cast(0, form.element), form.width),) + _zeros(form, count - 1)


def _read_in_turn(form: Any, source: Any, start: int, chunks: Any, first: int, distance: int, count: int) -> Any:
    """In a loop, so that only one chunk's addresses and loads take registers."""
    read = _zeros(form, count)
    for turn in rolled(count):
        chunk = _read(source, start, _places(start, chunks, first + turn * distance, distance, 1), form.width)[0]
        read = read[1:] + (cast(chunk, form.element),)
    return read


def _chunk_state(x: Any, chunk: int, reduction: Any, form: Any, given: State) -> State:
    x, state, position = cast(x, form.element), _initial(reduction, form), convert(chunk, form.position)
    if form.lanes == form.width:
        return reduction.take(state, x, position, given)
    for k in unroll(form.width):
        state = reduction.take(state, lane(x, k), position * form.width + convert(k, form.position), given)
    return state


def _tree(reduction: Any, form: Any, read: Any, first: int, distance: int, given: State) -> State:
    if len(read) == 1:
        return _chunk_state(read[0], first, reduction, form, given)
    half = len(read) // 2
    early = _tree(reduction, form, read[:half], first, distance, given)
    return reduction.combine(early, _tree(reduction, form, read[half:], first + half * distance, distance, given))


def _step(reduction: Any, form: Any, x: Any, chunks: Any, first: int, distance: int, count: int, given: State) -> State:
    source, start = x
    if len(source.operands) > _MOST_IN_FLIGHT:
        read = _read_in_turn(form, source, start, chunks, first, distance, count)
    else:
        read = _read(source, start, _places(start, chunks, first, distance, count), form.width)
    return _tree(reduction, form, read, first, distance, given)


@spares_registers
def reduce_chunks(
    reduction: Any,
    form: Any,
    team: Any,
    source: Any,
    chunks: Any,
    outputs: Any,
    splits: Any,
    shared: Any,
    spacing: int,
) -> None:
    split = divide_unsigned(block_index(), splits.blocks) if splits.per_output > 1 else 0
    own = team_index(team, block_index() - split * splits.blocks)
    output, size = min(own, outputs.teams - 1), 1 << (team.bits & 15)
    x = source.pointer, plane_offset(output, outputs.rank, outputs.sizes, source.strides)
    given, state = _given(outputs, output, form.lanes), _initial(reduction, form)
    if own < outputs.teams:
        chunk, stop = split * splits.span + place_in(team), min(chunks.total, (split + 1) * splits.span)
        while chunk + (form.step - 1) * size < stop:
            state = reduction.combine(state, _step(reduction, form, x, chunks, chunk, size, form.step, given))
            chunk += form.step * size
        while chunk < stop:
            state = reduction.combine(state, _step(reduction, form, x, chunks, chunk, size, 1, given))
            chunk += size
        # The end of a row may not fill a chunk.
        if form.width > form.lanes and chunk == chunks.total and split + 1 == splits.per_output:
            for position in rolled(chunk * form.width, outputs.elements):
                last = cast(elements(x[0], 1, load, x[1] + position), form.element)
                state = reduction.take(state, last, convert(position, form.position), given)
    state = combine_team(state, reduction.combine, team, shared, spacing)
    if (own < outputs.teams) & (place_in(team) == 0):
        if splits.per_output == 1:
            _finish(reduction, state, given, outputs, output)
        else:
            each(save, state, member_arrays(state, splits.slots, splits.spacing), split * outputs.teams + output)


def _merged(combine: Any, example: State, arrays: Any, first: int, distance: int, count: int) -> State:
    if count == 1:
        return each(saved, example, arrays, first)
    early = _merged(combine, example, arrays, first, distance, count // 2)
    return combine(early, _merged(combine, example, arrays, first + count // 2 * distance, distance, count // 2))


@spares_registers
def merge_splits(reduction: Any, form: Any, team: Any, outputs: Any, splits: Any, shared: Any, spacing: int) -> None:
    output, state = team_index(team, block_index()), _initial(reduction, form)
    if output < outputs.teams:
        arrays, stop = member_arrays(state, splits.slots, splits.spacing), splits.per_output * outputs.teams
        slot, distance = place_in(team) * outputs.teams + output, outputs.teams << (team.bits & 15)
        while slot + (_MERGED_AT_ONCE - 1) * distance < stop:
            state = reduction.combine(state, _merged(reduction.combine, state, arrays, slot, distance, _MERGED_AT_ONCE))
            slot += _MERGED_AT_ONCE * distance
        while slot < stop:
            state = reduction.combine(state, each(saved, state, arrays, slot))
            slot += distance
    state = combine_team(state, reduction.combine, team, shared, spacing)
    if (output < outputs.teams) & (place_in(team) == 0):
        _finish(reduction, state, _given(outputs, output, form.lanes), outputs, output)


def _walk(dims: list[int], *operands: Shape) -> list[list[int]]:
    """The sizes of the fewest dimensions that cover `dims`, innermost first, and then each operand's strides."""
    sizes, strides = merge_dims(*[tuple([each[dim] for dim in dims]) for each in operands])
    return [each[::-1] for each in (sizes, *strides)]


def _chunk_width(stored: dtypes.dtype, element: dtypes.dtype, by_columns: bool) -> int:
    if stored.is_complex or element.is_complex:
        return 1
    # Each column has a state of its own, which takes registers.
    return min(_CHUNK_BYTES // stored.itemsize, 4 if by_columns else 8)


def _team_bits(teams: int, chunks: int, step: int, least: int, most: int) -> int:
    """A large team fills the device, and shortens its threads' work; but each thread should have a whole step."""
    wanted = max(least, ceiling_bits(ENOUGH_BLOCKS * THREADS // teams), ceiling_bits(chunks // (step * _MOST_STEPS)))
    return min(wanted, most, max(1, chunks // step).bit_length() - 1)


def launch_reduction(
    plan: Plan,
    reduction: Reduction,
    results: tuple[Buffer, ...],
    x: Spec,
    dims: Shape,
    element: dtypes.dtype,
    centres: tuple[Buffer, ...],
    scalars: tuple[Scalar, ...],
    source: Source,
) -> None:
    """`x` gives the layout of `source`. The results and centres have its rank, and any strides."""
    count = prod([x.shape[dim] for dim in dims])
    operands: tuple[Any, ...] = (x, *results, *centres)
    order = sorted(range(x.ndim), key=lambda dim: (not x.strides[dim], x.strides[dim]), reverse=True)
    lengths, steps = _walk([dim for dim in order if dim in dims and count], x.shape, x.strides)
    sizes, *strides = _walk([dim for dim in order if dim not in dims], x.shape, *[each.strides for each in operands])
    by_columns = sizes[0] > 1 and (count <= 1 or not steps[0] or 0 < strides[0][0] < steps[0])

    width = _chunk_width(x.dtype, element, by_columns)
    # Chunks are whole, and a team's are all aligned if its first one is.
    if by_columns:
        is_wide, multiples = strides[0][0] == 1, [sizes[0], *steps]
    else:
        is_wide, multiples = steps[0] == 1 and lengths[0] >= width, [lengths[0], *steps[1:]] if steps[1:] else []
    width = width if is_wide and not any(each % width for each in multiples) else 1
    lanes, step = width if by_columns else 1, 4 if width > 1 or element.is_complex else 8
    position = dtypes.int32 if count < 1 << 30 else dtypes.int64
    form = Form(element, position, Const(width), Const(lanes), Const(step))
    sizes[0], lengths[0], steps[0] = sizes[0] // lanes, lengths[0] // (width // lanes), steps[0] * (width // lanes)
    teams, total = prod(sizes), prod(lengths) if count else 0
    chunks = Chunks(total, steps[0], len(lengths), *((lengths, steps) if len(lengths) > 1 else (None, None)))
    walk, *walks = [Walk(of, by[0], [by[0] * lanes, *by[1:]]) for of, by in zip(operands, strides, strict=True)]
    outputs = Outputs(teams, len(sizes), sizes, (*walks[: len(results)],), (*walks[len(results) :],), scalars, count)

    if by_columns:
        side_by_side = min(WARP_BITS, ceiling_bits(min(sizes[0], _LINE_BYTES // (width * x.dtype.itemsize))))
        bits = _team_bits(teams, total, step, 0, THREAD_BITS - side_by_side)
        team = TeamBits(THREAD_BITS - bits, bits)
    else:
        team = TeamBits(0, _team_bits(teams, total, step, WARP_BITS, THREAD_BITS))
    blocks, taken = -(-(teams << team.bits) // THREADS), max(1, -(-total // (step << team.bits)))
    if taken > _MOST_STEPS or (taken > _FEW_STEPS and 2 * blocks < ENOUGH_BLOCKS):
        taken = min(_MOST_STEPS, max(2, taken // -(-ENOUGH_BLOCKS // blocks)))
    span = taken * step << team.bits
    per_output = max(1, -(-total // span))

    # States are kept in words that have room for any of their members.
    words = lanes * max(1, dtypes.compute_type(element).itemsize // 8)
    spacing = words * teams * per_output + 1 & ~1
    slots = plan.empty((MOST_MEMBERS, spacing), dtypes.int64) if per_output > 1 else no_slots(results[0])
    splits = Splits(per_output, span, blocks, slots, spacing)
    shared = Scratch(dtypes.int64, MOST_MEMBERS * words * THREADS), words * THREADS
    arguments = (reduction, form, team, walk._replace(pointer=source), chunks, outputs, splits, *shared)
    plan.launch_blocks(reduce_chunks, blocks * per_output, THREADS, *arguments)
    if per_output > 1:
        bits = _team_bits(teams, per_output, 1, 0, THREAD_BITS - min(2, ceiling_bits(teams)))
        merged = (reduction, form, TeamBits(THREAD_BITS - bits, bits), outputs, splits, *shared)
        plan.launch_blocks(merge_splits, -(-(teams << bits) // THREADS), THREADS, *merged)
