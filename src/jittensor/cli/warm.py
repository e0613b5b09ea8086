"""The four forms of `jittensor warm`. Each returns its exit status."""

from __future__ import annotations

import os
import runpy
import sys
import textwrap
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from jittensor.cli import cuda, manifest, samples
from jittensor.cli.calls import Selection, uses_cuda, watching
from jittensor.cli.errors import CALL_ERRORS, CommandError, counted, note
from jittensor.cli.pool import Task, check_writable, run_tasks
from jittensor.codegen import cache, loader
from jittensor.core import dtypes
from jittensor.dispatch.operators import Operator

DEFAULT_MANIFEST = "jittensor-manifest.json"
_MAX_NOTES = 20
# None at all stands for the CPU.
Architectures = Sequence[cuda.Architecture]


def _task(name: str, work: Callable[[str], Any], architectures: Architectures, may_use_values: bool = False) -> Task:
    """`work(device)`, on the CPU if there are no architectures."""
    if not architectures:
        return name, partial(work, "cpu")
    return name, partial(cuda.rehearse, partial(work, "cuda"), architectures, may_use_values)


def compile_training(chosen: list[dtypes.dtype], architectures: Architectures, jobs: int) -> int:
    from jittensor.cli.workloads import WORKLOADS, batches, size_classes

    if others := [each.name for each in chosen if not each.is_floating_point]:
        raise CommandError(f"models do not train in {others[0]}; name operators with --ops, or all with --ops '*'")
    workloads = (size_classes, *WORKLOADS) if architectures else WORKLOADS
    tasks = [_task(f"{w.__name__} in {t.name}", partial(w, t), architectures) for t in chosen for w in workloads]
    if architectures:  # a program on a GPU may well make its batches on the CPU
        tasks += [_task(f"batches in {each.name}", partial(batches, each), ()) for each in chosen]
    return run_tasks(tasks, jobs, " workloads")[1]


def compile_operators(
    operators: list[Operator], chosen: list[dtypes.dtype], architectures: Architectures, jobs: int
) -> int:
    # An out form without kernels of its own runs those of its source.
    wanted = dict.fromkeys([each.source if each.schema.is_out and each.source else each for each in operators])
    tasks = [
        _task(each.name, partial(samples.exercise, each, dtype), architectures, may_use_values=True)
        for dtype in chosen
        for each in wanted
    ]
    results, status = run_tasks(tasks, jobs, " operators")
    exercised = set().union(*results)
    for dtype in chosen:
        missed = [each.name for each in wanted if (each.name, dtype.name) not in exercised]
        print(f"Exercised {len(wanted) - len(missed):,} of {counted(len(wanted), 'operator')} on {dtype.name}")
        if missed:
            print(textwrap.fill(f"No valid call found for: {', '.join(missed)}", 120, subsequent_indent="  "))
    return status


def _uses_cuda(record: manifest.Record) -> bool:
    try:
        return uses_cuda(manifest.decode(record))
    except CALL_ERRORS:
        return False


def compile_manifest(path: str, architectures: Architectures, jobs: int) -> int:
    units: dict[loader.Unit, str] = {}
    skipped: Counter[str] = Counter()
    records = manifest.read(path)
    is_of_cuda = any(map(_uses_cuda, records))
    if is_of_cuda and not architectures:
        architectures = cuda.architectures(())
    for record in records:
        try:
            call = manifest.decode(record)
            for each in [call, *cuda.as_on_device(call)] if architectures and not is_of_cuda else [call]:
                units |= dict.fromkeys(cuda.units_for(each, architectures or [None]), str(record["op"]))
        except CALL_ERRORS as error:
            skipped[repr(f"{record['op']:.80}: {error!s:.200}")[1:-1]] += 1
    for reason, count in skipped.most_common(_MAX_NOTES):
        note(f"skipped {counted(count, 'call')} of {reason}")
    print(f"Planned {len(records) - skipped.total():,} of {counted(len(records), 'call')} in {path}")
    missing = {key: unit for unit in units if cache.read(key := loader.key_of(unit)) is None}
    tasks: list[Task] = [(units[unit], partial(loader.precompile, unit)) for unit in missing.values()]
    return run_tasks(tasks, jobs, " kernels")[1]


def record_script(command: list[str], output: str) -> int:
    # Checked before the script runs, perhaps for hours; and it may change the working folder.
    script, output = os.path.abspath(command[0]), os.path.realpath(output)
    if not os.path.isfile(script):
        raise CommandError(f"{command[0]}: no such script")
    if os.path.exists(output) and (not os.path.isfile(output) or os.path.samefile(script, output)):
        raise CommandError(f"{output}: a manifest cannot take its place")
    check_writable(os.path.dirname(output))
    selection, process = Selection(), os.getpid()
    sys.argv = command
    sys.path.insert(0, os.path.dirname(os.path.realpath(script)))
    ending: BaseException | None = None
    try:
        with watching(selection.add):
            runpy.run_path(script, run_name="__main__")
    except (SystemExit, KeyboardInterrupt) as error:
        ending = error
    except Exception as error:
        _show_traceback(error, script)
        note(f"the script failed, so {output} was not written")
        return 1
    if os.getpid() == process:  # not a child that the script forked
        manifest.write(output, selection.calls())
        note(f"recorded {counted(len(manifest.read(output)), 'call')} in {output}")
    if ending is not None:
        raise ending
    return 0


def _show_traceback(error: Exception, script: str) -> None:
    """As Python would if it had run the script itself."""
    frames = error.__traceback__
    while frames is not None and frames.tb_frame.f_code.co_filename != script:
        frames = frames.tb_next
    sys.excepthook(type(error), error.with_traceback(frames), frames)
