"""Householder reflections: the QR factorisation, products with its Q, and least squares."""

from __future__ import annotations

from jittensor.core import dtypes
from jittensor.dispatch import Buffer, Plan, Scalar
from jittensor.kernels.linalg import batches, lapack, spectral
from jittensor.kernels.linalg.batches import block, on_host
from jittensor.kernels.linalg.lapack import UNREAD, Work, asked


def _reflecting(plan: Plan, name: str, target: Buffer, count: int, *arguments: object) -> None:
    """Call a routine that applies `count` reflections to `target`."""
    dtype, flops = target.dtype, 8 * count * target.shape[-2] * target.shape[-1]
    name = name.replace("or", "un", 1) if dtype.is_complex else name
    if target.numel:
        lapack.call(plan, name, dtype, target.shape[:-2], flops, *arguments, asked(dtype), UNREAD)


def _triangularise(plan: Plan, a: Buffer, tau: Buffer) -> None:
    _reflecting(plan, "geqrf", a, tau.shape[-1], *a.shape[-2:], a, tau)


def _multiply_out(plan: Plan, q: Buffer, tau: Buffer) -> None:
    _reflecting(plan, "orgqr", q, tau.shape[-1], *q.shape[-2:], tau.shape[-1], q, tau)


@on_host
def geqrf(plan: Plan, out: tuple[Buffer, Buffer], self: Buffer) -> None:
    _triangularise(plan, plan.copy(out[0], self), out[1])


@on_host
def qr(plan: Plan, out: tuple[Buffer, Buffer], A: Buffer, mode: str) -> None:
    (q, r), (rows, columns), count = out, A.shape[-2:], min(A.shape[-2:])
    tau = plan.empty((*A.shape[:-2], count), A.dtype)
    # The work is done in a result that is large enough, if there is one.
    is_in_q = mode != "r" and rows >= columns
    a = q.narrow(-1, 0, columns) if is_in_q else r if r.shape == A.shape else None
    a = batches.working_copy(plan, A) if a is None else plan.copy(a, A)
    _triangularise(plan, a, tau)
    if a is not r:
        plan.copy(r, a.narrow(-2, 0, r.shape[-2]))
    if mode != "r":
        if not is_in_q:
            plan.copy(q, a.narrow(-1, 0, count))
        _multiply_out(plan, q, tau)
    batches.keep_triangle(plan, r, upper=True)


@on_host
def householder_product(plan: Plan, out: Buffer, input: Buffer, tau: Buffer) -> None:
    _multiply_out(plan, plan.copy(out, input), plan.contiguous(tau))


@on_host
def reflect(plan: Plan, out: Buffer, input: Buffer, tau: Buffer, other: Buffer, adjoint: bool) -> None:
    count = tau.shape[-1]
    plan.copy(out, other)
    if count:
        # The routine writes to the vectors for a while.
        operands = batches.working_copy(plan, input.narrow(-1, 0, count)), plan.contiguous(tau), out
        letter = "TC"[out.dtype.is_complex] if adjoint else "N"
        _reflecting(plan, "ormqr", out, count, "L", letter, *out.shape[-2:], count, *operands)


@on_host
def least_squares(plan: Plan, out: tuple[Buffer, ...], A: Buffer, B: Buffer, rcond: Scalar, driver: str) -> None:
    (solution, rank, values), (rows, columns), dtype = out, A.shape[-2:], A.dtype
    batch, count, sides = rank.shape, min(rows, columns), B.shape[-1]
    if not count:
        plan.fill(solution, 0)
        plan.fill(rank, 0)
        return
    a = batches.working_copy(plan, A.expand((*batch, rows, columns)))
    # The solution takes the place of the right-hand sides. Without any, the routines would not find the rank.
    b = plan.fill(batches.empty_matrices(plan, (*batch, max(rows, columns), max(sides, 1)), dtype), 0)
    plan.copy(block(b, 0, rows, 0, sides), B)
    batches.check_finite(plan, a)
    batches.check_finite(plan, b)
    problem, found = (rows, columns, b.shape[-1], a, b), plan.empty(batch, dtypes.int32)
    cutoff = plan.fill(plan.empty((), dtype.to_real()), rcond).expand(batch)
    if driver == "gels":
        lapack.call(plan, driver, dtype, batch, 8 * rows * columns * count, "N", *problem, asked(dtype), found)
        batches.check_info(plan, found, "the input matrix does not have full rank, which the driver 'gels' needs")
        plan.fill(found, count)
    elif driver == "gelsy":
        order = plan.fill(plan.empty((*batch, columns), dtypes.int32), 0)
        work = asked(dtype), *spectral.real_work(dtype, 2 * columns)
        spectral.iterate(plan, driver, a, *problem, order, cutoff, found, *work)
    else:
        divides = driver == "gelsd"
        work = asked(dtype), *spectral.real_work(dtype, None if divides else 5 * count), *[Work(dtypes.int32)] * divides
        spectral.iterate(plan, driver, a, *problem, values, cutoff, found, *work)
    plan.copy(solution, block(b, 0, columns, 0, sides))
    plan.copy(rank, found)
