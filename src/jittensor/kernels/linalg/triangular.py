"""Triangular systems, and the Cholesky factorisation.

BLAS runs on one thread, so a few large real matrices are cut into blocks, and our own products do most of the work.
The cuts depend on shapes alone.
"""

from __future__ import annotations

from jittensor.core import dtypes
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.linalg import batches, cpu, lapack, portable
from jittensor.kernels.linalg.batches import SMALL, block, count_of, is_column_major, on_host_unless_small
from jittensor.kernels.matmul.cpu import multiply
from jittensor.kernels.matmul.matrices import describe, has_adjacent_columns, stored, transposed

# The order of the blocks that BLAS is left with.
BLOCK = 64
# This many matrices keep the threads busy as they are.
_MANY = 8
# The right-hand sides of one call.
_BAND = 128


def is_worth_cutting(x: Buffer, size: int, least: int) -> bool:
    return size > least and count_of(x) < _MANY and not x.dtype.is_complex


def first_part(size: int) -> int:
    """About half, in whole blocks."""
    return -(-size // (2 * BLOCK)) * BLOCK


def subtract_product(plan: Plan, target: Buffer, a: Buffer, b: Buffer) -> None:
    if not has_adjacent_columns(target):
        target, a, b = transposed(target), transposed(b), transposed(a)
    multiply(plan, target, a, b, target, plan.constant(1), plan.constant(-1))


def solve_in_place(plan: Plan, a: Buffer, x: Buffer, upper: bool, unit: bool = False) -> None:
    """Overwrite `x`, whose rows or columns are contiguous, with the solution of `a @ solution = x`."""
    size, columns = x.shape[-2:]
    if not x.numel:
        return
    if cpu.suits(plan, a, x.numel // size):
        cpu.solve(plan, x, a, x, upper, unit)
        return
    if size > SMALL and not (is_column_major(a) or is_column_major(transposed(a))):
        a = batches.working_copy(plan, a.as_strided((*stored(a).shape[:-2], size, size), a.strides))
    a = a.expand((*x.shape[:-2], size, size))
    if size <= SMALL:
        planes, operands = describe((x, a))
        cost = 5 + size * (2 + 0.3 * size)
        plan.for_each(portable.substitute, x.numel // size, cost, *operands, planes, size, columns, +upper, +unit)
    elif columns >= SMALL and is_worth_cutting(x, size, BLOCK):
        cut = first_part(size)
        first, second = ((cut, size), (0, cut)) if upper else ((0, cut), (cut, size))
        known, rest = block(x, *first, 0, columns), block(x, *second, 0, columns)
        solve_in_place(plan, block(a, *first, *first), known, upper, unit)
        subtract_product(plan, rest, block(a, *second, *first), known)
        solve_in_place(plan, block(a, *second, *second), rest, upper, unit)
    else:
        bands = columns // _BAND if count_of(x) < _MANY and columns > _BAND else 0
        if bands:
            shape, strides = (bands, *x.shape[:-1], _BAND), (_BAND * x.strides[-1], *x.strides)
            _solve_with_blas(plan, a.expand((bands, *a.shape)), x.as_strided(shape, strides), upper, unit)
        if columns > bands * _BAND:
            _solve_with_blas(plan, a, block(x, 0, size, bands * _BAND, columns), upper, unit)


def _solve_with_blas(plan: Plan, a: Buffer, x: Buffer, upper: bool, unit: bool) -> None:
    batch, (size, columns), side = x.shape[:-2], x.shape[-2:], "L"
    if columns > 1 and not is_column_major(x):
        side, a, x, upper = "R", transposed(a), transposed(x), not upper
    is_transposed = not is_column_major(a)
    a = transposed(a) if is_transposed else a
    letters = "LU"[upper != is_transposed], "NT"[is_transposed], "NU"[unit]
    if columns == 1:
        vector = x.as_strided(x.shape[:-1], x.strides[:-1])
        lapack.call(plan, "trsv", x.dtype, batch, 4 * size**2, *letters, size, a, vector, x.strides[-2])
    else:
        lapack.call(plan, "trsm", x.dtype, batch, size**2 * columns, side, *letters, *x.shape[-2:], 1.0, a, x)


@on_host_unless_small
def solve_triangular(plan: Plan, out: Buffer, self: Buffer, B: Buffer, upper: bool, left: bool, unit: bool) -> None:
    a, x, b = (self, out, B) if left else (transposed(self), transposed(out), transposed(B))
    if b.dtype is a.dtype and cpu.suits(plan, a, x.numel // a.shape[-1]):
        cpu.solve(plan, x, a, b, upper == left, unit)
    else:
        solve_in_place(plan, a, plan.copy(x, b), upper == left, unit)


def _factor_lower(plan: Plan, a: Buffer) -> None:
    """Past a pivot that is not positive, the factor is of no use."""
    size = a.shape[-1]
    if not is_worth_cutting(a, size, 2 * BLOCK):
        lapack.call(plan, "potrf", a.dtype, a.shape[:-2], size**3 / 3, "L", size, a, lapack.UNREAD)
        return
    for start in range(0, size, BLOCK):
        end = min(start + BLOCK, size)
        diagonal = block(a, start, end, start, end)
        if start:
            earlier = block(a, start, size, 0, start), transposed(block(a, start, end, 0, start))
            subtract_product(plan, block(a, start, size, start, end), *earlier)
        _factor_lower(plan, diagonal)
        solve_in_place(plan, diagonal, transposed(block(a, end, size, start, end)), upper=False)


@on_host_unless_small
def cholesky_ex(plan: Plan, out: tuple[Buffer, Buffer], self: Buffer, upper: bool, check_errors: bool) -> None:
    (result, info), size = out, self.shape[-1]
    # The upper factor of a matrix is the transpose of the lower factor of its transpose.
    source, target = (transposed(self), transposed(result)) if upper else (self, result)
    if cpu.suits(plan, self, info.numel):
        cpu.transform(plan, cpu.cholesky, target, source)
    else:
        factor = batches.working_copy(plan, source) if upper else plan.copy(target, source)
        if size <= SMALL:
            plan.for_each(portable.factor_cholesky, info.numel, 5 + size * (6 + 0.1 * size**2), factor, size)
        else:
            _factor_lower(plan, factor)
            batches.keep_triangle(plan, factor, upper=False)
        if upper:
            plan.copy(target, factor)
    batches.find_breakdowns(plan, info, result, needs_positive=True)
    if check_errors:
        problem = "the input is not positive-definite (the leading minor of order {} is not positive-definite)"
        batches.check_info(plan, info, problem, size)


@on_host_unless_small
def cholesky_inverse(plan: Plan, out: Buffer, self: Buffer, upper: bool) -> None:
    size, conjugate = self.shape[-1], plan.run("_conj_physical", self) if self.dtype.is_complex else self
    lower, adjoint = (transposed(conjugate), self) if upper else (self, transposed(conjugate))
    info = batches.find_breakdowns(plan, plan.empty(self.shape[:-2], dtypes.int32), plan.copy(out, lower))
    batches.check_info(plan, info, "the diagonal element {} is zero, so the matrix is singular", size)
    if size <= SMALL:
        solve_in_place(plan, lower, batches.set_identity(plan, out), upper=False)
        solve_in_place(plan, adjoint, out, upper=True)
    else:
        lapack.call(plan, "potri", out.dtype, info.shape, size**3, "L", size, out, lapack.UNREAD)
    plan.for_each(portable.mirror_triangle, out.numel // size, 3.0 + size, out, size)
