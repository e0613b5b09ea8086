"""Gaussian vectors, and distributions of their covariance and correlation matrices."""

# ruff: noqa: RUF012

from __future__ import annotations

import math
import warnings

import jittensor as jt
from jittensor.core.tensor import Tensor
from jittensor.distributions import constraints
from jittensor.distributions._base import SCALAR, Distribution, ExponentialFamily, Shape, Value, checked
from jittensor.distributions._gammas import Beta
from jittensor.distributions._maths import (
    LOG_TWO_PI,
    above_zero,
    as_parameter,
    diagonal,
    gaussian,
    identity,
    standard_gamma,
    unit_rows,
)
from jittensor.distributions.utils import broadcast_all, lazy_property

_FORMS = {
    "covariance_matrix": constraints.positive_definite,
    "precision_matrix": constraints.positive_definite,
    "scale_tril": constraints.lower_cholesky,
}


def _solved(lower: Tensor, columns: Tensor) -> Tensor:
    return jt.linalg.solve_triangular(lower, columns, upper=False)


def _inverted(lower: Tensor) -> Tensor:
    return _solved(lower, identity(lower.shape[-1], lower))


def _applied(matrices: Tensor, vectors: Tensor) -> Tensor:
    return jt.einsum("...ij,...j->...i", matrices, vectors)


class Covariant(Distribution):
    """Takes a covariance in one of three forms, and works with its Cholesky factor, which is never broadcast."""

    _shared_attributes = ("_unbroadcasted_scale_tril",)

    def _one_form(self, *forms: Tensor | None) -> tuple[str, Tensor]:
        given = [(name, form) for name, form in zip(_FORMS, forms, strict=True) if form is not None]
        if len(given) != 1:
            raise ValueError(f"{type(self).__name__}: Exactly one of {' or '.join(_FORMS)} may be specified.")
        name, matrix = given[0]
        if matrix.ndim < 2:
            raise ValueError(f"{type(self).__name__}: {name} must be at least two-dimensional")
        return name, matrix

    def _set_form(self, name: str, matrix: Tensor, batch: Shape, event: Shape, validate_args: bool | None) -> None:
        setattr(self, name, matrix.expand(*batch, -1, -1))
        Distribution.__init__(self, batch, event, validate_args)
        if name == "covariance_matrix":
            matrix = jt.linalg.cholesky(matrix)
        elif name == "precision_matrix":
            # Factored from its last row upwards, a precision is U Uᵀ with U upper, so the covariance is U⁻ᵀ U⁻¹.
            matrix = _inverted(jt.linalg.cholesky(matrix.flip(-2, -1)).flip(-2, -1).mT)
        self._unbroadcasted_scale_tril = matrix

    @lazy_property
    def scale_tril(self) -> Tensor:
        return self._unbroadcasted_scale_tril.expand(*self._batch_shape, -1, -1)

    @lazy_property
    def covariance_matrix(self) -> Tensor:
        lower = self._unbroadcasted_scale_tril
        return (lower @ lower.mT).expand(*self._batch_shape, -1, -1)

    @lazy_property
    def precision_matrix(self) -> Tensor:
        return jt.cholesky_inverse(self._unbroadcasted_scale_tril).expand(*self._batch_shape, -1, -1)

    def _half_log_det(self) -> Tensor:
        return diagonal(self._unbroadcasted_scale_tril).log().sum(-1)


