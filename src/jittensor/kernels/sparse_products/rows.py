"""A matrix as these kernels take it, and how its rows are shared among threads."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from jittensor.codegen.cuda.vocabulary import block_index, block_size, shuffle_xor, thread_index
from jittensor.codegen.vocabulary import In, unroll, where
from jittensor.dispatch import Buffer, Plan

# On the CPU, an item of work is this many rows and entries together.
SHARE = 64
_THREADS, _WARP_BITS = 256, 5


class Rows(NamedTuple):
    """Row r has the entries from `offsets[r]` up to `offsets[r + 1]`."""

    offsets: In
    columns: In
    values: In
    height: int
    entries: int


def rows_of(plan: Plan, offsets: Buffer, columns: Buffer, values: Buffer | None) -> Rows:
    parts: list[Any] = [each and plan.contiguous(each) for each in (offsets, columns, values)]
    return Rows(parts[0], parts[1], parts[2], offsets.numel - 1, columns.numel)


def count_shares(rows: Rows) -> int:
    return -(-(rows.height + rows.entries) // SHARE)


def first_row_of(share: int, rows: Rows) -> int:
    """The first row that starts in this share or after it."""
    first, count = 0, rows.height + 1
    while count > 1:
        half = count >> 1
        row = first + half - 1
        first += where(rows.offsets[row] + row >= share * SHARE, 0, half)
        count -= half
    return first


def bits_of_team(terms: int) -> int:
    """On a GPU, `2 ** bits` neighbouring threads share the terms of one result, so that their reads are coalesced."""
    return min(terms.bit_length(), _WARP_BITS)


def launch_teams(plan: Plan, kernel: Callable[..., None], teams: int, team_bits: int, *arguments: Any) -> None:
    plan.launch_blocks(kernel, -(-(teams << team_bits) // _THREADS), _THREADS, *arguments, team_bits)


def team_and_member(team_bits: int) -> tuple[int, int]:
    thread = block_index() * block_size() + thread_index()
    return thread >> team_bits, thread & (1 << team_bits) - 1


def team_sum(total: Any, team_bits: int) -> Any:
    for level in unroll(_WARP_BITS):
        total = where(level < team_bits, total + shuffle_xor(total, 1 << level), total)
    return total
