"""Chooses who computes a product on CUDA: cuBLAS, or one of our kernels."""

from __future__ import annotations

from functools import partial
from math import prod

from jittensor.core import dtypes
from jittensor.dispatch import Buffer, Plan, Scalar
from jittensor.kernels.matmul import cuda_library, cuda_tiles, operators
from jittensor.kernels.matmul.matrices import folded, transposed
from jittensor.kernels.pointwise.engine import map_elements

# A warp has too little to do in a sum of fewer terms, and takes too long over one of more.
_SHORTEST_ROW, _LONGEST_ROW = 128, 1 << 14
# Fewer tiles than this leave the device idle, so their sums are split into runs of at least this length.
_ENOUGH_TILES, _SHORTEST_RUN = 256, 2048

Operands = tuple[Buffer, ...]


def _flipped(out: Buffer, a: Buffer, b: Buffer, addend: Buffer) -> Operands:
    return transposed(out), transposed(b), transposed(a), transposed(addend)


def _awkwardness(operands: Operands) -> tuple[int, int]:
    return sum([not cuda_library.is_matrix(x) for x in operands[:3]]), prod(operands[0].shape[:-2])


def _simplest(operands: Operands) -> Operands:
    """The same product with unit strides and then with the shortest batch. A lone column becomes a lone row."""
    operands = min((folded(*operands), folded(*_flipped(*operands)), operands), key=_awkwardness)
    return _flipped(*operands) if operands[0].shape[-1] == 1 else operands


def _is_dot_products(a: Buffer, b: Buffer) -> bool:
    return (
        a.shape[-2] == 1 and _SHORTEST_ROW <= a.shape[-1] <= _LONGEST_ROW and (b.strides[-2] == 1 or b.shape[-1] == 1)
    )


def _launch(plan: Plan, out: Buffer, a: Buffer, b: Buffer, addend: Buffer, alpha: Scalar, beta: Scalar) -> None:
    launch = cuda_tiles.launch_row if _is_dot_products(a, b) else cuda_tiles.launch_tiles
    launch(plan, out, a, b, addend, alpha, beta)


def _sum_of_runs(plan: Plan, a: Buffer, b: Buffer, runs: int) -> Buffer:
    """`a @ b`, with each of so many runs of the sum as a member of the batch."""
    depth, one, zero = a.shape[-1], plan.constant(1), plan.constant(0)
    length = -(-depth // (16 * runs)) * 16
    runs, rest = divmod(depth, length)
    partials = plan.empty((runs + bool(rest), *a.shape[:-1], b.shape[-1]), dtypes.compute_type(a.dtype))
    for first, count, size in [(0, runs, length), (runs, 1, rest)][: 1 + bool(rest)]:
        left, right = [
            x.as_strided((count, *x.shape[:-1], size), (length * step, *x.strides), first * length * step)
            for x, step in ((a, a.strides[-1]), (transposed(b), b.strides[-2]))
        ]
        part = partials.narrow(0, first, count)
        _launch(plan, part, left, transposed(right), part, one, zero)
    return plan.run("sum.dim_IntList", partials, (0,))


def multiply(
    plan: Plan,
    out: Buffer,
    a: Buffer,
    b: Buffer,
    addend: Buffer | None = None,
    beta: Scalar | None = None,
    alpha: Scalar | None = None,
) -> None:
    """Plan `out = alpha * a @ b + beta * addend`. The operands' batch dimensions broadcast to those of `out`.

    `out` may be of the operands' compute type, and may itself be the addend.
    """
    batch, has_addend = out.shape[:-2], addend is not None
    a, b = a.expand((*batch, *a.shape[-2:])), b.expand((*batch, *b.shape[-2:]))
    out, a, b, shaped = _simplest((out, a, b, out if addend is None else addend.expand(out.shape)))
    if a.shape[-1] and not _is_dot_products(a, b) and cuda_library.serves(plan, a.dtype):
        cuda_library.multiply(plan, out, a, b, shaped if has_addend else None, beta, alpha)
        return
    alpha = (plan.constant(1) if alpha is None else alpha).to(out.dtype)
    beta = (plan.constant(int(has_addend)) if beta is None else beta).to(out.dtype)
    runs = min(_ENOUGH_TILES // cuda_tiles.tile_count(out), a.shape[-1] // _SHORTEST_RUN)
    if runs > 1 and not _is_dot_products(a, b):
        map_elements(
            plan, cuda_tiles.finished, out, _sum_of_runs(plan, a, b, runs), shaped, alpha, beta, vectorised=False
        )
    else:
        _launch(plan, out, a, b, shaped, alpha, beta)


addmm = partial(operators.addmm, multiply)
matmul = partial(operators.matmul, multiply)
addmm_as = partial(operators.addmm_as, multiply)
matmul_as = partial(operators.matmul_as, multiply)
linear = partial(operators.linear, multiply)
sum_outer_products = partial(operators.sum_outer_products, multiply)


def vdot(plan: Plan, out: Buffer, self: Buffer, other: Buffer) -> None:
    matmul(plan, out, plan.run("_conj_physical", self) if self.dtype.is_complex else self, other)
