"""Reducing each tensor of a list to a number. Small ones share two launches: for their units, and for their totals."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from jittensor.codegen.arguments import Const
from jittensor.codegen.vocabulary import In, cast, rolled
from jittensor.core import dtypes
from jittensor.core.spec import Spec
from jittensor.dispatch import Buffer, Plan, Scalar, operator
from jittensor.kernels.foreach.calls import FEWEST_JOINED, OverLists, Row
from jittensor.kernels.foreach.lists import Tensors, address_table, backend_of, entry, for_launches
from jittensor.kernels.reduce import definitions, meta
from jittensor.kernels.reduce.definitions import Reduction
from jittensor.kernels.reduce.planners import CHEAP, reduce_elements

_UNIT = 8192
# One thread adds up a tensor's units, so a larger tensor has launches of its own.
_LARGEST_JOINED = 32 * _UNIT
_POWER_NANOSECONDS = 10.0
_POWER_SUMS = {order: definitions.NORMS[order]._replace(finish=definitions.SUM.finish) for order in (1, 2)}
_OTHER_POWER_SUM = definitions.OTHER_NORM._replace(finish=definitions.SUM.finish)


def _finish(tensor: int, tensors: Tensors, dtype: Any, reduction: Any, given: Any, partials: In, per_unit: int) -> None:
    state = reduction.initial(cast(0, partials), cast(0, partials))
    for at in rolled(tensors.first_units[tensor] * per_unit, tensors.first_units[tensor + 1] * per_unit):
        state = reduction.combine(state, (partials[at],))
    entry(tensors, tensor, 1, dtype)[0] = reduction.finish(state, tensors.sizes[tensor], given)[0]


def _launch(plan: Plan, reduction: Reduction, rows: list[tuple[Buffer, Buffer]], order: Scalar | None) -> None:
    """`rows` are pairs of an input and its result. Only a power takes an `order`."""
    backend, (x, out) = backend_of(plan), rows[0]
    given, cost = ((), CHEAP) if order is None else ((order.to(out.dtype),), _POWER_NANOSECONDS)
    tensors = address_table(plan, rows, [out.dtype], _UNIT)
    partials = plan.empty((tensors.first_units[-1], backend.PARTIALS_PER_UNIT), dtypes.compute_type(out.dtype))
    backend.launch_pieces(plan, backend.reduce_piece, cost, None, tensors, x.dtype, reduction, given, partials)
    per_unit = Const(backend.PARTIALS_PER_UNIT)
    plan.for_each(_finish, len(rows), 5.0, tensors, out.dtype, reduction, given, partials, per_unit)


def _plan_reductions(
    plan: Plan, rows: list[tuple[Buffer, Row]], reduction: Reduction, order: Scalar | None, alone: Callable[..., Any]
) -> None:
    groups: dict[Any, list[tuple[Buffer, Row]]] = {}
    for out, row in rows:
        x = row[0]
        # The norm of one element is its size, whose power may overflow.
        is_small = (order is None or x.numel > 1) and x.numel <= _LARGEST_JOINED
        joins = is_small and x.spec.is_dense and x.dtype.is_floating_point and x.dtype.name in dtypes.ORDINARY
        groups.setdefault(joins and (x.dtype, out.dtype), []).append((out, row))
    for kinds, group in groups.items():
        if kinds and len(group) >= FEWEST_JOINED:
            for some in for_launches(plan, [(row[0], out) for out, row in group]):
                _launch(plan, reduction, some, order)
        else:
            for out, row in group:
                alone(*row, out=out)


def _special(order: Scalar, known: dict[Any, Reduction]) -> Reduction | None:
    return known.get(order.map(lambda value: value if value in known else None).value)


def _plan_maxima(plan: Plan, rows: list[tuple[Buffer, Row]]) -> None:
    _plan_reductions(plan, rows, definitions.MAX, None, partial(plan.run, "max"))


def _plan_norms(plan: Plan, rows: list[tuple[Buffer, Row]]) -> None:
    order, alone = rows[0][1][1], partial(plan.run, "linalg_vector_norm")
    special = _special(order, definitions.NORMS)
    _plan_reductions(plan, rows, special or definitions.OTHER_NORM, None if special else order, alone)


def _plan_power_sums(plan: Plan, rows: list[tuple[Buffer, Row]]) -> None:
    order = rows[0][1][1]
    special = _special(order, _POWER_SUMS)

    def alone(x: Buffer, ord: Scalar, dim: None, keepdim: bool, dtype: dtypes.dtype | None, out: Buffer) -> None:
        if special:
            reduce_elements(plan, special, out, x, None, element=dtype)
        else:
            given = ord.to(out.dtype)
            reduce_elements(plan, _OTHER_POWER_SUM, out, x, None, given, element=dtype, cost=_POWER_NANOSECONDS)

    _plan_reductions(plan, rows, special or _OTHER_POWER_SUM, None if special else order, alone)


def _check_power_sum(self: Spec, ord: Scalar, dim: None, keepdim: bool, dtype: dtypes.dtype | None) -> Spec:
    if self.dtype.name not in dtypes.ORDINARY:
        raise NotImplementedError(f"not implemented for {self.dtype.name}")
    if ord.dtype.is_complex:
        raise RuntimeError("the order must be a real number")
    return self.new((), meta.norm_dtype(self.dtype, dtype))


max = OverLists(operator("_foreach_max"), operator("max"), _plan_maxima)
norm = OverLists(operator("_foreach_norm.Scalar"), operator("linalg_vector_norm"), _plan_norms)
powsum = OverLists(operator("_foreach_powsum.Scalar"), operator("linalg__powsum"), _plan_power_sums, _check_power_sum)
