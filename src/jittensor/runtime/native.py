"""The launcher and the thread pool. They are written in the kernel language, and compiled and cached like kernels.

A job is cut into chunks, and each worker is dealt a run of them. It takes its own from the front, and then other
workers' from the back, so the caller never waits for a worker that has not begun.
"""

from __future__ import annotations

import time

from jittensor.codegen.system import (
    atomic_add,
    atomic_exchange,
    atomic_load,
    call_address,
    call_c,
    compare_exchange,
    pause,
    reset_float_mode,
)
from jittensor.codegen.vocabulary import (
    In,
    Out,
    address_of,
    divide_unsigned,
    local,
    pointer_at,
    rolled,
    to_bits,
)
from jittensor.core.dtypes import float64, int32, int64

MAX_THREADS = 1024
MAX_ARGUMENTS = 1024
CHUNKS_PER_WORKER = 8
SPIN_NANOSECONDS = 400_000
# A spinning worker offers its core this often, since its own caller or another program may be waiting for it.
PAUSES_PER_YIELD = 128
KEPT_SCRATCH_BYTES = 256 << 20

# The words of a launch record. The kind of each argument follows them, and then the kernel's own words.
ENTRY, POOL, ITEMS, GRAIN, SCRATCH_BYTES, ARGUMENT_COUNT, KINDS = range(7)
INTEGER, REAL, COMPLEX, TRUTH = range(4)
# The words of a call's frame. Two for each argument follow them.
REPORTED, REPORT, ARGUMENTS = range(3)

# The words of the pool, in groups that keep apart what different threads write.
LINE = 16
THREADS, STARTED, BUSY, SPARE_SCRATCH, WORKER_ENTRY, NONE = range(6)
JOB_ENTRY, JOB_WORDS, JOB_FRAME, JOB_ITEMS, JOB_CHUNK, JOB_SCRATCH, JOB_SCRATCH_BYTES = range(LINE, LINE + 7)
UNFINISHED = 2 * LINE
SEATS = 3 * LINE
POOL_WORDS = SEATS + MAX_THREADS * LINE
# The words of a worker's seat. RUN packs (workers in the job, end chunk, next chunk), to change them as one.
RUN, ASLEEP, LOCK, INDEX = range(4)
FIELD_BITS = 20
FIELD = (1 << FIELD_BITS) - 1


def seat_of(pool: Out, worker: int) -> Out:
    return pool + (SEATS + worker * LINE)


def has_chunks(run: int) -> bool:
    return run & FIELD < run >> FIELD_BITS & FIELD


def claim(seat: Out, worker: int, from_front: bool) -> int:
    """Take one chunk of a seat's run; -1 if there is none for this worker."""
    while True:
        run = atomic_load(seat, RUN)
        # A worker that is late from an earlier job may have no scratch memory in this one.
        if not has_chunks(run) or worker >= run >> 2 * FIELD_BITS:
            return -1
        if compare_exchange(seat, RUN, run, run + 1 if from_front else run - (1 << FIELD_BITS)):
            return run & FIELD if from_front else (run >> FIELD_BITS & FIELD) - 1


def work(pool: Out, worker: int, workers: int) -> None:
    """Run chunks until none is left. The job may be read only after a claim, which keeps it from ending."""
    finished = 0
    for step in rolled(workers):
        owner = worker + step - (workers if worker + step >= workers else 0)
        while True:
            chunk = claim(seat_of(pool, owner), worker, step == 0)
            if chunk < 0:
                break
            start = chunk * pool[JOB_CHUNK]
            stop = start + min(pool[JOB_CHUNK], pool[JOB_ITEMS] - start)
            scratch = pool[JOB_SCRATCH] + worker * pool[JOB_SCRATCH_BYTES]
            call_address(pool[JOB_ENTRY], pool[JOB_WORDS], pool[JOB_FRAME], start, stop, scratch)
            finished += 1
    if finished:
        atomic_add(pool, UNFINISHED, -finished)


def nanoseconds() -> int:
    moment = local(int64, 2)
    call_c("clock_gettime", int32, time.CLOCK_MONOTONIC, moment)
    return moment[0] * 1_000_000_000 + moment[1]


def wait_for_run(seat: Out) -> int:
    """Spin for a while, since the next kernel usually follows at once, and then sleep."""
    while True:
        deadline = nanoseconds() + SPIN_NANOSECONDS
        while nanoseconds() < deadline:
            for _ in rolled(PAUSES_PER_YIELD):
                run = atomic_load(seat, RUN)
                if has_chunks(run):
                    return run
                pause()
            call_c("sched_yield", int32)
        atomic_exchange(seat, ASLEEP, 1)
        # Whoever clears ASLEEP for us releases the lock once, and that release must be consumed.
        if not has_chunks(atomic_load(seat, RUN)) or atomic_exchange(seat, ASLEEP, 0) == 0:
            call_c("PyThread_acquire_lock", int32, seat[LOCK], 1)


def serve(seat: Out) -> None:
    """The life of a worker thread."""
    reset_float_mode()
    worker = seat[INDEX]
    pool = seat - (SEATS + worker * LINE)
    while worker:
        work(pool, worker, wait_for_run(seat) >> 2 * FIELD_BITS)


def start_workers(pool: Out, wanted: int) -> int:
    """Start threads up to the wanted number, the caller included, and say how many there are to use."""
    while pool[STARTED] + 1 < wanted:
        seat = seat_of(pool, pool[STARTED] + 1)
        seat[INDEX] = pool[STARTED] + 1
        seat[LOCK] = call_c("PyThread_allocate_lock", int64)
        if seat[LOCK] == 0:
            break
        call_c("PyThread_acquire_lock", int32, seat[LOCK], 1)
        if call_c("PyThread_start_new_thread", int64, pool[WORKER_ENTRY], seat) == -1:
            call_c("PyThread_free_lock", None, seat[LOCK])
            break
        pool[STARTED] += 1
    return min(wanted, pool[STARTED] + 1)


