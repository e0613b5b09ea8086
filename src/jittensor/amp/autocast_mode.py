"""`autocast`, and the decorators with which a custom `Function` takes part in it."""

from __future__ import annotations

import functools
import threading
import warnings
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ContextDecorator
from typing import Any, Self

from jittensor.amp import _state
from jittensor.amp._casting import is_eligible
from jittensor.core import devices, dtypes
from jittensor.core.interrupts import started_surely
from jittensor.runtime.cuda import session

__all__ = ["autocast", "custom_bwd", "custom_fwd", "is_autocast_available"]


class _Blocks(threading.local):
    def __init__(self) -> None:
        self.open: list[AbstractContextManager[None]] = []


_blocks = _Blocks()


def is_autocast_available(device_type: str) -> bool:
    """Whether `autocast` accepts this type of device."""
    return _state.is_available(device_type.partition(":")[0]) or _state.is_available(devices.device(device_type).type)


class autocast(ContextDecorator):
    """Within it, products run in `dtype` and operators that need range run in float32, on this thread.

    It is a context manager or a decorator. `dtype` is bfloat16 on the CPU and float16 on CUDA, unless an enclosing
    block chose another. With `cache_enabled`, a weight is cast once until it changes or the outermost block ends.
    """

    def __init__(
        self,
        device_type: str,
        dtype: dtypes.dtype | None = None,
        enabled: bool = True,
        cache_enabled: bool | None = None,
    ) -> None:
        if not isinstance(device_type, str):
            raise ValueError(f"autocast: device_type must be a str such as 'cuda', not {type(device_type).__name__}")
        if not isinstance(dtype, dtypes.dtype | None):
            raise TypeError(f"autocast: dtype must be a dtype, not {dtype!r}")
        self.device = _state.checked("autocast", device_type)
        self.fast_dtype = _state.get_autocast_dtype(self.device) if dtype is None else dtype
        self._cache_enabled = _state.is_autocast_cache_enabled() if cache_enabled is None else bool(cache_enabled)
        obstacle = self._obstacle() if enabled else None
        if obstacle:
            warnings.warn(f"autocast: {obstacle}. Disabling autocast.", stacklevel=2)
        self._enabled = bool(enabled) and not obstacle

    def _obstacle(self) -> str | None:
        if self.device == "cuda":
            if not session.is_available():
                return "CUDA is not available"
            if self.fast_dtype is dtypes.float32:  # as programs write it, to bring a region back to full precision
                return None
        if self.fast_dtype not in (dtypes.bfloat16, dtypes.float16):
            return f"the target dtype {self.fast_dtype} is not supported, only bfloat16 and float16"
        return None

    def __enter__(self) -> Self:
        settings = _state.changed(_state.settings(), self.device, self._enabled, self.fast_dtype)
        block = _state.using(settings._replace(caches=self._cache_enabled))
        block.__enter__()
        _blocks.open += [block]  # no call, after which an interrupt could fall
        return self

    @started_surely
    def __exit__(self, *exception: object) -> None:
        *_blocks.open, block = _blocks.open
        block.__exit__(None, None, None)


def _cast_all(value: Any, device_type: str, dtype: dtypes.dtype) -> Any:
    cast = functools.partial(_cast_all, device_type=device_type, dtype=dtype)
    if is_eligible(value, device_type):
        return value.to(dtype)
    if isinstance(value, Mapping):
        return {key: cast(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return getattr(value, "_make", type(value))(map(cast, value))
    return value


def custom_fwd(
    fwd: Callable[..., Any] | None = None, *, device_type: str, cast_inputs: dtypes.dtype | None = None
) -> Any:
    """Decorates `forward(ctx, ...)`. Under autocast, `cast_inputs` casts its tensors and runs it without autocast."""
    if fwd is None:
        return functools.partial(custom_fwd, device_type=device_type, cast_inputs=cast_inputs)
    device_type = _state.checked("custom_fwd", device_type)

    @functools.wraps(fwd)
    def forward(ctx: Any, *args: Any, **kwargs: Any) -> Any:
        enabled = _state.is_autocast_enabled(device_type)
        ctx._dtype, ctx._fwd_used_autocast = _state.get_autocast_dtype(device_type), enabled and cast_inputs is None
        if not enabled or cast_inputs is None:
            return fwd(ctx, *args, **kwargs)
        with autocast(device_type, enabled=False):
            return fwd(ctx, *_cast_all(args, device_type, cast_inputs), **_cast_all(kwargs, device_type, cast_inputs))

    return forward


def custom_bwd(bwd: Callable[..., Any] | None = None, *, device_type: str) -> Any:
    """Decorates `backward(ctx, ...)`, which then runs with the autocast that `forward` had under `custom_fwd`."""
    if bwd is None:
        return functools.partial(custom_bwd, device_type=device_type)
    device_type = _state.checked("custom_bwd", device_type)

    @functools.wraps(bwd)
    def backward(ctx: Any, *args: Any, **kwargs: Any) -> Any:
        if not hasattr(ctx, "_fwd_used_autocast"):
            raise AttributeError("custom_bwd: the Function's forward must be decorated with custom_fwd")
        with _state.using(_state.changed(_state.settings(), device_type, ctx._fwd_used_autocast, ctx._dtype)):
            return bwd(ctx, *args, **kwargs)

    return backward
