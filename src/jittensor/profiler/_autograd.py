"""The older interface, which programs reach as `autograd.profiler`."""

from __future__ import annotations

from typing import Any

from jittensor.profiler import _profile
from jittensor.profiler._events import EventList, FunctionEvent, FunctionEventAvg
from jittensor.profiler._profile import ProfilerActivity
from jittensor.profiler._recorder import record_function

__all__ = ["EventList", "FunctionEvent", "emit_itt", "emit_nvtx", "profile", "record_function"]


class profile(_profile.profile):
    """`profiler.profile` without a schedule. If it is not `enabled`, its `with` block gives None."""

    def __init__(
        self,
        enabled: bool = True,
        *,
        use_cuda: bool = False,
        use_device: str | None = None,
        use_kineto: bool = False,
        use_cpu: bool = True,
        **options: Any,
    ) -> None:
        on_device = [ProfilerActivity.CUDA] if enabled and (use_cuda or use_device == "cuda") else []
        super().__init__(activities=[ProfilerActivity.CPU, *on_device], **options)
        self.enabled = enabled

    def __enter__(self) -> Any:
        return super().__enter__() if self.enabled else None

    @property
    def function_events(self) -> EventList:
        return self.events()

    @property
    def self_cpu_time_total(self) -> float:
        return self.events().self_cpu_time_total

    def total_average(self) -> FunctionEventAvg:
        return self.events().total_average()

    def table(self, *arguments: Any, **options: Any) -> str:
        return self.events().table(*arguments, **options)

    def __str__(self) -> str:
        return "<unfinished profile>" if self._events is None else self.table()


class emit_nvtx:
    """Only `enabled=False` is supported."""

    def __init__(self, enabled: bool = True, record_shapes: bool = False) -> None:
        if enabled:
            raise NotImplementedError(f"{type(self).__name__}: it is not supported; use profiler.profile")

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        pass


class emit_itt(emit_nvtx):
    """Only `enabled=False` is supported."""
