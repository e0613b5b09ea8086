"""Max unpooling is a scatter within each channel."""

from __future__ import annotations

from math import prod
from typing import Any

from jittensor.core.shapes import Shape
from jittensor.dispatch import Buffer, Plan


def max_unpool(plan: Plan, out: Buffer, self: Buffer, indices: Buffer, output_size: Shape, *window: Any) -> None:
    rank = len(output_size)
    target, *others = [
        plan.reshape(each, (*each.shape[:-rank], prod(each.shape[-rank:]))) for each in (out, indices, self)
    ]
    plan.fill(out, 0)
    plan.run("scatter_.src", target, -1, *others)
