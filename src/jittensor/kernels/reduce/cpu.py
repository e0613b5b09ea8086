"""The CPU's loops round a reduction. They read any strides in place.

The kernel keeps a lane for each of some consecutive outputs, and feeds it short stretches of elements: leaves. A leaf
is reduced in the elements' own precision, by columns if the outputs' elements lie side by side and else by rows.
Leaves are combined in double precision, so a long sum does not drift. When there are few outputs, their elements are
cut into blocks that depend on the shape alone, and a second launch merges the blocks' states in order.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

from jittensor.codegen.arguments import Const
from jittensor.codegen.target import CPU_NAME, VECTOR_BYTES
from jittensor.codegen.vocabulary import (
    cast,
    convert,
    divide_unsigned,
    dtype_of,
    each,
    even_lanes,
    first_lanes,
    iota,
    is_pointer,
    load,
    local,
    odd_lanes,
    prefetch,
    reinterpret,
    rolled,
    splat,
    store,
    unroll,
    vload,
    vload_first,
    vstore,
    vstore_first,
    where,
    width_of,
    with_lane,
)
from jittensor.core import dtypes
from jittensor.core.shapes import Shape, dense_strides, merge_dims
from jittensor.core.spec import Spec
from jittensor.dispatch.plan import Buffer, Plan, Scalar
from jittensor.kernels.pointwise.layout import plane_offset
from jittensor.kernels.reduce.definitions import MOST_MEMBERS, Reduction, State, widened
from jittensor.kernels.reduce.sources import Source, elements

# The elements in a leaf of a column, and the vectors in a part of a row, which has four states.
_COLUMN_LEAF, _ROW_PART = 16, 128
# The processor's own prefetching stops at the end of each page, so rows are asked for this many elements early.
# On Zen 3 that only slows them.
_AHEAD = 0 if CPU_NAME == "znver3" else 2048
# The most outputs in an item.
_STRIP = 2048
# Blocks are made while there are fewer items than this, and have at least so many elements and positions.
_ENOUGH_ITEMS, _BLOCK_ELEMENTS, _BLOCK_POSITIONS = 64, 1 << 16, 128
# Inputs of this many elements get loops of their own for elements that lie apart, and for so many columns.
_LARGE, _MANY_COLUMNS = 1 << 16, 16
# Each member of a block's state has a slot that could hold any number.
_SLOT = dtypes.complex128


class Types(NamedTuple):
    element: Any
    position: Any
    width: Any
    # Large inputs repay more code: it is None, or whether the elements of a whole Vec lie apart.
    is_spaced: Any = None


class Outputs(NamedTuple):
    """The kept dimensions: planes of `columns` outputs, in strips. Each list of strides starts with the columns'."""

    total: int
    columns: int
    strip: int
    rank: int
    sizes: Any
    source_strides: Any
    result_strides: Any
    centre_strides: Any


class Operands(NamedTuple):
    source: Any
    results: Any
    # A tuple of at most one pointer.
    centres: Any
    scalars: Any


class Runs(NamedTuple):
    """The `total` elements of one output: runs of `length` elements, `step` apart, taken `leaf` at a time."""

    total: int
    length: int
    step: int
    leaf: int
    rank: int
    sizes: Any
    strides: Any


class Blocks(NamedTuple):
    """Blocks of `span` elements. If an output has several, their states wait in `slots`."""

    per_output: int
    span: int
    slots: Any


def _initial(reduction: Any, types: Any) -> State:
    width = types.width
    return reduction.initial(splat(cast(0, types.element), width), splat(convert(0, types.position), width))


def _put(value: Any, pointer: Any, index: int, count: int, is_large: bool) -> None:
    if is_large and count >= width_of(value):  # a masked store is slow on some processors
        vstore(pointer, index, value)
    else:
        vstore_first(pointer, index, value, count)


def _get(pointer: Any, index: int, count: int, width: int) -> Any:
    return vload_first(pointer, index, count, 0, width)


def _keep(value: Any, array: Any, index: int) -> None:
    store(array, index, value)


def _spaced(pointer: Any, index: int, count: int, step: int, width: int) -> Any:
    """Up to `count` elements, `step` apart. The other lanes hold 1, which no function takes for a slow case."""
    if width == 1 or step == 1:
        return vload_first(pointer, index, count, 1, width)
    spaced = splat(cast(1, pointer), width)
    for element in rolled(min(count, width)):
        spaced = where(
            iota(width, dtypes.int32) == convert(element, dtypes.int32), pointer[index + element * step], spaced
        )
    return spaced


def _whole(pointer: Any, index: int, step: int, is_spaced: Any, width: int) -> Any:
    if not is_spaced:
        return vload(pointer, index, width)
    spaced = splat(pointer[index], width)
    for element in unroll(1, width):
        spaced = with_lane(spaced, element, pointer[index + element * step])
    return spaced


