"""Parallel ways to the very numbers that the CPU draws."""

from __future__ import annotations

from typing import Any

from jittensor.codegen.arguments import Const
from jittensor.codegen.cuda.vocabulary import load_wide, max_atomically, store_wide
from jittensor.codegen.vocabulary import In, Out, address_of, iota, reinterpret, report, vload_first, vstore_first
from jittensor.core import dtypes
from jittensor.dispatch import Buffer, Plan, Scalar
from jittensor.kernels.arrange.walk import visit
from jittensor.kernels.random import philox, portable, samplers
from jittensor.kernels.random.philox import COLUMNS
from jittensor.kernels.random.portable import chosen_place, is_weight, scale_kept

_NONE = -1
_WIDTH = 4


def _link(step: int, links: Out, words: In, count: int) -> None:
    """Chain the steps that choose each place, latest first: from `links[count + place]`, and on by `links[step]`.

    A link keeps the later of two steps, and the earlier moves on to that step's link. The chain that results is the
    same whichever thread comes first. Its length is about the logarithm of the count, or less.
    """
    link = count + chosen_place(words, step)
    while step != _NONE:
        held = max_atomically(links, link, step)
        link, step = max(held, step), min(held, step)


def _trace(place: int, out: Out, x: In, links: In, words: In, count: int) -> None:
    """A place ends with the element of the last step that chose it, or else with what its own step displaced."""
    source, step = links[count + place], place
    while source == _NONE:
        source, step = links[step], chosen_place(words, step)
    out[place] = x[source]


def shuffled(plan: Plan, out: Buffer, self: Buffer, generator: Scalar) -> None:
    count, words = out.numel, portable.random_words(plan, self.shape, generator)
    links = plan.fill(plan.empty((2, count), dtypes.int64), _NONE)
    plan.for_each(_link, count, 0.0, links, words, count)
    plan.for_each(_trace, count, 0.0, out.as_bits(), plan.contiguous(self).as_bits(), links, words, count)


def _weigh(at: Any, out: Out, weights: In, largest: In, function: Any, operand: Any, status: Any) -> None:
    weight, top = weights[at[1]], largest[at[2]]
    if not is_weight(weight) or top == 0:
        report(status, int(is_weight(weight)))
    out[at[0]] = function(weight, top, out[at[0]] if operand is None else operand)


def _map_weights(plan: Plan, function: Any, out: Buffer, weights: Buffer, operand: Any) -> Buffer:
    """`function(weight, the largest in its row, operand)`, where None stands for the element of `out`."""
    largest = plan.run("amax", weights, (-1,), True).expand(out.shape)
    strides, failure = (out.strides, weights.strides, largest.strides), plan.failure(portable.invalid_weights)
    visit(plan, _weigh, out.shape, strides, (1, 1, 0), 0.0, out, weights, largest, function, operand, failure)
    return out


def draw_categories(plan: Plan, out: Buffer, self: Buffer, count: int, generator: Scalar) -> None:
    tickets = plan.empty(self.shape, dtypes.int64)
    _map_weights(plan, portable.tickets_of, tickets, self, portable.most_tickets(self.shape[-1]))
    portable.draw_tickets(plan, out, plan.run("cumsum", tickets, -1), generator)


def race_categories(plan: Plan, out: Buffer, self: Buffer, generator: Scalar) -> None:
    portable.exponential_(plan, out, plan.constant(1.0), generator)
    _map_weights(plan, portable.speed_of, out, self, None)


def _drop_columns(
    item: int, out: Out, mask: Out, x: In, count: int, seed: int, first: int, threshold: int, scale: Any, width: int
) -> None:
    """A thread takes `width` neighbouring counters, and so that many neighbours in each of their rows."""
    rows = philox.draw(iota(width) + (first + item * width), seed, samplers.below, False, (threshold,))
    column = item * width % COLUMNS
    position, flags = (item * width - column) * len(rows) + column, reinterpret(mask, dtypes.uint8)
    is_aligned = (address_of(x) | address_of(out) | address_of(mask)) & 15 == 0
    if is_aligned & (position + len(rows) * COLUMNS - column <= count):
        for kept in rows:
            store_wide(out, position, scale_kept(load_wide(x, position, width), kept != 0, scale))
            store_wide(flags, position, kept)
            position += COLUMNS
    else:
        for kept in rows:
            given = vload_first(x, position, count - position, 0, width)
            vstore_first(out, position, scale_kept(given, kept != 0, scale), count - position)
            vstore_first(flags, position, kept, count - position)
            position += COLUMNS


def native_dropout(plan: Plan, out: tuple[Buffer, Buffer], input: Buffer, p: Scalar, train: bool | None) -> None:
    if train is False or not input.is_contiguous or dtypes.compute_type(input.dtype) is not dtypes.float32:
        portable.native_dropout(plan, out, input, p, train)
        return
    counters, seed, first = philox.reserve(plan, portable.no_generator(plan), input.numel, False)
    threshold, scale = portable.threshold_of(p.map(lambda p: 1 - p)), p.map(portable.dropout_scale).to(input.dtype)
    operands = (*out, input, input.numel, seed, first, threshold, scale, Const(_WIDTH))
    plan.for_each(_drop_columns, counters // _WIDTH, 0.0, *operands)
