"""Attention one query at a time, for decoding: too few queries to fill a Vec, and keys that are read once."""

from __future__ import annotations

import math

from jittensor.codegen.vocabulary import (
    In,
    Out,
    Scalar,
    Vec,
    divide_unsigned,
    dtype_of,
    fast_max,
    first_lanes,
    fma,
    iota,
    lanes,
    like,
    local,
    rolled,
    splat,
    unroll,
    vload,
    vmax,
    vstore,
    vsum,
    where,
)
from jittensor.kernels.attention.problem import Problem, key_rows, seen_keys
from jittensor.kernels.attention.softmax import decay, finite_peak, reciprocal
from jittensor.kernels.matmul.matrices import corner
from jittensor.kernels.matmul.tile import clear, lane_sums, load_part, store_part

_CHAINS = 4
# Values are summed in runs of this many keys, which stay in the cache until all their features are done.
_RUN = 64


def _dot_products(query: In, key: In, key_row: int, last_key: int, features: int) -> Vec:
    """Of the query with a key for each lane. Lanes past `last_key` repeat it."""
    width = lanes(query)
    sums = local(splat(like(0, query)), width)
    clear(sums, width, query)
    for left in rolled(0, features, width):
        part = load_part(query, left, features - left)
        for i in unroll(width):
            sums[i] = fma(part, load_part(key, min(i, last_key) * key_row + left, features - left), sums[i])
    return lane_sums(sums, width)


def _weighted_sum(weights: In, value: In, value_row: int, keys: int, count: int) -> Vec:
    sums = local(splat(like(0, weights)), _CHAINS)
    clear(sums, _CHAINS, weights)
    whole = keys & -_CHAINS
    for first in rolled(0, whole, _CHAINS):
        for i in unroll(_CHAINS):
            sums[i] = fma(weights[first + i], load_part(value, (first + i) * value_row, count), sums[i])
    total = (sums[0] + sums[1]) + (sums[2] + sums[3])
    for row in rolled(whole, keys):
        total = fma(weights[row], load_part(value, row * value_row, count), total)
    return total


def _with_alibi(scores: Vec, problem: Problem, plane: int, ahead: int) -> Vec:
    """The first lane's key is `ahead` rows after the query."""
    if problem.band is not None:  # noqa: SIM102 (the first test is a constant)
        if problem.band.has_slopes:
            distances = iota(lanes(scores), dtype_of(scores)) + like(ahead - problem.band.diagonal, scores)
            return fma(abs(distances), -problem.band.slopes[plane], scores)
    return scores


def _weigh(weights: Out, problem: Problem, plane: int, row: int, start: int, end: int) -> tuple[Scalar, Scalar]:
    """Fill `weights` with the softmax's numerators for a range of keys, and return the query's statistics."""
    width, planes, key_row = lanes(weights), problem.planes, problem.key[1].row
    query, key = corner(problem.query, planes, plane, row, 0), corner(problem.key, planes, plane, 0, 0)
    mask = corner(problem.mask, planes, plane, row, 0)
    peaks, page = splat(like(-math.inf, weights)), start
    while page < end:
        offset, _, count = key_rows(problem, page, end - page)
        for at in rolled(0, count, width):
            first, keys = page + at, key + (offset + at * key_row)
            scores = _dot_products(query, keys, key_row, count - 1 - at, problem.features) * problem.scale
            if problem.is_masked:
                scores += load_part(mask, first, count - at)
            scores = where(first_lanes(count - at, width), _with_alibi(scores, problem, plane, first - row), -math.inf)
            vstore(weights, first - start, scores)
            peaks = fast_max(scores, peaks)
        page += count
    # After a page's end, the last store may have stopped short of a whole Vec.
    vstore(weights, end - start, splat(like(-math.inf, weights)))
    peak, totals = finite_peak(vmax(peaks)), like(0, peaks)
    for first in rolled(0, end - start, width):
        weight = decay(vload(weights, first) - peak)
        vstore(weights, first, weight)
        totals += weight
    return peak, reciprocal(vsum(totals))


def attend_rows(start: int, stop: int, problem: Problem, weights: Out, sums: Out) -> None:
    """An item is one query. The columns of all operands are adjacent."""
    width, planes, features, value_row = lanes(sums), problem.planes, problem.value_features, problem.value[1].row
    for item in rolled(start, stop):
        plane = divide_unsigned(item, problem.queries)
        row = item - plane * problem.queries
        first_seen, end = seen_keys(problem, row, 1)
        peak, factor = _weigh(weights, problem, plane, row, first_seen, end)
        statistics = corner(problem.statistics, planes, plane, 0, row)
        statistics[0], statistics[problem.statistics[1].row] = peak, factor
        value, output = corner(problem.value, planes, plane, 0, 0), corner(problem.output, planes, plane, row, 0)
        for left in rolled(0, features, width):
            vstore(sums, left, splat(like(0, sums)))
        page = first_seen
        while page < end:
            _, offset, count = key_rows(problem, page, end - page)
            for at in rolled(0, count, _RUN):
                own, run = weights + (page - first_seen + at), value + (offset + at * value_row)
                for left in rolled(0, features, width):
                    total = _weighted_sum(own, run + left, value_row, min(_RUN, count - at), features - left)
                    vstore(sums, left, total + vload(sums, left))
            page += count
        for left in rolled(0, features, width):
            store_part(output, left, vload(sums, left) * factor, features - left)
