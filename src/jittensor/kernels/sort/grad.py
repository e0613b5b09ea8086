from __future__ import annotations

from jittensor.autograd.rules import derivative
from jittensor.core.tensor import Tensor
from jittensor.kernels.reduce.grad import at_position, shares_of, to_position


def _tie_shares(self: Tensor, result: Tensor) -> Tensor:
    return shares_of((self == result) | (self.isnan() & result.isnan()), self, None)


derivative(
    "sort.stable topk",
    self=lambda grad, self_spec, dim, indices: grad.new_zeros(self_spec.shape).scatter_(dim, indices, grad),
    forward=lambda self_tangent, dim, indices: self_tangent.gather(dim, indices),
)
derivative("median.dim nanmedian.dim kthvalue mode", self=to_position, forward=at_position)
derivative(
    "median nanmedian",
    self=lambda grad, self, result: grad * _tie_shares(self, result),
    forward=lambda self_tangent, self, result: (self_tangent * _tie_shares(self, result)).sum(),
)
derivative("jittensor::checked_fractions", q=lambda grad: grad, forward=lambda q_tangent: q_tangent)
