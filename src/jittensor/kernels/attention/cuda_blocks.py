"""Attention on CUDA, a tile of scores at a time. The next tile arrives while the block multiplies another.

The backward pass is two kernels, which both make the scores again: one sums over keys, and one over queries.
So every result has one writer, and the same bits at every run.
"""

from __future__ import annotations

import math
from typing import Any

from jittensor.codegen.cuda.vocabulary import (
    block_index,
    block_size,
    is_emulated,
    load_wide,
    ptx,
    sync_block,
    thread_index,
)
from jittensor.codegen.vocabulary import (
    In,
    Out,
    Scalar,
    convert,
    divide_unsigned,
    dtype_of,
    fast_max,
    fma,
    is_float32,
    lane,
    like,
    local,
    rolled,
    where,
)
from jittensor.core.dtypes import float32, int32, int64, uint32
from jittensor.kernels.attention.cuda_tiles import (
    Tiling,
    add_weighted,
    column_offset,
    dot_products,
    fill,
    finish_tiles,
    first_column,
    over_row,
    own_row,
    place_in_row,
    start_tile,
    steps,
    tiles_in,
    write_sums,
)
from jittensor.kernels.attention.dropout import KEYS_PER_DRAW, kept_bits
from jittensor.kernels.attention.problem import (
    Gradients,
    Problem,
    gradients_of_sequence,
    one_sequence,
    seen_keys,
)
from jittensor.kernels.attention.sequences import FIELDS, KEYS, QUERIES, locate
from jittensor.kernels.attention.softmax import decay, finite_peak, reciprocal
from jittensor.kernels.matmul.tensor_cores import start_copy

_LOG2_E = math.log2(math.e)
# Blocks that run together work on this many heads, whose keys and values then stay in the second-level cache.
_BAND = 16
_LOADS_IN_FLIGHT = 4
# What `pull_back_keys` needs of a query: its two statistics and its mean change, padded to whole 16-byte pieces.
FIGURES = 4


def add(a: Scalar, b: Scalar) -> Scalar:
    return a + b


def greater(a: Scalar, b: Scalar) -> Scalar:
    """It may pass over a NaN, whose weight is NaN whatever is subtracted from it."""
    if is_float32(a) and not is_emulated():
        return ptx("max.f32 $0, $1, $2;", float32, a, b)
    return fast_max(b, a)


def exponential(x: Scalar) -> Scalar:
    """e^x for x <= 0."""
    if is_float32(x) and not is_emulated():
        return ptx("ex2.approx.ftz.f32 $0, $1;", float32, x * _LOG2_E)
    return decay(x)


def _reciprocal(total: Scalar) -> Scalar:
    """Within one unit in the last place. The exact one is a call, round which the sums would be spilled."""
    if is_float32(total) and not is_emulated():
        return where(total == 0, 0.0, ptx("rcp.approx.ftz.f32 $0, $1;", float32, total))
    return reciprocal(total)


def _quotient(a: int, b: int) -> int:
    """Of numbers no greater than the count of blocks.

    A 64-bit division is a call, after which the assembler no longer knows that a warp's lanes agree.
    """
    return convert(divide_unsigned(convert(a, uint32), convert(b, uint32)), int64)


def _start(operand: Any, problem: Problem, plane: int) -> Any:
    """Like `corner`, with 32-bit divisions."""
    (pointer, strides), (rank, sizes) = operand, problem.planes
    for dim in rolled(rank - 1):
        outer = _quotient(plane, sizes[dim])
        pointer, plane = pointer + (plane - outer * sizes[dim]) * strides.planes[dim], outer
    return pointer + plane * strides.planes[rank - 1]


def _assignment(grid: tuple[int, int, int], tiling: Tiling) -> tuple[int, int, int]:
    """This block's head, tile of rows and first feature. In each band of heads, the tiles start in order."""
    heads, tiles, chunks = grid
    index = _quotient(block_index(), chunks) if tiling.is_chunked else block_index()
    left = (block_index() - index * chunks) * tiling.width if tiling.is_chunked else 0
    first = _quotient(index, tiles) & -_BAND
    index, count = index - first * tiles, min(_BAND, heads - first)
    tile = _quotient(index, count)
    return first + index - tile * count, tile, left


def _own_part(
    whole: Problem, sequences: Any, grid: Any, side: int, tiling: Tiling
) -> tuple[Problem, int, int, int, int]:
    """This block's problem, sequence, plane, first row of queries or keys, and first feature.

    The last queries see the most, so they start first. With sequences, the row may be out of range.
    """
    plane, tile, left = _assignment(grid[:3], tiling)
    tile = grid[1] - 1 - tile if side == QUERIES else tile
    if sequences is None:
        return whole, 0, plane, tile * tiling.rows, left
    index, tile = locate(tile, sequences.table + side, sequences.total, tiling.rows, grid[3])
    return one_sequence(whole, sequences, index), index, index * grid[0] + plane, tile * tiling.rows, left


