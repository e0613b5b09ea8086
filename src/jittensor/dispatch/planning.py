"""Making a plan: the meta function checks the call and shapes its results, and the backend's kernel adds the work."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING, Any, TypeVar

from jittensor.core import devices, dtypes
from jittensor.core.parts import refuse_quantized
from jittensor.core.promotion import NUMBER_TYPES
from jittensor.core.spec import Spec
from jittensor.dispatch import keys, table
from jittensor.dispatch.conversions import default_of
from jittensor.dispatch.plan import Buffer, Origin, Plan, Scalar
from jittensor.schema.signature import Type

if TYPE_CHECKING:
    from jittensor.dispatch.operators import Operator

_Meta = TypeVar("_Meta", bound=Callable[..., Any])
_SEQUENCES = (list, tuple)
_spec_of = attrgetter("spec")


def crosses_devices(meta: _Meta) -> _Meta:
    """Marks the meta function of an operator whose operands may be on different devices."""
    meta.__dict__["crosses_devices"] = True
    return meta


def writes_one_value(meta: _Meta) -> _Meta:
    """Marks the meta function of an operator that may write to an expanded tensor."""
    meta.__dict__["writes_one_value"] = True
    return meta


def keeps_dtype(meta: _Meta) -> _Meta:
    """Marks the meta function or composite of an operator whose `out` tensors must have its results' very dtypes."""
    meta.__dict__["keeps_dtype"] = True
    return meta


def gives_truths(meta: _Meta) -> _Meta:
    """Marks the meta function of an operator whose `out` must be bool or uint8, and may be either."""
    meta.__dict__["gives_truths"] = True
    return meta


def varies(type: Type) -> bool:
    """Whether values of a type are left to run time, rather than being part of a plan's key."""
    return type.base in ("Scalar", "Generator") or (type.base == "float" and not type.is_list)


def leaves(value: Any) -> list[Any]:
    """The items of nested lists and tuples, but for None."""
    if isinstance(value, _SEQUENCES):
        return [leaf for item in value for leaf in leaves(item)]
    return [] if value is None else [value]


def map_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, _SEQUENCES):
        return tuple([map_leaves(function, item) for item in value])
    return None if value is None else function(value)


def make_plan(operator: Operator, arguments: tuple[Any, ...], weights: frozenset[Origin] | None = None) -> Plan:
    """Plan a call on dense tensors. A `Spec` may stand in for each of them."""
    plan = Plan(arguments, weights)
    placeholders = []
    for position, (argument, value) in enumerate(zip(operator.schema.arguments, arguments, strict=True)):
        type = argument.type
        if type.is_list and value is not None and (type.base == "Tensor" or varies(type)):
            value = tuple([_placeholder(plan, type, item, Origin(True, position, i)) for i, item in enumerate(value)])
        elif type.base == "Tensor" or varies(type):
            value = _placeholder(plan, type, value, Origin(True, position))
        placeholders.append(value)
        if type.base == "Tensor":
            (plan.written if argument.is_write else plan.inputs).extend(leaves(value))
    plan.results = _Step(plan, operator, placeholders, is_outermost=True).add(None)
    plan.arguments = ()
    return plan


def _placeholder(plan: Plan, type: Type, value: Any, origin: Origin) -> Any:
    if type.base == "Generator":
        return Scalar(plan, dtypes.int64, origin)
    if value is None:
        return None
    if type.base == "Tensor":
        return Buffer(value if isinstance(value, Spec) else value._spec, origin)
    return Scalar(plan, NUMBER_TYPES[value.__class__] if type.base == "Scalar" else dtypes.float64, origin)


def add_operator(plan: Plan, name: str, arguments: tuple[Any, ...], keywords: dict[str, Any], out: Any) -> Any:
    operator = table.operator(name)
    declared = operator.schema.arguments
    values = [*arguments, *[keywords.get(each.name, default_of(each)) for each in declared[len(arguments) :]]]
    for position, argument in enumerate(declared):
        if varies(argument.type) and values[position].__class__ in NUMBER_TYPES:
            values[position] = plan.constant(values[position])
    results = _Step(plan, operator, values, is_outermost=False).add(out)
    return results[0] if len(results) == 1 else results


