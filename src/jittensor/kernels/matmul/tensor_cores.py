"""Words for tensor cores, and for the copies that feed them. See docs/cuda-kernels.md.

A word of 32 bits holds two halves, the first in its low bits. Below, `group` is `lane // 4` and `pair` is `lane % 4`.
"""

from __future__ import annotations

from typing import Any

from jittensor.codegen.cuda.abi import THREAD_WORDS
from jittensor.codegen.cuda.vocabulary import architecture, is_emulated, lane_index, load_wide, post, ptx, store_wide
from jittensor.codegen.vocabulary import (
    In,
    Out,
    Scalar,
    bitcast,
    convert,
    dtype_of,
    each,
    fma,
    lane,
    local,
    reinterpret,
    rolled,
    splat,
)
from jittensor.core.dtypes import float16, float32, int16, int32, uint32

# `multiply_fragments` and `pack_halves` need this compute capability.
TENSOR_CORE_ARCHITECTURE = 80

_MULTIPLY = (
    "mma.sync.aligned.m16n8k16.row.col.f32.TYPE.TYPE.f32 {$0,$1,$2,$3}, {$4,$5,$6,$7}, {$8,$9}, {$10,$11,$12,$13};"
)
_MULTIPLY_FLOAT16, _MULTIPLY_BFLOAT16 = _MULTIPLY.replace("TYPE", "f16"), _MULTIPLY.replace("TYPE", "bf16")
_LOAD = "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {$0,$1,$2,$3}, [$4];"
_LOAD_TRANSPOSED = "ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {$0,$1,$2,$3}, [$4];"
_COPY = (
    "{.reg .u64 source; .reg .pred ignore; cvta.to.global.u64 source, $1; setp.eq.s32 ignore, $2, 0;"
    " cp.async.cg.shared.global [$0], [source], 16, ignore;}"
)


def _shared_address(pointer: In, index: int) -> Any:
    """Adding the index last lets the assembler put a constant one into the instruction."""
    start = ptx("{.reg .u64 wide; cvta.to.shared.u64 wide, $1; cvt.u32.u64 $0, wide;}", uint32, pointer)
    return start + convert(index * dtype_of(pointer).itemsize, uint32)


def _joined(low: int, high: int) -> Any:
    return convert(low & 0xFFFF | high << 16, int32)


def pack_halves(first: Scalar, second: Scalar, dtype: Any) -> Any:
    """Two float32 values, rounded to float16 or bfloat16, as one word."""
    if is_emulated():
        halves = local(dtype, 2)
        halves[0], halves[1] = first, second
        return _joined(reinterpret(halves, int16)[0], reinterpret(halves, int16)[1])
    # The instruction takes the high half first.
    if dtype is float16:
        return ptx("cvt.rn.f16x2.f32 $0, $1, $2;", int32, second, first)
    return ptx("cvt.rn.bf16x2.f32 $0, $1, $2;", int32, second, first)


def _matrix_word(matrix: int, rows: In, is_transposed: bool) -> Any:
    rows, group, pair = rows + 8 * matrix * THREAD_WORDS, lane_index() >> 2, lane_index() & 3
    if not is_transposed:
        return convert(rows[group * THREAD_WORDS + pair], int32)
    column, shift = rows + (2 * pair * THREAD_WORDS + (group >> 1)), 16 * (group & 1)
    return _joined(column[0] >> shift, column[THREAD_WORDS] >> shift)


def load_matrices(shared: In, index: int, is_transposed: bool) -> tuple[Any, ...]:
    """A word from each of four 8 x 8 matrices of halves: row `group`, columns `2 * pair` and the next.

    In lane `8 * m + r`, `shared + index` is row r of matrix m, aligned to 16 bytes. If the constant `is_transposed`,
    each matrix is transposed first.
    """
    if is_emulated():
        row = load_wide(reinterpret(shared + index, int32), 0, 4)
        return each(_matrix_word, (0, 1, 2, 3), post(*each(lane, row, (0, 1, 2, 3))), is_transposed)
    if is_transposed:
        return ptx(_LOAD_TRANSPOSED, (int32, int32, int32, int32), _shared_address(shared, index))
    return ptx(_LOAD, (int32, int32, int32, int32), _shared_address(shared, index))


def _half(word: int, position: int, dtype: Any) -> Scalar:
    return bitcast(convert(word >> 16 * position, int16), dtype)


def _accumulated(total: Scalar, position: int, posted: In, dtype: Any) -> Scalar:
    """Each lane has posted its four words of `a`, and then its two of `b`."""
    group, column = lane_index() >> 2, 2 * (lane_index() & 3) + (position & 1)
    for step in rolled(8):
        side, pair = step >> 2, step & 3
        a = posted[(4 * group + pair) * THREAD_WORDS + 2 * side + (position >> 1)]
        b = posted[(4 * column + pair) * THREAD_WORDS + 4 + side]
        total = fma(_half(a, 1, dtype), _half(b, 1, dtype), fma(_half(a, 0, dtype), _half(b, 0, dtype), total))
    return total


def multiply_fragments(a: tuple[Any, ...], b: tuple[Any, ...], c: tuple[Any, ...], dtype: Any) -> tuple[Any, ...]:
    """The warp's `a @ b + c`, for halves `a` (16 x 16) and `b` (16 x 8), and float32 `c`.

    With k for `2 * pair`, a lane has:
    - four words of `a`, which run along rows from (group, k), (group + 8, k), (group, k + 8) and (group + 8, k + 8);
    - two words of `b`, which run down columns from (k, group) and (k + 8, group);
    - four numbers of `c` and the result, at (group, k), (group, k + 1), (group + 8, k) and (group + 8, k + 1).
    """
    if is_emulated():
        return each(_accumulated, c, (0, 1, 2, 3), post(*(a + b)), dtype)
    if dtype is float16:
        return ptx(_MULTIPLY_FLOAT16, (float32, float32, float32, float32), *(a + b + c))
    return ptx(_MULTIPLY_BFLOAT16, (float32, float32, float32, float32), *(a + b + c))


def start_copy(shared: Out, index: int, source: In, is_read: bool) -> None:
    """Begin to copy 16 aligned bytes of device memory to `shared + index`; zeros, with no read, unless `is_read`."""
    if is_emulated() or architecture() < TENSOR_CORE_ARCHITECTURE:
        words = splat(0, 4)
        if is_read:
            words = load_wide(reinterpret(source, int32), 0, 4)
        store_wide(reinterpret(shared + index, int32), 0, words)
    else:
        ptx(_COPY, None, _shared_address(shared, index), source, convert(is_read, int32))


def finish_copies() -> None:
    """Wait for this thread's copies. Other threads see them after a barrier."""
    if not is_emulated() and architecture() >= TENSOR_CORE_ARCHITECTURE:
        ptx("cp.async.wait_all;", None)
