"""Which devices there are, and which is current. Each thread has its own current device, at first 0."""

from __future__ import annotations

from typing import Any

from jittensor.core import devices
from jittensor.core.storage import UntypedStorage
from jittensor.core.tensor import Tensor
from jittensor.runtime.cuda import failures, session
from jittensor.runtime.cuda.interface import Properties

DeviceLike = devices.device | str | int | None


def index_of(given: DeviceLike) -> int:
    """The index that an argument names. It does not ask the driver whether there is such a device."""
    if isinstance(given, device):
        return given.idx
    named = devices.device("cuda" if given is None else given)
    if named.type != "cuda":
        raise ValueError(f"expected a CUDA device, but got {named}")
    return session.thread.current_index if named.index is None else named.index


def chosen(given: DeviceLike) -> devices.device:
    return session.resolve(devices.device("cuda", index_of(given)))


def _is_negative(given: DeviceLike) -> bool:
    return isinstance(given, int) and given < 0


def is_available() -> bool:
    """Whether tensors can be on `cuda`. If not, `init()` says why."""
    return device_count() > 0


def device_count() -> int:
    """The number of devices; 0 without a driver."""
    return session.device_count() if session.is_available() else 0


def init() -> None:
    """Start CUDA now, rather than when it is first used."""
    session.enter(session.current_device())


def is_initialized() -> bool:
    """Whether this process has used a device."""
    return session.is_initialized()


def current_device() -> int:
    """The index of the device that `cuda` stands for in this thread."""
    return index_of(chosen(None))


def set_device(device: DeviceLike) -> None:
    """Choose this thread's current device. A negative index changes nothing."""
    if not _is_negative(device):
        session.enter(found := chosen(device))
        session.thread.current_index = index_of(found)


class device:
    """A context in which a device is current. None or a negative index changes nothing."""

    def __init__(self, device: DeviceLike) -> None:
        self.idx = -1 if device is None or _is_negative(device) else index_of(device)
        self._previous: list[int] = []

    def __enter__(self) -> None:
        previous = -1 if self.idx < 0 else session.thread.current_index
        set_device(self.idx)
        self._previous.append(previous)

    def __exit__(self, *exception: Any) -> None:
        # Without entering the device, which would cost it a context that it may never need.
        if (previous := self._previous.pop()) >= 0:
            session.thread.current_index = previous


class device_of(device):
    """A context in which the device of a tensor or storage is current, if that is a CUDA device."""

    def __init__(self, obj: Tensor | UntypedStorage) -> None:
        super().__init__(obj.device if obj.device.type == "cuda" else None)


def get_device_properties(device: DeviceLike = None) -> Properties:
    """A device's `name`, `major`, `minor`, `total_memory`, `multi_processor_count` and other limits."""
    return session.driver().properties(index_of(chosen(device)))


def get_device_name(device: DeviceLike = None) -> str:
    """A device's name."""
    return get_device_properties(device).name


def get_device_capability(device: DeviceLike = None) -> tuple[int, int]:
    """A device's compute capability, such as (9, 0)."""
    properties = get_device_properties(device)
    return properties.major, properties.minor


def is_bf16_supported(including_emulation: bool = True) -> bool:
    """Whether the current device can use bfloat16: by conversion, or else in its own instructions."""
    return is_available() and (including_emulation or get_device_properties().major >= 8)


def is_tf32_supported() -> bool:
    """Always False: products of float32 are computed in float32."""
    return False


def is_current_stream_capturing() -> bool:
    """Always False: there are no CUDA graphs."""
    return False


def can_device_access_peer(device: DeviceLike, peer_device: DeviceLike) -> bool:
    """Whether one device can reach another's memory directly."""
    return session.driver().can_reach(index_of(chosen(device)), index_of(chosen(peer_device)))


def synchronize(device: DeviceLike = None) -> None:
    """Wait for all of a device's streams, and raise the error of any kernel that failed."""
    failures.synchronize_device(chosen(device))
