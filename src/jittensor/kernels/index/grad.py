from __future__ import annotations

from collections.abc import Sequence

from jittensor.autograd.rules import LINEAR, derivative, joint
from jittensor.core import dtypes
from jittensor.core.spec import Spec
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, private
from jittensor.kernels.index.partials import partials_of, scaled


def _index(grad: Tensor, self_spec: Spec, indices: Sequence[Tensor | None]) -> Tensor:
    return grad.new_zeros(self_spec.shape).index_put_(indices, grad, True)


def _kept_by_put(grad: Tensor, indices: Sequence[Tensor | None], accumulate: bool) -> Tensor:
    return grad if accumulate else grad.index_put(indices, grad.new_zeros(()))


def _index_select(grad: Tensor, self_spec: Spec, dim: int, index: Tensor) -> Tensor:
    return grad.new_zeros(self_spec.shape).index_add_(dim, index, grad)


def _slices_written(grad: Tensor, dim: int, index: Tensor, source_spec: Spec) -> Tensor:
    return (grad if grad.ndim else grad.unsqueeze(0)).index_select(dim, index).reshape(source_spec.shape)


def _slices_added(grad: Tensor, dim: int, index: Tensor, source_spec: Spec, alpha: complex) -> Tensor:
    picked = _slices_written(grad, dim, index, source_spec)
    return picked if alpha == 1 else picked * alpha.conjugate()


def _unfilled(grad: Tensor, dim: int, index: Tensor) -> Tensor:
    return grad.index_fill(dim, index.long(), 0)


def _filled(grad: Tensor, dim: int, index: Tensor) -> Tensor:
    """An index that is repeated counts once."""
    return grad.masked_fill(aten.ones_like(grad, dtype=dtypes.bool).index_fill_(dim, index, False), 0).sum()


def _gather(grad: Tensor, self_spec: Spec, dim: int, index: Tensor, sparse_grad: bool) -> Tensor:
    if sparse_grad:
        return private.sparse_gather_backward(grad, self_spec.shape, dim, index)
    return grad.new_zeros(self_spec.shape).scatter_add_(dim, index, grad)


def _unscattered(grad: Tensor, dim: int, index: Tensor) -> Tensor:
    return grad.scatter(dim, index, 0)


def _scattered(grad: Tensor, dim: int, index: Tensor, src_spec: Spec) -> Tensor:
    return _padded_to(grad.gather(dim, index), src_spec)


def _padded_to(picked: Tensor, src_spec: Spec) -> Tensor:
    """The gradient of a source, from that of the corner of it that the indices cover."""
    if picked.numel() in (0, src_spec.numel):
        return picked.reshape(src_spec.shape) if picked.numel() else picked.new_zeros(src_spec.shape)
    picked = picked.view(picked.shape or (1,))
    unused = [size - used for size, used in zip(src_spec.shape, picked.shape, strict=True)]
    return aten.constant_pad_nd(picked, [side for size in reversed(unused) for side in (0, size)])


def _corner(src: Tensor, index: Tensor) -> Tensor:
    return src if src.shape == index.shape else src[tuple(map(slice, index.shape))]


def _reduction(
    grad: Tensor,
    self: Tensor,
    dim: int,
    index: Tensor,
    src: Tensor,
    reduce: str,
    include_self: bool,
    result: Tensor,
    needs: tuple[bool, bool],
) -> tuple[Tensor | None, Tensor | None]:
    if not index.numel():
        return grad, aten.zeros_like(src)
    shape, src_spec = self.shape, src._spec
    grad, self, index, src, result = map(aten.atleast_1d, (grad, self, index, src, result))
    partials = partials_of(self, dim % self.ndim, index, _corner(src, index), reduce, include_self, result)
    return (
        scaled(grad, partials.own, True).view(shape) if needs[0] else None,
        _padded_to(partials.pull_terms(grad, dim, index), src_spec) if needs[1] else None,
    )


def _reduction_tangent(
    self_tangent: Tensor,
    src_tangent: Tensor,
    self: Tensor,
    dim: int,
    index: Tensor,
    src: Tensor,
    reduce: str,
    include_self: bool,
    result: Tensor,
) -> Tensor:
    if not index.numel():
        return self_tangent
    shape = self.shape
    self, index, src, src_tangent, result = map(aten.atleast_1d, (self, index, src, src_tangent, result))
    own, shared, each = partials_of(self, dim % self.ndim, index, _corner(src, index), reduce, include_self, result)
    terms = aten.zeros_like(self).scatter_add_(dim, index, scaled(_corner(src_tangent, index), each))
    return (scaled(self_tangent, own) + scaled(terms, shared)).view(shape)


