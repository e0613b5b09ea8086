"""Seeds and states of the default generator."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

from jittensor.api.functions import get_rng_state, initial_seed, manual_seed, seed, set_rng_state
from jittensor.core.random import Generator, default_generator, device_generators

__all__ = [
    "Generator", "default_generator", "fork_rng", "get_rng_state", "initial_seed", "manual_seed", "seed",
    "set_rng_state",
]  # fmt: skip


@contextlib.contextmanager
def fork_rng(
    devices: Iterable[Any] | None = None, enabled: bool = True, *, device_type: str | None = None
) -> Iterator[None]:
    """A block after which the generators are as they were. That is cheap, so it holds for all, whatever `devices`."""
    seeded = dict(device_generators)
    states = [(each, each.get_state()) for each in (default_generator, *seeded.values())]
    try:
        yield
    finally:
        if enabled:
            device_generators.clear()
            device_generators.update(seeded)
            for generator, state in states:
                generator.set_state(state)
