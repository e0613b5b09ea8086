"""Attention on CUDA for decoding: a block has one query and a span of keys, which it reads once, in place."""

from __future__ import annotations

import math
from typing import Any

from jittensor.codegen.cuda.vocabulary import (
    block_index,
    block_reduce,
    load_wide,
    sync_block,
    thread_index,
    warp_reduce,
)
from jittensor.codegen.vocabulary import (
    In,
    Out,
    Scalar,
    divide_unsigned,
    dtype_of,
    fma,
    like,
    local,
    rolled,
    splat,
    unroll,
    vstore,
    vsum,
    where,
)
from jittensor.kernels.attention.cuda_blocks import add, exponential, greater
from jittensor.kernels.attention.cuda_tiles import is_in_runs
from jittensor.kernels.attention.problem import Problem, key_rows, one_sequence, seen_keys
from jittensor.kernels.attention.softmax import finite_peak, reciprocal
from jittensor.kernels.matmul.matrices import corner

THREADS = 256
# A team of lanes reads 128 bytes of a row at once, and has several rows on their way.
_TEAM, _ROWS_IN_FLIGHT = 8, 4
_TEAMS = THREADS // _TEAM
KEYS_PER_STEP = _TEAMS * _ROWS_IN_FLIGHT


def _dot_products(dots: Out, query: In, key: In, problem: Problem, start: int, count: int, run: int) -> None:
    team, member = thread_index() // _TEAM, thread_index() % _TEAM
    sums = local(splat(like(0, dots), run), _ROWS_IN_FLIGHT)
    for first in rolled(0, count, KEYS_PER_STEP):
        for i in unroll(_ROWS_IN_FLIGHT):
            sums[i] = 0.0
        for column in rolled(member * run, problem.features, _TEAM * run):
            part = load_wide(query, column, run)
            for i in unroll(_ROWS_IN_FLIGHT):
                offset = key_rows(problem, start + min(first + team + i * _TEAMS, count - 1), 1)[0]
                sums[i] = fma(part, load_wide(key, offset + column, run), sums[i])
        for i in unroll(_ROWS_IN_FLIGHT):
            total = warp_reduce(vsum(sums[i]), add, _TEAM)
            if member == 0:
                dots[first + team + i * _TEAMS] = total


def _exponentiate(dots: Out, count: int, problem: Problem, place: Any, partials: Out) -> tuple[Scalar, Scalar]:
    """Turn dot products into weights. Returns the greatest score and the weights' sum."""
    (plane, row, first), band = place, problem.band
    mask = corner(problem.mask, problem.planes, plane, row, first)
    peak, total = like(-math.inf, dots), like(0, dots)
    for at in rolled(thread_index(), count, THREADS):
        dots[at] = dots[at] * problem.scale + (mask[at * problem.mask[1].column] if problem.is_masked else 0.0)
        if band is not None:  # noqa: SIM102 (the first test is a constant)
            if band.has_slopes:
                dots[at] -= band.slopes[plane] * like(abs(first + at - row - band.diagonal), dots)
        peak = greater(peak, dots[at])
    peak = block_reduce(peak, greater, partials)
    for at in rolled(thread_index(), count, THREADS):
        dots[at] = exponential(dots[at] - finite_peak(peak))
        total += dots[at]
    return peak, block_reduce(total, add, partials)