def _per_element(index: Tensor, dim: int, source: Tensor) -> Tensor:
    """The indices with which `scatter_reduce` does what `index_reduce` does."""
    return index.view([size if other == dim % source.ndim else 1 for other, size in enumerate(source.shape)]).expand(
        source.shape
    )


def _embedding(
    grad: Tensor, weight_spec: Spec, indices: Tensor, padding_idx: int, scale_grad_by_freq: bool, sparse: bool
) -> Tensor:
    backward = aten.embedding_sparse_backward if sparse else aten.embedding_dense_backward
    return backward(grad, indices, weight_spec.shape[0], padding_idx, scale_grad_by_freq)


def _embedding_dense_backward(grad: Tensor, indices: Tensor, padding_idx: int, scale_grad_by_freq: bool) -> Tensor:
    rows = aten.embedding(grad, indices).masked_fill((indices == padding_idx).unsqueeze(-1), 0)
    if not scale_grad_by_freq:
        return rows
    counts = indices.new_zeros((len(grad), 1)).index_put_((indices,), indices.new_ones(()), True)
    return rows / aten.embedding(counts, indices)


derivative("index.Tensor", self=_index, forward=LINEAR)
derivative("index_put", self=_kept_by_put, values=lambda grad, indices: aten.index(grad, indices), forward=LINEAR)
derivative("index_select", self=_index_select, index=None, forward=LINEAR)
derivative("index_add", self=lambda grad: grad, index=None, source=_slices_added, forward=LINEAR)
derivative("index_copy", self=_unfilled, index=None, source=_slices_written, forward=LINEAR)
derivative(
    "index_fill.int_Scalar",
    self=_unfilled,
    index=None,
    forward=lambda self_tangent, dim, index: _unfilled(self_tangent, dim, index),
)
derivative("index_fill.int_Tensor", self=_unfilled, index=None, value=_filled, forward=LINEAR)
derivative("gather", self=_gather, index=None, forward=LINEAR)
derivative("scatter.src", self=_unscattered, index=None, src=_scattered, forward=LINEAR)
derivative(
    "scatter.value",
    self=_unscattered,
    index=None,
    forward=lambda self_tangent, dim, index: _unscattered(self_tangent, dim, index),
)
derivative("scatter_add", self=lambda grad: grad, index=None, src=_scattered, forward=LINEAR)
derivative(
    "masked_scatter",
    self=lambda grad, mask: grad.masked_fill(mask, 0),
    mask=None,
    source=lambda grad, mask, source_spec: aten.masked_scatter_backward(grad, mask, source_spec.shape),
    forward=LINEAR,
)
derivative("embedding", weight=_embedding, indices=None, forward=LINEAR)
derivative("embedding_dense_backward", grad_output=_embedding_dense_backward, indices=None, forward=LINEAR)
derivative(
    "take",
    self=lambda grad, self_spec, index: grad.new_zeros(self_spec.shape).put_(index, grad, True),
    index=None,
    forward=LINEAR,
)
derivative(
    "put",
    self=lambda grad, index, accumulate: grad if accumulate else grad.put(index, grad.new_zeros(()).expand_as(index)),
    index=None,
    source=lambda grad, index, source_spec: grad.take(index).reshape(source_spec.shape),
    forward=LINEAR,
)
joint("scatter_reduce.two", "self src", _reduction, constants="index", forward=_reduction_tangent)
joint(
    "index_reduce",
    "self source",
    lambda grad, self, dim, index, source, reduce, include_self, result, needs: _reduction(
        grad, self, dim, _per_element(index, dim, source), source, reduce, include_self, result, needs
    ),
    constants="index",
    forward=lambda self_tangent, source_tangent, self, dim, index, source, reduce, include_self, result: (
        _reduction_tangent(
            self_tangent,
            source_tangent,
            self,
            dim,
            _per_element(index, dim, source),
            source,
            reduce,
            include_self,
            result,
        )
    ),
)
