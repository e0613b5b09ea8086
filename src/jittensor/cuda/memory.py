"""The caching allocator's figures and controls."""

from __future__ import annotations

from jittensor.core import devices
from jittensor.cuda._devices import DeviceLike, chosen, get_device_properties, index_of
from jittensor.runtime.cuda import session
from jittensor.runtime.cuda.memory import DeviceCache, cache_of

__all__ = [
    "empty_cache",
    "max_memory_allocated",
    "max_memory_reserved",
    "mem_get_info",
    "memory_allocated",
    "memory_reserved",
    "memory_stats",
    "memory_summary",
    "reset_max_memory_allocated",
    "reset_peak_memory_stats",
    "set_per_process_memory_fraction",
]


def _cache(device: DeviceLike) -> DeviceCache:
    """Before CUDA starts, every figure is 0, with or without a driver."""
    return cache_of(chosen(device) if session.is_initialized() else devices.device("cuda", index_of(device)))


def memory_allocated(device: DeviceLike = None) -> int:
    """The bytes that tensors hold."""
    return _cache(device).allocated_bytes


def max_memory_allocated(device: DeviceLike = None) -> int:
    """The peak of `memory_allocated`."""
    return _cache(device).peak_allocated_bytes


def memory_reserved(device: DeviceLike = None) -> int:
    """The bytes taken from the driver, in use or cached."""
    return _cache(device).reserved_bytes


def max_memory_reserved(device: DeviceLike = None) -> int:
    """The peak of `memory_reserved`."""
    return _cache(device).peak_reserved_bytes


def reset_peak_memory_stats(device: DeviceLike = None) -> None:
    """Start the peaks again from the present figures."""
    _cache(device).reset_peaks()


reset_max_memory_allocated = reset_peak_memory_stats


def memory_stats(device: DeviceLike = None) -> dict[str, int]:
    """The allocator's figures, by PyTorch's names for them."""
    cache = _cache(device)
    owners = [bin for heap in cache.heaps() for bin in list(heap.owners.values())]
    active = len(owners) - sum({id(bin): len(bin) for bin in owners}.values())
    waiting = [block.size for block in list(cache.freed)]
    return {
        "active.all.current": active,
        "active_bytes.all.current": cache.allocated_bytes + sum(waiting),
        "allocated_bytes.all.current": cache.allocated_bytes,
        "allocated_bytes.all.peak": cache.peak_allocated_bytes,
        "allocation.all.current": active - len(waiting),
        "num_alloc_retries": cache.retries,
        "num_device_alloc": cache.segments_made,
        "num_device_free": cache.segments_freed,
        "num_ooms": cache.refusals,
        "reserved_bytes.all.current": cache.reserved_bytes,
        "reserved_bytes.all.peak": cache.peak_reserved_bytes,
        "segment.all.current": cache.segments_made - cache.segments_freed,
    }


def memory_summary(device: DeviceLike = None, abbreviated: bool = False) -> str:
    """`memory_stats` as a table."""
    return "".join([f"{name:<28}{value:>18,}\n" for name, value in memory_stats(device).items()])


def ipc_collect() -> None:
    """There is nothing to collect: a device's memory is never lent to another process."""


def mem_get_info(device: DeviceLike = None) -> tuple[int, int]:
    """The free and total bytes of a device, as its driver counts them."""
    session.enter(chosen(device))
    return session.driver().memory_info()


def empty_cache() -> None:
    """Give the driver back the cached memory of every device, for other programs to use."""
    for device in list(session.used_devices):
        cache_of(device).empty()


def set_per_process_memory_fraction(fraction: float, device: DeviceLike = None) -> None:
    """Limit `memory_reserved` to a share of the device's memory."""
    if not 0 <= fraction <= 1:
        raise ValueError(f"set_per_process_memory_fraction: the fraction must be from 0 to 1, got {fraction}")
    cache_of(chosen(device)).limit_bytes = int(fraction * get_device_properties(device).total_memory)
