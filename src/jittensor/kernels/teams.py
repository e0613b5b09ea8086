"""CUDA kernels that reduce lines of elements and then rewrite them: softmax, the norms and the losses.

A line is a row, a column, or the planes of one channel. A team of threads passes over it a tile at a time, and each
member holds its share of the tile as one Vec, so a line of one tile stays in registers from pass to pass.
Few long lines are split into parts, each with a team of its own. All of this depends on shapes alone.

    for start in rolled(first_tile(team), end_of_tiles(team), tile_step(team)):
        write(out, team, start, read(x, team, start) * 2)

A team past the last line repeats that line and writes nothing, so that every thread reaches every barrier.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from jittensor.codegen.arguments import Const, Scratch
from jittensor.codegen.cuda.abi import WARP_SIZE
from jittensor.codegen.cuda.vocabulary import (
    block_index,
    block_size,
    lane_index,
    load_wide,
    shuffle_xor,
    store_wide,
    sync_block,
    thread_index,
    warp_reduce,
)
from jittensor.codegen.vocabulary import (
    In,
    Out,
    Vec,
    convert,
    divide_unsigned,
    iota,
    like,
    local,
    mulhi,
    rolled,
    unroll,
    vload,
    vstore,
    vsum,
    where,
)
from jittensor.core import dtypes
from jittensor.core.dtypes import int32, int64, uint32
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.alignment import is_aligned

ACCESS_BYTES, INT32_LIMIT = 16, 1 << 31
# The members and lanes of a team on a row. With more than 512, a thread would have too few registers.
_ROW_TEAMS = ((4, 4), (16, 4), (32, 4), (32, 8), (32, 16), (64, 16), (128, 16), (256, 16), (512, 16))
# Planes are never kept in registers, so the size of their teams matters less.
_PLANE_TEAMS = ((16, 4), (32, 16), (256, 16))
_FEWEST_THREADS = 128
# The threads that a large device runs at a time, and how many times that evens out its work.
FULL_DEVICE, _WAVES = 1 << 16, 4
# So few tiles take less time than one more launch.
_UNSPLIT_TILES = 4


class Planes(NamedTuple):
    size: int
    pitch: int
    # The size, if it is less than a tile, and 2^32 divided by that.
    divisor: int
    reciprocal: int


class Team(NamedTuple):
    """Everything up to `streams` is a constant."""

    members: Any
    lanes: Any
    # The consecutive elements in one access. It divides the line, so an access is never partial.
    width: Any
    # The type of offsets within a tile of a column.
    offsets: dtypes.dtype
    streams: bool
    lines: int
    # The elements of a line.
    length: int
    # For columns, the distance between a line's elements.
    inner: Any
    planes: Any
    # None unless lines are split.
    parts: Any
    # The blocks that take one part of every line.
    blocks: int
    shared: Any


def _abreast(team: Team) -> int:
    return block_size() // team.members


def member(team: Team) -> int:
    """Neighbouring threads take neighbouring elements: those of one row, or of different columns."""
    if team.inner is None:
        return thread_index() & team.members - 1
    return divide_unsigned(thread_index(), _abreast(team))


def part(team: Team) -> int:
    if team.parts is None:
        return 0
    return convert(divide_unsigned(convert(block_index(), uint32), convert(team.blocks, uint32)), int64)


def _wanted_line(team: Team) -> int:
    place = divide_unsigned(thread_index(), team.members) if team.inner is None else thread_index() & _abreast(team) - 1
    return (block_index() - part(team) * team.blocks) * _abreast(team) + place


def line(team: Team) -> int:
    return min(_wanted_line(team), team.lines - 1)


def leads(team: Team) -> bool:
    """True in one thread for each part of each line."""
    return (member(team) == 0) & (_wanted_line(team) < team.lines)


def origin(team: Team) -> int:
    """The offset of the line's first element."""
    if team.planes is not None:
        return line(team) * team.planes.size
    if team.inner is None:
        return line(team) * team.length
    return divide_unsigned(line(team), team.inner) * (team.length - 1) * team.inner + line(team)


def first_tile(team: Team) -> int:
    return part(team) * team.members * team.lanes


def end_of_tiles(team: Team) -> int:
    return team.length if team.streams else 1


def tile_step(team: Team) -> int:
    return team.members * team.lanes * (1 if team.parts is None else team.parts)


def _own(team: Team) -> Any:
    """Where in a tile this member's first lane is. An access that starts at lane k is `k * team.members` further on."""
    return convert(member(team), int32) * team.width


def _left(team: Team, start: int) -> Any:
    """The tile's elements from this member's first on. Counted so, each lane's bound is a constant and no register."""
    return convert(min(team.length - start, team.members * team.lanes), int32) - _own(team)


