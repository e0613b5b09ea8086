"""The derivatives of eigenvalues, singular values, their vectors, and the pseudoinverse.

A complex vector is known only up to its phase, so a gradient exists only for a loss that does not depend on that.
"""

from __future__ import annotations

import math

from jittensor.autograd.rules import derivative
from jittensor.autograd.wrappers import across_batches
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.kernels.linalg.solvers import Gradients, Tensors, diagonals, identity

# How far from 0 the derivative along a phase may be, as in PyTorch.
_PHASE_TOLERANCE = 1e-2


def _with_infinite_diagonal(x: Tensor) -> Tensor:
    """Dividing by it leaves zeros there."""
    return x.masked_fill(identity(x, x.shape[-1]) != 0, math.inf)


def _gaps(values: Tensor) -> Tensor:
    """At (i, j), value j less value i."""
    return _with_infinite_diagonal(values.unsqueeze(-2) - values.unsqueeze(-1))


def _plus_diagonal(x: Tensor, values: Tensor | None) -> Tensor:
    return x if values is None else x + aten.diag_embed(values)


def _times_columns(x: Tensor, scales: Tensor) -> Tensor:
    return x * scales.unsqueeze(-2)


def _check_phases(*products: Tensor) -> None:
    """Each is the adjoint of some vectors times their gradient. The phases of all turn together."""
    if not products[0].is_complex() or products[0].is_meta:
        return
    turns = aten.stack([diagonals(each).imag for each in products])
    # Rounding grows with the gradient.
    sizes = aten.stack([each.abs().sum(-2) for each in products])
    if across_batches(turns.sum(0).abs() > _PHASE_TOLERANCE * (1 + _PHASE_TOLERANCE * sizes.sum(0))).any():
        raise RuntimeError(
            "the loss depends on the phase of a complex eigenvector or singular vector, which is not set"
        )


def _eigh(grads: Gradients, eigenvalues: Tensor, eigenvectors: Tensor) -> Tensor:
    (of_values, of_vectors), V = grads, eigenvectors
    if of_vectors is None:
        assert of_values is not None
        return _times_columns(V, of_values) @ V.mH
    _check_phases(inner := V.mH @ of_vectors)
    return V @ _plus_diagonal((inner - inner.mH) / (2 * _gaps(eigenvalues)), of_values) @ V.mH


def _eigh_tangent(self_tangent: Tensor, eigenvalues: Tensor, eigenvectors: Tensor) -> Tensors:
    inner = eigenvectors.mH @ self_tangent @ eigenvectors
    return aten.real(diagonals(inner)), eigenvectors @ ((inner + inner.mH) / (2 * _gaps(eigenvalues)))


derivative("linalg_eigh", self=_eigh, forward=_eigh_tangent)
derivative(
    "jittensor::hermitian_eigenvalues",
    self=lambda grad, self, UPLO: _eigh((grad, None), *aten.linalg_eigh(self, UPLO)),
    forward=lambda self, self_tangent, UPLO: _eigh_tangent(self_tangent, *aten.linalg_eigh(self, UPLO))[0],
)


def _eig(grads: Gradients, eigenvalues: Tensor, eigenvectors: Tensor) -> Tensor:
    (of_values, of_vectors), adjoint = grads, eigenvectors.mH
    if of_vectors is None:
        assert of_values is not None
        return aten.linalg_solve(adjoint, of_values.unsqueeze(-1) * adjoint)
    _check_phases(inner := adjoint @ of_vectors)
    # The vectors keep their norm, so what would stretch them does not count.
    inner = inner - _times_columns(adjoint @ eigenvectors, diagonals(inner).real)
    return aten.linalg_solve(adjoint, _plus_diagonal(inner / _gaps(eigenvalues.conj()), of_values) @ adjoint)


def _eig_tangent(self_tangent: Tensor, eigenvalues: Tensor, eigenvectors: Tensor) -> Tensors:
    V = eigenvectors
    inner = aten.linalg_solve(V, self_tangent.to(V.dtype) @ V)
    change = V @ (inner / _gaps(eigenvalues))
    return diagonals(inner), change - _times_columns(V, (V.conj() * change).real.sum(-2))


