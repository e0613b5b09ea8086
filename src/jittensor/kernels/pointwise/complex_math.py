"""Elementary functions of complex scalars, with the branch cuts of C. All work in float64."""

from __future__ import annotations

import math
from typing import Any

from jittensor.codegen.vocabulary import cast, copysign, isfinite, isinf, isnan, like
from jittensor.core.dtypes import float64

# From here on, 1 is lost beside a number, whose square does not yet overflow.
_FAR = 1e100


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


def exp2(z: Any) -> Any:
    return like(exp(times_real(complex(*_parts(z)), math.log(2))), z)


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


def _swapped(z: Any) -> Any:
    """Exchanging the parts before and after turns an odd hyperbolic function into its circular twin, and back."""
    return complex(z.imag, z.real)


def _hyperbolic_products(x: Any, of_cosh: Any, of_sinh: Any) -> tuple[Any, Any]:
    """cosh(x) and sinh(x) times these factors; the products may be finite where the functions are not."""
    if abs(x) > 700:
        root = math.exp(0.5 * abs(x))
        return _scaled(root, _scaled(0.5 * root, of_cosh)), _scaled(
            root, _scaled(0.5 * root, copysign(1.0, x) * of_sinh)
        )
    return _scaled(math.cosh(x), of_cosh), of_sinh if isnan(x) and of_sinh == 0 else math.sinh(x) * of_sinh


def sinh(z: Any) -> Any:
    x, y = _parts(z)
    if not isfinite(y):
        return like(complex(x if x == 0 or isinf(x) else math.nan, math.nan), z)
    imag, real = _hyperbolic_products(x, math.sin(y), math.cos(y))
    return like(complex(real, imag), z)


def cosh(z: Any) -> Any:
    x, y = _parts(z)
    if not isfinite(y):
        return like(complex(math.inf if isinf(x) else math.nan, 0.0 if x == 0 else math.nan), z)
    real, imag = _hyperbolic_products(x, math.cos(y), math.sin(y))
    return like(complex(real, imag), z)


def sin(z: Any) -> Any:
    return _swapped(sinh(_swapped(z)))


def cos(z: Any) -> Any:
    return cosh(complex(-z.imag, z.real))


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


def tan(z: Any) -> Any:
    return _swapped(tanh(_swapped(z)))


def _arc_parts(z: Any) -> tuple[Any, Any, Any]:
    """The real parts of asin(z) and acos(z), and the imaginary part of asin(z).

    They come from the roots of 1 - z and 1 + z, whose signed zeros choose the side of each cut (Kahan, 1987).
    """
    x, y = _parts(z)
    if abs(x) > _FAR or abs(y) > _FAR:
        growth = math.log(math.hypot(0.5 * x, 0.5 * y)) + math.log(4.0)
        return math.atan2(x, abs(y)), math.atan2(abs(y), x), copysign(growth, y)
    if x == 0 and isnan(y):
        return x, cast(math.pi / 2, float64), y
    below, above = sqrt(complex(1 - x, -y)), sqrt(complex(1 + x, y))
    return (
        math.atan2(x, below.real * above.real - below.imag * above.imag),
        2 * math.atan2(below.real, above.real),
        math.asinh(below.real * above.imag - below.imag * above.real),
    )


def asin(z: Any) -> Any:
    real, _, imag = _arc_parts(z)
    return like(complex(real, imag), z)


def acos(z: Any) -> Any:
    _, real, imag = _arc_parts(z)
    return like(complex(real, -imag), z)


def asinh(z: Any) -> Any:
    return _swapped(asin(_swapped(z)))


def acosh(z: Any) -> Any:
    _, angle, growth = _arc_parts(z)
    return like(complex(abs(growth), copysign(angle, cast(z.imag, float64))), z)


def atanh(z: Any) -> Any:
    x, y = _parts(z)
    size = abs(x)
    if size > _FAR or abs(y) > _FAR:
        half = math.hypot(0.5 * x, 0.5 * y)
        real = 0.0 if isinf(half) else 0.25 * size / half / half
        return like(complex(copysign(real, x), math.nan if isnan(half) or isnan(y) else copysign(math.pi / 2, y)), z)
    if size == 1 and abs(y) < 1 / _FAR:
        real = 0.5 * (math.log(2.0) - math.log(abs(y)))
    else:
        real = size if size == 0 else 0.25 * math.log1p(4 * size / ((1 - size) * (1 - size) + y * y))
    return like(complex(copysign(real, x), 0.5 * math.atan2(2 * y, (1 - size) * (1 + size) - y * y)), z)


def atan(z: Any) -> Any:
    return _swapped(atanh(_swapped(z)))


def logaddexp(first: Any, second: Any) -> Any:
    if isnan(first) or isnan(second):
        return like(complex(math.nan, math.nan), first)
    small, large = (first, second) if first.real < second.real else (second, first)
    if isinf(small.real) and small.real == large.real:
        return small if small.real < 0 else log(exp(small) + exp(large))
    return large + log1p(exp(small - large))
