"""Queues a series of launches on a CUDA device."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jittensor.compiler._graph import Step
from jittensor.core import devices
from jittensor.runtime.cuda import session
from jittensor.runtime.cuda.launch import bind
from jittensor.runtime.launch import Launch


class Queue:
    def __init__(self, device: devices.device) -> None:
        self.device = device
        self.launches: list[tuple[Callable[..., None], list[Callable[..., Any]]]] = []
        self._call: Any = None
        self._fallible = 0

    def add(
        self, step: Step, launch: Launch, reader: Callable[[Any], Any], error: Callable[[int], Exception] | None
    ) -> None:
        if step.call is not self._call:
            self._call, self._fallible = step.call, 0
        function, placeholders = bind(launch, error, self._fallible)
        self._fallible += error is not None
        self.launches.append((function, list(map(reader, placeholders))))

    def __call__(self, *replay: Any) -> None:
        context = session.enter(self.device)
        for function, readers in self.launches:
            function(context, *[read(*replay) for read in readers])
