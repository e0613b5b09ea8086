"""The LU and LDL factorisations, and the solutions, inverses and determinants that they give."""

from __future__ import annotations

from typing import Any

from jittensor.codegen.vocabulary import In, Out, is_float32, report, rolled
from jittensor.core import dtypes
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.linalg import batches, cpu, lapack, portable
from jittensor.kernels.linalg.batches import SMALL, block, count_of, on_host, on_host_unless_small
from jittensor.kernels.linalg.triangular import BLOCK, first_part, is_worth_cutting, solve_in_place, subtract_product
from jittensor.kernels.matmul.matrices import Planes, corner, describe

_SINGULAR = "the input matrix is singular (the diagonal element {} of its LU factorisation is zero)"


def _swap_in_place(plan: Plan, x: Buffer, pivots: Buffer, undoes: bool = False) -> None:
    (rows, columns), count = x.shape[-2:], pivots.shape[-1]
    pivots = pivots.expand((*x.shape[:-2], count))
    planes, operands = describe((x, batches.as_column(pivots)))
    failure = plan.failure(lambda pivot: RuntimeError(f"pivots must be from 1 to {rows}, but one is {pivot}"))
    sizes = (rows, columns, count, int(undoes))
    plan.for_each(portable.swap_rows, count_of(x) * columns, 4.0 + count, *operands, planes, *sizes, failure)


def swap_rows(plan: Plan, out: Buffer, self: Buffer, pivots: Buffer, undoes: bool) -> None:
    _swap_in_place(plan, plan.copy(out, self), pivots, undoes)


def _factor_halves(plan: Plan, a: Buffer, pivots: Buffer) -> None:
    """Factor the left columns, eliminate them from the right ones, and factor what is left of those."""
    (rows, columns), steps = a.shape[-2:], pivots.shape[-1]
    if steps <= BLOCK:
        _factor_whole(plan, a, pivots)
        return
    cut = first_part(steps)
    early, late = pivots.narrow(-1, 0, cut), pivots.narrow(-1, cut, steps - cut)
    above, beside = block(a, 0, cut, cut, columns), block(a, cut, rows, 0, cut)
    rest = block(a, cut, rows, cut, columns)
    _factor_halves(plan, block(a, 0, rows, 0, cut), early)
    _swap_in_place(plan, block(a, 0, rows, cut, columns), early)
    solve_in_place(plan, block(a, 0, cut, 0, cut), above, upper=False, unit=True)
    subtract_product(plan, rest, beside, above)
    _factor_halves(plan, rest, late)
    _swap_in_place(plan, beside, late)
    plan.run("add.Scalar", late, cut, out=late)


def _factor_whole(plan: Plan, a: Buffer, pivots: Buffer) -> None:
    rows, columns = a.shape[-2:]
    flops = rows * columns * pivots.shape[-1]
    lapack.call(plan, "getrf", a.dtype, a.shape[:-2], flops, rows, columns, a, pivots, lapack.UNREAD)


def _mend_tiny_pivots(
    start: int, stop: int, factors: Out, pivots: Out, source: Any, planes: Planes, rows: int, columns: int
) -> None:
    """OpenBLAS neither moves a subnormal pivot nor divides by it, so such a matrix is factored again by our kernel."""
    tiny = 2.0**-125 if is_float32(factors[0].real) else 2.0**-1021
    for plane in rolled(start, stop):
        a, faults = factors + plane * rows * columns, 0
        for step in rolled(min(rows, columns)):
            for row in rolled(step + 1, rows if abs(a[step * (rows + 1)]) < tiny else 0):
                faults |= int(a[step * rows + row] != 0)
        if faults:
            original = corner(source, planes, plane, 0, 0)
            for column in rolled(columns):
                for row in rolled(rows):
                    a[column * rows + row] = original[row * source[1].row + column * source[1].column]
            portable.factor_lu(plane, factors, pivots, rows, columns, 1)


def _factor(plan: Plan, factors: Buffer, pivots: Buffer, A: Buffer, chooses_pivots: bool = True) -> None:
    (rows, columns), steps = A.shape[-2:], pivots.shape[-1]
    if chooses_pivots and cpu.suits(plan, A, count_of(A)):
        cpu.transform(plan, cpu.lu, factors, A, pivots)
        return
    plan.copy(factors, A)
    if max(rows, columns) <= SMALL or not steps or not chooses_pivots:
        cost = 5 + steps * (8 + 0.2 * rows * columns)
        plan.for_each(portable.factor_lu, count_of(A), cost, factors, pivots, rows, columns, int(chooses_pivots))
    else:
        (_factor_halves if is_worth_cutting(A, steps, 4 * BLOCK) else _factor_whole)(plan, factors, pivots)
        planes, (source,) = describe((A,))
        plan.launch(_mend_tiny_pivots, count_of(A), 2.0 * steps, factors, pivots, source, planes, rows, columns)


