"""The emulator's kernel: it runs each block's threads in turn, from one barrier to the next.

A warp runs as far as it can before the next one starts, so a missing barrier gives a wrong answer every time.
"""

from __future__ import annotations

from typing import Any

from jittensor.codegen.cuda.abi import (
    AT_BLOCK,
    AT_WARP,
    BLOCK,
    BLOCKS,
    DEVICE_TAG,
    DIVERGED,
    DONE,
    FAULT,
    FRAME,
    MAIL_ROW,
    NEW,
    PARAMETERS,
    SHARED,
    SHARED_OVERRUN,
    STATE,
    THREAD,
    THREAD_WORDS,
    WARP_SIZE,
)
from jittensor.codegen.system import call_address, real_address
from jittensor.codegen.vocabulary import address_of, memset, report

# Bytes on each side of shared memory that must stay as they were.
MARGIN = 1024
# Read as a float, unwritten memory is NaN.
POISON = 0xFF


def _run_warp(step: int, lanes: Any) -> int:
    """Run until each lane is done or at the block's barrier. Returns a fault, or 0."""
    while True:
        waiting = 0
        for lane in range(WARP_SIZE):
            thread = lanes + lane * THREAD_WORDS
            if thread[STATE] != DONE:
                call_address(step, thread)
                if thread[FAULT]:
                    return thread[FAULT]
                waiting += thread[STATE] == AT_WARP
        if waiting != WARP_SIZE:
            return DIVERGED if waiting else 0


def _run_block(step: int, records: Any, threads: int) -> int:
    while True:
        waiting = 0
        for first in range(0, threads, WARP_SIZE):
            fault = _run_warp(step, records + first * THREAD_WORDS)
            if fault:
                return fault
            for index in range(first, first + WARP_SIZE):
                waiting += records[index * THREAD_WORDS + STATE] == AT_BLOCK
        if not waiting:
            return 0


def run_blocks(
    start: int,
    stop: int,
    status: Any,
    step: int,
    blocks: int,
    threads: int,
    shared_bytes: int,
    frame_bytes: int,
    parameters: int,
    tag: int,
    records: Any,
    frames: Any,
    shared: Any,
) -> None:
    for block in range(start, stop):
        memset(shared, POISON, shared_bytes + 2 * MARGIN)
        for index in range(threads):
            thread = records + index * THREAD_WORDS
            thread[THREAD], thread[BLOCK], thread[BLOCKS] = index, block, blocks
            thread[SHARED], thread[FRAME] = address_of(shared + MARGIN), real_address(frames + index * frame_bytes)
            thread[PARAMETERS], thread[DEVICE_TAG] = parameters, tag
            thread[STATE] = NEW
            thread[FAULT] = thread[MAIL_ROW] = 0
        fault, changed = _run_block(step, records, threads), 0
        for index in range(MARGIN):
            changed |= (shared[index] & shared[MARGIN + shared_bytes + index]) ^ POISON
        if fault or changed:
            report(status, fault if fault else SHARED_OVERRUN)
            return
