"""This thread's autocast settings, and the top-level functions that read and change them."""

from __future__ import annotations

from typing import Any

from jittensor.amp._casting import MODE, Settings, state
from jittensor.amp._policies import POLICIES
from jittensor.core import devices, dtypes
from jittensor.core.interrupts import started_surely
from jittensor.core.state import thread

# Programs may name these, though no tensor can be there.
_OTHER_DEVICES = {
    **dict.fromkeys(("ipu", "mps", "mtia", "xpu"), dtypes.float16),
    **dict.fromkeys(("hpu", "maia", "xla"), dtypes.bfloat16),
}


def settings() -> Settings:
    """All that decides the dtypes which autocast gives on this thread, as one hashable value."""
    return state.settings


def is_available(device_type: str) -> bool:
    return device_type in POLICIES or device_type in _OTHER_DEVICES


def checked(name: str, device_type: str) -> str:
    """Without the index, as in "cuda:0"."""
    if not isinstance(device_type, str):
        raise TypeError(f"{name}: device_type must be a str such as 'cuda', not {type(device_type).__name__}")
    if not is_available(type_ := device_type.partition(":")[0]):
        devices.device(device_type)
        raise RuntimeError(f"{name}: there is no autocast for the device type {device_type!r}")
    return type_


def changed(old: Settings, device_type: str, enabled: bool, dtype: dtypes.dtype) -> Settings:
    names = old.enabled | {device_type} if enabled else old.enabled - {device_type}
    chosen: dict[str, Any] = {device_type: dtype}
    if device_type not in POLICIES:
        chosen = {"others": frozenset((dict(old.others) | chosen).items())}
    return old._replace(enabled=names, **chosen)


def _use(new: Settings) -> None:
    """Within a block the mode stays, even where it is disabled, since it must see the writes to weights."""
    state.settings = new
    if new.enabled and not state.has_mode:
        MODE.__enter__()
        state.has_mode = True
    elif state.has_mode and not (new.enabled or state.depth) and MODE in thread.modes:
        state.has_mode = False
        MODE.__exit__()


class using:
    """A block with other settings. An interrupt, wherever it falls, leaves the thread as the block found it."""

    def __init__(self, new: Settings) -> None:
        self.new = new

    def __enter__(self) -> None:
        # Users' code may run inside an operator, such as a custom one, for which the mode has left the stack.
        self.lifts = bool(self.new.enabled) and state.has_mode and MODE not in thread.modes
        self.old, self.depth = state.settings, state.depth
        try:
            state.depth += 1
            if self.lifts:
                thread.modes.append(MODE)
            _use(self.new)
        except BaseException:
            self._restore()
            raise

    @started_surely
    def __exit__(self, *exception: object) -> None:
        try:
            self._restore()
        except KeyboardInterrupt:
            self._restore()
            raise

    def _restore(self) -> None:
        if self.lifts and MODE in thread.modes:
            thread.modes.remove(MODE)
        state.depth = self.depth
        if not self.depth:
            clear_autocast_cache()
        _use(self.old)


def is_autocast_enabled(device_type: str = "cuda") -> bool:
    """Whether this thread casts the operators on a type of device."""
    return checked("is_autocast_enabled", device_type) in state.settings.enabled


def get_autocast_dtype(device_type: str) -> dtypes.dtype:
    """The lower precision for a type of device."""
    device_type, now = checked("get_autocast_dtype", device_type), state.settings
    return {**_OTHER_DEVICES, **dict(now.others), "cpu": now.cpu, "cuda": now.cuda}[device_type]


def set_autocast_enabled(device_type: str | bool, enabled: bool | None = None) -> None:
    """Start or stop casting on this thread. With one argument, it is for CUDA."""
    name, wanted = ("cuda", device_type) if enabled is None else (device_type, enabled)
    if not (isinstance(name, str) and isinstance(wanted, bool)):
        raise TypeError(f"set_autocast_enabled: expected a device type and a bool, got {device_type!r}, {enabled!r}")
    name = checked("set_autocast_enabled", name)
    _use(changed(state.settings, name, wanted, get_autocast_dtype(name)))


def set_autocast_dtype(device_type: str, dtype: dtypes.dtype) -> None:
    """Choose the lower precision for a type of device."""
    if not (isinstance(dtype, dtypes.dtype) and dtype.is_floating_point):
        raise TypeError(f"set_autocast_dtype: expected a floating-point dtype, got {dtype!r}")
    device_type = checked("set_autocast_dtype", device_type)
    _use(changed(state.settings, device_type, is_autocast_enabled(device_type), dtype))


def is_autocast_cache_enabled() -> bool:
    """Whether a weight is cast once for a whole `autocast` block."""
    return state.settings.caches


def set_autocast_cache_enabled(enabled: bool) -> None:
    _use(state.settings._replace(caches=bool(enabled)))


def clear_autocast_cache() -> None:
    """Drop this thread's casts of weights."""
    state.casts.clear()


def autocast_increment_nesting() -> int:
    state.depth += 1
    return state.depth


def autocast_decrement_nesting() -> int:
    state.depth = max(state.depth - 1, 0)
    if not state.depth:
        clear_autocast_cache()
        _use(state.settings)
    return state.depth


def is_autocast_cpu_enabled() -> bool:
    return is_autocast_enabled("cpu")


def set_autocast_cpu_enabled(enabled: bool) -> None:
    set_autocast_enabled("cpu", enabled)


def get_autocast_cpu_dtype() -> dtypes.dtype:
    return get_autocast_dtype("cpu")


def set_autocast_cpu_dtype(dtype: dtypes.dtype) -> None:
    set_autocast_dtype("cpu", dtype)


def get_autocast_gpu_dtype() -> dtypes.dtype:
    return get_autocast_dtype("cuda")


def set_autocast_gpu_dtype(dtype: dtypes.dtype) -> None:
    set_autocast_dtype("cuda", dtype)
