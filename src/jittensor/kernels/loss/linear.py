"""The cross entropy of a linear layer's results, on a few rows of logits at a time."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from jittensor.core import dtypes
from jittensor.core.state import thread
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, operator
from jittensor.kernels.loss.composite import widened
from jittensor.kernels.loss.meta import NONE, SUM
from jittensor.kernels.loss.slopes import logit_gradient, logit_slopes

_CROSS_ENTROPY = operator("jittensor::cross_entropy")


class _Chunk:
    """Some rows, with their logits and their loss in the compute type."""

    def __init__(self, rows: slice, layer: tuple[Any, ...], target: Tensor, options: tuple[Any, ...]) -> None:
        self.rows, self.input = rows, layer[0][rows]
        arguments = widened(aten.linear(self.input, *layer[1:])), target[rows], *options
        self.loss, self.kept = _CROSS_ENTROPY.call(*arguments)
        self.saved: tuple[Any, ...] = (*arguments, self.kept)


def _chunks(layer: tuple[Any, ...], target: Tensor, rows: int, weight: Any, *options: Any) -> Iterator[_Chunk]:
    options = (None if weight is None else widened(weight), *options)
    for start in range(0, max(1, len(target)), rows):
        chunk = _Chunk(slice(start, start + rows), layer, target, options)
        yield chunk
        del chunk.saved  # the caller still holds the chunk while the next one's logits are made


class _Gradients:
    """Those of the input, weight and bias that are wanted; the others stay empty. Sums are in the compute type."""

    def __init__(self, layer: tuple[Any, ...], needs: tuple[bool, ...]) -> None:
        self.weight, self.needs = layer[1], needs
        kinds = layer[0].dtype, *[dtypes.compute_type(layer[0].dtype)] * 2
        self.found = [
            layer[0].new_zeros(each.shape if is_wanted else 0, dtype=kind)
            for each, is_wanted, kind in zip(layer, needs, kinds, strict=True)
        ]

    def add(self, chunk: _Chunk, grad: Tensor) -> None:
        of_input, of_weight, of_bias = self.found
        of_logits = logit_gradient(grad, *chunk.saved)
        if self.needs[2]:
            of_bias.add_(of_logits.sum(0))
        of_logits = of_logits.to(self.weight.dtype)
        if self.needs[0]:
            of_input[chunk.rows] = of_logits @ self.weight
        if self.needs[1]:
            of_weight.add_(of_logits.mT @ chunk.input)


def losses(
    input: Tensor,
    linear_weight: Tensor,
    linear_bias: Tensor | None,
    target: Tensor,
    weight: Tensor | None,
    reduction: int,
    ignore_index: int,
    smoothing: float | None,
    rows: int,
    output_mask: tuple[bool, ...],
) -> tuple[Tensor, ...]:
    if reduction not in (NONE, SUM) or (reduction == NONE and any(output_mask)):
        raise ValueError("the losses are kept or summed, and only a sum makes gradients")
    layer, parts, totals = (input, linear_weight, linear_bias), [], []
    sums = _Gradients(layer, output_mask)
    for chunk in _chunks(layer, target, rows, weight, reduction, ignore_index, smoothing):
        parts.append(chunk.loss)
        totals.append(chunk.kept[-1])
        if any(output_mask):
            sums.add(chunk, chunk.loss.new_ones(()))
    return aten.cat(parts) if reduction == NONE else aten.stack(parts).sum(), aten.stack(totals).sum(), *sums.found


def gradients(
    grad: Tensor,
    input: Tensor,
    linear_weight: Tensor,
    linear_bias: Tensor | None,
    target: Tensor,
    weight: Tensor | None,
    reduction: int,
    ignore_index: int,
    smoothing: float | None,
    rows: int,
    output_mask: tuple[bool, ...],
    of_input: Tensor,
    of_weight: Tensor,
    of_bias: Tensor,
    needs: tuple[bool, ...],
) -> tuple[Tensor | None, ...]:
    if not thread.grad_enabled and all(made >= is_wanted for made, is_wanted in zip(output_mask, needs, strict=True)):
        made = of_input, of_weight, of_bias
        return tuple([each * grad if is_wanted else None for each, is_wanted in zip(made, needs, strict=True)])
    layer = input, linear_weight, linear_bias
    sums = _Gradients(layer, needs)
    for chunk in _chunks(layer, target, rows, weight, reduction, ignore_index, smoothing):
        sums.add(chunk, grad[chunk.rows] if reduction == NONE else grad)
    return tuple([each if is_wanted else None for each, is_wanted in zip(sums.found, needs, strict=True)])


def tangent(
    input: Tensor,
    linear_weight: Tensor,
    linear_bias: Tensor | None,
    target: Tensor,
    weight: Tensor | None,
    reduction: int,
    ignore_index: int,
    smoothing: float | None,
    rows: int,
    input_tangent: Tensor,
    linear_weight_tangent: Tensor,
    linear_bias_tangent: Tensor | None,
) -> Tensor:
    layer, parts = (input, linear_weight, linear_bias), []
    for chunk in _chunks(layer, target, rows, weight, reduction, ignore_index, smoothing):
        change = aten.linear(chunk.input, linear_weight_tangent, linear_bias_tangent)
        change = change + aten.linear(input_tangent[chunk.rows], linear_weight)
        parts.append((logit_slopes(*chunk.saved) * change).sum(1))
    return aten.cat(parts) if reduction == NONE else aten.cat(parts).sum()
