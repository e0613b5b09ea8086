"""Turns the description of a launch on a CUDA device into a function that queues it."""

from __future__ import annotations

import functools
import math
import os
import struct
from collections.abc import Callable, Sequence
from types import CodeType, FunctionType
from typing import Any

from jittensor.codegen.arguments import Address, Word
from jittensor.codegen.cuda import abi
from jittensor.codegen.loader import Unit
from jittensor.codegen.signature import Gpu, Layout
from jittensor.core import devices, dtypes
from jittensor.runtime.cuda import failures, session
from jittensor.runtime.cuda.interface import AcceleratorError
from jittensor.runtime.cuda.session import Context
from jittensor.runtime.launch import Launch

ITEM_THREADS = 256
# A block may have this much shared memory without asking.
DEFAULT_SHARED_BYTES = 48 << 10
# The size of a kernel's parameters is fixed when it is compiled, so tables get room in steps.
_TABLE_ROOMS = (0, 48, 384, 3000)
_FORMATS = {dtypes.bool: "?7x", dtypes.int64: "q", dtypes.float32: "f4x", dtypes.float64: "d"}
_pack_header = struct.Struct(f"={abi.HEADER_WORDS}q").pack_into
_LARGEST_FLOAT32 = 2.0**128 - 2.0**103

# Called with every unit that is bound, so that tests can compile it for real devices too.
observers: list[Callable[[Unit], None]] = []


def describe(launch: Launch) -> tuple[Unit, Layout]:
    name, layout = launch.kernel.__name__, Layout()
    signature = layout.describe((launch.items, *launch.arguments) if launch.per_item else launch.arguments)
    if layout.routines or not (launch.per_item or launch.threads) or (launch.per_item and layout.scratch_bytes):
        raise TypeError(f"{name}: this kernel is written for the CPU, and cannot run on {launch.device}")
    threads = launch.threads or ITEM_THREADS
    if threads % abi.WARP_SIZE:
        raise ValueError(f"{name}: a block must be whole warps, not {threads} threads")
    table_words = sum([len(table) for _, table in layout.tables])
    # Any table at all gets room, so that a kernel is not compiled again for an empty one.
    room = next((each for each in _TABLE_ROOMS[bool(layout.tables) :] if table_words <= each), table_words)
    gpu = Gpu(session.architecture(launch.device), session.is_emulated(), threads, room)
    unit = Unit(launch.kernel, "item" if launch.per_item else "block", signature, None, gpu, launch.checked)
    if 8 * abi.parameter_words(unit) > session.PARAMETER_BYTES:
        raise ValueError(f"{name}: a kernel's parameters take at most {session.PARAMETER_BYTES} bytes")
    return unit, layout


@functools.cache
def _loaded(unit: Unit, device: devices.device) -> Any:
    session.enter(device)
    return session.driver().load(unit)


@functools.cache
def _allow_most_shared_memory(unit: Unit, device: devices.device) -> None:
    limit = session.driver().properties(device.index or 0).shared_memory_per_block_optin
    session.driver().allow_shared_memory(_loaded(unit, device), limit)


def _static_bytes(unit: Unit, layout: Layout) -> bytes:
    words, first = layout.words, abi.HEADER_WORDS + abi.dynamic_words(unit.signature)
    for position, table in layout.tables:
        words[position] = first + len(words)
        words += table
    try:
        return struct.pack(f"{len(words)}q", *words)
    except struct.error as error:
        raise OverflowError(f"sizes, strides and tables must be 64-bit integers ({error})") from None


def _fitted(value: Any, dtype: dtypes.dtype) -> Any:
    """A number that `struct` refuses as out of range, as the CPU's launcher would take it."""
    if dtype is dtypes.int64:
        return (value + (1 << 63)) % (1 << 64) - (1 << 63)
    return math.copysign(math.inf, value) if dtype is dtypes.float32 and abs(value) >= _LARGEST_FLOAT32 else value


def _packers(placeholders: list[Address | Word], static: bytes) -> tuple[Callable[..., None], Callable[..., None]]:
    """Functions that write the parameters after a header of zeros. The second takes what the first refuses."""
    kinds = [dtypes.int64 if isinstance(each, Address) else dtypes.compute_type(each.dtype) for each in placeholders]
    formats = [_FORMATS[kind.to_real()] * (1 + kind.is_complex) for kind in kinds]
    pack_into = struct.Struct(f"={8 * abi.HEADER_WORDS}x{''.join(formats)}{len(static)}s").pack_into

    def pack_carefully(buffer: Any, values: Sequence[Any]) -> None:
        parts = [
            _fitted(part, kind.to_real())
            for value, kind in zip(values, kinds, strict=True)
            for part in ((value.real, value.imag) if kind.is_complex else (value,))
        ]
        pack_into(buffer, 0, *parts, static)

    return pack_into, pack_carefully


