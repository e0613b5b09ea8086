"""Batch normalisation by the statistics of all ranks' batches together."""

from __future__ import annotations

import math
from typing import Any

from jittensor.autograd.function import Function, once_differentiable
from jittensor.core import dtypes
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.distributed._collectives import start_all_gather
from jittensor.distributed._constants import ReduceOp
from jittensor.distributed._groups import ProcessGroup, is_initialized, member_of
from jittensor.distributed._reductions import start_reduce

_NAME = "SyncBatchNorm"


def group_to_join(process_group: Any) -> ProcessGroup | None:
    """None if this process is alone."""
    return group if is_initialized() and (group := member_of(_NAME, process_group)).size() > 1 else None


class SyncBatchNorm(Function):
    """The ranks' batches may differ in size, and some may be empty."""

    @staticmethod
    def forward(ctx: Any, input: Tensor, weight: Any, bias: Any, *others: Any) -> Tensor:
        running_mean, running_var, momentum, eps, group = others
        channels, count = input.shape[1], input.shape[0] * math.prod(input.shape[2:])
        # In float64, which holds any count exactly.
        own = input.new_zeros(2 * channels + 1, dtype=dtypes.float64)
        own[-1] = count
        if count:
            own[:channels], own[channels:-1] = aten.batch_norm_stats(input, eps)
        rows = own.new_empty(group.size(), len(own))
        start_all_gather(_NAME, group, rows, own).wait()
        counts = rows[:, -1]
        if counts.sum().item() < 2:
            raise ValueError(f"{_NAME}: training needs more than 1 value per channel, on all ranks together")
        means, invstds = rows[:, :channels], rows[:, channels:-1]
        merged = aten.batch_norm_gather_stats_with_counts(
            input, means, invstds, running_mean, running_var, momentum, eps, counts
        )
        mean, invstd, counts = [each.to(dtypes.compute_type(input.dtype)) for each in (*merged, counts)]
        ctx.group = group
        ctx.save_for_backward(input, weight, mean, invstd, counts)
        return aten.batch_norm_elemt(input, weight, bias, mean, invstd, eps)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> Any:
        input, weight, mean, invstd, counts = ctx.saved_tensors
        wanted = ctx.needs_input_grad[:3]
        total, moment, *affine = aten.batch_norm_backward_reduce(gradient, input, mean, invstd, weight, *wanted)
        of_input = None
        if wanted[0]:
            sums = aten.stack([total, moment])
            start_reduce(f"{_NAME}.backward", ctx.group, sums, ReduceOp.SUM).wait()
            of_input = aten.batch_norm_backward_elemt(gradient, input, mean, invstd, weight, *sums.unbind(), counts)
        return of_input, *affine, None, None, None, None, None
