"""Attention on blocks of scores, which are made, used and dropped while they are in the cache.

A block is transposed: it has a row for each key and a lane for each query. So the softmax needs no sums across
lanes, and keys and values are always the tile's left operand, which is read in place whatever its strides.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from jittensor.codegen.vocabulary import (
    In,
    Out,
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
    memset,
    rolled,
    splat,
    unroll,
    vload,
    vstore,
    where,
)
from jittensor.kernels.attention.dropout import KEYS_PER_DRAW, draw_factors
from jittensor.kernels.attention.problem import Gradients, Problem, key_rows, seen_keys
from jittensor.kernels.attention.softmax import decay, finite_peak, reciprocal
from jittensor.kernels.cuts import range_of_part
from jittensor.kernels.matmul.matrices import corner
from jittensor.kernels.matmul.tile import load_part, panel_width, store_part, whole_vectors

# Whole tiles, and with a block of scores within the first-level cache.
KEY_BLOCK = 96


class Tools(NamedTuple):
    multiply: Any
    pack: Any


def _matrix(operand: Any, problem: Problem, plane: int, row: int) -> Any:
    """(pointer, row stride, column stride), from a row on."""
    return corner(operand, problem.planes, plane, row, 0), operand[1].row, operand[1].column


def _from_row(matrix: Any, row: int) -> Any:
    return matrix[0] + row * matrix[1], matrix[1], matrix[2]


def _transposed(matrix: Any) -> Any:
    return matrix[0], matrix[2], matrix[1]


def _key_block(problem: Problem, first_key: int, end: int, first_query: int, queries: int, example: In) -> Any:
    """How many keys to take next, the range of the queries that see them, from a whole Vec on, and their offsets."""
    width, ahead = lanes(example), first_key - first_query - problem.upper
    # Along a diagonal, short blocks leave out most of the hidden triangle.
    step = width if ahead >= 0 else min(KEY_BLOCK, width - ahead)
    if problem.band is not None:
        behind = first_key - first_query - problem.band.lower
        if behind + width < queries:
            step = min(step, width - (behind & width - 1))
        queries = min(queries, whole_vectors(behind + step, example))
    key_offset, value_offset, keys = key_rows(problem, first_key, min(step, end - first_key))
    return keys, max(ahead, 0) & -width, queries, key_offset, value_offset


def _at(matrix: Any, offset: int) -> Any:
    return matrix[0] + offset, matrix[1], matrix[2]


def _apply_band(scores: Out, problem: Problem, plane: int, block: tuple[int, ...]) -> None:
    """Add ALiBi's bias, and hide the keys that are before a query's window."""
    (first_key, keys, first_query, queries), band = block, problem.band
    pitch, width = panel_width(scores), lanes(scores)
    if band.has_slopes:
        slope, places = -band.slopes[plane], iota(width, dtype_of(scores))
        for row in rolled(keys):
            for left in rolled(0, queries, width):
                at, distance = row * pitch + left, first_query + left + band.diagonal - first_key - row
                vstore(scores, at, fma(abs(places + like(distance, scores)), slope, vload(scores, at)))
    behind = first_key - first_query - band.lower
    for row in rolled(min(keys, queries - 1 - behind)):
        seeing = behind + row + 1
        for left in rolled(max(seeing, 0) & -width, queries, width):
            at = row * pitch + left
            vstore(scores, at, where(first_lanes(seeing - left, scores), vload(scores, at), -math.inf))


def _score(
    scores: Out, problem: Problem, tools: Tools, key: Any, mask: Any, packed_query: In, plane: int, block: Any
) -> None:
    """The masked scores of some keys and queries. `key` and `mask` start at the first of their rows."""
    first_key, keys, first_query, queries = block
    pitch = panel_width(scores)
    if problem.is_masked:
        tools.pack(keys, queries, scores, pitch, mask[0] + first_key * mask[2], mask[2], mask[1])
    masking = (like(problem.is_masked, scores), scores, pitch)
    operands = (key, packed_query, pitch)
    tools.multiply(
        keys, whole_vectors(queries, scores), problem.features, scores, pitch, operands, problem.scale, masking
    )
    if problem.band is not None:
        _apply_band(scores, problem, plane, block)
    ahead = first_key - first_query - problem.upper
    for row in rolled(max(0, 1 - ahead), keys):
        for left in rolled(0, ahead + row, lanes(scores)):
            at = row * pitch + left
            vstore(scores, at, where(first_lanes(ahead + row - left, scores), -math.inf, vload(scores, at)))


def _exponentiate(scores: Out, keys: int, peaks: Out, totals: Out) -> Vec:
    """Turn one Vec of queries' scores into weights. Returns the factor for what earlier keys gave them."""
    pitch, earlier = panel_width(scores), vload(peaks)
    peak, other = earlier, earlier
    for row in rolled(0, keys, 2):
        peak = fast_max(vload(scores, row * pitch), peak)
        other = fast_max(vload(scores, min(row + 1, keys - 1) * pitch), other)
    peak = fast_max(peak, other)
    shift, total = finite_peak(peak), like(0, peak)
    for row in rolled(keys):
        weight = decay(vload(scores, row * pitch) - shift)
        vstore(scores, row * pitch, weight)
        total += weight
    factor = decay(earlier - shift)
    vstore(peaks, 0, peak)
    vstore(totals, 0, fma(vload(totals), factor, total))
    return factor


