"""The four forms of `jittensor warm`. Each returns its exit status."""

from __future__ import annotations

import contextlib
import os
import runpy
import sys
import textwrap
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from jittensor.cli import cuda, graphs, manifest, samples
from jittensor.cli.calls import Selection, uses_cuda, watching
from jittensor.cli.errors import CALL_ERRORS, CommandError, counted, note, summarise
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
    from jittensor.cli.workloads import WORKLOADS, batches, compiled_steps, size_classes

    if others := [each.name for each in chosen if not each.is_floating_point]:
        raise CommandError(f"models do not train in {others[0]}; name operators with --ops, or all with --ops '*'")
    workloads = (size_classes, *WORKLOADS) if architectures else (*WORKLOADS, compiled_steps)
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


class _Planning:
    """Gathers the code that a manifest needs, with a name for each unit, and counts what it skips."""

    def __init__(self, architectures: Architectures, adds_cuda: bool) -> None:
        self.architectures, self.adds_cuda = architectures or [None], adds_cuda
        self.units: dict[loader.Unit, str] = {}
        self.skipped: Counter[str] = Counter()

    def skip(self, name: str, error: Exception) -> None:
        self.skipped[repr(f"{name:.80}: {error!s:.200}")[1:-1]] += 1

    def add_call(self, record: manifest.Record) -> bool:
        try:
            call = manifest.decode(record)
            for each in [call, *cuda.as_on_device(call)] if self.adds_cuda else [call]:
                self.units |= dict.fromkeys(cuda.units_for(each, self.architectures), str(record["op"]))
        except CALL_ERRORS as error:
            self.skip(record["op"], error)
            return False
        return True

    def add_graph(self, number: int, record: manifest.Record) -> bool:
        name = f"graph {number}"
        try:
            recording = graphs.decode(record, lambda op, error: self.skip(f"{op} in {name}", error))
            self.units |= dict.fromkeys(cuda.units_for(recording, self.architectures, graphs.units_of), name)
        except Exception as error:  # the passes expect a real trace, and an edited one can upset them in any way
            note(f"skipped {name}: {repr(summarise(error))[1:-1]}")
            return False
        if self.adds_cuda:
            with contextlib.suppress(*CALL_ERRORS):
                recording = graphs.decode(record, lambda op, error: None, cuda.DEVICE)
                self.units |= dict.fromkeys(cuda.units_for(recording, self.architectures, graphs.units_of), name)
        return True


def compile_manifest(path: str, architectures: Architectures, jobs: int) -> int:
    calls, traces = manifest.read(path)
    is_of_cuda = any(map(_uses_cuda, calls)) or any(map(graphs.uses_cuda, traces))
    if is_of_cuda and not architectures:
        architectures = cuda.architectures(())
    planning = _Planning(architectures, adds_cuda=bool(architectures) and not is_of_cuda)
    planned = f"{sum(map(planning.add_call, calls)):,} of {counted(len(calls), 'call')}"
    if traces:
        count = sum([planning.add_graph(*each) for each in enumerate(traces, 1)])
        planned += f" and {count:,} of {counted(len(traces), 'graph')}"
    for reason, count in planning.skipped.most_common(_MAX_NOTES):
        note(f"skipped {counted(count, 'call')} of {reason}")
    print(f"Planned {planned} in {path}")
    units = planning.units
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
    selection, traces, process = Selection(), graphs.Selection(), os.getpid()
    sys.argv = command
    sys.path.insert(0, os.path.dirname(os.path.realpath(script)))
    ending: BaseException | None = None
    try:
        with watching(selection.add), graphs.watching(traces.add):
            runpy.run_path(script, run_name="__main__")
    except (SystemExit, KeyboardInterrupt) as error:
        ending = error
    except Exception as error:
        _show_traceback(error, script)
        note(f"the script failed, so {output} was not written")
        return 1
    if os.getpid() == process:  # not a child that the script forked
        manifest.write(output, selection.calls(), traces.records())
        written = manifest.read(output)
        also = f" and {counted(len(written.graphs), 'graph')}" if written.graphs else ""
        note(f"recorded {counted(len(written.calls), 'call')}{also} in {output}")
    if ending is not None:
        raise ending
    return 0


def _show_traceback(error: Exception, script: str) -> None:
    """As Python would if it had run the script itself."""
    frames = error.__traceback__
    while frames is not None and frames.tb_frame.f_code.co_filename != script:
        frames = frames.tb_next
    sys.excepthook(type(error), error.with_traceback(frames), frames)
