"""Reading and writing a selection.

Each element takes its writes in the order of the indices, on one worker, so the last write wins. Where many terms are
added to few elements, they are first summed in blocks, which the shapes alone decide. Either way, a sum has the same
bits at any thread count. `cpu` and `cuda` take the cases that they do better.
"""

from __future__ import annotations

from collections.abc import Callable
from math import prod
from typing import Any

from jittensor.codegen.vocabulary import In, Out, each, is_bool, rolled
from jittensor.core import dtypes
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.arrange import walk
from jittensor.kernels.arrange.walk import Axis, Grid, advance, grid_of, locate, peel, visit
from jittensor.kernels.index import cpu
from jittensor.kernels.index.selections import Extent, Selection, check, checked_offset, offset_of
from jittensor.kernels.pointwise.engine import map_elements

Combine = Callable[[Any, Any], Any]
_MOST_BLOCKS = 8
# With more lines than this, the CPU shares out whole rows instead.
_MOST_CUT_LINES = 15
_FEWEST_TERMS = 1 << 15
_TERMS_PER_ELEMENT = 16
# On CUDA, longer lines are always summed in registers, and so in the compute type.
LONGEST_SERIAL_LINE = 256


def assign(old: Any, new: Any) -> Any:
    return new


def add(old: Any, new: Any) -> Any:
    return old | new if is_bool(old) else old + new


def multiply(old: Any, new: Any) -> Any:
    return old & new if is_bool(old) else old * new


def _specialist(plan: Plan) -> Any:
    if plan.device.type == "cuda":
        from jittensor.kernels.index import cuda

        return cuda
    return cpu if walk.runs_in_ranges(plan) else None


def _take(at: Any, out: Out, x: In, indices: In, extent: Extent, status: Any) -> None:
    out[at[0]] = x[at[1] + checked_offset(indices[at[2]], extent, status)]


def take(plan: Plan, out: Buffer, selection: Selection) -> None:
    """`out` is contiguous, and has an element for each that is picked."""
    _, base, indices, extent, failure, _ = selection
    out = plan.reshape(out, base.shape).as_bits()
    strides, sources = (out.strides, base.strides, indices.strides), (base.as_bits(), indices, extent, failure)
    faster = _specialist(plan)
    if not (faster and faster.take(plan, grid_of(out.shape, strides), out, *sources)):
        visit(plan, _take, out.shape, strides, (1, 0, 1), 0.8, out, *sources)


def _put_line(
    position: int, combine: Any, lines: Grid, line: Axis, target: Out, indices: In, values: In, extent: Extent
) -> None:
    first = locate(position, lines)
    for step in rolled(line.size):
        at = each(advance, first, line.steps, step)
        place = first[0] + offset_of(indices[at[1]], extent)
        target[place] = combine(target[place], values[at[2]])


def _grid_along(dims: list[int], *operands: Buffer) -> Grid:
    return grid_of([operands[0].shape[dim] for dim in dims], [[x.strides[dim] for dim in dims] for x in operands])


def put(plan: Plan, selection: Selection, values: Buffer, combine: Combine) -> None:
    """Set each element picked to `combine(element, value)`. The values broadcast."""
    whole, base, indices, extent, _, _ = selection
    if not base.numel:
        return
    values, is_cuda = values.expand(base.shape), plan.device.type == "cuda"
    if is_cuda and _specialist(plan).put(plan, selection, values, combine):
        return
    check(plan, selection)
    if combine is assign:
        base, values = base.as_bits(), values.as_bits()
    # A line runs through the indexed dimensions. No two lines share an element.
    indexed = [dim for dim in range(base.ndim) if not base.strides[dim]]
    others = sorted(set(range(base.ndim)) - set(indexed), key=lambda dim: -base.strides[dim])
    if _grid_along(indexed, base, indices, values).rank > 1:
        values = plan.contiguous(values)
    line, _ = peel(_grid_along(indexed, base, indices, values))
    lines = _grid_along(others, base, indices, values)
    if combine is add and not is_cuda and (blocks := _block_count(whole, base.numel, line.size)) > 1:
        line, indices, values = _add_blocks(plan, whole, blocks, lines, line, indices, values, extent)
    if line.size:
        _put_lines(plan, combine, lines, line, base, indices, values, extent)


def _put_lines(plan: Plan, combine: Combine, lines: Grid, line: Axis, *operands: Any) -> None:
    if not (walk.runs_in_ranges(plan) and cpu.put(plan, combine, lines, line, *operands)):
        plan.for_each(_put_line, prod(lines.sizes), 3.0 + line.size, combine, lines, line, *operands)


def _block_count(whole: Buffer, terms: int, length: int) -> int:
    """Into how many blocks to cut lines of this length: a power of two. A block must repay its copy of the target."""
    if not whole.spec.is_dense or terms > length * _MOST_CUT_LINES:
        return 1
    affordable = min(_MOST_BLOCKS, length, terms // max(_FEWEST_TERMS, whole.numel * _TERMS_PER_ELEMENT))
    return 1 << max(0, affordable.bit_length() - 1)


def _add_both(total: Any, first: Any, second: Any) -> Any:
    return add(add(total, first), second)


def _add_blocks(
    plan: Plan, whole: Buffer, blocks: int, lines: Grid, line: Axis, indices: Buffer, values: Buffer, extent: Extent
) -> tuple[Axis, Buffer, Buffer]:
    """Sum equal blocks of each line apart, add those sums to the target, and return what is left of the line."""
    length, (_, index_step, value_step) = line.size // blocks, line.steps
    # Unlike 0.0, this changes no number to which it is added.
    zero = complex(-0.0, -0.0) if whole.dtype.is_complex else -0.0
    # A block may still be millions of terms long, which is too many for one running float32 sum.
    wide = {dtypes.FLOATING: dtypes.float64, dtypes.COMPLEX: dtypes.complex128}.get(whole.dtype.category, whole.dtype)
    partials = plan.fill(plan.empty((blocks, whole.numel), wide), zero)
    steps = (whole.numel, length * index_step, length * value_step)
    strides = tuple([[*inner, outer] for inner, outer in zip(lines.strides, steps, strict=True)])
    grid = Grid(lines.rank + 1, [*lines.sizes, blocks], strides)
    _put_lines(plan, add, grid, Axis(length, line.steps), partials, indices, values, extent)
    target = whole.as_strided((1, whole.numel), (0, 1))
    for first in range(0, blocks, 2):
        map_elements(plan, _add_both, target, target, partials.narrow(0, first, 1), partials.narrow(0, first + 1, 1))
    done = blocks * length
    rest = [x.as_strided((), (), done * step) for x, step in ((indices, index_step), (values, value_step))]
    return Axis(line.size - done, line.steps), rest[0], rest[1]
