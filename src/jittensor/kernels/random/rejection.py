"""Distributions with a parameter for each element, which take an unknown number of random words.

An element has one counter, and numbers its attempts in Philox's third word, so its value depends on nothing but the
seed, its position and its parameters. All work in float64, on scalars and Vecs.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from jittensor.codegen.arguments import Const
from jittensor.codegen.vocabulary import (
    In,
    Out,
    cast,
    each,
    floor,
    fma,
    iota,
    isnan,
    lanes,
    like,
    report,
    rolled,
    sqrt,
    vany,
    vload_first,
    vstore_first,
    where,
)
from jittensor.core.dtypes import float64
from jittensor.dispatch import Buffer, Plan, Scalar
from jittensor.kernels.arrange import walk
from jittensor.kernels.pointwise.elementary import exp, log, log1p
from jittensor.kernels.random import philox
from jittensor.kernels.random.meta import smallest_normal
from jittensor.kernels.random.samplers import normal, open_unit
from jittensor.kernels.special.incomplete_gamma import density

# Each attempt succeeds more often than not, so valid parameters use them all with a chance below 2^-64.
_MOST_ATTEMPTS = 64
# Below this mean, counts come from adding up their probabilities, as far as those can matter.
_SMALL_MEAN = 10.0
_NEGLIGIBLE = 2.0**-60
_NANOSECONDS = 20.0


def _words(stream: Any, attempt: int) -> Any:
    counter, seed = stream
    a, b, c, d = philox.philox(counter, counter >> 32, (counter & 0) + attempt, counter & 0, seed)
    return a | b << 32, c | d << 32


def _count_by_inversion(stream: Any, is_open: Any, chance: Any, growth: Any, decline: Any) -> Any:
    """A count that is 0 at `chance`, and is k (growth - decline (k - 1)) / k times as often as it is k - 1."""
    left, count, k = open_unit(_words(stream, 0)[0], True), like(0, chance), 0
    is_open &= left >= chance
    while vany(is_open):
        left, chance = left - chance, chance * fma(-decline, k, growth) * (1 / (k + 1))
        k += 1
        count = where(is_open & (chance > 0), k, count)
        is_open &= (left >= chance) & (chance > _NEGLIGIBLE)
    return count


def _count_by_rejection(stream: Any, is_open: Any, hat: Any, probability: Any, parameters: Any) -> Any:
    """Transformed rejection with a squeeze (Hörmann, 1993), for the law `probability(k, *parameters)`."""
    a, b, centre, height, squeeze = hat
    count, attempt = floor(centre), 0
    while vany(is_open) & (attempt < _MOST_ATTEMPTS):
        u, v = each(open_unit, _words(stream, attempt), True)
        margin = 0.5 - abs(u - 0.5)
        k = floor(fma(2.0 * a / margin + b, u - 0.5, centre))
        is_taken = (margin >= 0.07) & (v <= squeeze)
        is_doubtful = is_open & ~is_taken & (k >= 0)
        if vany(is_doubtful):
            is_taken |= is_doubtful & (v * height <= probability(k, *parameters) * (a / (margin * margin) + b))
        count = where(is_open & is_taken, k, count)
        is_open, attempt = is_open & ~is_taken, attempt + 1
    return count


def _poisson_probability(k: Any, rate: Any) -> Any:
    return density(k + 1.0, rate)


def _poisson(stream: Any, rate: Any, failure: Any) -> Any:
    if vany((rate < 0) | isnan(rate)):
        report(failure, 0)
    is_small, is_large = (rate >= 0) & (rate < _SMALL_MEAN), (rate >= _SMALL_MEAN) & (rate < math.inf)
    count = rate
    if vany(is_small):
        count = where(is_small, _count_by_inversion(stream, is_small, exp(-rate), rate, 0.0), count)
    if vany(is_large):
        b = fma(2.53, sqrt(rate), 0.931)
        hat = fma(0.02483, b, -0.059), b, rate + 0.43, 1.1239 + 1.1328 / (b - 3.4), 0.9277 - 3.6224 / (b - 2.0)
        count = where(is_large, _count_by_rejection(stream, is_large, hat, _poisson_probability, (rate,)), count)
    return count


def _binomial_weight(k: Any, trials: Any, mean: Any) -> Any:
    """Successes and failures are independent Poisson counts, given their sum."""
    return where(k <= trials, density(k + 1.0, mean) * density(trials - k + 1.0, trials - mean), 0.0)


def _binomial(stream: Any, given: Any, chance: Any) -> Any:
    trials, p = floor(given), min(chance, 1.0 - chance)
    mean = trials * p
    is_random = (trials > 0) & (trials < math.inf) & (p > 0)
    is_small, is_large = is_random & (mean < _SMALL_MEAN), is_random & (mean >= _SMALL_MEAN)
    count = like(0, trials)
    if vany(is_small):
        odds = p / (1.0 - p)
        count = min(_count_by_inversion(stream, is_small, exp(trials * log1p(-p)), trials * odds, odds), trials)
    if vany(is_large):
        spread = sqrt(mean * (1.0 - p))
        b = fma(2.53, spread, 1.15)
        height = (2.83 + 5.1 / b) * spread * _binomial_weight(floor(mean + p), trials, mean)
        hat = fma(0.0248, b, fma(0.01, p, -0.0873)), b, mean + 0.5, height, 0.92 - 4.2 / b
        count = where(is_large, _count_by_rejection(stream, is_large, hat, _binomial_weight, (trials, mean)), count)
    certain = where(isnan(given) | isnan(chance), math.nan, where((trials <= 0) | (chance <= 0), 0.0, given))
    return where(is_random, where(chance > 0.5, trials - count, count), certain)


def _gamma_factors(stream: Any, shape: Any) -> Any:
    """A gamma variable as one factor and the logarithm of another (Marsaglia and Tsang, 2000)."""
    d = where(shape < 1, shape + 2 / 3, shape - 1 / 3)
    c = 1.0 / (3.0 * sqrt(d))
    is_open, attempt = (shape >= 0) & (shape < math.inf), 0
    factor, shrinkage = where(shape < 0, math.nan, d), like(0, d)
    while vany(is_open) & (attempt < _MOST_ATTEMPTS):
        radius, angle = _words(stream, 2 * attempt)
        x = normal(radius, angle, True, 0.0, 1.0)[0]
        u, v = each(open_unit, _words(stream, 2 * attempt + 1), True)
        t = c * x
        # The test's terms in x^2 cancel, and are left out so that a large shape keeps its digits.
        is_taken = is_open & (t > -1) & (log(u) < d * (3.0 * (log1p(t) - t) + t * t * (1.5 - t)))
        factor = where(is_taken, d * ((1.0 + t) * (1.0 + t) * (1.0 + t)), factor)
        shrinkage = where(is_taken, v, shrinkage)
        is_open, attempt = is_open & ~is_taken, attempt + 1
    return factor, where(shape < 1, log(shrinkage) / abs(shape), 0.0) if vany(shape < 1) else like(0, d)


def _gamma(stream: Any, shape: Any, least: float) -> Any:
    factor, power = _gamma_factors(stream, shape)
    return max(factor * exp(power), least)


def _log_gamma(stream: Any, shape: Any) -> Any:
    factor, power = _gamma_factors(stream, shape)
    return max(log(factor) + power, -1e308)


def _read(source: In, position: int, count: int, width: int) -> Any:
    return cast(vload_first(source, position, count, 1, width), float64)


def _draw_vectors(
    start: int, stop: int, out: Out, count: int, seed: int, first: int, law: Any, sources: Any, extras: Any, width: int
) -> None:
    for position in rolled(start * width, stop * width, width):
        parameters = each(_read, sources, position, count - position, width)
        vstore_first(
            out, position, law((iota(width) + (first + position), seed), *parameters, *extras), count - position
        )


def _draw_one(position: int, out: Out, count: int, seed: int, first: int, law: Any, sources: Any, extras: Any) -> None:
    out[position] = law((first + position, seed), *each(_read, sources, position, 1, 1), *extras)


def _draw(
    plan: Plan, out: Buffer, generator: Scalar, law: Callable[..., Any], parameters: tuple[Buffer, ...], *extras: Any
) -> None:
    sources = tuple([plan.contiguous(each.expand(out.shape)) for each in parameters])
    arguments = (out, out.numel, *philox.reserve_counters(plan, generator, out.numel), law, sources, extras)
    if walk.runs_in_ranges(plan):
        width = lanes(float64)
        plan.launch(_draw_vectors, -(-out.numel // width), _NANOSECONDS * width, *arguments, Const(width))
    else:
        plan.for_each(_draw_one, out.numel, _NANOSECONDS, *arguments)


def poisson(plan: Plan, out: Buffer, self: Buffer, generator: Scalar) -> None:
    failure = plan.failure(lambda _: RuntimeError("expected every rate to be >= 0"))
    _draw(plan, out, generator, _poisson, (self,), failure)


def binomial(plan: Plan, out: Buffer, count: Buffer, prob: Buffer, generator: Scalar) -> None:
    _draw(plan, out, generator, _binomial, (count, prob))


def gamma(plan: Plan, out: Buffer, self: Buffer, generator: Scalar) -> None:
    _draw(plan, out, generator, _gamma, (self,), smallest_normal(out.dtype))


def log_gamma(plan: Plan, out: Buffer, self: Buffer, generator: Scalar) -> None:
    _draw(plan, out, generator, _log_gamma, (self,))
