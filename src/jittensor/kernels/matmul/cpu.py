"""Chooses the CPU's kernel for a product.

None splits a sum between threads, and the order of a sum depends on the shapes and strides alone.
"""

from __future__ import annotations

from functools import partial

from jittensor.codegen.vocabulary import lanes
from jittensor.core import dtypes
from jittensor.dispatch import Buffer, Plan, Scalar
from jittensor.kernels.matmul import operators
from jittensor.kernels.matmul.complex_products import launch_complex_dots, real_operands
from jittensor.kernels.matmul.cpu_blocks import launch_blocks
from jittensor.kernels.matmul.cpu_dots import DOT_COLUMNS, MOST_DOT_ROWS, launch_dots
from jittensor.kernels.matmul.cpu_pairs import launch_pairs, pairs_pay
from jittensor.kernels.matmul.matrices import folded, transposed
from jittensor.kernels.matmul.small import is_small, launch_small


def _launch_complex(plan: Plan, out: Buffer, a: Buffer, b: Buffer, addend: Buffer, alpha: Scalar, beta: Scalar) -> None:
    result, is_added = out if out.is_contiguous else plan.empty(out.shape, out.dtype), addend is not out
    c, x, y = real_operands(plan, result, a, b, addend if is_added else None, alpha, beta)
    launch_blocks(plan, c, x, y, c, alpha.map(bool, dtype=dtypes.bool), plan.constant(int(is_added)))
    if result is not out:
        plan.copy(out, result)


def _prefers_dots(a: Buffer, b: Buffer) -> bool:
    """Dot products spare a transposed `b` its packing, at the price of a sum across lanes for each result."""
    (rows, depth), width = a.shape[-2:], lanes(a.dtype)
    if a.dtype.is_complex:
        return rows == 1
    if b.shape[-1] < DOT_COLUMNS and rows < DOT_COLUMNS and depth >= 16 * width:
        return True
    return b.strides[-2] == 1 and depth > 1 and rows <= min(MOST_DOT_ROWS, 1 + depth // (2 * width))


def multiply(
    plan: Plan,
    out: Buffer,
    a: Buffer,
    b: Buffer,
    addend: Buffer | None = None,
    beta: Scalar | None = None,
    alpha: Scalar | None = None,
) -> None:
    """Plan `out = alpha * a @ b + beta * addend`. The operands' batch dimensions broadcast to those of `out`."""
    batch = out.shape[:-2]
    alpha = plan.constant(1) if alpha is None else alpha
    beta = plan.constant(int(addend is not None)) if beta is None else beta
    a, b = a.expand((*batch, *a.shape[-2:])), b.expand((*batch, *b.shape[-2:]))
    out, a, b, shaped = folded(out, a, b, out if addend is None else addend.expand(out.shape))
    rows, columns = out.shape[-2:]
    if is_small(out, b):
        launch_small(plan, out, a, b, shaped, alpha, beta)
        return
    if columns < rows and (columns == 1 or _prefers_dots(transposed(b), transposed(a))):
        out, a, b, shaped = transposed(out), transposed(b), transposed(a), transposed(shaped)
    if out.dtype.is_complex:
        launch = launch_complex_dots if _prefers_dots(a, b) else _launch_complex
    else:
        launch = launch_dots if _prefers_dots(a, b) else launch_pairs if pairs_pay(a, b) else launch_blocks
    launch(plan, out, a, b, out if addend is None else shaped, alpha, beta)


addmm = partial(operators.addmm, multiply)
matmul = partial(operators.matmul, multiply)
addmm_as = partial(operators.addmm_as, multiply)
matmul_as = partial(operators.matmul_as, multiply)
linear = partial(operators.linear, multiply)
sum_outer_products = partial(operators.sum_outer_products, multiply)


def vdot(plan: Plan, out: Buffer, self: Buffer, other: Buffer) -> None:
    def multiply_conjugate(plan: Plan, out: Buffer, a: Buffer, b: Buffer, *absent: None) -> None:
        launch_complex_dots(plan, out, a, b, out, plan.constant(1), plan.constant(0), conjugates=True)

    operators.matmul(multiply_conjugate if out.dtype.is_complex else multiply, plan, out, self, other)
