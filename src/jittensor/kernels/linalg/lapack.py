"""Calling a routine of SciPy's LAPACK or BLAS on each matrix of a batch, from one compiled kernel.

Every argument of such a routine is a pointer, so the kernel needs only a table that says where each one points.
"""

from __future__ import annotations

import ctypes
import functools
import math
import os
import struct
import threading
from typing import Any, NamedTuple

from jittensor.codegen.arguments import Scratch
from jittensor.codegen.system import call_address, real_address
from jittensor.codegen.vocabulary import In, Out, each, load, local, rolled, unroll
from jittensor.core import dtypes
from jittensor.core.shapes import Shape, merge_dims
from jittensor.core.spec import Spec
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.pointwise.layout import plane_offset

_PREFIXES = {dtypes.float32: "s", dtypes.float64: "d", dtypes.complex64: "c", dtypes.complex128: "z"}
_LARGEST_INTEGER = (1 << 31) - 1
# Every routine is given this many arguments. In C's calling conventions, it never sees those that it does not take.
_ARGUMENTS = 16
_POSITIONS = tuple(range(_ARGUMENTS))
# What an argument may point into: the constants, the worker's scratch memory, or one of a few buffers.
_CONSTANTS, _SCRATCH, _FIRST_BUFFER = range(3)
_BUFFERS = 6
_CONSTANT_BYTES = 16
# SciPy's OpenBLAS is built for this many callers at once.
_MOST_CALLERS = 64
_CALL_NANOSECONDS = 200.0
_FLOP_NANOSECONDS = 0.03

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Work(NamedTuple):
    """A work array. Without a `count`, the routine is asked for one."""

    dtype: dtypes.dtype
    count: int | None = None  # type: ignore[assignment]
    # Whether the next argument is its length.
    is_measured: bool = False


def asked(dtype: dtypes.dtype) -> Work:
    """A work array of the length that the routine asks for, followed by that length."""
    return Work(dtype, is_measured=True)


# For a status that says nothing that the results do not.
UNREAD = Work(dtypes.int32, 1)


def check_count(count: int, what: str) -> int:
    if not 0 <= count <= _LARGEST_INTEGER:
        raise RuntimeError(f"{what} has more elements than LAPACK's 32-bit integers can count")
    return count


