"""Batching rules for products of matrices. An unbatched operand is shared, so many small products become one."""

from __future__ import annotations

from typing import Any

from jittensor.autograd.batching.rules import Batch, may_be_cast, rule
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten


@rule("mm bmm mv dot matmul")
def _matmul(b: Batch, left: Tensor, right: Tensor) -> Tensor:
    if not b.has(right) and right.ndim <= 2:
        return aten.matmul(b.of(left), right)
    if not b.has(left) and left.ndim <= 2 and right.ndim == 1:
        return aten.matmul(b.of(right), left.t())
    ndim = max(left.ndim, right.ndim, 2)
    rows = b.aligned(left, ndim) if b.has(left) or left.ndim > 1 else left.unsqueeze(0)
    columns = b.aligned(right, ndim)
    if right.ndim == 1:
        columns = columns.mT if b.has(right) else right.unsqueeze(1)
    # Outer products, such as a sample's gradient of a weight, have nothing to sum.
    return rows * columns if left.shape[-1] == 1 and not may_be_cast() else aten.matmul(rows, columns)


@rule("vdot", per_sample=True)
def _vdot(b: Batch, self: Tensor, other: Tensor) -> Tensor:
    return self.conj().dot(other)


def _scaled_sum(self: Tensor, product: Tensor, beta: complex, alpha: complex) -> Tensor:
    product = product if alpha == 1 else product * alpha
    return product if beta == 0 else aten.add(product, self.to(product.dtype), alpha=beta)


@rule("addmm baddbmm addmv", per_sample=True)
def _add_product(b: Batch, self: Tensor, left: Tensor, right: Tensor, beta: complex, alpha: complex) -> Any:
    if not (self.is_floating_point() or self.is_complex()):
        beta, alpha = int(beta.real), int(alpha.real)
    return _scaled_sum(self, aten.matmul(left, right), beta, alpha)


@rule("addr", per_sample=True)
def _add_outer(b: Batch, self: Tensor, vec1: Tensor, vec2: Tensor, beta: complex, alpha: complex) -> Any:
    if len({self.dtype, vec1.dtype, vec2.dtype}) > 1 or not self.is_floating_point():
        return NotImplemented
    return _scaled_sum(self, vec1.unsqueeze(1) * vec2, beta, alpha)


@rule("linear")
def _linear(b: Batch, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    if not b.has(weight, bias) and (bias is None or bias.ndim <= 1):
        return aten.linear(b.of(input), weight, bias)
    result = b.level.resumed(lambda: aten.matmul(input, weight.t()))
    return b.of(result if bias is None else b.level.resumed(_scaled_sum, bias, result, 1, 1))


@rule("jittensor::sum_outer_products", per_sample=True)
def _sum_outer_products(b: Batch, self: Tensor, other: Tensor) -> Tensor:
    rows = self.shape[:-1].numel()
    return self.reshape(rows, self.shape[-1]).t().mm(other.reshape(rows, other.shape[-1]))
