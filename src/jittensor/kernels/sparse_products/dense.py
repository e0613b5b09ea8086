"""A sparse matrix times a dense one.

So that no thread is left alone with a long row, each aligned group of entries that lies within one row is summed
beforehand. The groups depend on the matrix alone, so the bits do not depend on the thread count.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from jittensor.codegen.arguments import Scratch
from jittensor.codegen.target import VECTOR_BYTES, VECTOR_REGISTERS
from jittensor.codegen.vocabulary import (
    In,
    Out,
    convert,
    divide_unsigned,
    dtype_of,
    fma,
    iota,
    isnan,
    lanes,
    like,
    local,
    on_gpu,
    prefetch,
    rolled,
    splat,
    unroll,
    vload,
    vload_first,
    vstore,
    vsum,
    where,
    with_lane,
)
from jittensor.core import devices, dtypes
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.arrange.portable import first_above
from jittensor.kernels.matmul.tile import clear, lane_sums, store_part
from jittensor.kernels.sparse_products.panels import (
    Panels,
    first_column,
    panels_of,
    place_of,
    with_adjacent_columns,
    zero_sums,
)
from jittensor.kernels.sparse_products.rows import (
    SHARE,
    Rows,
    bits_of_team,
    count_shares,
    first_row_of,
    launch_teams,
    rows_of,
    team_and_member,
    team_sum,
)

_PANEL_VECTORS = min(256 // VECTOR_BYTES, 8)
# How many entries early a line of the dense matrix is asked for.
_AHEAD = 12
_CPU_GROUP_BITS, _LEAST_CUDA_GROUP_BITS = 9, 6
# The products of between so many entries with a vector are made at once.
_LEAST_WINDOW, _WINDOW = 128, 4 << _CPU_GROUP_BITS
_GATHERED, _STREAMED_AHEAD = 4, 256
# So many Vecs of each row's products are added whatever its length.
_SURE_VECTORS = 2 if VECTOR_BYTES == 64 else 3


class Groups(NamedTuple):
    """The sums of groups of `2 ** bits` entries."""

    sums: In
    bits: int


def _fetch_ahead(rows: Rows, entry: int, dense: In, stride: int, panels: Panels) -> None:
    if not on_gpu():
        coming = dense + rows.columns[min(entry + _AHEAD, rows.entries - 1)] * stride
        for vector in unroll(panels.vectors):
            prefetch(coming, place_of(vector, panels))


def _add_entries(totals: Out, rows: Rows, first: int, end: int, dense: In, stride: int, panels: Panels) -> None:
    for entry in rolled(first, end):
        _fetch_ahead(rows, entry, dense, stride, panels)
        line, value = dense + rows.columns[entry] * stride, rows.values[entry]
        for vector in unroll(panels.vectors):
            totals[vector] = fma(value, vload(line, place_of(vector, panels), panels.width), totals[vector])


def _store(target: Out, totals: Out, panels: Panels) -> None:
    for vector in unroll(panels.vectors):
        vstore(target, place_of(vector, panels), totals[vector])


def _whole_groups(first: int, end: int, bits: int) -> tuple[int, int]:
    """The entries of a row that are in its own groups. With none, it is an empty run at the row's end."""
    low, high = -(-first >> bits) << bits, end >> bits << bits
    return (low, high) if low < high else (end, end)


def _is_in_one_row(rows: Rows, group: int, bits: int) -> bool:
    return rows.offsets[first_above(rows.offsets + 1, rows.height, group << bits) + 1] >= group + 1 << bits


def _sum_group(item: int, sums: Out, rows: Rows, dense: In, stride: int, panels: Panels, bits: int) -> None:
    """On the CPU an item takes all the panels of a group, since they overlap."""
    group = divide_unsigned(item, panels.number) if on_gpu() else item
    own = item - group * panels.number
    first, end = group << bits, group + 1 << bits
    if _is_in_one_row(rows, group, bits):
        for panel in rolled(own if on_gpu() else 0, own + 1 if on_gpu() else panels.number):
            column, totals = first_column(panel, panels), zero_sums(dense, panels.width, panels.vectors)
            _add_entries(totals, rows, first, end, dense + column, stride, panels)
            _store(sums + (group * panels.columns + column), totals, panels)


