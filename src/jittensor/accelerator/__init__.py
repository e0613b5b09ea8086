"""The machine's accelerator, whatever its kind. The only kind here is CUDA."""

from jittensor import cuda as _cuda
from jittensor.core import devices as _devices

is_available, device_count = _cuda.is_available, _cuda.device_count
current_device_index = current_device_idx = _cuda.current_device
set_device_index = set_device_idx = _cuda.set_device
device_index, synchronize = _cuda.device, _cuda.synchronize
current_stream, set_stream = _cuda.current_stream, _cuda.set_stream
empty_cache, get_memory_info, memory_stats = _cuda.empty_cache, _cuda.mem_get_info, _cuda.memory_stats
memory_allocated, max_memory_allocated = _cuda.memory_allocated, _cuda.max_memory_allocated
memory_reserved, max_memory_reserved = _cuda.memory_reserved, _cuda.max_memory_reserved
reset_peak_memory_stats = _cuda.reset_peak_memory_stats


def current_accelerator(check_available: bool = False) -> _devices.device | None:
    """`device("cuda")`, or None if there is no such device."""
    return _devices.device("cuda") if is_available() else None
