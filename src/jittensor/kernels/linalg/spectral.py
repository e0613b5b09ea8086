"""Eigenvalues and singular values. Each planner also serves the operator that gives the values alone."""

from __future__ import annotations

from typing import Any

from jittensor.codegen.vocabulary import In, Out, rolled
from jittensor.core import dtypes
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.linalg import batches, lapack
from jittensor.kernels.linalg.batches import on_host
from jittensor.kernels.linalg.lapack import Work, asked

# LAPACK spends about as long on each element of a small matrix as on this many operations of a large one.
_FLOPS_PER_ELEMENT = 5000


def iterate(plan: Plan, name: str, a: Buffer, *arguments: Any) -> None:
    """Call an iterative routine, whose last argument says whether it converged."""
    (rows, columns), info = a.shape[-2:], plan.empty(a.shape[:-2], dtypes.int32)
    flops = rows * columns * (_FLOPS_PER_ELEMENT + 20 * min(rows, columns))
    lapack.call(plan, name, a.dtype, info.shape, flops, *arguments, info)
    batches.check_info(plan, info, "the algorithm failed to converge, as the input matrix is ill-conditioned")


def real_work(dtype: dtypes.dtype, count: int | None) -> tuple[Work, ...]:
    """The work array that only the complex form of a routine takes."""
    return (Work(dtype.to_real(), count and lapack.check_count(count, "the work array")),) * dtype.is_complex


def _absent(dtype: dtypes.dtype) -> tuple[Work, int]:
    """For a matrix that is not asked for."""
    return Work(dtype, 1), 1


def _finite_copy(plan: Plan, x: Buffer) -> Buffer:
    copy = batches.working_copy(plan, x)
    batches.check_finite(plan, copy)
    return copy


@on_host
def singular_values(plan: Plan, out: Buffer, A: Buffer) -> None:
    a, dtype, count = _finite_copy(plan, A), A.dtype, out.shape[-1]
    work = asked(dtype), *real_work(dtype, 7 * count), Work(dtypes.int32, 8 * count)
    iterate(plan, "gesdd", a, "N", *a.shape[-2:], a, out, *_absent(dtype) * 2, *work)


@on_host
def svd(plan: Plan, out: tuple[Buffer, ...], A: Buffer, full_matrices: bool, driver: str | None) -> None:
    (left, values, right), dtype, (count, longer) = out, A.dtype, sorted(A.shape[-2:])
    if not count:
        batches.set_identity(plan, left)
        batches.set_identity(plan, right)
        return
    # LAPACK's own sum for this would overflow unnoticed.
    lapack.check_count(4 * count**2 + 7 * count + longer, "the work array")
    a = _finite_copy(plan, A)
    reals = real_work(dtype, dtype.is_complex * count * max(5 * count + 5, 2 * longer + 2 * count + 1))
    work = asked(dtype), *reals, Work(dtypes.int32, 8 * count)
    iterate(plan, "gesdd", a, "SA"[full_matrices], *a.shape[-2:], a, values, left, right, *work)


@on_host
def eigh(plan: Plan, out: Any, self: Buffer, UPLO: str) -> None:
    has_vectors, size, dtype, triangle = not isinstance(out, Buffer), self.shape[-1], self.dtype, UPLO.upper()
    values, a = (out[0], plan.copy(out[1], self)) if has_vectors else (out, batches.working_copy(plan, self))
    lapack.check_count((2 * size**2 + 6 * size + 1) * has_vectors, "the work array")
    batches.check_finite(plan, a, triangle)
    work = asked(dtype), *[asked(dtype.to_real())] * dtype.is_complex, asked(dtypes.int32)
    iterate(plan, "heevd" if dtype.is_complex else "syevd", a, "NV"[has_vectors], triangle, size, a, values, *work)


def _join_pairs(start: int, stop: int, values: Out, vectors: Any, real: In, imag: In, packed: Any, size: int) -> None:
    """The two columns of a conjugate pair hold the real and imaginary parts of the first one's vector."""
    for index in rolled(start, stop):
        part = imag[index]
        values[index] = complex(real[index], part)
        if vectors is not None:
            first = packed + (index - int(part < 0)) * size
            for row in rolled(size):
                second = 0 if part == 0 else first[size + row]
                vectors[index * size + row] = complex(first[row], -second if part < 0 else second)


@on_host
def eig(plan: Plan, out: Any, self: Buffer) -> None:
    values, vectors = (out, None) if isinstance(out, Buffer) else out
    a, size, dtype = _finite_copy(plan, self), self.shape[-1], self.dtype
    parts = [values] if dtype.is_complex else [plan.empty(values.shape, dtype) for _ in range(2)]
    packed = vectors if dtype.is_complex or vectors is None else plan.allocate(a.spec)
    job, right = ("N", _absent(dtype)) if packed is None else ("V", (packed,))
    iterate(
        plan, "geev", a, "N", job, size, a, *parts, *_absent(dtype), *right, asked(dtype), *real_work(dtype, 2 * size)
    )
    if not dtype.is_complex:
        plan.launch(_join_pairs, values.numel, 2.0 + size, values, vectors, *parts, packed, size)