def _sum_panel(
    out: Out, row: int, panel: int, rows: Rows, dense: In, stride: int, panels: Panels, groups: Groups | None
) -> None:
    column, totals = first_column(panel, panels), zero_sums(dense, panels.width, panels.vectors)
    first, end = rows.offsets[row], rows.offsets[row + 1]
    if groups is not None:
        low, high = _whole_groups(first, end, groups.bits)
        _add_entries(totals, rows, first, low, dense + column, stride, panels)
        for group in rolled(low >> groups.bits, high >> groups.bits):
            line = groups.sums + (group * panels.columns + column)
            for vector in unroll(panels.vectors):
                totals[vector] += vload(line, place_of(vector, panels), panels.width)
        first = high
    _add_entries(totals, rows, first, end, dense + column, stride, panels)
    _store(out + (row * panels.columns + column), totals, panels)


def _sum_rows(start: int, stop: int, out: Out, rows: Rows, dense: In, stride: int, panels: Panels, groups: Any) -> None:
    for row in rolled(first_row_of(start, rows), first_row_of(stop, rows)):
        for panel in rolled(panels.number):
            _sum_panel(out, row, panel, rows, dense, stride, panels, groups)


def _sum_element(item: int, out: Out, rows: Rows, dense: In, stride: int, panels: Panels, groups: Any) -> None:
    row = divide_unsigned(item, panels.number)
    _sum_panel(out, row, item - row * panels.number, rows, dense, stride, panels, groups)


def _products_at(rows: Rows, first: int, vector: In, width: int) -> Any:
    """Lanes are loaded one by one, since gather instructions are slow on many processors."""
    factors = splat(like(0, vector), width)
    for member in unroll(width):
        factors = with_lane(factors, member, vector[rows.columns[first + member]])
    return factors * vload(rows.values, first, width)


def _dot_strided(total: Any, rows: Rows, first: int, end: int, step: int, vector: In) -> Any:
    """On the CPU, the step is 1."""
    if not on_gpu():
        width = min(lanes(vector), _GATHERED)
        sums, whole = splat(like(0, vector), width), end - (end - first) % (2 * width)
        for entry in rolled(first, whole, 2 * width):
            sums += _products_at(rows, entry, vector, width) + _products_at(rows, entry + width, vector, width)
        total, first = total + vsum(sums), whole
    for entry in rolled(first, end, step):
        total = fma(rows.values[entry], vector[rows.columns[entry]], total)
    return total


def _dot_groups(start: int, stop: int, sums: Out, rows: Rows, vector: In, bits: int) -> None:
    for group in rolled(start, stop):
        if _is_in_one_row(rows, group, bits):
            sums[group] = _dot_strided(like(0, vector), rows, group << bits, group + 1 << bits, 1, vector)


def _dot_share(rows: Rows, row: int, member: int, team: int, vector: In, groups: Groups | None) -> Any:
    """What one member of a team adds to a row's product with a vector."""
    first, end, total = rows.offsets[row], rows.offsets[row + 1], like(0, vector)
    if groups is not None:
        low, high = _whole_groups(first, end, groups.bits)
        total = _dot_strided(total, rows, first + member, low, team, vector)
        for group in rolled((low >> groups.bits) + member, high >> groups.bits, team):
            total += groups.sums[group]
        first = high
    return _dot_strided(total, rows, first + member, end, team, vector)


