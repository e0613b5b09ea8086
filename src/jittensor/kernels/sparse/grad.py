from __future__ import annotations

from jittensor.autograd.rules import LINEAR, derivative
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, private


def _sum_runs(grad: Tensor, order: Tensor, starts: Tensor) -> Tensor:
    runs = private.expand_indices(starts, len(order), order.dtype)
    return grad.index_select(0, aten.empty_like(runs).scatter_(0, order.long(), runs))


derivative("jittensor::sum_runs", values=_sum_runs, order=None, starts=None, forward=LINEAR)