def call(plan: Plan, name: str, dtype: dtypes.dtype, batch: Shape, flops: float, *arguments: Any) -> None:
    """Plan a call of the routine for each index of `batch`, which are the leading dimensions of every buffer.

    An argument is a letter, an int, a float (passed as a `dtype`), a `Work` or a buffer. A buffer with two more
    dimensions is a column-major matrix, and stands for its leading dimension too.
    """
    if not (total := math.prod(batch)):
        return
    routine = _address(_PREFIXES[dtype] + name)
    spelled = [part for argument in arguments for part in _with_leading_dimension(argument, len(batch))]
    spelled = _with_work_lengths(routine, dtype, spelled)
    buffers = [argument for argument in spelled if isinstance(argument, Buffer)]
    sizes, steps = merge_dims(batch, *[x.strides[: len(batch)] for x in buffers])
    places: list[int] = []
    constants, scratch_bytes, seen, fixed = b"", 0, 0, [0] * len(sizes)
    for argument in spelled:
        if isinstance(argument, Buffer):
            places += [_FIRST_BUFFER + seen, 0, *[step * argument.dtype.itemsize for step in reversed(steps[seen])]]
            seen += 1
        elif isinstance(argument, Work):
            places += [_SCRATCH, scratch_bytes, *fixed]
            scratch_bytes += -(-(argument.count or 1) * argument.dtype.itemsize // 64) * 64
        else:
            places += [_CONSTANTS, len(constants), *fixed]
            constants += _packed(argument, dtype)
    memory = [Buffer(Spec.of((), dtypes.uint8), x.origin, x.offset) for x in buffers]
    memory += memory[:1] * (_BUFFERS - len(memory))
    group = -(-total // _MOST_CALLERS)
    cost = group * (_CALL_NANOSECONDS + _FLOP_NANOSECONDS * flops)
    tables = (len(sizes), sizes[::-1], len(spelled), places, list(memoryview(constants).cast("q")))
    plan.call(_one_thread.hold)
    operands = (Scratch(dtypes.uint8, scratch_bytes), tuple(memory))
    plan.launch(_call_routine, -(-total // group), cost, routine, total, group, *tables, *operands)
    plan.call(_one_thread.release)


def _call_routine(
    start: int,
    stop: int,
    routine: int,
    total: int,
    group: int,
    rank: int,
    sizes: In,
    count: int,
    places: In,
    constants: In,
    scratch: Out,
    buffers: Any,
) -> None:
    """An item is a group of calls. `places` has a row for each argument: its memory, its offset and its strides."""
    bases, addresses = local(dtypes.int64, _FIRST_BUFFER + _BUFFERS), local(dtypes.int64, _ARGUMENTS)
    bases[_CONSTANTS], bases[_SCRATCH] = real_address(constants), real_address(scratch)
    found = each(real_address, buffers)
    for position in unroll(_BUFFERS):
        bases[_FIRST_BUFFER + position] = found[position]
    for position in unroll(_ARGUMENTS):
        addresses[position] = 0
    for plane in rolled(start * group, min(stop * group, total)):
        for position in rolled(count):
            place = places + position * (2 + rank)
            addresses[position] = bases[place[0]] + place[1] + plane_offset(plane, rank, sizes, place + 2)
        call_address(routine, *each(load, addresses, _POSITIONS))


@functools.cache
def _address(name: str) -> int:
    from scipy.linalg import cython_blas, cython_lapack

    capsule = cython_lapack.__pyx_capi__.get(name) or cython_blas.__pyx_capi__[name]
    return _capsule_pointer(capsule, _capsule_name(capsule))


def _with_leading_dimension(argument: Any, rank: int) -> tuple[Any, ...]:
    if not isinstance(argument, Buffer) or argument.ndim < rank + 2:
        return (argument,)
    rows, columns = argument.shape[-2:]
    pitch = max(rows, 1, argument.strides[-1] * (columns > 1))
    check_count(pitch * columns, "a matrix")
    return argument, pitch


def _packed(constant: str | float, dtype: dtypes.dtype) -> bytes:
    if isinstance(constant, str):
        data = constant.encode()
    elif isinstance(constant, int):
        data = struct.pack("i", constant if constant == -1 else check_count(constant, "a dimension"))
    else:
        data = struct.pack(_format(dtype), constant)
    return data.ljust(_CONSTANT_BYTES, b"\0")


def _format(dtype: dtypes.dtype) -> str:
    """For `struct`: a number, or the real part of one."""
    return {dtypes.int32: "i", dtypes.float32: "f", dtypes.float64: "d"}[dtype.to_real()]


def _with_work_lengths(routine: int, dtype: dtypes.dtype, arguments: list[Any]) -> list[Any]:
    """Given lengths of -1, a routine touches no matrix, and writes at the start of each work array what it needs."""
    if not any(isinstance(argument, Work) and argument.is_measured for argument in arguments):
        return arguments

    def cell(constant: Any) -> Any:
        return ctypes.create_string_buffer(_packed(0 if isinstance(constant, Work | Buffer) else constant, dtype))

    cells, pointers = list(map(cell, arguments)), []
    for argument, own in zip(arguments, cells, strict=True):
        pointers += [own, cell(-1)] if isinstance(argument, Work) and argument.is_measured else [own]
    ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * len(pointers))(routine)(*pointers)
    completed: list[Any] = []
    for argument, own in zip(arguments, cells, strict=True):
        if isinstance(argument, Work) and argument.count is None:
            # A float32 may have rounded the length down.
            wanted = struct.unpack_from(_format(argument.dtype), own)[0]
            count = check_count(max(1, int(wanted * (1 + 2**-22))) if wanted >= 0 else -1, "the work array")
            completed += [Work(argument.dtype, count), *[count] * argument.is_measured]
        else:
            completed.append(argument)
    return completed


class _OneThread:
    """Keeps BLAS to one thread while any of our launches is in it, and then gives the program's setting back.

    Its own threads would change the order of sums, and go on spinning beside our pool.
    """

    def __init__(self) -> None:
        # By thread, so that a release lost to an interrupt is made good by that thread's next call.
        self.holders: set[int] = set()
        self.lock = threading.Lock()
        self.lowered: list[tuple[Any, int]] = []

    @functools.cached_property
    def libraries(self) -> list[Any]:
        from threadpoolctl import ThreadpoolController

        return ThreadpoolController().select(user_api="blas").lib_controllers

    def hold(self) -> None:
        with self.lock:
            self.holders.add(threading.get_ident())
            for library in self.libraries:
                if (count := library.get_num_threads()) != 1:
                    self.lowered.append((library, count))
                    library.set_num_threads(1)

    def release(self) -> None:
        with self.lock:
            self.holders.discard(threading.get_ident())
            while self.lowered and not self.holders:
                library, count = self.lowered.pop()
                library.set_num_threads(count)

    def forget_holders(self) -> None:
        self.holders, self.lock = set(), threading.Lock()


_one_thread = _OneThread()
os.register_at_fork(after_in_child=_one_thread.forget_holders)
