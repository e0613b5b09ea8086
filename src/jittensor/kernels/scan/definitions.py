"""What each scan computes, in the kernel language. Nothing here knows of loops or devices."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from jittensor.codegen.vocabulary import is_complex, where
from jittensor.kernels.pointwise import complex_math, elementary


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


def add_exponentials(a: Any, b: Any) -> Any:
    return complex_math.logaddexp(a, b) if is_complex(a) else elementary.logaddexp(a, b)


LOG_SUM = Scan(-math.inf, add_exponentials, False)
SUM = Scan(0, _add, True)
PRODUCT = Scan(1, _multiply, True)
RECURRENCE = Scan(0, _scale_and_add, False)