def _read(types: Any, source: Any, read: Any, *where: Any) -> Any:
    x = elements(source, types.width, read, *where, types.width)
    if source.function is None and dtype_of(source.operands[0]) is types.element:
        return x  # a cast to a half type would round it again
    return cast(x, types.element)


def _fetch_ahead(operand: Any, index: int) -> None:
    if _AHEAD and is_pointer(operand):
        prefetch(operand, index + _AHEAD, 2)


def column_leaf(reduction: Any, types: Any, operands: Any, lanes: Any, step: int, first: int, stop: int) -> State:
    """`lanes` has an output's offset, the distance to the next one's, the same of their centres, and a count."""
    run, stride, centre, _, count = lanes
    given = each(_get, operands.centres, centre, count, types.width) + operands.scalars
    state = _initial(reduction, types)
    if types.is_spaced is not None and count >= types.width:
        for position in rolled(first, stop):
            x = _read(types, operands.source, _whole, run + position * step, stride, types.is_spaced)
            state = reduction.take(state, x, convert(position, types.position), given)
        return state
    for position in rolled(first, stop):
        x = _read(types, operands.source, _spaced, run + position * step, count, stride if types.is_spaced else 1)
        state = reduction.take(state, x, convert(position, types.position), given)
    return state


def _positions(types: Any, first: int) -> Any:
    return iota(types.width, types.position) + convert(first, types.position)


def _take_vector(reduction: Any, types: Any, state: State, row: Any, index: int, given: State) -> State:
    source, offset, step = row
    x = _read(types, source, _whole, offset + index * step, step, types.is_spaced)
    return reduction.take(state, x, _positions(types, index), given)


def _whole_vectors(reduction: Any, types: Any, row: Any, first: int, stop: int, given: State) -> State:
    """Four states at once, which hides the latency of each."""
    width = types.width
    a = b = c = d = _initial(reduction, types)
    if types.is_spaced:  # these loads take as long as that, and more of them would run out of registers
        for index in rolled(first, stop, width):
            a = _take_vector(reduction, types, a, row, index, given)
        return a
    for index in rolled(first, stop, 4 * width):
        each(_fetch_ahead, row[0].operands, row[1] + index)
        a = _take_vector(reduction, types, a, row, index, given)
        b = _take_vector(reduction, types, b, row, index + width, given)
        c = _take_vector(reduction, types, c, row, index + 2 * width, given)
        d = _take_vector(reduction, types, d, row, index + 3 * width, given)
    return reduction.combine(reduction.combine(a, b), reduction.combine(c, d))


def _fold(reduction: Any, states: Any, count: int, width: int) -> State:
    """One state with a lane for each of `count`. Every round halves the states, and the lanes that each row has."""
    while width > 1:
        count, width = (count + 1) >> 1, width >> 1
        for pair in rolled(count):
            a, b = each(load, states, 2 * pair), each(load, states, 2 * pair + 1)
            each(_keep, reduction.combine(each(even_lanes, a, b), each(odd_lanes, a, b)), states, pair)
    return each(load, states, 0)


def row_leaf(reduction: Any, types: Any, operands: Any, lanes: Any, step: int, first: int, stop: int) -> State:
    run, stride, centre, centre_stride, count = lanes
    width, initial = types.width, _initial(reduction, types)
    states, count = each(local, initial, width + 1), min(count, width)
    # An odd state is folded with this one.
    each(_keep, initial, states, count)
    rest = stop - (stop - first) % (4 * width) if step == 1 or types.is_spaced else first
    if rest > first:
        for row in rolled(count):
            given = each(load, operands.centres, centre + row * centre_stride) + operands.scalars
            line = operands.source, run + row * stride, step if types.is_spaced else 1
            state = initial
            for part in rolled(first, rest, _ROW_PART * width):
                end = min(rest, part + _ROW_PART * width)
                state = reduction.combine(state, _whole_vectors(reduction, types, line, part, end, given))
            each(_keep, state, states, row)
    else:
        for row in unroll(width):
            each(_keep, initial, states, row)
    for index in rolled(rest, stop, width):
        is_inside, positions = first_lanes(stop - index, width), _positions(types, index)
        for row in rolled(count):
            given = each(load, operands.centres, centre + row * centre_stride) + operands.scalars
            x = _read(types, operands.source, _spaced, run + row * stride + index * step, stop - index, step)
            state = each(load, states, row)
            each(_keep, each(where, is_inside, reduction.take(state, x, positions, given), state), states, row)
    return _fold(reduction, states, count, width) if width > 1 else each(load, states, 0)


