"""The checks, and the results' shapes. Matrices that a factorisation or a solver gives are column-major."""

from __future__ import annotations

from jittensor.core import devices, dtypes
from jittensor.core.shapes import Shape, broadcast_shapes, dense_strides
from jittensor.core.spec import Spec
from jittensor.dispatch import Scalar
from jittensor.dispatch.planning import keeps_dtype

_DTYPES = (dtypes.float32, dtypes.float64, dtypes.complex64, dtypes.complex128)
_SVD_DRIVERS = ("gesvd", "gesvdj", "gesvda")


def check_matrices(x: Spec, name: str = "the input") -> None:
    if x.ndim < 2:
        raise RuntimeError(f"{name} must have at least 2 dimensions")
    if x.dtype not in _DTYPES:
        error = NotImplementedError if x.dtype.category >= dtypes.FLOATING else RuntimeError
        raise error(f"{name} must be float32, float64, complex64 or complex128, but is {x.dtype.name}")


def check_square(x: Spec, name: str = "the input") -> None:
    check_matrices(x, name)
    if x.shape[-1] != x.shape[-2]:
        raise RuntimeError(f"{name} must be batches of square matrices, but they are {x.shape[-2]} by {x.shape[-1]}")


def check_same_dtype(*specs: Spec) -> None:
    if any(each.dtype is not specs[0].dtype for each in specs):
        raise RuntimeError("expected the operands to have the same dtype")


def solution_shape(A: Spec, B: Spec, left: bool = True) -> Shape:
    check_square(A, "A")
    if B.ndim < 2:
        raise RuntimeError("B must have at least 2 dimensions")
    if B.shape[-2 if left else -1] != A.shape[-1]:
        raise RuntimeError(f"incompatible shapes of A and B for the equation {'AX' if left else 'XA'} = B")
    return (*broadcast_shapes(A.shape[:-2], B.shape[:-2]), *B.shape[-2:])


def check_pivots(factors: Spec, pivots: Spec) -> None:
    if pivots.shape != (expected := (*factors.shape[:-2], min(factors.shape[-2:]))):
        raise ValueError(f"expected pivots of shape {list(expected)}")
    if pivots.dtype is not dtypes.int32:
        raise RuntimeError("expected pivots of dtype int32, as lu_factor gives them")


def check_svd_driver(A: Spec, driver: str | None) -> None:
    if driver is not None and A.device is devices.CPU:
        raise RuntimeError("the keyword argument `driver=` is only supported on CUDA inputs")
    if driver not in (None, *_SVD_DRIVERS):
        raise RuntimeError(f"the driver must be one of {', '.join(_SVD_DRIVERS)}, but is {driver!r}")


def _matrices(like: Spec, shape: Shape | None = None, dtype: dtypes.dtype | None = None) -> Spec:
    shape = shape or like.shape
    order = (*range(len(shape) - 2), len(shape) - 1, len(shape) - 2)
    return Spec.of(shape, dtype or like.dtype, like.device, dense_strides(shape, order))


def _diagonals(A: Spec, dtype: dtypes.dtype) -> Spec:
    return A.new((*A.shape[:-2], min(A.shape[-2:])), dtype)


def _info(A: Spec) -> Spec:
    return A.new(A.shape[:-2], dtypes.int32)


def _factors(A: Spec) -> tuple[Spec, Spec]:
    return _matrices(A), _diagonals(A, dtypes.int32)


@keeps_dtype
def cholesky_ex(self: Spec, upper: bool, check_errors: bool) -> tuple[Spec, Spec]:
    return inv_ex(self, check_errors)


def cholesky_inverse(self: Spec, upper: bool) -> Spec:
    check_square(self)
    return _matrices(self)


def solve_triangular(self: Spec, B: Spec, upper: bool, left: bool, unitriangular: bool) -> Spec:
    if B.dtype.is_complex and not self.dtype.is_complex:
        raise RuntimeError("a complex B needs a complex A")
    return _matrices(self, solution_shape(self, B, left))


@keeps_dtype
def lu_factor_ex(A: Spec, pivot: bool, check_errors: bool) -> tuple[Spec, ...]:
    check_matrices(A)
    if not pivot and A.device is devices.CPU:
        raise RuntimeError("LU without pivoting is not implemented on the CPU")
    return *_factors(A), _info(A)


def swap_rows(self: Spec, pivots: Spec, undoes: bool) -> Spec:
    check_matrices(self)
    if not pivots.ndim or pivots.shape[-1] > self.shape[-2] or pivots.dtype is not dtypes.int32:
        raise RuntimeError("expected at most one int32 pivot for each row")
    return _matrices(self, (*broadcast_shapes(self.shape[:-2], pivots.shape[:-1]), *self.shape[-2:]))


def solve(A: Spec, B: Spec, check_errors: bool) -> tuple[Spec, ...]:
    shape = solution_shape(A, B)
    check_same_dtype(A, B)
    return _matrices(A, shape), *_factors(A), _info(A)


