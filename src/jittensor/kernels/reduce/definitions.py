"""What each reduction computes, in the kernel language. Nothing here knows of loops or devices.

A state is a tuple of numbers or of Vecs. A backend may take elements into many states and combine them in any order,
but each state takes its own elements by rising position. It may widen a state's members at any time.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from jittensor.codegen.vocabulary import (
    cast,
    fast_max,
    fast_min,
    fma,
    highest,
    is_bool,
    is_complex,
    is_float,
    isfinite,
    isinf,
    like,
    lowest,
    on_gpu,
    sqrt,
    to_bits,
    where,
)
from jittensor.core.dtypes import complex128, float64, int64
from jittensor.kernels.pointwise.elementary import exp, log

State = tuple[Any, ...]
MOST_MEMBERS = 3


class Reduction(NamedTuple):
    """`given` is a tuple: the output's own centre, if the reduction has one, and then the call's scalars."""

    # (an example of an element, an example of a position) -> the state of no elements
    initial: Callable[[Any, Any], State]
    # (state, element, position, given) -> state
    take: Callable[[State, Any, Any, State], State]
    combine: Callable[[State, State], State]
    # (state, the number of elements, given) -> a value for each result
    finish: Callable[[State, int, State], State]


def widened(x: Any) -> Any:
    """`x` in the widest type of its kind."""
    if is_bool(x):
        return x
    return cast(x, complex128 if is_complex(x) else float64 if is_float(x) else int64)


def _unchanged(state: State, count: int, given: State) -> State:
    return state


# Sums and products.


def _zero(x: Any, position: Any) -> State:
    return (like(0, x),)


def _one(x: Any, position: Any) -> State:
    return (like(1, x),)


def _add(a: State, b: State) -> State:
    return (a[0] + b[0],)


def _multiply(a: State, b: State) -> State:
    return (a[0] * b[0],)


def _take_term(state: State, x: Any, position: Any, given: State) -> State:
    return (state[0] + x,)


def _take_number(state: State, x: Any, position: Any, given: State) -> State:
    return (state[0] + where(x == x, x, like(0, x)),)


def _take_factor(state: State, x: Any, position: Any, given: State) -> State:
    return (state[0] * x,)


def _divided(x: Any, count: Any) -> Any:
    if is_complex(x):
        return complex(x.real / count, x.imag / count)
    return x / count


def _average(state: State, count: int, given: State) -> State:
    return (_divided(state[0], count),)


SUM = Reduction(_zero, _take_term, _add, _unchanged)
NANSUM = Reduction(_zero, _take_number, _add, _unchanged)
MEAN = Reduction(_zero, _take_term, _add, _average)
PRODUCT = Reduction(_one, _take_factor, _multiply, _unchanged)

# Truth and counts.


def _false(x: Any, position: Any) -> State:
    return (like(0, position) != 0,)


def _true(x: Any, position: Any) -> State:
    return (like(0, position) == 0,)


def _either(a: State, b: State) -> State:
    return (a[0] | b[0],)


def _both(a: State, b: State) -> State:
    return (a[0] & b[0],)


def _take_either(state: State, x: Any, position: Any, given: State) -> State:
    return (state[0] | (x != like(0, x)),)


def _take_both(state: State, x: Any, position: Any, given: State) -> State:
    return (state[0] & (x != like(0, x)),)


def _no_count(x: Any, position: Any) -> State:
    return (like(0, position),)


def _take_nonzero(state: State, x: Any, position: Any, given: State) -> State:
    return (where(x != like(0, x), state[0] + 1, state[0]),)


def _take_not_nan(state: State, x: Any, position: Any, given: State) -> State:
    return (where(x == x, state[0] + 1, state[0]),)


ANY = Reduction(_false, _take_either, _either, _unchanged)
ALL = Reduction(_true, _take_both, _both, _unchanged)
COUNT_NONZERO = Reduction(_no_count, _take_nonzero, _add, _unchanged)
COUNT_NOT_NAN = Reduction(_no_count, _take_not_nan, _add, _unchanged)


def _no_numbers(x: Any, position: Any) -> State:
    return _zero(x, position) + _no_count(x, position)


def _take_counted_number(state: State, x: Any, position: Any, given: State) -> State:
    return _take_number(state, x, position, given) + _take_not_nan(state[1:], x, position, given)


def _add_pairs(a: State, b: State) -> State:
    return a[0] + b[0], a[1] + b[1]


def _average_of_numbers(state: State, count: int, given: State) -> State:
    return (_divided(state[0], state[1]),)


def _no_bits(x: Any, position: Any) -> State:
    return (like(0, cast(position, int64)),)


def _toggle(a: State, b: State) -> State:
    return (a[0] ^ b[0],)


def _take_bits(state: State, x: Any, position: Any, given: State) -> State:
    return (state[0] ^ (to_bits(x) if is_float(x) else x),)


NANMEAN = Reduction(_no_numbers, _take_counted_number, _add_pairs, _average_of_numbers)
# Of elements of 64 bits.
HASH = Reduction(_no_bits, _take_bits, _toggle, _unchanged)

# Extremes. NaN beats every number.


def _greater(best: Any, x: Any) -> Any:
    return best | x if is_bool(x) else where(x == x, fast_max(x, best), x)


def _lesser(best: Any, x: Any) -> Any:
    return best & x if is_bool(x) else where(x == x, fast_min(x, best), x)


def _extreme(worst: Callable[[Any], Any], better: Callable[[Any, Any], Any]) -> Reduction:
    def initial(x: Any, position: Any) -> State:
        return (worst(x),)

    def take(state: State, x: Any, position: Any, given: State) -> State:
        return (better(state[0], x),)

    def combine(a: State, b: State) -> State:
        return (better(a[0], b[0]),)

    return Reduction(initial, take, combine, _unchanged)


def _no_range(x: Any, position: Any) -> State:
    return highest(x), lowest(x)


def _take_in_range(state: State, x: Any, position: Any, given: State) -> State:
    return _lesser(state[0], x), _greater(state[1], x)


def _join_ranges(a: State, b: State) -> State:
    return _lesser(a[0], b[0]), _greater(a[1], b[1])


def _is_above(x: Any, best: Any) -> Any:
    return ~(x <= best) & (best == best)


def _is_below(x: Any, best: Any) -> Any:
    return ~(x >= best) & (best == best)


def _located(worst: Callable[[Any], Any], beats: Callable[[Any, Any], Any]) -> Reduction:
    """An extreme and the first position that has it."""

    def initial(x: Any, position: Any) -> State:
        # If nothing beats the worst value, the first element has it.
        return worst(x), like(0, position)

    def take(state: State, x: Any, position: Any, given: State) -> State:
        wins = beats(x, state[0])
        return where(wins, x, state[0]), where(wins, position, state[1])

    def combine(a: State, b: State) -> State:
        wins = beats(b[0], a[0]) | (~beats(a[0], b[0]) & (b[1] < a[1]))
        return where(wins, b[0], a[0]), where(wins, b[1], a[1])

    return Reduction(initial, take, combine, _unchanged)


def _position(state: State, count: int, given: State) -> State:
    return (state[1],)


MAX = _extreme(lowest, _greater)
MIN = _extreme(highest, _lesser)
MIN_AND_MAX = Reduction(_no_range, _take_in_range, _join_ranges, _unchanged)
MAX_AND_POSITION = _located(lowest, _is_above)
MIN_AND_POSITION = _located(highest, _is_below)
ARGMAX = MAX_AND_POSITION._replace(finish=_position)
ARGMIN = MIN_AND_POSITION._replace(finish=_position)

# Moments: sums in double precision of the distances from a centre, and of their squares.
# `given` is the centre, which must lie among the elements lest the sums cancel, and the variance's divisor.


def _add_square(total: Any, x: Any) -> Any:
    if is_complex(x):
        return fma(x.imag, x.imag, fma(x.real, x.real, total))
    return fma(x, x, total)


def _no_moments(x: Any, position: Any) -> State:
    return widened(like(0, x)), widened(abs(like(0, x)))


def _finite(centre: Any) -> Any:
    return where(isfinite(abs(centre)), centre, like(0, centre))


def _take_moments(state: State, x: Any, position: Any, given: State) -> State:
    distance = widened(x) - widened(_finite(given[0]))
    return state[0] + distance, _add_square(state[1], distance)


def _variance_and_mean(state: State, count: int, given: State) -> State:
    shift = _divided(state[0], count)
    excess = _add_square(like(0, state[1]), shift) * count
    spread = fast_max(0.0, state[1] - where(isinf(state[1]) & isfinite(abs(shift)), 0.0, excess))
    return spread / given[1], _finite(given[0]) + shift


def _deviation_and_mean(state: State, count: int, given: State) -> State:
    variance, mean = _variance_and_mean(state, count, given)
    return sqrt(variance), mean


# A backend drops the values for which it has no result, so these also serve `var` and `std`.
VARIANCE_AND_MEAN = Reduction(_no_moments, _take_moments, _add_pairs, _variance_and_mean)
DEVIATION_AND_MEAN = VARIANCE_AND_MEAN._replace(finish=_deviation_and_mean)

# The same with no wider type, by Welford's and Chan's updates: a count, the mean distance from the centre, and the sum
# of squares about that mean.


def _no_spread(x: Any, position: Any) -> State:
    return like(0, abs(x)), like(0, x), like(0, abs(x))


def scaled(x: Any, factor: Any) -> Any:
    return complex(x.real * factor, x.imag * factor) if is_complex(x) else x * factor


def _add_weighted_square(total: Any, x: Any, weight: Any) -> Any:
    """A weight of zero adds nothing, even if the square would overflow."""
    if is_complex(x):
        return fma(x.imag * weight, x.imag, fma(x.real * weight, x.real, total))
    return fma(x * weight, x, total)


def _join_spreads(a: State, b: State) -> State:
    count, distance = a[0] + b[0], b[1] - a[1]
    share = b[0] / fast_max(1.0, count)
    return count, a[1] + scaled(distance, share), _add_weighted_square(a[2] + b[2], distance, a[0] * share)


def _take_in_spread(state: State, x: Any, position: Any, given: State) -> State:
    return _join_spreads(state, (like(1, state[0]), x - given[0], like(0, state[0])))


def _variance(state: State, count: int, given: State) -> State:
    return (state[2] / given[1],)


def _deviation(state: State, count: int, given: State) -> State:
    return (sqrt(state[2] / given[1]),)


VARIANCE = Reduction(_no_spread, _take_in_spread, _join_spreads, _variance)
DEVIATION = VARIANCE._replace(finish=_deviation)

# The logarithm of a sum of exponentials. The centre is the greatest real part.


def _take_exponential(state: State, x: Any, position: Any, given: State) -> State:
    if is_complex(x):
        size = exp(x.real - _finite(given[0]))
        return (state[0] + complex(size * math.cos(x.imag), size * math.sin(x.imag)),)
    return (state[0] + exp(x - _finite(given[0])),)


def _logarithm(state: State, count: int, given: State) -> State:
    total = state[0]
    if is_complex(total):
        return (complex(log(abs(total)) + _finite(given[0]), math.atan2(total.imag, total.real)),)
    return (log(total) + _finite(given[0]),)


LOGSUMEXP = Reduction(_zero, _take_exponential, _add, _logarithm)

# Norms. `given` is the order.


def _no_size(x: Any, position: Any) -> State:
    return (like(0, abs(x)),)


def _endless_size(x: Any, position: Any) -> State:
    return (highest(abs(x)),)


def _take_size(state: State, x: Any, position: Any, given: State) -> State:
    return (state[0] + abs(x),)


def _take_square(state: State, x: Any, position: Any, given: State) -> State:
    return (_add_square(state[0], x),)


def _take_power(state: State, x: Any, position: Any, given: State) -> State:
    return (state[0] + abs(x) ** given[0],)


def _take_greatest_size(state: State, x: Any, position: Any, given: State) -> State:
    return (_greater(state[0], abs(x)),)


def _take_least_size(state: State, x: Any, position: Any, given: State) -> State:
    return (_lesser(state[0], abs(x)),)


def _square_root(state: State, count: int, given: State) -> State:
    return (sqrt(state[0]),)


def _root(state: State, count: int, given: State) -> State:
    return (state[0] ** (1.0 / (given[0] if on_gpu() else widened(given[0]))),)


NORMS = {
    0: COUNT_NONZERO,
    1: Reduction(_no_size, _take_size, _add, _unchanged),
    2: Reduction(_no_size, _take_square, _add, _square_root),
    math.inf: MAX._replace(initial=_no_size, take=_take_greatest_size),
    -math.inf: MIN._replace(initial=_endless_size, take=_take_least_size),
}
OTHER_NORM = Reduction(_no_size, _take_power, _add, _root)
