"""Attention on CUDA, a tile of scores at a time. The next tile arrives while the block multiplies another.

The backward pass is two kernels, which both make the scores again: one sums over keys, and one over queries.
So every result has one writer, and the same bits at every run.
"""

from __future__ import annotations

import math
from typing import Any

from jittensor.codegen.cuda.vocabulary import block_index, is_emulated, ptx, sync_block, thread_index
from jittensor.codegen.vocabulary import (
    In,
    Out,
    Scalar,
    convert,
    divide_unsigned,
    fma,
    is_float32,
    like,
    local,
    maximum,
    rolled,
)
from jittensor.core.dtypes import float32, int32
from jittensor.kernels.attention.cuda_tiles import (
    Tiling,
    add_weighted,
    dot_products,
    fill,
    finish_tiles,
    over_row,
    own_column,
    own_row,
    place_in_row,
    start_tile,
    steps,
    write_sums,
)
from jittensor.kernels.attention.problem import Gradients, Problem
from jittensor.kernels.attention.softmax import decay, finite_peak, reciprocal
from jittensor.kernels.matmul.matrices import corner

_LOG2_E = math.log2(math.e)
# Blocks that run together work on this many heads, whose keys and values then stay in the second-level cache.
_BAND = 16


def add(a: Scalar, b: Scalar) -> Scalar:
    return a + b


def exponential(x: Scalar) -> Scalar:
    """e^x for x <= 0."""
    if is_float32(x) and not is_emulated():
        return ptx("ex2.approx.ftz.f32 $0, $1;", float32, x * _LOG2_E)
    return decay(x)


def _assignment(grid: tuple[int, int, int], tiling: Tiling) -> tuple[int, int, int]:
    """This block's head, tile of rows and first feature. In each band of heads, the tiles start in order."""
    heads, tiles, chunks = grid
    index = divide_unsigned(block_index(), chunks) if tiling.is_chunked else block_index()
    left = (block_index() - index * chunks) * tiling.width if tiling.is_chunked else 0
    first = divide_unsigned(index, _BAND * tiles) * _BAND
    index, count = index - first * tiles, min(_BAND, heads - first)
    tile = divide_unsigned(index, count)
    return first + index - tile * count, tile, left


def _query_assignment(problem: Problem, grid: Any, tiling: Tiling) -> tuple[int, int, int, int]:
    """Also the end of the keys that the queries see. The last queries see the most, so they start first."""
    plane, tile, left = _assignment(grid, tiling)
    top = (grid[1] - 1 - tile) * tiling.rows
    end = min(problem.keys, problem.queries, top + tiling.rows) if problem.is_causal else problem.keys
    return plane, top, left, end


def _matrix(operand: Any, problem: Problem, plane: int, rows: int, columns: int) -> Any:
    return corner(operand, problem.planes, plane, 0, 0), operand[1].row, rows, columns


def _keys_and_values(key: Any, value: Any, problem: Problem, plane: int) -> tuple[Any, Any]:
    return (
        _matrix(key, problem, plane, problem.keys, problem.features),
        _matrix(value, problem, plane, problem.keys, problem.value_features),
    )


def _scale(registers: Out, count: int, factor: Scalar) -> None:
    for i in steps(count):
        registers[i] *= factor


def _scale_and_mask(scores: Out, problem: Problem, mask: In, place: Any, by_key: bool, tiling: Tiling) -> None:
    """Rows are queries, or keys if `by_key`. Those past the last are never stored, so they may hold anything."""
    top, first, strides, per_row = place[0], place[1], problem.mask[1], tiling.own_columns
    rows, columns = (problem.keys, problem.queries) if by_key else (problem.queries, problem.keys)
    present = convert(min(columns - first, tiling.columns), int32)
    _scale(scores, tiling.own_rows * per_row, problem.scale)
    if problem.is_masked:
        down, across = (strides.column, strides.row) if by_key else (strides.row, strides.column)
        for j in steps(per_row):
            column = mask + (first + min(convert(own_column(j, tiling), int32), present - 1)) * across
            for i in steps(tiling.own_rows):
                scores[i * per_row + j] += column[min(top + own_row(i, tiling), rows - 1) * down]
    meets_diagonal = first < top + tiling.rows - 1 if by_key else first + tiling.columns - 1 > top
    if present < tiling.columns or (problem.is_causal and meets_diagonal):
        far = -tiling.rows if by_key else tiling.columns
        ahead = convert(max(-tiling.rows, min(top - first, tiling.columns)) if problem.is_causal else far, int32)
        for i in steps(tiling.own_rows):
            diagonal = ahead + convert(own_row(i, tiling), int32)
            for j in steps(per_row):
                column_index = convert(own_column(j, tiling), int32)
                if (column_index >= present) | (column_index < diagonal if by_key else column_index > diagonal):
                    scores[i * per_row + j] = -math.inf


