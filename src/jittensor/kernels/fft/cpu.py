"""The step between the two passes into which a long transform is split."""

from __future__ import annotations

import math

from jittensor.codegen.vocabulary import In, Out, cast
from jittensor.core import dtypes
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.pointwise.elementary import cos, sin


def _roots(start: int, stop: int, out: Out, step: float) -> None:
    for index in range(start, stop):
        angle = cast(index, dtypes.float64) * step
        out[index] = complex(cos(angle), sin(angle))


def _turn_rows(start: int, stop: int, x: Out, coarse: In, fine: In, rows: int, columns: int) -> None:
    """The power `row * column` is `high * columns + low`, so two short tables hold every factor."""
    for item in range(start, stop):
        row, line, high, low = item % rows, x + item * columns, 0, 0
        for column in range(columns):
            line[column] = line[column] * (coarse[high] * fine[low])
            carry = int(low + row >= columns)
            high, low = high + carry, low + row - carry * columns


def twiddle(plan: Plan, x: Buffer, sign: int) -> None:
    """Multiply element (r, c) of each wide, contiguous matrix by exp(sign 2 pi i r c / its size)."""
    rows, columns = x.shape[-2:]
    coarse, fine = plan.empty((rows,), dtypes.complex128), plan.empty((columns,), dtypes.complex128)
    plan.launch(_roots, rows, 20.0, coarse, sign * math.tau / rows)
    plan.launch(_roots, columns, 20.0, fine, sign * math.tau / (rows * columns))
    plan.launch(_turn_rows, x.numel // columns, 2.0 * columns, x, coarse, fine, rows, columns)
