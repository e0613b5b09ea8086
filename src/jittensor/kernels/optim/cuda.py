"""A block takes one unit, and finds its tensor by bisection."""

from __future__ import annotations

from typing import Any

from jittensor.codegen.cuda.vocabulary import (
    block_index,
    block_size,
    device_pointer,
    is_emulated,
    load_wide,
    store_wide,
    thread_index,
)
from jittensor.codegen.vocabulary import In, Out, Vec, address_of, dtype_of, each, is_float64, rolled
from jittensor.core.dtypes import float32
from jittensor.dispatch import Plan
from jittensor.kernels.optim.lists import Tensors, is_skipped

# With that many tensors, their sizes and first units keep a kernel's parameters under 4 KB.
UNIT, MOST_TENSORS = 2048, 190
_THREADS, _ACCESS_BYTES = 256, 16


def _width(pointer: In) -> int:
    return 2 if is_float64(pointer) else 4 if dtype_of(pointer) == float32 else 8


def _read_wide(pointer: In, at: int, left: None) -> Vec:
    return load_wide(pointer, at, _width(pointer))


def _write_wide(pointer: Out, at: int, left: None, value: Vec) -> None:
    store_wide(pointer, at, value)


def _read_one(pointer: In, at: int, left: None) -> Any:
    return pointer[at]


def _write_one(pointer: Out, at: int, left: None, value: Any) -> None:
    pointer[at] = value


def _in_global_memory(pointer: Any) -> Any:
    """The compiler cannot tell where an address from a table leads. The emulator's are the host's already."""
    return pointer if pointer is None or is_emulated() else device_pointer(address_of(pointer), dtype_of(pointer))


def _misalignment(pointer: Any) -> int:
    return 0 if pointer is None else address_of(pointer) & _ACCESS_BYTES - 1


def _walk(step: Any, found: Any, first: int, end: int, *arguments: Any) -> None:
    pointers, width = each(_in_global_memory, found), _width(found[0])
    whole = first if sum(each(_misalignment, pointers)) else end & -width
    for at in rolled(first + thread_index() * width, whole, block_size() * width):
        step(_read_wide, _write_wide, at, None, pointers, *arguments)
    for at in rolled(whole + thread_index(), end, block_size()):
        step(_read_one, _write_one, at, None, pointers, *arguments)


def _pieces(piece: Any, found_inf: In | None, tensors: Tensors, *arguments: Any) -> None:
    if is_skipped(found_inf):
        return
    tensor, beyond = 0, tensors.rows
    while tensor + 1 < beyond:
        middle = (tensor + beyond) >> 1
        tensor, beyond = (middle, beyond) if tensors.first_units[middle] <= block_index() else (tensor, middle)
    first = (block_index() - tensors.first_units[tensor]) * UNIT
    piece(_walk, tensor, first, min(first + UNIT, tensors.sizes[tensor]), tensors, *arguments)


def launch_pieces(plan: Plan, piece: Any, cost: float, found_inf: Any, tensors: Tensors, *arguments: Any) -> None:
    plan.launch_blocks(_pieces, tensors.first_units[-1], _THREADS, piece, found_inf, tensors, *arguments)