def fork_join(pool: Out, workers: int, grain: int) -> None:
    items = pool[JOB_ITEMS]
    share = min(CHUNKS_PER_WORKER, max(1, divide_unsigned(items, grain * workers)))
    chunk = divide_unsigned(items - 1, share * workers) + 1
    if chunk >= 512:
        chunk = (chunk + 63) & -64  # whole vectors and cache lines
    chunks = divide_unsigned(items - 1, chunk) + 1
    pool[JOB_CHUNK] = chunk
    pool[UNFINISHED] = chunks
    for worker in rolled(workers):
        seat = seat_of(pool, worker)
        first, end = divide_unsigned(chunks * worker, workers), divide_unsigned(chunks * (worker + 1), workers)
        atomic_exchange(seat, RUN, (workers << FIELD_BITS | end) << FIELD_BITS | first)
        if atomic_load(seat, ASLEEP) and atomic_exchange(seat, ASLEEP, 0):
            call_c("PyThread_release_lock", None, seat[LOCK])
    work(pool, 0, workers)
    spins = 0
    while atomic_load(pool, UNFINISHED):
        pause()
        spins += 1
        if spins & 2047 == 0:
            call_c("sched_yield", int32)


def take_scratch(pool: Out, size: int) -> int:
    """A block whose first 64 bytes hold its capacity, or 0. The GIL guards the spare block."""
    block = atomic_exchange(pool, SPARE_SCRATCH, 0)
    if block and pointer_at(block, int64)[0] >= size:
        return block
    call_c("free", None, block)
    block = call_c("aligned_alloc", int64, 64, size + 64)
    if block:
        pointer_at(block, int64)[0] = size
    return block


def return_scratch(pool: Out, block: int) -> None:
    if pointer_at(block, int64)[0] <= KEPT_SCRATCH_BYTES:
        block = atomic_exchange(pool, SPARE_SCRATCH, block)
    if block:
        call_c("free", None, block)


def run(record: In, frame: Out) -> bool:
    """Run the kernel over all items; False if there is no memory for its scratch. A grain of 0 marks tiny work."""
    pool = pointer_at(record[POOL], int64)
    words = address_of(record + (KINDS + record[ARGUMENT_COUNT]))
    items, grain, scratch_bytes = record[ITEMS], record[GRAIN], record[SCRATCH_BYTES]
    workers = min(pool[THREADS], divide_unsigned(items, grain)) if grain else 1
    owns_pool = workers > 1 and compare_exchange(pool, BUSY, 0, 1)
    workers = start_workers(pool, workers) if owns_pool else 1
    block = take_scratch(pool, scratch_bytes * workers) if scratch_bytes else 0
    ready = block != 0 or scratch_bytes == 0
    thread_state = call_c("PyEval_SaveThread", int64) if grain else 0
    if ready and workers > 1:
        pool[JOB_ENTRY], pool[JOB_WORDS], pool[JOB_FRAME] = record[ENTRY], words, address_of(frame)
        pool[JOB_ITEMS], pool[JOB_SCRATCH], pool[JOB_SCRATCH_BYTES] = items, block + 64, scratch_bytes
        fork_join(pool, workers, grain)
    elif ready:
        call_address(record[ENTRY], words, frame, 0, items, block + 64)
    if owns_pool:
        atomic_exchange(pool, BUSY, 0)
    if grain:
        call_c("PyEval_RestoreThread", None, thread_state)
    if block:
        return_scratch(pool, block)
    return ready


def unbox(value: int, kind: int, slot: Out) -> bool:
    """Convert a Python object; False if that raised an exception."""
    if kind == INTEGER:
        slot[0] = call_c("PyLong_AsUnsignedLongLongMask", int64, value)
        suspect = slot[0] == -1
    elif kind == TRUTH:
        slot[0] = call_c("PyObject_IsTrue", int32, value)
        suspect = slot[0] == -1
    elif kind == REAL:
        real = call_c("PyFloat_AsDouble", float64, value)
        slot[0] = to_bits(real)
        suspect = real == -1.0
    else:
        slot[0] = to_bits(call_c("PyComplex_RealAsDouble", float64, value))
        if call_c("PyErr_Occurred", int64):
            return False
        slot[1] = to_bits(call_c("PyComplex_ImagAsDouble", float64, value))
        suspect = True
    return not (suspect and call_c("PyErr_Occurred", int64) != 0)


def launcher(record_object: int, arguments: In, count: int) -> int:
    """A METH_FASTCALL function whose `self` is a launch record, as bytes."""
    record = pointer_at(call_c("PyBytes_AsString", int64, record_object), int64)
    if count != record[ARGUMENT_COUNT]:
        call_c("PyErr_BadArgument", int32)
        return 0
    frame = local(int64, ARGUMENTS + 2 * MAX_ARGUMENTS)
    frame[REPORTED] = 0
    for position in rolled(count):
        if not unbox(arguments[position], record[KINDS + position], frame + (ARGUMENTS + 2 * position)):
            return 0
    if record[ITEMS] > 0 and not run(record, frame):
        return call_c("PyErr_NoMemory", int64)
    if frame[REPORTED]:
        return call_c("PyLong_FromLongLong", int64, frame[REPORT])
    none = pointer_at(record[POOL], int64)[NONE]
    call_c("Py_IncRef", None, none)
    return none
