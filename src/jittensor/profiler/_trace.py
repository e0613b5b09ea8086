"""Events in Chrome's trace format, which Perfetto and chrome://tracing read."""

from __future__ import annotations

import gzip
import json
import os
import platform
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jittensor.profiler._events import EventList, FunctionEvent, Interval


def _slice(name: str, category: str, interval: Interval, thread: int, arguments: dict[str, Any]) -> dict[str, Any]:
    place = {"pid": os.getpid(), "tid": thread, "ts": round(interval.start, 3), "dur": round(interval.elapsed_us(), 3)}
    return {"ph": "X", "cat": category, "name": name, **place, "args": arguments}


def _event_slice(event: FunctionEvent) -> dict[str, Any]:
    arguments = {
        "Input Dims": event.input_shapes,
        "Call stack": ";".join(event.stack),
        "CUDA time (us)": round(event.device_time_total, 3),
        "Bytes": event.cpu_memory_usage + event.device_memory_usage,
        "flops": event.flops,
    }
    category = "user_annotation" if event.is_user_annotation else "cpu_op"
    return _slice(event.name, category, event.time_range, event.thread, {k: v for k, v in arguments.items() if v})


def write_trace(path: str | os.PathLike[str], events: EventList, metadata: dict[str, Any]) -> None:
    """A name that ends in `.gz` gets a compressed file."""
    slices = [_event_slice(event) for event in events]
    slices += [_slice("compile", "compile", each, events[0].thread if events else 0, {}) for each in events.compiles]
    slices.sort(key=lambda each: (each["ts"], -each["dur"]))
    text = json.dumps({**metadata, "schemaVersion": 1, "displayTimeUnit": "ms", "traceEvents": slices})
    with (gzip.open if os.fspath(path).endswith(".gz") else open)(path, "wt", encoding="utf-8") as file:
        file.write(text)


def tensorboard_trace_handler(
    dir_name: str | os.PathLike[str],
    worker_name: str | None = None,
    use_gzip: bool = False,
    use_python_export: bool = False,
) -> Callable[[Any], None]:
    """For `on_trace_ready`: writes each trace to a file of its own in `dir_name`."""

    def write(profile: Any) -> None:
        os.makedirs(dir_name, exist_ok=True)
        name = f"{worker_name or f'{platform.node()}_{os.getpid()}'}.{time.time_ns()}.pt.trace.json"
        profile.export_chrome_trace(os.path.join(dir_name, name + ".gz" * use_gzip))

    return write
