"""Each product, as one batched matrix product, which each device supplies as `multiply`."""

from __future__ import annotations

from collections.abc import Callable
from math import prod
from typing import Any

from jittensor.core.shapes import memory_order
from jittensor.dispatch import Buffer, Plan, Scalar
from jittensor.kernels.matmul.matrices import transposed

# Takes `plan, out, a, b`, and optionally `addend, beta, alpha`.
Multiply = Callable[..., None]


def _unsqueezed(x: Buffer, dim: int) -> Buffer:
    return x.as_strided((*x.shape[:dim], 1, *x.shape[dim:]), (*x.strides[:dim], 0, *x.strides[dim:]))


def addmm(
    multiply: Multiply,
    plan: Plan,
    out: Buffer,
    self: Buffer | None,
    a: Buffer,
    b: Buffer,
    beta: Scalar | None,
    alpha: Scalar | None,
) -> None:
    """A vector on the left is one row, and one on the right is one column."""
    results = [out] if self is None else [out, self.expand(out.shape)]
    if b.ndim == 1:
        b, results = _unsqueezed(b, 1), [_unsqueezed(x, x.ndim) for x in results]
    if a.ndim == 1:
        a, results = _unsqueezed(a, 0), [_unsqueezed(x, x.ndim - 1) for x in results]
    multiply(plan, results[0], a, b, None if self is None else results[1], beta, alpha)


def matmul(multiply: Multiply, plan: Plan, out: Buffer, self: Buffer, other: Buffer) -> None:
    addmm(multiply, plan, out, None, self, other, None, None)


def matmul_as(multiply: Multiply, plan: Plan, out: Buffer, self: Buffer, other: Buffer, out_dtype: Any) -> None:
    multiply(plan, out, self, other)


def addmm_as(multiply: Multiply, plan: Plan, out: Buffer, self: Buffer, a: Buffer, b: Buffer, *options: Any) -> None:
    _, beta, alpha = options
    multiply(plan, out, a, b, self, beta, alpha)


def linear(multiply: Multiply, plan: Plan, out: Buffer, input: Buffer, weight: Buffer, bias: Buffer | None) -> None:
    addend = bias and plan.converted(bias, out.dtype)
    addmm(multiply, plan, out, addend, input, transposed(weight) if weight.ndim == 2 else weight, None, None)


def sum_outer_products(multiply: Multiply, plan: Plan, out: Buffer, self: Buffer, other: Buffer) -> None:
    # The rows may be taken in any order, and that of memory often saves a copy.
    leading = self.shape[:-1]
    order = (*memory_order(leading, self.strides[:-1], other.strides[:-1]), len(leading))
    left, right = [plan.reshape(x.permute(order), (prod(leading), x.shape[-1])) for x in (self, other)]
    multiply(plan, out, transposed(left), right)
