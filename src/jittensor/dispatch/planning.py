"""Making a plan: the meta function checks the call and shapes its results, and the backend's kernel adds the work."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from jittensor.core import devices, dtypes
from jittensor.core.promotion import NUMBER_TYPES
from jittensor.core.spec import Spec
from jittensor.dispatch import keys, table
from jittensor.dispatch.conversions import default_of
from jittensor.dispatch.plan import Buffer, Origin, Plan, Scalar
from jittensor.schema.signature import Argument, Type

if TYPE_CHECKING:
    from jittensor.dispatch.operators import Operator

_Meta = TypeVar("_Meta", bound=Callable[..., Any])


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


def varies(type: Type) -> bool:
    """Whether values of a type are left to run time, rather than being part of a plan's key."""
    return type.base in ("Scalar", "Generator") or (type.base == "float" and not type.is_list)


def leaves(value: Any) -> Iterator[Any]:
    """The items of nested lists and tuples, but for None."""
    if isinstance(value, list | tuple):
        for item in value:
            yield from leaves(item)
    elif value is not None:
        yield value


def _map(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, list | tuple):
        return tuple([_map(function, item) for item in value])
    return None if value is None else function(value)


def make_plan(operator: Operator, arguments: tuple[Any, ...]) -> Plan:
    """Plan a call on dense tensors. A `Spec` may stand in for each of them."""
    plan = Plan(arguments)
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
    plan.results = _add(plan, operator, placeholders, None, is_outermost=True)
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
    results = _add(plan, operator, values, out, is_outermost=False)
    return results[0] if len(results) == 1 else results


def _fetched(plan: Plan, pairs: list[tuple[Argument, Any]]) -> list[Any]:
    """The arguments, with the 0-d tensors that are only read brought from the CPU."""
    fetch = partial(plan.fetch, non_blocking=True)
    return [_map(fetch, value) if each.type.base == "Tensor" and not each.is_write else value for each, value in pairs]


def _add(plan: Plan, operator: Operator, values: list[Any], out: Any, is_outermost: bool) -> tuple[Any, ...]:
    schema = operator.schema
    pairs = list(zip(schema.arguments, values, strict=True))
    written = [buffer for argument, value in pairs if argument.is_write for buffer in leaves(value)]
    operands = [buffer.spec for argument, value in pairs if argument.type.base == "Tensor" for buffer in leaves(value)]
    meta = operator.kernel(keys.META)
    if any(buffer.spec.is_expanded for buffer in written) and not getattr(meta, "writes_one_value", False):
        raise RuntimeError("more than one element of the written-to tensor refers to a single memory location")
    crosses_devices = getattr(meta, "crosses_devices", False)
    device = None if crosses_devices else keys.common_device(operands)

    specs = meta(*[_map(lambda b: b.spec, value) if each.type.base == "Tensor" else value for each, value in pairs])
    targets = [*leaves(specs), *[buffer.spec for buffer in written]]
    if written and device not in (None, written[0].spec.device):
        raise RuntimeError(f"a result on {device} cannot be written to a tensor on {written[0].spec.device}")
    if targets and (crosses_devices or (is_outermost and not operands)):
        device = targets[0].device
    elif device is None or not operands or (device is devices.CPU and not is_outermost and not written):
        device = plan.device
    if is_outermost:
        plan.device = device
    if out is None:
        out = _map(lambda spec: plan.allocate(Spec.of(spec.shape, spec.dtype, device, spec.strides)), specs)

    if (backend := keys.device_key(device)) != keys.META:
        kernel = operator.kernel(backend)
        if any(spec.numel for spec in targets):
            with plan.on(device):
                if not crosses_devices and any(spec.device is not device for spec in operands):
                    values = _fetched(plan, pairs)
                kernel(plan, *([] if specs is None else [out]), *values)

    fresh = iter(out if sum(result.alias is None for result in schema.returns) > 1 else [out])
    by_alias = {argument.alias: value for argument, value in pairs if argument.is_write}
    return tuple([next(fresh) if result.alias is None else by_alias[result.alias] for result in schema.returns])
