"""Threads of a CUDA block that work on one output together, and the passing of states between them.

A team's size is known only at run time, so one kernel serves every shape. Those of `kernels/teams.py` have constant
sizes instead, which lets them keep a line in registers.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from jittensor.codegen.cuda.vocabulary import block_size, shuffle_from, sync_block, thread_index
from jittensor.codegen.vocabulary import (
    convert,
    dtype_of,
    each,
    is_tuple,
    lane,
    reinterpret,
    rolled,
    unroll,
    vload,
    vstore,
    width_of,
    with_lane,
)
from jittensor.core import dtypes
from jittensor.dispatch.plan import Buffer
from jittensor.kernels.reduce.definitions import State

THREAD_BITS = 8
THREADS = 1 << THREAD_BITS
WARP_BITS = 5
# So many blocks fill the largest devices.
ENOUGH_BLOCKS = 1024


class TeamBits(NamedTuple):
    """A team is the threads whose indices differ only in the `bits` bits from `low` up."""

    low: int
    bits: int


def ceiling_bits(count: int) -> int:
    """The exponent of the least power of two that is at least `count`."""
    return max(0, count - 1).bit_length()


def no_slots(x: Buffer) -> Buffer:
    """Stands for memory for states that a launch does not use, with no allocation."""
    return Buffer(x.spec.new((0,), dtypes.int64), x.origin)


def place_in(team: Any) -> int:
    return thread_index() >> (team.low & 15) & (1 << (team.bits & 15)) - 1


def team_index(team: Any, block: int) -> int:
    """This thread's team, counted from the first of block 0."""
    low, bits = team.low & 15, team.bits & 15
    return (block * block_size() >> bits) + (thread_index() >> low + bits << low | thread_index() & (1 << low) - 1)


def from_lane(x: Any, source: int) -> Any:
    """`shuffle_from` for tuples of Vecs too."""
    if is_tuple(x):
        return each(from_lane, x, source)
    if width_of(x) == 1:
        return shuffle_from(x, source)
    for k in unroll(width_of(x)):
        x = with_lane(x, k, shuffle_from(lane(x, k), source))
    return x


def member_arrays(state: State, memory: Any, spacing: int) -> Any:
    """An array for each member of a state, `spacing` elements of `memory` apart."""
    if len(state) == 0:
        return ()
    return (reinterpret(memory, dtype_of(state[0])),) + member_arrays(state[1:], memory + spacing, spacing)


def save(member: Any, array: Any, index: int) -> None:
    vstore(array, index * width_of(member), member)


def saved(example: Any, array: Any, index: int) -> Any:
    return convert(vload(array, index * width_of(example), width_of(example)), dtype_of(example))


def combine_team(state: State, combine: Any, team: Any, shared: Any, spacing: int) -> State:
    """The team's states as one, in its first thread. The whole block must call it, once."""
    low, high = team.low & 15, team.low + team.bits & 15
    for bit in rolled(low, min(high, WARP_BITS)):
        state = combine(state, from_lane(state, thread_index() ^ 1 << (bit & 7)))
    if high > max(low, WARP_BITS):
        arrays, stride = member_arrays(state, shared, spacing), 1 << max(low, WARP_BITS)
        if thread_index() & stride - 1 < 1 << low:
            each(save, state, arrays, thread_index())
        sync_block()
        if place_in(team) == 0:
            for other in rolled(stride, 1 << high, stride):
                state = combine(state, each(saved, state, arrays, thread_index() + other))
    return state
