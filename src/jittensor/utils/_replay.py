"""What a function needs, beside its arguments, to compute the same again."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from jittensor.amp import _state as autocasting
from jittensor.core.random import default_generator, device_generators


class RandomState:
    """Of the CPU and of every device. Reading it runs no operator and needs no driver."""

    def __init__(self) -> None:
        self.by_device = dict(device_generators)
        self.positions = [(each, each._seed, each._offset) for each in (default_generator, *self.by_device.values())]

    def restore(self) -> None:
        device_generators.clear()
        device_generators.update(self.by_device)
        for generator, seed, offset in self.positions:
            generator._seed, generator._offset = seed, offset


class Conditions:
    """Those of the moment at which it is made."""

    def __init__(self, with_random_state: bool) -> None:
        self.random = RandomState() if with_random_state else None
        self.autocast = autocasting.settings()

    @contextmanager
    def restored(self) -> Iterator[None]:
        present = RandomState()
        if self.random:
            self.random.restore()
        try:
            with autocasting.using(self.autocast):
                yield
        finally:
            if self.random:
                present.restore()
