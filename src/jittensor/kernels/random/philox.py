"""Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011), and the one way in which its words reach elements.

The key is the seed. A call reserves a run of 64-bit counters, which fill the first two of Philox's four input words.
Elements are taken in row-major order, whatever the strides, in rows of 16. A group of 16 consecutive counters serves
four rows with a 32-bit word for each element, or two rows with 64-bit words: the counter's place in its group is the
column, and its outputs go down the rows. So a vector of counters gives whole vectors of neighbouring elements, and no
number depends on the vector width, the thread count or the device.
"""

from __future__ import annotations

from collections.abc import Callable
from operator import itemgetter
from typing import Any

from jittensor.codegen.arguments import Const
from jittensor.codegen.target import VECTOR_BYTES
from jittensor.codegen.vocabulary import (
    Out,
    convert,
    each,
    iota,
    mulhi,
    on_gpu,
    rolled,
    shift_right_logical,
    unroll,
    vstore,
    vstore_first,
    width_of,
)
from jittensor.core import dtypes
from jittensor.core.random import default_of
from jittensor.core.spec import Spec
from jittensor.dispatch import Buffer, Plan, Scalar
from jittensor.kernels.arrange import walk

_MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
_KEY_STEPS = (0x9E3779B9, 0xBB67AE85)
_ROUNDS = 10
_LOW = 0xFFFFFFFF
COLUMNS = 16


def _product(word: Any, multiplier: int) -> Any:
    """The high and the low half. A GPU's registers have 32 bits, and a CPU multiplies lanes of 64."""
    if on_gpu():
        narrow, factor = convert(word, dtypes.uint32), convert(multiplier, dtypes.uint32)
        return mulhi(narrow, factor), narrow * factor
    product = (word & _LOW) * multiplier
    return shift_right_logical(product, 32), product


def philox(a: Any, b: Any, c: Any, d: Any, seed: int) -> Any:
    """Four random words for a counter of four. A word is the low half of an int64; the rest is ignored."""
    word = dtypes.uint32 if on_gpu() else dtypes.int64
    a, b, c, d, first_key, second_key = each(convert, (a, b, c, d, seed, seed >> 32), word)
    for _ in unroll(_ROUNDS):
        first, second = _product(a, _MULTIPLIERS[0]), _product(c, _MULTIPLIERS[1])
        a, b, c, d = second[0] ^ b ^ first_key, second[1], first[0] ^ d ^ second_key, first[1]
        first_key, second_key = first_key + _KEY_STEPS[0], second_key + _KEY_STEPS[1]
    a, b, c, d = each(convert, (a, b, c, d), dtypes.int64)
    return a & _LOW, b & _LOW, c & _LOW, d & _LOW


def draw(counter: Any, seed: int, sampler: Any, wide: bool, parameters: Any) -> Any:
    a, b, c, d = philox(counter, counter >> 32, counter & 0, counter & 0, seed)
    if wide:
        return sampler(a | b << 32, c | d << 32, wide, *parameters)
    return sampler(a, b, wide, *parameters) + sampler(c, d, wide, *parameters)


def _store_rows(out: Out, position: int, count: int, rows: Any) -> None:
    if position + (len(rows) - 1) * COLUMNS + width_of(rows[0]) <= count:
        for row in rows:
            vstore(out, position, row)
            position += COLUMNS
    else:
        for row in rows:
            vstore_first(out, position, row, count - position)
            position += COLUMNS


def _fill_column(
    item: int, out: Out, count: int, seed: int, first: int, sampler: Any, wide: bool, parameters: Any
) -> None:
    rows = draw(first + item, seed, sampler, wide, parameters)
    column = item % COLUMNS
    _store_rows(out, (item - column) * len(rows) + column, count, rows)


def _fill_groups(
    start: int,
    stop: int,
    out: Out,
    count: int,
    seed: int,
    first: int,
    sampler: Any,
    wide: bool,
    parameters: Any,
    width: int,
) -> None:
    for item in rolled(start * COLUMNS, stop * COLUMNS, width):
        rows = draw(iota(width) + (first + item), seed, sampler, wide, parameters)
        column = item % COLUMNS
        _store_rows(out, (item - column) * len(rows) + column, count, rows)


def reserve_counters(plan: Plan, generator: Scalar, counters: int) -> tuple[Scalar, Scalar]:
    """At each call, the seed and the first of that many fresh counters."""
    device_index = plan.device.index
    reserved = generator.draw(lambda given: (given or default_of(device_index))._reserve(counters))
    return reserved.map(itemgetter(0)), reserved.map(itemgetter(1))


def reserve(plan: Plan, generator: Scalar, count: int, wide: bool) -> tuple[int, Scalar, Scalar]:
    """How many counters `count` elements take; and at each call, the seed and the first of them."""
    counters = -(-count // (COLUMNS * (2 if wide else 4))) * COLUMNS
    return counters, *reserve_counters(plan, generator, counters)


def sample(
    plan: Plan, out: Buffer, generator: Scalar, sampler: Callable[..., Any], wide: bool, *parameters: Any
) -> None:
    """Fill `out` with `sampler(word, word, wide, *parameters)`, which makes two values of two random words.

    A word has 64 bits if `wide`, else 32. The real and imaginary parts of a complex element count as two elements.
    """
    dense = out if out.is_contiguous else plan.empty(out.shape, out.dtype)
    count = out.numel * (2 if out.dtype.is_complex else 1)
    stored = dtypes.uint8 if out.dtype is dtypes.bool else out.dtype.to_real()
    flat = Buffer(Spec.of((count,), stored, plan.device), dense.origin, dense.offset)
    counters, seed, first = reserve(plan, generator, count, wide)
    arguments = (flat, count, seed, first, sampler, wide, parameters)
    if walk.runs_in_ranges(plan):
        plan.launch(_fill_groups, counters // COLUMNS, 50.0, *arguments, Const(min(COLUMNS, VECTOR_BYTES // 4)))
    else:
        plan.for_each(_fill_column, counters, 20.0, *arguments)
    if dense is not out:
        plan.copy(out, dense)
