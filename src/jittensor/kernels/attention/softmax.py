"""The arithmetic of a softmax whose greatest score is subtracted first, on scalars and Vecs."""

from __future__ import annotations

import math

from jittensor.codegen.vocabulary import Vec, fast_max, fma, from_bits, is_float32, to_bits, where
from jittensor.kernels.pointwise.coefficients import EXP
from jittensor.kernels.pointwise.elementary import polynomial

_LOG_2 = math.log(2)


def decay(x: Vec) -> Vec:
    """e^x for x <= 0, in half the steps of `exp`.

    It gives 0 for most denormals, and adds an error no greater than that of rounding x.
    """
    fraction_bits, bias = (23, 127) if is_float32(x) else (52, 1023)
    # Adding this leaves the biased exponent in the sum's low bits, and that is 0 at the lower bound.
    rounder = 1.5 * (1 << fraction_bits) + bias
    x = fast_max(-bias * _LOG_2, x)
    shifted = fma(x, 1 / _LOG_2, rounder)
    r = fma(shifted - rounder, -_LOG_2, x)
    return fma(fma(polynomial(r, EXP), r, 1.0), r, 1.0) * from_bits(to_bits(shifted) << fraction_bits, x)


def finite_peak(peak: Vec) -> Vec:
    """What to subtract from scores. A query that has seen no key then gets weights of 0, not NaN."""
    return where(peak == -math.inf, 0.0, peak)


def reciprocal(total: Vec) -> Vec:
    return where(total == 0, 0.0, 1.0 / total)
