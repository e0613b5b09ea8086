"""Connectionist temporal classification, on any device.

A target of L labels has 2L + 1 states: its labels, with a blank before, between and after them. From frame to frame a
path stays, moves to the next state, or skips to the one after if that has another class. Row t of `paths` holds, for
each state, the logarithm of the total probability of the paths that are in it after t frames.

A sequence is walked by a crew: one CPU thread with a Vec of states at a time, or the threads of a CUDA block.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from jittensor.codegen.vocabulary import (
    In,
    Out,
    Vec,
    convert,
    divide_unsigned,
    fast_min,
    gather,
    iota,
    like,
    maximum,
    report,
    rolled,
    vload_masked,
    vstore_first,
    where,
)
from jittensor.core.dtypes import int32
from jittensor.dispatch import Buffer, Plan
from jittensor.kernels.pointwise.elementary import exp, log1p
from jittensor.kernels.pointwise.engine import map_elements

# The table of classes has this many blanks on either side of a sequence's states.
_MARGIN = 2
_PROBLEMS = (
    "each of input_lengths must be between 0 and the {frames} frames of log_probs",
    "each of target_lengths must be between 0 and the {longest} labels of a target",
    "each label must be one of the {classes} classes",
)


class Trellis(NamedTuple):
    """The checked operands. `sizes` has each sequence's frames and states."""

    log_probs: Any
    frame_stride: int
    sequence_stride: int
    table: Any
    sizes: Any
    frames: int
    pitch: int


class Crew(NamedTuple):
    """A member takes `width` states from `first` on, and then those `step` further. `wait` is a barrier, or None."""

    first: Any
    step: Any
    width: Any
    wait: Any


def _tabulate(index: int, table: Out, sizes: Out, labels: In, lengths: Any, limits: Any, status: Any) -> None:
    """Bad values are reported and replaced, so later kernels can trust what this writes."""
    frames, longest, classes, blank = limits
    pitch = 2 * longest + 1 + 2 * _MARGIN
    sequence = divide_unsigned(index, pitch)
    state, duration, length = index - sequence * pitch - _MARGIN, lengths[0][sequence], lengths[1][sequence]
    if not 0 <= duration <= frames:
        report(status, 0)
        duration = 0
    if not 0 <= length <= longest:
        report(status, 1)
        length = 0
    label = labels[sequence * longest + (state >> 1)] if 0 < state < 2 * length and state & 1 else blank
    if not 0 <= label < classes:
        report(status, 2)
        label = blank
    table[index] = label
    if state == 0:
        sizes[2 * sequence], sizes[2 * sequence + 1] = duration, 2 * length + 1


def _classes_of(trellis: Trellis, sequence: int) -> Any:
    return trellis.table + (sequence * (trellis.pitch + 2 * _MARGIN) + _MARGIN)


def _are_states(first: int, states: int, width: Any) -> Vec:
    index = iota(width, int32) + convert(first, int32)
    return (index >= 0) & (index < convert(states, int32))


def _log_sum(a: Vec, b: Vec, c: Vec) -> Vec:
    high = maximum(a, b)
    peak = maximum(high, c)
    shift = where(abs(peak) == math.inf, 0.0, peak)
    return peak + log1p(exp(fast_min(a, b) - shift) + exp(fast_min(high, c) - shift))


def _arrivals(row: Any, classes: In, state: int, states: int, direction: int, width: Any) -> Vec:
    """The paths that can go from `row` to some states. They run towards higher states if `direction` is 1."""
    own, near, far = _are_states(state, states, width), state - direction, state - 2 * direction
    can_skip = own & _are_states(far, states, width)
    can_skip &= vload_masked(classes, state, own) != vload_masked(classes, far, own)
    staying = vload_masked(row, state, own, -math.inf)
    moving = vload_masked(row, near, _are_states(near, states, width), -math.inf)
    return _log_sum(staying, moving, vload_masked(row, far, can_skip, -math.inf))


def _emissions(trellis: Trellis, sequence: int, frame: int, state: int, states: int, width: Any) -> Vec:
    scores = trellis.log_probs + (frame * trellis.frame_stride + sequence * trellis.sequence_stride)
    return gather(scores, vload_masked(_classes_of(trellis, sequence), state, _are_states(state, states, width)))


def _start_at(crew: Crew, row: Out, origin: int, states: int) -> None:
    for state in rolled(crew.first, states, crew.step):
        is_origin = iota(crew.width, int32) == convert(origin - state, int32)
        vstore_first(row, state, where(is_origin, like(0, row), like(-math.inf, row)), states - state)


def _meet(crew: Crew) -> None:
    if crew.wait is not None:
        crew.wait()


def walk_forward(crew: Crew, sequence: int, trellis: Trellis, losses: Out, paths: Out) -> None:
    duration, states, pitch = trellis.sizes[2 * sequence], trellis.sizes[2 * sequence + 1], trellis.pitch
    row, classes = paths + sequence * (trellis.frames + 1) * pitch, _classes_of(trellis, sequence)
    _start_at(crew, row, 0, states)
    _meet(crew)
    for frame in rolled(duration):
        for state in rolled(crew.first, states, crew.step):
            value = _arrivals(row, classes, state, states, 1, crew.width)
            value += _emissions(trellis, sequence, frame, state, states, crew.width)
            vstore_first(row + pitch, state, value, states - state)
        row += pitch
        _meet(crew)
    if crew.first == 0:
        never = like(-math.inf, row)
        losses[sequence] = -_log_sum(row[states - 1], row[states - 2] if states > 1 else never, never)


