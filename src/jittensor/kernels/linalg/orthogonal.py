"""Householder reflections: the QR factorisation, products with its Q, and least squares."""

from __future__ import annotations

from jittensor.core import dtypes
from jittensor.core.shapes import dense_strides
from jittensor.dispatch import Buffer, Plan, Scalar
from jittensor.kernels.linalg import batches, cpu, lapack, spectral
from jittensor.kernels.linalg.batches import block, count_of, on_host
from jittensor.kernels.linalg.lapack import UNREAD, Work, asked
from jittensor.kernels.linalg.triangular import BLOCK, is_worth_cutting, subtract_product
from jittensor.kernels.matmul.cpu import multiply
from jittensor.kernels.matmul.matrices import transposed


def _reflecting(plan: Plan, name: str, target: Buffer, count: int, *arguments: object) -> None:
    """Call a routine that applies `count` reflections to `target`."""
    dtype, flops = target.dtype, 8 * count * target.shape[-2] * target.shape[-1]
    name = name.replace("or", "un", 1) if dtype.is_complex else name
    if target.numel:
        lapack.call(plan, name, dtype, target.shape[:-2], flops, *arguments, asked(dtype), UNREAD)


def _is_worth_blocks(target: Buffer, count: int) -> bool:
    return target.shape[-1] >= BLOCK // 2 and is_worth_cutting(target, count, 2 * BLOCK)


class _BlockReflector:
    """Applies up to BLOCK real reflections at once, as `I - V @ T @ V.mT`, with our own products."""

    def __init__(self, plan: Plan, largest_target: Buffer) -> None:
        self.plan, self.batch, (rows, columns) = plan, largest_target.shape[:-2], largest_target.shape[-2:]
        sides = (rows, BLOCK, columns, columns)
        self.memory = [plan.empty((*self.batch, BLOCK * side), largest_target.dtype) for side in sides]

    def apply(self, packed: Buffer, tau: Buffer, start: int, target: Buffer, adjoint: bool) -> None:
        """Those from `start` on, to the rows of `target` that they change."""
        plan, width = self.plan, min(BLOCK, tau.shape[-1] - start)
        rows, columns = target.shape[-2] - start, target.shape[-1]
        target = target.narrow(-2, start, rows)
        shapes = [(*self.batch, *each) for each in ((width, rows), (width, width), (columns, width), (columns, width))]
        V, T, projections, weights = [
            x.as_strided(shape, dense_strides(shape)) for x, shape in zip(self.memory, shapes, strict=True)
        ]
        V, T = plan.copy(transposed(V), block(packed, start, start + rows, start, start + width)), transposed(T)
        batches.keep_triangle(plan, V, upper=False)
        plan.fill(batches.diagonal_of(V), 1)
        scales = tau.narrow(-1, start, width)
        lapack.call(plan, "larft", V.dtype, self.batch, 4 * rows * width**2, "F", "C", rows, width, V, scales, T)
        batches.keep_triangle(plan, T, upper=True)
        multiply(plan, projections, transposed(target), V)
        multiply(plan, weights, projections, T if adjoint else transposed(T))
        subtract_product(plan, target, V, transposed(weights))


def _triangularise(plan: Plan, a: Buffer, tau: Buffer) -> None:
    (rows, columns), count = a.shape[-2:], tau.shape[-1]
    if cpu.suits(plan, a, count_of(a)):
        cpu.transform(plan, cpu.householder, a, a, tau)
        return
    if not _is_worth_blocks(a, count):
        _reflecting(plan, "geqrf", a, count, rows, columns, a, tau)
        return
    reflector = _BlockReflector(plan, a)
    for start in range(0, count, BLOCK):
        end = min(start + BLOCK, count)
        _triangularise(plan, block(a, start, rows, start, end), tau.narrow(-1, start, end - start))
        if end < columns:
            reflector.apply(a, tau, start, block(a, 0, rows, end, columns), adjoint=True)


def _multiply_out(plan: Plan, q: Buffer, packed: Buffer, tau: Buffer) -> None:
    (rows, columns), count = q.shape[-2:], tau.shape[-1]
    if not _is_worth_blocks(q, count):
        plan.copy(q.narrow(-1, 0, count), packed.narrow(-1, 0, count))
        if cpu.suits(plan, q, count_of(q)):
            cpu.transform(plan, cpu.multiply_out, q, q, tau)
        else:
            _reflecting(plan, "orgqr", q, count, rows, columns, count, q, tau)
        return
    reflector = _BlockReflector(plan, batches.set_identity(plan, q))
    for start in reversed(range(0, count, BLOCK)):
        reflector.apply(packed, tau, start, block(q, 0, rows, start, columns), adjoint=False)


@on_host
def geqrf(plan: Plan, out: tuple[Buffer, Buffer], self: Buffer) -> None:
    _triangularise(plan, plan.copy(out[0], self), out[1])


@on_host
def qr(plan: Plan, out: tuple[Buffer, Buffer], A: Buffer, mode: str) -> None:
    (q, r), tau = out, plan.empty((*A.shape[:-2], min(A.shape[-2:])), A.dtype)
    packed = plan.copy(r, A) if r.shape == A.shape else batches.working_copy(plan, A)
    _triangularise(plan, packed, tau)
    if mode != "r":
        _multiply_out(plan, q, packed, tau)
    if packed is not r:
        plan.copy(r, packed.narrow(-2, 0, r.shape[-2]))
    batches.keep_triangle(plan, r, upper=True)


@on_host
def householder_product(plan: Plan, out: Buffer, input: Buffer, tau: Buffer) -> None:
    _multiply_out(plan, out, input, plan.contiguous(tau))


@on_host
def reflect(plan: Plan, out: Buffer, input: Buffer, tau: Buffer, other: Buffer, adjoint: bool) -> None:
    count, tau = tau.shape[-1], plan.contiguous(tau)
    plan.copy(out, other)
    if _is_worth_blocks(out, count):
        reflector = _BlockReflector(plan, out)
        for start in range(0, count, BLOCK)[:: 1 if adjoint else -1]:
            reflector.apply(input, tau, start, out, adjoint)
    elif count:
        # The routine writes to the vectors for a while.
        vectors = batches.working_copy(plan, input.narrow(-1, 0, count))
        letter = "TC"[out.dtype.is_complex] if adjoint else "N"
        _reflecting(plan, "ormqr", out, count, "L", letter, *out.shape[-2:], count, vectors, tau, out)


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
