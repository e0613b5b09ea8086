from __future__ import annotations

import math
from typing import Any

from jittensor.codegen.vocabulary import In, Out, cast, divide_unsigned, like, mulhi, report, rolled, where
from jittensor.core import dtypes
from jittensor.core.shapes import Shape
from jittensor.dispatch import Buffer, Plan, Scalar
from jittensor.kernels.arrange.portable import first_above
from jittensor.kernels.arrange.walk import visit
from jittensor.kernels.pointwise.engine import map_elements
from jittensor.kernels.random import samplers
from jittensor.kernels.random.philox import sample


def _real_type(self: Buffer) -> tuple[dtypes.dtype, bool]:
    """The type of the real numbers to draw, and whether they need wide words."""
    real = self.dtype.to_real()
    return real, real is dtypes.float64


def uniform_(plan: Plan, self: Buffer, low: Scalar, high: Scalar, generator: Scalar) -> None:
    real, wide = _real_type(self)
    sample(plan, self, generator, samplers.uniform, wide, low.to(real), high.to(real), real)


def normal_(plan: Plan, self: Buffer, mean: Scalar, std: Scalar, generator: Scalar) -> None:
    real, wide = _real_type(self)
    if self.dtype.is_complex:
        std = std.map(lambda std: std * math.sqrt(0.5))
    sample(plan, self, generator, samplers.normal, wide, mean.to(real), std.to(real))


def no_generator(plan: Plan) -> Scalar:
    return Scalar(plan, dtypes.int64, function=lambda: None)


def rand_from(plan: Plan, out: Buffer, size: Shape, generator: Scalar, *options: Any) -> None:
    uniform_(plan, out, plan.constant(0.0), plan.constant(1.0), generator)


def randn_from(plan: Plan, out: Buffer, size: Shape, generator: Scalar, *options: Any) -> None:
    normal_(plan, out, plan.constant(0.0), plan.constant(1.0), generator)


def rand(plan: Plan, out: Buffer, size: Shape, *options: Any) -> None:
    rand_from(plan, out, size, no_generator(plan))


def randn(plan: Plan, out: Buffer, size: Shape, *options: Any) -> None:
    randn_from(plan, out, size, no_generator(plan))


def exponential_(plan: Plan, self: Buffer, rate: Scalar, generator: Scalar) -> None:
    real, wide = _real_type(self)
    sample(plan, self, generator, samplers.exponential, wide, rate.to(real))


def log_normal_(plan: Plan, self: Buffer, mean: Scalar, std: Scalar, generator: Scalar) -> None:
    real, wide = _real_type(self)
    sample(plan, self, generator, samplers.log_normal, wide, mean.to(real), std.to(real))


def cauchy_(plan: Plan, self: Buffer, median: Scalar, sigma: Scalar, generator: Scalar) -> None:
    real, wide = _real_type(self)
    sample(plan, self, generator, samplers.cauchy, wide, median.to(real), sigma.to(real))


def geometric_(plan: Plan, self: Buffer, p: Scalar, generator: Scalar) -> None:
    real, most = self.dtype, math.inf
    if not real.is_floating_point:
        # A count beyond the dtype becomes its largest value that is also a float64.
        real, most = dtypes.float64, min(dtypes.integer_range(real)[1], 2**63 - 1024)
    rate = p.map(lambda p: -math.log1p(-p)).to(real)
    sample(plan, self, generator, samplers.geometric, real is dtypes.float64, rate, plan.constant(float(most)).to(real))


def threshold_of(p: Scalar) -> Scalar:
    return p.map(lambda p: round(p * 2**32), dtype=dtypes.int64)


def bernoulli_(plan: Plan, self: Buffer, p: Scalar, generator: Scalar) -> None:
    sample(plan, self, generator, samplers.below, False, threshold_of(p))


def _is_below(at: Any, out: Out, units: In, p: In, status: Any) -> None:
    chance = p[at[2]]
    if not (chance >= 0) & (chance <= 1):
        report(status, 0)
    out[at[0]] = units[at[1]] < chance


def bernoulli_each_(plan: Plan, self: Buffer, p: Buffer, generator: Scalar) -> None:
    units = plan.empty(self.shape, dtypes.compute_type(p.dtype))
    rand_from(plan, units, self.shape, generator)
    failure = plan.failure(lambda _: RuntimeError("expected every probability to be between 0 and 1"))
    strides = (self.strides, units.strides, p.expand(self.shape).strides)
    visit(plan, _is_below, self.shape, strides, (1, 1, 1), 0.8, self, units, p, failure)


def integers_(plan: Plan, self: Buffer, low: Scalar, span: Scalar, generator: Scalar) -> None:
    sample(plan, self, generator, samplers.integers, True, low, span)