derivative("linalg_eig", self=_eig, forward=_eig_tangent)
derivative(
    "_linalg_eigvals",
    self=lambda grad, self: _eig((grad, None), *aten.linalg_eig(self)),
    forward=lambda self, self_tangent: _eig_tangent(self_tangent, *aten.linalg_eig(self))[0],
)


def _sums(S: Tensor, is_complex: bool) -> Tensor:
    """Of each two singular values. The diagonal serves only phases."""
    sums = S.unsqueeze(-2) + S.unsqueeze(-1)
    return sums if is_complex else _with_infinite_diagonal(sums)


def _svd(grads: Gradients, U: Tensor, S: Tensor, Vh: Tensor) -> Tensor:
    """The vectors that `full_matrices` adds are arbitrary, so their gradients are ignored."""
    (of_U, of_S, of_Vh), count = grads, S.shape[-1]
    U, Vh = U[..., :count], Vh[..., :count, :]
    if of_U is None and of_Vh is None:
        assert of_S is not None
        return _times_columns(U, of_S) @ Vh
    of_U, of_Vh = None if of_U is None else of_U[..., :count], None if of_Vh is None else of_Vh[..., :count, :]
    zeros = U.new_zeros(()).expand(*S.shape, count)
    left, right = zeros if of_U is None else U.mH @ of_U, zeros if of_Vh is None else Vh @ of_Vh.mH
    _check_phases(left, right)
    together, apart = left + right, left - right
    inner = ((together - together.mH) / _gaps(S) + (apart - apart.mH) / _sums(S, U.is_complex())) * 0.5
    inner = _plus_diagonal(inner, of_S)
    # The vectors on the longer side may also leave the space that they span.
    if U.shape[-2] > count and of_U is not None:
        return (U @ inner + (of_U - U @ left) / S.unsqueeze(-2)) @ Vh
    if Vh.shape[-1] > count and of_Vh is not None:
        return U @ (inner @ Vh + (of_Vh - right.mH @ Vh) / S.unsqueeze(-1))
    return U @ inner @ Vh


def _svd_tangent(A_tangent: Tensor, U: Tensor, S: Tensor, Vh: Tensor) -> Tensors:
    count = S.shape[-1]
    left, right = U[..., :count], Vh[..., :count, :].mH
    inner = left.mH @ A_tangent @ right
    together, apart = (inner + inner.mH) / (2 * _gaps(S)), (inner - inner.mH) / (2 * _sums(S, U.is_complex()))

    def turned(vectors: Tensor, rotation: Tensor, change: Tensor, others: Tensor, inner: Tensor, width: int) -> Tensor:
        tangent = vectors @ rotation
        if vectors.shape[-2] > count:
            tangent = tangent + (change @ others - vectors @ inner) / S.unsqueeze(-2)
        return aten.constant_pad_nd(tangent, (0, width - count))

    of_U = turned(left, together + apart, A_tangent, right, inner, U.shape[-1])
    of_V = turned(right, together - apart, A_tangent.mH, left, inner.mH, Vh.shape[-2])
    return of_U, aten.real(diagonals(inner)), of_V.mH


derivative("linalg_svd", A=_svd, forward=_svd_tangent)
derivative(
    "jittensor::singular_values",
    A=lambda grad, A: _svd((None, grad, None), *aten.linalg_svd(A, False)),
    forward=lambda A, A_tangent: _svd_tangent(A_tangent, *aten.linalg_svd(A, False))[1],
)


def pinv_gradient(grad: Tensor, self: Tensor, result: Tensor) -> Tensor:
    """Golub and Pereyra's formula, which holds while the rank stays the same. No product is a long side squared."""
    if self.shape[-2] < self.shape[-1]:
        return pinv_gradient(grad.mH, self.mH, result.mH).mH
    adjoint, inner = result.mH, grad @ result.mH
    off_range, off_rows = grad.mH @ (result @ adjoint), inner.mH
    return off_range - self @ (result @ off_range) + adjoint @ (off_rows - off_rows @ (result @ self) - inner)


def pinv_tangent(self_tangent: Tensor, self: Tensor, result: Tensor) -> Tensor:
    return pinv_gradient(self_tangent.mH, self, result).mH


derivative("linalg_pinv.atol_rtol_tensor", self=pinv_gradient, atol=None, rtol=None, forward=pinv_tangent)
derivative("linalg_pinv.atol_rtol_float", self=pinv_gradient, forward=pinv_tangent)
