from __future__ import annotations

from jittensor.autograd.rules import joint, not_differentiable
from jittensor.core.state import thread
from jittensor.core.tensor import Tensor
from jittensor.dispatch import operator
from jittensor.kernels.attention.composite import dropped, per_query_head, scale_for, weights, widened

_attention_backward = operator("jittensor::attention_backward")


def _through_softmax(change: Tensor, probabilities: Tensor) -> Tensor:
    return probabilities * (change - (change * probabilities).sum(-1, keepdim=True))


def _per_shared_head(grad: Tensor, key: Tensor, enable_gqa: bool) -> Tensor:
    heads = key.shape[-3] if enable_gqa else 0
    return grad.unflatten(-3, (heads, grad.shape[-3] // heads)).sum(-3) if heads else grad


def _gradients(
    grad: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    is_causal: bool,
    scale: float | None,
    enable_gqa: bool,
    seed: Tensor | None,
    dropout_p: float | None,
    output: Tensor,
    statistics: Tensor,
    needs: tuple[bool, ...],
) -> tuple[Tensor | None, ...]:
    if not thread.grad_enabled and not needs[3]:
        operands = (query, key, value, mask, is_causal, scale, enable_gqa, seed, dropout_p)
        return *_attention_backward.call(grad, output, statistics, *operands), None
    grad, q, dropout = widened(grad), widened(query), (output.shape[:-2], seed, dropout_p)
    k, v = [per_query_head(widened(x), query, enable_gqa) for x in (key, value)]
    probabilities = weights(q, k, mask, is_causal, scale)
    of_scores = _through_softmax(dropped(grad @ v.mT, *dropout), probabilities)
    of_products = of_scores * scale_for(q.shape[-1], scale)
    of_key = _per_shared_head(of_products.mT @ q, key, enable_gqa)
    of_value = _per_shared_head(dropped(probabilities, *dropout).mT @ grad, key, enable_gqa)
    return of_products @ k, of_key, of_value, of_scores if needs[3] else None


def _tangent(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    is_causal: bool,
    scale: float | None,
    enable_gqa: bool,
    seed: Tensor | None,
    dropout_p: float | None,
    output: Tensor,
    query_tangent: Tensor,
    key_tangent: Tensor,
    value_tangent: Tensor,
    mask_tangent: Tensor | None,
) -> Tensor:
    q = widened(query)
    k, v, dk, dv = [per_query_head(widened(x), query, enable_gqa) for x in (key, value, key_tangent, value_tangent)]
    probabilities = weights(q, k, mask, is_causal, scale)
    change = (widened(query_tangent) @ k.mT + q @ dk.mT) * scale_for(q.shape[-1], scale)
    if mask_tangent is not None:
        change = change + mask_tangent
    dropout = output.shape[:-2], seed, dropout_p
    return dropped(_through_softmax(change, probabilities), *dropout) @ v + dropped(probabilities, *dropout) @ dv


joint("jittensor::attention", "query key value mask", _gradients, constants="seed", forward=_tangent)
not_differentiable("jittensor::attention_dropout")
