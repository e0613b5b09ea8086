from __future__ import annotations

from typing import Any

from jittensor.codegen.vocabulary import In, Out, cast, isfinite, vall
from jittensor.core import dtypes
from jittensor.dispatch import Buffer, Plan, Scalar
from jittensor.kernels.foreach.lists import Tensors, backend_of, entry, rows_by_dtype, staged_table


def _unscale(read: Any, write: Any, at: int, part: Any, pointers: Any, found_inf: Out, factor: Any) -> None:
    x = read(pointers[0], at, part)
    if not vall(isfinite(x)):
        found_inf[0] = 1.0
    write(pointers[0], at, part, x * factor)


def _unscale_piece(
    walk: Any, tensor: int, first: int, end: int, tensors: Tensors, dtype: dtypes.dtype, found_inf: Out, inv_scale: In
) -> None:
    walk(_unscale, (entry(tensors, tensor, 0, dtype),), tensors.width, first, end, found_inf, inv_scale[0])


def unscale_(plan: Plan, self: tuple[Buffer, ...], found_inf: Buffer, inv_scale: Buffer) -> None:
    for dtype, rows in rows_by_dtype(plan, self):
        with staged_table(plan, rows, (True,)) as tensors:
            backend_of(plan).launch_pieces(plan, _unscale_piece, 0.1, None, tensors, dtype, found_inf, inv_scale)


def _update_scale(
    index: int, scale: Out, tracker: Out, found_inf: In, growth: Any, backoff: Any, interval: int
) -> None:
    if found_inf[0] != 0:
        scale[0] *= backoff
        tracker[0] = 0
    elif tracker[0] + 1 == interval:
        if isfinite(cast(scale[0] * growth, scale)):
            scale[0] *= growth
        tracker[0] = 0
    else:
        tracker[0] += 1


def update_scale_(
    plan: Plan, self: Buffer, tracker: Buffer, found_inf: Buffer, growth: Scalar, backoff: Scalar, interval: int
) -> None:
    plan.for_each(_update_scale, 1, 5.0, self, tracker, found_inf, growth, backoff, interval)
