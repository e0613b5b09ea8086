"""Settings of the process and of each thread."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

from jittensor.core import devices, dtypes


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.grad_enabled = True
        self.inference = False
        self.pass_is_partial = False  # whether the running backward pass is for chosen inputs alone
        self.detects_anomalies, self.checks_nan = False, True
        self.modes: list[Any] = []
        self.packers: list[Any] = []  # hooks on the tensors that the tape saves


thread = _ThreadState()
_default_dtype = dtypes.float32
constructor_device = devices.CPU  # of `Tensor(...)`, which only `set_default_tensor_type` moves
# Called after a change to a setting on which cached plans depend.
invalidation_hooks: list[Callable[[], None]] = []


def invalidate_plans() -> None:
    for hook in invalidation_hooks:
        hook()


def get_default_dtype() -> dtypes.dtype:
    """The type that Python floats and factories give."""
    return _default_dtype


def set_default_dtype(d: dtypes.dtype, /) -> None:
    """Choose the floating type that Python floats and factories give."""
    global _default_dtype
    if not (isinstance(d, dtypes.dtype) and d.is_floating_point):
        raise TypeError(f"set_default_dtype: only floating-point types can be the default, got {d!r}")
    _default_dtype = d
    invalidate_plans()
