"""Formulas and noise that several distributions use."""

from __future__ import annotations

import math
from collections.abc import Sequence

import jittensor as jt
from jittensor.core.tensor import Tensor

LOG_TWO_PI = math.log(2 * math.pi)


def uniform(shape: Sequence[int], like: Tensor) -> Tensor:
    return jt.rand(shape, dtype=like.dtype, device=like.device)


def open_uniform(shape: Sequence[int], like: Tensor) -> Tensor:
    """Never 0 or 1, so that its logarithms are finite."""
    return uniform(shape, like).clamp_(min=jt.finfo(like.dtype).eps / 4)


def gaussian(shape: Sequence[int], like: Tensor) -> Tensor:
    return jt.randn(shape, dtype=like.dtype, device=like.device)


def standard_gamma(shape: Sequence[int], concentration: Tensor) -> Tensor:
    return jt._standard_gamma(concentration.expand(shape))


def above_zero(sample: Tensor) -> Tensor:
    """Lifts a new sample that underflowed, and leaves its gradient alone."""
    sample.detach().clamp_(min=jt.finfo(sample.dtype).tiny)
    return sample


def as_parameter(value: Tensor | float, like: Tensor) -> Tensor:
    return jt.as_tensor(value, dtype=like.dtype, device=like.device)


def log_beta(a: Tensor, b: Tensor) -> Tensor:
    return a.lgamma() + b.lgamma() - (a + b).lgamma()


def log_factorial(count: Tensor) -> Tensor:
    return (count + 1).lgamma()


def weighted(weight: Tensor, logarithm: Tensor) -> Tensor:
    """Their product, where no weight on an infinite or undefined logarithm gives 0, and no NaN in the gradient."""
    return weight * jt.where((weight == 0) & ~logarithm.isfinite(), 0.0, logarithm)


def diagonal(matrices: Tensor) -> Tensor:
    return matrices.diagonal(0, -2, -1)


def identity(size: int, like: Tensor) -> Tensor:
    return jt.eye(size, dtype=like.dtype, device=like.device)


def unit_rows(correlations: Tensor) -> Tensor:
    """The Cholesky factor of a correlation matrix, from its partial correlations below a diagonal of zeros."""
    left = (1 - correlations.square()).sqrt().cumprod(-1)
    before = jt.constant_pad_nd(left[..., :-1], (1, 0), 1.0)
    return (correlations + identity(correlations.shape[-1], correlations)) * before