def _slots(state: State, block: int, outputs: Any, blocks: Any) -> Any:
    """Where each member of a block's state is kept."""
    if len(state) == 0:
        return ()
    slots = reinterpret(blocks.slots + block * outputs.total, dtype_of(state[0]))
    return (slots,) + _slots(state[1:], block + blocks.per_output, outputs, blocks)


def _merged(reduction: Any, total: State, index: int, count: int, outputs: Any, blocks: Any) -> State:
    for block in rolled(blocks.per_output):
        saved = each(_get, _slots(total, block, outputs, blocks), index, count, width_of(total[0]))
        total = reduction.combine(total, saved)
    return total


def reduce_strips(
    start: int,
    stop: int,
    merges: int,
    leaf: Any,
    reduction: Any,
    types: Any,
    operands: Any,
    outputs: Any,
    runs: Any,
    blocks: Any,
) -> None:
    """An item is one block of one strip of outputs; or, in the launch that `merges`, the whole strip."""
    width, columns, is_large = types.width, outputs.columns, types.is_spaced is not None
    stride, centre_stride = outputs.source_strides[0], outputs.centre_strides[0]
    empty = each(widened, _initial(reduction, types))
    totals = each(local, empty, _STRIP // width)
    strips, planes = (
        divide_unsigned(columns + outputs.strip - 1, outputs.strip),
        divide_unsigned(outputs.total, columns),
    )
    outer = divide_unsigned(start, strips)
    block = divide_unsigned(outer, planes)
    skipped, plane = (start - outer * strips) * outputs.strip, outer - block * planes
    for _ in rolled(start, stop):
        count = min(outputs.strip, columns - skipped)
        vectors = divide_unsigned(count + width - 1, width)
        source = plane_offset(plane, outputs.rank, outputs.sizes, outputs.source_strides + 1) + skipped * stride
        centre = plane_offset(plane, outputs.rank, outputs.sizes, outputs.centre_strides + 1) + skipped * centre_stride
        index = plane_offset(plane, outputs.rank, outputs.sizes, outputs.result_strides + 1) + skipped
        for vector in rolled(vectors):
            each(_keep, empty, totals, vector)

        before = block * blocks.span
        run = divide_unsigned(before, runs.length) if block else 0
        first, left = before - run * runs.length, 0 if merges else min(blocks.span, runs.total - before)
        while left > 0:
            corner = source + plane_offset(run, runs.rank, runs.sizes, runs.strides)
            end = min(runs.length, first + min(left, runs.leaf))
            for vector in rolled(vectors):
                at = vector * width
                lanes = (corner + at * stride, stride, centre + at * centre_stride, centre_stride, count - at)
                state = each(widened, leaf(reduction, types, operands, lanes, runs.step, first, end))
                each(_keep, reduction.combine(each(load, totals, vector), state), totals, vector)
            left -= end - first
            run, first = (run + 1, 0) if end == runs.length else (run, end)

        for vector in rolled(vectors):
            at, total = vector * width, each(load, totals, vector)
            if merges:
                total = _merged(reduction, total, index + at, count - at, outputs, blocks)
            if (merges != 0) | (blocks.per_output == 1):
                given = each(_spaced, operands.centres, centre + at * centre_stride, count - at, centre_stride, width)
                values = reduction.finish(total, runs.total, given + operands.scalars)
                each(_put, values[: len(operands.results)], operands.results, index + at, count - at, is_large)
            else:
                each(_put, total, _slots(total, block, outputs, blocks), index + at, count - at, is_large)

        skipped += outputs.strip
        if skipped >= columns:
            skipped, plane, block = (0, 0, block + 1) if plane + 1 == planes else (0, plane + 1, block)


def _types(stored: dtypes.dtype, element: dtypes.dtype, count: int) -> tuple[Types, int]:
    is_wide = max(dtypes.compute_type(stored).itemsize, dtypes.compute_type(element).itemsize) > 4
    width = 1 if stored.is_complex or element.is_complex else VECTOR_BYTES // (8 if is_wide else 4)
    return Types(element, dtypes.int64 if is_wide or count >= 1 << 30 else dtypes.int32, Const(width)), width


def _walk(dims: Sequence[int], shape: Shape, *strides: Shape) -> tuple[list[int], list[list[int]]]:
    """The fewest dimensions (at least two) that cover `dims`, innermost first, with each operand's strides."""
    sizes, steps = merge_dims(*[tuple([each[dim] for dim in dims]) for each in (shape, *strides)])
    missing = len(sizes) == 1
    return sizes[::-1] + [1] * missing, [each[::-1] + [0] * missing for each in steps]


def _round_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit


def _cut(plan: Plan, result: Buffer, outputs: Outputs, count: int, items: int) -> Blocks:
    elements = count * min(outputs.strip, outputs.columns)
    wanted = min(-(-_ENOUGH_ITEMS // items), elements // _BLOCK_ELEMENTS, count // _BLOCK_POSITIONS)
    if wanted < 2:
        return Blocks(1, count, Buffer(Spec.of((0,), _SLOT), result.origin))
    span = _round_up(-(-count // wanted), _COLUMN_LEAF)
    blocks = -(-count // span)
    return Blocks(blocks, span, plan.empty((MOST_MEMBERS, blocks, outputs.total), _SLOT))


def launch_reduction(
    plan: Plan,
    reduction: Reduction,
    results: tuple[Buffer, ...],
    x: Spec,
    dims: Shape,
    element: dtypes.dtype,
    centres: tuple[Buffer, ...],
    scalars: tuple[Scalar, ...],
    cost: float,
    source: Source,
) -> None:
    """`x` is the layout of `source`. The results and centres have its rank, and the results share dense strides."""
    result, count = results[0], prod([x.shape[dim] for dim in dims])
    # Outermost first. An expanded dimension is the worst to vectorise.
    order = sorted(range(x.ndim), key=lambda dim: (not x.strides[dim], x.strides[dim]), reverse=True)
    lengths, (steps,) = _walk([dim for dim in order if dim in dims and count], x.shape, x.strides)
    kept = [dim for dim in order if dim not in dims and x.shape[dim] > 1]
    centre_strides = (centres or results)[0].strides
    is_large, spacing = x.numel >= _LARGE and not (x.dtype.is_complex or element.is_complex), 0
    if kept:
        spacing = x.strides[kept[-1]]
    by_columns = spacing == 1 and (steps[0] != 1 or count <= 1)
    by_columns |= is_large and 1 < spacing < steps[0] and x.shape[kept[-1]] >= _MANY_COLUMNS
    if by_columns and result.strides[kept[-1]] != 1:
        arranged = result.spec.restrided(result.shape, dense_strides(result.shape, order))
        spares = tuple([plan.allocate(arranged.like(each.dtype)) for each in results])
        launch_reduction(plan, reduction, spares, x, dims, element, centres, scalars, cost, source)
        for target, spare in zip(results, spares, strict=True):
            plan.copy(target, spare)
        return
    by_columns = by_columns and centre_strides[kept[-1]] == 1
    kept.sort(key=lambda dim: result.strides[dim] == 1)
    (columns, *sizes), strides = _walk(kept, x.shape, x.strides, result.strides, centre_strides)

    types, width = _types(x.dtype, element, count)
    cost *= 20 if element.is_complex else max(1, x.dtype.itemsize / 4)
    if by_columns:
        if is_large and columns >= _MANY_COLUMNS:
            width *= 2 if spacing == 1 and columns >= 4 * width else 1
            types = types._replace(width=Const(width), is_spaced=spacing > 1)
        strip = _round_up(-(-columns // -(-columns // _STRIP)), width)
        # Rows that are a multiple of 2 KiB apart share the few ways of a cache set.
        collides = steps[0] * x.dtype.itemsize % 2048 == 0
        leaf_length = _COLUMN_LEAF // 2 if collides else 2 * _COLUMN_LEAF if columns <= 4 * width else _COLUMN_LEAF
        leaf, cost = column_leaf, cost * _round_up(min(strip, columns), width)
    else:
        strip = min(_STRIP, _round_up(-(-4096 // max(1, count)), width))
        if is_large and steps[0] > 1 and lengths[0] >= 4 * width:
            types = types._replace(is_spaced=True)
        cost += (steps[0] != 1) + 2 / lengths[0]
        leaf_length = (_ROW_PART if steps[0] == 1 else _ROW_PART // 4 if types.is_spaced else _COLUMN_LEAF) * width
        if steps[0] == 1 and lengths[0] <= 1.5 * leaf_length:
            leaf_length *= 2  # to come back for a short remainder would break the stream of reads
        leaf, cost = row_leaf, cost * min(strip, columns)
    outputs = Outputs(result.numel, columns, strip, len(sizes), sizes, *strides)
    runs = Runs(count, lengths[0], steps[0], leaf_length, len(lengths) - 1, lengths[1:], steps[1:])
    items = prod(sizes) * -(-columns // strip)
    blocks = _cut(plan, result, outputs, count, items)
    arguments = (leaf, reduction, types, Operands(source, results, centres, scalars), outputs, runs, blocks)
    plan.launch(reduce_strips, items * blocks.per_output, 10 + cost * blocks.span, 0, *arguments)
    if blocks.per_output > 1:
        plan.launch(reduce_strips, items, blocks.per_output * (2 + min(strip, columns) / 8), 1, *arguments)
