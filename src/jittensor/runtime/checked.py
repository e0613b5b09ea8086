"""Launches whose every access is tested against its buffer: JITTENSOR_CHECKED=1. See docs/robustness.md."""

from __future__ import annotations

import ctypes
import functools
import threading
from array import array
from collections.abc import Callable

from jittensor.codegen import loader, regions
from jittensor.codegen.arguments import Address, Word
from jittensor.codegen.loader import Unit
from jittensor.codegen.regions import (
    BIAS,
    FAULT,
    FAULT_BYTES,
    FAULT_NUMBER,
    FAULT_OFFSET,
    JUMP_BUFFER,
    MAY_BE_REAL,
    NOWHERE,
    NUMBERS,
    OFFSET_BITS,
    PAGE,
    WRITE,
    tagged,
)
from jittensor.codegen.signature import Layout
from jittensor.codegen.system import call_c
from jittensor.codegen.vocabulary import Out, shift_right_logical
from jittensor.core import dtypes
from jittensor.core.storage import UntypedStorage
from jittensor.core.tensor import Tensor
from jittensor.runtime.launch import Launch, builtin_of, record_of

# Unwritten scratch memory is NaN as a float, and -1 as an index.
_POISON, _POISONED_BYTES = 0xFF, 32 << 20
# There is one jump buffer, and one record of a fault.
_one_launch = threading.RLock()


class BadAccess(SystemError):
    """A kernel was about to leave its buffer. That is a bug in the kernel, or in the checks ahead of it."""


def _check(table: Out, address: int, first: int, last: int, size: int, purpose: int) -> int:
    """The real address for a tagged one. It returns only if the elements from `first` to `last` are in the region."""
    number = shift_right_logical(address, OFFSET_BITS)
    if number < NOWHERE and (purpose & MAY_BE_REAL or first > last):
        return address
    if not NOWHERE <= number < NUMBERS:
        number = NOWHERE
    start = table[2 * number]
    offset = (address & 2 * BIAS - 1) - BIAS - start % PAGE
    low, high = offset + first * size, offset + (last + 1) * size
    if first <= last and not (first > -BIAS and last < BIAS and low >= 0 and high <= table[2 * number + 1]):
        table[FAULT], table[FAULT_OFFSET], table[FAULT_BYTES] = purpose, low, high - low
        table[FAULT_NUMBER] = number if first > -BIAS and last < BIAS else NOWHERE
        call_c("_longjmp", None, table + JUMP_BUFFER, 1)
    return start + offset


@functools.cache
def prepare() -> None:
    """Call this before any checked code is loaded."""
    signature = Layout().describe((Address(dtypes.int64), 0, 0, 0, 0, 0))
    regions.install(loader.address(Unit(_check, "routine", signature, dtypes.int64)))


def tagged_tensor(tensor: Tensor) -> int:
    """The address of its first element. The region ends with its last element, or before that with its storage."""
    spec, storage, offset = tensor._spec, tensor._storage, tensor._offset
    # To plan once for results of any length, `nonzero` and its like pass a 0-d tensor that stands for its storage.
    if not spec.ndim and not offset and tensor._base is None:
        return tagged(storage.address, storage.length)
    length = min(spec.extent * spec.dtype.itemsize, storage.length - offset) if offset >= 0 else 0
    return tagged(storage.address + offset, max(length, 0))


def name_of(kernel: Callable[..., object]) -> str:
    return f"{kernel.__module__}.{kernel.__name__}"


def _fault(name: str) -> BadAccess:
    table = regions.table()
    number, verb = table[FAULT_NUMBER], "write" if table[FAULT] & WRITE else "read"
    if number == NOWHERE:
        return BadAccess(f"{name} would {verb} at an address that is far from any of its buffers")
    kind = "local array" if number < regions.FIRST_LOCAL + regions.LOCALS else "buffer"
    place = f"at offset {table[FAULT_OFFSET]} of a {kind} of {table[2 * number + 1]} bytes"
    return BadAccess(f"{name} would {verb} {table[FAULT_BYTES]} bytes {place}")


def _give_regions(layout: Layout, held: list[object]) -> None:
    """Move each table and each scratch array to memory of its own, which `held` keeps alive."""
    for position, numbers in layout.tables:
        held.append(words := array("q", numbers))
        layout.words[position] = tagged(words.buffer_info()[0], 8 * len(words))
    for position, length in layout.scratches:
        held.append(memory := UntypedStorage(length))
        ctypes.memset(memory.address, _POISON, min(length, _POISONED_BYTES))
        layout.words[position] = tagged(memory.address, length)
    layout.tables, layout.scratch_bytes = [], 0


def bind(launch: Launch, name: str) -> tuple[Callable[..., int | None], list[Address | Word]]:
    """Like `launch.bind`, but the addresses must be tagged. A bad access raises an error that starts with `name`."""
    prepare()
    launch = launch._replace(checked=True)

    def run(*values: object) -> int | None:
        held: list[object] = []
        builtin, table = builtin_of(record_of(launch, lambda layout: _give_regions(layout, held))[0]), regions.table()
        with _one_launch:
            table[FAULT] = 0
            status = builtin(*values)
            if table[FAULT]:
                raise _fault(name)
        return status

    layout = Layout()
    layout.describe(launch.arguments)
    return run, layout.placeholders