def _exponentiate(scores: Out, sums: Out, peaks: Out, totals: Out, tiling: Tiling) -> None:
    """Turn scores into weights, and rescale what earlier keys gave. `totals` are of this thread's columns alone."""
    for i in steps(tiling.own_rows):
        row, peak = scores + i * tiling.own_columns, peaks[i]
        for j in steps(tiling.own_columns):
            peak = maximum(peak, row[j])
        peak = over_row(peak, maximum, tiling)
        shift, total = finite_peak(peak), like(0, peak)
        for j in steps(tiling.own_columns):
            row[j] = exponential(row[j] - shift)
            total += row[j]
        factor = exponential(peaks[i] - shift)
        peaks[i], totals[i] = peak, fma(totals[i], factor, total)
        _scale(sums + i * tiling.own_features, tiling.own_features, factor)


def attend(problem: Problem, grid: Any, tiling: Tiling, tiles: Any, spare: Any) -> None:
    query_tile, key_tile, value_tile = tiles
    plane, top, left, end = _query_assignment(problem, grid, tiling)
    query = _matrix(problem.query, problem, plane, problem.queries, problem.features)
    key, value = _keys_and_values(problem.key, problem.value, problem, plane)
    mask = corner(problem.mask, problem.planes, plane, 0, 0)
    if end:
        start_tile(query_tile, tiling.rows, query, top, left, tiling)
        start_tile(key_tile, tiling.columns, key, 0, left, tiling)
    rows, zero = tiling.own_rows, like(0, mask)
    scores, sums = local(zero, rows * tiling.own_columns), local(zero, rows * tiling.own_features)
    peaks, totals = local(zero, rows), local(zero, rows)
    fill(sums, rows * tiling.own_features, 0.0)
    fill(peaks, rows, -math.inf)
    fill(totals, rows, 0.0)
    for first in rolled(0, end, tiling.columns):
        finish_tiles()
        start_tile(value_tile, tiling.columns, value, first, left, tiling)
        dot_products(scores, (query_tile, query), (key_tile, key), (top, first, left), tiling)
        finish_tiles()
        if first + tiling.columns < end:
            start_tile(key_tile, tiling.columns, key, first + tiling.columns, left, tiling)
        _scale_and_mask(scores, problem, mask, (top, first), False, tiling)
        _exponentiate(scores, sums, peaks, totals, tiling)
        add_weighted(sums, scores, value_tile, spare, tiling)
    statistics = corner(problem.statistics, problem.planes, plane, 0, 0)
    for i in steps(rows):
        row, factor = top + own_row(i, tiling), reciprocal(over_row(totals[i], add, tiling))
        _scale(sums + i * tiling.own_features, tiling.own_features, factor)
        if (row < problem.queries) & (left + place_in_row(tiling) == 0):
            statistics[row], statistics[problem.queries + row] = finite_peak(peaks[i]), factor
    output = _matrix(problem.output, problem, plane, problem.queries, problem.value_features)
    write_sums(output, top, left, sums, 1.0, tiling)


def _mean_changes(means: Out, grad: Any, output: Any, top: int, tiling: Tiling) -> None:
    """The mean of the probabilities' gradients, weighted by the probabilities: the dot product of grad and output."""
    fill(means, tiling.own_rows, 0.0)
    for column in range(place_in_row(tiling), grad[3], tiling.row_lanes):
        for i in steps(tiling.own_rows):
            row = min(top + own_row(i, tiling), grad[2] - 1)
            means[i] = fma(grad[0][row * grad[1] + column], output[0][row * output[1] + column], means[i])
    for i in steps(tiling.own_rows):
        means[i] = over_row(means[i], add, tiling)


def pull_back_queries(
    problem: Problem, grads: Gradients, saved_means: Out, grid: Any, tiling: Tiling, tiles: Any, spare: Any
) -> None:
    """It also fills `saved_means`, for `pull_back_keys`."""
    query_tile, grad_tile, key_tile, value_tile = tiles
    plane, top, left, end = _query_assignment(problem, grid, tiling)
    query = _matrix(problem.query, problem, plane, problem.queries, problem.features)
    grad = _matrix(grads.output, problem, plane, problem.queries, problem.value_features)
    key, value = _keys_and_values(problem.key, problem.value, problem, plane)
    if end:
        start_tile(query_tile, tiling.rows, query, top, left, tiling)
        start_tile(grad_tile, tiling.rows, grad, top, left, tiling)
        start_tile(value_tile, tiling.columns, value, 0, left, tiling)
    mask = corner(problem.mask, problem.planes, plane, 0, 0)
    statistics = corner(problem.statistics, problem.planes, plane, 0, 0)
    output = _matrix(problem.output, problem, plane, problem.queries, problem.value_features)
    rows, zero = tiling.own_rows, like(0, mask)
    peaks, factors, means = local(zero, rows), local(zero, rows), local(zero, rows)
    _mean_changes(means, grad, output, top, tiling)
    for i in steps(rows):
        row = min(top + own_row(i, tiling), problem.queries - 1)
        peaks[i], factors[i] = statistics[row], statistics[problem.queries + row]
        if (row == top + own_row(i, tiling)) & (left + place_in_row(tiling) == 0):
            saved_means[plane * problem.queries + row] = means[i]
    scores, changes = local(zero, rows * tiling.own_columns), local(zero, rows * tiling.own_columns)
    sums = local(zero, rows * tiling.own_features)
    fill(sums, rows * tiling.own_features, 0.0)
    for first in rolled(0, end, tiling.columns):
        finish_tiles()
        start_tile(key_tile, tiling.columns, key, first, left, tiling)
        dot_products(changes, (grad_tile, grad), (value_tile, value), (top, first, left), tiling)
        finish_tiles()
        if first + tiling.columns < end:
            start_tile(value_tile, tiling.columns, value, first + tiling.columns, left, tiling)
        dot_products(scores, (query_tile, query), (key_tile, key), (top, first, left), tiling)
        _scale_and_mask(scores, problem, mask, (top, first), False, tiling)
        for i in steps(tiling.own_rows):
            for j in steps(tiling.own_columns):
                at = i * tiling.own_columns + j
                changes[at] = exponential(scores[at] - peaks[i]) * factors[i] * (changes[at] - means[i])
        add_weighted(sums, changes, key_tile, spare, tiling)
    of_query = _matrix(grads.query, problem, plane, problem.queries, problem.features)
    write_sums(of_query, top, left, sums, problem.scale, tiling)


