from __future__ import annotations

from typing import Any

from jittensor.codegen.vocabulary import In, Out, is_bool
from jittensor.core.shapes import wrap_dim
from jittensor.dispatch import Buffer, Plan, Scalar
from jittensor.kernels.arrange.walk import visit
from jittensor.kernels.pointwise.engine import fitted, map_elements
from jittensor.kernels.pointwise.layout import distinct


def _add_product(addend: Any, a: Any, b: Any, beta: Any, alpha: Any) -> Any:
    if is_bool(a):
        return alpha & a & b if addend is None else (beta & addend) | (alpha & a & b)
    return alpha * a * b if addend is None else beta * addend + alpha * a * b


def addr(plan: Plan, out: Buffer, self: Buffer, vec1: Buffer, vec2: Buffer, beta: Scalar, alpha: Scalar) -> None:
    addend = plan.converted(distinct(self), out.dtype) if beta.map(bool).value else None
    row, column = [plan.converted(each, out.dtype) for each in (vec2, vec1)]
    column = column.as_strided((column.numel, 1), (column.strides[0], 0))
    factors = [fitted(each, out.dtype).to(out.dtype) for each in (beta, alpha)]
    map_elements(plan, _add_product, out, addend, column, row, *factors)


def _cross(at: Any, out: Out, a: In, b: In, steps: Any) -> None:
    out, a, b = out + at[0], a + at[1], b + at[2]
    ax, ay, az = a[0], a[steps[1]], a[2 * steps[1]]
    bx, by, bz = b[0], b[steps[2]], b[2 * steps[2]]
    out[0], out[steps[0]], out[2 * steps[0]] = ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx


def cross(plan: Plan, out: Buffer, self: Buffer, other: Buffer, dim: int) -> None:
    dim, operands = wrap_dim(dim, out.ndim), (out, self.expand(out.shape), other.expand(out.shape))
    strides, steps = [x.strides for x in operands], tuple([x.strides[dim] for x in operands])
    visit(plan, _cross, out.narrow(dim, 0, 1).shape, strides, (1, 1, 1), 1.5, *operands, steps)
