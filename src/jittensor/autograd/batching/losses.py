"""Batching rules for losses: all samples' terms are computed unreduced, and each sample then reduces its own."""

from __future__ import annotations

from typing import Any

from jittensor.autograd.batching.dims import flat
from jittensor.autograd.batching.rules import Batch, rule
from jittensor.core import dtypes
from jittensor.core.shapes import broadcast_shapes
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten

NONE, MEAN, SUM = range(3)
_ELEMENTWISE = "mse_loss smooth_l1_loss huber_loss soft_margin_loss binary_cross_entropy"


def _rows(b: Batch, tensor: Tensor) -> Tensor:
    return tensor.reshape(b.size, tensor.numel() // b.size)


@rule(f"{_ELEMENTWISE} binary_cross_entropy_with_logits jittensor::kl_div jittensor::gaussian_nll_loss")
def _elementwise(b: Batch, *arguments: Any) -> Any:
    operands, reduction = b.operands(), b.value("reduction")
    if len({each.dtype for each in operands}) > 1:
        return NotImplemented
    ndim = max([each.ndim for each in operands])
    terms = b.call(lambda each: b.of(each, ndim), reduction=NONE)
    return terms if reduction == NONE else _rows(b, terms).mean(1) if reduction == MEAN else _rows(b, terms).sum(1)


@rule(" ".join([f"{name}_backward" for name in _ELEMENTWISE.split()]))
@rule("jittensor::binary_cross_entropy_with_logits_backward")
def _elementwise_backward(b: Batch, grad: Tensor, self: Tensor, target: Tensor, *others: Any) -> Any:
    shape = broadcast_shapes(*[each.shape for each in b.operands()])
    if len({each.dtype for each in b.operands()}) > 1 or shape != self.shape or not self.numel():
        return NotImplemented
    grads = b.of(grad, self.ndim) / self.numel() if b.value("reduction") == MEAN else b.of(grad, self.ndim)
    return b.call(lambda each: b.of(each, self.ndim), grad_output=grads.expand(b.size, *shape), reduction=NONE)


def _joined(b: Batch, self: Tensor, target: Tensor) -> dict[str, Tensor]:
    """All samples' rows of scores with their targets. A vector of scores is one row."""
    return {"self": b.of(self, 2).flatten(0, 1), "target": b.folded(target)}


def _total_weight(b: Batch, target: Tensor, weight: Tensor | None, ignore_index: int, dtype: dtypes.dtype) -> Tensor:
    labels = flat(b, target).long()
    ignored = labels == ignore_index
    if weight is None:
        return (~ignored).sum(1).to(dtype)
    return aten.index(weight.detach(), (labels.masked_fill(ignored, 0),)).masked_fill(ignored, 0).sum(1, dtype=dtype)


def _reduced(b: Batch, terms: Tensor, reduction: int, total_weight: Tensor) -> Tensor:
    if reduction == NONE:
        return terms
    total = _rows(b, terms).sum(1, dtype=dtypes.compute_type(terms.dtype))
    return (total / total_weight if reduction == MEAN else total).to(terms.dtype)


def _gradient_of_terms(b: Batch, grad: Tensor, target: Tensor, reduction: int, total_weight: Tensor) -> Tensor:
    grads = b.of(grad)
    if reduction == MEAN:  # a sample whose targets are all ignored has no gradient
        grads = (grads / total_weight.masked_fill(total_weight == 0, 1)).to(grad.dtype)
    if reduction != NONE:
        grads = grads.view(b.size, *[1] * target.ndim).expand(b.size, *target.shape)
    return grads.reshape(b.size * target.shape[:1].numel(), *target.shape[1:])


@rule("nll_loss_forward nll_loss2d_forward")
def _nll_loss(b: Batch, self: Tensor, target: Tensor, weight: Any, reduction: int, ignore_index: int) -> Any:
    if b.has(weight) or not self.numel():
        return NotImplemented
    terms = b.call(lambda each: each, reduction=NONE, **_joined(b, self, target))[0]
    total = _total_weight(b, target, weight, ignore_index, dtypes.compute_type(self.dtype))
    is_reported = reduction != NONE or self.ndim == 1
    return _reduced(b, terms, reduction, total), (total if is_reported else aten.zeros_like(total)).to(self.dtype)


@rule("nll_loss_backward nll_loss2d_backward")
def _nll_loss_backward(
    b: Batch, grad: Tensor, self: Tensor, target: Tensor, weight: Any, reduction: int, ignore_index: int, total: Tensor
) -> Any:
    if b.has(weight):
        return NotImplemented
    grads = _gradient_of_terms(b, grad, target, reduction, b.of(total))
    replaced = {"grad_output": grads, "total_weight": grads.new_zeros(()), **_joined(b, self, target)}
    return b.call(lambda each: each, reduction=NONE, **replaced)


@rule("jittensor::cross_entropy")
def _cross_entropy(
    b: Batch, self: Tensor, target: Tensor, weight: Any, reduction: int, ignore_index: int, _: Any
) -> Any:
    """`kept` has two numbers for each row, and then the total weight."""
    if b.has(weight) or not self.numel():
        return NotImplemented
    terms, kept = b.call(lambda each: each, reduction=NONE, **_joined(b, self, target))
    total = _total_weight(b, target, weight, ignore_index, kept.dtype)
    return _reduced(b, terms, reduction, total), aten.cat([_rows(b, kept[:-1]), total.unsqueeze(1)], 1)


@rule("jittensor::cross_entropy_backward")
def _cross_entropy_backward(b: Batch, grad: Tensor, self: Tensor, target: Tensor, weight: Any, *others: Any) -> Any:
    if b.has(weight):
        return NotImplemented
    kept = b.of(b.value("kept"))
    grads = _gradient_of_terms(b, grad, target, b.value("reduction"), kept[:, -1])
    replaced = {"grad_output": grads, "kept": aten.constant_pad_nd(kept[:, :-1].reshape(-1), (0, 1))}
    return b.call(lambda each: each, reduction=NONE, **replaced, **_joined(b, self, target))
