"""The device on which a loaded storage goes."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from jittensor.core import devices
from jittensor.core.storage import UntypedStorage


def location_tag(storage: UntypedStorage) -> str:
    """What a checkpoint records of a storage's device, such as "cpu" or "cuda:1"."""
    return str(storage.device)


def default_restore_location(storage: UntypedStorage, location: Any) -> UntypedStorage:
    """`storage` on the device that `location` names."""
    return storage.to(device=available(location))


def available(location: Any) -> devices.device:
    try:
        return devices.placement(devices.device(location))
    except (RuntimeError, AssertionError, ImportError) as error:
        advice = "Pass map_location='cpu' to load on the CPU"
        raise RuntimeError(f"load: cannot put a tensor on {location}. {advice}. The cause: {error}") from error


def placed(read: Callable[[], UntypedStorage], length: int, location: str, map_location: Any) -> UntypedStorage:
    """The storage that was saved from `location`. Its bytes are not read if it goes to the meta device."""
    if callable(map_location):
        chosen = map_location(storage := read(), location)
        if chosen is not None and not isinstance(chosen, UntypedStorage):
            raise TypeError(f"load: map_location must return a storage or None, got {type(chosen).__name__}")
        return default_restore_location(storage, location) if chosen is None else chosen
    wanted = map_location.get(location) if isinstance(map_location, Mapping) else map_location
    device = available(location if wanted is None else wanted.decode() if isinstance(wanted, bytes) else wanted)
    return UntypedStorage(length, device=device) if device is devices.META else read().to(device=device)
