"""The writes to a selection, by the part that each dimension plays in them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod
from typing import Any, NamedTuple

from jittensor.core.shapes import merge_dims
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.arrange.walk import grid_of, visit_one
from jittensor.kernels.index.selections import Extent, Selection


class Dim(NamedTuple):
    """A size, and what a step adds to the offset of each operand, and to the numbers of the plane and the term."""

    size: int
    base: int
    indices: int
    values: int
    plane: int = 0
    term: int = 0


class Writes(NamedTuple):
    """Each plane has a line of terms, whose indices may repeat. A term's index serves all the columns.

    The dimensions of the planes and of the columns are listed outermost first.
    """

    base: Buffer
    indices: Buffer
    values: Buffer
    extent: Extent
    planes: list[Dim]
    line: Dim
    columns: list[Dim]

    @property
    def plane_count(self) -> int:
        return prod([dim.size for dim in self.planes])

    def in_chunks(self, width: int) -> tuple[int, list[Dim]]:
        """`width` if rows can be cut into chunks of it, else 1; and all the dimensions, in the target's order."""
        line, dims = self.line, [*self.planes, self.line, *self.columns]
        dims.sort(key=lambda dim: -(self.extent.stride if dim is line else dim.base))
        size, *steps = dims[-1]
        outer_steps = [step for dim in dims[:-1] for step in (dim.base, dim.values)]
        if steps[:3] != [1, 0, 1] or any(each % width for each in (size, self.extent.stride, *outer_steps)):
            return 1, dims
        return width, [*dims[:-1], Dim(size // width, width, 0, width)]


def _merged(dims: list[int], *operands: Buffer) -> list[Dim]:
    shape, *strides = [
        tuple([each[dim] for dim in dims]) for each in (operands[0].shape, *[x.strides for x in operands])
    ]
    sizes, steps = merge_dims(shape, *strides)
    return [Dim(*each) for each in zip(sizes, *steps, strict=True) if each[0] > 1]


def writes_of(plan: Plan, selection: Selection, values: Buffer) -> Writes:
    """`values` has the shape of the selection."""
    _, base, indices, extent, _, _ = selection
    indexed = [dim for dim in range(base.ndim) if not base.strides[dim]]
    others = sorted(set(range(base.ndim)) - set(indexed), key=lambda dim: -base.strides[dim])
    if len(_merged(indexed, base, indices, values)) > 1:
        values = plan.contiguous(values)
    (line,) = _merged(indexed, base, indices, values) or [Dim(1, 0, 0, 0)]
    planes = _merged([dim for dim in others if indices.strides[dim]], base, indices, values)
    planes = [dim._replace(plane=prod([each.size for each in planes[at + 1 :]])) for at, dim in enumerate(planes)]
    columns = _merged([dim for dim in others if not indices.strides[dim]], base, indices, values)
    return Writes(base, indices, values, extent, planes, line._replace(term=1), columns)


def for_positions(plan: Plan, body: Callable[..., None], dims: Sequence[Sequence[int]], *arguments: Any) -> None:
    """Like `walk.visit`, in the order given. A dimension is a size and then its steps."""
    sizes, *strides = zip(*dims, strict=True)
    plan.for_each(visit_one, prod(sizes), 0.0, body, grid_of(sizes, strides), *arguments)