def positions(team: Team) -> Vec:
    """Where in the tile each lane is."""
    lanes = iota(team.lanes, int32)
    return _own(team) + (lanes & -team.width) * team.members + (lanes & team.width - 1)


def present(team: Team, start: int) -> Vec:
    """A mask of the lanes that are on the line."""
    return (iota(team.lanes, int32) & -team.width) * team.members < _left(team, start)


def _element(pointer: Any, team: Team, start: int, position: Any, is_along: bool) -> Any:
    if is_along or (team.inner is None and team.planes is None):
        return pointer + start + position
    if team.planes is None:
        return pointer + start * team.inner + position * convert(team.inner, team.offsets)
    size, pitch, divisor, reciprocal = team.planes
    plane = divide_unsigned(start, size)
    behind = divisor - min((plane + 1) * size - start, divisor)
    crossed = mulhi(convert(position + behind, uint32), convert(reciprocal, uint32))
    return pointer + (start + plane * (pitch - size)) + (convert(crossed, int64) * (pitch - size) + position)


def _access(pointer: Any, team: Team, start: int, lane: int, is_along: bool) -> Any:
    """Where the access is that starts at a lane, or else the tile's last."""
    position = _own(team) + min(convert(lane, int32) * team.members, _left(team, start) - team.width)
    return _element(pointer, team, start, position, is_along)


def element(pointer: In, team: Team, index: int) -> Any:
    return _element(pointer, team, index, 0, False)[0]


def read(pointer: In, team: Team, start: int, is_along: bool = False) -> Vec:
    """This member's share of a tile. With `is_along`, `pointer` leads to a vector as long as a line.

    Lanes past the end repeat elements of the tile: with no branch between them, the loads are all in flight at once.
    """
    values = local(like(0, pointer), team.lanes)
    if team.width > 1 and is_aligned(pointer, team.width):
        for lane in unroll(0, team.lanes, team.width):
            vstore(values, lane, load_wide(_access(pointer, team, start, lane, is_along), 0, team.width))
    else:
        # Not `vload`: LLVM would merge it with the other branch's load, at the lower alignment.
        for lane in unroll(0, team.lanes, team.width):
            source = _access(pointer, team, start, lane, is_along)
            for index in unroll(team.width):
                values[lane + index] = source[index]
    return vload(values, 0, team.lanes)


def write(pointer: Out, team: Team, start: int, value: Vec) -> None:
    values, left = local(like(0, pointer), team.lanes), _left(team, start) if _wanted_line(team) < team.lines else 0
    vstore(values, 0, value)
    if team.width > 1 and is_aligned(pointer, team.width):
        for lane in unroll(0, team.lanes, team.width):
            if convert(lane, int32) * team.members < left:
                store_wide(_access(pointer, team, start, lane, False), 0, vload(values, lane, team.width))
    else:
        for lane in unroll(0, team.lanes, team.width):
            if convert(lane, int32) * team.members < left:
                target = _access(pointer, team, start, lane, False)
                for index in unroll(team.width):
                    target[index] = values[lane + index]


