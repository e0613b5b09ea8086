"""The CPU's loops round a reduction. They read any strides in place.

Short stretches of elements (leaves) are reduced in their own precision, and the leaves are combined in double
precision, so a long sum does not drift. When there are few outputs, each is cut into blocks that depend on the shape
alone, and a second launch of the same kernel merges the blocks' states in order.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

from jittensor.codegen.arguments import Const
from jittensor.codegen.target import VECTOR_BYTES
from jittensor.codegen.vocabulary import (
    cast,
    convert,
    divide_unsigned,
    dtype_of,
    each,
    first_lanes,
    iota,
    lane,
    load,
    local,
    reinterpret,
    rolled,
    shift_lanes,
    splat,
    store,
    vload,
    vload_first,
    vstore_first,
    where,
    width_of,
)
from jittensor.core import dtypes
from jittensor.core.shapes import Shape, dense_strides, merge_dims
from jittensor.core.spec import Spec
from jittensor.dispatch.plan import Buffer, Plan, Scalar
from jittensor.kernels.pointwise.cpu import plane_offset
from jittensor.kernels.reduce.definitions import Reduction, State, widened

# The most elements that one lane takes in before its state is widened.
_LEAF = 16
# The columns whose states are kept at once.
_STRIP = 1024
# Rows shorter than this are cheaper one element at a time.
_SHORT_ROW = 5
# Blocks are made while there are fewer items than this, and have at least so many elements.
_ENOUGH_ITEMS, _BLOCK_ELEMENTS = 32, 1 << 15
# Each member of a block's state has a slot that could hold any number.
_MOST_MEMBERS, _SLOT = 3, dtypes.complex128


class Types(NamedTuple):
    element: Any
    position: Any
    width: Any


class Outputs(NamedTuple):
    """The kept dimensions. The results are dense, and `centres` is a tuple of at most one pointer."""

    count: int
    rank: int
    sizes: Any
    source_strides: Any
    result_strides: Any
    centre_strides: Any
    results: Any
    centres: Any
    scalars: Any


class Runs(NamedTuple):
    """The `count` elements of one output: runs of `length` elements, `step` apart."""

    count: int
    length: int
    step: int
    rank: int
    sizes: Any
    strides: Any


class Blocks(NamedTuple):
    """Each output has `count` blocks of `span` elements. If there are several, their states wait in `slots`."""

    count: int
    span: int
    slots: Any


def _initial(reduction: Any, types: Any, width: int) -> State:
    return reduction.initial(splat(cast(0, types.element), width), splat(convert(0, types.position), width))


def _slots(state: State, block: int, outputs: Any, blocks: Any) -> Any:
    """Where each member of a block's state is kept."""
    if len(state) == 0:
        return ()
    slots = reinterpret(blocks.slots + block * outputs.count, dtype_of(state[0]))
    return (slots,) + _slots(state[1:], block + blocks.count, outputs, blocks)  # noqa: RUF005


def _put(value: Any, pointer: Any, index: int, count: int) -> int:
    vstore_first(pointer, index, value, count)
    return 0


def _get(pointer: Any, index: int, count: int, width: int) -> Any:
    return vload_first(pointer, index, count, 0, width)


def _given(outputs: Any, centre: int, count: int, width: int) -> State:
    return each(_get, outputs.centres, centre, count, width) + outputs.scalars


def _finish(reduction: Any, total: State, given: State, index: int, count: int, outputs: Any, runs: Any) -> None:
    values = reduction.finish(total, runs.count, given)
    each(_put, values[: len(outputs.results)], outputs.results, index, count)


def _deliver(
    reduction: Any, total: State, given: State, index: int, count: int, block: int, outputs: Any, runs: Any, blocks: Any
) -> None:
    if blocks.count == 1:
        _finish(reduction, total, given, index, count, outputs, runs)
    else:
        each(_put, total, _slots(total, block, outputs, blocks), index, count)


def _merge(
    reduction: Any, empty: State, given: State, index: int, count: int, outputs: Any, runs: Any, blocks: Any
) -> None:
    total = empty
    for block in rolled(blocks.count):
        slots = _slots(empty, block, outputs, blocks)
        total = reduction.combine(total, each(_get, slots, index, count, width_of(empty[0])))
    _finish(reduction, total, given, index, count, outputs, runs)


