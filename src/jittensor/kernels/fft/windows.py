"""Windows, as functions of the distance from their middle, so that they are exactly symmetric.

`options` are a factory's: dtype, layout, device and pin_memory.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import pi
from typing import Any

from jittensor.core import dtypes
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.kernels.creation.meta import created

# Takes each sample's offset from the middle, which it may overwrite, and the offset of the window's end.
Profile = Callable[[Tensor, float], Tensor]

HANN, HAMMING, BLACKMAN = (0.5, 0.5), (0.54, 0.46), (0.42, 0.5, 0.08)
KAISER_BETA = 12.0


def sampled(
    profile: Profile, length: int, periodic: bool, options: Sequence[Any], middle: float | None = None
) -> Tensor:
    """A periodic window is the symmetric one that is one longer, without its last sample."""
    if length < 0:
        raise RuntimeError(f"the length of a window must be non-negative, but is {length}")
    spec = created((length,), *options)
    if not spec.dtype.is_floating_point:
        raise RuntimeError(f"expected a floating point dtype, but got {spec.dtype.name}")
    if length <= 1 and middle is None:
        return aten.ones(length, dtype=spec.dtype, device=spec.device)
    half = (length - 1 + periodic) / 2
    offsets = aten.arange(length, dtype=dtypes.compute_type(spec.dtype), device=spec.device).sub_(
        half if middle is None else middle
    )
    return profile(offsets, half).to(spec.dtype)


def cosine_sum(coefficients: Sequence[float]) -> Profile:
    def profile(offsets: Tensor, half: float) -> Tensor:
        total = aten.full_like(offsets, coefficients[0])
        for harmonic, coefficient in enumerate(coefficients[1:], 1):
            total.add_((offsets * (pi * harmonic / half)).cos_(), alpha=coefficient)
        return total

    return profile


def triangle(offsets: Tensor, half: float) -> Tensor:
    return 1 - offsets.abs_().div_(half)


def kaiser(beta: float) -> Profile:
    """Through the scaled Bessel function, which does not overflow at a large `beta`."""

    def profile(offsets: Tensor, half: float) -> Tensor:
        heights = (1 - offsets.div_(half).square_()).clamp_min_(0).sqrt_().mul_(abs(beta))
        peak = aten.special_i0e(offsets.new_full((), beta))
        return aten.special_i0e(heights).mul_(heights.sub_(abs(beta)).exp_()).div_(peak)

    return profile


def _factory(profile: Callable[..., Profile], *defaults: float) -> Callable[..., Tensor]:
    """The kernel of all overloads of a window. They give some of `periodic` and of the profile's parameters."""

    def window(window_length: int, *arguments: Any) -> Tensor:
        given, options = arguments[:-4], arguments[-4:]
        periodic, *parameters = given + (True, *defaults)[len(given) :]
        return sampled(profile(*parameters), window_length, periodic, options)

    return window


hann_window = _factory(lambda: cosine_sum(HANN))
hamming_window = _factory(lambda alpha, beta: cosine_sum((alpha, beta)), *HAMMING)
blackman_window = _factory(lambda: cosine_sum(BLACKMAN))
bartlett_window = _factory(lambda: triangle)
kaiser_window = _factory(kaiser, KAISER_BETA)
