from __future__ import annotations

from functools import partial

from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.matmul import operators
from jittensor.kernels.matmul.complex_products import launch_complex_dots
from jittensor.kernels.matmul.products import multiply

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
