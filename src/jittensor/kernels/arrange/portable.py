from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jittensor.codegen.vocabulary import In, Out, like, report, rolled, splat, vstore_first, where
from jittensor.core import dtypes
from jittensor.core.shapes import Shape, wrap_dims
from jittensor.dispatch import Buffer, Plan, Scalar
from jittensor.dispatch.plan import Failure
from jittensor.kernels.arrange.meta import margins
from jittensor.kernels.arrange.walk import visit

_RUN_WIDTH = 8


def parts_of(tensors: Sequence[Buffer], dim: int, stacks: bool) -> list[Buffer]:
    """The inputs that have elements, with the rank of the result. `dim` is not negative."""
    parts = [each for each in tensors if each.numel]
    if not stacks:
        return parts
    return [x.as_strided((*x.shape[:dim], 1, *x.shape[dim:]), (*x.strides[:dim], 1, *x.strides[dim:])) for x in parts]


def join(plan: Plan, out: Buffer, tensors: Sequence[Buffer], dim: int, stacks: bool) -> None:
    dim, start = dim % out.ndim, 0
    for part in parts_of(tensors, dim, stacks):
        plan.copy(out.narrow(dim, start, part.shape[dim]), part)
        start += part.shape[dim]


def _move(at: Any, out: Out, x: In) -> None:
    out[at[0]] = x[at[1]]


def flip(plan: Plan, out: Buffer, self: Buffer, dims: Shape) -> None:
    flipped = wrap_dims(dims, self.ndim) if self.ndim else ()
    last = self.as_strided((), (), sum([(self.shape[dim] - 1) * self.strides[dim] for dim in flipped]))
    backwards = [-stride if dim in flipped else stride for dim, stride in enumerate(self.strides)]
    usual = (1, -1) if any(self.strides[dim] == 1 for dim in flipped) else (1, 1)
    visit(plan, _move, out.shape, (out.strides, backwards), usual, 0.2, out.as_bits(), last.as_bits())


def repeat(plan: Plan, out: Buffer, self: Buffer, repeats: Shape) -> None:
    added = len(repeats) - self.ndim
    dims = []
    for count, size, stride in zip(repeats, (1,) * added + self.shape, (0,) * added + self.strides, strict=True):
        dims += [dim for dim in ((count, 0), (size, stride)) if dim[0] > 1]
    source = self.as_strided([size for size, _ in dims], [stride for _, stride in dims])
    plan.copy(plan.reshape(out, source.shape), source)


def first_above(values: In, count: int, limit: Any) -> int:
    """The position of the first of `count` ascending values that exceeds `limit`, or the last position."""
    first = 0
    while count > 1:
        half = count >> 1
        first += where(values[first + half - 1] > limit, 0, half)
        count -= half
    return first


def _run_ends(item: int, ends: Out, repeats: In, count: int, total: int, status: Any) -> None:
    left = total
    for position in rolled(count):
        if (repeats[position] < 0) | (repeats[position] > left):
            report(status, 0)
            return
        left -= repeats[position]
        ends[position] = total - left
    if left:
        report(status, 0)


def _fill_runs(start: int, stop: int, out: Out, ends: In) -> None:
    index, last = ends[start - 1] if start else 0, ends[stop - 1]
    for position in rolled(start, stop):
        # Whole vectors overrun a run, but the next one mends that.
        while index < ends[position]:
            vstore_first(out, index, splat(position, _RUN_WIDTH), last - index)
            index += _RUN_WIDTH
        index = ends[position]


def _run_of(index: int, out: Out, ends: In, count: int) -> None:
    out[index] = first_above(ends, count, index)


def bad_repeats(plan: Plan, total: int) -> Failure:
    return plan.failure(lambda _: RuntimeError(f"repeats must not be negative, and must sum to {total}"))


def list_runs(plan: Plan, out: Buffer, ends: Buffer) -> None:
    plan.for_each(_run_of, out.numel, 2.0 + 2 * ends.numel.bit_length(), out, ends, ends.numel)


def repeat_positions(plan: Plan, out: Buffer, repeats: Buffer, total: int) -> None:
    ends, failure = plan.empty(repeats.shape, dtypes.int64), bad_repeats(plan, total)
    plan.for_each(_run_ends, 1, 1.0 + ends.numel, ends, plan.contiguous(repeats), ends.numel, total, failure)
    plan.launch(_fill_runs, ends.numel, 5.0 + out.numel / max(1, ends.numel) / 4, out, ends)


def _keep_band(at: Any, out: Out, x: In, lowest: int, highest: int) -> None:
    value = x[at[1]]
    out[at[0]] = where((at[2] >= lowest) & (at[2] <= highest), value, like(0, value))


def _band(plan: Plan, out: Buffer, self: Buffer, lowest: int, highest: int) -> None:
    diagonals = (0,) * (out.ndim - 2) + (-1, 1)
    strides = (out.strides, self.strides, diagonals)
    visit(plan, _keep_band, out.shape, strides, (1, 1, 1), 0.2, out.as_bits(), self.as_bits(), lowest, highest)


def tril(plan: Plan, out: Buffer, self: Buffer, diagonal: int) -> None:
    _band(plan, out, self, -out.shape[-2], diagonal)


def triu(plan: Plan, out: Buffer, self: Buffer, diagonal: int) -> None:
    _band(plan, out, self, diagonal, out.shape[-1])


def constant_pad_nd(plan: Plan, out: Buffer, self: Buffer, pad: Shape, value: Scalar) -> None:
    if max(pad, default=0) > 0:
        plan.fill(out, value)
    for dim, (before, after) in enumerate(margins(pad, self.ndim)):
        kept = self.shape[dim] + min(before, 0) + min(after, 0)
        out, self = out.narrow(dim, max(before, 0), kept), self.narrow(dim, max(-before, 0), kept)
    plan.copy(out, self)
