"""Transforms of whole vectors and matrices."""

from __future__ import annotations

import math

import jittensor as jt
from jittensor.core.shapes import Size
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.distributions import constraints
from jittensor.distributions._base import Shape
from jittensor.distributions._maths import diagonal, unit_rows
from jittensor.distributions.transforms._base import Comparable, split_shape
from jittensor.distributions.transforms._elementwise import inside_unit_interval
from jittensor.distributions.utils import _triangle_side, tril_matrix_to_vec, vec_to_tril_matrix


def _sums_to_the_end(values: Tensor) -> Tensor:
    return values.flip(-1).cumsum(-1).flip(-1)


class SoftmaxTransform(Comparable):
    """The softmax of vectors. It is not bijective."""

    domain, codomain = constraints.real_vector, constraints.simplex

    def _call(self, x: Tensor) -> Tensor:
        return x.softmax(-1)

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()

    def forward_shape(self, shape: Shape) -> Shape:
        split_shape(self, shape, 1)
        return shape

    inverse_shape = forward_shape


class StickBreakingTransform(Comparable):
    """From n numbers to n + 1 shares: each number says how much to take of what is left. Zeros give equal shares."""

    domain, codomain = constraints.real_vector, constraints.simplex
    bijective = True

    @staticmethod
    def _log_shares_after(x: Tensor) -> Tensor:
        return jt.arange(x.shape[-1], 0, -1, dtype=x.dtype, device=x.device).log()

    def _call(self, x: Tensor) -> Tensor:
        taken = inside_unit_interval((x - self._log_shares_after(x)).sigmoid())
        return jt.constant_pad_nd(taken, (0, 1), 1.0) * jt.constant_pad_nd((1 - taken).cumprod(-1), (1, 0), 1.0)

    def _inverse(self, y: Tensor) -> Tensor:
        taken, left = y[..., :-1], _sums_to_the_end(y[..., 1:]).clamp(min=jt.finfo(y.dtype).tiny)
        return taken.log() - left.log() + self._log_shares_after(taken)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return (aten.log_sigmoid(self._log_shares_after(x) - x) + y[..., :-1].log()).sum(-1)

    def forward_shape(self, shape: Shape) -> Shape:
        batch, (size,) = split_shape(self, shape, 1)
        return Size((*batch, size + 1))

    def inverse_shape(self, shape: Shape) -> Shape:
        batch, (size,) = split_shape(self, shape, 1)
        return Size((*batch, size - 1))


class LowerCholeskyTransform(Comparable):
    """The lower triangle of a matrix, with the exponential of its diagonal."""

    domain, codomain = constraints.independent(constraints.real, 2), constraints.lower_cholesky

    def _call(self, x: Tensor) -> Tensor:
        return x.tril(-1) + diagonal(x).exp().diag_embed()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.tril(-1) + diagonal(y).log().diag_embed()


class PositiveDefiniteTransform(Comparable):
    """The matrix whose Cholesky factor `LowerCholeskyTransform` gives."""

    domain, codomain = constraints.independent(constraints.real, 2), constraints.positive_definite

    def _call(self, x: Tensor) -> Tensor:
        lower = LowerCholeskyTransform()(x)
        return lower @ lower.mT

    def _inverse(self, y: Tensor) -> Tensor:
        return LowerCholeskyTransform().inv(jt.linalg.cholesky(y))


class CorrCholeskyTransform(Comparable):
    """From n (n - 1) / 2 numbers, whose `tanh` are partial correlations, to a correlation matrix's Cholesky factor."""

    domain, codomain = constraints.real_vector, constraints.corr_cholesky
    bijective = True

    def _call(self, x: Tensor) -> Tensor:
        limit = 1 - jt.finfo(x.dtype).eps
        return unit_rows(vec_to_tril_matrix(x.tanh().clamp(-limit, limit), -1))

    @staticmethod
    def _squares_left(y: Tensor) -> Tensor:
        """How much of its row's squared length is left for each element below the diagonal."""
        return tril_matrix_to_vec(1 - jt.constant_pad_nd(y[..., :-1].square().cumsum(-1), (1, 0)), -1)

    def _inverse(self, y: Tensor) -> Tensor:
        return (tril_matrix_to_vec(y, -1) * self._squares_left(y).rsqrt()).atanh()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor, intermediates: None = None) -> Tensor:
        of_tanh = 2 * (aten.log_sigmoid(2 * x) - x + math.log(2))
        return (of_tanh + 0.5 * self._squares_left(y).log()).sum(-1)

    def forward_shape(self, shape: Shape) -> Shape:
        batch, (count,) = split_shape(self, shape, 1)
        size = _triangle_side(count, -1)
        return Size((*batch, size, size))

    def inverse_shape(self, shape: Shape) -> Shape:
        batch, (rows, columns) = split_shape(self, shape, 2)
        if rows != columns:
            raise ValueError(f"CorrCholeskyTransform: expected square matrices, but got the shape {tuple(shape)}")
        return Size((*batch, rows * (rows - 1) // 2))


class ReshapeTransform(Comparable):
    """Gives events of `in_shape` the shape `out_shape`."""

    bijective = True
    _fields = ("in_shape", "out_shape")

    def __init__(self, in_shape: Shape, out_shape: Shape, cache_size: int = 0) -> None:
        self.in_shape, self.out_shape = Size(in_shape), Size(out_shape)
        if self.in_shape.numel() != self.out_shape.numel():
            raise ValueError(f"ReshapeTransform: {in_shape} and {out_shape} have different numbers of elements")
        super().__init__(cache_size)

    domain = constraints.dependent_property(lambda self: constraints.independent(constraints.real, len(self.in_shape)))
    codomain = constraints.dependent_property(
        lambda self: constraints.independent(constraints.real, len(self.out_shape))
    )

    def _replaced(self, shape: Shape, old: Shape, new: Shape) -> Shape:
        batch, event = split_shape(self, shape, len(old))
        if event != old:
            raise ValueError(f"ReshapeTransform: Shape mismatch: expected events of {tuple(old)}, but got {event}")
        return Size((*batch, *new))

    def _call(self, x: Tensor) -> Tensor:
        return x.reshape(self.forward_shape(x.shape))

    def _inverse(self, y: Tensor) -> Tensor:
        return y.reshape(self.inverse_shape(y.shape))

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return x.new_zeros(self._replaced(x.shape, self.in_shape, ()))

    def forward_shape(self, shape: Shape) -> Shape:
        return self._replaced(shape, self.in_shape, self.out_shape)

    def inverse_shape(self, shape: Shape) -> Shape:
        return self._replaced(shape, self.out_shape, self.in_shape)