def _refusal(unit: Unit, status: Any) -> AcceleratorError:
    return AcceleratorError(f"CUDA error in cuLaunchKernel of {unit.function.__name__}: {status.name}")


class Kernel:
    """A launch whose kernel is loaded. `run` takes a `Context` and the values of the `placeholders`.

    `error` makes the exception for what the kernel reports. The launch is skipped if any of the `earlier_failures`
    launches of the same call that could fail has done so.
    """

    def __init__(self, launch: Launch, error: Callable[[int], Exception] | None, earlier_failures: int) -> None:
        unit, layout = describe(launch)
        for observer in observers:
            observer(unit)
        assert unit.gpu is not None
        threads, shared_bytes = unit.gpu.threads, layout.scratch_bytes
        blocks = -(-launch.items // threads) if launch.per_item else launch.items
        self.unit, self.placeholders = unit, layout.placeholders
        self.handle, self.sizes = _loaded(unit, launch.device), (blocks, threads, shared_bytes)
        if shared_bytes > DEFAULT_SHARED_BYTES:
            _allow_most_shared_memory(unit, launch.device)
        static, waits = _static_bytes(unit, layout), os.environ.get("CUDA_LAUNCH_BLOCKING") == "1"
        pack_into, self._pack = _packers(layout.placeholders, static)
        names = {
            "pack_into": pack_into, "pack_carefully": self._pack, "static": static, "unit": unit, "refusal": _refusal,
            "REFUSED": (struct.error, OverflowError), "queue": session.driver().launch, "kernel": self.handle,
            "blocks": blocks, "threads": threads, "shared_bytes": shared_bytes,
        }  # fmt: skip
        self.guard: Callable[[Context], None] | None = None
        if error is not None or earlier_failures > 0 or waits:
            mailbox = failures.mailbox(launch.device)
            names["guard"] = self.guard = _guard(mailbox, failures.register(error) if error else 0, earlier_failures)
            names["check"] = functools.partial(failures.synchronize_device, launch.device) if waits else mailbox.check
        # A copy of the code, since the interpreter specialises code for the globals that it last saw.
        self.run = FunctionType(_code(len(layout.placeholders), self.guard is not None).replace(), names)

    def pack(self, context: Context, values: Sequence[Any]) -> None:
        self._pack(context.buffer, values)
        if self.guard is not None:
            self.guard(context)

    def queue(self, context: Context, values: Sequence[Any]) -> None:
        """Like `run`, but it never looks for failures, so it never waits."""
        self.pack(context, values)
        (blocks, threads, shared_bytes), stream = self.sizes, context.stream.handle_or_none
        sizes = (blocks, 1, 1, threads, 1, 1, shared_bytes)
        (status,) = session.driver().launch(self.handle, *sizes, stream, context.parameters, 0)
        if status:
            raise _refusal(self.unit, status)


def bind(
    launch: Launch, error: Callable[[int], Exception] | None = None, earlier_failures: int = 0
) -> tuple[Callable[..., None], list[Address | Word]]:
    """A `Kernel`'s `run` and `placeholders`."""
    kernel = Kernel(launch, error, earlier_failures)
    return kernel.run, kernel.placeholders


def _guard(mailbox: failures.Mailbox, failure_id: int, earlier_failures: int) -> Callable[[Context], None]:
    def write_header(context: Context) -> None:
        if not earlier_failures:
            context.first_serial = failures.next_serial()
        first = context.first_serial
        guard = mailbox.guards + 8 * (first // failures.SERIALS_PER_CALL % failures.GUARD_WORDS)
        _pack_header(context.buffer, 0, guard, first, first + earlier_failures, mailbox.address, failure_id)

    return write_header


@functools.cache
def _code(count: int, is_guarded: bool) -> CodeType:
    """Written for each number of values, since passing them on with a star costs as much as packing them."""
    values = "".join([f"v{position}, " for position in range(count)])
    source = f"""def launch(context, {values}):
    try: pack_into(context.buffer, 0, {values}static)
    except REFUSED: pack_carefully(context.buffer, ({values}))
    {"guard(context)" * is_guarded}
    stream = context.stream.handle_or_none
    (status,) = queue(kernel, blocks, 1, 1, threads, 1, 1, shared_bytes, stream, context.parameters, 0)
    if status: raise refusal(unit, status)
    {"check()" * is_guarded}"""
    return next(item for item in compile(source, "<jittensor>", "exec").co_consts if isinstance(item, CodeType))
