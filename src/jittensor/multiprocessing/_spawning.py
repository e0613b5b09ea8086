"""Running a function in several processes, which stop together when one fails."""

from __future__ import annotations

import multiprocessing
import os
import signal
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

_GRACE_SECONDS = 5.0


class ProcessException(Exception):
    def __init__(self, msg: str, error_index: int, error_pid: int, *more: Any) -> None:
        super().__init__(msg, error_index, error_pid, *more)
        self.msg, self.error_index, self.error_pid = msg, error_index, error_pid

    def __str__(self) -> str:
        return self.msg


class ProcessRaisedException(ProcessException):
    """A process raised an exception. The message has its traceback."""


class ProcessExitedException(ProcessException):
    """A process exited with a status other than 0, or was killed."""

    def __init__(
        self, msg: str, error_index: int, error_pid: int, exit_code: int, signal_name: str | None = None
    ) -> None:
        super().__init__(msg, error_index, error_pid, exit_code, signal_name)
        self.exit_code, self.signal_name = exit_code, signal_name


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run(function: Callable[..., Any], index: int, args: Sequence[Any], report: Path) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        function(index, *args)
    except KeyboardInterrupt:
        pass  # the parent has it too
    except Exception:
        report.write_text(traceback.format_exc(), "utf-8", "backslashreplace")
        sys.exit(1)


class ProcessContext:
    """The processes that `spawn` started."""

    def __init__(self, processes: list[Any], reports: tempfile.TemporaryDirectory[str]) -> None:
        self.processes, self._reports = processes, reports

    def pids(self) -> list[int]:
        return [each.pid for each in self.processes]

    def join(self, timeout: float | None = None, grace_period: float | None = None) -> bool:
        """Wait for one to end, and say whether all have. If one failed, stop the others and raise."""
        running = {each.sentinel: each for each in self.processes if each.exitcode is None}
        if running and not any(each.exitcode for each in self.processes):
            for sentinel in wait(list(running), timeout):
                running[sentinel].join()
        codes = [each.exitcode for each in self.processes]
        for index, code in enumerate(codes):
            if code:
                self._stop(grace_period)
                raise self._failure(index, code)
        if None not in codes:
            self._reports.cleanup()
        return None not in codes

    def _stop(self, grace_period: float | None) -> None:
        for seconds, action in ((grace_period or 0, "terminate"), (grace_period or _GRACE_SECONDS, "kill")):
            deadline = time.monotonic() + seconds
            for each in self.processes:
                each.join(max(0, deadline - time.monotonic()))
                getattr(each, action)()
        for each in self.processes:
            each.join()

    def _failure(self, index: int, code: int) -> ProcessException:
        pid, report = self.processes[index].pid, Path(self._reports.name, str(index))
        text = report.read_text("utf-8") if report.exists() else None
        self._reports.cleanup()
        if text is not None:
            return ProcessRaisedException(f"process {index} raised an exception:\n\n{text}", index, pid)
        name = next((each.name for each in signal.Signals if each == -code), None)
        cause = f"signal {name}" if name else f"exit code {code}"
        return ProcessExitedException(f"process {index} terminated with {cause}", index, pid, code, name)


def start_processes(
    fn: Callable[..., Any],
    args: Sequence[Any] = (),
    nprocs: int = 1,
    join: bool = True,
    daemon: bool = False,
    start_method: str = "spawn",
) -> ProcessContext | None:
    """Call `fn(index, *args)` in `nprocs` new processes. Wait for them if `join`, or else return their context."""
    method: Any = multiprocessing.get_context(start_method)
    context = ProcessContext([], tempfile.TemporaryDirectory(prefix="jittensor-"))
    for index in range(nprocs):
        report = Path(context._reports.name, str(index))
        context.processes.append(method.Process(target=_run, args=(fn, index, args, report), daemon=daemon))
        context.processes[-1].start()
    if not join:
        return context
    while not context.join():
        pass
    return None


spawn = start_processes
