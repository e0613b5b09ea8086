from __future__ import annotations

from functools import partial

from jittensor.kernels.matmul import operators
from jittensor.kernels.matmul.products import multiply

addmm = partial(operators.addmm, multiply)
matmul = partial(operators.matmul, multiply)
linear = partial(operators.linear, multiply)
sum_outer_products = partial(operators.sum_outer_products, multiply)
