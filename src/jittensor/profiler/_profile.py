"""`profile`, which starts and stops recorders as its schedule says."""

from __future__ import annotations

import enum
import json
import os
import warnings
from collections.abc import Callable, Iterable
from typing import Any, Self

from jittensor.profiler._events import STEP, EventList
from jittensor.profiler._recorder import Options, Recorder
from jittensor.profiler._schedule import ProfilerAction
from jittensor.profiler._trace import write_trace
from jittensor.runtime.cuda import session

_RECORDING = ProfilerAction.RECORD, ProfilerAction.RECORD_AND_SAVE


class ProfilerActivity(enum.Enum):
    CPU = 0
    XPU = 1
    CUDA = 2
    HPU = 3
    MTIA = 4
    PrivateUse1 = 5


def supported_activities() -> set[ProfilerActivity]:
    """CPU, and CUDA if there is a device."""
    return {ProfilerActivity.CPU, ProfilerActivity.CUDA} if session.is_available() else {ProfilerActivity.CPU}


class profile:
    """Records the operators that this thread runs: in a `with` block, or from `start` to `stop`.

    With the CUDA activity, the device is synchronised around each operator, so nothing overlaps.
    `schedule` maps the number of calls of `step` to an action, and `on_trace_ready(self)` ends each recorded stretch.
    """

    def __init__(
        self,
        *,
        activities: Iterable[ProfilerActivity] | None = None,
        schedule: Callable[[int], ProfilerAction] | None = None,
        on_trace_ready: Callable[..., Any] | None = None,
        record_shapes: bool = False,
        profile_memory: bool = False,
        with_stack: bool = False,
        with_flops: bool = False,
        with_modules: bool = False,
        experimental_config: Any = None,
        execution_trace_observer: Any = None,
        acc_events: bool = False,
        use_cuda: bool | None = None,
    ) -> None:
        if execution_trace_observer is not None:
            raise NotImplementedError("profile: execution_trace_observer is not supported")
        supported = supported_activities()
        self.activities = set(activities or supported) | ({ProfilerActivity.CUDA} if use_cuda else set())
        if wrong := [each for each in self.activities if not isinstance(each, ProfilerActivity)]:
            raise TypeError(f"profile: an activity must be a ProfilerActivity, not {wrong[0]!r}")
        for activity in self.activities - supported:
            warnings.warn(f"profile: {activity.name} is not available, so it is not profiled", stacklevel=2)
        cuda = ProfilerActivity.CUDA in self.activities & supported and use_cuda is not False
        self._options = Options(cuda, record_shapes, profile_memory, with_stack, with_flops)
        self.schedule, self.on_trace_ready, self.acc_events = schedule, on_trace_ready, acc_events
        self.step_num, self.current_action = 0, ProfilerAction.NONE
        self._is_running = False
        self._recorder: Recorder | None = None
        self._events: EventList | None = None
        self._metadata: dict[str, Any] = {}

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def start(self) -> None:
        if self._is_running:
            raise RuntimeError("profile: it has already started")
        self._begin_step()
        self._is_running = True

    def stop(self) -> None:
        self._finish()
        self._is_running = False

    def step(self) -> None:
        """Tell the schedule that a step of the program is over."""
        if self._recorder is not None and self.schedule is not None and self._recorder.open:
            self._recorder.end(self._recorder.open[0])
        self.step_num += 1
        if self._is_running:
            if self.current_action is ProfilerAction.RECORD_AND_SAVE:
                self._finish()
            self._begin_step()

    def _begin_step(self) -> None:
        self.current_action = ProfilerAction.RECORD if self.schedule is None else self.schedule(self.step_num)
        if self.current_action not in _RECORDING:
            self._finish()
            return
        self._recorder = self._recorder or Recorder(self._options).__enter__()
        if self.schedule is not None:
            self._recorder.begin(f"{STEP}#{self.step_num}", is_user_annotation=True)

    def _finish(self) -> None:
        if (recorder := self._recorder) is None:
            return
        recorder.__exit__()
        self._recorder = None
        kept = self._events if self.acc_events and self._events is not None else EventList()
        shown = {"device": self._options.cuda, "memory": self._options.memory}
        self._events = EventList(kept + recorder.events, kept.compiles + recorder.compiles, **shown)
        if self.on_trace_ready is not None:
            self.on_trace_ready(self)

    def toggle_collection_dynamic(self, enable: bool, activities: Iterable[ProfilerActivity]) -> None:
        """Pause or resume recording, if `activities` has the CPU."""
        if self._recorder is not None and ProfilerActivity.CPU in activities:
            self._recorder.is_paused = not enable

    def events(self) -> EventList:
        """Each call of the last recorded stretch, or with `acc_events`, of all of them."""
        if self._events is None:
            raise RuntimeError("profile: no recording has finished; read it after the `with` block")
        return self._events

    def key_averages(
        self, group_by_input_shape: bool = False, group_by_stack_n: int = 0, group_by_overload_name: bool = False
    ) -> EventList:
        """The events summed by name. Its `table()` prints them."""
        return self.events().key_averages(group_by_input_shape, group_by_stack_n, group_by_overload_name)

    def add_metadata(self, key: str, value: str) -> None:
        """Put a string in the trace."""
        self._metadata[key] = value

    def add_metadata_json(self, key: str, value: str) -> None:
        self._metadata[key] = json.loads(value)

    preset_metadata_json = add_metadata_json

    def export_chrome_trace(self, path: str | os.PathLike[str], use_python_export: bool = False) -> None:
        """Write the events for Perfetto or chrome://tracing."""
        write_trace(path, self.events(), self._metadata)

    def export_stacks(self, path: str | os.PathLike[str], metric: str = "self_cpu_time_total") -> None:
        """Write the callers of each event for a flame graph."""
        self.events().export_stacks(path, metric)

    def export_memory_timeline(self, path: str, device: str | None = None) -> None:
        raise NotImplementedError("profile: export_memory_timeline is not supported")
