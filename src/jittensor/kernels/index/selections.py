"""What every indexing operator shares: one description of the elements that its indices pick."""

from __future__ import annotations

from collections.abc import Sequence
from math import gcd
from typing import Any, NamedTuple

from jittensor.codegen.vocabulary import In, Out, convert, report, rolled, where
from jittensor.core import dtypes
from jittensor.core.shapes import Shape
from jittensor.dispatch import Buffer, Plan
from jittensor.dispatch.plan import Failure
from jittensor.kernels.arrange.walk import Grid, grid_of, locate, visit
from jittensor.kernels.index.meta import BLOCK, arrangement
from jittensor.kernels.pointwise.layout import distinct


class Extent(NamedTuple):
    """The dimension that is indexed. It is not empty. If it `wraps`, an index that is read may count from the end."""

    size: int
    stride: int
    wraps: bool = False


class Selection(NamedTuple):
    """The element picked at a position lies `indices[position]` steps along `extent` from `base[position]`.

    `base`, a view of `whole`, has the shape of `indices`. Its stride is 0 in the dimensions that stand for indexed
    ones, and only along those can an element recur. `unchecked` has the distinct indices, if they may be out of bounds.
    """

    whole: Buffer
    base: Buffer
    indices: Buffer
    extent: Extent
    failure: Failure
    unchecked: Buffer | None


def is_inside(index: int, size: int) -> bool:
    return convert(index, dtypes.uint64) < size


def offset_of(index: int, extent: Extent) -> int:
    """In bounds whatever the index, which another thread may have changed since it was checked."""
    return where(is_inside(index, extent.size), index, 0) * extent.stride


def checked_offset(index: int, extent: Extent, status: Any) -> int:
    position = index + where(index < 0, extent.size, 0) if extent.wraps else index
    if not is_inside(position, extent.size):
        report(status, index)
        return 0
    return position * extent.stride


def _check_block(block: int, index: In, count: int, size: int, status: Any) -> None:
    first, end = block * BLOCK, min(count, (block + 1) * BLOCK)
    signs = 0
    for position in range(first, end):
        signs |= index[position] | (size - 1 - index[position])
    for position in rolled(first, end if signs < 0 else first):
        if not is_inside(index[position], size):
            report(status, index[position])
            return


def _check_one(position: int, index: In, size: int, status: Any) -> None:
    if not is_inside(index[position], size):
        report(status, index[position])


def check(plan: Plan, selection: Selection) -> None:
    """Raise for a bad index now, before anything is written."""
    if (index := selection.unchecked) is None:
        return
    if plan.device.type == "cuda":
        plan.for_each(_check_one, index.numel, 0.0, index, selection.extent.size, selection.failure)
    else:
        arguments = (index, index.numel, selection.extent.size, selection.failure)
        plan.for_each(_check_block, -(-index.numel // BLOCK), 0.25 * min(BLOCK, index.numel), *arguments)


def _out_of_bounds(plan: Plan, dim: int, size: int, error: type[Exception]) -> Failure:
    return plan.failure(lambda bad: error(f"index {bad} is out of bounds for dimension {dim} with size {size}"))


def with_a_dimension(x: Buffer) -> Buffer:
    return x if x.ndim else x.as_strided((1,), (1,))


def _replaced(values: Shape, dim: int, middle: Shape) -> Shape:
    return (*values[:dim], *middle, *values[dim + 1 :])


def slices(plan: Plan, x: Buffer, dim: int, index: Buffer, error: type[Exception] = IndexError) -> Selection:
    """Whole slices, with the dimensions of `index` in the place of `dim`."""
    x, index = with_a_dimension(x), plan.contiguous(index, dtypes.int64)
    dim %= x.ndim
    shape = _replaced(x.shape, dim, index.shape)
    base = x.as_strided(shape, _replaced(x.strides, dim, (0,) * index.ndim))
    spread = index.as_strided(shape, _replaced((0,) * x.ndim, dim, index.strides))
    failure = _out_of_bounds(plan, dim, x.shape[dim], error)
    return Selection(x, base, spread, Extent(x.shape[dim], x.strides[dim]), failure, index)


def elements(plan: Plan, x: Buffer, dim: int, index: Buffer, error: type[Exception] = RuntimeError) -> Selection:
    """An element for each index: at the index's own position, but for `dim`."""
    x, index = with_a_dimension(x), with_a_dimension(index)
    dim %= x.ndim
    dense = plan.converted(distinct(index), dtypes.int64)
    dense = dense if dense.spec.is_dense else plan.contiguous(dense)
    base = x.as_strided(index.shape, _replaced(x.strides, dim, (0,)))
    failure = _out_of_bounds(plan, dim, x.shape[dim], error)
    return Selection(x, base, dense.expand(index.shape), Extent(x.shape[dim], x.strides[dim]), failure, dense)


def _resolve(at: Any, offsets: Out, index: In, extent: Extent, adds: bool, status: Any) -> None:
    given = index[at[1]]
    position = where(given < 0, given + extent.size, given)
    if not is_inside(position, extent.size):
        report(status, given)
    offsets[at[0]] = position * extent.stride + (offsets[at[0]] if adds else 0)


def advanced(plan: Plan, x: Buffer, indices: Sequence[Buffer | None]) -> Selection:
    """What `x[indices]` picks. The indices, which may count from the end, are summed into checked offsets."""
    found = arrangement(x.spec, [None if index is None else index.spec for index in indices])
    offsets = plan.empty(found.picked, dtypes.int64)
    given = [(dim, index.expand(found.picked)) for dim, index in enumerate(indices) if index is not None]
    # The coarser the unit, the fewer values an offset can have, which CUDA's writes gain from.
    unit = gcd(*[x.strides[dim] for dim, _ in given if x.shape[dim] > 1]) or 1
    for dim, index in given:
        failure = _out_of_bounds(plan, dim, x.shape[dim], IndexError)
        arguments = (offsets, index, Extent(x.shape[dim], x.strides[dim] // unit), dim != given[0][0], failure)
        visit(plan, _resolve, found.picked, (offsets.strides, index.strides), (1, 1), 0.7, *arguments)
    shape = found.insert(x.shape, found.picked)
    base = x.as_strided(shape, found.insert(x.strides, (0,) * offsets.ndim))
    spread = offsets.as_strided(shape, found.insert((0,) * x.ndim, offsets.strides))
    size = 1 + sum([(x.shape[dim] - 1) * (x.strides[dim] // unit) for dim, _ in given])
    return Selection(x, base, spread, Extent(size, unit), failure, None)


def _locate_position(item: int, offsets: Out, positions: In, grid: Grid, extent: Extent, status: Any) -> None:
    offsets[item] = locate(checked_offset(positions[item], extent, status), grid)[0]


def positions(plan: Plan, x: Buffer, index: Buffer) -> Selection:
    """The elements at some positions in row-major order, which may count from the end."""
    if (flat := x.view((x.numel,))) is not None:
        return advanced(plan, flat, (index,))
    offsets, failure = plan.empty(index.shape, dtypes.int64), _out_of_bounds(plan, 0, x.numel, IndexError)
    arguments = (offsets, plan.contiguous(index), grid_of(x.shape, [x.strides]), Extent(x.numel, 1, True), failure)
    plan.for_each(_locate_position, index.numel, 5.0 * x.ndim, *arguments)
    return Selection(x, x.as_strided(index.shape, (0,) * index.ndim), offsets, Extent(x.spec.extent, 1), failure, None)
