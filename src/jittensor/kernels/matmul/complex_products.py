"""A complex product as a real one of twice the depth and width, since the tile has no complex Vecs."""

from __future__ import annotations

from jittensor.codegen.vocabulary import In, Out, Scalar, divide_unsigned
from jittensor.core.spec import Spec
from jittensor.dispatch import Buffer, Plan
from jittensor.dispatch import Scalar as Number
from jittensor.kernels.matmul.matrices import stored, with_adjacent_columns


def _expand_element(index: int, out: Out, b: In, columns: int, alpha: Scalar) -> None:
    """Each row becomes two: what the left operand's real part multiplies, and what its imaginary part does."""
    value = b[index] if alpha == 1 else b[index] * alpha
    at = index + divide_unsigned(index, columns) * columns
    out[at], out[at + columns] = value, complex(-value.imag, value.real)


def _scale_element(index: int, x: Out, factor: Scalar) -> None:
    if factor != 1:
        x[index] = 0 if factor == 0 else x[index] * factor


def _parts(x: Buffer) -> Buffer:
    """The real and imaginary parts of adjacent columns, side by side."""
    shape, strides = (*x.shape[:-1], 2 * x.shape[-1]), (*[2 * step for step in x.strides[:-1]], 1)
    return Buffer(Spec.of(shape, x.dtype.to_real(), x.spec.device, strides), x.origin, x.offset)


def real_operands(
    plan: Plan, result: Buffer, a: Buffer, b: Buffer, addend: Buffer | None, alpha: Number, beta: Number
) -> tuple[Buffer, Buffer, Buffer]:
    """Real views c, x and y such that `c += x @ y` completes the contiguous `result`; `c = x @ y` without an addend."""
    dtype, (depth, columns) = result.dtype, b.shape[-2:]
    source = plan.contiguous(b.as_strided((*stored(b).shape[:-2], depth, columns), b.strides))
    expanded = plan.empty((*source.shape[:-2], 2 * depth, columns), dtype)
    plan.for_each(_expand_element, source.numel, 2.0, expanded, source, columns, alpha.to(dtype))
    if addend is not None:
        plan.for_each(_scale_element, result.numel, 1.0, plan.copy(result, addend), beta.to(dtype))
    right = expanded.expand((*b.shape[:-2], *expanded.shape[-2:]))
    return _parts(result), _parts(with_adjacent_columns(plan, a, dtype)), _parts(right)
