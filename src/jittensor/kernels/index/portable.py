from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jittensor.codegen.vocabulary import In, Out, divide_unsigned, rolled
from jittensor.core import dtypes
from jittensor.core.shapes import wrap_dim
from jittensor.dispatch import Buffer, Plan, Scalar
from jittensor.kernels.index.meta import BLOCK
from jittensor.kernels.index.selections import advanced, elements, positions, slices, with_a_dimension
from jittensor.kernels.index.transfer import LONGEST_SERIAL_LINE, add, assign, multiply, put, take
from jittensor.kernels.pointwise.engine import map_elements

_REDUCTIONS = {None: assign, "add": add, "multiply": multiply}


def take_at(plan: Plan, out: Buffer, self: Buffer, indices: Sequence[Buffer | None]) -> None:
    (dim, index), *others = [(dim, index) for dim, index in enumerate(indices) if index is not None]
    if others:
        take(plan, out, advanced(plan, self, indices))
    else:
        selection = slices(plan, self, dim, index)
        take(plan, out, selection._replace(extent=selection.extent._replace(wraps=True)))


def put_at_(plan: Plan, self: Buffer, indices: Sequence[Buffer | None], values: Buffer, accumulate: bool) -> None:
    put(plan, advanced(plan, self, indices), values, add if accumulate else assign)


def take_positions(plan: Plan, out: Buffer, self: Buffer, index: Buffer) -> None:
    if (flat := self.view((self.numel,))) is None:
        take(plan, out, positions(plan, self, index))
    else:
        take_at(plan, out, flat, (index,))


def put_positions_(plan: Plan, self: Buffer, index: Buffer, source: Buffer, accumulate: bool) -> None:
    if index.numel:
        index, source = plan.reshape(index, (index.numel,)), plan.reshape(source, (index.numel,))
        put(plan, positions(plan, self, index), source, add if accumulate else assign)


def index_select(plan: Plan, out: Buffer, self: Buffer, dim: int, index: Buffer) -> None:
    # Here and in `index_add_`, the type of PyTorch's error depends on the dimensions.
    error = RuntimeError if self.ndim > 1 and dim % self.ndim == 1 else IndexError
    take(plan, out, slices(plan, self, dim, index, error))


def index_add_(plan: Plan, self: Buffer, dim: int, index: Buffer, source: Buffer, alpha: Scalar) -> None:
    if source.numel and alpha.map(lambda alpha: alpha != 1).value:
        scaled = plan.empty(source.shape, source.dtype)
        map_elements(plan, multiply, scaled, source, alpha.fit(source.dtype))
        source = scaled
    error = RuntimeError if self.ndim > 1 else IndexError
    put(plan, slices(plan, self, dim, with_a_dimension(index), error), source, add)


def index_copy_(plan: Plan, self: Buffer, dim: int, index: Buffer, source: Buffer) -> None:
    put(plan, slices(plan, self, dim, with_a_dimension(index)), source, assign)


def _one_value(plan: Plan, value: Buffer | Scalar, dtype: dtypes.dtype) -> Buffer:
    return plan.converted(value, dtype) if isinstance(value, Buffer) else plan.fill(plan.empty((), dtype), value)


def index_fill_(plan: Plan, self: Buffer, dim: int, index: Buffer, value: Buffer | Scalar) -> None:
    selection = advanced(plan, with_a_dimension(self), (None,) * wrap_dim(dim, self.ndim) + (index,))
    put(plan, selection, _one_value(plan, value, self.dtype), assign)


def gather(plan: Plan, out: Buffer, self: Buffer, dim: int, index: Buffer, sparse_grad: bool) -> None:
    take(plan, out, elements(plan, self, dim, index))


def scatter_(
    plan: Plan, self: Buffer, dim: int, index: Buffer, src: Buffer | Scalar, reduce: str | None = None
) -> None:
    if not index.numel:
        return
    selection = elements(plan, self, dim, index)
    if isinstance(src, Buffer):
        values = src.as_strided(selection.base.shape, with_a_dimension(src).strides)
    else:
        values = _one_value(plan, src, self.dtype)
    put(plan, selection, values, _REDUCTIONS[reduce])


