"""The checked mode's table of regions, and the tagged addresses that lead into it. See docs/robustness.md.

A tagged address holds a region's number above an offset into that region. It is still one 64-bit word, so it keeps
its bounds when it is passed to a routine, or stored in a table and read again. Its low bits are the real address's.
"""

from __future__ import annotations

import ctypes
import functools
import itertools

import llvmlite.binding as llvm

TABLE_SYMBOL, CHECK_SYMBOL = "jt_regions", "jt_check"
OFFSET_BITS, NUMBER_BITS = 38, 18
# The offset of a region's first page: half way, so that a pointer may step out on either side and back in.
BIAS = 1 << OFFSET_BITS - 1
PAGE = 4096
# The numbers below NOWHERE are the high bits of real addresses. A pointer that strays too far is sent to NOWHERE.
NOWHERE = 1 << 48 - OFFSET_BITS
# A local array's number comes from its place on the stack. All other regions take theirs in turn.
FIRST_LOCAL, LOCALS, LOCAL_ALIGNMENT = NOWHERE + 1, 1 << 16, 16
NUMBERS = 1 << NUMBER_BITS
# The table has two words for each number: start and length. Real addresses leave the first ones free for these.
FAULT, FAULT_NUMBER, FAULT_OFFSET, FAULT_BYTES, JUMP_BUFFER = range(5)
# What an access is for. The emulator's own memory has real addresses, so there they are let through.
READ, WRITE, MAY_BE_REAL = 1, 2, 4

_numbers = itertools.cycle(range(FIRST_LOCAL + LOCALS, NUMBERS))


@functools.cache
def table() -> ctypes.Array[ctypes.c_int64]:
    words = (ctypes.c_int64 * (2 * NUMBERS))()
    llvm.add_symbol(TABLE_SYMBOL, ctypes.addressof(words))
    return words


def install(check: int) -> None:
    """Name what checked code refers to. `check` is the address of the routine that tests an access."""
    table()
    llvm.add_symbol(CHECK_SYMBOL, check)


def tagged(address: int, length: int) -> int:
    """The address, as one through which only these bytes can be reached. An emulated device's tag stays on it."""
    if length >= BIAS - PAGE:
        raise NotImplementedError(f"the checked mode takes tensors of less than {BIAS >> 30} GiB")
    number, (device, start) = next(_numbers), divmod(address, NUMBERS << OFFSET_BITS)
    table()[2 * number : 2 * number + 2] = [start, length]
    return (device * NUMBERS + number << OFFSET_BITS) + BIAS + start % PAGE