def random_words(plan: Plan, shape: Shape, generator: Scalar) -> Buffer:
    words = plan.empty(shape, dtypes.int64)
    integers_(plan, words, plan.constant(0), plan.constant(0), generator)
    return words


def chosen_place(words: In, step: int) -> int:
    return mulhi(words[step], step + 1)


def _shuffle(item: int, out: Out, x: In, words: In, count: int) -> None:
    """Fisher and Yates's shuffle, taking in one element at a time."""
    for last in rolled(count):
        chosen = chosen_place(words, last)
        out[last] = out[chosen]
        out[chosen] = x[last]


def shuffled(plan: Plan, out: Buffer, self: Buffer, generator: Scalar) -> None:
    words = random_words(plan, self.shape, generator)
    plan.for_each(_shuffle, 1, 3.0 * out.numel, out.as_bits(), plan.contiguous(self).as_bits(), words, out.numel)


def is_weight(x: Any) -> bool:
    return (x >= 0) & (x < math.inf)


def _largest_weight(weights: In, count: int, status: Any) -> Any:
    """Weights are divided by this, so that no sum or quotient of them overflows."""
    largest, is_valid = like(0, weights), True
    for category in range(count):
        largest = where(weights[category] > largest, weights[category], largest)
        is_valid &= is_weight(weights[category])
    if not is_valid or largest == 0:
        report(status, int(is_valid))
    return largest


def invalid_weights(is_zero: int) -> Exception:
    return RuntimeError(
        "the probabilities sum to 0" if is_zero else "the probabilities contain inf, nan or a value < 0"
    )


def most_tickets(categories: int) -> int:
    """Weights become whole numbers of tickets, whose sums are exact in any order. The largest gets this many."""
    return 1 << 62 - (categories - 1).bit_length()


def tickets_of(weight: Any, largest: Any, most: int) -> int:
    return round(weight / largest * like(most, weight))


def _running_totals(row: int, totals: Out, weights: In, count: int, most: int, status: Any) -> None:
    largest, total = _largest_weight(weights + row * count, count, status), 0
    for position in rolled(row * count, (row + 1) * count):
        total += tickets_of(weights[position], largest, most)
        totals[position] = total


def _find_category(index: int, out: Out, totals: In, categories: int, draws: int) -> None:
    row = totals + divide_unsigned(index, draws) * categories
    # The ticket is below the total, so a category of weight 0 is never the first above it.
    out[index] = first_above(row, categories, mulhi(out[index], row[categories - 1]))


def draw_tickets(plan: Plan, out: Buffer, totals: Buffer, generator: Scalar) -> None:
    integers_(plan, out, plan.constant(0), plan.constant(0), generator)
    categories = totals.shape[-1]
    plan.for_each(_find_category, out.numel, 5.0 + 2 * categories.bit_length(), out, totals, categories, out.shape[-1])


def draw_categories(plan: Plan, out: Buffer, self: Buffer, count: int, generator: Scalar) -> None:
    categories, totals = self.shape[-1], plan.empty(self.shape, dtypes.int64)
    operands = (totals, plan.contiguous(self), categories, most_tickets(categories), plan.failure(invalid_weights))
    plan.for_each(_running_totals, self.numel // categories, 3.0 * categories, *operands)
    draw_tickets(plan, out, totals, generator)


def speed_of(weight: Any, largest: Any, time: Any) -> Any:
    return weight / cast(largest, dtypes.float64) / time


def _speeds(row: int, times: Out, weights: In, count: int, status: Any) -> None:
    largest = _largest_weight(weights + row * count, count, status)
    for position in range(row * count, (row + 1) * count):
        times[position] = speed_of(weights[position], largest, times[position])


def race_categories(plan: Plan, out: Buffer, self: Buffer, generator: Scalar) -> None:
    exponential_(plan, out, plan.constant(1.0), generator)
    categories, failure = self.shape[-1], plan.failure(invalid_weights)
    plan.for_each(_speeds, self.numel // categories, 2.0 * categories, out, plan.contiguous(self), categories, failure)


def scale_kept(x: Any, mask: Any, scale: Any) -> Any:
    return x * where(mask, scale, 0.0)


def dropout_scale(p: float) -> float:
    return 1 / (1 - p) if p < 1 else 0.0


def native_dropout(plan: Plan, out: tuple[Buffer, Buffer], input: Buffer, p: Scalar, train: bool | None) -> None:
    result, mask = out
    if train is False:
        plan.copy(result, input)
        plan.fill(mask, True)
        return
    bernoulli_(plan, mask, p.map(lambda p: 1 - p), no_generator(plan))
    native_dropout_backward(plan, result, input, mask, p.map(dropout_scale))


def native_dropout_backward(plan: Plan, out: Buffer, grad_output: Buffer, mask: Buffer, scale: Scalar) -> None:
    map_elements(plan, scale_kept, out, grad_output, mask, scale.to(out.dtype.to_real()))
