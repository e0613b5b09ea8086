"""The operators, each made from its entry when it is first asked for."""

from __future__ import annotations

from typing import TYPE_CHECKING

from jittensor.core import state
from jittensor.dispatch import catalog

if TYPE_CHECKING:
    from jittensor.dispatch.operators import Operator

_operators: dict[str, Operator] = {}


def operator(full_name: str) -> Operator:
    """The overload `add.Tensor`, `exp` or `jittensor::name`."""
    found = _operators.get(full_name)
    if found is None:
        from jittensor.dispatch.operators import Operator

        name, _, overload = full_name.partition(".")
        entry = catalog.entries().get(name, {}).get(overload)
        if entry is None:
            raise NotImplementedError(f"the operator {full_name} is not declared")
        found = _operators.setdefault(full_name, Operator(entry))
    return found


def add(defined: Operator) -> None:
    """Enter an operator that a program defines. It is found by its name, but listed nowhere."""
    _operators[defined.name] = defined


def overloads(name: str) -> list[Operator]:
    return [operator(entry.full_name) for entry in catalog.entries().get(name, {}).values()]


def all_operators() -> list[Operator]:
    return [each for name in catalog.entries() for each in overloads(name)]


def _forget_plans() -> None:
    for each in list(_operators.values()):
        each.plans.clear()


state.invalidation_hooks.append(_forget_plans)
