"""Copies that differ in where their memory is: shared until it is written, or pinned."""

from __future__ import annotations

from jittensor.core import devices
from jittensor.core.memory import HOST_POOL
from jittensor.core.storage import lazy_copy
from jittensor.core.tensor import Tensor, on_storage
from jittensor.dispatch import operator


def lazy_clone(self: Tensor) -> Tensor:
    return on_storage(self._spec, lazy_copy(self._storage), self._offset)


def is_pinned(self: Tensor, device: devices.device | None) -> bool:
    if not self.is_cpu or self._spec.prefix or self._storage.bin.pool is HOST_POOL:
        return False
    return devices.backend("cuda").is_pinned(self._storage)


def pinned_copy(self: Tensor, device: devices.device | None) -> Tensor:
    if not self.is_cpu:
        raise RuntimeError(f"only dense CPU tensors can be pinned, but this one is on {self.device}")
    spec = self._spec.like() if self._spec.may_overlap else self._spec
    return on_storage(spec, devices.backend("cuda").pinned_storage(spec.extent * spec.dtype.itemsize)).copy_(self)


def pin_memory(self: Tensor, device: devices.device | None) -> Tensor:
    return self if is_pinned(self, device) else operator("_pin_memory").call(self, device)
