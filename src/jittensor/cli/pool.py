"""Runs tasks that compile in several processes, under one progress bar."""

from __future__ import annotations

import os
import signal
import tempfile
import time
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from jittensor.cli.errors import CommandError, counted, note, summarise
from jittensor.codegen import cache, progress
from jittensor.runtime import threads

# A name for messages, and the work.
Task = tuple[str, Callable[[], Any]]
# Workers inherit this by fork, since kernels are closures that cannot be pickled.
_tasks: Sequence[Task] = ()


def check_writable(folder: str) -> None:
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise CommandError(f"cannot write to {folder}: {error.strerror}") from None


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    warnings.simplefilter("ignore")
    progress.enabled = False
    threads.set_num_threads(1)


def _run(position: int) -> tuple[Any, str | None]:
    try:
        return _tasks[position][1](), None
    except Exception as error:
        return None, summarise(error)


def run_tasks(tasks: Sequence[Task], jobs: int, unit: str) -> tuple[list[Any], int]:
    """The results of the tasks that succeeded, and the command's exit status. The others are reported."""
    import multiprocessing
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed

    from tqdm import tqdm

    global _tasks
    _tasks, started, before = tasks, time.perf_counter(), cache.entries()
    os.makedirs(cache.directory(), exist_ok=True)
    check_writable(cache.directory())
    pool = ProcessPoolExecutor(max(1, min(jobs, len(tasks))), multiprocessing.get_context("fork"), _start_worker)
    try:
        futures = [pool.submit(_run, position) for position in range(len(tasks))]
        for future in tqdm(as_completed(futures), "compiling", len(tasks), leave=False, unit=unit, disable=None):
            future.result()
    except BrokenExecutor:
        raise CommandError("a compiling process was killed; if memory ran out, try fewer --jobs") from None
    finally:
        pool.shutdown(cancel_futures=True)
    results = []
    for (name, _), future in zip(tasks, futures, strict=True):
        result, problem = future.result()
        if problem is None:
            results.append(result)
        else:
            note(f"{name} failed: {problem}")
    added = counted(len(cache.entries().keys() - before.keys()), "kernel")
    print(f"Compiled {added} in {time.perf_counter() - started:.1f} s into {cache.directory()}")
    return results, int(len(results) < len(tasks))
