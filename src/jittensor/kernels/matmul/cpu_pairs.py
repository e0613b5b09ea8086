"""Products of bfloat16 on a processor that multiplies pairs of them twice as fast as float32.

Two elements that are neighbours along the sum pass for one float32, so the main kernel packs and walks them unchanged.
"""

from __future__ import annotations

from math import prod
from typing import Any

from jittensor.codegen import target
from jittensor.codegen.vocabulary import In, Out, divide_unsigned, dot_pairs, rolled
from jittensor.core import dtypes
from jittensor.core.spec import Spec
from jittensor.dispatch import Buffer, Plan, Scalar
from jittensor.kernels.matmul.cpu_blocks import STREAMED_ROWS, launch_blocks
from jittensor.kernels.matmul.matrices import Planes, corner, describe, stored, transposed, with_adjacent_columns

# Only AMD has SSE4a. The gain is measured on no other maker's processor, and there float32 loses nothing.
HAS_FAST_PAIRS = target.has("avx512bf16") and target.has("sse4a")
_SHALLOWEST = 16


def pairs_pay(a: Buffer, b: Buffer) -> bool:
    rows, depth = a.shape[-2:]
    return HAS_FAST_PAIRS and a.dtype is b.dtype is dtypes.bfloat16 and rows > STREAMED_ROWS and depth >= _SHALLOWEST


def _pair_rows(start: int, stop: int, out: Out, x: In, of: Any, planes: Planes, depth: int, columns: int) -> None:
    """An item is two rows. An odd last row is paired with zeros."""
    pairs = depth + 1 >> 1
    for item in rolled(start, stop):
        plane = divide_unsigned(item, pairs)
        row = 2 * (item - plane * pairs)
        even, line = corner((x, of), planes, plane, row, 0), out + item * columns
        odd, kept = (even + of.row, 0xFFFF) if row + 1 < depth else (even, 0)
        for column in range(columns):
            line[column] = even[column] & 0xFFFF | (odd[column] & kept) << 16


def _as_words(x: Buffer, shape: tuple[int, ...], strides: list[int]) -> Buffer:
    return Buffer(Spec.of(shape, dtypes.float32, x.spec.device, tuple(strides)), x.origin, x.offset)


def _paired(plan: Plan, x: Buffer) -> Buffer:
    """A batch of (depth, columns) as float32 of half that depth. It is a view if the pairs lie side by side."""
    *batch, depth, columns = x.shape
    others = (*x.strides[:-2], x.strides[-1])
    shape = (*batch, -(-depth // 2), columns)
    if x.strides[-2] == 1 and not any(each % 2 for each in (depth, *others)):
        return _as_words(x, shape, [*[each // 2 for each in others[:-1]], 1, others[-1] // 2])
    own = x.as_strided((*stored(x).shape[:-2], depth, columns), x.strides)
    if x.strides[-2] == 1:
        padded = plan.empty((*own.shape[:-2], columns, depth + depth % 2), x.dtype)
        if depth % 2:
            plan.fill(padded.narrow(padded.ndim - 1, depth, 1), 0)
        plan.copy(padded.narrow(padded.ndim - 1, 0, depth), transposed(own))
        return _paired(plan, transposed(padded)).expand(shape)
    words = plan.empty((*own.shape[:-2], *shape[-2:]), dtypes.int32)
    planes, (source,) = describe([with_adjacent_columns(plan, own, x.dtype).as_bits()])
    plan.launch(_pair_rows, prod(words.shape[:-1]), 5 + 0.1 * columns, words, *source, planes, depth, columns)
    return _as_words(words, words.shape, list(words.strides)).expand(shape)


def launch_pairs(plan: Plan, out: Buffer, a: Buffer, b: Buffer, addend: Buffer, alpha: Scalar, beta: Scalar) -> None:
    left, right = transposed(_paired(plan, transposed(a))), _paired(plan, b)
    launch_blocks(plan, out, left, right, addend, alpha, beta, dot_pairs)