def scatter_add_(plan: Plan, self: Buffer, dim: int, index: Buffer, src: Buffer) -> None:
    scatter_(plan, self, dim, index, src, "add")


def embedding(plan: Plan, out: Buffer, weight: Buffer, indices: Buffer, *options: Any) -> None:
    take(plan, out, slices(plan, weight, 0, indices))


def _mean(total: Any, count: Any) -> Any:
    return total / max(count, 1)


def embedding_dense_backward(
    plan: Plan,
    out: Buffer,
    grad_output: Buffer,
    indices: Buffer,
    num_weights: int,
    padding_idx: int,
    scale_grad_by_freq: bool,
) -> None:
    # A frequent word has too many terms for a half type.
    sums_wide = plan.device.type == "cuda" and indices.numel > LONGEST_SERIAL_LINE and not scale_grad_by_freq
    wide = dtypes.compute_type(out.dtype) if out.dtype.is_floating_point and not sums_wide else out.dtype
    totals = plan.fill(out if wide is out.dtype else plan.empty(out.shape, wide), 0)
    put(plan, slices(plan, totals, 0, indices), plan.converted(grad_output, wide), add)
    if 0 <= padding_idx < num_weights:
        plan.fill(totals.narrow(0, padding_idx, 1), 0)
    if scale_grad_by_freq:
        counts = plan.fill(plan.empty((num_weights, 1), dtypes.int64), 0)
        put(plan, slices(plan, counts, 0, indices), plan.fill(plan.empty((), dtypes.int64), 1), add)
        map_elements(plan, _mean, out, totals, counts)
    elif totals is not out:
        plan.copy(out, totals)


def _count_block(block: int, counts: Out, mask: In, size: int) -> None:
    count = 0
    for position in range(block * BLOCK, min(size, (block + 1) * BLOCK)):
        count += mask[position]
    counts[block + 1] = count


def _accumulate(item: int, counts: Out, blocks: int) -> None:
    counts[0] = 0
    for block in rolled(blocks):
        counts[block + 1] += counts[block]


def count_blocks(plan: Plan, out: Buffer, mask: Buffer) -> None:
    blocks = out.numel - 1
    plan.for_each(
        _count_block, blocks, 0.2 * min(BLOCK, mask.numel), out, plan.contiguous(mask, dtypes.bool), mask.numel
    )
    plan.for_each(_accumulate, 1, 1.0 + blocks, out, blocks)


def spell_out(coordinates: Out, position: int, rank: int, shape: In) -> None:
    for back in rolled(1, rank):
        outer = divide_unsigned(position, shape[rank - back])
        coordinates[rank - back] = position - outer * shape[rank - back]
        position = outer
    coordinates[0] = position


def _list_block(block: int, out: Out, mask: In, starts: In, size: int, count: int, rank: int, shape: In) -> None:
    first, end = max(0, starts[block]), min(count, starts[block + 1])
    row, position = first, block * BLOCK
    # Every position is written, and then overwritten unless it is set: there is no branch to mispredict.
    while (row < end) & (position < size):
        out[row * rank] = position
        row += mask[position]
        position += 1
    for row in rolled(first, end if rank > 1 else first):
        spell_out(out + row * rank, out[row * rank], rank, shape)


def _select_block(block: int, out: Out, mask: In, starts: In, size: int, count: int, x: In) -> None:
    number, end, position = max(0, starts[block]), min(count, starts[block + 1]), block * BLOCK
    while (number < end) & (position < size):
        out[number] = x[position]
        number += mask[position]
        position += 1


def _for_blocks(plan: Plan, kernel: Any, out: Buffer, mask: Buffer, starts: Buffer, *arguments: Any) -> None:
    plan.for_each(kernel, starts.numel - 1, 1.5 * min(BLOCK, mask.numel), out, mask, starts, mask.numel, *arguments)


def list_nonzero_(plan: Plan, first: Buffer, mask: Buffer, starts: Buffer, count: Scalar) -> None:
    _for_blocks(plan, _list_block, first, mask, starts, count, mask.ndim, list(mask.shape))


def select_set_(plan: Plan, first: Buffer, mask: Buffer, starts: Buffer, count: Scalar, source: Buffer) -> None:
    _for_blocks(plan, _select_block, first.as_bits(), mask, starts, count, plan.contiguous(source).as_bits())
