"""The CPU's kernels on sequences. An item is an equal part of the whole cost, which only the lengths can tell."""

from __future__ import annotations

from typing import Any

from jittensor.codegen.vocabulary import In, Out, divide_unsigned, rolled
from jittensor.kernels.attention.blocks import Tools, attend, pull_back
from jittensor.kernels.attention.problem import Gradients, Problem, gradients_of_sequence, one_sequence
from jittensor.kernels.attention.rows import attend_rows
from jittensor.kernels.attention.sequences import FIELDS, KEYS, QUERIES, Sequences
from jittensor.kernels.matmul.tile import panel_width

# What a sequence costs beyond its scores, as so many more queries and keys.
_EXTRA_QUERIES, _EXTRA_KEYS = 4, 24


def add_up_costs(start: int, stop: int, bounds: Out, table: In, count: int, window: int) -> None:
    """Sequence s has the costs from `bounds[s]` to `bounds[s + 1]`."""
    bounds[0] = 0
    for index in rolled(count):
        queries, keys = table[index * FIELDS + QUERIES + 1], table[index * FIELDS + KEYS + 1]
        bounds[index + 1] = bounds[index] + float(queries + _EXTRA_QUERIES) * (min(keys, window) + _EXTRA_KEYS)


def _part(start: int, stop: int, costs: Any, count: int) -> tuple[int, int, Any]:
    """The range of the sequences that some items reach, and the range of those items' costs."""
    bounds, items = costs
    low, high = start / items * bounds[count], stop / items * bounds[count]
    first, end = 0, count
    while end - first > 1:
        middle = first + end >> 1
        first, end = (middle, end) if bounds[middle] <= low else (first, middle)
    while end < count and bounds[end] < high:
        end += 1
    return first, end, (bounds, low, high)


def _share(part: Any, index: int, units: int) -> tuple[int, int]:
    """Which of a sequence's equal units are in the part, numbered as if every sequence had as many."""
    bounds, low, high = part
    base, cost = bounds[index], bounds[index + 1] - bounds[index]
    first, end = max(0.0, (low - base) / cost), min(1.0, (high - base) / cost)
    return index * units + int(first * units), index * units + int(end * units)


def attend_sequences(
    start: int, stop: int, whole: Problem, sequences: Sequences, costs: Any, heads: int, tools: Tools, memory: Any
) -> None:
    first, end, part = _part(start, stop, costs, sequences.total)
    for index in rolled(first, end):
        problem, pitch = one_sequence(whole, sequences, index), panel_width(memory[0])
        blocks = divide_unsigned(problem.queries + pitch - 1, pitch)
        attend(*_share(part, index, heads * blocks), problem, blocks, tools, memory)


def attend_rows_of_sequences(
    start: int, stop: int, whole: Problem, sequences: Sequences, costs: Any, heads: int, weights: Out, sums: Out
) -> None:
    first, end, part = _part(start, stop, costs, sequences.total)
    for index in rolled(first, end):
        problem = one_sequence(whole, sequences, index)
        attend_rows(*_share(part, index, heads * problem.queries), problem, weights, sums)


def pull_back_sequences(
    start: int,
    stop: int,
    whole: Problem,
    sequences: Sequences,
    costs: Any,
    heads: int,
    grads: Gradients,
    group: int,
    shares: int,
    tools: Tools,
    memory: Any,
) -> None:
    first, end, part = _part(start, stop, costs, sequences.total)
    for index in rolled(first, end):
        problem, own = one_sequence(whole, sequences, index), gradients_of_sequence(grads, sequences, index)
        pull_back(*_share(part, index, heads * shares), problem, own, group, shares, tools, memory)
