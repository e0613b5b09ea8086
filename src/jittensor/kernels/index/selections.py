"""What every indexing operator shares: its indices become checked offsets, before anything is read or written."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from jittensor.codegen.vocabulary import In, Out, report, where
from jittensor.core import dtypes
from jittensor.core.shapes import Shape
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.arrange.walk import visit
from jittensor.kernels.index.meta import arrangement
from jittensor.kernels.pointwise.cpu import distinct


class Selection(NamedTuple):
    """Two buffers of one shape. The element picked at a position lies `offsets[position]` beyond `base[position]`.

    `base` has a stride of 0 in the dimensions that stand for indexed ones. Only along those can an element recur.
    """

    base: Buffer
    offsets: Buffer


def _resolve(at: Any, offsets: Out, index: In, lowest: int, size: int, stride: int, adds: bool, status: Any) -> None:
    position = index[at[1]]
    if (position < lowest) | (position >= size):
        report(status, position)
    offset = where(position < 0, position + size, position) * stride
    offsets[at[0]] = offsets[at[0]] + offset if adds else offset


def _add_offsets(
    plan: Plan,
    offsets: Buffer,
    x: Buffer,
    dim: int,
    index: Buffer,
    wraps: bool,
    error: type[Exception],
    adds: bool = False,
) -> None:
    size, index = x.shape[dim], index.expand(offsets.shape)
    failure = plan.failure(lambda bad: error(f"index {bad} is out of bounds for dimension {dim} with size {size}"))
    arguments = (offsets, index, -size if wraps else 0, size, x.strides[dim], adds, failure)
    visit(plan, _resolve, offsets.shape, (offsets.strides, index.strides), (1, 1), 0.7, *arguments)


def with_a_dimension(x: Buffer) -> Buffer:
    return x if x.ndim else x.as_strided((1,), (1,))


def _replaced(values: Shape, dim: int, middle: Shape) -> Shape:
    return (*values[:dim], *middle, *values[dim + 1 :])


def slices(
    plan: Plan, x: Buffer, dim: int, index: Buffer, wraps: bool = False, error: type[Exception] = IndexError
) -> Selection:
    """Whole slices, with the dimensions of `index` in the place of `dim`."""
    x = with_a_dimension(x)
    dim %= x.ndim
    offsets = plan.empty(index.shape, dtypes.int64)
    _add_offsets(plan, offsets, x, dim, index, wraps, error)
    shape = _replaced(x.shape, dim, index.shape)
    base = x.as_strided(shape, _replaced(x.strides, dim, (0,) * index.ndim))
    return Selection(base, offsets.as_strided(shape, _replaced((0,) * x.ndim, dim, offsets.strides)))


def elements(plan: Plan, x: Buffer, dim: int, index: Buffer) -> Selection:
    """An element for each index: at the index's own position, but for `dim`."""
    x, index = with_a_dimension(x), with_a_dimension(index)
    dim %= x.ndim
    offsets = plan.allocate(distinct(index).spec.like(dtypes.int64))
    _add_offsets(plan, offsets, x, dim, distinct(index), False, RuntimeError)
    return Selection(x.as_strided(index.shape, _replaced(x.strides, dim, (0,))), offsets.expand(index.shape))


def advanced(plan: Plan, x: Buffer, indices: Sequence[Buffer | None]) -> Selection:
    """What `x[indices]` picks."""
    found = arrangement(x.spec, [index and index.spec for index in indices])
    offsets = plan.empty(found.picked, dtypes.int64)
    given = [(dim, index) for dim, index in enumerate(indices) if index is not None]
    for dim, index in given:
        _add_offsets(plan, offsets, x, dim, index, True, IndexError, adds=dim != given[0][0])
    shape = found.insert(x.shape, found.picked)
    base = x.as_strided(shape, found.insert(x.strides, (0,) * offsets.ndim))
    return Selection(base, offsets.as_strided(shape, found.insert((0,) * x.ndim, offsets.strides)))
