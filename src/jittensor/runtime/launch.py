"""Turns the description of a kernel's launch into a builtin function."""

from __future__ import annotations

import ctypes
import functools
import os
import struct
from collections.abc import Callable
from typing import Any, NamedTuple

from jittensor.codegen import loader
from jittensor.codegen.arguments import Address, Scratch, Word
from jittensor.codegen.loader import Unit
from jittensor.codegen.signature import Layout
from jittensor.core import devices, dtypes
from jittensor.runtime import native, threads

# The least work that is worth handing to another thread. With less than two such grains, the GIL is kept.
GRAIN_NANOSECONDS = 3000.0
_MAX_SCRATCH_BYTES = 1 << 48
_METH_FASTCALL = 0x80
_KIND_OF_CATEGORY = (native.TRUTH, native.INTEGER, native.REAL, native.COMPLEX)

_LAUNCHER = Unit(native.launcher, "routine", Layout().describe((0, Address(dtypes.int64), 0)), dtypes.int64)
_WORKER = Unit(native.serve, "routine", Layout().describe((Address(dtypes.int64),)))
_new_builtin = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)(
    ("PyCFunction_NewEx", ctypes.pythonapi)
)


class Launch(NamedTuple):
    """A kernel to run over `items` items, each of which takes about `cost` nanoseconds.

    The kernel is `kernel(start, stop, *arguments)`, or with `per_item`, `kernel(index, *arguments)`.
    With `threads`, an item is a CUDA block, each of whose threads runs `kernel(*arguments)`.
    """

    kernel: Callable[..., Any]
    items: int
    cost: float
    arguments: tuple[Any, ...]
    per_item: bool = False
    threads: int = 0
    device: devices.device = devices.CPU
    finishes: Address | None = None  # the result, if the last argument is an `Epilogue`
    epilogue: Launch | None = None  # what a compiled function's replay puts there
    checked: bool = False  # whether its addresses are tagged: see checked.py


class Epilogue(NamedTuple):
    """What a kernel needs to call another's entry point. With an entry of 0 there is none."""

    entry: int
    words: Any
    frame: Any
    scratch: Any

    @staticmethod
    def absent(result: Address) -> Epilogue:
        return Epilogue(0, [], result, Scratch(dtypes.uint8, 0))


class _MethodDefinition(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


@functools.cache
def _method_definition() -> int:
    threads.pool[native.WORKER_ENTRY] = loader.address(_WORKER)
    definition = _MethodDefinition(b"launch", loader.address(_LAUNCHER), _METH_FASTCALL, None)
    # Never freed: every builtin points to it.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(definition))
    return ctypes.addressof(definition)


def is_checked(device: devices.device = devices.CPU) -> bool:
    """Whether new plans launch through checked.py. A real GPU's kernels are never checked."""
    if os.environ.get("JITTENSOR_CHECKED", "") in ("", "0"):
        return False
    if device.type != "cuda":
        return True
    from jittensor.runtime.cuda import session

    return session.is_emulated()


def _units(launch: Launch, layout: Layout) -> list[Unit]:
    """The kernel and then its routines."""
    kernel = Unit(launch.kernel, "item" if launch.per_item else "range", layout.describe(launch.arguments))
    routines = [Unit(each.function, "routine", signature, each.returns) for _, each, signature in layout.routines]
    return [unit._replace(checked=True) for unit in (kernel, *routines)] if launch.checked else [kernel, *routines]


def bind(launch: Launch) -> tuple[Callable[..., int | None], list[Address | Word]]:
    """A builtin that runs the launch, and the placeholders whose values it takes, in order.

    The builtin returns None, or what the kernel reported to a Status.
    """
    record, placeholders = record_of(launch)
    return builtin_of(record), placeholders


def builtin_of(record: bytes) -> Callable[..., int | None]:
    return _new_builtin(_method_definition(), record, None)


def record_of(
    launch: Launch, give_regions: Callable[[Layout], None] | None = None
) -> tuple[bytes, list[Address | Word]]:
    """What `native.run` takes, and the placeholders whose values go in its frame.

    A checked launch stays on one thread, and `give_regions` places its tables and scratch memory.
    """
    layout = Layout()
    kernel, *routines = _units(launch, layout)
    name, words, placeholders = launch.kernel.__name__, layout.words, layout.placeholders
    if len(placeholders) > native.MAX_ARGUMENTS:
        raise ValueError(f"{name}: a launch takes at most {native.MAX_ARGUMENTS} addresses and words")
    if layout.scratch_bytes > _MAX_SCRATCH_BYTES:
        raise MemoryError(f"{name}: cannot allocate {layout.scratch_bytes} bytes of scratch memory")
    if give_regions:
        give_regions(layout)
    for (position, _, _), routine in zip(layout.routines, routines, strict=True):
        words[position] = loader.address(routine)
    for position, table in layout.tables:
        words[position] = len(words)
        words += table
    kinds = [
        native.INTEGER if isinstance(each, Address) else _KIND_OF_CATEGORY[each.dtype.category] for each in placeholders
    ]
    tiny = launch.items * launch.cost < 2 * GRAIN_NANOSECONDS
    grain = 0 if tiny or launch.checked else int(GRAIN_NANOSECONDS / launch.cost) or 1
    header = (loader.address(kernel), threads.POOL_ADDRESS, launch.items, grain, layout.scratch_bytes, len(kinds))
    try:
        record = struct.pack(f"{len(header) + len(kinds) + len(words)}q", *header, *kinds, *words)
    except struct.error as error:
        raise OverflowError(f"{name}: sizes, strides and tables must be 64-bit integers ({error})") from None
    return record, placeholders


def needed_units(launch: Launch) -> list[Unit]:
    """All the code that the launch needs."""
    if launch.device is not devices.CPU:
        from jittensor.runtime.cuda.launch import describe

        return [describe(launch)[0]]
    inner = [] if launch.epilogue is None else _units(launch.epilogue, Layout())
    return [*_units(launch, Layout()), *inner, _LAUNCHER, _WORKER]


def precompile(launch: Launch) -> None:
    """Put in the disk cache all the code that the launch needs, without loading any."""
    for unit in needed_units(launch):
        loader.precompile(unit)