def _sum_lanes(products: In, length: int) -> Any:
    """A Vec whose lanes add up to the first `length` products. It reads past them, to spare a short row any branch."""
    width, kind = lanes(products), dtypes.int32 if dtype_of(products).itemsize == 4 else dtypes.int64
    total, left = splat(like(0, products)), splat(convert(length, kind), width)
    for place in unroll(0, _SURE_VECTORS * width, width):
        part = where(iota(width, kind) + place < left, vload(products, place), like(0, products))
        total = part if place == 0 else total + part
    for place in rolled(_SURE_VECTORS * width, length, width):
        total += vload_first(products, place, length - place)
    return total


def _dot_rows(start: int, stop: int, out: Out, rows: Rows, vector: In, groups: Any, products: Out) -> None:
    """A loop over a short row would end unpredictably. So products are made for several, and summed with masks."""
    end_row, width, zero = first_row_of(stop, rows), lanes(vector), splat(like(0, vector))
    totals, window_start, window_end = local(zero, width), 0, 0
    clear(totals, width, vector)
    for top in rolled(first_row_of(start, rows), end_row, width):
        bottom = min(top + width, end_row)
        for row in rolled(top, bottom):
            first, end = rows.offsets[row], rows.offsets[row + 1]
            if groups is not None and end - first > _WINDOW // 2:
                totals[row - top] = with_lane(zero, 0, _dot_share(rows, row, 0, 1, vector, groups))
                continue
            if end > window_end:
                # Few more than these rows' products, which then stay in the first-level cache, and in whole steps.
                wanted = (rows.offsets[bottom] - first + 4 * _GATHERED - 1) & -4 * _GATHERED
                window_start, window_end = first, min(first + min(max(wanted, _LEAST_WINDOW), _WINDOW), rows.entries)
                _multiply_entries(products, rows, first, window_end - first, vector)
            totals[row - top] = _sum_lanes(products + (first - window_start), end - first)
        store_part(out, top, lane_sums(totals, width), end_row - top)


def _multiply_entries(products: Out, rows: Rows, first: int, count: int, vector: In) -> None:
    width = min(lanes(vector), _GATHERED)
    whole = count & -4 * width
    for done in rolled(0, whole, 4 * width):
        prefetch(rows.values, first + done + _STREAMED_AHEAD)
        prefetch(rows.columns, first + done + _STREAMED_AHEAD)
        for part in unroll(0, 4 * width, width):
            vstore(products, done + part, _products_at(rows, first + done + part, vector, width))
    for done in rolled(whole, count):
        products[done] = _products_at(rows, first + done, vector, 1)


def _dot_in_teams(out: Out, rows: Rows, vector: In, groups: Any, team_bits: int) -> None:
    (row, member), total = team_and_member(team_bits), like(0, vector)
    if row < rows.height:
        total = _dot_share(rows, row, member, 1 << team_bits, vector, groups)
    total = team_sum(total, team_bits)
    if (row < rows.height) & (member == 0):
        out[row] = total