class _Step:
    """One operator's part in a plan: the call itself, or another operator that its kernel runs."""

    def __init__(self, plan: Plan, operator: Operator, values: list[Any], is_outermost: bool) -> None:
        self.plan, self.operator, self.values, self.is_outermost = plan, operator, values, is_outermost
        self.meta = operator.kernel(keys.META)
        self.crosses_devices = getattr(self.meta, "crosses_devices", False)
        self.operands = self._specs_at(operator.tensor_positions)
        self.written = self._specs_at(operator.written_positions)

    def add(self, out: Any) -> tuple[Any, ...]:
        """Check the call, allocate its results unless `out` is given, add its work, and return its results."""
        if not getattr(self.meta, "writes_one_value", False) and any(spec.is_expanded for spec in self.written):
            raise RuntimeError("more than one element of the written-to tensor refers to a single memory location")
        common = None if self.crosses_devices else keys.common_device(self.operands)
        specs = self.meta(*self._mapped(_spec_of, self.operator.tensor_positions))
        targets = leaves(specs) + self.written
        self._check_dtypes(self.operands + targets)
        device = self._device(common, targets)
        if self.is_outermost:
            self.plan.device = device
        if out is None:
            out = map_leaves(lambda spec: self.plan.allocate(_on(spec, device)), specs)
        if (backend := keys.device_key(device)) != keys.META:
            kernel = self.operator.kernel(backend)  # a missing one is an error even if there is no work
            if any(spec.numel for spec in targets):
                with self.plan.on(device):
                    kernel(self.plan, *([] if specs is None else [out]), *self._values_on(device))
        return self._results(out)

    def _check_dtypes(self, specs: list[Spec]) -> None:
        """A family says in its `__init__.py` if its kernels take complex32 and float8 too."""
        for dtype in {spec.dtype for spec in specs if spec.dtype.name not in dtypes.ORDINARY}:
            refuse_quantized(dtype)
            family = sys.modules[f"jittensor.kernels.{self.operator.entry.family}"]
            if dtype not in dtypes.LIMITED or not getattr(family, "TAKES_LIMITED_DTYPES", False):
                raise NotImplementedError(f"not implemented for {dtype.name}")

    def _specs_at(self, positions: list[int]) -> list[Spec]:
        return [buffer.spec for position in positions for buffer in leaves(self.values[position])]

    def _mapped(self, function: Callable[[Buffer], Any], positions: list[int]) -> list[Any]:
        """The arguments, with `function` applied to the buffers at some positions."""
        values = list(self.values)
        for position in positions:
            values[position] = map_leaves(function, values[position])
        return values

    def _device(self, common: devices.device | None, targets: list[Spec]) -> devices.device:
        """Where the work is done. `common` is the operands' device, unless they may differ."""
        if self.written and common not in (None, self.written[0].device):
            raise RuntimeError(f"a result on {common} cannot be written to a tensor on {self.written[0].device}")
        is_factory = self.is_outermost and not self.operands
        if targets and (self.crosses_devices or is_factory):
            return targets[0].device
        if common is None or not self.operands:
            return self.plan.device
        # Inside another operator, 0-d operands on the CPU follow that operator to its device.
        follows = common is devices.CPU and not self.is_outermost and not self.written
        return self.plan.device if follows else common

    def _values_on(self, device: devices.device) -> list[Any]:
        """The arguments, with the 0-d tensors that are only read brought from the CPU."""
        if self.crosses_devices or all(spec.device is device for spec in self.operands):
            return self.values
        read = [each for each in self.operator.tensor_positions if each not in self.operator.written_positions]
        return self._mapped(partial(self.plan.fetch, non_blocking=True), read)

    def _results(self, out: Any) -> tuple[Any, ...]:
        """In the schema's order: the new buffers, and the arguments that were written to."""
        schema = self.operator.schema
        fresh = iter(out if sum(result.alias is None for result in schema.returns) > 1 else [out])
        by_alias = {schema.arguments[each].alias: self.values[each] for each in self.operator.written_positions}
        return tuple([next(fresh) if result.alias is None else by_alias[result.alias] for result in schema.returns])


def _on(spec: Spec, device: devices.device) -> Spec:
    return Spec.of(spec.shape, spec.dtype, device, spec.strides)