def _across_lanes(reduction: Any, state: State, half: int) -> State:
    if half == 0:
        return each(lane, state, 0)
    return _across_lanes(reduction, reduction.combine(state, each(shift_lanes, state, -half, state)), half // 2)


def _take_vector(reduction: Any, types: Any, state: State, row: Any, index: int, given: State) -> State:
    positions = iota(types.width, types.position) + convert(index, types.position)
    return reduction.take(state, cast(vload(row, index, types.width), types.element), positions, given)


def _row_leaf(reduction: Any, types: Any, row: Any, index: int, stop: int, given: State) -> State:
    width = types.width
    a = b = c = d = _initial(reduction, types, width)
    if index + 4 * width <= stop:
        while index + 4 * width <= stop:
            a = _take_vector(reduction, types, a, row, index, given)
            b = _take_vector(reduction, types, b, row, index + width, given)
            c = _take_vector(reduction, types, c, row, index + 2 * width, given)
            d = _take_vector(reduction, types, d, row, index + 3 * width, given)
            index += 4 * width
        a = reduction.combine(reduction.combine(a, b), reduction.combine(c, d))
    while index < stop:
        x = cast(vload_first(row, index, stop - index, 1, width), types.element)
        taken = reduction.take(a, x, iota(width, types.position) + convert(index, types.position), given)
        a = each(where, first_lanes(stop - index, width), taken, a)
        index += width
    return _across_lanes(reduction, a, width // 2)


def _take_run(
    reduction: Any, types: Any, total: State, row: Any, step: int, index: int, stop: int, given: State
) -> State:
    if (step == 1) & (stop - index >= _SHORT_ROW):
        while index < stop:
            end = min(stop, index + 4 * _LEAF * types.width)
            total = reduction.combine(total, each(widened, _row_leaf(reduction, types, row, index, end, given)))
            index = end
    else:
        for position in rolled(index, stop):
            total = reduction.take(total, cast(row[position * step], types.element), position, given)
    return total


def reduce_rows(
    start: int, stop: int, merges: int, reduction: Any, types: Any, x: Any, outputs: Any, runs: Any, blocks: Any
) -> None:
    """An item is one block of one output. The lanes lie along its runs."""
    empty = each(widened, _initial(reduction, types, 1))
    block = divide_unsigned(start, outputs.count)
    output = start - block * outputs.count
    for _ in rolled(start, stop):
        index = plane_offset(output, outputs.rank, outputs.sizes, outputs.result_strides)
        given = _given(outputs, plane_offset(output, outputs.rank, outputs.sizes, outputs.centre_strides), 1, 1)
        if merges:
            _merge(reduction, empty, given, index, 1, outputs, runs, blocks)
        else:
            source = x + plane_offset(output, outputs.rank, outputs.sizes, outputs.source_strides)
            run, first, left = _enter_block(block, runs, blocks)
            total = empty
            while left > 0:
                row, end = (
                    source + plane_offset(run, runs.rank, runs.sizes, runs.strides),
                    min(runs.length, first + left),
                )
                total = _take_run(reduction, types, total, row, runs.step, first, end, given)
                run, first, left = run + 1, 0, left - (end - first)
            _deliver(reduction, total, given, index, 1, block, outputs, runs, blocks)
        output += 1
        if output == outputs.count:
            output, block = 0, block + 1


def _enter_block(block: int, runs: Any, blocks: Any) -> tuple[int, int, int]:
    """The run in which a block starts, the position in that run, and the block's length."""
    before = block * blocks.span
    run = divide_unsigned(before, runs.length) if block else 0
    return run, before - run * runs.length, min(blocks.span, runs.count - before)


def _keep(value: Any, array: Any, index: int) -> int:
    store(array, index, value)
    return 0


def _column_leaf(
    reduction: Any, types: Any, column: Any, count: int, step: int, first: int, stop: int, given: State
) -> State:
    state = _initial(reduction, types, types.width)
    for position in rolled(first, stop):
        x = cast(vload_first(column, position * step, count, 1, types.width), types.element)
        state = reduction.take(state, x, convert(position, types.position), given)
    return each(widened, state)


def reduce_columns(
    start: int,
    stop: int,
    merges: int,
    reduction: Any,
    types: Any,
    x: Any,
    outputs: Any,
    runs: Any,
    blocks: Any,
    columns: int,
    strip: int,
) -> None:
    """An item is one block of a strip of consecutive outputs, which are consecutive in `x` too: a lane for each."""
    width = types.width
    empty = each(widened, _initial(reduction, types, width))
    totals = each(local, empty, _STRIP // width)
    strips, planes = divide_unsigned(columns + strip - 1, strip), divide_unsigned(outputs.count, columns)
    for item in rolled(start, stop):
        outer = divide_unsigned(item, strips)
        block, skipped = divide_unsigned(outer, planes), (item - outer * strips) * strip
        plane, count = outer - block * planes, min(strip, columns - skipped)
        vectors = divide_unsigned(count + width - 1, width)
        centre = plane_offset(plane, outputs.rank, outputs.sizes, outputs.centre_strides) + skipped
        source = x + plane_offset(plane, outputs.rank, outputs.sizes, outputs.source_strides) + skipped
        for vector in rolled(vectors):
            each(_keep, empty, totals, vector)
        run, first, left = _enter_block(block, runs, blocks)
        while (left > 0) & (merges == 0):
            row = source + plane_offset(run, runs.rank, runs.sizes, runs.strides)
            end = min(runs.length, first + min(left, _LEAF))
            for vector in rolled(vectors):
                at = vector * width
                given = _given(outputs, centre + at, count - at, width)
                leaf = _column_leaf(reduction, types, row + at, count - at, runs.step, first, end, given)
                each(_keep, reduction.combine(each(load, totals, vector), leaf), totals, vector)
            left -= end - first
            run, first = (run + 1, 0) if end == runs.length else (run, end)
        index = plane_offset(plane, outputs.rank, outputs.sizes, outputs.result_strides) + skipped
        for vector in rolled(vectors):
            at = vector * width
            given = _given(outputs, centre + at, count - at, width)
            if merges:
                _merge(reduction, empty, given, index + at, count - at, outputs, runs, blocks)
            else:
                total = each(load, totals, vector)
                _deliver(reduction, total, given, index + at, count - at, block, outputs, runs, blocks)


def _types(stored: dtypes.dtype, element: dtypes.dtype, count: int) -> Types:
    is_wide = max(dtypes.compute_type(stored).itemsize, dtypes.compute_type(element).itemsize) > 4
    width = 1 if stored.is_complex or element.is_complex else VECTOR_BYTES // (8 if is_wide else 4)
    return Types(element, dtypes.int64 if is_wide or count >= 1 << 30 else dtypes.int32, Const(width))


def _walk(dims: Sequence[int], shape: Shape, *strides: Shape) -> tuple[list[int], list[list[int]]]:
    """The fewest dimensions that cover `dims`, innermost first, with each operand's strides."""
    sizes, steps = merge_dims(*[tuple([each[dim] for dim in dims]) for each in (shape, *strides)])
    return sizes[::-1], [each[::-1] for each in steps]


def _planes(sizes: list[int], *strides: list[int]) -> tuple[Any, ...]:
    return len(sizes) or 1, sizes or [1], *[each or [0] for each in strides]


def _cut(plan: Plan, x: Buffer, outputs: int, count: int, items: int, columns: int) -> Blocks:
    """Blocks for `items` items that each take in `count` rows of so many columns."""
    wanted = min(-(-_ENOUGH_ITEMS // items), count * columns // _BLOCK_ELEMENTS, count // (4 * _LEAF))
    if wanted < 2:
        return Blocks(1, count, Buffer(Spec.of((0,), _SLOT), x.origin))
    # Whole leaves, or whole cache lines.
    span = -(-count // (wanted * _LEAF)) * _LEAF
    blocks = -(-count // span)
    return Blocks(blocks, span, plan.empty((_MOST_MEMBERS, blocks, outputs), _SLOT))


def launch_reduction(
    plan: Plan,
    reduction: Reduction,
    results: tuple[Buffer, ...],
    x: Buffer,
    dims: Shape,
    element: dtypes.dtype,
    centres: tuple[Buffer, ...],
    scalars: tuple[Scalar, ...],
    cost: float,
) -> None:
    """The results and centres have the rank of `x`. The results are dense, with the same strides."""
    # Outermost first. An expanded dimension is the worst to vectorise.
    order = sorted(range(x.ndim), key=lambda dim: (not x.strides[dim], x.strides[dim]), reverse=True)
    centre_strides = (centres or results)[0].strides
    kept = [dim for dim in order if dim not in dims]
    sizes, strides = _walk(kept, x.shape, x.strides, results[0].strides, centre_strides)
    count, total = prod([x.shape[dim] for dim in dims]), results[0].numel
    lengths, (steps,) = _walk([dim for dim in order if dim in dims and count], x.shape, x.strides)
    runs = Runs(count, lengths[0], steps[0], *_planes(lengths[1:], steps[1:]))
    types = _types(x.dtype, element, count)
    cost *= 20 if element.is_complex else max(1, x.dtype.itemsize / 4)

    by_columns = total > 1 and strides[0][0] == 1 and (steps[0] != 1 or count <= 1)
    if by_columns and strides[1][0] != 1:
        arranged = dense_strides(results[0].shape, order)
        spare = tuple([plan.allocate(each.spec.restrided(each.shape, arranged)) for each in results])
        launch_reduction(plan, reduction, spare, x, dims, element, centres, scalars, cost)
        for result, each_spare in zip(results, spare, strict=True):
            plan.copy(result, each_spare)
        return
    if by_columns and strides[2][0] == 1:
        columns = sizes[0]
        strips = -(-columns // _STRIP)
        strip = -(-columns // (strips * 64)) * 64
        items, breadth = total // columns * -(-columns // strip), min(strip, columns)
        outputs = Outputs(total, *_planes(sizes[1:], *[each[1:] for each in strides]), results, centres, scalars)  # type: ignore[call-arg]
        kernel, extra, cost = reduce_columns, (columns, strip), cost * max(16, breadth)
    else:
        items, breadth = total, 1
        outputs = Outputs(total, *_planes(sizes, *strides), results, centres, scalars)  # type: ignore[call-arg]
        kernel, extra, cost = reduce_rows, (), (cost if steps[0] == 1 else 1 + cost) + 4 / lengths[0]  # type: ignore[assignment]
    blocks = _cut(plan, x, total, count, items, breadth)
    arguments = (reduction, types, x, outputs, runs, blocks, *extra)
    plan.launch(kernel, items * blocks.count, 4 + cost * blocks.span, 0, *arguments)
    if blocks.count > 1:
        plan.launch(kernel, items, blocks.count * (2 + breadth / 8), 1, *arguments)
