"""Checking, linearising, compressing and expanding indices, and summing duplicates."""

from __future__ import annotations

from typing import Any

from jittensor.codegen.arguments import Const
from jittensor.codegen.vocabulary import In, Out, divide_unsigned, lanes, rolled, vload_first, vstore_first
from jittensor.core import dtypes
from jittensor.core.shapes import Shape
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.sparse.meta import CHUNK

# What a check finds, the gravest last.
SOUND, UNORDERED, OUT_OF_RANGE, DECREASING, BAD_ENDS = range(5)


def _chunks(plan: Plan, count: int) -> tuple[int, int]:
    """Their length and their number."""
    length = CHUNK[plan.device.type]
    return length, -(-count // length)


def count_below(ascending: In, length: int, value: int) -> int:
    """It stays inside the sequence even if that is not in order."""
    low = 0
    while length > 0:
        half = length >> 1
        is_below = ascending[low + half] < value
        low, length = (low + half + 1, length - half - 1) if is_below else (low, half)
    return low


def _follows(indices: In, count: int, dims: int, entry: int) -> bool:
    for dim in rolled(dims):
        step = indices[dim * count + entry] - indices[dim * count + entry - 1]
        if step != 0:
            return step > 0
    return False


def _coordinate_faults(item: int, out: Out, indices: In, sizes: In, dims: int, count: int, chunk: int) -> None:
    start, stop, fault = item * chunk, min(item * chunk + chunk, count), SOUND
    for entry in rolled(max(start, 1), stop):
        if not _follows(indices, count, dims, entry):
            fault = UNORDERED
            break
    for dim in rolled(dims):
        row, size, is_outside = indices + dim * count, sizes[dim], False
        for entry in range(start, stop):
            is_outside |= (row[entry] < 0) | (row[entry] >= size)
        fault = OUT_OF_RANGE if is_outside else fault
    out[item] = fault


def coordinate_fault(plan: Plan, out: Buffer, indices: Buffer, sizes: Shape) -> None:
    dims, count = indices.shape
    chunk, items = _chunks(plan, count)
    faults = plan.empty((items,), dtypes.uint8)
    plan.for_each(
        _coordinate_faults, items, 2.0 * chunk, faults, plan.contiguous(indices), list(sizes), dims, count, chunk
    )
    plan.run("amax", faults, (0,), out=out)


def _range_faults(
    item: int, out: Out, compressed: In, plain: In, lines: int, count: int, size: int, chunk: int, chunks: int
) -> None:
    """An item checks one chunk of each of a matrix's two vectors."""
    matrix = divide_unsigned(item, chunks)
    starts, indices, start = compressed + matrix * (lines + 1), plain + matrix * count, (item - matrix * chunks) * chunk
    fault, line = SOUND, count_below(starts, lines, start)
    for entry in rolled(start, min(start + chunk, count)):
        if indices[entry] < 0 or indices[entry] >= size:
            fault = OUT_OF_RANGE
        elif entry > 0 and indices[entry] <= indices[entry - 1]:
            if line < lines and starts[line] < entry:
                line += 1
            if starts[line] < entry:
                line += count_below(starts + line, lines - line, entry)
            fault = fault if starts[line] == entry else max(fault, UNORDERED)
    for line in rolled(start, min(start + chunk, lines)):
        fault = DECREASING if starts[line + 1] < starts[line] else fault
    out[item] = BAD_ENDS if starts[0] != 0 or starts[lines] != count else fault


def range_fault(plan: Plan, out: Buffer, compressed: Buffer, plain: Buffer, size: int) -> None:
    lines, count = compressed.shape[-1] - 1, plain.shape[-1]
    chunk, chunks = _chunks(plan, max(lines, count, 1))
    faults = plan.empty((compressed.numel // (lines + 1) * chunks,), dtypes.uint8)
    operands = (plan.contiguous(compressed), plan.contiguous(plain), lines, count, size, chunk, chunks)
    plan.for_each(_range_faults, faults.numel, 2.0 * chunk, faults, *operands)
    plan.run("amax", faults, (0,), out=out)


def _linear_key(entry: int, out: Out, indices: In, sizes: In, dims: int, count: int) -> None:
    key = 0
    for dim in rolled(dims):
        key = key * sizes[dim] + indices[dim * count + entry]
    out[entry] = key


def linear_keys(plan: Plan, out: Buffer, indices: Buffer, sizes: Shape) -> None:
    plan.for_each(_linear_key, out.numel, 2.0, out, plan.contiguous(indices), [*sizes, 0], *indices.shape)


def _compress(item: int, out: Out, ascending: In, count: int, length: int, chunk: int, chunks: int) -> None:
    matrix = divide_unsigned(item, chunks)
    indices, start = ascending + matrix * count, (item - matrix * chunks) * chunk
    passed = count_below(indices, count, start)
    for line in rolled(start, min(start + chunk, length)):
        reach = 1
        while passed + reach <= count and indices[passed + reach - 1] < line:
            reach *= 2
        passed += count_below(indices + passed, min(reach - 1, count - passed), line)
        out[matrix * length + line] = passed


def compress_indices(plan: Plan, out: Buffer, indices: Buffer, size: int, dtype: dtypes.dtype) -> None:
    chunk, chunks = _chunks(plan, size + 1)
    operands = (plan.contiguous(indices), indices.shape[-1], size + 1, chunk, chunks)
    plan.for_each(_compress, out.numel // (size + 1) * chunks, 20.0 * chunk, out, *operands)


def _expand(item: int, out: Out, compressed: In, lines: int, count: int, chunk: int, chunks: int) -> None:
    matrix = divide_unsigned(item, chunks)
    ends, start = compressed + (matrix * (lines + 1) + 1), (item - matrix * chunks) * chunk
    line = count_below(ends, lines - 1, start + 1)
    for entry in rolled(start, min(start + chunk, count)):
        while line < lines - 1 and ends[line] <= entry:
            line += 1
        out[matrix * count + entry] = line


def expand_indices(plan: Plan, out: Buffer, compressed: Buffer, count: int, dtype: dtypes.dtype) -> None:
    chunk, chunks = _chunks(plan, count)
    operands = (plan.contiguous(compressed), compressed.shape[-1] - 1, count, chunk, chunks)
    plan.for_each(_expand, out.numel // count * chunks, 2.0 * chunk, out, *operands)


def _sum_run(item: int, out: Out, values: In, order: In, starts: In, width: int, groups: int, abreast: Any) -> None:
    run = divide_unsigned(item, groups) if groups > 1 else item
    column = (item - run * groups) * abreast
    total = vload_first(values, order[starts[run]] * width + column, width - column, 0, abreast)
    for place in rolled(starts[run] + 1, starts[run + 1]):
        total = total + vload_first(values, order[place] * width + column, width - column, 0, abreast)
    vstore_first(out, run * width + column, total, width - column)


def sum_runs(plan: Plan, out: Buffer, values: Buffer, order: Buffer, starts: Buffer) -> None:
    runs, width = out.shape[0], out.numel // out.shape[0]
    abreast = lanes(out.dtype) if width > 1 and plan.device.type == "cpu" else 1
    groups = -(-width // abreast)
    operands = (plan.contiguous(values), order, starts, width, groups, Const(abreast))
    plan.for_each(_sum_run, runs * groups, 3.0 * order.numel / runs, out, *operands)


def sort_entries(plan: Plan, out: tuple[Buffer, Buffer], indices: Buffer, sizes: Shape) -> None:
    keys, order = plan.empty(out[0].shape, dtypes.int64), plan.empty(out[0].shape, dtypes.int64)
    linear_keys(plan, keys, indices, sizes)
    plan.run("sort.stable", keys, stable=True, out=(out[0], order))
    plan.copy(out[1], order)


def _count_runs(item: int, out: Out, keys: In, count: int, chunk: int) -> None:
    runs = 1 if item == 0 else 0
    for entry in range(max(item * chunk, 1), min(item * chunk + chunk, count)):
        runs += 1 if keys[entry] != keys[entry - 1] else 0
    out[item] = runs


def count_runs(plan: Plan, out: Buffer, keys: Buffer) -> None:
    chunk, items = _chunks(plan, keys.numel)
    runs = plan.empty((items,), dtypes.int64)
    plan.for_each(_count_runs, items, 0.5 * chunk, runs, keys, keys.numel, chunk)
    plan.run("cumsum", runs, 0, out=out)


def _list_runs(
    item: int, indices: Out, starts: Out, keys: In, counted: In, sizes: In, dims: int, runs: int, count: int, chunk: int
) -> None:
    run = counted[item - 1] if item > 0 else 0
    if item == 0:
        starts[runs] = count
    for entry in rolled(item * chunk, min(item * chunk + chunk, count)):
        key = keys[entry]
        if entry == 0 or key != keys[max(entry - 1, 0)]:
            starts[run] = entry
            for dim in rolled(dims - 1, 0, -1):
                above = divide_unsigned(key, sizes[dim])
                indices[dim * runs + run], key = key - above * sizes[dim], above
            if dims > 0:
                indices[run] = key
            run += 1


def list_runs(plan: Plan, out: tuple[Buffer, Buffer], keys: Buffer, counted: Buffer, sizes: Shape, runs: int) -> None:
    chunk, items = _chunks(plan, keys.numel)
    plan.for_each(_list_runs, items, 4.0 * chunk, *out, keys, counted, [*sizes, 0], len(sizes), runs, keys.numel, chunk)
