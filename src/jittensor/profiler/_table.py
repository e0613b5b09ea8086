"""Events as a table of text, with PyTorch's columns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jittensor.profiler._events import FunctionEventAvg

_MICROSECONDS = {"s": 1e6, "ms": 1e3, "us": 1.0}
_BYTES = {"GB": 1 << 30, "MB": 1 << 20, "KB": 1 << 10}


def _time(value: float, unit: str | None) -> str:
    unit = unit or next((name for name, size in _MICROSECONDS.items() if value >= size), "us")
    return f"{value / _MICROSECONDS[unit]:.3f}{unit}"


def _memory(value: int) -> str:
    return next((f"{value / size:.2f} {name}" for name, size in _BYTES.items() if value >= size), f"{value} B")


def _share(value: float, whole: float) -> str:
    return f"{value / whole if whole else 0:.2%}"


def _cut(text: str, width: int | None, keep_end: bool = False) -> str:
    text = " ".join(text.splitlines())
    if width is None or len(text) <= width:
        return text
    kept = max(width - 3, 1)
    return f"...{text[-kept:]}" if keep_end else f"{text[:kept]}..."


def format_table(
    rows: Sequence[FunctionEventAvg],
    total: FunctionEventAvg,
    compile_time: float,
    widths: tuple[int | None, int | None, int | None],
    unit: str | None,
    device: bool = False,
    memory: bool = False,
    overloads: bool = False,
) -> str:
    """Shares are of `total`, which includes the rows that are not shown."""
    if unit is not None and unit not in _MICROSECONDS:
        raise ValueError(f"table: time_unit must be 's', 'ms' or 'us', not {unit!r}")
    time, on_cpu = partial(_time, unit=unit), partial(_share, whole=total.self_cpu_time_total)
    on_device = partial(_share, whole=total.self_device_time_total)
    # Whether it is shown, its title, its attribute, and how that is written.
    columns: list[tuple[object, str, str, Callable[..., str]]] = [
        (True, "Name", "key", partial(_cut, width=widths[0])),
        (overloads, "Overload Name", "overload_name", str),
        (True, "Self CPU %", "self_cpu_time_total", on_cpu),
        (True, "Self CPU", "self_cpu_time_total", time),
        (True, "CPU total %", "cpu_time_total", on_cpu),
        (True, "CPU total", "cpu_time_total", time),
        (True, "CPU time avg", "cpu_time", time),
        (device, "Self CUDA", "self_device_time_total", time),
        (device, "Self CUDA %", "self_device_time_total", on_device),
        (device, "CUDA total", "device_time_total", time),
        (device, "CUDA time avg", "device_time", time),
        (memory, "CPU Mem", "cpu_memory_usage", _memory),
        (memory, "Self CPU Mem", "self_cpu_memory_usage", _memory),
        (total.self_device_memory_usage, "CUDA Mem", "device_memory_usage", _memory),
        (total.self_device_memory_usage, "Self CUDA Mem", "self_device_memory_usage", _memory),
        (compile_time, "Compile", "self_compile_time_total", lambda value: time(value) if value else "--"),
        (True, "# of Calls", "count", str),
        (any(row.input_shapes for row in rows), "Input Shapes", "input_shapes", lambda x: _cut(str(x), widths[1])),
        (total.flops, "Total FLOPs", "flops", lambda value: f"{value:,}" if value else "--"),
    ]
    shown = [column[1:] for column in columns if column[0]]
    titles, lines = [title for title, _, _ in shown], []
    has_stacks = any(row.stack for row in rows)
    for row in rows:
        cells = [write(getattr(row, name)) for _, name, write in shown]
        first, *others = [_cut(frame, widths[2], keep_end=True) for frame in row.stack] or [""]
        lines += [cells + [first] * has_stacks, *[[""] * len(cells) + [frame] for frame in others]]
    titles += ["Source Location"] * has_stacks
    sizes = [max(map(len, column)) for column in zip(titles, *lines, strict=True)]
    rule = ["-" * size for size in sizes]
    text = ["  ".join(map(str.rjust, line, sizes)) for line in (rule, titles, rule, *lines, rule)]
    text.append(f"Self CPU time total: {time(total.self_cpu_time_total)}")
    if device:
        text.append(f"Self CUDA time total: {time(total.self_device_time_total)}")
    text.append(f"Compile time total: {time(compile_time)} (not counted in the other times)")
    return "\n".join(text) + "\n"