def _differentiate_softmax(scores: Out, changes: Out, figures: In, tiling: Tiling) -> None:
    """Scores become probabilities, and the gradients of the probabilities become those of the scores."""
    for j in steps(tiling.own_columns):
        query = figures + own_column(j, tiling)
        peak, factor, mean = query[0], query[tiling.columns], query[2 * tiling.columns]
        for i in steps(tiling.own_rows):
            at = i * tiling.own_columns + j
            scores[at] = exponential(scores[at] - peak) * factor
            changes[at] = scores[at] * (changes[at] - mean)


def pull_back_keys(
    problem: Problem,
    grads: Gradients,
    saved_means: In,
    grid: Any,
    tiling: Tiling,
    tiles: Any,
    spare: Any,
    figures: Any,
    group: int,
) -> None:
    """A head of keys and values is shared by `group` heads of queries. `figures` has three numbers for each column."""
    key_tile, value_tile, query_tile, grad_tile = tiles
    head, tile, left = _assignment(grid, tiling)
    top, queries, count = tile * tiling.rows, problem.queries, tiling.own_rows * tiling.own_features
    key, value = _keys_and_values(problem.key, problem.value, problem, head * group)
    rows, zero = tiling.own_rows, like(0, figures)
    scores, changes = local(zero, rows * tiling.own_columns), local(zero, rows * tiling.own_columns)
    key_sums, value_sums = local(zero, count), local(zero, count)
    fill(key_sums, count, 0.0)
    fill(value_sums, count, 0.0)
    start = top if problem.is_causal else 0
    if start < queries:
        start_tile(key_tile, tiling.rows, key, top, left, tiling)
        start_tile(value_tile, tiling.rows, value, top, left, tiling)
    for plane in rolled(head * group, (head + (start < queries)) * group):
        query = _matrix(problem.query, problem, plane, queries, problem.features)
        grad = _matrix(grads.output, problem, plane, queries, problem.value_features)
        mask = corner(problem.mask, problem.planes, plane, 0, 0)
        statistics = corner(problem.statistics, problem.planes, plane, 0, 0)
        start_tile(grad_tile, tiling.columns, grad, start, left, tiling)
        for first in rolled(start, queries, tiling.columns):
            finish_tiles()
            start_tile(query_tile, tiling.columns, query, first, left, tiling)
            row, peak, factor, mean = first + thread_index(), zero, zero, zero
            if (thread_index() < tiling.columns) & (row < queries):
                peak, factor, mean = statistics[row], statistics[queries + row], saved_means[plane * queries + row]
            dot_products(changes, (value_tile, value), (grad_tile, grad), (top, first, left), tiling)
            if thread_index() < tiling.columns:
                own = figures + thread_index()
                own[0], own[tiling.columns], own[2 * tiling.columns] = peak, factor, mean
            finish_tiles()
            dot_products(scores, (key_tile, key), (query_tile, query), (top, first, left), tiling)
            _scale_and_mask(scores, problem, mask, (top, first), True, tiling)
            _differentiate_softmax(scores, changes, figures, tiling)
            add_weighted(value_sums, scores, grad_tile, spare, tiling)
            sync_block()
            if first + tiling.columns < queries:
                start_tile(grad_tile, tiling.columns, grad, first + tiling.columns, left, tiling)
            add_weighted(key_sums, changes, query_tile, spare, tiling)
    of_key, of_value = _keys_and_values(grads.key, grads.value, problem, head * group)
    write_sums(of_key, top, left, key_sums, problem.scale, tiling)
    write_sums(of_value, top, left, value_sums, 1.0, tiling)
