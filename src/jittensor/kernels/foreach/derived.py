"""The kernels of the overloads that pointwise.foreach.yaml derives, made of those operators' own scalar functions."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

from jittensor.core import devices
from jittensor.core.state import thread
from jittensor.core.tensor import Tensor
from jittensor.dispatch import Buffer, Plan, keys, table
from jittensor.dispatch.forms import other_forms
from jittensor.dispatch.operators import Operator
from jittensor.dispatch.planning import keeps_dtype
from jittensor.kernels.foreach.calls import FEWEST_JOINED, Kernel, OverLists, Row
from jittensor.kernels.foreach.maps import Map, Numbers, lines_up, plan_maps
from jittensor.kernels.pointwise import logic
from jittensor.kernels.pointwise.engine import Pointwise

maximum, minimum = logic.clamp_min, logic.clamp_max


class _Own(NamedTuple):
    """Stands for an item of one of the call's lists of tensors."""

    place: int


def kernel(operator: Operator, name: str) -> Kernel:
    """For an overload that applies the functional overload `name`, or its in-place form."""
    functional = table.operator(name)
    pairs = zip(operator.schema.arguments, functional.schema.arguments, strict=False)
    if any((ours.type.base, theirs.type.base) == ("Tensor", "Scalar") for ours, theirs in pairs):
        return _unpacking(table.operator(f"{operator.entry.name}.ScalarList"))
    single = other_forms(functional)[0] if operator.schema.is_inplace else functional
    listed = [place for place, each in enumerate(operator.schema.arguments) if str(each.type) == "Tensor[]"]
    pointwise = functional.kernel(keys.DENSE[0])
    assert isinstance(pointwise, Pointwise), f"{name} must be made of a scalar function"
    return OverLists(operator, single, partial(_plan_rows, single, pointwise, listed))


def _unpacking(operator: Operator) -> Kernel:
    @keeps_dtype
    def unpack(*arguments: Any) -> Any:
        scalars: Tensor = arguments[-1]
        if scalars.ndim != 1 or scalars.device is not devices.CPU:
            raise RuntimeError("scalars must be a vector on the CPU")
        if scalars.requires_grad and thread.grad_enabled:
            raise NotImplementedError("the derivative for its argument 'scalars' is not implemented")
        return operator.call(*arguments[:-1], tuple(scalars.tolist()))

    return unpack


def _plan_rows(
    single: Operator, pointwise: Pointwise, listed: list[int], plan: Plan, rows: list[tuple[Buffer, Row]]
) -> None:
    # So that what rows derive from the same number or 0-d tensor is computed once at each call.
    prepared: dict[Any, list[Any] | None] = {}

    def as_map(out: Buffer, row: Row) -> Map | None:
        own = [row[place] for place in listed]
        if len(rows) < FEWEST_JOINED or not lines_up(out, *own):
            return None
        key = tuple([(each.dtype, each.ndim > 0) if each in own else each for each in row])
        if key not in prepared:
            prepared[key] = _operands(plan, pointwise, row, own)
        if (template := prepared[key]) is None:
            return None
        operands = [own[each.place] if isinstance(each, _Own) else each for each in template]
        return Map(pointwise.function, pointwise.cost * (2 if out.dtype.itemsize == 8 else 1), out, operands)

    def alone(out: Buffer, row: Row) -> None:
        plan.run(single.name, *row, out=None if single.schema.is_inplace else out)

    plan_maps(plan, [(as_map(out, row), partial(alone, out, row)) for out, row in rows])


def _operands(plan: Plan, pointwise: Pointwise, row: Row, own: list[Buffer]) -> list[Any] | None:
    """Those of the scalar function, with `_Own` for each of the row's own buffers; None if one must be converted."""
    of = pointwise.rule(*row)
    if any(each.dtype is not of for each in own):
        return None
    return [
        _Own(own.index(each)) if each in own else Numbers(each, 0) if isinstance(each, Buffer) else each
        for each in pointwise.operands(plan, of, *row)
    ]