def _weighted_sums(targets: Any, weights: In, values: Any, partials: Out, run: int) -> None:
    """`targets` says whether the sums are final, and where they go if so and if not."""
    (is_final, output, factor, part), (value, problem, start, count) = targets, values
    features = problem.value_features
    for left in rolled(0, features, _TEAM * run):
        column, sums = left + thread_index() % _TEAM * run, splat(like(0, weights), run)
        for first in rolled(thread_index() // _TEAM, count if column < features else 0, KEYS_PER_STEP):
            for i in unroll(_ROWS_IN_FLIGHT):
                row = min(first + i * _TEAMS, count - 1)
                added = fma(weights[row], load_wide(value, key_rows(problem, start + row, 1)[1] + column, run), sums)
                sums = where(first + i * _TEAMS < count, added, sums)
        sync_block()
        vstore(partials, thread_index() * run, sums)
        sync_block()
        column, total = left + thread_index(), like(0, weights)
        if (thread_index() < _TEAM * run) & (column < features):
            for team in range(_TEAMS):
                total += partials[team * _TEAM * run + thread_index()]
            if is_final:
                output[column] = total * factor
            else:
                part[column] = total


def _query_of(whole: Problem, sequences: Any, heads: int, item: int) -> tuple[Problem, int, int]:
    """An item's problem, plane and row. In a short sequence, the row may not exist."""
    plane = divide_unsigned(item, whole.queries)
    problem = whole if sequences is None else one_sequence(whole, sequences, divide_unsigned(plane, heads))
    return problem, plane, item - plane * whole.queries


def attend_span(
    whole: Problem, sequences: Any, heads: int, parts: Any, sizes: Any, weights: Any, partials: Any
) -> None:
    """With several spans, `parts` gets a row for each: its weighted sums, greatest score and sum of weights.

    Neighbouring blocks have the same span, so heads that share keys find them in the cache.
    """
    (items, spans, length), planes, run = sizes, whole.planes, 16 // dtype_of(whole.key[0]).itemsize
    span = divide_unsigned(block_index(), items)
    item, features = block_index() - span * items, whole.value_features
    problem, plane, row = _query_of(whole, sequences, heads, item)
    if row >= problem.queries:
        return
    first, end = seen_keys(problem, row, 1)
    first += span * length
    count, pages = min(length, end - first), (0, 0) if sequences is None else problem.band.page_strides
    key_stride, value_stride = problem.key[1].row | pages[0], problem.value[1].row | pages[1]
    query, key = corner(problem.query, planes, plane, row, 0), corner(problem.key, planes, plane, 0, 0)
    if is_in_runs(query, 0, 0, run) & is_in_runs(key, key_stride, problem.features, run):
        _dot_products(weights, query, key, problem, first, count, run)
    else:
        _dot_products(weights, query, key, problem, first, count, 1)
    sync_block()
    peak, total = _exponentiate(weights, count, problem, (plane, row, first), partials)
    part, value = parts + (item * spans + span) * (features + 2), corner(problem.value, planes, plane, 0, 0)
    targets = (spans == 1, corner(problem.output, planes, plane, row, 0), reciprocal(total), part)
    if is_in_runs(value, value_stride, features, run):
        _weighted_sums(targets, weights, (value, problem, first, count), partials, run)
    else:
        _weighted_sums(targets, weights, (value, problem, first, count), partials, 1)
    if thread_index() == 0:
        if spans == 1:
            _save_statistics(problem, plane, row, peak, total)
        else:
            part[features], part[features + 1] = peak, total


def _save_statistics(problem: Problem, plane: int, row: int, peak: Scalar, total: Scalar) -> None:
    statistics = corner(problem.statistics, problem.planes, plane, 0, row)
    statistics[0], statistics[problem.statistics[1].row] = finite_peak(peak), reciprocal(total)


def join_spans(index: int, whole: Problem, sequences: Any, heads: int, parts: In, spans: int) -> None:
    """An item is one feature of one query, or after the last of them its statistics."""
    features = whole.value_features
    item = divide_unsigned(index, features + 1)
    problem, plane, row = _query_of(whole, sequences, heads, item)
    if row >= problem.queries:
        return
    column, parts = index - item * (features + 1), parts + item * spans * (features + 2)
    peak, total, result = like(-math.inf, parts), like(0, parts), like(0, parts)
    for span in range(spans):
        peak = greater(peak, parts[span * (features + 2) + features])
    for span in range(spans):
        part = parts + span * (features + 2)
        factor = exponential(part[features] - finite_peak(peak))
        total, result = fma(factor, part[features + 1], total), fma(factor, part[column], result)
    if column < features:
        corner(problem.output, problem.planes, plane, row, column)[0] = result * reciprocal(total)
    else:
        _save_statistics(problem, plane, row, peak, total)