def walk_backward(crew: Crew, sequence: int, trellis: Trellis, visits: Out, spare: Out, losses: In, paths: In) -> None:
    """`visits` is laid out as `paths` is, and gets the chance that a path is in each state."""
    duration, states, pitch = trellis.sizes[2 * sequence], trellis.sizes[2 * sequence + 1], trellis.pitch
    later, row, classes = (
        spare + 2 * sequence * pitch,
        spare + (2 * sequence + 1) * pitch,
        _classes_of(trellis, sequence),
    )
    _start_at(crew, later, states - 1, states)
    for done in rolled(duration):
        _meet(crew)
        frame = duration - 1 - done
        at = (sequence * (trellis.frames + 1) + frame + 1) * pitch
        for state in rolled(crew.first, states, crew.step):
            onward = _arrivals(later, classes, state, states, -1, crew.width)
            so_far = vload_masked(paths, at + state, _are_states(state, states, crew.width))
            vstore_first(visits, at + state, exp(so_far + onward + losses[sequence]), states - state)
            value = onward + _emissions(trellis, sequence, frame, state, states, crew.width)
            vstore_first(row, state, value, states - state)
        later, row = row, later


def _frame_factor(index: int, factors: Out, grad: In, losses: In, sizes: In, batch: int) -> None:
    """Zero past a sequence's end. An impossible target has no gradient, unless none is asked of it."""
    frame = divide_unsigned(index, batch)
    sequence = index - frame * batch
    factor = like(math.nan, grad) if losses[sequence] == math.inf else grad[sequence]
    factors[index] = factor if frame < sizes[2 * sequence] and grad[sequence] != 0 else like(0, grad)


def _scaled_probability(log_probability: Any, factor: Any) -> Any:
    return where(factor == 0, 0.0, exp(log_probability) * factor)


def _subtract_visits(index: int, out: Out, factors: In, visits: In, trellis: Trellis, batch: int, classes: int) -> None:
    frame = divide_unsigned(index, batch)
    sequence = index - frame * batch
    if factors[index] != 0:
        states, table = trellis.sizes[2 * sequence + 1], _classes_of(trellis, sequence)
        row, slopes = visits + (sequence * (trellis.frames + 1) + frame + 1) * trellis.pitch, out + index * classes
        blanks, labels = row[0], like(0, row)
        for state in rolled(1, states, 2):
            labels, blanks = labels + row[state], blanks + row[state + 1]
        # The chances sum to 1 but for the rounding of the walks, most of which this division takes out.
        factor = factors[index] / (blanks + labels)
        slopes[table[0]] -= blanks * factor
        for state in rolled(1, states, 2):
            slopes[table[state]] -= row[state] * factor


def _plan_trellis(
    plan: Plan, log_probs: Buffer, labels: Buffer, input_lengths: Buffer, target_lengths: Buffer, blank: int
) -> Trellis:
    (frames, batch, classes), longest = log_probs.shape, labels.shape[1]
    x, pitch = log_probs if log_probs.strides[2] == 1 else plan.contiguous(log_probs), 2 * longest + 1
    table, sizes = plan.empty((batch, pitch + 2 * _MARGIN), int32), plan.empty((batch, 2), labels.dtype)
    operands = plan.contiguous(labels), (plan.contiguous(input_lengths), plan.contiguous(target_lengths))
    limits = {"frames": frames, "longest": longest, "classes": classes}
    status = plan.failure(lambda problem: RuntimeError(_PROBLEMS[problem].format(**limits)))
    plan.for_each(_tabulate, table.numel, 3, table, sizes, *operands, (frames, longest, classes, blank), status)
    return Trellis(x, x.strides[0], x.strides[1], table, sizes, frames, pitch)


# Plans `walk(crew, sequence, trellis, *arguments)` for each sequence.
Walker = Callable[..., None]


def plan_forward(plan_walk: Walker, plan: Plan, out: tuple[Buffer, Buffer], *operands: Any) -> None:
    plan_walk(plan, walk_forward, _plan_trellis(plan, *operands), *out)


def plan_backward(
    plan_walk: Walker, plan: Plan, out: Buffer, grad: Buffer, losses: Buffer, paths: Buffer, *operands: Any
) -> None:
    """The gradient is PyTorch's: that of the logits, whose `log_softmax` is `log_probs`."""
    trellis, (frames, batch, classes), losses = _plan_trellis(plan, *operands), out.shape, plan.contiguous(losses)
    visits, spare = plan.empty(paths.shape, out.dtype), plan.empty((batch, 2, trellis.pitch), out.dtype)
    plan_walk(plan, walk_backward, trellis, visits, spare, losses, plan.contiguous(paths))
    factors = plan.empty((frames, batch, 1), out.dtype)
    plan.for_each(_frame_factor, factors.numel, 3, factors, plan.contiguous(grad), losses, trellis.sizes, batch)
    map_elements(plan, _scaled_probability, out, trellis.log_probs, factors, cost=0.3)
    plan.for_each(_subtract_visits, factors.numel, 5.0 + trellis.pitch, out, factors, visits, trellis, batch, classes)