def _key_range(problem: Problem, top: int, tiling: Tiling) -> tuple[int, int]:
    """Of the keys that a tile of queries sees. It starts where a draw of dropout does."""
    first, end = seen_keys(problem, top, min(tiling.rows, problem.queries - top))
    return first & -KEYS_PER_DRAW, end


def _matrix(operand: Any, problem: Problem, plane: int, rows: int, columns: int) -> Any:
    return _start(operand, problem, plane), operand[1].row, rows, columns


def _keys_and_values(key: Any, value: Any, problem: Problem, plane: int) -> tuple[Any, Any]:
    return (
        _matrix(key, problem, plane, problem.keys, problem.features),
        _matrix(value, problem, plane, problem.keys, problem.value_features),
    )


def _in_pages(key: Any, value: Any, band: Any) -> tuple[Any, Any]:
    if band is None:
        return key, value
    return key + (band.pages, band.page_strides[0]), value + (band.pages, band.page_strides[1])


def _tied(x: int, position: int) -> int:
    """`x`, seeming to depend on a loop's position, so that what follows from it is not kept in registers meanwhile."""
    return x if is_emulated() else x + ptx("shr.s64 $0, $1, 63;", int64, position)


def _scale(registers: Out, count: int, factor: Scalar) -> None:
    for i in steps(count):
        registers[i] *= factor


def _diagonal(offset: int, tiling: Tiling) -> Any:
    return convert(max(-tiling.rows, min(offset, tiling.columns)), int32)


def _hide(scores: Out, own: Any, present: Any, least: Any, most: Any, tiling: Tiling) -> None:
    """Keep the present columns that are from `least` to `most` places after their row. Either may be None.

    `own` is this thread's first column.
    """
    cuts_start = False if least is None else least > 1 - tiling.rows
    cuts_end = False if most is None else most < tiling.columns - 1
    if present < tiling.columns or cuts_start or cuts_end:
        for i in steps(tiling.own_rows):
            row = convert(own_row(i, tiling), int32)
            end = (present if most is None else min(present, _diagonal(most, tiling) + row + 1)) - own
            for j in steps(tiling.own_columns):
                at, offset = i * tiling.own_columns + j, convert(column_offset(j, tiling), int32)
                is_early = False if least is None else offset < _diagonal(least, tiling) + row - own
                scores[at] = where((offset >= end) | is_early, -math.inf, scores[at])


def _add_alibi(scores: Out, slope: Scalar, diagonal: int, tiling: Tiling) -> None:
    for i in steps(tiling.own_rows):
        distance = like(convert(first_column(tiling) - own_row(i, tiling) - diagonal, int32), scores)
        for j in steps(tiling.own_columns):
            at = i * tiling.own_columns + j
            scores[at] = fma(abs(distance + like(column_offset(j, tiling), scores)), -slope, scores[at])


def _scale_and_mask(scores: Out, problem: Problem, mask: In, place: Any, by_key: bool, tiling: Tiling) -> None:
    """Rows are queries, or keys if `by_key`. Those past the last are never stored, so they may hold anything."""
    (plane, top, first), strides, per_row, band = place, problem.mask[1], tiling.own_columns, problem.band
    rows, columns = (problem.keys, problem.queries) if by_key else (problem.queries, problem.keys)
    present, sign = convert(min(columns - first, tiling.columns), int32), -1 if by_key else 1
    _scale(scores, tiling.own_rows * per_row, problem.scale)
    own = convert(first_column(tiling), int32)
    if problem.is_masked:
        down, across = (strides.column, strides.row) if by_key else (strides.row, strides.column)
        last_row = convert(min(rows - 1 - top, tiling.rows), int32)
        corner = mask + (top * down + (first + own) * across)
        for i in steps(tiling.own_rows):
            row = corner + min(convert(own_row(i, tiling), int32), last_row) * down
            for j in steps(per_row):
                offset = min(convert(column_offset(j, tiling), int32), present - 1 - own)
                scores[i * per_row + j] += row[offset * across]
    if band is not None:  # noqa: SIM102 (the first test is a constant)
        if band.has_slopes:
            _add_alibi(scores, band.slopes[plane], top - first + sign * band.diagonal, tiling)
    upper = top - first + sign * problem.upper
    lower = None if band is None else top - first + sign * band.lower
    _hide(scores, own, present, upper if by_key else lower, lower if by_key else upper, tiling)


