"""A block takes one unit, and finds its tensor by bisection."""

from __future__ import annotations

from typing import Any

from jittensor.codegen.cuda.abi import WARP_SIZE
from jittensor.codegen.cuda.vocabulary import (
    block_index,
    block_size,
    device_pointer,
    is_emulated,
    lane_index,
    load_wide,
    store_wide,
    thread_index,
    warp_index,
    warp_reduce,
)
from jittensor.codegen.vocabulary import In, Out, Vec, address_of, cast, dtype_of, each, rolled, splat
from jittensor.core import dtypes
from jittensor.dispatch import Plan
from jittensor.kernels.foreach.lists import Tensors, entry, is_skipped

# With that many tensors, their sizes and first units keep a kernel's parameters under 4 KB.
UNIT, MOST_TENSORS = 2048, 190
_THREADS, _ACCESS_BYTES = 256, 16
PARTIALS_PER_UNIT = _THREADS // WARP_SIZE


def width_for(dtype: dtypes.dtype) -> int:
    """Integers are computed as int64, so more than 4 of them would crowd the registers."""
    return _ACCESS_BYTES // max(dtype.itemsize, 2 if dtype.is_floating_point else 4)


def _read_wide(pointer: In, at: int, part: Any) -> Vec:
    return load_wide(pointer, at, part[0])


def _write_wide(pointer: Out, at: int, part: Any, value: Any) -> None:
    store_wide(pointer, at, splat(value, part[0]))


def _read_one(pointer: In, at: int, part: Any) -> Any:
    return pointer[at]


def _write_one(pointer: Out, at: int, part: Any, value: Any) -> None:
    pointer[at] = value


def _in_global_memory(pointer: Any) -> Any:
    """The compiler cannot tell where an address from a table leads. The emulator's are the host's already."""
    return pointer if pointer is None or is_emulated() else device_pointer(address_of(pointer), dtype_of(pointer))


def _misalignment(pointer: Any) -> int:
    return 0 if pointer is None else address_of(pointer) & _ACCESS_BYTES - 1


def _walk(step: Any, found: Any, width: int, first: int, end: int, *arguments: Any) -> None:
    pointers = each(_in_global_memory, found)
    whole = first if sum(each(_misalignment, pointers)) else end & -width
    for at in rolled(first + thread_index() * width, whole, block_size() * width):
        step(_read_wide, _write_wide, at, (width,), pointers, *arguments)
    for at in rolled(whole + thread_index(), end, block_size()):
        step(_read_one, _write_one, at, (1,), pointers, *arguments)


def _pieces(piece: Any, found_inf: In | None, tensors: Tensors, *arguments: Any) -> None:
    if is_skipped(found_inf):
        return
    tensor, beyond = 0, tensors.rows
    while tensor + 1 < beyond:
        middle = (tensor + beyond) >> 1
        tensor, beyond = (middle, beyond) if tensors.first_units[middle] <= block_index() else (tensor, middle)
    first = (block_index() - tensors.first_units[tensor]) * tensors.unit
    piece(_walk, tensor, first, min(first + tensors.unit, tensors.sizes[tensor]), tensors, *arguments)


def launch_pieces(plan: Plan, piece: Any, cost: float, found_inf: Any, tensors: Tensors, *arguments: Any) -> None:
    plan.launch_blocks(_pieces, tensors.first_units[-1], _THREADS, piece, found_inf, tensors, *arguments)


def reduce_piece(
    walk: Any, tensor: int, first: int, end: int, tensors: Tensors, dtype: Any, reduction: Any, given: Any, out: Out
) -> None:
    """The state of each warp's share of the unit, in the type of `out`."""
    x, zero = _in_global_memory(entry(tensors, tensor, 0, dtype)), cast(0, out)
    state = reduction.initial(zero, zero)
    for at in rolled(first + thread_index(), end, block_size()):
        state = reduction.take(state, cast(x[at], out), zero, given)
    state = warp_reduce(state, reduction.combine)
    if lane_index() == 0:
        out[block_index() * PARTIALS_PER_UNIT + warp_index()] = state[0]
