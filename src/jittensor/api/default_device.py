"""Where factories make tensors. Any device but the CPU is a mode, so a program that chooses none pays nothing."""

from __future__ import annotations

import threading
from typing import Any

from jittensor.core import devices
from jittensor.core.state import thread
from jittensor.dispatch.modes import ENTERED, Mode
from jittensor.dispatch.operators import Operator


class _OnDevice(Mode):
    def __init__(self, device: devices.device) -> None:
        self.device = device

    def takes_whole(self, operator: Operator) -> bool:
        return True  # so that what an operator makes for its own use stays where it is

    def handle(self, operator: Operator, arguments: tuple[Any, ...]) -> Any:
        if not operator.tensor_positions:
            pairs = zip(operator.schema.arguments, arguments, strict=True)
            arguments = tuple(
                [self.device if each.name == "device" and value is None else value for each, value in pairs]
            )
        return operator.call(*arguments)


class _Choices(threading.local):
    def __init__(self) -> None:
        self.lasting: _OnDevice | None = None
        self.blocks: list[_OnDevice | None] = []


_choices = _Choices()


def chosen() -> devices.device | None:
    """The default device, or None if it is the CPU because nothing was chosen."""
    if not ENTERED:
        return None
    return next((mode.device for mode in reversed(thread.modes) if isinstance(mode, _OnDevice)), None)


def _start(device: devices.device) -> _OnDevice | None:
    return None if device.type == "cpu" and chosen() is None else _OnDevice(device).__enter__()


def _stop(mode: _OnDevice | None) -> None:
    if mode is not None:
        mode.__exit__()


def enter(device: devices.device) -> None:
    _choices.blocks.append(_start(device))


def leave() -> None:
    _stop(_choices.blocks.pop())


def get_default_device() -> devices.device:
    """Where this thread's factories make tensors unless they are told otherwise."""
    device = chosen() or devices.CPU
    return devices.placement(device) if device.type == "cuda" and device.index is None else device


def set_default_device(device: devices.device | str | int | None) -> None:
    """Choose where this thread's factories make tensors. None is the CPU. `with device(...)` does so for a block."""
    wanted = devices.CPU if device is None else devices.device(device)
    _stop(_choices.lasting)
    _choices.lasting = _start(wanted)