def _draw(kept: Any, problem: Problem, plane: int, top: int, first: int, by_key: bool, tiling: Tiling) -> None:
    """Fill `kept` with a byte for each draw of a tile's dropout, query by query. A barrier must follow."""
    if problem.dropout is not None:
        first_query, first_key, keys = (first, top, tiling.rows) if by_key else (top, first, tiling.columns)
        for at in rolled(thread_index(), tiling.rows * tiling.columns // KEYS_PER_DRAW, block_size()):
            query, draw = at // (keys // KEYS_PER_DRAW), at % (keys // KEYS_PER_DRAW)
            kept[at] = kept_bits(problem.dropout, plane, first_query + query, first_key // KEYS_PER_DRAW + draw)


def _drop(weights: Out, kept: Any, problem: Problem, by_key: bool, tiling: Tiling) -> None:
    if problem.dropout is not None:
        for i in steps(tiling.own_rows):
            row, own = own_row(i, tiling), first_column(tiling)
            for j in steps(tiling.own_columns):
                column, at = own + column_offset(j, tiling), i * tiling.own_columns + j
                place = column * tiling.rows + row if by_key else row * tiling.columns + column
                is_kept = kept[place // KEYS_PER_DRAW] >> place % KEYS_PER_DRAW & 1 != 0
                weights[at] *= where(is_kept, problem.dropout[2], 0.0)


def _exponentiate(scores: Out, sums: Out, peaks: Out, totals: Out, tiling: Tiling) -> None:
    """Turn scores into weights, and rescale what earlier keys gave. `totals` are of this thread's columns alone."""
    for i in steps(tiling.own_rows):
        row, peak = scores + i * tiling.own_columns, peaks[i]
        for j in steps(tiling.own_columns):
            peak = greater(peak, row[j])
        peak = over_row(peak, greater, tiling)
        shift, total = finite_peak(peak), like(0, peak)
        for j in steps(tiling.own_columns):
            row[j] = exponential(row[j] - shift)
            total += row[j]
        factor = exponential(peaks[i] - shift)
        peaks[i], totals[i] = peak, fma(totals[i], factor, total)
        _scale(sums + i * tiling.own_features, tiling.own_features, factor)


def attend(whole: Problem, sequences: Any, grid: Any, tiling: Tiling, shared: Any, kept: Any) -> None:
    key_tile, value_tile, spare, query_tile = tiles_in(shared, 1, tiling)
    problem, _, plane, top, left = _own_part(whole, sequences, grid, QUERIES, tiling)
    if sequences is not None and (top < 0 or top >= problem.queries):
        return
    start, end = _key_range(problem, top, tiling)
    query = _matrix(problem.query, problem, plane, problem.queries, problem.features)
    key, value = _in_pages(*_keys_and_values(problem.key, problem.value, problem, plane), problem.band)
    mask = _start(problem.mask, problem, plane)
    if start != end:  # LLVM would join `<` with the loop's test, after which registers spill
        start_tile(query_tile, tiling.rows, query, top, left, tiling)
        start_tile(key_tile, tiling.columns, key, start, left, tiling)
    rows, zero = tiling.own_rows, like(0, mask)
    scores, sums = local(zero, rows * tiling.own_columns), local(zero, rows * tiling.own_features)
    peaks, totals = local(zero, rows), local(zero, rows)
    fill(sums, rows * tiling.own_features, 0.0)
    fill(peaks, rows, -math.inf)
    fill(totals, rows, 0.0)
    for first in rolled(start, end, tiling.columns):
        finish_tiles()
        start_tile(value_tile, tiling.columns, value, first, left, tiling)
        _draw(kept, problem, plane, top, first, False, tiling)
        dot_products(scores, (query_tile, query), (key_tile, key), (top, first, left), tiling)
        finish_tiles()
        if first + tiling.columns < end:
            start_tile(key_tile, tiling.columns, key, first + tiling.columns, left, tiling)
        _scale_and_mask(scores, problem, mask, (plane, top, first), False, tiling)
        _exponentiate(scores, sums, peaks, totals, tiling)
        _drop(scores, kept, problem, False, tiling)
        add_weighted(sums, scores, value_tile, spare, tiling)
    for i in steps(rows):
        totals[i] = over_row(totals[i], add, tiling)
    statistics = _start(problem.statistics, problem, plane)
    for i in steps(rows):
        row, factor = top + own_row(i, tiling), _reciprocal(totals[i])
        _scale(sums + i * tiling.own_features, tiling.own_features, factor)
        if (row < problem.queries) & (left + place_in_row(tiling) == 0):
            statistics[row], statistics[problem.statistics[1].row + row] = finite_peak(peaks[i]), factor
    output = _matrix(problem.output, problem, plane, problem.queries, problem.value_features)
    write_sums(output, top, left, sums, 1.0, tiling)


def _mean_changes(means: Out, grad: Any, output: Any, top: int, tiling: Tiling) -> None:
    """The mean of the probabilities' gradients, weighted by the probabilities: the dot product of grad and output."""
    fill(means, tiling.own_rows, 0.0)
    for left in rolled(0, grad[3], _LOADS_IN_FLIGHT * tiling.row_lanes):
        for i in steps(tiling.own_rows):
            row = min(top + own_row(i, tiling), grad[2] - 1)
            for j in steps(_LOADS_IN_FLIGHT):
                wanted = left + j * tiling.row_lanes + place_in_row(tiling)
                column = min(wanted, grad[3] - 1)
                total = fma(grad[0][row * grad[1] + column], output[0][row * output[1] + column], means[i])
                means[i] = where(column == wanted, total, means[i])
    for i in steps(tiling.own_rows):
        means[i] = over_row(means[i], add, tiling)


def _own_backward(sequences: Any, index: int, grads: Gradients, saved: Any, sizes: Any) -> tuple[Gradients, Any]:
    """Those of a sequence. `sizes` are the queries in a plane of `saved`, and in all of them if they are packed."""
    if sequences is None:
        return grads, saved
    first = sequences.table[index * FIELDS + QUERIES] - index * sizes[1]
    return gradients_of_sequence(grads, sequences, index), saved + first * FIGURES


def pull_back_queries(
    whole: Problem,
    sequences: Any,
    all_grads: Gradients,
    all_saved: Out,
    saved_sizes: Any,
    grid: Any,
    tiling: Tiling,
    shared: Any,
    kept: Any,
) -> None:
    """It also writes each query's figures to `all_saved`."""
    key_tile, value_tile, spare, query_tile, grad_tile = tiles_in(shared, 2, tiling)
    problem, index, plane, top, left = _own_part(whole, sequences, grid, QUERIES, tiling)
    if sequences is not None and (top < 0 or top >= problem.queries):
        return
    grads, saved = _own_backward(sequences, index, all_grads, all_saved, saved_sizes)
    start, end = _key_range(problem, top, tiling)
    query = _matrix(problem.query, problem, plane, problem.queries, problem.features)
    grad = _matrix(grads.output, problem, plane, problem.queries, problem.value_features)
    key, value = _keys_and_values(problem.key, problem.value, problem, plane)
    if start < end:
        start_tile(query_tile, tiling.rows, query, top, left, tiling)
        start_tile(grad_tile, tiling.rows, grad, top, left, tiling)
        start_tile(value_tile, tiling.columns, value, start, left, tiling)
    mask = _start(problem.mask, problem, plane)
    statistics = _start(problem.statistics, problem, plane)
    output = _matrix(problem.output, problem, plane, problem.queries, problem.value_features)
    rows, zero = tiling.own_rows, like(0, mask)
    peaks, factors, means = local(zero, rows), local(zero, rows), local(zero, rows)
    _mean_changes(means, grad, output, top, tiling)
    for i in steps(rows):
        row = min(top + own_row(i, tiling), problem.queries - 1)
        peaks[i], factors[i] = statistics[row], statistics[problem.statistics[1].row + row]
        if (row == top + own_row(i, tiling)) & (left + place_in_row(tiling) == 0):
            own = saved + (plane * saved_sizes[0] + row) * FIGURES
            own[0], own[1], own[2] = peaks[i], factors[i], means[i]
    scores, changes = local(zero, rows * tiling.own_columns), local(zero, rows * tiling.own_columns)
    sums = local(zero, rows * tiling.own_features)
    fill(sums, rows * tiling.own_features, 0.0)
    for first in rolled(start, end, tiling.columns):
        finish_tiles()
        start_tile(key_tile, tiling.columns, key, first, left, tiling)
        _draw(kept, problem, plane, top, first, False, tiling)
        dot_products(changes, (grad_tile, grad), (value_tile, value), (top, first, left), tiling)
        finish_tiles()
        if first + tiling.columns < end:
            start_tile(value_tile, tiling.columns, value, first + tiling.columns, left, tiling)
        dot_products(scores, (query_tile, query), (key_tile, key), (top, first, left), tiling)
        _scale_and_mask(scores, problem, mask, (plane, top, first), False, tiling)
        _drop(changes, kept, problem, False, tiling)
        for i in steps(tiling.own_rows):
            for j in steps(tiling.own_columns):
                at = i * tiling.own_columns + j
                changes[at] = exponential(scores[at] - peaks[i]) * factors[i] * (changes[at] - means[i])
        add_weighted(sums, changes, key_tile, spare, tiling)
    of_query = _matrix(grads.query, problem, plane, problem.queries, problem.features)
    write_sums(of_query, top, left, sums, problem.scale, tiling)


def _start_figures(figures: Out, saved: In, count: int, tiling: Tiling) -> None:
    at = thread_index() * (16 // dtype_of(saved).itemsize)
    if at < tiling.columns * FIGURES:
        start_copy(figures, at, saved + at, at < count * FIGURES)


def _differentiate_softmax(scores: Out, changes: Out, figures: In, tiling: Tiling) -> None:
    """Scores become probabilities, and the gradients of the probabilities become those of the scores."""
    figures += first_column(tiling) * FIGURES
    for j in steps(tiling.own_columns):
        at = column_offset(j, tiling) * FIGURES
        statistics, mean = load_wide(figures, at, 2), figures[at + 2]
        for i in steps(tiling.own_rows):
            at = i * tiling.own_columns + j
            scores[at] = exponential(scores[at] - lane(statistics, 0)) * lane(statistics, 1)
            changes[at] = scores[at] * (changes[at] - mean)


def pull_back_keys(
    whole: Problem,
    sequences: Any,
    all_grads: Gradients,
    all_saved: In,
    saved_sizes: Any,
    grid: Any,
    tiling: Tiling,
    shared: Any,
    kept: Any,
    figures: Any,
    group: int,
) -> None:
    """A head of keys and values is shared by `group` heads of queries."""
    query_tile, grad_tile, spare, key_tile, value_tile = tiles_in(shared, 2, tiling)
    problem, index, head, top, left = _own_part(whole, sequences, grid, KEYS, tiling)
    if sequences is not None and (top < 0 or top >= problem.keys):
        return
    grads, saved = _own_backward(sequences, index, all_grads, all_saved, saved_sizes)
    queries, count = problem.queries, tiling.own_rows * tiling.own_features
    key, value = _keys_and_values(problem.key, problem.value, problem, head * group)
    rows, zero = tiling.own_rows, like(0, figures)
    scores, changes = local(zero, rows * tiling.own_columns), local(zero, rows * tiling.own_columns)
    key_sums, value_sums = local(zero, count), local(zero, count)
    fill(key_sums, count, 0.0)
    fill(value_sums, count, 0.0)
    start = max(0, top - problem.upper)
    end = queries if sequences is None else min(queries, top + tiling.rows - problem.band.lower)
    if start < end:
        start_tile(key_tile, tiling.rows, key, top, left, tiling)
        start_tile(value_tile, tiling.rows, value, top, left, tiling)
    for plane in rolled(head * group, (head + (start < end)) * group):
        query = _matrix(problem.query, problem, plane, queries, problem.features)
        grad = _matrix(grads.output, problem, plane, queries, problem.value_features)
        mask = _start(problem.mask, problem, plane)
        beginning = _tied(start, plane)
        start_tile(grad_tile, tiling.columns, grad, beginning, left, tiling)
        for first in rolled(beginning, end, tiling.columns):
            finish_tiles()
            start_tile(query_tile, tiling.columns, query, first, left, tiling)
            _start_figures(figures, saved + (plane * saved_sizes[0] + first) * FIGURES, queries - first, tiling)
            _draw(kept, problem, plane, top, first, True, tiling)
            dot_products(changes, (value_tile, value), (grad_tile, grad), (top, first, left), tiling)
            finish_tiles()
            dot_products(scores, (key_tile, key), (query_tile, query), (top, first, left), tiling)
            _scale_and_mask(scores, problem, mask, (plane, top, first), True, tiling)
            _drop(changes, kept, problem, True, tiling)
            _differentiate_softmax(scores, changes, figures, tiling)
            _drop(scores, kept, problem, True, tiling)
            add_weighted(value_sums, scores, grad_tile, spare, tiling)
            sync_block()
            if first + tiling.columns < end:
                start_tile(grad_tile, tiling.columns, grad, first + tiling.columns, left, tiling)
            add_weighted(key_sums, changes, query_tile, spare, tiling)
    of_key, of_value = _keys_and_values(grads.key, grads.value, problem, head * group)
    write_sums(of_key, top, left, key_sums, problem.scale, tiling)
    write_sums(of_value, top, left, value_sums, 1.0, tiling)
