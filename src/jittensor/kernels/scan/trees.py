"""Each scan in a form that may be regrouped with no wider type: a stretch of elements is summed up by a state.

The product of a stretch may overflow though no running product does, so it keeps its exponent apart.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from jittensor.codegen.vocabulary import (
    convert,
    fast_max,
    from_bits,
    highest,
    is_complex,
    is_float32,
    is_integer,
    like,
    lowest,
    to_bits,
)
from jittensor.core.dtypes import int32, int64
from jittensor.kernels.reduce.definitions import State, scaled
from jittensor.kernels.scan import definitions

# For float32 and float64.
_BIAS, _FRACTION_BITS = (127, 1023), (23, 52)


class Tree(NamedTuple):
    # (an example of an element) -> the state of no elements
    identity: Callable[[Any], State]
    # (an element of each operand) -> its state
    lift: Callable[..., State]
    # (a state, that of the stretch after it) -> state
    join: Callable[[State, State], State]
    # (the state of everything so far) -> the running value
    value: Callable[[State], Any]


def _no_terms(x: Any) -> State:
    return (like(0, x),)


def _term(x: Any) -> State:
    return (x,)


def _add(a: State, b: State) -> State:
    return (a[0] + b[0],)


def _last(state: State) -> Any:
    return state[len(state) - 1]


def _power_of_two(exponent: Any, example: Any) -> Any:
    biased = convert(exponent + _BIAS[not is_float32(example)], int64)
    return from_bits(biased << _FRACTION_BITS[not is_float32(example)], example)


def _size(x: Any) -> Any:
    return fast_max(abs(x.real), abs(x.imag)) if is_complex(x) else abs(x)


def _factor(x: Any) -> State:
    """A number near 1, and an exponent of two."""
    if is_integer(x):
        return x, like(0, x)
    size = _size(x)
    bias = _BIAS[not is_float32(size)]
    exponent = convert(to_bits(size) >> _FRACTION_BITS[not is_float32(size)], int32) - bias
    exponent = max(1 - bias, min(bias - 1, exponent))
    return scaled(x, _power_of_two(-exponent, size)), convert(exponent, int64)


def _product(state: State) -> Any:
    if is_integer(state[0]):
        return state[0]
    size = _size(state[0])
    limit = 2 * _BIAS[not is_float32(size)] - 2
    exponent = convert(max(-limit, min(limit, state[1])), int32)
    half = exponent >> 1
    return scaled(scaled(state[0], _power_of_two(half, size)), _power_of_two(exponent - half, size))


def _no_factors(x: Any) -> State:
    return like(1, x), convert(0, int64)


def _multiply(a: State, b: State) -> State:
    number, exponent = _factor(a[0] * b[0])
    return number, a[1] + b[1] + exponent


def _no_steps(x: Any) -> State:
    return _no_factors(x) + _no_terms(x)


def _step(factor: Any, term: Any) -> State:
    return _factor(factor) + _term(term)


def _compose(a: State, b: State) -> State:
    return _multiply(a, b) + _term(_product(_multiply(_factor(a[2]), b)) + b[2])


def _least(x: Any) -> Any:
    return like(-math.inf, x) if is_complex(x) else lowest(x)


def _plain(identity: Callable[[Any], Any], advance: Callable[[Any, Any], Any]) -> Tree:
    """For a scan whose running value is all the state that it needs."""

    def empty(x: Any) -> State:
        return (identity(x),)

    def join(a: State, b: State) -> State:
        return (advance(a[0], b[0]),)

    return Tree(empty, _term, join, _last)


# By the function that advances the scan.
TREES = {
    definitions.later_max: _plain(_least, definitions.later_max),
    definitions.later_min: _plain(highest, definitions.later_min),
    definitions.add_exponentials: _plain(_least, definitions.add_exponentials),
    definitions.SUM.advance: Tree(_no_terms, _term, _add, _last),
    definitions.PRODUCT.advance: Tree(_no_factors, _factor, _multiply, _product),
    definitions.RECURRENCE.advance: Tree(_no_steps, _step, _compose, _last),
}
