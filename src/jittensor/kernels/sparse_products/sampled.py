"""Some elements of a product: the dot products of listed pairs of rows. They are every product's sparse gradient."""

from __future__ import annotations

from typing import Any, NamedTuple

from jittensor.codegen.arguments import Const
from jittensor.codegen.vocabulary import (
    In,
    Out,
    fma,
    like,
    prefetch,
    rolled,
    splat,
    unroll,
    vload,
    vload_first,
    vsum,
)
from jittensor.core import devices
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.arrange.portable import first_above
from jittensor.kernels.sparse_products.panels import widest, with_adjacent_columns
from jittensor.kernels.sparse_products.rows import Rows, bits_of_team, launch_teams, rows_of, team_and_member, team_sum

_AHEAD = 12
_VECTORS_IN_STEP = 4


class Listed(NamedTuple):
    """Pair k takes row `rows[k]` of a dense matrix."""

    dense: In
    stride: int
    rows: In


def _line(listed: Listed, pair: int) -> In:
    return listed.dense + listed.rows[pair] * listed.stride


def _dot_pairs(
    start: int, stop: int, out: Out, left: Listed, right: Listed, length: int, width: int, vectors: int, is_exact: bool
) -> None:
    """A row is some steps of `vectors` whole vectors, and unless that `is_exact`, a rest."""
    span = vectors * width
    whole = length - length % span
    for pair in rolled(start, stop):
        a, b, coming = _line(left, pair), _line(right, pair), _line(right, min(pair + _AHEAD, stop - 1))
        total = _dot_step(a, b, coming, width, vectors)
        for column in rolled(span, whole, span):
            total += _dot_step(a + column, b + column, coming + column, width, vectors)
        if not is_exact:
            for column in rolled(whole, length, width):
                prefetch(coming, column)
                rest = length - column
                total = fma(vload_first(a, column, rest, 0, width), vload_first(b, column, rest, 0, width), total)
        out[pair] = vsum(total)


def _dot_step(a: In, b: In, coming: In, width: int, vectors: int) -> Any:
    total = splat(like(0, a), width)
    for vector in unroll(vectors):
        prefetch(coming, vector * width)
        total = fma(vload(a, vector * width, width), vload(b, vector * width, width), total)
    return total


def _dot_pairs_in_teams(out: Out, left: Listed, right: Listed, length: int, pairs: int, team_bits: int) -> None:
    (pair, member), total = team_and_member(team_bits), like(0, out)
    if pair < pairs:
        a, b = _line(left, pair), _line(right, pair)
        for column in rolled(member, length, 1 << team_bits):
            total = fma(a[column], b[column], total)
    total = team_sum(total, team_bits)
    if (pair < pairs) & (member == 0):
        out[pair] = total


def dot_dense_rows(plan: Plan, out: Buffer, left: Buffer, left_rows: Buffer, right: Buffer, right_rows: Buffer) -> None:
    length = left.shape[1]
    if not length:
        plan.fill(out, 0)
        return
    operands = []
    for dense, rows in ((left, left_rows), (right, right_rows)):
        adjacent = with_adjacent_columns(plan, dense)
        operands.append(Listed(adjacent, adjacent.strides[0], plan.contiguous(rows)))  # type: ignore[arg-type]
    if plan.device is devices.CPU:
        width = widest(plan, left)
        vectors = min(_VECTORS_IN_STEP, length // width)
        shape = (length, Const(width), Const(vectors), length % (vectors * width) == 0)
        plan.launch(_dot_pairs, out.numel, 1.5 + 0.01 * length * left.dtype.itemsize, out, *operands, *shape)
    else:
        launch_teams(plan, _dot_pairs_in_teams, out.numel, bits_of_team(length // 4), out, *operands, length, out.numel)


def _look_up_all(short: Rows, short_row: int, long: Rows, long_row: int) -> Any:
    total, found, end = like(0, short.values), long.offsets[long_row], long.offsets[long_row + 1]
    for entry in rolled(short.offsets[short_row], short.offsets[short_row + 1]):
        column = short.columns[entry]
        found += first_above(long.columns + found, end - found, column - 1)
        if long.columns[found] == column:
            total = fma(short.values[entry], long.values[found], total)
    return total


def _dot_sparse_pair(pair: int, out: Out, left: Rows, left_rows: In, right: Rows, right_rows: In) -> None:
    a, b = left_rows[pair], right_rows[pair]
    if left.offsets[a + 1] - left.offsets[a] <= right.offsets[b + 1] - right.offsets[b]:
        out[pair] = _look_up_all(left, a, right, b)
    else:
        out[pair] = _look_up_all(right, b, left, a)


def dot_sparse_rows(
    plan: Plan, out: Buffer, left: tuple[Buffer, ...], left_rows: Buffer, right: tuple[Buffer, ...], right_rows: Buffer
) -> None:
    a, b = rows_of(plan, *left), rows_of(plan, *right)
    cost = 10.0 + 10.0 * min(a.entries / a.height, b.entries / b.height)
    plan.for_each(_dot_sparse_pair, out.numel, cost, out, a, plan.contiguous(left_rows), b, plan.contiguous(right_rows))
