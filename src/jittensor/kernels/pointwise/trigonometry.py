"""Angles, and the circular and hyperbolic functions other than `sin`, `cos` and `tanh`."""

from __future__ import annotations

import math
from typing import Any

from jittensor.codegen.vocabulary import is_complex
from jittensor.core.dtypes import dtype
from jittensor.core.promotion import floating_type
from jittensor.core.spec import Spec
from jittensor.kernels.pointwise import complex_math, elementary
from jittensor.kernels.pointwise.engine import FLOATS, Pointwise, floating, ordered, pointwise, promoting


@pointwise(floating(), cost=0.7)
def tan(x: Any) -> Any:
    return complex_math.tan(x) if is_complex(x) else elementary.tan(x)


@pointwise(floating(), cost=0.5)
def sinh(x: Any) -> Any:
    return complex_math.sinh(x) if is_complex(x) else elementary.sinh(x)


@pointwise(floating(), cost=0.4)
def cosh(x: Any) -> Any:
    return complex_math.cosh(x) if is_complex(x) else elementary.cosh(x)


@pointwise(floating(), cost=0.5)
def asin(x: Any) -> Any:
    return complex_math.asin(x) if is_complex(x) else elementary.asin(x)


@pointwise(floating(), cost=0.5)
def acos(x: Any) -> Any:
    return complex_math.acos(x) if is_complex(x) else elementary.acos(x)


@pointwise(floating(), cost=0.5)
def atan(x: Any) -> Any:
    return complex_math.atan(x) if is_complex(x) else elementary.atan(x)


@pointwise(floating(), cost=1.0)
def asinh(x: Any) -> Any:
    return complex_math.asinh(x) if is_complex(x) else elementary.asinh(x)


@pointwise(floating(), cost=0.8)
def acosh(x: Any) -> Any:
    return complex_math.acosh(x) if is_complex(x) else elementary.acosh(x)


@pointwise(floating(), cost=0.7)
def atanh(x: Any) -> Any:
    return complex_math.atanh(x) if is_complex(x) else elementary.atanh(x)


atan2 = Pointwise(elementary.atan2, floating(FLOATS), cost=0.6)
hypot = Pointwise(elementary.hypot, promoting(FLOATS), cost=0.3)


def _angle_type(self: Spec) -> dtype:
    return floating_type(ordered(self))


@pointwise(_angle_type)
def deg2rad(x: Any) -> Any:
    return x * (math.pi / 180)


@pointwise(_angle_type)
def rad2deg(x: Any) -> Any:
    return x * (180 / math.pi)