@keeps_dtype
def inv_ex(A: Spec, check_errors: bool) -> tuple[Spec, Spec]:
    check_square(A)
    return _matrices(A), _info(A)


def det(A: Spec) -> tuple[Spec, ...]:
    check_square(A)
    return A.new(A.shape[:-2]), *_factors(A)


def slogdet(A: Spec) -> tuple[Spec, ...]:
    sign, *factors = det(A)
    return sign, sign.new(dtype=A.dtype.to_real()), *factors


@keeps_dtype
def ldl_factor_ex(self: Spec, hermitian: bool, check_errors: bool) -> tuple[Spec, ...]:
    check_square(self)
    return *_factors(self), _info(self)


@keeps_dtype
def ldl_solve(LD: Spec, pivots: Spec, B: Spec, hermitian: bool) -> Spec:
    shape = solution_shape(LD, B)
    check_same_dtype(LD, B)
    if pivots.shape != LD.shape[:-1] or pivots.dtype.category != dtypes.INTEGER:
        raise RuntimeError(f"expected integer pivots of shape {list(LD.shape[:-1])}")
    return _matrices(LD, shape)


def singular_values(A: Spec) -> Spec:
    check_matrices(A)
    return _diagonals(A, A.dtype.to_real())


@keeps_dtype
def svd(A: Spec, full_matrices: bool, driver: str | None) -> tuple[Spec, ...]:
    values = singular_values(A)
    check_svd_driver(A, driver)
    *batch, rows, columns = A.shape
    left, right = (rows, columns) if full_matrices else (values.shape[-1],) * 2
    return _matrices(A, (*batch, rows, left)), values, _matrices(A, (*batch, right, columns))


def hermitian_eigenvalues(self: Spec, UPLO: str) -> Spec:
    check_square(self)
    if UPLO not in ("L", "U", "l", "u"):
        raise RuntimeError(f"expected UPLO to be 'L' or 'U', but got {UPLO!r}")
    return _diagonals(self, self.dtype.to_real())


@keeps_dtype
def eigh(self: Spec, UPLO: str) -> tuple[Spec, Spec]:
    return hermitian_eigenvalues(self, UPLO), _matrices(self)


def eigenvalues(self: Spec) -> Spec:
    check_square(self)
    return _diagonals(self, self.dtype.to_complex())


def eig(self: Spec) -> tuple[Spec, Spec]:
    return eigenvalues(self), _matrices(self, dtype=self.dtype.to_complex())


def geqrf(self: Spec) -> tuple[Spec, Spec]:
    check_matrices(self)
    return _matrices(self), _diagonals(self, self.dtype)


@keeps_dtype
def qr(A: Spec, mode: str) -> tuple[Spec, Spec]:
    check_matrices(A)
    if mode not in ("reduced", "complete", "r"):
        raise RuntimeError(f"the mode must be 'reduced', 'complete' or 'r', but is {mode!r}")
    *batch, rows, columns = A.shape
    inner = rows if mode == "complete" else min(rows, columns)
    return A.new((0,)) if mode == "r" else _matrices(A, (*batch, rows, inner)), _matrices(A, (*batch, inner, columns))


def _check_reflections(input: Spec, tau: Spec) -> None:
    check_matrices(input)
    if not tau.ndim or tau.shape[:-1] != input.shape[:-2]:
        raise RuntimeError("tau must have the batch dimensions of the input, and one more")
    check_same_dtype(input, tau)


def householder_product(input: Spec, tau: Spec) -> Spec:
    _check_reflections(input, tau)
    if not input.shape[-2] >= input.shape[-1] >= tau.shape[-1]:
        raise RuntimeError("expected input.shape[-2] >= input.shape[-1] >= tau.shape[-1]")
    return _matrices(input)


def reflect(input: Spec, tau: Spec, other: Spec, adjoint: bool) -> Spec:
    _check_reflections(input, tau)
    check_same_dtype(input, other)
    if tau.shape[-1] > min(input.shape[-2:]):
        raise RuntimeError("tau has more elements than the input has reflections")
    if other.shape[:-1] != input.shape[:-1]:
        raise RuntimeError("other must have the batch dimensions of the input, and a side as long as its columns")
    return _matrices(other)


def least_squares(A: Spec, B: Spec, rcond: Scalar, driver: str) -> tuple[Spec, ...]:
    check_matrices(A)
    check_matrices(B, "b")
    check_same_dtype(A, B)
    if driver not in ("gels", "gelsy", "gelsd", "gelss"):
        raise RuntimeError(f"the driver must be one of gels, gelsy, gelsd, gelss, but is {driver!r}")
    if A.shape[-2] != B.shape[-2]:
        raise RuntimeError("the input and b must have as many rows")
    batch = broadcast_shapes(A.shape[:-2], B.shape[:-2])
    values = A.new((*batch, min(A.shape[-2:])) if driver in ("gelsd", "gelss") else (0,), A.dtype.to_real())
    return _matrices(A, (*batch, A.shape[-1], B.shape[-1])), A.new(batch, dtypes.int64), values
