"""Bessel functions of orders 0 and 1, and Airy's function: a polynomial near zero, and a fitted amplitude beyond."""

from __future__ import annotations

import math
from typing import Any

from jittensor.codegen.vocabulary import fast_min, fma, is_float32, isinf, sqrt, vany, where
from jittensor.kernels.pointwise.elementary import cos, exp, log, sin
from jittensor.kernels.special import coefficients as fits
from jittensor.kernels.special.basics import approximate

# Pairs hold a fit for each order.
_I, _I_FAR = (fits.I0, fits.I1), (fits.I0_FAR, fits.I1_FAR)
_K_FAR = (fits.K0_FAR, fits.K1_FAR)
_J = (fits.J0, fits.J1)
_HANKEL = ((fits.HANKEL0_REAL, fits.HANKEL0_IMAG), (fits.HANKEL1_REAL, fits.HANKEL1_IMAG))
_I_END, _K_END, _J_END = 8.0, 1.0, 4.0
# Beyond this, x^(3/2) would overflow float32 or float64.
_LARGEST_AIRY = (1e24, 1e200)


def _series(size: Any, order: int, pair: Any) -> Any:
    """I or J near zero."""
    square = size * size
    rest = approximate(square, pair[order])
    return size * fma(square, rest, 0.5) if order else fma(square, rest, 1.0)


def _with_parity(value: Any, x: Any, order: int) -> Any:
    return where(x == 0, x, where(x < 0, -value, value)) if order else value


def modified_first_kind(x: Any, order: int, is_scaled: bool) -> Any:
    """I(x), times exp(-|x|) if `is_scaled`."""
    size = abs(x)
    result = _series(size, order, _I)
    if is_scaled:
        result *= exp(-fast_min(_I_END, size))
    if vany(size > _I_END):
        far = approximate(1.0 / size, _I_FAR[order]) / sqrt(size)
        if not is_scaled:
            # exp(x) overflows before the result does.
            half = exp(0.5 * size)
            far = where(isinf(x), size, far * half * half)
        result = where(size > _I_END, far, result)
    return _with_parity(result, x, order)


def modified_second_kind(x: Any, order: int, is_scaled: bool) -> Any:
    """K(x), times exp(x) if `is_scaled`."""
    inverse_root = 1.0 / sqrt(x)
    result = inverse_root * approximate(inverse_root, _K_FAR[order])
    if not is_scaled:
        result *= exp(-x)
    if vany(x <= _K_END):
        singular = log(x) * _series(x, order, _I)
        if order:
            near = fma(x, approximate(x * x, fits.K1), singular) + 1.0 / x
        else:
            near = approximate(x * x, fits.K0) - singular
        result = where(x == 0, math.inf, where(x <= _K_END, near * exp(x) if is_scaled else near, result))
    return result


def _wave(size: Any, order: int, is_second_kind: bool) -> Any:
    """J or Y far from zero. The shift of the phase is in the amplitudes, so the angle is exact."""
    real, imag = approximate(1.0 / size, _HANKEL[order][0]), approximate(1.0 / size, _HANKEL[order][1])
    sine, cosine = sin(size), cos(size)
    wave = fma(real, sine, imag * cosine) if is_second_kind else fma(real, cosine, -imag * sine)
    return where(isinf(size), 0.0, wave / sqrt(size))


def first_kind(x: Any, order: int) -> Any:
    size = abs(x)
    result = _series(size, order, _J)
    if vany(size > _J_END):
        result = where(size > _J_END, _wave(size, order, False), result)
    return _with_parity(result, x, order)


def second_kind(x: Any, order: int) -> Any:
    singular = 2 / math.pi * log(x) * _series(x, order, _J)
    if order:
        result = where(x == 0, -math.inf, fma(x, approximate(x * x, fits.Y1), singular) - 2 / math.pi / x)
    else:
        result = approximate(x * x, fits.Y0) + singular
    return where(x > _J_END, _wave(x, order, True), result) if vany(x > _J_END) else result


def spherical_j0(x: Any) -> Any:
    return where(x == 0, 1.0, where(isinf(x), 0.0, sin(x) / x))


def _airy_phase(size: Any) -> tuple[Any, Any]:
    """2/3 size^(3/2), and what rounding has taken from it."""
    size = fast_min(_LARGEST_AIRY[not is_float32(size)], size)
    root = sqrt(size)
    power = size * root
    phase = power / 1.5
    lost = fma(size, root, -power) + 0.5 * root * fma(-root, root, size) + fma(-1.5, phase, power)
    return phase, lost / 1.5


def airy_ai(x: Any) -> Any:
    result = approximate(x, fits.AIRY)
    phase, lost = _airy_phase(abs(x))
    amplitude = 1.0 / sqrt(sqrt(abs(x)))
    v = amplitude * amplitude * amplitude
    if vany(x > 1):
        result = where(x > 1, amplitude * approximate(v, fits.AIRY_DECAY) * abs(1.0 - lost) * exp(-phase), result)
    if vany(x < -2):
        real, imag = approximate(v, fits.AIRY_REAL), approximate(v, fits.AIRY_IMAG)
        sine, cosine = sin(lost), cos(lost)
        wave = fma(real, cosine, imag * sine) * cos(phase) + fma(imag, cosine, -real * sine) * sin(phase)
        result = where(x < -2, amplitude * wave, result)
    return result
