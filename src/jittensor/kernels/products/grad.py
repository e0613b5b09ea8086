from __future__ import annotations

from jittensor.autograd.rules import BILINEAR, derivative
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, private
from jittensor.kernels.adjoints import scaled


def _addr_tangent(
    self_tangent: Tensor,
    vec1: Tensor,
    vec2: Tensor,
    vec1_tangent: Tensor,
    vec2_tangent: Tensor,
    beta: complex,
    alpha: complex,
) -> Tensor:
    return self_tangent.addr(vec1_tangent, vec2, beta=beta, alpha=alpha).addr(vec1, vec2_tangent, alpha=alpha)


derivative(
    "addr",
    self=lambda grad, beta: scaled(grad, beta),
    vec1=lambda grad, vec2, alpha: scaled(grad.mv(vec2.conj().to(grad.dtype)), alpha),
    vec2=lambda grad, vec1, alpha: scaled(grad.t().mv(vec1.conj().to(grad.dtype)), alpha),
    forward=_addr_tangent,
)
derivative(
    "linalg_cross",
    self=lambda grad, other, dim: aten.linalg_cross(other.conj(), grad, dim=dim),
    other=lambda grad, self, dim: aten.linalg_cross(grad, self.conj(), dim=dim),
    forward=BILINEAR,
)
derivative(
    "jittensor::bilinear",
    first=lambda grad, second, weight: private.bilinear(grad, second.conj(), weight.conj().permute(1, 0, 2)),
    second=lambda grad, first, weight: private.bilinear(grad, first.conj(), weight.conj().permute(2, 0, 1)),
    weight=lambda grad, first, second: private.sum_triple_products(grad, first.conj(), second.conj()),
    forward=BILINEAR,
)
derivative(
    "jittensor::sum_triple_products",
    first=lambda grad, second, third: private.bilinear(second.conj(), third.conj(), grad),
    second=lambda grad, first, third: private.bilinear(first.conj(), third.conj(), grad.permute(1, 0, 2)),
    third=lambda grad, first, second: private.bilinear(first.conj(), second.conj(), grad.permute(2, 0, 1)),
    forward=BILINEAR,
)
