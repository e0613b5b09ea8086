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
from jittensor.kernels.attention.problem import Problem
from jittensor.kernels.attention.softmax import finite_peak, reciprocal
from jittensor.kernels.matmul.matrices import corner

THREADS = 256
# A team of lanes reads 128 bytes of a row at once, and has several rows on their way.
_TEAM, _ROWS_IN_FLIGHT = 8, 4
_TEAMS = THREADS // _TEAM
KEYS_PER_STEP = _TEAMS * _ROWS_IN_FLIGHT


def _dot_products(dots: Out, query: In, key: In, stride: int, count: int, features: int, run: int) -> None:
    team, member = thread_index() // _TEAM, thread_index() % _TEAM
    sums = local(splat(like(0, dots), run), _ROWS_IN_FLIGHT)
    for first in rolled(0, count, KEYS_PER_STEP):
        for i in unroll(_ROWS_IN_FLIGHT):
            sums[i] = 0.0
        for column in rolled(member * run, features, _TEAM * run):
            part = load_wide(query, column, run)
            for i in unroll(_ROWS_IN_FLIGHT):
                row = min(first + team + i * _TEAMS, count - 1)
                sums[i] = fma(part, load_wide(key, row * stride + column, run), sums[i])
        for i in unroll(_ROWS_IN_FLIGHT):
            total = warp_reduce(vsum(sums[i]), add, _TEAM)
            if member == 0:
                dots[first + team + i * _TEAMS] = total


def _exponentiate(dots: Out, count: int, problem: Problem, mask: In, partials: Out) -> tuple[Scalar, Scalar]:
    """Turn dot products into weights. Returns the greatest score and the weights' sum."""
    peak, total = like(-math.inf, dots), like(0, dots)
    for at in rolled(thread_index(), count, THREADS):
        dots[at] = dots[at] * problem.scale + (mask[at * problem.mask[1].column] if problem.is_masked else 0.0)
        peak = greater(peak, dots[at])
    peak = block_reduce(peak, greater, partials)
    for at in rolled(thread_index(), count, THREADS):
        dots[at] = exponential(dots[at] - finite_peak(peak))
        total += dots[at]
    return peak, block_reduce(total, add, partials)


def _weighted_sums(targets: Any, weights: In, values: Any, partials: Out, run: int) -> None:
    """`targets` says whether the sums are final, and where they go if so and if not."""
    (is_final, output, factor, part), (value, stride, count, features) = targets, values
    for left in rolled(0, features, _TEAM * run):
        column, sums = left + thread_index() % _TEAM * run, splat(like(0, weights), run)
        for first in rolled(thread_index() // _TEAM, count if column < features else 0, KEYS_PER_STEP):
            for i in unroll(_ROWS_IN_FLIGHT):
                row = min(first + i * _TEAMS, count - 1)
                added = fma(weights[row], load_wide(value, row * stride + column, run), sums)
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


def attend_span(problem: Problem, parts: Any, items: int, spans: int, length: int, weights: Any, partials: Any) -> None:
    """With several spans, `parts` gets a row for each: its weighted sums, greatest score and sum of weights.

    Neighbouring blocks have the same span, so heads that share keys find them in the cache.
    """
    span, planes, run = divide_unsigned(block_index(), items), problem.planes, 16 // dtype_of(problem.key[0]).itemsize
    item, first, features = block_index() - span * items, span * length, problem.value_features
    plane = divide_unsigned(item, problem.queries)
    row, key_stride, value_stride = item - plane * problem.queries, problem.key[1].row, problem.value[1].row
    count = min(length, (min(problem.keys, row + 1) if (problem.upper == 0) else problem.keys) - first)
    query, key = corner(problem.query, planes, plane, row, 0), corner(problem.key, planes, plane, first, 0)
    if is_in_runs(query, 0, 0, run) & is_in_runs(key, key_stride, problem.features, run):
        _dot_products(weights, query, key, key_stride, count, problem.features, run)
    else:
        _dot_products(weights, query, key, key_stride, count, problem.features, 1)
    sync_block()
    peak, total = _exponentiate(weights, count, problem, corner(problem.mask, planes, plane, row, first), partials)
    part, value = parts + (item * spans + span) * (features + 2), corner(problem.value, planes, plane, first, 0)
    targets = (spans == 1, corner(problem.output, planes, plane, row, 0), reciprocal(total), part)
    if is_in_runs(value, value_stride, features, run):
        _weighted_sums(targets, weights, (value, value_stride, count, features), partials, run)
    else:
        _weighted_sums(targets, weights, (value, value_stride, count, features), partials, 1)
    if thread_index() == 0:
        if spans == 1:
            _save_statistics(problem, plane, row, peak, total)
        else:
            part[features], part[features + 1] = peak, total


def _save_statistics(problem: Problem, plane: int, row: int, peak: Scalar, total: Scalar) -> None:
    statistics = corner(problem.statistics, problem.planes, plane, 0, row)
    statistics[0], statistics[problem.queries] = finite_peak(peak), reciprocal(total)


def join_spans(index: int, problem: Problem, parts: In, spans: int) -> None:
    """An item is one feature of one query, or after the last of them its statistics."""
    features = problem.value_features
    item = divide_unsigned(index, features + 1)
    plane, column = divide_unsigned(item, problem.queries), index - item * (features + 1)
    row, parts = item - plane * problem.queries, parts + item * spans * (features + 2)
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
