"""Warming the cache for CUDA devices, which need not be here.

A program is rehearsed on the emulator with its kernels skipped. That makes the very calls, transfers and CPU work
that it would make on a device; each call is then planned for the real architectures, and its kernels are compiled.
"""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from jittensor.cli.calls import moved, units_of, watching
from jittensor.cli.errors import CALL_ERRORS, CommandError
from jittensor.cli.manifest import Call
from jittensor.codegen import loader
from jittensor.codegen.cuda import toolkit
from jittensor.core import devices
from jittensor.dispatch import aten
from jittensor.runtime.cuda import session

# A compute capability such as 90, or None for the emulator.
Architecture = int | None
DEVICE = devices.device("cuda", 0)
_EMPTY_PTX = ".version 8.0\n.target sm_75\n.address_size 64\n.visible .entry nothing() { ret; }\n"
_T = TypeVar("_T")


def _present() -> list[Architecture]:
    if session.is_emulated():
        aten.ones((1,), device=DEVICE)  # compiles the emulator's own scheduler, which no plan lists
        return [None]
    return [*{session.architecture(devices.device("cuda", index)) for index in range(session.device_count())}]


def toolkit_problem() -> str | None:
    try:
        toolkit.version(), toolkit.libdevice()
    except (AttributeError, ImportError, OSError, RuntimeError) as error:
        reason = str(error).splitlines()[0]
        return reason if toolkit.MISSING in reason else f"{toolkit.MISSING} ({reason})"
    return None


def architectures(named: Sequence[int]) -> list[Architecture]:
    """Those that are named, or else those of this machine's devices. The toolkit can compile for each."""
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    chosen: list[Architecture] = [*dict.fromkeys(named)]
    if not chosen:
        # Asked in a child, since the driver would not survive the fork of the processes that compile.
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
            try:
                chosen = child.submit(_present).result()
            except RuntimeError as error:
                raise CommandError(f"name an architecture, as in --arch sm_90, since {error}") from None
    for architecture in filter(None, chosen):
        if problem := toolkit_problem():
            raise CommandError(problem)
        try:
            toolkit.assemble(_EMPTY_PTX, architecture)
        except Exception:  # the assembler's own type, which only the toolkit's module may import
            raise CommandError(f"the toolkit cannot compile for sm_{architecture}") from None
    return chosen


def units_for(
    call: Any, chosen: Sequence[Architecture], units_of: Callable[[Any], list[loader.Unit]] = units_of
) -> Iterator[loader.Unit]:
    """Those of a call, or of whatever `units_of` takes."""
    for architecture in chosen:
        with contextlib.nullcontext() if architecture is None else session.assuming(architecture):
            units = units_of(call)
        yield from units


def as_on_device(call: Call) -> list[Call]:
    """What a call on the CPU may be in a program that uses CUDA, where 0-d operands can stay behind."""
    variants = []
    for keeps_numbers in (False, True):
        variant = moved(call, DEVICE, keeps_numbers)
        with contextlib.suppress(*CALL_ERRORS), session.assuming(session.OLDEST_ARCHITECTURE):
            units_of(variant)
            variants.append(variant)
    return variants


class _ValuesNeeded(Exception):
    """The program reads a result that a skipped kernel should have written."""


class _Understudy:
    """Takes over the emulator's kernels, and compiles and runs them only while `computes`."""

    def __init__(self) -> None:
        os.environ |= {"JITTENSOR_CUDA": "emulate", "JITTENSOR_CUDA_GRAPHS": "0"}
        self._driver = driver = session.driver()
        self.computes = self.refuses_reads = False
        self._load, self._launch, self._copy = functools.cache(driver.load), driver.launch, driver.copy
        self._allow_shared_memory = driver.allow_shared_memory
        vars(driver).update(load=lambda unit: unit, allow_shared_memory=lambda unit, size: None)
        vars(driver).update(launch=self.launch, copy=self.copy)

    def launch(self, unit: loader.Unit, *configuration: Any) -> Any:
        if not self.computes:
            return (0,)
        self._allow_shared_memory(kernel := self._load(unit), self._driver.properties(0).shared_memory_per_block_optin)
        return self._launch(kernel, *configuration)

    def copy(self, target: int, source: int, size: int, stream: int) -> None:
        if self.refuses_reads and not self.computes and self._driver.device_at(target) is None:
            raise _ValuesNeeded
        self._copy(target, source, size, stream)


_understudy = functools.cache(_Understudy)


def rehearse(work: Callable[[], _T], chosen: Sequence[Architecture], may_use_values: bool) -> _T:
    """Compile the kernels that `work` would launch. Only for a process of the pool: it changes the driver for good.

    If what it does may depend on values, and it does read one, it starts again with the kernels running.
    """
    understudy = _understudy()
    understudy.computes, understudy.refuses_reads = False, may_use_values
    calls: list[Call] = []
    with watching(calls.append):
        try:
            result = work()
        except _ValuesNeeded:
            understudy.computes = True
            result = work()
    for unit in dict.fromkeys([unit for call in calls for unit in units_for(call, chosen)]):
        loader.precompile(unit)
    return result


def state() -> dict[str, object]:
    """For `jittensor info`."""
    problem = toolkit_problem()
    version = problem or "nvJitLink " + ".".join(toolkit.version().strip("()").split(", "))
    try:
        found = [session.driver().properties(index) for index in range(session.device_count())]
    except RuntimeError as error:
        return {"cuda": str(error).removeprefix("cuda is "), "toolkit": version}
    listed = {
        f"cuda:{index}": f"{each.name}, sm_{each.major}{each.minor}, {each.total_memory / (1 << 30):,.0f} GiB"
        for index, each in enumerate(found)
    }
    return {"cuda": "emulated" if session.is_emulated() else "available", **listed, "toolkit": version}
