"""The cross entropy of a linear layer's results, which need not all be held at once."""

from __future__ import annotations

import math
import warnings
from typing import TYPE_CHECKING

from jittensor.core import dtypes
from jittensor.core.state import thread
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, private
from jittensor.nn.functional._reduction import MEAN, NONE, SUM, reduction_code

if TYPE_CHECKING:
    from jittensor.nn.modules.linear_cross_entropy_options import LinearCrossEntropyOptions

__all__ = ["linear_cross_entropy"]

_NAME = "linear_cross_entropy"
# Each chunk reads the whole weight, which takes longer than the arithmetic on fewer rows than this.
_EFFICIENT_ROWS = 256


def _problem(input: Tensor, linear_weight: Tensor, linear_bias: Tensor | None) -> str | None:
    if input.ndim not in (1, 2):
        return "the input must be (batch, features) or (features,)"
    if linear_weight.ndim < 2 or linear_weight.shape[-1] != input.shape[-1]:
        return "linear_weight must be (classes, ..., features), with the input's features"
    if input.ndim == 1 and linear_weight.ndim > 2:
        return "a linear_weight of more than 2 dimensions needs a batched input"
    if linear_bias is not None and linear_bias.shape != linear_weight.shape[:-1]:
        return f"linear_bias must have the shape {list(linear_weight.shape[:-1])}, not {list(linear_bias.shape)}"
    return None


def _chunk_rows(options: LinearCrossEntropyOptions, batch: int, classes: int, features: int) -> int:
    method, asked = options.chunking_method, options.batch_chunk_size
    if method is None or (method == "auto" and asked):
        return asked or max(1, batch)
    # The logits of this many rows are about as large as the input.
    balanced = -(-batch // max(1, -(-classes // max(1, features))))
    rows = max(1, (1 << max(0, balanced - 1).bit_length()) // int(method.partition(":")[2] or 1))
    if method == "auto":
        return max(rows // 2, min(features, _EFFICIENT_ROWS), 1)
    if asked not in (None, rows):
        raise ValueError(f"{_NAME}: batch_chunk_size is {asked}, but chunking_method {method!r} gives {rows}")
    return rows


def _in_chunks(
    layer: tuple[Tensor, Tensor, Tensor | None],
    target: Tensor,
    weight: Tensor | None,
    code: int,
    ignore_index: int,
    smoothing: float,
    options: LinearCrossEntropyOptions,
) -> Tensor:
    dtype, batch = layer[0].dtype, layer[0].shape[:-1]
    if target.shape != batch and (batch, target.shape) != ((), (1,)):
        raise ValueError(f"{_NAME}: the target must have the shape {list(batch)}, not {list(target.shape)}")
    if smoothing > 1:
        raise RuntimeError(f"{_NAME}: label_smoothing must be between 0 and 1, got {smoothing}")
    if options.acc_dtype not in (None, dtype, dtypes.compute_type(dtype)):
        raise RuntimeError(f"{_NAME}: acc_dtype must be the input's dtype, or float32 for a 16-bit input")
    is_widened = options.acc_policy == "accurate" and dtype.is_floating_point
    input, *parameters = [x.to(dtypes.compute_type(x.dtype)) if is_widened and x is not None else x for x in layer]
    wanted = [code != NONE and thread.grad_enabled and x is not None and x.requires_grad for x in layer]
    rows = _chunk_rows(options, target.numel(), *layer[1].shape)
    operands = aten.atleast_2d(input), *parameters, target.reshape(-1), weight
    settings = NONE if code == NONE else SUM, ignore_index, smoothing if smoothing > 0 else None, rows, wanted
    loss, total_weight, *_ = private.linear_cross_entropy(*operands, *settings)
    if code == MEAN:  # with every target ignored, the loss is NaN but its gradient is 0
        loss = aten.where(total_weight == 0, math.nan, loss) / aten.where(total_weight == 0, 1, total_weight)
    return loss.view(batch if code == NONE else ()).to(dtype)


def linear_cross_entropy(
    input: Tensor,
    linear_weight: Tensor,
    target: Tensor,
    *,
    linear_bias: Tensor | None = None,
    weight: Tensor | None = None,
    reduction: str = "mean",
    ignore_index: int | None = None,
    label_smoothing: float = 0.0,
    options: LinearCrossEntropyOptions | None = None,
) -> Tensor:
    """`cross_entropy(linear(input, linear_weight, linear_bias), target, ...)`.

    With `options`, only a chunk of rows has its logits at any time, forward and backward. That takes class indices
    and a `linear_weight` of two dimensions; otherwise it warns and makes all the logits.
    """
    code = reduction_code(_NAME, None, None, reduction)
    shape = (*input.shape[:-1], *linear_weight.shape[:-1])
    problem = _problem(input, linear_weight, linear_bias)
    if target.shape == shape and ignore_index is not None:
        problem = problem or "ignore_index is not supported for a target of probabilities"
    if problem:
        raise RuntimeError(
            f"{_NAME}: {problem} (input: {list(input.shape)}, linear_weight: {list(linear_weight.shape)})"
        )
    ignored = -100 if ignore_index is None else ignore_index
    if options is not None:
        if linear_weight.ndim == 2 and target.shape != shape:
            return _in_chunks(
                (input, linear_weight, linear_bias), target, weight, code, ignored, label_smoothing, options
            )
        warnings.warn(f"{_NAME}: chunks need class indices and a 2-d linear_weight; options is ignored", stacklevel=2)
    logits = aten.linear(input, linear_weight.flatten(0, -2), None if linear_bias is None else linear_bias.flatten())
    return aten.cross_entropy_loss(logits.view(shape), target, weight, code, ignored, label_smoothing)
