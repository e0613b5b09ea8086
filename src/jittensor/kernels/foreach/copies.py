"""Copying, cloning and clearing lists; and products, which gain nothing from sharing a plan."""

from __future__ import annotations

from functools import partial

from jittensor.codegen.arguments import Const
from jittensor.core import dtypes
from jittensor.core.spec import Spec
from jittensor.dispatch import Buffer, Plan, operator
from jittensor.dispatch.planning import writes_one_value
from jittensor.kernels.copy.portable import same
from jittensor.kernels.foreach.calls import OverLists, Row
from jittensor.kernels.foreach.maps import Map, lines_up, plan_maps
from jittensor.kernels.pointwise.engine import CHEAP

_ZERO = Const(0)


def _copy(target: Buffer, source: Buffer) -> Map | None:
    if target.dtype is source.dtype:
        target, source = target.as_bits(), source.as_bits()
    elif source.dtype is dtypes.uint64:  # a load would make its upper half negative
        return None
    return Map(same, CHEAP, target, (source,)) if lines_up(target, source) else None


def _plan_copies(source: int, plan: Plan, rows: list[tuple[Buffer, Row]]) -> None:
    plan_maps(plan, [(_copy(out, row[source]), partial(plan.copy, out, row[source])) for out, row in rows])


def _zero(target: Buffer) -> Map | None:
    bits = target.as_bits()
    return Map(same, CHEAP, bits, (_ZERO,)) if lines_up(bits) else None


def _plan_zeros(plan: Plan, rows: list[tuple[Buffer, Row]]) -> None:
    plan_maps(plan, [(_zero(out), partial(plan.fill, out, 0)) for out, _ in rows])


@writes_one_value
def _check_zero(self: Spec) -> None:
    """Any tensor can be cleared."""


clone = OverLists(operator("_foreach_clone"), operator("clone"), partial(_plan_copies, 0))
copy_ = OverLists(operator("_foreach_copy_"), operator("copy_"), partial(_plan_copies, 1))
zero_ = OverLists(operator("_foreach_zero_"), operator("zero_"), _plan_zeros, _check_zero)
mm = OverLists(operator("_foreach_mm"), operator("mm"))
