"""Pooling on CUDA. A small window is one thread's work, in a portable kernel, and a large one is a warp's."""

from __future__ import annotations

from math import prod
from typing import Any

from jittensor.codegen.cuda.abi import WARP_SIZE
from jittensor.codegen.cuda.vocabulary import block_index, lane_index, warp_index, warp_reduce
from jittensor.codegen.vocabulary import In, Out, isnan, like, lowest, rolled
from jittensor.core.shapes import Shape
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.pool import portable
from jittensor.kernels.pool.operators import Steps, planners
from jittensor.kernels.pool.portable import Divisor, Windows, divided, divisor_at, position_of
from jittensor.kernels.pool.sites import Sites, is_interleaved, lay_sites, locate, origins, pixel_offset, write
from jittensor.kernels.pool.windows import covered, extents

_WARPS = 4
_LARGE_WINDOW = 64
# With more results than this, threads fill the device.
_FEW_RESULTS = 1 << 16


def _plus(a: Any, b: Any) -> Any:
    return a + b


def _greater(one: Any, other: Any) -> Any:
    """Of two pairs of a value and its position: the later NaN, or else the first of the greatest. -1 is no element."""
    if one[1] < 0 or other[1] < 0:
        wins = one[1] >= 0
    elif isnan(one[0]) or isnan(other[0]):
        wins = isnan(one[0]) and (one[1] > other[1] or not isnan(other[0]))
    else:
        wins = one[0] > other[0] or (one[0] == other[0] and one[1] < other[1])
    return one if wins else other


def _pool_by_warps(
    count: int,
    sites: Sites,
    out: Out,
    indices: Any,
    to: Shape,
    x: In,
    of: Shape,
    windows: Windows,
    shift: int,
    rule: Any,
    is_adaptive: bool,
) -> None:
    """The warp covers its window in patches that are `1 << shift` taps wide. Without a `rule` it finds the maximum."""
    index = block_index() * _WARPS + warp_index()
    if index >= count:
        return
    at = locate(sites, index)
    front, back = covered(windows[0], at[2], is_adaptive)
    top, bottom = covered(windows[1], at[3], is_adaptive)
    left, right = covered(windows[2], at[4], is_adaptive)
    down, across = windows[1].dilation, windows[2].dilation
    top, left = top + (lane_index() >> shift) * down, left + (lane_index() & (1 << shift) - 1) * across
    channel, total, position = x + origins(sites, at, of), lowest(x) if rule is None else like(0, x), -1
    for depth in rolled(front, back, windows[0].dilation):
        for row in rolled(top, bottom, (WARP_SIZE >> shift) * down):
            for column in rolled(left, right, across << shift):
                value = channel[pixel_offset(depth, row, column, of)]
                if rule is not None:
                    total += value
                elif (value > total) | isnan(value) | (position < 0):
                    total, position = value, position_of(windows, depth, row, column)
    if rule is None:
        total, position = warp_reduce((total, position), _greater)
    else:
        total = divided(warp_reduce(total, _plus), divisor_at(windows, at[2:], rule, is_adaptive))
    if lane_index() == 0:
        write(sites, out, at, to, total)
        if indices is not None:
            write(sites, indices, at, to, position)


def _launch_warps(
    plan: Plan,
    out: Buffer,
    indices: Buffer | None,
    input: Buffer,
    windows: Windows,
    rule: Divisor | None,
    is_adaptive: bool,
) -> bool:
    """Whether the windows are large enough for it."""
    spans = extents(windows, is_adaptive)
    # Threads read well if their neighbours have the next channel, or a window that overlaps theirs.
    is_coalesced = is_interleaved(input) or (windows[2].stride == 1 and windows[2].outputs > 1 and not is_adaptive)
    if prod(spans) < _LARGE_WINDOW or (is_coalesced and out.numel > _FEW_RESULTS):
        return False
    count, sites = lay_sites(out.shape, is_interleaved(input))
    shift = min((spans[2] - 1).bit_length(), 5)
    operands = (out, indices, out.strides, input, input.strides, portable.axes(windows), shift, rule, is_adaptive)
    plan.launch_blocks(_pool_by_warps, -(-count // _WARPS), _WARPS * WARP_SIZE, count, sites, *operands)
    return True


def _max_pool(
    plan: Plan, out: Buffer, indices: Buffer | None, input: Buffer, windows: Windows, is_adaptive: bool
) -> None:
    if not _launch_warps(plan, out, indices, input, windows, None, is_adaptive):
        portable.max_pool(plan, out, indices, input, windows, is_adaptive)


def _avg_pool(plan: Plan, out: Buffer, input: Buffer, windows: Windows, rule: Divisor, is_adaptive: bool) -> None:
    is_global = all(
        each.outputs == 1 and (is_adaptive or (each.taps == each.size and not each.padding)) for each in windows
    )
    if is_global and not rule.fixed and out.dtype.is_floating_point:
        plan.run("mean.dim", input, (2, 3, 4), out=plan.reshape(out, out.shape[:2]))
    elif not _launch_warps(plan, out, None, input, windows, rule, is_adaptive):
        portable.avg_pool(plan, out, input, windows, rule, is_adaptive)


_STEPS = Steps(_max_pool, portable.max_pool_backward, _avg_pool, portable.avg_pool_backward, portable.add_at_indices)
globals().update(planners(_STEPS))
