"""What each scan computes, in the kernel language. Nothing here knows of loops or devices."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from jittensor.codegen.vocabulary import fast_max, is_complex, where
from jittensor.kernels.pointwise import complex_math
from jittensor.kernels.pointwise.elementary import exp, log1p


class Scan(NamedTuple):
    """The running value is kept in the widest type of its kind, and each one is a result."""

    initial: Any
    # (running value, an element of each operand) -> running value
    advance: Callable[..., Any]
    # Whether `advance` is associative with `initial` as its identity, so that a backend may regroup it.
    regroups: bool


def _add(total: Any, x: Any) -> Any:
    return total + x


def _multiply(total: Any, x: Any) -> Any:
    return total * x


def _scale_and_add(total: Any, factor: Any, term: Any) -> Any:
    return total * factor + term


def later_max(best: Any, x: Any) -> Any:
    return where((x >= best) | (x != x), x, best)


def later_min(best: Any, x: Any) -> Any:
    return where((x <= best) | (x != x), x, best)


def lesser_share(a: Any, b: Any) -> Any:
    """The exponential of the lesser over that of the greater. Equal infinities give 1."""
    return exp(where(a == b, 0.0, -abs(a - b)))


def add_exponentials(a: Any, b: Any) -> Any:
    """log(exp(a) + exp(b)). A complex result stays on the branch of the greater term."""
    if is_complex(a):
        greater, lesser = (a, b) if a.real > b.real else (b, a)
        if lesser.real == -math.inf:
            return greater
        gap = complex(where(lesser.real == greater.real, 0.0, lesser.real - greater.real), lesser.imag - greater.imag)
        return greater + complex_math.log1p(complex_math.exp(gap))
    return fast_max(a, b) + log1p(lesser_share(a, b))


LOG_SUM = Scan(-math.inf, add_exponentials, False)
SUM = Scan(0, _add, True)
PRODUCT = Scan(1, _multiply, True)
RECURRENCE = Scan(0, _scale_and_add, False)
