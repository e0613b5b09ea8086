"""Binary searches, the boundaries of runs, and a merge sort of whole rows."""

from __future__ import annotations

from typing import Any, NamedTuple

from jittensor.codegen.arguments import Const
from jittensor.codegen.vocabulary import (
    In,
    Out,
    convert,
    divide_unsigned,
    gather,
    rolled,
    splat,
    vload_first,
    vstore_first,
    where,
)
from jittensor.core import dtypes
from jittensor.core.promotion import result_type
from jittensor.dispatch import Buffer, Plan, Scalar
from jittensor.kernels.pointwise.engine import map_elements
from jittensor.kernels.scan.planners import count_up
from jittensor.kernels.sort.portable import sort_key

# On the CPU, searches that advance together hide each other's latency.
_ABREAST = 16
# The places that one item fills in a merge.
_MERGED = {"cpu": 256, "cuda": 4}


class Searches(NamedTuple):
    """Each sequence of `length` is searched for so many `values`, in `items` groups of `abreast`."""

    length: int
    values: int
    items: int
    abreast: Any
    position: Any


def _is_below(element: Any, value: Any) -> Any:
    return element < value


def _is_not_above(element: Any, value: Any) -> Any:
    return element <= value


def _position(sequence: In, length: Any, passed: Any, values: Any) -> Any:
    return where(values == values, passed, length)


def _is_present(sequence: In, length: Any, passed: Any, values: Any) -> Any:
    return gather(sequence, min(passed, length - 1)) == values


def _is_absent(sequence: In, length: Any, passed: Any, values: Any) -> Any:
    return ~_is_present(sequence, length, passed, values)


def _search(item: int, out: Out, x: In, sequences: In, searches: Any, passes: Any, answer: Any) -> None:
    """No branch depends on the data."""
    row = divide_unsigned(item, searches.items) if item >= searches.items else 0
    sequence, skipped = sequences + row * searches.length, (item - row * searches.items) * searches.abreast
    first, count = row * searches.values + skipped, searches.values - skipped
    values = vload_first(x, first, count, 0, searches.abreast)
    lows, length = splat(convert(0, searches.position), searches.abreast), convert(searches.length, searches.position)
    left = length
    while left > 1:
        half = left >> 1
        lows, left = where(passes(gather(sequence + (half - 1), lows), values), lows + half, lows), left - half
    passed = where(passes(gather(sequence, lows), values), lows + 1, lows)
    vstore_first(out, first, answer(sequence, length, passed, values), count)


