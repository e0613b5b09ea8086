"""The state of random numbers: a key and a counter for Philox, so any element's number can be computed on its own."""

from __future__ import annotations

import ctypes
import os
import struct
import threading
from operator import index
from typing import Any, Self

from jittensor.core import devices, dtypes
from jittensor.core.spec import Spec
from jittensor.core.tensor import Tensor, allocate

DEFAULT_SEED = 67280421310721
_MASK = (1 << 64) - 1
_STATE = struct.Struct("<QQ")
_lock = threading.Lock()


class Generator:
    """A stream of random numbers. A seed gives the same numbers at any thread count, though not PyTorch's."""

    def __init__(self, device: devices.device | str = "cpu") -> None:
        self.device = devices.placement(devices.device(device))
        self._seed, self._offset = DEFAULT_SEED, 0

    def manual_seed(self, seed: int) -> Self:
        seed = index(seed)
        if not -(1 << 63) <= seed <= _MASK:
            raise ValueError(f"manual_seed: the seed {seed} does not fit in 64 bits")
        self._seed, self._offset = seed & _MASK, 0
        return self

    def seed(self) -> int:
        """Take a seed from the system's entropy, and return it."""
        return self.manual_seed(int.from_bytes(os.urandom(8))).initial_seed()

    def initial_seed(self) -> int:
        return self._seed

    def get_state(self) -> Tensor:
        """The seed and the counter, as 16 bytes, little-endian."""
        state = allocate(Spec.of((_STATE.size,), dtypes.uint8))
        _STATE.pack_into(_bytes_of(state), 0, self._seed, self._offset)
        return state

    def set_state(self, new_state: Tensor) -> Self:
        if not (isinstance(new_state, Tensor) and new_state.dtype is dtypes.uint8 and new_state.is_cpu):
            raise TypeError("set_state: the state must be a uint8 tensor on the CPU")
        if new_state.shape != (_STATE.size,) or not new_state.is_contiguous():
            raise RuntimeError(f"set_state: expected the {_STATE.size} bytes of get_state, got {new_state._spec}")
        self._seed, self._offset = _STATE.unpack(_bytes_of(new_state))
        return self

    def _reserve(self, counters: int) -> tuple[int, int]:
        """The key, and the first of `counters` counter values that no other call will get."""
        with _lock:
            start = self._offset
            self._offset = (start + counters) & _MASK
        return self._seed, start


def _bytes_of(state: Tensor) -> Any:
    return (ctypes.c_char * _STATE.size).from_address(state.data_ptr())


def _unlock_in_child() -> None:
    global _lock
    _lock = threading.Lock()


os.register_at_fork(after_in_child=_unlock_in_child)
default_generator = Generator()
default_generator.seed()
# By index, the CUDA devices that have been seeded on their own. The others share the CPU's generator.
device_generators: dict[int | None, Generator] = {}


def default_of(device_index: int | None) -> Generator:
    return device_generators.get(device_index, default_generator)