def _dropout_factors(problem: Problem, plane: int, first_query: int, first_key: int, keys: int, example: In) -> Any:
    """For one Vec of queries; None without dropout."""
    if problem.dropout is None:
        return None
    factors = local(like(0, example), (KEY_BLOCK + 2 * KEYS_PER_DRAW) * lanes(example))
    return draw_factors(factors, problem.dropout, plane, first_query, first_key, keys)


def _drop(weights: Out, keys: int, kept: Any) -> None:
    if kept is not None:
        for row in rolled(keys):
            at = row * panel_width(weights)
            vstore(weights, at, vload(weights, at) * vload(kept, row * lanes(weights)))


def _scale_lanes(block: Out, rows: int, factor: Vec) -> None:
    for at in rolled(0, rows * panel_width(block), panel_width(block)):
        vstore(block, at, vload(block, at) * factor)


def _write_transposed(target: Any, rows: int, columns: int, block: In, spare: Out, tools: Tools) -> None:
    """`pack` writes whole Vecs, so other widths go through `spare`."""
    pointer, row_stride, _ = target
    pitch = whole_vectors(columns, block)
    if pitch == columns:
        tools.pack(rows, columns, pointer, row_stride, block, 1, panel_width(block))
        return
    tools.pack(rows, columns, spare, pitch, block, 1, panel_width(block))
    for row in rolled(rows):
        for left in rolled(0, columns, lanes(block)):
            store_part(pointer, row * row_stride + left, vload(spare, row * pitch + left), columns - left)


def _has_sums(problem: Problem, first_key: int) -> bool:
    """Whether to add to the sums. In a band, the first keys are not every query's, so the sums start as zeros."""
    return True if problem.band is not None else first_key > 0


def _panel_for(problem: Problem, turn: int, blocks: int) -> int:
    """Early and late panels alternate, so that any run of causal items costs about the same.

    In a narrow window all cost the same, and neighbours find each other's keys in the cache.
    """
    is_narrow = False if problem.band is None else 2 * (problem.upper - problem.band.lower) < problem.keys
    return turn if is_narrow else turn >> 1 if turn & 1 else blocks - 1 - (turn >> 1)


