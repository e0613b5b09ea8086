from __future__ import annotations

from jittensor.codegen.vocabulary import In, Out, divide_unsigned, like, rolled
from jittensor.dispatch import Buffer, Plan

# Sums are made of runs of this many terms, which keeps their rounding error small.
_RUN = 256


def _overlap_add(
    index: int, out: Out, frames: In, window: In, steps: In, count: int, size: int, hop: int, length: int
) -> None:
    """A sample gathers from the frames that cover it."""
    signal = divide_unsigned(index, length)
    position, total = index - signal * length, like(0, frames)
    frame = min(divide_unsigned(position, hop), count - 1)
    offset = position - frame * hop
    while (frame >= 0) & (offset < size):
        run = like(0, frames)
        for _ in rolled(_RUN):
            run += frames[signal * steps[0] + frame * steps[1] + offset * steps[2]] * window[offset]
            frame, offset = frame - 1, offset + hop
            if (frame < 0) | (offset >= size):
                break
        total += run
    out[index] = total


def overlap_add(plan: Plan, out: Buffer, frames: Buffer, window: Buffer, hop: int, length: int) -> None:
    _, count, size = frames.shape
    arguments = (out, frames, plan.contiguous(window), list(frames.strides), count, size, min(hop, length), length)
    plan.for_each(_overlap_add, out.numel, 2.0 + size / hop, *arguments)