def _plan_groups(plan: Plan, rows: Rows, dense: Buffer, panels: Panels, longest: int) -> Groups | None:
    is_cpu = plan.device is devices.CPU
    # On a GPU, a group and the groups of the longest row are about as many.
    bits = _CPU_GROUP_BITS if is_cpu else max(_LEAST_CUDA_GROUP_BITS, longest.bit_length() // 2)
    if longest <= 2 << bits:
        return None
    sums = plan.empty((rows.entries >> bits, panels.columns), dtypes.compute_type(dense.dtype))
    items, cost = sums.shape[0] if is_cpu else sums.numel, (1 << bits) * _entry_cost(dense)
    if is_cpu and panels.columns == 1:
        plan.launch(_dot_groups, items, cost, sums, rows, dense, bits)
    else:
        plan.for_each(_sum_group, items, cost, sums, rows, dense, dense.strides[0], panels, bits)
    return Groups(sums, bits)  # type: ignore[arg-type]


def _entry_cost(dense: Buffer) -> float:
    return 0.6 + 0.01 * dense.shape[1] * dense.dtype.itemsize


def sum_rows(
    plan: Plan, out: Buffer, offsets: Buffer, columns: Buffer, values: Buffer, dense: Buffer, longest: int
) -> None:
    is_vector, rows = dense.shape[1] == 1, rows_of(plan, offsets, columns, values)
    dense = plan.contiguous(dense) if is_vector else with_adjacent_columns(plan, dense)
    panels = panels_of(plan, dense, _PANEL_VECTORS)
    groups, cost = _plan_groups(plan, rows, dense, panels, longest), SHARE * _entry_cost(dense)
    if plan.device is devices.CPU and is_vector:
        products = Scratch(dtypes.compute_type(dense.dtype), _WINDOW + _SURE_VECTORS * lanes(dense.dtype))
        plan.launch(_dot_rows, count_shares(rows), cost, out, rows, dense, groups, products)
    elif plan.device is devices.CPU:
        plan.launch(_sum_rows, count_shares(rows), cost, out, rows, dense, dense.strides[0], panels, groups)
    elif is_vector:
        team_bits = bits_of_team(rows.entries // rows.height // 2)
        launch_teams(plan, _dot_in_teams, rows.height, team_bits, out, rows, dense, groups)
    else:
        plan.for_each(_sum_element, out.numel, cost, out, rows, dense, dense.strides[0], panels, groups)


def _pick_panel(
    results: Any, row: int, panel: int, rows: Rows, dense: In, stride: int, panels: Panels, is_greatest: bool
) -> None:
    """The first of equal products wins, and so does a NaN. An empty row gives 0, and one past the last entry."""
    column, first, kind = first_column(panel, panels), rows.offsets[row], dtype_of(results[1])
    nobody = splat(convert(rows.entries, kind), panels.width)
    best, winners = zero_sums(dense, panels.width, panels.vectors), local(nobody, panels.vectors)
    for vector in unroll(panels.vectors):
        winners[vector] = nobody
    for entry in rolled(first, rows.offsets[row + 1]):
        _fetch_ahead(rows, entry, dense + column, stride, panels)
        line = dense + (rows.columns[entry] * stride + column)
        for vector in unroll(panels.vectors):
            product = rows.values[entry] * vload(line, place_of(vector, panels), panels.width)
            is_better = product > best[vector] if is_greatest else product < best[vector]
            wins = is_better | isnan(product) | (entry == first)
            best[vector] = where(wins, product, best[vector])
            winners[vector] = where(wins, convert(entry, kind), winners[vector])
    _store(results[0] + (row * panels.columns + column), best, panels)
    _store(results[1] + (row * panels.columns + column), winners, panels)


def _pick_rows(
    start: int,
    stop: int,
    results: tuple[Out, Out],
    rows: Rows,
    dense: In,
    stride: int,
    panels: Panels,
    is_greatest: bool,
) -> None:
    for row in rolled(first_row_of(start, rows), first_row_of(stop, rows)):
        for panel in rolled(panels.number):
            _pick_panel(results, row, panel, rows, dense, stride, panels, is_greatest)


def _pick_element(
    item: int, results: tuple[Out, Out], rows: Rows, dense: In, stride: int, panels: Panels, is_greatest: bool
) -> None:
    row = divide_unsigned(item, panels.number)
    _pick_panel(results, row, item - row * panels.number, rows, dense, stride, panels, is_greatest)


def pick_in_rows(
    plan: Plan,
    results: tuple[Buffer, Buffer],
    offsets: Buffer,
    columns: Buffer,
    values: Buffer,
    dense: Buffer,
    is_greatest: bool,
) -> None:
    rows, dense = rows_of(plan, offsets, columns, values), with_adjacent_columns(plan, dense)
    arguments = (results, rows, dense, dense.strides[0], panels_of(plan, dense, VECTOR_REGISTERS // 8), is_greatest)
    if plan.device is devices.CPU:
        plan.launch(_pick_rows, count_shares(rows), 2 * SHARE * _entry_cost(dense), *arguments)
    else:
        plan.for_each(_pick_element, results[0].numel, 1.0, *arguments)
