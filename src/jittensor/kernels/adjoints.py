"""The conjugates that the gradients of several families' products need."""

from __future__ import annotations

from jittensor.core.tensor import Tensor


def conj(x: Tensor) -> Tensor:
    """`x.conj()`, without the cost of a call for a real tensor."""
    return x.conj() if x._spec.dtype.is_complex else x


def scaled(x: Tensor, factor: complex) -> Tensor:
    """The gradient `x`, taken back through a multiplication by a number."""
    return x if factor == 1 else x * (factor.conjugate() if x.is_complex() else factor)
