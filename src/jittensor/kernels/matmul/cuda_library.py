"""Lays out a product as cuBLAS takes it: matrices with one unit stride, and a batch with one stride."""

from __future__ import annotations

import itertools
from math import prod

from jittensor.codegen.arguments import Address
from jittensor.codegen.vocabulary import In, Out, remainder_unsigned
from jittensor.core import dtypes
from jittensor.core.shapes import merge_dims
from jittensor.dispatch import Buffer, Plan, Scalar
from jittensor.kernels.matmul.matrices import stored, transposed
from jittensor.runtime.cuda import cublas
from jittensor.runtime.cuda.session import architecture, is_emulated
from jittensor.runtime.launch import Launch

# A call costs the host about as long as the device takes to copy this many bytes.
_CALL_BYTES = 8 << 20


def serves(plan: Plan, dtype: dtypes.dtype) -> bool:
    if is_emulated() or dtype not in cublas.DATA_TYPES:
        return False
    return dtype is not dtypes.bfloat16 or architecture(plan.device) >= 80


def _pitch(x: Buffer) -> int:
    """The leading dimension of a row-major matrix, or 0 if it is not one. A dimension of size 1 has any stride."""
    (rows, columns), (row_step, column_step) = x.shape[-2:], x.strides[-2:]
    if columns > 1 and column_step != 1:
        return 0
    return columns if rows == 1 else row_step if row_step >= columns else 0


def is_matrix(x: Buffer) -> bool:
    return bool(_pitch(x) or _pitch(transposed(x)))


def _dense(plan: Plan, x: Buffer) -> Buffer:
    """A contiguous copy, unless only its transpose reads `x` in order."""
    if 0 < x.strides[-2] < x.strides[-1]:
        return transposed(plan.contiguous(transposed(x)))
    return plan.contiguous(x)


def _as_matrices(plan: Plan, x: Buffer) -> Buffer:
    if is_matrix(x):
        return x
    return _dense(plan, x.as_strided((*stored(x).shape[:-2], *x.shape[-2:]), x.strides)).expand(x.shape)


def _has_flat_batch(x: Buffer) -> bool:
    return len(merge_dims(x.shape[:-2], x.strides[:-2])[0]) == 1


def _prefers_copies(operands: tuple[Buffer, ...]) -> bool:
    """Whether flattening the batch costs less than a call for each index of all its dimensions but the longest."""
    sizes, _ = merge_dims(operands[0].shape[:-2], *[x.strides[:-2] for x in operands])
    copied = sum([_CALL_BYTES + x.numel * x.dtype.itemsize for x in operands if not _has_flat_batch(x)])
    return copied < (prod(sizes) // max(sizes) - 1) * _CALL_BYTES


def _operand(x: Buffer, batch_step: int) -> cublas.Matrix:
    pitch = _pitch(x)
    return cublas.Matrix(x.dtype, not pitch, pitch or _pitch(transposed(x)), batch_step)


def _repeat_bias(index: int, out: Out, bias: In, columns: int) -> None:
    out[index] = bias[remainder_unsigned(index, columns)]


def _is_one(value: complex) -> bool:
    return value == 1


def _is_bias(out: Buffer, a: Buffer, addend: Buffer, factors: tuple[Scalar | None, ...]) -> bool:
    if prod(out.shape[:-2]) > 1 or min(*out.shape[-2:], a.shape[-1]) == 1 or not out.is_contiguous:
        return False
    if addend.strides[-2:] != (0, 1) or not addend.dtype is out.dtype is a.dtype or a.dtype.is_complex:
        return False
    return all(each is None or each.map(_is_one).value for each in factors)


def _call(
    plan: Plan, out: Buffer, a: Buffer, b: Buffer, addend: Buffer | None, beta: Scalar | None, alpha: Scalar | None
) -> None:
    """Read as column-major, the row-major `out` is the transpose of the product, so the operands change places."""
    sizes, steps = merge_dims(out.shape[:-2], b.strides[:-2], a.strides[:-2], out.strides[:-2])
    dims = sorted(zip(sizes, *steps, strict=True))
    count, *batch_steps = dims.pop()
    (rows, columns), operands = out.shape[-2:], (b, a, out)
    gemm = cublas.Gemm(plan.device, columns, rows, a.shape[-1], count, *map(_operand, operands, batch_steps))
    if addend is not None and _is_bias(out, a, addend, (beta, alpha)):
        arguments = (Address(out.dtype), Address(out.dtype), columns)
        repeat = Launch(_repeat_bias, out.numel, 1.0, arguments, per_item=True, device=plan.device)
        plan.call(cublas.BiasedGemm(gemm, repeat).run, *operands, addend)
        return
    if addend is not None and (addend.origin, addend.offset, addend.strides) != (out.origin, out.offset, out.strides):
        plan.copy(out, addend)
    factors = (
        1 if alpha is None else alpha.to(out.dtype),
        int(addend is not None) if beta is None else beta.to(out.dtype),
    )
    for index in itertools.product(*[range(dim[0]) for dim in dims]):
        skips = [sum([at * dim[position] for at, dim in zip(index, dims, strict=True)]) for position in (1, 2, 3)]
        plan.call(gemm.run, *[x.as_strided((), (), skip) for x, skip in zip(operands, skips, strict=True)], *factors)


def multiply(
    plan: Plan, out: Buffer, a: Buffer, b: Buffer, addend: Buffer | None, beta: Scalar | None, alpha: Scalar | None
) -> None:
    """All have the same batch dimensions, and no dimension is empty."""
    if not _pitch(out) and _pitch(transposed(out)):
        out, a, b, addend = transposed(out), transposed(b), transposed(a), addend and transposed(addend)
    result = out if _pitch(out) else plan.empty(out.shape, out.dtype)
    a, b = _as_matrices(plan, a), _as_matrices(plan, b)
    if _prefers_copies((result, a, b)):
        a, b = [x if _has_flat_batch(x) else _dense(plan, x) for x in (a, b)]
        result = result if _has_flat_batch(result) else plan.empty(out.shape, out.dtype)
    _call(plan, result, a, b, addend, beta, alpha)
    if result is not out:
        plan.copy(out, result)
