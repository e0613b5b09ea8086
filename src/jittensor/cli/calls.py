"""Watching the calls that a program makes, and finding the code that a call needs without running it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from jittensor.cli.manifest import Call
from jittensor.codegen.loader import Unit
from jittensor.core import devices, state
from jittensor.core.spec import Spec
from jittensor.core.tensor import Tensor, allocate
from jittensor.dispatch import keys, plan, plan_cache
from jittensor.dispatch.operators import Operator
from jittensor.dispatch.planning import leaves, make_plan
from jittensor.runtime.launch import Launch, needed_units

# Of the calls of one operator that need the same kernels here, a manifest keeps at most this many.
MAX_VARIANTS = 12
UNLIKE_ARCHITECTURES = (75, 90)


def _replace(value: Any, cls: type, function: Callable[[Any], Any]) -> Any:
    if isinstance(value, list | tuple):
        return tuple([_replace(item, cls, function) for item in value])
    return function(value) if isinstance(value, cls) else value


def call_of(operator: Operator, arguments: tuple[Any, ...]) -> Call:
    return Call(operator, _replace(arguments, Tensor, lambda tensor: tensor._spec), state.get_default_dtype())


@contextlib.contextmanager
def watching(see: Callable[[Call], None]) -> Iterator[None]:
    """Show `see` one call for each plan that is made meanwhile."""

    def observer(operator: Operator, arguments: tuple[Any, ...]) -> None:
        see(call_of(operator, arguments))

    state.invalidate_plans()
    plan_cache.observers.append(observer)
    try:
        yield
    finally:
        plan_cache.observers.remove(observer)


def units_of_steps(steps: Iterable[Any]) -> list[Unit]:
    launches = []
    for step in steps:
        if isinstance(step, Launch):
            launches.append(step)
        elif isinstance(step, plan.Call):  # a library's wrapper may keep a kernel for when the library declines
            launches += getattr(getattr(step.function, "__self__", None), "fallbacks", ())
    return [unit for launch in launches for unit in needed_units(launch)]


def _planned_units(call: Call) -> list[Unit]:
    return units_of_steps(make_plan(call.operator, call.arguments).steps)


def planned_form(operator: Operator) -> Operator:
    """The operator that a trace holds under this one's name. One on lists makes its plans through a twin."""
    if operator.is_implicit:
        operator = getattr(operator.kernel(keys.IMPLICIT), "twin", operator)
    if keys.META not in operator.backends:
        raise NotImplementedError("it has no kernel of its own in this release")
    return operator


def units_of(call: Call) -> list[Unit]:
    """The code that a call needs. It sets the default dtype, and allocates nothing."""
    if call.default_dtype is not state.get_default_dtype():
        state.set_default_dtype(call.default_dtype)
    steps = [call] if keys.META in call.operator.backends else _steps_of_composite(call)
    return [unit for step in steps for unit in _planned_units(step)]


def moved(call: Call, device: devices.device, keeps_numbers: bool = False, only: devices.device | None = None) -> Call:
    """The call on another device. It can leave the 0-d tensors, or all but those of `only`, where they are."""

    def move(spec: Spec) -> Spec:
        stays = (keeps_numbers and not spec.ndim) or only not in (None, spec.device)
        return spec if stays else Spec.of(spec.shape, spec.dtype, device, spec.strides)

    pairs = zip(call.operator.schema.arguments, call.arguments, strict=True)
    arguments = [device if each.type.base == "Device" and only in (None, value) else value for each, value in pairs]
    return call._replace(arguments=_replace(arguments, Spec, move))


def uses_cuda(call: Call) -> bool:
    places = [each.device if isinstance(each, Spec) else each for each in leaves(call.arguments)]
    return any(isinstance(each, devices.device) and each.type == "cuda" for each in places)


def _steps_of_composite(call: Call) -> list[Call]:
    """An operator that had a kernel when it was recorded may be a composite now: follow it on the meta device."""
    device = keys.common_device([each for each in leaves(call.arguments) if isinstance(each, Spec)])
    steps: list[Call] = []
    with watching(steps.append):
        call.operator.call(*_replace(moved(call, devices.META).arguments, Spec, allocate))
    return [moved(step, device) for step in steps]


class Selection:
    """Enough of the calls that it is shown to stand for them all, here and on other processors.

    Calls that need the same kernels here may not at another vector width, so it keeps a few of unlike sizes.
    """

    def __init__(self) -> None:
        self._groups: dict[object, dict[object, Call]] = {}

    def add(self, call: Call) -> None:
        units = frozenset(_planned_units(call))
        if uses_cuda(call):
            from jittensor.runtime.cuda import session

            # The device at hand, or the emulator, may plan alike two calls that others tell apart.
            for architecture in UNLIKE_ARCHITECTURES:
                with session.assuming(architecture):
                    units = units.union(_planned_units(call))
        if not units:
            return
        group = self._groups.setdefault((call.operator, call.default_dtype, units), {})
        sizes = _sizes(call)
        kind = tuple([(min(size, 64).bit_length(), size % 16 == 0) for size in sizes])
        if len(group) < MAX_VARIANTS:
            group.setdefault(kind, call)
        if sum(sizes) > sum(_sizes(group.setdefault("largest", call))):
            group["largest"] = call

    def calls(self) -> list[Call]:
        return [call for group in list(self._groups.values()) for call in list(group.values())]


def _sizes(call: Call) -> list[int]:
    """The dimensions of the tensors, or for a factory, its integer arguments."""
    values = list(leaves(call.arguments))
    if specs := [each for each in values if isinstance(each, Spec)]:
        return [size for spec in specs for size in spec.shape]
    return [each for each in values if each.__class__ is int]