class GaussianVectors(Distribution):
    """A subclass describes its covariance Σ by the methods that raise here. Densities and divergences follow."""

    support = constraints.real_vector
    has_rsample = True
    loc: Tensor

    mean = mode = property(lambda self: self.loc)

    def _half_log_det(self) -> Tensor:
        raise NotImplementedError

    def _root(self) -> Tensor:
        """A factor F, not broadcast, for which Σ - F Fᵀ is diagonal."""
        raise NotImplementedError

    def _squared_lengths(self, columns: Tensor) -> Tensor:
        """cᵀ Σ⁻¹ c for each column c."""
        raise NotImplementedError

    def _precision_diagonal(self) -> Tensor:
        raise NotImplementedError

    def _covariance_batch(self) -> int:
        """The number of batch dimensions that Σ had before it was broadcast."""
        return self._root().ndim - 2

    def _trace_against(self, other: GaussianVectors) -> Tensor:
        """The trace of the other's precision times Σ."""
        return other._squared_lengths(self._root()).sum(-1)

    def _squared_distance(self, value: Tensor) -> Tensor:
        # Vectors that share a covariance become the columns of one matrix, so that it is not copied for each.
        offsets = value - self.loc
        shared = offsets.ndim - 1 - self._covariance_batch()
        columns = offsets.reshape(math.prod(offsets.shape[:shared]), *offsets.shape[shared:]).movedim(0, -1)
        return self._squared_lengths(columns).movedim(-1, 0).reshape(offsets.shape[:-1])

    @checked
    def log_prob(self, value: Tensor) -> Tensor:
        return -0.5 * (self._squared_distance(value) + self._event_shape[0] * LOG_TWO_PI) - self._half_log_det()

    def entropy(self) -> Tensor:
        return (self._half_log_det() + 0.5 * self._event_shape[0] * (1 + LOG_TWO_PI)).expand(self._batch_shape)


