"""Windows for spectral analysis and filter design.

Each has `M` samples and a peak of 1. With `sym=False` it is periodic: the symmetric window that is one longer, without
its last sample.
"""

from __future__ import annotations

from collections.abc import Iterable
from math import pi
from typing import Any

from jittensor.api import default_device
from jittensor.core import devices, dtypes
from jittensor.core.state import get_default_dtype
from jittensor.core.tensor import Tensor
from jittensor.kernels.fft import windows

__all__ = [
    "bartlett", "blackman", "cosine", "exponential", "gaussian", "general_cosine", "general_hamming", "hamming", "hann",
    "kaiser", "nuttall",
]  # fmt: skip

_NUTTALL = (0.3635819, 0.4891775, 0.1365995, 0.0106411)


def _window(
    name: str, profile: windows.Profile, M: int, sym: bool, *options: Any, middle: float | None = None
) -> Tensor:
    dtype, layout, device, requires_grad = options
    dtype = dtype or get_default_dtype()
    if M < 0:
        raise ValueError(f"{name}: the length of a window must be non-negative, but M is {M}")
    if layout is not devices.strided:
        raise ValueError(f"{name}: only strided tensors are supported, but the layout is {layout}")
    if dtype not in (dtypes.float32, dtypes.float64):
        raise ValueError(f"{name}: expected dtype float32 or float64, but got {dtype}")
    place = default_device.chosen() if device is None else devices.device(device)
    return windows.sampled(profile, M, not sym, (dtype, layout, place, None), middle).requires_grad_(requires_grad)


def bartlett(
    M: int,
    *,
    sym: bool = True,
    dtype: dtypes.dtype | None = None,
    layout: devices.layout = devices.strided,
    device: devices.device | str | int | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """A triangle that falls to 0 at both ends."""
    return _window("bartlett", windows.triangle, M, sym, dtype, layout, device, requires_grad)


def blackman(
    M: int,
    *,
    sym: bool = True,
    dtype: dtypes.dtype | None = None,
    layout: devices.layout = devices.strided,
    device: devices.device | str | int | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """The sum of cosines with the coefficients 0.42, 0.5 and 0.08."""
    return _window("blackman", windows.cosine_sum(windows.BLACKMAN), M, sym, dtype, layout, device, requires_grad)


def cosine(
    M: int,
    *,
    sym: bool = True,
    dtype: dtypes.dtype | None = None,
    layout: devices.layout = devices.strided,
    device: devices.device | str | int | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Half a period of a cosine, whose zeros lie half a sample beyond the ends."""

    def profile(offsets: Tensor, half: float) -> Tensor:
        return offsets.mul_(pi / (2 * half + 1)).cos_()

    return _window("cosine", profile, M, sym, dtype, layout, device, requires_grad)


def exponential(
    M: int,
    *,
    center: float | None = None,
    tau: float = 1.0,
    sym: bool = True,
    dtype: dtypes.dtype | None = None,
    layout: devices.layout = devices.strided,
    device: devices.device | str | int | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """`exp(-|n - center| / tau)`. Only a periodic window may have another center than its middle."""
    if not tau > 0:
        raise ValueError(f"exponential: tau must be positive, but is {tau}")
    if sym and center is not None:
        raise ValueError("exponential: center must be None for a symmetric window")

    def profile(offsets: Tensor, half: float) -> Tensor:
        return offsets.abs_().div_(-tau).exp_()

    return _window("exponential", profile, M, sym, dtype, layout, device, requires_grad, middle=center)


def gaussian(
    M: int,
    *,
    std: float = 1.0,
    sym: bool = True,
    dtype: dtypes.dtype | None = None,
    layout: devices.layout = devices.strided,
    device: devices.device | str | int | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """A bell curve with a standard deviation of `std` samples."""
    if not std > 0:
        raise ValueError(f"gaussian: the standard deviation must be positive, but is {std}")

    def profile(offsets: Tensor, half: float) -> Tensor:
        return offsets.div_(std).square_().mul_(-0.5).exp_()

    return _window("gaussian", profile, M, sym, dtype, layout, device, requires_grad)


def general_cosine(
    M: int,
    *,
    a: Iterable[float],
    sym: bool = True,
    dtype: dtypes.dtype | None = None,
    layout: devices.layout = devices.strided,
    device: devices.device | str | int | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """The sum over k of `(-1)**k * a[k] * cos(2 * pi * k * n / (M - 1))`."""
    if not isinstance(a, Iterable):
        raise TypeError(f"general_cosine: the coefficients must be a list or tuple, but got {type(a).__name__}")
    if not (coefficients := [float(each) for each in a]):
        raise ValueError("general_cosine: the coefficients cannot be empty")
    return _window("general_cosine", windows.cosine_sum(coefficients), M, sym, dtype, layout, device, requires_grad)


def general_hamming(
    M: int,
    *,
    alpha: float = 0.54,
    sym: bool = True,
    dtype: dtypes.dtype | None = None,
    layout: devices.layout = devices.strided,
    device: devices.device | str | int | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """The sum of cosines with the coefficients `alpha` and `1 - alpha`."""
    return _window(
        "general_hamming", windows.cosine_sum((alpha, 1 - alpha)), M, sym, dtype, layout, device, requires_grad
    )


def hamming(
    M: int,
    *,
    sym: bool = True,
    dtype: dtypes.dtype | None = None,
    layout: devices.layout = devices.strided,
    device: devices.device | str | int | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """The sum of cosines with the coefficients 0.54 and 0.46."""
    return _window("hamming", windows.cosine_sum(windows.HAMMING), M, sym, dtype, layout, device, requires_grad)


def hann(
    M: int,
    *,
    sym: bool = True,
    dtype: dtypes.dtype | None = None,
    layout: devices.layout = devices.strided,
    device: devices.device | str | int | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """One period of a raised cosine, which falls to 0 at both ends."""
    return _window("hann", windows.cosine_sum(windows.HANN), M, sym, dtype, layout, device, requires_grad)


def kaiser(
    M: int,
    *,
    beta: float = windows.KAISER_BETA,
    sym: bool = True,
    dtype: dtypes.dtype | None = None,
    layout: devices.layout = devices.strided,
    device: devices.device | str | int | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """`i0(beta * sqrt(1 - x**2)) / i0(beta)`, for x from -1 to 1."""
    if not beta >= 0:
        raise ValueError(f"kaiser: beta must be non-negative, but is {beta}")
    return _window("kaiser", windows.kaiser(beta), M, sym, dtype, layout, device, requires_grad)


def nuttall(
    M: int,
    *,
    sym: bool = True,
    dtype: dtypes.dtype | None = None,
    layout: devices.layout = devices.strided,
    device: devices.device | str | int | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Nuttall's sum of four cosines with the lowest side lobes."""
    return _window("nuttall", windows.cosine_sum(_NUTTALL), M, sym, dtype, layout, device, requires_grad)
