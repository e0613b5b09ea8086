"""Finds a function's machine code in this process, in the cache or by compiling it, and gives its address."""

from __future__ import annotations

import ctypes
import functools
import importlib
import os
import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import llvmlite.binding as llvm

from jittensor.codegen import cache, fingerprint, target
from jittensor.codegen.signature import Gpu, Signature
from jittensor.core import dtypes
from jittensor.core.interrupts import uninterrupted


class Unit(NamedTuple):
    """One piece of object code. Its form is "range", "item" or "block" for a kernel, or "routine"."""

    function: Callable[..., Any]
    form: str
    signature: Signature
    returns: dtypes.dtype | None = None
    gpu: Gpu | None = None
    checked: bool = False


_lock = threading.RLock()
_addresses: dict[str, int] = {}
# A fork waits for a compile in another thread, so that the child inherits no lock that nobody will release.
os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


@functools.cache
def _engine() -> Any:
    if missing := target.missing_features():
        raise RuntimeError(f"JITTENSOR_CPU={target.CPU_NAME} cannot run here: this processor lacks {missing}")
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_triple(target.TRIPLE).create_target_machine(jit=True)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    # Never freed: workers may still be running its code while the interpreter shuts down.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(engine))
    return engine


def _object_code(unit: Unit, key: str) -> bytes:
    debug = os.environ.get("JITTENSOR_DEBUG", "")
    if not debug and (code := cache.read(key)) is not None:
        cache.counters.loads += 1
        return code
    from jittensor.codegen import progress

    started = time.perf_counter()
    with progress.compiling(unit.function.__name__):
        compiler = "machine" if unit.gpu is None else "cuda.emulation" if unit.gpu.emulated else "cuda.device"
        code = importlib.import_module(f"jittensor.codegen.{compiler}").compile_unit(unit, f"jt_{key}", debug)
    cache.counters.compiles += 1
    cache.counters.compile_seconds += time.perf_counter() - started
    cache.write(key, code)
    return code


def key_of(unit: Unit) -> str:
    return fingerprint.key(*unit, gpu=unit.gpu)


@uninterrupted
def precompile(unit: Unit) -> tuple[bytes, str]:
    """Make sure that the cache holds the unit. Returns its code, and the name of its entry point."""
    with _lock:
        key = key_of(unit)
        return _object_code(unit, key), f"jt_{key}"


@functools.lru_cache(maxsize=8192)
@uninterrupted
def address(unit: Unit) -> int:
    """The unit's entry point, which stays valid for the life of the process."""
    with _lock:
        key = key_of(unit)
        if key not in _addresses:
            engine, symbol = _engine(), f"jt_{key}"
            # An interrupt may have come between adding the object and noting its address.
            if not engine.get_function_address(symbol):
                engine.add_object_file(llvm.ObjectFileRef.from_data(_object_code(unit, key)))
            engine.finalize_object()
            _addresses[key] = engine.get_function_address(symbol)
        return _addresses[key]
