"""Composites over the LU and Cholesky factorisations."""

from __future__ import annotations

import math

from jittensor.core.shapes import Shape, wrap_dims
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, private
from jittensor.dispatch.planning import keeps_dtype
from jittensor.kernels.linalg import meta

Tensors = tuple[Tensor, ...]
Gradients = tuple[Tensor | None, ...]


def identity(like: Tensor, rows: int, columns: int | None = None) -> Tensor:
    return aten.eye(rows, rows if columns is None else columns, dtype=like.dtype, device=like.device)


def diagonals(x: Tensor) -> Tensor:
    return x.diagonal(0, -2, -1)


def per_matrix(numbers: Tensor) -> Tensor:
    """One number for each matrix, shaped to broadcast with them."""
    return numbers[..., None, None]


def is_vectors(A: Tensor, B: Tensor) -> bool:
    """Whether `B` is one right-hand side, or one for each matrix, rather than matrices of them."""
    return B.ndim == 1 or B.shape == A.shape[:-1]


@keeps_dtype
def linalg_cholesky(self: Tensor, upper: bool) -> Tensor:
    return aten.linalg_cholesky_ex(self, upper=upper, check_errors=True)[0]


def cholesky_solve(self: Tensor, input2: Tensor, upper: bool) -> Tensor:
    meta.check_same_dtype(self._spec, input2._spec)
    meta.solution_shape(input2._spec, self._spec)
    lower = input2.mH if upper else input2
    halfway = aten.linalg_solve_triangular(lower, self, upper=False)
    return aten.linalg_solve_triangular(input2 if upper else input2.mH, halfway, upper=True)


@keeps_dtype
def triangular_solve(self: Tensor, A: Tensor, upper: bool, transpose: bool, unitriangular: bool) -> Tensors:
    meta.check_same_dtype(self._spec, A._spec)
    batch = meta.solution_shape(A._spec, self._spec)[:-2]
    matrices = A.mT if transpose else A
    solution = aten.linalg_solve_triangular(matrices, self, upper=upper != transpose, unitriangular=unitriangular)
    return solution, A.expand(*batch, *A.shape[-2:]).clone()


@keeps_dtype
def lu_factor(A: Tensor, pivot: bool) -> Tensors:
    return aten.linalg_lu_factor_ex(A, pivot=pivot, check_errors=True)[:2]


@keeps_dtype
def lu_unpack(LU_data: Tensor, LU_pivots: Tensor, unpack_data: bool, unpack_pivots: bool) -> Tensors:
    meta.check_matrices(LU_data._spec)
    rows, count = LU_data.shape[-2], min(LU_data.shape[-2:])
    P, L, U = [LU_data.new_empty(0) for _ in range(3)]
    if unpack_pivots:
        meta.check_pivots(LU_data._spec, LU_pivots._spec)
        positions = aten.arange(rows, dtype=LU_data.dtype.to_real(), device=LU_data.device).unsqueeze(-1)
        P = (positions == private.swap_rows(positions, LU_pivots, False).mT).to(LU_data.dtype).contiguous()
    if unpack_data:
        L = LU_data.narrow(-1, 0, count).tril(-1) + identity(LU_data, rows, count)
        U = LU_data.narrow(-2, 0, count).triu()
    return P, L, U


@keeps_dtype
def lu(A: Tensor, pivot: bool) -> Tensors:
    return aten.lu_unpack(*aten.linalg_lu_factor_ex(A, pivot=pivot)[:2], True, pivot)


@keeps_dtype
def linalg_lu_solve(LU: Tensor, pivots: Tensor, B: Tensor, left: bool, adjoint: bool) -> Tensor:
    meta.solution_shape(LU._spec, B._spec, left)
    meta.check_same_dtype(LU._spec, B._spec)
    meta.check_pivots(LU._spec, pivots._spec)
    # X A = B is the transpose of a system on the left, and an adjoint is the conjugate of a transpose.
    factors, X = LU.conj() if adjoint else LU, B if left else B.mT
    if left != adjoint:
        X = aten.linalg_solve_triangular(factors, private.swap_rows(X, pivots, False), upper=False, unitriangular=True)
        X = aten.linalg_solve_triangular(factors, X, upper=True)
    else:
        X = aten.linalg_solve_triangular(factors.mT, X, upper=False)
        X = private.swap_rows(aten.linalg_solve_triangular(factors.mT, X, upper=True, unitriangular=True), pivots, True)
    return X if left else X.mT


def lu_solve(self: Tensor, LU_data: Tensor, LU_pivots: Tensor) -> Tensor:
    return aten.linalg_lu_solve(LU_data, LU_pivots, self)


@keeps_dtype
def solve_ex(A: Tensor, B: Tensor, left: bool, check_errors: bool) -> Tensors:
    columns = B.unsqueeze(-1) if B.ndim and is_vectors(A, B) else B
    if left:
        X, _, _, info = private.solve_square(A, columns, check_errors)
    else:
        meta.solution_shape(A._spec, columns._spec, left)
        X, _, _, info = private.solve_square(A.mT, columns.mT, check_errors)
        X = X.mT
    return X if columns is B else X.squeeze(-1), info


@keeps_dtype
def solve(A: Tensor, B: Tensor, left: bool) -> Tensor:
    return solve_ex(A, B, left, True)[0]


@keeps_dtype
def inv(A: Tensor) -> Tensor:
    return aten.linalg_inv_ex(A, check_errors=True)[0]


@keeps_dtype
def det(A: Tensor) -> Tensor:
    return private.factored_det(A)[0]


@keeps_dtype
def slogdet(A: Tensor) -> Tensors:
    return private.factored_slogdet(A)[:2]


def logdet(self: Tensor) -> Tensor:
    sign, logarithm = slogdet(self)
    return sign.log() + logarithm if self.is_complex() else aten.where(sign < 0, math.nan, logarithm)


@keeps_dtype
def ldl_factor(self: Tensor, hermitian: bool) -> Tensors:
    return aten.linalg_ldl_factor_ex(self, hermitian=hermitian, check_errors=True)[:2]


def tensorinv(self: Tensor, ind: int) -> Tensor:
    if ind <= 0:
        raise RuntimeError(f"expected a strictly positive ind, but got {ind}")
    leading, trailing = self.shape[:ind], self.shape[ind:]
    if (size := math.prod(leading)) != math.prod(trailing):
        raise RuntimeError(f"expected as many elements in the first {ind} dimensions as in the others")
    return inv(self.reshape(size, size)).reshape((*trailing, *leading))


def tensorsolve(self: Tensor, other: Tensor, dims: Shape | None) -> Tensor:
    if dims:
        moved = wrap_dims(dims, self.ndim)
        self = self.permute([*[dim for dim in range(self.ndim) if dim not in moved], *moved])
    shape = self.shape[other.ndim :]
    if not (size := math.prod(shape)) == math.prod(self.shape[: other.ndim]) == other.numel():
        raise RuntimeError(f"expected as many elements in other, in the first {other.ndim} dimensions and in the rest")
    return solve(self.reshape(size, size), other.reshape(size), True).reshape(shape)