def across(team: Team, x: Any, combine: Any) -> Any:
    """`combine` over a number of each member. Every member gets the same bits."""
    # The members of a team differ in the bits of their thread index from `low` up to `high`.
    low = 1 if team.inner is None else _abreast(team)
    high = low * team.members
    for bit in unroll(5):
        if low <= 1 << bit < high:
            x = combine(x, shuffle_xor(x, 1 << bit))
    step = max(low, WARP_SIZE)
    if step < high:
        sync_block()  # an earlier reduction may still be reading
        team.shared[thread_index()] = x
        sync_block()
        first = team.shared + (thread_index() & ~(high - step))
        if low == 1 and high > 4 * WARP_SIZE:
            return warp_reduce(first[lane_index() * WARP_SIZE & high - 1], combine, high // WARP_SIZE)
        x = first[0]
        for other in unroll(step, high, step):
            x = combine(x, first[other])
    return x


def _add(a: Any, b: Any) -> Any:
    return a + b


def team_sum(team: Team, x: Any) -> Any:
    return across(team, x, _add)


def tile_sum(team: Team, start: int, x: Vec) -> Any:
    """The sum of this member's lanes."""
    return vsum(where(present(team, start), x, 0.0))


def partials_of(partials: Any, team: Team, index: int) -> Any:
    """Where a part's numbers for this line are, `team.lines` apart. There is room for three."""
    return partials + (3 * index * team.lines + line(team))


def two_sums(team: Team, partials: In | None, terms: Callable[..., Any], operands: Any) -> Any:
    """Two sums over the line, of the Vecs that `terms(team, start, *operands)` gives; or of `plan_two_sums`."""
    first = second = like(0, team.shared)
    if partials is None:
        for start in rolled(first_tile(team), end_of_tiles(team), tile_step(team)):
            one, other = terms(team, start, *operands)
            first, second = first + tile_sum(team, start, one), second + tile_sum(team, start, other)
    else:
        for index in range(member(team), team.parts, team.members):
            found = partials_of(partials, team, index)
            first, second = first + found[0], second + found[team.lines]
    return team_sum(team, first), team_sum(team, second)


def _sum_parts(team: Team, partials: Out, terms: Callable[..., Any], operands: Any) -> None:
    first, second = two_sums(team, None, terms, operands)
    if leads(team):
        own = partials_of(partials, team, part(team))
        own[0], own[team.lines] = first, second


class Grid(NamedTuple):
    team: Team
    threads: int

    def launch(self, plan: Plan, kernel: Callable[..., None], *arguments: Any, in_parts: bool = True) -> None:
        """Run `kernel(team, *arguments)` for each part of each line, or else for the first part alone."""
        parts = self.team.parts if in_parts and self.team.parts else 1
        plan.launch_blocks(kernel, self.team.blocks * parts, self.threads, self.team, *arguments)

    def split(self) -> Grid:
        """With lines in as many parts as it takes to fill the device."""
        team, threads = self.team, self.team.blocks * self.threads
        tiles = -(-team.length // (team.members.value * team.lanes.value))
        if tiles <= _UNSPLIT_TILES or not 0 < threads <= FULL_DEVICE:
            return self
        # Each part may read every part's partial results, which must cost less than its own elements.
        most = min(_WAVES * FULL_DEVICE // threads, math.isqrt(team.length) // 2)
        tiles_each = -(-tiles // most)
        return self._replace(team=team._replace(parts=-(-tiles // tiles_each)))

    def reduce_parts(self, plan: Plan, kernel: Callable[..., None], *arguments: Any) -> Buffer | None:
        """If lines are split, run `kernel(team, partials, *arguments)` and return what it wrote."""
        if self.team.parts is None:
            return None
        partials = plan.empty((self.team.parts, 3, self.team.lines), self.team.shared.dtype)
        self.launch(plan, kernel, partials, *arguments)
        return partials


def plan_two_sums(plan: Plan, grid: Grid, terms: Callable[..., Any], operands: Any) -> Buffer | None:
    """The `partials` for `two_sums`, if lines are split."""
    return grid.reduce_parts(plan, _sum_parts, terms, operands)


def _grid(
    lines: int, length: int, dtype: dtypes.dtype, threads: int, members: int, lanes: int, width: int, inner: int | None
) -> Grid:
    streams, shared = not 0 < length <= members * lanes, Scratch(dtypes.compute_type(dtype), threads)
    constants, blocks = (Const(members), Const(lanes), Const(width)), -(-lines // (threads // members))
    offsets = int32 if (inner or 1) * members * lanes < INT32_LIMIT else int64
    return Grid(Team(*constants, offsets, streams, lines, length, inner, None, None, blocks, shared), threads)


def _along_runs(lines: int, length: int, run: int, teams: Any, operands: tuple[Buffer | None, ...]) -> Grid:
    kinds = [each.dtype for each in operands if each is not None]
    members, lanes = next((each for each in teams if length <= math.prod(each)), teams[-1])
    width = min(lanes, ACCESS_BYTES // max([kind.itemsize for kind in kinds]))
    return _grid(
        lines, length, kinds[0], max(members, _FEWEST_THREADS), members, lanes, 1 if run % width else width, None
    )


def over_rows(rows: int, length: int, *operands: Buffer | None) -> Grid:
    """`operands` are all that is read or written by the tile. The first gives the type to compute in."""
    return _along_runs(rows, length, length, _ROW_TEAMS, operands)


def over_planes(rows: int, channels: int, plane: int, *operands: Buffer | None) -> Grid:
    """A line for each channel of a (rows, channels, plane) array, whose planes have at least two elements."""
    team, threads = _along_runs(channels, rows * plane, plane, _PLANE_TEAMS, operands)
    divisor = min(plane, team.members.value * team.lanes.value)
    return Grid(team._replace(planes=Planes(plane, channels * plane, divisor, -(-(1 << 32) // divisor))), threads)


def over_columns(outer: int, length: int, inner: int, dtype: dtypes.dtype, lanes: int = 16) -> Grid:
    """Lines along the middle of an (outer, length, inner) array."""
    if length <= lanes:
        return _grid(outer * inner, length, dtype, _FEWEST_THREADS, 1, 4 if length <= 4 else lanes, 1, inner)
    abreast = 2 if inner < 8 else 8 if inner < WARP_SIZE else WARP_SIZE
    threads = _FEWEST_THREADS if length <= _FEWEST_THREADS // abreast * lanes else 512
    return _grid(outer * inner, length, dtype, threads, threads // abreast, lanes, 1, inner)
