from __future__ import annotations

from jittensor.autograd.rules import BILINEAR, derivative
from jittensor.core import dtypes
from jittensor.core.spec import Spec
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, private
from jittensor.kernels.index.meta import REDUCTIONS
from jittensor.kernels.index.partials import Partials, partials_of, scaled
from jittensor.kernels.segments.meta import MAX, MEAN, embedding_bag


def _with_spare_segment(x: Tensor, axis: int) -> Tensor:
    """The rows that no segment holds are given one more."""
    return aten.constant_pad_nd(x, (0, 0) * (x.ndim - 1 - axis) + (0, 1))


def _segment_partials(
    data: Tensor, offsets: Tensor, reduce: str, initial: float | None, result: Tensor
) -> tuple[Tensor, Partials]:
    """The segment of each row, and the derivatives of the same reduction as a scatter."""
    axis = offsets.ndim - 1
    owners = private.number_rows(offsets, data.shape[axis])
    owners = owners.view(*owners.shape, *(1,) * (data.ndim - 1 - axis))
    result = _with_spare_segment(result, axis)
    index = owners.expand(data.shape)
    if REDUCTIONS[reduce] in ("amax", "amin"):
        # Ties share the gradient, and so do NaNs. If `initial` is the result, no row gets any.
        wins = ((data == result.gather(axis, index)) | data.isnan()).to(dtypes.compute_type(data.dtype))
        ties = wins.new_zeros(result.shape).scatter_add_(axis, index, wins)
        return owners, Partials(None, ties.clamp_(min=1).reciprocal_(), wins)
    start = result.new_full((), 1 if initial is None else initial).expand(result.shape)
    return owners, partials_of(start, axis, index, data, reduce, reduce != "mean", result)


def _segments(
    grad: Tensor, data: Tensor, offsets: Tensor, reduce: str, initial: float | None, covers: bool, result: Tensor
) -> Tensor:
    if not data.numel():
        return aten.zeros_like(data)
    axis = offsets.ndim - 1
    owners, partials = _segment_partials(data, offsets, reduce, initial, result)
    pulled = partials.pull_terms(_with_spare_segment(grad, axis), axis, owners.expand(data.shape))
    return pulled if covers or partials.each is None else pulled.masked_fill(owners == grad.shape[axis], 0)


def _segments_tangent(
    data_tangent: Tensor, data: Tensor, offsets: Tensor, reduce: str, initial: float | None, result: Tensor
) -> Tensor:
    if not data.numel():
        return aten.zeros_like(result)
    axis = offsets.ndim - 1
    _, (_, shared, each) = _segment_partials(data, offsets, reduce, initial, result)
    sums = private.reduce_segments(scaled(data_tangent, each), offsets, "sum", None, False)
    return scaled(_with_spare_segment(sums, axis), shared).narrow(axis, 0, sums.shape[axis])


def _frequencies(rows: Tensor, count: int) -> Tensor:
    return rows.new_zeros(count, dtype=dtypes.int64).scatter_(0, rows, 1, reduce="add")


def _collect(count: int, targets: Tensor, table: Tensor, sources: Tensor, factors: Tensor | None) -> Tensor:
    """`count` rows, where each term adds row `sources[k]` of the table, times `factors[k]`, to row `targets[k]`.

    A term is left out if either of its rows is one past the last. Sorted by target, the terms are bags again.
    """
    order = targets.argsort(stable=True)
    bounds = _frequencies(targets + 1, count + 2).cumsum(0)[:-1]
    factors = None if factors is None else factors[order]
    return aten._embedding_bag(table.contiguous(), sources[order], bounds, False, 0, False, factors, True, len(table))[
        0
    ]


def _owners(indices: Tensor, owners: Tensor, bags: int, padding_idx: int) -> Tensor:
    """The bag of each index, or one past the last for an index that is in none."""
    return owners if padding_idx < 0 else owners.masked_fill(indices == padding_idx, bags)


