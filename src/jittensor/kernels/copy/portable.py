"""What copies on every device share."""

from __future__ import annotations

from typing import Any

from jittensor.codegen.vocabulary import convert
from jittensor.core import dtypes
from jittensor.dispatch import Buffer, Plan


def same(x: Any) -> Any:
    return x


def unsigned(x: Any) -> Any:
    """Loads give int64, which would make the upper half of uint64 negative."""
    return convert(x, dtypes.uint64)


def arrives_directly(plan: Plan, target: Buffer, source: Buffer, non_blocking: bool) -> bool:
    """Plan a copy between devices as one transfer, if both sides have the same bytes in the same order."""
    if source.spec.device is target.spec.device or (source.dtype, source.shape) != (target.dtype, target.shape):
        return False
    if not (
        (source.is_contiguous and target.is_contiguous) or (source.spec.is_dense and source.strides == target.strides)
    ):
        return False
    plan.transfer(target, source, non_blocking)
    return True


def clone(plan: Plan, out: Buffer, self: Buffer, memory_format: Any) -> None:
    plan.copy(out, self)


def to_copy(plan: Plan, out: Buffer, self: Buffer, *options: Any) -> None:
    *_, non_blocking, _ = options
    plan.run("copy_", out, self, non_blocking)