def attend(start: int, stop: int, problem: Problem, blocks: int, tools: Tools, memory: Any) -> None:
    """An item is one panel of one head's queries."""
    packed_query, scores, sums, spare, peaks, totals = memory
    pitch, width, value_features = panel_width(scores), lanes(scores), problem.value_features
    for item in rolled(start, stop):
        plane = divide_unsigned(item, blocks)
        first_query = _panel_for(problem, item - plane * blocks, blocks) * pitch
        queries = min(pitch, problem.queries - first_query)
        key, value = _matrix(problem.key, problem, plane, 0), _matrix(problem.value, problem, plane, 0)
        mask, query = (
            _matrix(problem.mask, problem, plane, first_query),
            _matrix(problem.query, problem, plane, first_query),
        )
        tools.pack(problem.features, queries, packed_query, pitch, _transposed(query))
        for left in unroll(0, pitch, width):
            vstore(peaks, left, splat(like(-math.inf, peaks)))
            vstore(totals, left, splat(like(0, totals)))
        first_key, end = seen_keys(problem, first_query, queries)
        if end == 0 or _has_sums(problem, 0):
            memset(sums, 0, value_features * pitch)
        while first_key < end:
            keys, skip, last, key_at, value_at = _key_block(problem, first_key, end, first_query, queries, sums)
            block, padded = (first_key, keys, first_query + skip, last - skip), whole_vectors(last, sums)
            operands = (_at(key, key_at), _from_row(mask, skip), packed_query + skip)
            _score(scores + skip, problem, tools, *operands, plane, block)
            for left in rolled(skip, padded, width):
                factor = _exponentiate(scores + left, keys, peaks + left, totals + left)
                _scale_lanes(sums + left, value_features if _has_sums(problem, first_key) else 0, factor)
                _drop(scores + left, keys, _dropout_factors(problem, plane, first_query + left, first_key, keys, sums))
            factors = (_transposed(_at(value, value_at)), scores + skip, pitch)
            earlier = (like(_has_sums(problem, first_key), sums), sums + skip, pitch)
            tools.multiply(value_features, padded - skip, keys, sums + skip, pitch, factors, like(1, sums), earlier)
            first_key += keys
        statistics = corner(problem.statistics, problem.planes, plane, 0, first_query)
        for left in rolled(0, queries, width):
            factor = reciprocal(vload(totals, left))
            _scale_lanes(sums + left, value_features, factor)
            store_part(statistics, left, finite_peak(vload(peaks, left)), queries - left)
            store_part(statistics, problem.statistics[1].row + left, factor, queries - left)
        _write_transposed(
            _matrix(problem.output, problem, plane, first_query), queries, value_features, sums, spare, tools
        )


def _clear_rows(matrix: Any, first: int, end: int, columns: int) -> None:
    for row in rolled(first, end):
        memset(matrix[0] + row * matrix[1], 0, columns)


def _differentiate_softmax(scores: Out, changes: Out, keys: int, peak: Vec, factor: Vec, mean: Vec) -> None:
    """Scores become probabilities, and the gradients of the probabilities become those of the scores."""
    for at in rolled(0, keys * panel_width(scores), panel_width(scores)):
        probability = decay(vload(scores, at) - peak) * factor
        vstore(scores, at, probability)
        vstore(changes, at, probability * (vload(changes, at) - mean))


