"""What a profile holds: an event for each call, and their sums. Times are in microseconds."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from jittensor.profiler._table import format_table
from jittensor.profiler._trace import write_trace

STEP = "ProfilerStep"
_SUMMED = (
    "count", "cpu_time_total", "self_cpu_time_total", "device_time_total", "self_device_time_total",
    "cpu_memory_usage", "self_cpu_memory_usage", "device_memory_usage", "self_device_memory_usage", "flops",
    "compile_time_total", "self_compile_time_total",
)  # fmt: skip


class Interval(NamedTuple):
    start: float
    end: float

    def elapsed_us(self) -> float:
        return self.end - self.start


@dataclass(eq=False, repr=False)
class FunctionEventAvg:
    """The sum of `count` calls. A `self_` figure leaves out the calls inside them. No other time includes compiling."""

    key: str
    input_shapes: list[Any] = field(default_factory=list)
    stack: list[str] = field(default_factory=list)
    overload_name: str = ""
    count: int = 0
    cpu_time_total: float = 0.0
    self_cpu_time_total: float = 0.0
    device_time_total: float = 0.0
    self_device_time_total: float = 0.0
    compile_time_total: float = 0.0
    self_compile_time_total: float = 0.0
    cpu_memory_usage: int = 0
    self_cpu_memory_usage: int = 0
    device_memory_usage: int = 0
    self_device_memory_usage: int = 0
    flops: int = 0
    cpu_parent: FunctionEvent | None = None

    @property
    def cpu_time(self) -> float:
        return self.cpu_time_total / max(self.count, 1)

    @property
    def device_time(self) -> float:
        return self.device_time_total / max(self.count, 1)

    def __getattr__(self, name: str) -> Any:
        """`cuda` is the older word for `device`."""
        return object.__getattribute__(self, name.replace("cuda_", "device_"))

    def add(self, other: FunctionEventAvg) -> None:
        for name in _SUMMED:
            setattr(self, name, getattr(self, name) + getattr(other, name))

    def __repr__(self) -> str:
        times = f"self_cpu_time_total={self.self_cpu_time_total:.3f}us cpu_time_total={self.cpu_time_total:.3f}us"
        return f"<{type(self).__name__} key={self.key} count={self.count} {times}>"


@dataclass(eq=False, repr=False)
class FunctionEvent(FunctionEventAvg):
    """One call of an operator, one node of a backward pass, or one `record_function` block."""

    count: int = 1
    id: int = 0
    thread: int = 0
    is_user_annotation: bool = False
    time_range: Interval = field(init=False)  # on the clock, so with its compiles
    cpu_children: list[FunctionEvent] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.key


class EventList(list[Any]):
    """Events in the order of their starts, or their sums. `compiles` has the bursts of compiling."""

    def __init__(self, events: Iterable[Any] = (), compiles: Iterable[Interval] = (), **shown: bool) -> None:
        super().__init__(events)
        self.compiles, self._shown = list(compiles), shown

    def __str__(self) -> str:
        return self.table()

    @property
    def self_cpu_time_total(self) -> float:
        return sum(event.self_cpu_time_total for event in self)

    def total_average(self) -> FunctionEventAvg:
        total = FunctionEventAvg("Total")
        for event in self:
            total.add(event)
        return total

    def key_averages(
        self, group_by_input_shapes: bool = False, group_by_stack_n: int = 0, group_by_overload_name: bool = False
    ) -> EventList:
        """One sum for each name: or for each name and input shapes, innermost callers or overload."""
        sums: dict[tuple[Any, ...], FunctionEventAvg] = {}
        for event in self:
            name = f"{STEP}*" if event.key.startswith(f"{STEP}#") else event.key
            shapes = event.input_shapes if group_by_input_shapes else []
            stack, overload = event.stack[:group_by_stack_n], event.overload_name if group_by_overload_name else ""
            group = name, repr(shapes), tuple(stack), overload
            if group not in sums:
                sums[group] = FunctionEventAvg(name, shapes, stack, overload)
            sums[group].add(event)
        return EventList(sums.values(), self.compiles, **self._shown | {"overloads": group_by_overload_name})

    def table(
        self,
        sort_by: str | None = None,
        row_limit: int = 100,
        max_src_column_width: int | None = 75,
        max_name_column_width: int | None = 55,
        max_shapes_column_width: int | None = 80,
        header: str | None = None,
        top_level_events_only: bool = False,
        time_unit: str | None = None,
    ) -> str:
        """A row for each event, largest `sort_by` first. A negative `row_limit` shows all."""
        rows = [event for event in self if not (top_level_events_only and event.cpu_parent)]
        if sort_by is not None:
            if not isinstance(getattr(FunctionEventAvg(""), sort_by, None), int | float | str):
                raise AttributeError(f"table: cannot sort by {sort_by!r}; try cpu_time, {', '.join(_SUMMED)}")
            rows.sort(key=lambda event: getattr(event, sort_by), reverse=True)
        widths = max_name_column_width, max_shapes_column_width, max_src_column_width
        compile_time = sum(each.elapsed_us() for each in self.compiles)
        rows = rows if row_limit < 0 else rows[:row_limit]
        table = format_table(rows, self.total_average(), compile_time, widths, time_unit, **self._shown)
        return table if header is None else f"{header}\n{table}"

    def export_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        write_trace(path, self, {})

    def export_stacks(self, path: str | os.PathLike[str], metric: str = "self_cpu_time_total") -> None:
        """A line for each event, with its callers and its time, as flame graph tools read them."""
        if metric not in ("self_cpu_time_total", "self_cuda_time_total", "self_device_time_total"):
            raise ValueError(f"export_stacks: metric must be self_cpu_time_total or self_cuda_time_total, not {metric}")
        if self and not any(event.stack for event in self):
            raise AssertionError("export_stacks: it needs with_stack=True")
        with open(path, "w", encoding="utf-8") as file:
            for event in self:
                if event.stack and (value := int(getattr(event, metric))) > 0:
                    frames = ["_".join(each.replace(";", " ").split()) for each in (*event.stack[::-1], event.key)]
                    file.write(f"{';'.join(frames)} {value}\n")
