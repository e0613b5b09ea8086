"""The mode that casts operators' arguments, and the casts of weights that it keeps."""

from __future__ import annotations

import threading
from functools import cache
from typing import Any, NamedTuple

from jittensor.amp._policies import IS_PRODUCT, POLICIES, Policy
from jittensor.autograd.nodes import AccumulateGrad
from jittensor.core import dtypes
from jittensor.core.state import thread
from jittensor.core.storage import UntypedStorage
from jittensor.core.tensor import Tensor
from jittensor.dispatch.modes import Mode
from jittensor.dispatch.operators import Operator
from jittensor.dispatch.planning import leaves


class Settings(NamedTuple):
    enabled: frozenset[str] = frozenset()
    cpu: dtypes.dtype = dtypes.bfloat16
    cuda: dtypes.dtype = dtypes.float16
    others: frozenset[tuple[str, dtypes.dtype]] = frozenset()  # of devices on which no tensor can be
    caches: bool = True


class _Kept(NamedTuple):
    weight: Tensor
    cast: Tensor
    conditions: tuple[Any, ...]


class _State(threading.local):
    def __init__(self) -> None:
        self.settings = Settings()
        self.depth = 0
        self.has_mode = False
        # By the weight's storage, so that a write through any alias finds it, and then by its identity and the dtype.
        self.casts: dict[UntypedStorage, dict[tuple[int, dtypes.dtype], _Kept]] = {}


state = _State()


def is_eligible(value: Any, device_type: str) -> bool:
    if not isinstance(value, Tensor):
        return False
    spec = value._spec
    return spec.dtype.is_floating_point and spec.dtype is not dtypes.float64 and spec.device.type == device_type


def _conditions(weight: Tensor, cast: Tensor) -> tuple[Any, ...]:
    """A kept cast is good while these stay the same."""
    versions = weight._counter.version, cast._counter.version
    return *versions, weight._spec, weight._offset, weight._node, thread.grad_enabled, *thread.modes


def _lowered(tensor: Tensor, dtype: dtypes.dtype) -> Tensor:
    """Memory that another library holds can change unseen, so its cast is never kept. Nor is a transform's."""
    is_weight = isinstance(tensor._node, AccumulateGrad) and tensor._base is None and not tensor._spec.prefix
    may_keep = is_weight and state.depth and state.settings.caches and tensor._level is None
    if not (may_keep and tensor._storage.resizable()):
        return tensor.to(dtype)
    casts, key = state.casts.setdefault(tensor._storage, {}), (id(tensor), dtype)
    kept = casts.get(key)
    if kept is None or kept.conditions != _conditions(tensor, kept.cast):
        cast = tensor.to(dtype)
        casts[key] = kept = _Kept(tensor, cast, _conditions(tensor, cast))
    return kept.cast


def _cast(value: Any, dtype: dtypes.dtype, device_type: str) -> Any:
    if isinstance(value, list | tuple):
        return tuple([_cast(item, dtype, device_type) for item in value])
    if not is_eligible(value, device_type) or value._spec.dtype is dtype:
        return value
    return value.to(dtype) if dtype is dtypes.float32 else _lowered(value, dtype)


@cache
def policies_of(operator: Operator) -> dict[str, Policy]:
    """By device type."""
    if operator.written_positions:
        return {}
    found = {device: table.get(operator.name) or table.get(operator.entry.name) for device, table in POLICIES.items()}
    return {device: policy for device, policy in found.items() if policy is not None}


def _position(operator: Operator, name: str) -> int:
    return [argument.name for argument in operator.schema.arguments].index(name)


def _call(policy: Policy, operator: Operator, arguments: list[Any], device_type: str) -> Any:
    lower, target = getattr(state.settings, device_type), None
    match policy:
        case Policy.LOWER:
            target = lower
        case Policy.FLOAT32:
            target = dtypes.float32
        case Policy.PROMOTE:
            present = {each._spec.dtype for each in leaves(arguments) if is_eligible(each, device_type)}
            target = dtypes.float32 if len(present) > 1 else None
        case Policy.FLOAT32_BY_ARGUMENT:
            if arguments[place := _position(operator, "dtype")] is None and is_eligible(arguments[0], device_type):
                arguments[place] = dtypes.float32
        case Policy.LIKE_STATE:
            is_lower = all(each.dtype is lower for each in leaves(arguments[_position(operator, "hx")])[-1:])
            target = lower if is_lower else dtypes.float32
        case Policy.LOWER_IF_PRODUCT:
            target = lower if IS_PRODUCT[operator.entry.name](*arguments) else None
        case Policy.LOWER_RESULT:
            return _cast(operator.call(*arguments), lower, device_type)
        case Policy.BANNED:
            raise RuntimeError(
                f"{operator.entry.name}: it is unsafe to autocast, since float16 cannot hold its gradients; use "
                "binary_cross_entropy_with_logits or BCEWithLogitsLoss, or call it under autocast(enabled=False)"
            )
    if target is not None:
        for position in operator.tensor_positions:
            arguments[position] = _cast(arguments[position], target, device_type)
    return operator.call(*arguments)


def device_type_of(operator: Operator, arguments: tuple[Any, ...]) -> str:
    """A number on the CPU may join tensors on CUDA."""
    tensors = leaves([arguments[position] for position in operator.tensor_positions])
    return "cuda" if any(each._spec.device.type == "cuda" for each in tensors) else "cpu"


class _Autocast(Mode):
    """It is off the stack inside an operator that it handles, so that operator's own steps are not cast again."""

    precedes_tapes = True  # a transform's tape must go under it, to see the casts

    def takes_whole(self, operator: Operator) -> bool:
        if operator.written_positions or not operator.tensor_positions or operator.name.startswith("_foreach_"):
            return True
        return not state.settings.enabled.isdisjoint(policies_of(operator))

    def handle(self, operator: Operator, arguments: tuple[Any, ...]) -> Any:
        if operator.written_positions and state.casts:
            # A write through `.data` leaves the weight's version as it was.
            for written in leaves([arguments[position] for position in operator.written_positions]):
                if not written._spec.prefix:
                    state.casts.pop(written._storage, None)
        if policies := policies_of(operator):
            device_type = device_type_of(operator, arguments)
            if device_type in policies and device_type in state.settings.enabled:
                return _call(policies[device_type], operator, list(arguments), device_type)
            if operator.is_implicit and not state.settings.enabled.isdisjoint(policies):
                # It was taken whole for another device's sake, and its steps may have policies on this one.
                thread.modes += [self]
                try:
                    return operator.below_tape(*arguments)
                finally:
                    thread.modes.remove(self)
        return operator.call(*arguments)


MODE = _Autocast()
