"""Elementary functions of complex scalars, with the branch cuts of C. All work in float64."""

from __future__ import annotations

import math
from typing import Any

from jittensor.codegen.vocabulary import cast, copysign, isfinite, isinf, isnan, like
from jittensor.core.dtypes import float64


def _parts(z: Any) -> tuple[Any, Any]:
    return cast(z.real, float64), cast(z.imag, float64)


def _scaled(size: Any, factor: Any) -> Any:
    """A product in which a zero factor beats an infinite size."""
    return factor if factor == 0 else size * factor


def exp(z: Any) -> Any:
    x, y = _parts(z)
    if isinf(x) and not isfinite(y):
        return like(complex(0.0, 0.0) if x < 0 else complex(x, math.nan), z)
    # In two factors, since a part of the result may be finite where its size is not.
    root = math.exp(0.5 * x)
    return like(complex(root * math.cos(y) * root, _scaled(root, _scaled(root, math.sin(y)))), z)


def expm1(z: Any) -> Any:
    x, y = _parts(z)
    half_sine = math.sin(0.5 * y)
    return like(complex(math.expm1(x) * math.cos(y) - 2 * half_sine * half_sine, math.exp(x) * math.sin(y)), z)


def log(z: Any) -> Any:
    x, y = _parts(z)
    size = math.hypot(x, y)
    if 0.7 < size < 1.4:
        large, small = max(abs(x), abs(y)), min(abs(x), abs(y))
        real = 0.5 * math.log1p((large - 1) * (large + 1) + small * small)
    else:
        real = math.log(size) if size < 1e300 else math.log(math.hypot(0.5 * x, 0.5 * y)) + math.log(2.0)
    return like(complex(real, math.atan2(y, x)), z)


def log1p(z: Any) -> Any:
    x, y = _parts(z)
    if abs(x) < 0.5 and abs(y) < 0.5:
        return like(complex(0.5 * math.log1p(x * (2 + x) + y * y), math.atan2(y, 1 + x)), z)
    return like(log(complex(1 + x, y)), z)


def times_real(z: Any, factor: Any) -> Any:
    """Unlike a product of complex numbers, this keeps an infinite part out of the other part."""
    return complex(z.real * factor, z.imag * factor)


def _direction(z: Any) -> Any:
    """Where an infinite number lies, or else the number itself, with zero for NaN."""
    if isinf(z):
        return complex(copysign(like(isinf(z.real), z.real), z.real), copysign(like(isinf(z.imag), z.imag), z.imag))
    return complex(0.0 if isnan(z.real) else z.real, 0.0 if isnan(z.imag) else z.imag)


def power(base: Any, exponent: Any) -> Any:
    logarithm = log(complex(*_parts(base)))
    product = exponent * logarithm
    # As in C, a product with an infinite factor is infinite even if NaN gets into both its parts.
    if isnan(product.real) and isnan(product.imag) and (isinf(exponent) or isinf(logarithm)):
        product = times_real(_direction(exponent) * _direction(logarithm), math.inf)
    return like(exp(product), base)


def sqrt(z: Any) -> Any:
    x, y = _parts(z)
    if isinf(y) or (x == 0 and y == 0):
        return like(complex(abs(y), y), z)
    scale = 0.25 if abs(x) > 1 or abs(y) > 1 else 2.0**54
    large = math.sqrt(0.5 * (abs(x * scale) + math.hypot(x * scale, y * scale))) / math.sqrt(scale)
    small = 0.5 * y / large
    return like(complex(abs(small), copysign(large, y)) if x < 0 else complex(large, small), z)


def sin(z: Any) -> Any:
    x, y = _parts(z)
    return like(complex(_scaled(math.cosh(y), math.sin(x)), _scaled(math.cos(x), math.sinh(y))), z)


def cos(z: Any) -> Any:
    x, y = _parts(z)
    sine, growth = math.sin(x), math.sinh(y)
    return like(complex(math.cos(x) * math.cosh(y), -(_scaled(sine, growth) if y == 0 else _scaled(growth, sine))), z)


def tanh(z: Any) -> Any:
    x, y = _parts(z)
    if isinf(x) or (abs(x) > 22 and isfinite(y)):
        fading = 4 * math.sin(y) * math.cos(y) * math.exp(-2 * abs(x)) if isfinite(y) else 0.0
        return like(complex(copysign(1.0, x), fading), z)
    if y == 0:
        return like(complex(math.tanh(x), y), z)
    growth, cosine = math.sinh(x), math.cos(y)
    size = growth * growth + cosine * cosine
    return like(complex(growth * math.cosh(x) / size, math.sin(y) * cosine / size), z)
