"""Seeds. A device draws from the CPU's default generator, until it is given a seed that differs from that one's state.

So a program gives the same numbers wherever its tensors are. Nothing here but the `_state_all` pair needs a driver.
"""

from __future__ import annotations

from collections.abc import Iterable

from jittensor.api.construction import tensor
from jittensor.core import devices, dtypes
from jittensor.core.random import Generator, default_generator, default_of, device_generators
from jittensor.core.tensor import Tensor
from jittensor.cuda._devices import DeviceLike, device_count, index_of

_GENERATOR_BYTES = 16


def _seed(index: int, seed: int) -> None:
    own = Generator().manual_seed(int(seed))
    if (own._seed, own._offset) == (default_generator._seed, default_generator._offset):
        device_generators.pop(index, None)
    else:
        device_generators[index] = own


def manual_seed(seed: int) -> None:
    """Seed the current device. The CPU's numbers do not change."""
    _seed(index_of(None), seed)


def manual_seed_all(seed: int) -> None:
    """Seed every device. The CPU's numbers do not change."""
    for index in range(devices.MAX_DEVICE_INDEX + 1):
        _seed(index, seed)


def seed() -> None:
    """Seed the current device from the system's entropy."""
    manual_seed(Generator().seed())


def seed_all() -> None:
    """Seed every device from the system's entropy."""
    manual_seed_all(Generator().seed())


def initial_seed() -> int:
    """The seed of the current device."""
    return default_of(index_of(None)).initial_seed()


def get_rng_state(device: DeviceLike = "cuda") -> Tensor:
    """The state of a device's generator, and then a byte that is 1 if that generator is the CPU's."""
    generator = default_of(index_of(device))
    return tensor(
        [*generator.get_state().tolist(), generator is default_generator], dtype=dtypes.uint8, device=devices.CPU
    )


def set_rng_state(new_state: Tensor, device: DeviceLike = "cuda") -> None:
    """Restore a state from `get_rng_state`, or from a `Generator`."""
    index = index_of(device)
    is_marked = isinstance(new_state, Tensor) and new_state.shape == (_GENERATOR_BYTES + 1,)
    state = new_state[:_GENERATOR_BYTES] if is_marked else new_state
    if is_marked and new_state[_GENERATOR_BYTES].item():
        default_generator.set_state(state)
        device_generators.pop(index, None)
    else:
        device_generators[index] = Generator().set_state(state)


def get_rng_state_all() -> list[Tensor]:
    """The state of each device."""
    return [get_rng_state(index) for index in range(device_count())]


def set_rng_state_all(new_states: Iterable[Tensor]) -> None:
    """Restore the states from `get_rng_state_all`."""
    for index, state in enumerate(new_states):
        set_rng_state(state, index)