def _launch_search(plan: Plan, out: Buffer, x: Buffer, sequences: Buffer, passes: Any, answer: Any) -> None:
    length = sequences.shape[-1]
    rows = sequences.numel // length
    values = out.numel // rows
    abreast = _ABREAST if plan.device.type == "cpu" and values > _ABREAST // 4 else 1
    position = dtypes.int32 if length < 1 << 31 else dtypes.int64
    searches = Searches(length, values, -(-values // abreast), Const(abreast), position)
    cost = abreast * (1.0 + length.bit_length())
    plan.for_each(_search, rows * searches.items, cost, out, x, sequences, searches, passes, answer)


def _comparable(plan: Plan, *operands: Buffer | Scalar) -> list[Buffer]:
    """Contiguous, and of one floating type. Integers of any types are compared exactly as they are."""
    common, found = result_type(*operands), []
    for each in operands:
        of = common if common.is_floating_point else each.dtype
        found.append(plan.contiguous(each, of) if isinstance(each, Buffer) else _holding(plan, each, of))
    return found


def _unchanged(value: Any) -> Any:
    return value


def _holding(plan: Plan, value: Scalar, of: dtypes.dtype) -> Buffer:
    """Unlike a fill, this takes a number beyond the type's range to an infinity."""
    result = plan.empty((), of)
    map_elements(plan, _unchanged, result, value.to(of))
    return result


def searchsorted(
    plan: Plan,
    out: Buffer,
    sequence: Buffer,
    self: Buffer | Scalar,
    out_int32: bool,
    right: bool,
    side: str | None = None,
    sorter: Buffer | None = None,
) -> None:
    if not sequence.numel:
        plan.fill(out, 0)
        return
    sequence, x = _comparable(plan, sequence if sorter is None else plan.run("gather", sequence, -1, sorter), self)
    _launch_search(plan, out, x, sequence, _is_not_above if right or side == "right" else _is_below, _position)


def bucketize(plan: Plan, out: Buffer, self: Buffer | Scalar, boundaries: Buffer, out_int32: bool, right: bool) -> None:
    searchsorted(plan, out, boundaries, self, out_int32, right)


def _matches(a: Any, b: Any, invert: bool) -> Any:
    return a != b if invert else a == b


def isin(
    plan: Plan, out: Buffer, elements: Buffer | Scalar, tests: Buffer | Scalar, assume_unique: bool, invert: bool
) -> None:
    x, known = _comparable(plan, elements, tests)
    known = known.as_strided((known.numel,), (1,))
    if not known.numel:
        plan.fill(out, invert)
    elif known.numel == 1:
        map_elements(plan, _matches, out, x, known.as_strided((), ()), invert)
    elif x.numel == 1:
        found = plan.empty(known.shape, dtypes.bool)
        map_elements(plan, _matches, found, known, x.as_strided((), ()), invert)
        plan.run("all" if invert else "any", found, out=out)
    else:
        ordered = plan.run("sort.stable", known, True, 0, False)[0]
        _launch_search(plan, out, x, ordered, _is_below, _is_absent if invert else _is_present)


def run_boundaries(plan: Plan, out: Buffer, self: Buffer) -> None:
    count, width = self.shape[0], self.numel // self.shape[0]
    rows, inner = plan.reshape(self, (count, width)), out.as_strided((count - 1, 1), (1, 1), 1)
    plan.fill(out.as_strided((2,), (count,)), True)
    earlier, later = rows.narrow(0, 0, count - 1), rows.narrow(0, 1, count - 1)
    differs = plan.run("ne.Tensor", earlier, later, out=inner if width == 1 else None)
    if width > 1:
        plan.run("any.dim", differs, 1, True, out=inner)


def _precedes(rows: In, width: int, a: int, b: int) -> bool:
    first, second, column = rows + a * width, rows + b * width, 0
    while True:
        x, y = sort_key(first[column], rows, dtypes.int64), sort_key(second[column], rows, dtypes.int64)
        column += 1
        if x != y or column == width:
            return x < y


def _merge_rows(item: int, out: Out, order: In, rows: In, count: int, width: int, run: int, share: int) -> None:
    """Fill `share` places, at most those of one pair, in the merger of each pair of sorted runs of `order`."""
    start = item * share
    a = start & -2 * run
    b = min(count, a + run)
    a_stop, b_stop, skipped = b, min(count, b + run), start - a
    low, high = max(0, skipped - (b_stop - b)), min(skipped, a_stop - a)
    while low < high:
        middle = low + high >> 1
        is_later = _precedes(rows, width, order[b + skipped - 1 - middle], order[a + middle])
        low, high = where(is_later, low, middle + 1), where(is_later, middle, high)
    a, b = a + low, b + skipped - low
    for place in rolled(start, min(count, start + share)):
        is_b = a == a_stop or (b < b_stop and _precedes(rows, width, order[b], order[a]))
        out[place] = order[where(is_b, b, a)]
        a, b = a + 1 - int(is_b), b + int(is_b)


def order_of_rows(plan: Plan, out: Buffer, self: Buffer) -> None:
    (count, width), rows = self.shape, plan.contiguous(self)
    rounds = (count - 1).bit_length() if width else 0
    spare = plan.empty(out.shape, out.dtype)
    order, merged = (spare, out) if rounds % 2 else (out, spare)
    count_up(plan, order)
    for bits in range(rounds):
        share = min(2 << bits, _MERGED[plan.device.type])
        plan.for_each(
            _merge_rows, -(-count // share), 10.0 * share, merged, order, rows, count, width, 1 << bits, share
        )
        order, merged = merged, order
