"""Composites over the orthogonal factorisations: singular values, eigenvalues, QR and least squares."""

from __future__ import annotations

import math

from jittensor.core import devices, dtypes
from jittensor.core.state import thread
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, private
from jittensor.dispatch.planning import keeps_dtype
from jittensor.kernels.linalg import meta
from jittensor.kernels.linalg.solvers import Tensors, is_vectors, per_matrix

Tolerance = Tensor | float | None


def is_taped(x: Tensor) -> bool:
    return thread.grad_enabled and x.requires_grad


def epsilon(x: Tensor) -> float:
    return 2.0**-23 if x.dtype.to_real() is dtypes.float32 else 2.0**-52


# A backward pass needs the vectors, and finding them at once costs less than factoring twice.


@keeps_dtype
def svdvals(A: Tensor, driver: str | None) -> Tensor:
    meta.check_svd_driver(A._spec, driver)
    return aten.linalg_svd(A, False)[1] if is_taped(A) else private.singular_values(A)


@keeps_dtype
def eigvalsh(self: Tensor, UPLO: str) -> Tensor:
    return aten.linalg_eigh(self, UPLO)[0] if is_taped(self) else private.hermitian_eigenvalues(self, UPLO)


def eigvals(self: Tensor) -> Tensor:
    return aten.linalg_eig(self)[0] if is_taped(self) else aten._linalg_eigvals(self)


@keeps_dtype
def svd(self: Tensor, some: bool, compute_uv: bool) -> Tensors:
    if compute_uv:
        U, S, Vh = aten.linalg_svd(self, not some)
        return U, S, Vh.mH
    S = svdvals(self, None)
    U, V = [self.new_zeros((*self.shape[:-2], size, size)) for size in self.shape[-2:]]
    return U, S, V


@keeps_dtype
def qr(self: Tensor, some: bool) -> Tensors:
    return aten.linalg_qr(self, "reduced" if some else "complete")


@keeps_dtype
def ormqr(self: Tensor, input2: Tensor, input3: Tensor, left: bool, transpose: bool) -> Tensor:
    meta.check_matrices(input3._spec, "other")
    if left:
        return private.reflect(self, input2, input3, transpose)
    return private.reflect(self, input2, input3.mH, not transpose).mH.resolve_conj()


def _is_significant(A: Tensor, magnitudes: Tensor, atol: Tolerance, rtol: Tolerance) -> Tensor:
    """Which singular values exceed both tolerances. The relative one has a default unless the other is positive."""
    if any(isinstance(each, Tensor) and each.is_complex() for each in (atol, rtol)):
        raise RuntimeError("a tolerance cannot be complex")
    if not magnitudes.shape[-1]:
        return magnitudes > 0
    atol, rtol = [each.unsqueeze(-1) if isinstance(each, Tensor) and each.ndim else each for each in (atol, rtol)]
    atol = 0.0 if atol is None else atol
    bound = magnitudes.amax(-1, keepdim=True)
    bound = bound * (epsilon(A) * max(A.shape[-2:])) * (atol <= 0) if rtol is None else bound * rtol
    return (magnitudes > bound) & (magnitudes > atol)


def matrix_rank(input: Tensor, atol: Tolerance, rtol: Tolerance, hermitian: bool) -> Tensor:
    A = input.detach()
    magnitudes = eigvalsh(A, "L").abs() if hermitian else svdvals(A, None)
    return _is_significant(A, magnitudes, atol, rtol).sum(-1)


def matrix_rank_above(input: Tensor, tol: Tolerance, hermitian: bool) -> Tensor:
    return matrix_rank(input, tol, 0.0, hermitian)


def pinv(self: Tensor, atol: Tolerance, rtol: Tolerance, hermitian: bool) -> Tensor:
    if hermitian:
        values, U = aten.linalg_eigh(self)
        V = U
    else:
        U, values, V = svd(self, True, True)
    if not self.numel():
        return self.new_empty(self.mT.shape)
    inverted = aten.where(_is_significant(self, values.abs(), atol, rtol), values.reciprocal(), 0)
    return (V * inverted.unsqueeze(-2)) @ U.mH


def pinv_relative(self: Tensor, rcond: Tolerance, hermitian: bool = False) -> Tensor:
    return aten.linalg_pinv(self, rtol=rcond, hermitian=hermitian)


def cond(self: Tensor, p: complex | str | None) -> Tensor:
    meta.check_matrices(self._spec)
    if p not in (None, 2, -2, 1, -1, math.inf, -math.inf, "fro", "nuc"):
        raise RuntimeError(f"the order must be 'fro', 'nuc', or 1, 2 or inf of either sign, but is {p!r}")
    if p not in (None, 2, -2):
        meta.check_square(self._spec)
    if not self.numel():
        return self.new_zeros(self.shape[:-2], dtype=self.dtype.to_real())
    if p in (None, 2, -2):
        values = svdvals(self, None)
        return values[..., -1] / values[..., 0] if p == -2 else values[..., 0] / values[..., -1]
    inverse, info = aten.linalg_inv_ex(self)
    is_singular = info > 0
    # Singular values cannot be found for what is not finite.
    inverse = inverse.masked_fill(per_matrix(is_singular), 0)
    product = aten.linalg_matrix_norm(self, p) * aten.linalg_matrix_norm(inverse, p)
    return product.masked_fill(is_singular, math.inf)


def lstsq(self: Tensor, b: Tensor, rcond: float | None, driver: str | None) -> Tensors:
    meta.check_matrices(self._spec)
    if not 0 <= self.ndim - b.ndim <= 1:
        raise RuntimeError("b must have as many dimensions as the input, or one fewer")
    (rows, columns), batch = self.shape[-2:], self.shape[:-2]
    driver = ("gelsy" if self.device in (devices.CPU, devices.META) else "gels") if driver is None else driver.lower()
    B = b.unsqueeze(-1) if is_vectors(self, b) else b
    X, rank, values = private.least_squares(
        self, B, epsilon(self) * max(rows, columns) if rcond is None else rcond, driver
    )
    if rows > columns and driver != "gelsy" and (driver == "gels" or self.is_meta or bool((rank == columns).all())):
        errors = self @ X - B
        residuals = aten.real(errors * errors.conj()).sum(-2)
    else:
        residuals = X[..., :0].flatten().abs()
    # These depend on the input alone, so they have its batch dimensions.
    own = tuple([slice(size) for size in batch])
    rank = rank.new_empty(0) if driver == "gels" else rank[own]
    return X if B is b else X.squeeze(-1), residuals, rank, values[own] if driver in ("gelsd", "gelss") else values
