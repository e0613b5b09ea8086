"""Layer and RMS normalisation of contiguous rows. RMS normalisation is the one without a mean."""

from __future__ import annotations

from typing import Any

from jittensor.codegen.vocabulary import In, Out, cast, fma, lanes, like, memset, prefetch, sqrt, vload_first
from jittensor.core import dtypes
from jittensor.core.dtypes import float64
from jittensor.dispatch import Buffer, Plan, Scalar
from jittensor.kernels.norm.layers import planners
from jittensor.kernels.norm.moments import mean_and_variance, sum_products
from jittensor.kernels.norm.operands import beside
from jittensor.kernels.sweeps import filled, moved, read, span, sweep, sweep_sums, within, write

# Each block of rows sums its own share of the parameters' gradients. These bound the rows of a block.
_BLOCKS_WANTED, _BLOCK_ELEMENTS, _FEWEST_ROWS, _MOST_ROWS = 64, 16384, 4, 1024


def _fetch_ahead(pointer: In, at: int) -> None:
    prefetch(pointer, at)
    prefetch(pointer, at + lanes(pointer))


def _normalise(
    state: None, at: int, left: Any, out: Out, x: In, weight: Any, bias: Any, mean: Any, rstd: Any, count: int
) -> None:
    _fetch_ahead(x, at + count)
    value = (read(x, at, left) - mean) * rstd
    if weight is not None:
        value *= read(weight, at, left)
    if bias is not None:
        value += read(bias, at, left)
    write(out, at, left, value)


def _forward(
    start: int,
    stop: int,
    out: Out,
    means: Out | None,
    rstds: Out,
    x: In,
    weight: In | None,
    bias: In | None,
    count: int,
    eps: Any,
) -> None:
    for row in range(start, stop):
        source = x + row * count
        if means is None:
            mean, variance = like(0, x), sum_products(source, None, like(0, x), 1, 0, count)[1] / count
        else:
            wide_mean, variance = mean_and_variance(source, 1, 0, count)
            means[row] = mean = like(wide_mean, x)
        rstds[row] = rstd = like(1.0 / sqrt(variance + eps), x)
        sweep(_normalise, None, x, 0, count, out + row * count, source, weight, bias, mean, rstd, count)


def _add_row(totals: Any, at: int, left: Any, sums: Any, grad: In, x: In, weight: Any, mean: Any, rstd: Any) -> Any:
    """Adds to the parameters' gradients, and to the two sums that the input's gradient needs."""
    g, normal = read(grad, at, left), within((read(x, at, left) - mean) * rstd, left)
    if sums[0] is not None:
        write(sums[0], at, left, fma(g, normal, read(sums[0], at, left)))
    if sums[1] is not None:
        write(sums[1], at, left, g + read(sums[1], at, left))
    if weight is not None:
        g *= read(weight, at, left)
    return totals[0] + g, fma(g, normal, totals[1])


def _write_gradient(
    state: None, at: int, left: Any, out: Out, grad: In, x: In, weight: Any, row: Any, count: int
) -> None:
    _fetch_ahead(x, at + count)
    _fetch_ahead(grad, at + count)
    mean, rstd, shift, slope = row
    g = read(grad, at, left)
    if weight is not None:
        g *= read(weight, at, left)
    write(out, at, left, fma((read(x, at, left) - mean) * rstd, -slope, g - shift) * rstd)


def _backward(
    start: int,
    stop: int,
    out: Out | None,
    weight_sums: Out | None,
    bias_sums: Out | None,
    grad: In,
    x: In,
    means: In | None,
    rstds: In,
    weight: In | None,
    rows: int,
    block_rows: int,
    count: int,
) -> None:
    zeros, share = (filled(0, x), filled(0, x)), 1.0 / cast(count, float64)
    for block in range(start, stop):
        sums = moved(weight_sums, block * count), moved(bias_sums, block * count)
        if weight_sums is not None:
            memset(weight_sums + block * count, 0, count)
        if bias_sums is not None:
            memset(bias_sums + block * count, 0, count)
        for row in range(block * block_rows, min(rows, (block + 1) * block_rows)):
            g, source = grad + row * count, x + row * count
            mean, rstd = like(0 if means is None else means[row], x), like(rstds[row], x)
            total, moment = sweep_sums(_add_row, zeros, x, count, sums, g, source, weight, mean, rstd)
            if out is not None:
                factors = mean, rstd, like(0 if means is None else total * share, x), like(moment * share, x)
                sweep(_write_gradient, None, x, 0, count, out + row * count, g, source, weight, factors, count)


def _add_blocks(start: int, stop: int, out: Out, sums: In, blocks: int, count: int) -> None:
    width = span(sums)
    for item in range(start, stop):
        at = item * width
        total = cast(filled(0, sums), float64)
        for block in range(blocks):
            total += vload_first(sums, block * count + at, count - at, 0, width)
        write(out, at, count - at, total)


def _plan_forward(plan: Plan, out: Any, operands: Any, count: int, eps: Scalar) -> None:
    _, _, rstds = out
    plan.launch(_forward, rstds.numel, 20 + 0.15 * count, *out, *operands, count, eps)


def _plan_backward(
    plan: Plan, out: Any, grad: Buffer, input: Buffer, count: int, means: Any, rstds: Buffer, weight: Any
) -> None:
    rows, compute = rstds.numel, dtypes.compute_type(input.dtype)
    block_rows = min(_MOST_ROWS, max(_FEWEST_ROWS, _BLOCK_ELEMENTS // count, -(-rows // _BLOCKS_WANTED)))
    blocks = -(-rows // block_rows)
    result, *gradients = out
    sums = [
        each if each is None or (blocks == 1 and each.dtype is compute) else plan.empty((blocks, count), compute)
        for each in gradients
    ]
    operands = [plan.contiguous(grad), plan.contiguous(input), means and plan.contiguous(means), plan.contiguous(rstds)]
    cost = min(rows, block_rows) * (15 + 0.25 * count)
    plan.launch(_backward, blocks, cost, result, *sums, *operands, beside(plan, weight, input), rows, block_rows, count)
    for gradient, parts in zip(gradients, sums, strict=True):
        if gradient is not parts:
            plan.launch(_add_blocks, -(-count // span(compute)), 3 + 3 * blocks, gradient, parts, blocks, count)


globals().update(planners(_plan_forward, _plan_backward))