def _weight(
    grad: Tensor,
    weight_spec: Spec,
    indices: Tensor,
    scale_grad_by_freq: bool,
    mode: int,
    sparse: bool,
    per_sample_weights: Tensor | None,
    padding_idx: int,
    result1: Tensor,
    result2: Tensor,
    result3: Tensor,
) -> Tensor:
    rows, sizes = weight_spec.shape[0], result2.unsqueeze(1)
    if mode == MAX:
        totals = grad.new_zeros(weight_spec.shape)
        return totals.scatter_add_(0, result3, scaled(grad, sizes > 0)) if rows else totals
    owners = _owners(indices, result1, len(grad), padding_idx)
    targets = indices.long().masked_fill(owners == len(grad), rows)
    grad = _divided(grad, sizes) if mode == MEAN else grad
    if sparse:
        # The row past the last stands for padding, so what is read for it does not matter.
        terms = (
            grad.index_select(0, owners.clamp(max=len(grad) - 1))
            if len(grad)
            else grad.new_zeros(len(owners), grad.shape[1])
        )
        terms = terms if per_sample_weights is None else terms * per_sample_weights.unsqueeze(1)
        return aten.embedding_sparse_backward(terms, targets, rows, rows, scale_grad_by_freq)
    totals = _collect(rows, targets, grad, owners, per_sample_weights)
    return _divided(totals, _frequencies(targets, rows + 1)[:rows, None]) if scale_grad_by_freq else totals


def embedding_bag_backward(
    grad: Tensor,
    indices: Tensor,
    offsets: Tensor,
    offset2bag: Tensor,
    bag_size: Tensor,
    maximum_indices: Tensor,
    num_weights: int,
    scale_grad_by_freq: bool,
    mode: int,
    sparse: bool,
    per_sample_weights: Tensor | None,
    padding_idx: int,
) -> Tensor:
    if grad.ndim != 2 or num_weights < 0 or len(offsets) - len(grad) not in (0, 1):
        raise RuntimeError("expected a row of the gradient for each bag, and a number of weights")
    if sparse and mode == MAX:
        raise RuntimeError("the maximum has no sparse gradient")
    spec, factors = grad._spec.new((num_weights, grad.shape[1])), per_sample_weights
    embedding_bag(
        spec,
        indices._spec,
        offsets._spec,
        False,
        mode,
        sparse,
        None if factors is None else factors._spec,
        False,
        padding_idx,
    )
    if not offset2bag.numel():  # PyTorch's forward pass may leave it out
        bounds = aten.constant_pad_nd(offsets, (0, 1), len(indices))[: len(grad) + 1]
        offset2bag = private.number_rows(bounds, len(indices))
    results = offset2bag.long(), bag_size[: len(grad)], maximum_indices.long()
    return _weight(grad, spec, indices, scale_grad_by_freq, mode, sparse, factors, padding_idx, *results)


def _divided(x: Tensor, counts: Tensor) -> Tensor:
    return (x / counts.clamp(min=1).to(dtypes.compute_type(x.dtype))).to(x.dtype)


def _bags_tangent(
    weight_tangent: Tensor,
    per_sample_weights_tangent: Tensor | None,
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    mode: int,
    per_sample_weights: Tensor | None,
    include_last_offset: bool,
    padding_idx: int,
    result2: Tensor,
    result3: Tensor,
) -> Tensor:
    def bags(table: Tensor, factors: Tensor | None) -> Tensor:
        options = (False, mode, False, factors, include_last_offset, padding_idx)
        return aten._embedding_bag(table, indices, offsets, *options)[0]

    if mode == MAX and len(weight):
        return scaled(weight_tangent.gather(0, result3), result2.unsqueeze(1) > 0)
    tangent = bags(weight_tangent, per_sample_weights)
    return tangent if per_sample_weights is None else tangent + bags(weight, per_sample_weights_tangent)


def _dotted(grad: Tensor, own: Spec, own_rows: Tensor, other: Tensor, other_rows: Tensor) -> Tensor:
    is_outside = (own_rows < 0) | (own_rows >= own.shape[0]) | (other_rows < 0) | (other_rows >= len(other))
    return _collect(own.shape[0], own_rows.long().masked_fill(is_outside, own.shape[0]), other, other_rows, grad)


derivative("jittensor::reduce_segments", data=_segments, offsets=None, forward=_segments_tangent)
derivative(
    "_embedding_bag",
    weight=_weight,
    indices=None,
    offsets=None,
    per_sample_weights=lambda grad, weight, indices, padding_idx, result1: private.row_dots(
        grad, _owners(indices, result1, len(grad), padding_idx), weight, indices
    ),
    forward=_bags_tangent,
)
derivative(
    "jittensor::row_dots",
    left=lambda grad, left_spec, left_rows, right, right_rows: _dotted(grad, left_spec, left_rows, right, right_rows),
    left_rows=None,
    right=lambda grad, right_spec, right_rows, left, left_rows: _dotted(grad, right_spec, right_rows, left, left_rows),
    right_rows=None,
    forward=BILINEAR,
)
