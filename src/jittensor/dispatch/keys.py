"""Dispatch keys: the names under `dispatch:` in a declaration."""

from __future__ import annotations

from collections.abc import Iterable

from jittensor.core import devices
from jittensor.core.spec import Spec

META = "Meta"
# Python over other operators, which the tape sees through, so it needs no derivative.
IMPLICIT = "CompositeImplicitAutograd"
# Python over other operators or over storage, with a derivative of its own.
EXPLICIT = "CompositeExplicitAutograd"

_DEVICES = {"cpu": "CPU", "cuda": "CUDA", "meta": META}
# In order of precedence, for operands of mixed layouts.
_PREFIXES = ("NestedTensor", "SemiStructured", "SparseCsr", "Sparse", "Quantized", "")

# A kernel under one of these makes a plan. Under any other key it takes tensors and returns tensors.
DENSE = tuple(_DEVICES.values())
ALL = (*[prefix + device for prefix in reversed(_PREFIXES) for device in DENSE], IMPLICIT, EXPLICIT)


def layout_prefix(operands: Iterable[Spec], layouts: Iterable[devices.layout]) -> str:
    """For a call's operands, or else for the layouts that it asks for."""
    present = {spec.prefix for spec in operands} - {""} or {devices.KEY_PREFIXES.get(each, "") for each in layouts}
    return next(prefix for prefix in _PREFIXES if prefix in present)


def device_key(device: devices.device) -> str:
    return _DEVICES.get(device.type, device.type.upper())


def common_device(operands: Iterable[Spec]) -> devices.device:
    """The one device of the operands. A 0-d tensor on the CPU goes with any."""
    found = {spec.device for spec in operands if spec.ndim or spec.device is not devices.CPU}
    if len(found) > 1:
        names = " and ".join(sorted(map(str, found)))
        raise RuntimeError(f"expected all tensors to be on the same device, but found {names}")
    return found.pop() if found else devices.CPU