def _pull_back_panel(
    problem: Problem,
    grads: Gradients,
    tools: Tools,
    memory: Any,
    plane: int,
    first_query: int,
    own_keys: tuple[int, int],
    owns_queries: bool,
) -> None:
    """Add one panel of queries' terms to the gradients of `own_keys`. With `owns_queries`, write the panel's too."""
    packed_query, query_rows, packed_grad, grad_rows, sums, scores, changes, means = memory
    pitch, width, features, value_features = panel_width(sums), lanes(sums), problem.features, problem.value_features
    query_pitch, grad_pitch = whole_vectors(features, sums), whole_vectors(value_features, sums)
    queries, zero, one = min(pitch, problem.queries - first_query), like(0, sums), like(1, sums)
    padded = whole_vectors(queries, sums)
    key, value = _matrix(problem.key, problem, plane, 0), _matrix(problem.value, problem, plane, 0)
    of_key, of_value = _matrix(grads.key, problem, plane, 0), _matrix(grads.value, problem, plane, 0)
    query, grad = (
        _matrix(problem.query, problem, plane, first_query),
        _matrix(grads.output, problem, plane, first_query),
    )
    mask, output = (
        _matrix(problem.mask, problem, plane, first_query),
        _matrix(problem.output, problem, plane, first_query),
    )
    statistics = corner(problem.statistics, problem.planes, plane, 0, first_query)

    tools.pack(queries, features, query_rows, query_pitch, query)
    tools.pack(features, queries, packed_query, pitch, query_rows, 1, query_pitch)
    tools.pack(queries, value_features, grad_rows, grad_pitch, grad)
    tools.pack(value_features, queries, packed_grad, pitch, grad_rows, 1, grad_pitch)
    # The mean of the probabilities' gradients, weighted by the probabilities, is the dot product of grad and output.
    tools.pack(value_features, queries, sums, pitch, _transposed(output))
    for left in rolled(0, padded, width):
        mean = splat(zero)
        for at in rolled(left, value_features * pitch, pitch):
            mean = fma(vload(sums, at), vload(packed_grad, at), mean)
        vstore(means, left, mean)

    first_key, end = seen_keys(problem, first_query, queries)
    if end == 0 or _has_sums(problem, 0):
        memset(sums, 0, features * pitch)
    while first_key < end:
        keys, skip, last, key_at, value_at = _key_block(problem, first_key, end, first_query, queries, sums)
        own, next_key = max(first_key, own_keys[0]), first_key + keys
        owned = max(0, min(next_key, own_keys[1]) - own)
        if not owns_queries:
            key_at, value_at = key_at + (own - first_key) * key[1], value_at + (own - first_key) * value[1]
            first_key, keys = own, owned
        if keys:
            seeing, span = last - skip, whole_vectors(last, sums) - skip
            weights, slopes, block = scores + skip, changes + skip, (first_key, keys, first_query + skip, seeing)
            _score(weights, problem, tools, _at(key, key_at), _from_row(mask, skip), packed_query + skip, plane, block)
            operands = (_at(value, value_at), packed_grad + skip, pitch)
            tools.multiply(keys, span, value_features, slopes, pitch, operands, one, zero, slopes, pitch)
            for left in rolled(skip, last, width):
                peak = load_part(statistics, left, queries - left)
                factor = load_part(statistics, problem.statistics[1].row + left, queries - left)
                kept = _dropout_factors(problem, plane, first_query + left, first_key, keys, sums)
                _drop(changes + left, keys, kept)
                _differentiate_softmax(scores + left, changes + left, keys, peak, factor, vload(means, left))
                _drop(scores + left, keys, kept)
            own_rows = (own - first_key) * pitch
            target = (of_value[0] + own * of_value[1], of_value[1])
            rows = (grad_rows + skip * grad_pitch, grad_pitch)
            tools.multiply(owned, value_features, seeing, target, weights + own_rows, pitch, 1, rows, one, one, target)
            target = (of_key[0] + own * of_key[1], of_key[1])
            rows = (query_rows + skip * query_pitch, query_pitch)
            tools.multiply(
                owned, features, seeing, target, slopes + own_rows, pitch, 1, rows, problem.scale, one, target
            )
            if owns_queries:
                operands = (_transposed(_at(key, key_at)), slopes, pitch)
                earlier = (like(_has_sums(problem, first_key), sums), sums + skip, pitch)
                tools.multiply(features, span, keys, sums + skip, pitch, operands, problem.scale, earlier)
        first_key = next_key
    if owns_queries:
        _write_transposed(_matrix(grads.query, problem, plane, first_query), queries, features, sums, query_rows, tools)


def _clear_keys(problem: Problem, grads: Gradients, plane: int, first: int, end: int) -> None:
    _clear_rows(_matrix(grads.key, problem, plane, 0), first, end, problem.features)
    _clear_rows(_matrix(grads.value, problem, plane, 0), first, end, problem.value_features)


def pull_back(
    start: int, stop: int, problem: Problem, grads: Gradients, group: int, shares: int, tools: Tools, memory: Any
) -> None:
    """An item is one of the `shares` of a head of keys and values, and of the `group` heads of queries that use it.

    It owns a range of the keys and a range of the panels, and computes whatever scores their gradients need. So no
    sum is split, and the bits do not depend on `shares`.
    """
    pitch = panel_width(memory[0])
    panels = divide_unsigned(problem.queries + pitch - 1, pitch)
    for item in rolled(start, stop):
        head = divide_unsigned(item, shares)
        share = item - head * shares
        own_keys, own_panels = range_of_part(share, shares, problem.keys), range_of_part(share, shares, panels)
        cleared = own_keys[0]
        for plane in rolled(head * group, (head + 1) * group):
            for panel in rolled(panels):
                first, end = seen_keys(problem, panel * pitch, min(pitch, problem.queries - panel * pitch))
                end, owns_queries = min(end, own_keys[1]), own_panels[0] <= panel < own_panels[1]
                _clear_keys(problem, grads, plane, cleared, end)
                cleared = max(cleared, end)
                if owns_queries or max(first, own_keys[0]) < end:
                    _pull_back_panel(problem, grads, tools, memory, plane, panel * pitch, own_keys, owns_queries)
        _clear_keys(problem, grads, head * group, cleared, own_keys[1])
