"""Views and joins. Along a dense dimension each is the dense operator on the values."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from math import prod
from typing import TYPE_CHECKING, Any

from jittensor.core.ragged import RaggedSize
from jittensor.core.shapes import Shape, infer_shape, wrap_dim, wrap_dims
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, operator
from jittensor.dispatch.layouts import takes_operator
from jittensor.dispatch.planning import leaves
from jittensor.kernels.nested.parts import (
    Ragged,
    for_view,
    jagged_from,
    nest,
    operand,
    strided_from,
    strided_results,
    strided_view,
    take,
)
from jittensor.kernels.nested.runs import Irregular, Runs

if TYPE_CHECKING:
    from jittensor.dispatch.operators import Operator


def refusal(dim: int) -> RuntimeError:
    return RuntimeError(f"it is not supported along the {'ragged' if dim else 'batch'} dimension of a nested tensor")


def along_dim(x: Ragged, dim: int, compute: Callable[[Tensor, int], Any]) -> Any:
    """`compute(tensor, dim)`, which may add or remove dimensions at `dim`, for every component."""
    dim = wrap_dim(dim, x.ndim)
    if (axis := x.axis_of(dim)) is None:
        if x.is_jagged or not dim:
            raise refusal(dim)
        results = [compute(each, dim - 1) for each in x.components()]
        are_views = any(each._storage is x.values._storage for each in leaves(results))
        return for_view(strided_results(results)) if are_views else strided_results(results)
    result = compute(x.values, axis)
    first = result if isinstance(result, Tensor) else next(iter(result), x.values)
    return x.holding(result, first.ndim - x.values.ndim if axis < x.axis else 0)


@takes_operator
def along(operator: Operator, self: Tensor, *others: Any) -> Any:
    """An operator that works along its argument `dim`."""
    if any(isinstance(each, Tensor) and each.is_nested for each in others):
        raise RuntimeError("only its first operand may be nested")
    place = [argument.name for argument in operator.schema.arguments].index("dim") - 1
    before, after = others[:place], others[place + 1 :]
    x = take(self) if operator.schema.is_view else operand(self)
    return along_dim(x, others[place], lambda tensor, dim: operator.call(tensor, *before, dim, *after))


def _some_components(x: Ragged, chosen: slice) -> Tensor:
    runs = x.runs
    starts, lengths = runs.offsets[:-1][chosen], runs.lengths[chosen]
    blocks = None if runs.blocks is None else runs.blocks[chosen]
    if blocks is not None and not blocks:
        return nest(x.values.new_empty(0), Runs.of_blocks(()), 0)
    if runs.has_holes or chosen.step != 1:
        return nest(x.values, Runs.scattered(runs.rows, starts, lengths, blocks), x.axis)
    kept = Runs.adjacent(lengths, blocks)
    return nest(x.values.narrow(x.axis, starts[0] if starts else 0, kept.rows), kept, x.axis)


def _part_of_each_block(x: Ragged, ranges: Sequence[range], keeps_dim: bool) -> Tensor:
    """A view of consecutive items along the first dim of a strided span."""
    starts, blocks = [], []
    for offset, block, kept in zip(x.runs.offsets, x.runs.blocks or (), ranges, strict=False):
        starts.append(offset + kept.start * prod(block[1:]))
        blocks.append((len(kept), *block[1:]) if keeps_dim else block[1:])
    return nest(x.values, Runs.scattered(x.runs.rows, starts, [prod(block) for block in blocks], blocks), x.axis)


def _starts_span(x: Ragged, dim: int) -> bool:
    return not x.is_jagged and dim in x.span[:1]


def _position(index: int, size: int, dim: int) -> int:
    if not -size <= index < size:
        raise IndexError(f"index {index} is out of bounds for dimension {dim} with size {size}")
    return index % size


def select(self: Tensor, dim: int, index: int) -> Tensor:
    x, dim = take(self), wrap_dim(dim, self.ndim)
    if not dim:
        return x.component(_position(index, x.runs.count, 0))
    if _starts_span(x, dim):
        positions = [_position(index, block[0], dim) for block in x.runs.blocks or ()]
        return _part_of_each_block(x, [range(each, each + 1) for each in positions], False)
    return along_dim(x, dim, lambda tensor, dim: tensor.select(dim, index))


def sliced(self: Tensor, dim: int, start: int | None, end: int | None, step: int) -> Tensor:
    x, dim, chosen = take(self), wrap_dim(dim, self.ndim), slice(start, end, step)
    if step <= 0:
        raise RuntimeError("slice step must be positive")
    if not dim:
        return _some_components(x, chosen)
    if _starts_span(x, dim) and step == 1:
        return _part_of_each_block(x, [range(block[0])[chosen] for block in x.runs.blocks or ()], True)
    return along_dim(x, dim, lambda tensor, dim: aten.slice(tensor, dim, start, end, step))


def split_with_sizes(self: Tensor, split_sizes: Shape, dim: int) -> tuple[Tensor, ...]:
    x, dim = take(self), wrap_dim(dim, self.ndim)
    if dim and not _starts_span(x, dim):
        return along_dim(x, dim, lambda tensor, dim: tensor.split_with_sizes(split_sizes, dim))
    if sum(split_sizes) != self.size(dim) or min(split_sizes, default=0) < 0:
        raise RuntimeError(f"the sizes {list(split_sizes)} must be non-negative and sum to {self.size(dim)}")
    return tuple([sliced(self, dim, start, end, 1) for start, end in pairwise(accumulate(split_sizes, initial=0))])


@takes_operator
def split(operator: Operator, self: Tensor, size: int, dim: int) -> tuple[Tensor, ...]:
    """`split` and `chunk`, whose dense composites serve once the dimension is known to have a size."""
    if isinstance(self.size(dim), RaggedSize):
        raise refusal(1)
    return operator.kernel("CompositeImplicitAutograd")(self, size, dim)


def unbind(self: Tensor, dim: int) -> tuple[Tensor, ...]:
    x = take(self)
    return along_dim(x, dim, aten.unbind) if wrap_dim(dim, x.ndim) else tuple(x.components())


def _with_blocks(x: Ragged, blocks: Sequence[Shape]) -> Tensor:
    return nest(x.values, Runs.scattered(x.runs.rows, x.runs.offsets[:-1], x.runs.lengths, blocks), x.axis)


def unsqueeze(self: Tensor, dim: int) -> Tensor:
    x, dim = take(self), wrap_dim(dim, self.ndim + 1)
    if not dim:
        raise refusal(dim)
    if dim <= x.span.start:
        return x.holding(x.values.unsqueeze(dim - 1), 1)
    if dim >= x.span.stop:
        return x.holding(x.values.unsqueeze(dim - x.runs.rank))
    place = dim - x.span.start
    return _with_blocks(x, [(*block[:place], 1, *block[place:]) for block in x.runs.blocks or ()])


def squeeze_dim(self: Tensor, dim: int) -> Tensor:
    x, dim = take(self), wrap_dim(dim, self.ndim)
    if dim not in x.span:
        return along_dim(x, dim, aten.squeeze)
    if x.runs.sizes[place := dim - x.span.start] != 1:
        return x.tensor()
    return _with_blocks(x, [block[:place] + block[place + 1 :] for block in x.runs.blocks or ()])


def squeeze(self: Tensor, dims: Shape | None = None) -> Tensor:
    result = take(self).tensor()
    for dim in sorted(range(1, self.ndim) if dims is None else wrap_dims(dims, self.ndim), reverse=True):
        result = squeeze_dim(result, dim)
    return result


def permute(self: Tensor, dims: Shape) -> Tensor:
    x, dims = take(self), wrap_dims(dims, self.ndim)
    if len(dims) != x.ndim:
        raise RuntimeError(f"expected an order for {x.ndim} dimensions, but got {list(dims)}")
    if dims[0]:
        raise refusal(0)
    place = dims.index(x.span.start) if x.span else 1
    if dims[place : place + x.runs.rank] != tuple(x.span):
        return for_view(strided_from([each.permute([dim - 1 for dim in dims[1:]]) for each in x.components()]))
    axes = [axis for dim in dims if (axis := x.axis_of(dim)) is not None]
    return nest(x.values.permute([*axes[: place - 1], x.axis, *axes[place - 1 :]]), x.runs, place - 1)


def transpose(self: Tensor, dim0: int, dim1: int) -> Tensor:
    dims, dim0, dim1 = list(range(self.ndim)), wrap_dim(dim0, self.ndim), wrap_dim(dim1, self.ndim)
    dims[dim0], dims[dim1] = dim1, dim0
    return permute(self, tuple(dims))


def _inheriting(size: Sequence[Any], old: Sequence[Any]) -> tuple[Any, ...]:
    return tuple([old[dim] if each == -1 and dim < len(old) else each for dim, each in enumerate(size)])


def _with_dense_dims(x: Ragged, before: Shape, after: Shape, reshape: Operator) -> Tensor:
    """The dense dims on each side of the span hold as many elements as they did."""
    old = x.values._spec.shape
    before, after = infer_shape(before, prod(old[: x.axis])), infer_shape(after, prod(old[x.axis + 1 :]))
    return nest(reshape.call(x.values, (*before, x.runs.rows, *after)), x.runs, len(before))


@takes_operator
def reshaped(operator: Operator, self: Tensor, size: tuple[Any, ...]) -> Tensor:
    """-1 stands for a ragged size. In the strided layout it stands for any size that the tensor has in that place."""
    x, old = take(self), tuple(self._spec.shape)
    if not size or size[0] not in (-1, x.runs.count):
        raise RuntimeError(f"the shape {list(size)} must begin with the batch size")
    start, stop = x.span.start, x.span.stop
    if x.is_jagged:
        places = [dim for dim, each in enumerate(size) if isinstance(each, RaggedSize)] or [start]
        if len(places) > 1 or places[0] >= len(size) or size[places[0]] not in (-1, old[start]):
            raise RuntimeError(f"the shape {list(size)} must keep the ragged size {old[start]}")
        before = size[1 : places[0]]
        before = _inheriting(before, old[1:start]) if before.count(-1) > 1 else before
        return _with_dense_dims(x, before, size[places[0] + 1 :], operator)
    new = _inheriting(size, old)
    if new[1:stop] == old[1:stop]:
        return _with_dense_dims(x, new[1:start], new[stop:], operator)
    shapes = [x.shape_with(block) for block in x.runs.blocks or ()]
    shapes = [infer_shape(_inheriting(size[1:], shape), prod(shape)) for shape in shapes]
    if self._spec.is_contiguous and not x.axis:
        return strided_view(x.values.view(-1), shapes)
    if operator.name != "reshape":
        raise RuntimeError("the components do not follow one another in memory; use reshape")
    return strided_from([each.reshape(shape) for each, shape in zip(x.components(), shapes, strict=True)])


def reshape_as(self: Tensor, other: Tensor) -> Tensor:
    sizes = tuple(other._spec.shape)
    result = reshaped(operator("reshape"), self, tuple([-1 if isinstance(each, Irregular) else each for each in sizes]))
    if result._spec.shape != sizes:
        raise RuntimeError("the irregular dimensions of the two tensors differ")
    return result


def is_same_size(self: Tensor, other: Tensor) -> bool:
    return self._spec.shape == other._spec.shape


def flatten(self: Tensor, start_dim: int, end_dim: int) -> Tensor:
    x, start, end = take(self), wrap_dim(start_dim, self.ndim), wrap_dim(end_dim, self.ndim)
    if start > end:
        raise RuntimeError("start_dim cannot come after end_dim")
    if start == end:
        return self
    if not start or end < x.span.start or start >= x.span.stop:
        return along_dim(x, start, lambda values, axis: values.flatten(axis, axis + end - start))
    if x.is_jagged:
        raise refusal(1)
    return strided_from([each.flatten(start - 1, end - 1) for each in x.components()])


def expand(self: Tensor, size: tuple[Any, ...], implicit: bool) -> Tensor:
    if not self.is_nested or len(size) != self.ndim:
        raise RuntimeError("a nested tensor cannot gain dimensions")
    x, old = take(self), tuple(self._spec.shape)
    if any(size[dim] not in (-1, old[dim]) for dim in (0, *x.span)):
        raise RuntimeError("only dense dimensions of a nested tensor can be expanded")
    return x.holding(x.values.expand((*size[1 : x.span.start], -1, *size[x.span.stop :])))


def cat(tensors: Sequence[Tensor], dim: int) -> Tensor:
    operands = [operand(each) for each in tensors]
    lead, dim = operands[0], wrap_dim(dim, tensors[0].ndim)
    if any((x.runs.layout, x.ndim) != (lead.runs.layout, lead.ndim) for x in operands):
        raise RuntimeError("the tensors must have the same layout and number of dimensions")
    axis = lead.axis_of(dim)
    if axis is not None and all(x.is_laid_out(lead.runs, lead.axis) for x in operands):
        return lead.holding(aten.cat([x.values for x in operands], axis))
    if lead.is_jagged and (axis is not None or any(x.axis != lead.axis for x in operands)):
        raise RuntimeError("the ragged sizes differ; make the tensors from the same offsets")
    if dim and any(x.runs.count != lead.runs.count for x in operands):
        raise RuntimeError("the tensors must have the same batch size")
    columns = [x.packed().components() for x in operands]
    if dim:
        pieces = [aten.cat(row, dim - 1) for row in zip(*columns, strict=True)]
    else:
        pieces = [piece for column in columns for piece in column]
    return jagged_from(pieces, lead.axis) if lead.is_jagged else strided_from(pieces)


def stack(tensors: Sequence[Tensor], dim: int) -> Tensor:
    return cat([unsqueeze(each, dim) for each in tensors], dim)