@on_host_unless_small
def lu_factor_ex(plan: Plan, out: tuple[Buffer, ...], A: Buffer, pivot: bool, check_errors: bool) -> None:
    factors, pivots, info = out
    _factor(plan, factors, pivots, A, pivot)
    batches.find_breakdowns(plan, info, factors)
    if check_errors:
        batches.check_info(plan, info, _SINGULAR, pivots.shape[-1])


def _solve_factored(plan: Plan, x: Buffer, factors: Buffer, pivots: Buffer, B: Buffer) -> None:
    if cpu.suits(plan, factors, count_of(x) * x.shape[-1]):
        cpu.solve(plan, x, factors, B, upper=False, unit=True, pivots=pivots)
        return
    _swap_in_place(plan, x if B is x else plan.copy(x, B), pivots)
    solve_in_place(plan, factors, x, upper=False, unit=True)
    solve_in_place(plan, factors, x, upper=True)


@on_host_unless_small
def solve(plan: Plan, out: tuple[Buffer, ...], A: Buffer, B: Buffer, check_errors: bool) -> None:
    solution, factors, pivots, info = out
    lu_factor_ex(plan, (factors, pivots, info), A, True, check_errors)
    if solution.numel:
        _solve_factored(plan, solution, factors, pivots, B)


@on_host_unless_small
def inv_ex(plan: Plan, out: tuple[Buffer, Buffer], A: Buffer, check_errors: bool) -> None:
    inverse, info = out
    factors, pivots = plan.allocate(inverse.spec), plan.empty(A.shape[:-1], dtypes.int32)
    lu_factor_ex(plan, (factors, pivots, info), A, True, check_errors)
    identity = inverse if info.numel == 1 else batches.empty_matrices(plan, A.shape[-2:], A.dtype)
    _solve_factored(plan, inverse, factors, pivots, batches.set_identity(plan, identity))


@on_host_unless_small
def det(plan: Plan, out: tuple[Buffer, ...], A: Buffer) -> None:
    _factor(plan, out[-2], out[-1], A)
    plan.for_each(portable.determinant, count_of(A), 2.0 + 2 * A.shape[-1], *out, A.shape[-1])


@on_host_unless_small
def slogdet(plan: Plan, out: tuple[Buffer, ...], A: Buffer) -> None:
    _factor(plan, out[-2], out[-1], A)
    plan.for_each(portable.log_determinant, count_of(A), 2.0 + 8 * A.shape[-1], *out, A.shape[-1])


def _symmetry(x: Buffer, hermitian: bool) -> str:
    return "he" if hermitian and x.dtype.is_complex else "sy"


@on_host
def ldl_factor_ex(plan: Plan, out: tuple[Buffer, ...], self: Buffer, hermitian: bool, check_errors: bool) -> None:
    (factors, pivots, info), size, dtype = out, self.shape[-1], self.dtype
    if not size:
        plan.fill(info, 0)
        return
    batches.keep_triangle(plan, plan.copy(factors, self), upper=False)
    name = _symmetry(self, hermitian) + "trf"
    lapack.call(plan, name, dtype, info.shape, size**3, "L", size, factors, pivots, lapack.asked(dtype), info)
    if check_errors:
        batches.check_info(plan, info, "the input matrix is singular (the diagonal element {} of D is zero)", size)


def _check_ldl_pivots(start: int, stop: int, pivots: In, size: int, status: Any) -> None:
    """A block of order 1 has a positive pivot, and one of order 2 has the same negative pivot twice."""
    for plane in rolled(start, stop):
        own, row = pivots + plane * size, 0
        while row < size:
            pivot = own[row]
            if not (1 <= pivot <= size or (-size <= pivot <= -1 and row + 1 < size and own[row + 1] == pivot)):
                report(status, pivot)
                return
            row += 1 if pivot > 0 else 2


@on_host
def ldl_solve(plan: Plan, out: Buffer, LD: Buffer, pivots: Buffer, B: Buffer, hermitian: bool) -> None:
    batch, (size, columns) = out.shape[:-2], out.shape[-2:]
    problem = f"a pivot must be from 1 to {size}, or the negative of that twice in a row, but one is "
    failure = plan.failure(lambda pivot: RuntimeError(f"{problem}{pivot}"))
    pivots = plan.contiguous(pivots, dtypes.int64)
    plan.launch(_check_ldl_pivots, count_of(LD), 2.0 * size, pivots, size, failure)
    factors = (LD if batches.is_column_major(LD) else batches.working_copy(plan, LD)).expand((*batch, size, size))
    operands = factors, plan.contiguous(pivots, dtypes.int32).expand((*batch, size)), plan.copy(out, B)
    name, flops = _symmetry(LD, hermitian) + "trs", 8 * size**2 * columns
    lapack.call(plan, name, out.dtype, batch, flops, "L", size, columns, *operands, lapack.UNREAD)
