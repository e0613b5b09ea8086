"""Reading and writing a selection on CUDA. Each planner says whether it took the work.

Writes to the same element take effect in an order that the indices alone decide. Of assignments, the last is found
with integer atomics. Sums and products are in `cuda_segments`.
"""

from __future__ import annotations

from math import prod
from typing import Any

from jittensor.codegen.arguments import Const
from jittensor.codegen.cuda.vocabulary import max_atomically
from jittensor.codegen.vocabulary import In, Out, report
from jittensor.core import dtypes
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.arrange.blocks import CHUNK_BYTES, move_chunk
from jittensor.kernels.arrange.walk import Grid
from jittensor.kernels.index import cuda_segments
from jittensor.kernels.index.cuda_writes import Writes, for_positions, writes_of
from jittensor.kernels.index.selections import Extent, Selection, check, checked_offset, is_inside, offset_of
from jittensor.kernels.index.transfer import LONGEST_SERIAL_LINE, Combine, assign

# One thread takes a whole line if that is short, or if there are enough lines to fill the device.
_SHORT_LINE = 16
_MANY_LINES = 1 << 16


def _take_chunk(at: Any, out: Out, x: In, indices: In, extent: Extent, width: int, status: Any) -> None:
    move_chunk(out + at[0], x + (at[1] + checked_offset(indices[at[2]], extent, status)), width)


def take(plan: Plan, grid: Grid, out: Buffer, base: Buffer, indices: Buffer, extent: Extent, failure: Any) -> bool:
    width = CHUNK_BYTES // out.dtype.itemsize
    if [steps[0] for steps in grid.strides] != [1, 1, 0] or grid.sizes[0] % width:
        return False
    dims = [(grid.sizes[0] // width, width, width, 0), *list(zip(grid.sizes, *grid.strides, strict=True))[1:]]
    for_positions(plan, _take_chunk, dims[::-1], out, base, indices, extent, Const(width), failure)
    return True


def _nominate(at: Any, winners: Out, indices: In, size: int, status: Any) -> None:
    """Of the writes to an element, any one is left as its winner."""
    index = indices[at[0]]
    if is_inside(index, size):
        winners[at[1] * size + index] = at[2]
    else:
        report(status, index)


def _contest(at: Any, winners: Out, indices: In, size: int) -> None:
    place = at[1] * size + offset_of(indices[at[0]], Extent(size, 1, False))
    if winners[place] < at[2]:
        max_atomically(winners, place, at[2])


def _write_chunk(at: Any, target: Out, indices: In, values: In, winners: Any, extent: Extent, width: int) -> None:
    index = indices[at[1]]
    if is_inside(index, extent.size) and (winners is None or winners[at[3] * extent.size + index] == at[4]):
        move_chunk(target + (at[0] + index * extent.stride), values + at[2], width)


def _assign(plan: Plan, selection: Selection, writes: Writes) -> None:
    size, winners = writes.extent.size, None
    if writes.line.size == 1 or not writes.line.values:
        check(plan, selection)
    else:
        # Only the entries that an index names are ever touched.
        winners = plan.empty((writes.plane_count, size), dtypes.int32 if writes.line.size < 1 << 31 else dtypes.int64)
        dims = sorted([*writes.planes, writes.line], key=lambda dim: -dim.indices)
        places = [(dim.size, dim.indices, dim.plane, dim.term) for dim in dims]
        for_positions(plan, _nominate, places, winners, writes.indices, size, selection.failure)
        for_positions(plan, _contest, places, winners, writes.indices, size)
    width, dims = writes.in_chunks(CHUNK_BYTES // writes.base.dtype.itemsize)
    operands = (writes.base.as_bits(), writes.indices, writes.values.as_bits(), winners, writes.extent, Const(width))
    for_positions(plan, _write_chunk, dims, *operands)


def put(plan: Plan, selection: Selection, values: Buffer, combine: Combine) -> bool:
    base = selection.base
    length = prod([size for size, stride in zip(base.shape, base.strides, strict=True) if not stride])
    is_wide = base.numel >= length * _MANY_LINES
    if combine is assign:
        if 1 < length <= _SHORT_LINE and base.numel < _MANY_LINES:
            return False
        _assign(plan, selection, writes_of(plan, selection, values))
    elif length <= (LONGEST_SERIAL_LINE if is_wide else _SHORT_LINE):
        return False
    else:
        cuda_segments.combine_writes(plan, writes_of(plan, selection, values), combine, selection.failure)
    return True