class MultivariateNormal(Covariant, GaussianVectors):
    """Gaussian vectors with the mean `loc`, and a covariance, its inverse or its lower Cholesky factor."""

    arg_constraints = {"loc": constraints.real_vector, **_FORMS}

    def __init__(
        self,
        loc: Tensor,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        if loc.ndim < 1:
            raise ValueError("MultivariateNormal: loc must be at least one-dimensional.")
        name, matrix = self._one_form(covariance_matrix, precision_matrix, scale_tril)
        if matrix.shape[-2:] != (loc.shape[-1],) * 2:
            raise ValueError(f"MultivariateNormal: {name} {tuple(matrix.shape)} does not fit loc {tuple(loc.shape)}")
        batch = jt.broadcast_shapes(loc.shape[:-1], matrix.shape[:-2])
        self.loc = loc.expand(*batch, -1)
        self._set_form(name, matrix, batch, loc.shape[-1:], validate_args)

    variance = property(lambda self: self._root().square().sum(-1).expand(self._extended_shape()))

    def _root(self) -> Tensor:
        return self._unbroadcasted_scale_tril

    def _squared_lengths(self, columns: Tensor) -> Tensor:
        return _solved(self._root(), columns).square().sum(-2)

    def _precision_diagonal(self) -> Tensor:
        return _inverted(self._root()).square().sum(-2)

    def rsample(self, sample_shape: Shape = SCALAR) -> Tensor:
        return self.loc + _applied(self._root(), gaussian(self._extended_shape(sample_shape), self.loc))


class LowRankMultivariateNormal(GaussianVectors):
    """Gaussian vectors with the covariance `cov_factor @ cov_factor.mT + diag(cov_diag)`, which is never formed."""

    arg_constraints = {
        "loc": constraints.real_vector,
        "cov_factor": constraints.independent(constraints.real, 2),
        "cov_diag": constraints.independent(constraints.positive, 1),
    }
    _shared_attributes = ("_unbroadcasted_cov_factor", "_unbroadcasted_cov_diag", "_capacitance_tril")

    def __init__(self, loc: Tensor, cov_factor: Tensor, cov_diag: Tensor, validate_args: bool | None = None) -> None:
        shapes = f"loc {tuple(loc.shape)}, cov_factor {tuple(cov_factor.shape)} and cov_diag {tuple(cov_diag.shape)}"
        if loc.ndim < 1 or not loc.shape[-1:] == cov_factor.shape[-2:-1] == cov_diag.shape[-1:]:
            raise ValueError(f"LowRankMultivariateNormal: expected (..., n), (..., n, rank) and (..., n), got {shapes}")
        try:
            batch = jt.broadcast_shapes(loc.shape[:-1], cov_factor.shape[:-2], cov_diag.shape[:-1])
        except RuntimeError as error:
            raise ValueError(f"LowRankMultivariateNormal: Incompatible batch shapes: {shapes}") from error
        self.loc, self.cov_diag = loc.expand(*batch, -1), cov_diag.expand(*batch, -1)
        self.cov_factor = cov_factor.expand(*batch, -1, -1)
        super().__init__(batch, loc.shape[-1:], validate_args)
        self._unbroadcasted_cov_factor, self._unbroadcasted_cov_diag = cov_factor, cov_diag
        capacitance = identity(cov_factor.shape[-1], loc) + cov_factor.mT @ (cov_factor / cov_diag.unsqueeze(-1))
        self._capacitance_tril = jt.linalg.cholesky(capacitance)

    @property
    def variance(self) -> Tensor:
        return (self._root().square().sum(-1) + self._unbroadcasted_cov_diag).expand(self._extended_shape())

    @lazy_property
    def scale_tril(self) -> Tensor:
        # Scaled so, the matrix has no eigenvalue below 1, and its factorisation cannot fail.
        spread = self._unbroadcasted_cov_diag.sqrt().unsqueeze(-1)
        scaled = self._root() / spread
        lower = jt.linalg.cholesky(scaled @ scaled.mT + identity(self._event_shape[0], scaled))
        return (spread * lower).expand(*self._batch_shape, -1, -1)

    @lazy_property
    def covariance_matrix(self) -> Tensor:
        matrix = self._root() @ self._root().mT + self._unbroadcasted_cov_diag.diag_embed()
        return matrix.expand(*self._batch_shape, -1, -1)

    @lazy_property
    def precision_matrix(self) -> Tensor:
        correction = self._correction()
        matrix = self._unbroadcasted_cov_diag.reciprocal().diag_embed() - correction.mT @ correction
        return matrix.expand(*self._batch_shape, -1, -1)

    def _correction(self) -> Tensor:
        """The C for which the precision is `diag(1 / cov_diag) - Cᵀ C`, by Woodbury's identity."""
        return _solved(self._capacitance_tril, self._root().mT / self._unbroadcasted_cov_diag.unsqueeze(-2))

    def _root(self) -> Tensor:
        return self._unbroadcasted_cov_factor

    def _covariance_batch(self) -> int:
        return self._capacitance_tril.ndim - 2

    def _half_log_det(self) -> Tensor:
        return diagonal(self._capacitance_tril).log().sum(-1) + 0.5 * self._unbroadcasted_cov_diag.log().sum(-1)

    def _squared_lengths(self, columns: Tensor) -> Tensor:
        plain = (columns.square() / self._unbroadcasted_cov_diag.unsqueeze(-1)).sum(-2)
        return plain - (self._correction() @ columns).square().sum(-2)

    def _precision_diagonal(self) -> Tensor:
        return self._unbroadcasted_cov_diag.reciprocal() - self._correction().square().sum(-2)

    def _trace_against(self, other: GaussianVectors) -> Tensor:
        return super()._trace_against(other) + (other._precision_diagonal() * self._unbroadcasted_cov_diag).sum(-1)

    def rsample(self, sample_shape: Shape = SCALAR) -> Tensor:
        shape = self._extended_shape(sample_shape)
        common = _applied(self._root(), gaussian((*shape[:-1], self._root().shape[-1]), self.loc))
        return self.loc + common + self._unbroadcasted_cov_diag.sqrt() * gaussian(shape, self.loc)


class Wishart(Covariant, ExponentialFamily):
    """The sum of the outer products of `df` centred Gaussian vectors."""

    support = constraints.positive_definite
    has_rsample = True
    _mean_carrier_measure = 0
    _batched_attributes = ("df", *_FORMS)

    def __init__(
        self,
        df: Value,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        name, matrix = self._one_form(covariance_matrix, precision_matrix, scale_tril)
        degrees, size = as_parameter(df, matrix), matrix.shape[-1]
        if (degrees <= size - 1).any():
            raise ValueError(f"Wishart: df must be greater than {size - 1}, but is {df}")
        if (degrees < size).any():
            warnings.warn(f"Wishart: with df below {size}, singular samples are likely", stacklevel=2)
        batch = jt.broadcast_shapes(degrees.shape, matrix.shape[:-2])
        self.df = degrees.expand(batch)
        self._set_form(name, matrix, batch, matrix.shape[-2:], validate_args)

    @property
    def arg_constraints(self) -> dict[str, constraints.Constraint]:
        return {**_FORMS, "df": constraints.greater_than(self._size - 1)}

    _size = property(lambda self: self._event_shape[-1])
    mean = property(lambda self: self.df[..., None, None] * self.covariance_matrix)
    _natural_params = property(lambda self: (-0.5 * self.precision_matrix, 0.5 * (self.df - self._size - 1)))

    @property
    def mode(self) -> Tensor:
        excess = self.df - self._size - 1
        return excess.masked_fill(excess <= 0, math.nan)[..., None, None] * self.covariance_matrix

    @property
    def variance(self) -> Tensor:
        own = diagonal(self.covariance_matrix)
        return self.df[..., None, None] * (self.covariance_matrix.square() + own.unsqueeze(-1) * own.unsqueeze(-2))

    def _log_normalizer(self, slope: Tensor, power: Tensor) -> Tensor:
        half = power + 0.5 * (self._size + 1)
        return half.mvlgamma(self._size) - half * jt.linalg.slogdet(-slope)[1]

    def _log_total(self) -> Tensor:
        return self.df * (self._half_log_det() + 0.5 * self._size * math.log(2)) + (0.5 * self.df).mvlgamma(self._size)

    def _half_degrees(self) -> Tensor:
        return 0.5 * (self.df.unsqueeze(-1) - jt.arange(self._size, device=self.df.device))

    def _draw(self, shape: Shape) -> Tensor:
        """By Bartlett's decomposition."""
        lengths = above_zero(2 * standard_gamma(shape[:-1], self._half_degrees())).sqrt()
        root = self._unbroadcasted_scale_tril @ (gaussian(shape, lengths).tril(-1) + lengths.diag_embed())
        return root @ root.mT

    def rsample(self, sample_shape: Shape = SCALAR, max_try_correction: int | None = None) -> Tensor:
        """A sample that rounds to a singular matrix is drawn again, by default at most 10 times."""
        shape = self._extended_shape(sample_shape)
        sample = self._draw(shape)
        for _ in range(10 if max_try_correction is None else max_try_correction):
            is_regular = jt.linalg.cholesky_ex(sample.detach())[1] == 0
            if is_regular.all():
                break
            sample = jt.where(is_regular[..., None, None], sample, self._draw(shape))
        return sample

    @checked
    def log_prob(self, value: Tensor) -> Tensor:
        trace = (self.precision_matrix * value).sum((-2, -1))
        return 0.5 * ((self.df - self._size - 1) * jt.linalg.slogdet(value)[1] - trace) - self._log_total()

    def entropy(self) -> Tensor:
        mean_log_det = self._half_degrees().digamma().sum(-1) + self._size * math.log(2) + 2 * self._half_log_det()
        return self._log_total() + 0.5 * (self.df * self._size - (self.df - self._size - 1) * mean_log_det)


class LKJCholesky(Distribution):
    """Cholesky factors of correlation matrices whose density is proportional to `det ** (concentration - 1)`."""

    arg_constraints = {"concentration": constraints.positive}
    support = constraints.corr_cholesky
    _shared_attributes = ("dim",)

    def __init__(self, dim: int, concentration: Value = 1.0, validate_args: bool | None = None) -> None:
        if dim < 2:
            raise ValueError(f"LKJCholesky: dim must be at least 2, but is {dim}")
        self.dim, (self.concentration,) = dim, broadcast_all(concentration)
        super().__init__(self.concentration.shape, (dim, dim), validate_args)

    def _column_concentrations(self) -> Tensor:
        """The partial correlations in each column but the last are independent, and symmetric beta numbers."""
        return self.concentration.unsqueeze(-1) + 0.5 * jt.arange(
            self.dim - 2, -1, -1, device=self.concentration.device
        )

    def sample(self, sample_shape: Shape = SCALAR) -> Tensor:
        columns = self._column_concentrations().detach().unsqueeze(-2).expand(*self._batch_shape, self.dim, -1)
        limit = 1 - jt.finfo(columns.dtype).eps
        correlations = (2 * Beta(columns, columns, validate_args=False).sample(sample_shape) - 1).clamp(-limit, limit)
        return unit_rows(jt.constant_pad_nd(correlations, (0, 1)).tril(-1))

    @checked
    def log_prob(self, value: Tensor) -> Tensor:
        columns, rows = self._column_concentrations(), self.dim - 1
        log_total = columns.lgamma().sum(-1) - rows * (self.concentration + 0.5 * rows).lgamma()
        weight = (2 * (columns - 1) * diagonal(value)[..., 1:].log()).sum(-1)
        return weight - log_total - 0.25 * self.dim * rows * math.log(math.pi)
