from __future__ import annotations

import warnings

from jittensor.core import dtypes
from jittensor.core.promotion import floating_type, promote_types
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten


def _check_weights(weights: Tensor | None, name: str, category: int, count: int) -> None:
    if weights is None:
        return
    if weights.ndim > 1 or weights.numel() != count:
        raise RuntimeError(f"{name} must have one dimension, and an element for each of the {count} observations")
    if weights.dtype.category != category:
        raise RuntimeError(f"{name} must be {'integers' if category == dtypes.INTEGER else 'floating point'}")
    if not weights.is_meta and not (weights >= 0).all():
        raise RuntimeError(f"{name} must not be negative")


def _warn_of_no_freedom() -> None:
    warnings.warn("cov: no degrees of freedom are left", UserWarning, stacklevel=5)


def _unweighted(x: Tensor, correction: int) -> Tensor:
    centred, freedom = x - x.mean(1, True), x.shape[1] - correction
    if freedom <= 0:
        _warn_of_no_freedom()
    return centred @ centred.mH / max(0, freedom)


def _freedom(weights: Tensor, total: Tensor, correction: int, aweights: Tensor | None) -> Tensor:
    if aweights is None:
        return total - correction
    # For one observation the quotient is its weight, but for a rounding error that would pass for a divisor.
    return total - correction * (aweights.sum() if weights.numel() == 1 else (weights * aweights).sum() / total)


def _weighted(x: Tensor, correction: int, fweights: Tensor | None, aweights: Tensor | None) -> Tensor:
    aweights = None if aweights is None else aweights.to(dtypes.compute_type(aweights.dtype))
    first, *other = [each for each in (fweights, aweights) if each is not None]
    weights = first * other[0] if other else first
    total = weights.sum()
    if not x.is_meta and total == 0:
        raise RuntimeError("the weights sum to zero")
    freedom = _freedom(weights, total, correction, aweights)
    if not x.is_meta and freedom <= 0:
        _warn_of_no_freedom()
    centred = x - (x * (weights.to(x.dtype.to_real()) / total)).sum(1, True)
    return (centred * weights) @ centred.mH / freedom.clamp_min(0)


def _covariance(
    self: Tensor, correction: int, fweights: Tensor | None, aweights: Tensor | None
) -> tuple[Tensor, dtypes.dtype]:
    """The matrix, in the type in which it is computed, and the type of the result."""
    if self.ndim > 2:
        raise RuntimeError(f"the input must have at most 2 dimensions, but has {self.ndim}")
    if self.dtype is dtypes.bool:
        raise RuntimeError("bool is not supported")
    variables = self if self.ndim == 2 else self.reshape(1, self.numel())
    _check_weights(fweights, "fweights", dtypes.INTEGER, variables.shape[1])
    _check_weights(aweights, "aweights", dtypes.FLOATING, variables.shape[1])
    of = floating_type(self.dtype if aweights is None else promote_types(self.dtype, aweights.dtype))
    x = variables.to(dtypes.compute_type(of))
    if fweights is None and aweights is None:
        return _unweighted(x, correction), of
    return _weighted(x, correction, fweights, aweights), of


def cov(self: Tensor, correction: int, fweights: Tensor | None, aweights: Tensor | None) -> Tensor:
    matrix, of = _covariance(self, correction, fweights, aweights)
    return matrix.squeeze().to(of)


def corrcoef(self: Tensor) -> Tensor:
    matrix, of = _covariance(self, 1, None, None)
    if len(matrix) == 1:
        return (matrix / matrix).squeeze().to(of)
    deviations = aten.real(matrix.diagonal()).sqrt()
    ratios = matrix / deviations.unsqueeze(1) / deviations
    # Rounding can take a ratio just past 1.
    if ratios.is_complex():
        return aten.complex(ratios.real.clamp(-1, 1), ratios.imag.clamp(-1, 1)).to(of)
    return ratios.clamp(-1, 1).to(of)
