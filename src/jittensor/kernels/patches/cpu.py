"""`col2im` adds whole rows of taps to a channel, while it is in the cache."""

from __future__ import annotations

from jittensor.codegen.vocabulary import In, Out, lanes, memset, rolled, vload_first, vstore_first
from jittensor.core import dtypes
from jittensor.core.shapes import Shape
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.patches.meta import patches
from jittensor.kernels.patches.portable import plus
from jittensor.kernels.pool.windows import Window


def _inside(window: Window, tap: int) -> tuple[int, int, int]:
    """The element that a tap of the first window reads, and the range of the windows in which it is not padding."""
    start = tap * window.dilation - window.padding
    return start, max(-(start // window.stride), 0), min((window.size - 1 - start) // window.stride + 1, window.outputs)


def _add_row(out: Out, x: In, count: int, stride: int, is_dense: bool) -> None:
    if is_dense:
        for at in rolled(0, count, lanes(x)):
            vstore_first(out, at, plus(vload_first(out, at, count - at), vload_first(x, at, count - at)), count - at)
    else:
        for at in rolled(count):
            out[at * stride] = plus(out[at * stride], x[at])


def _add_taps(start: int, stop: int, out: Out, x: In, rows: Window, columns: Window, is_dense: bool) -> None:
    for plane in rolled(start, stop):
        target = out + plane * rows.size * columns.size
        memset(target, 0, rows.size * columns.size)
        for down in rolled(rows.taps):
            row, top, bottom = _inside(rows, down)
            for across in rolled(columns.taps):
                column, left, right = _inside(columns, across)
                source = x + ((plane * rows.taps + down) * columns.taps + across) * rows.outputs * columns.outputs
                for a in rolled(top, bottom):
                    line = target + ((row + a * rows.stride) * columns.size + column + left * columns.stride)
                    _add_row(line, source + (a * columns.outputs + left), right - left, columns.stride, is_dense)


def col2im(plan: Plan, out: Buffer, self: Buffer, output_size: Shape, *options: Shape) -> None:
    rows, columns = patches(output_size, *options)
    sums = plan.empty(out.shape, dtypes.float32) if out.dtype in (dtypes.float16, dtypes.bfloat16) else out
    planes = out.numel // (rows.size * columns.size)
    operands = (sums, plan.contiguous(self), rows, columns, columns.stride == 1)
    plan.launch(_add_taps, planes, 0.3 * (self.numel + out.numel) / planes, *operands)
    if sums is not out:
        plan.copy(out, sums)
