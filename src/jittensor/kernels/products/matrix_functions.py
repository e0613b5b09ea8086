"""Powers and exponentials of square matrices. Both are made of matrix products, and inherit their derivatives."""

from __future__ import annotations

from math import factorial

from jittensor.autograd.wrappers import across_batches
from jittensor.core import dtypes
from jittensor.core.devices import contiguous_format
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.dispatch.planning import keeps_dtype

# Up to this norm, the first term that the exponential's series omits is under the rounding error.
_LARGEST_NORM = 1.5
_DEGREES = {dtypes.float32: 12, dtypes.float64: 20}
# Enough for any matrix of finite elements, even if its norm overflows.
_MOST_HALVINGS = {dtypes.float32: 144, dtypes.float64: 1040}
# The series is a polynomial in this power of the matrix, whose coefficients are sums of the powers up to it.
_STRIDE = 4


def _require_square(self: Tensor) -> None:
    if self.ndim < 2 or self.shape[-1] != self.shape[-2]:
        raise RuntimeError("expected a square matrix, or a batch of them")


@keeps_dtype
def matrix_power(self: Tensor, n: int) -> Tensor:
    _require_square(self)
    if n in (0, 1):
        result = self.clone(memory_format=contiguous_format)
        if n == 0:
            result.zero_().diagonal(0, -2, -1).fill_(1)
        return result
    result = base = aten.linalg_inv(self) if n < 0 else self
    for bit in f"{abs(n):b}"[1:]:
        result = result @ result
        if bit == "1":
            result = result @ base
    return result


def _series(x: Tensor, degree: int) -> Tensor:
    """The Taylor polynomial, by Paterson and Stockmeyer's scheme."""
    square = x @ x
    powers = (x, square, square @ x, square @ square)
    total = x * (1 / factorial(degree - _STRIDE + 1))
    for start in range(degree - _STRIDE, -1, -_STRIDE):
        for exponent, power in enumerate(powers[1:], start + 2):
            total.add_(power, alpha=1 / factorial(exponent))
        if start:
            total = aten.baddbmm(x, powers[-1], total, beta=1 / factorial(start - _STRIDE + 1))
    return total.add_(aten.eye(x.shape[-1], dtype=x.dtype, device=x.device))


def matrix_exp(self: Tensor) -> Tensor:
    """exp(A) is exp(A / 2^s), squared s times. Each matrix of a batch has its own s."""
    _require_square(self)
    if self.dtype.category < dtypes.FLOATING:
        raise RuntimeError(f"expected a floating point or complex dtype, but got {self.dtype.name}")
    if self.shape[-1] == 1 or not self.numel():
        return self.exp()
    x = self.reshape(-1, *self.shape[-2:]).to(dtypes.compute_type(self.dtype))
    real = x.dtype.to_real()
    norms = aten.linalg_matrix_norm(x.detach(), 1, (-2, -1), True)
    halvings = (norms / _LARGEST_NORM).log2_().ceil_().clamp_(0, _MOST_HALVINGS[real]).nan_to_num_(0.0)
    result = _series(x * (-halvings).exp2_(), _DEGREES[real])
    least, most = (0, 0) if x.is_meta else [int(each.item()) for each in aten.aminmax(across_batches(halvings))]
    for done in range(most):
        result = result @ result if done < least else aten.where(halvings > done, result @ result, result)
    return result.view(self.shape).to(self.dtype)
