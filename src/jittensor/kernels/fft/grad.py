from __future__ import annotations

from jittensor.autograd.rules import BILINEAR, LINEAR, derivative
from jittensor.core.shapes import Shape
from jittensor.core.spec import Spec
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, private


def _scale_mirrored(spectrum: Tensor, dim: int, length: int, factor: float) -> Tensor:
    """Scale the frequencies of a half spectrum that also stand for their mirror images."""
    factors = spectrum.new_ones(
        (spectrum.shape[dim], *[1] * (spectrum.ndim - dim - 1), 2), dtype=spectrum.dtype.to_real()
    )
    factors[1 : (length + 1) // 2].fill_(factor)
    return aten.view_as_complex(aten.view_as_real(spectrum.resolve_conj().contiguous()) * factors)


def _r2c(grad: Tensor, self_spec: Spec, dim: Shape, normalization: int, onesided: bool) -> Tensor:
    if not onesided:
        return aten.real(aten._fft_c2c(grad, dim, normalization, False))
    length = self_spec.shape[dim[-1]]
    return aten._fft_c2r(_scale_mirrored(grad, dim[-1], length, 0.5), dim, normalization, length)


def _c2r(grad: Tensor, dim: Shape, normalization: int, last_dim_size: int) -> Tensor:
    return _scale_mirrored(aten._fft_r2c(grad, dim, normalization, True), dim[-1], last_dim_size, 2.0)


def _window_gradient(frames: Tensor, signal: Tensor, hop: int) -> Tensor:
    return (frames * signal.unfold(1, frames.shape[2], hop)).sum((0, 1))


derivative(
    "_fft_c2c",
    self=lambda grad, dim, normalization, forward: aten._fft_c2c(grad, dim, normalization, not forward),
    forward=LINEAR,
)
derivative("_fft_r2c", self=_r2c, forward=LINEAR)
derivative("_fft_c2r", self=_c2r, forward=LINEAR)
derivative(
    "jittensor::windowed_frames",
    signal=lambda grad, signal_spec, window, hop: private.overlap_add(grad, window.conj(), hop, signal_spec.shape[1]),
    window=lambda grad, signal, hop: _window_gradient(grad, signal.conj(), hop),
    forward=BILINEAR,
)
derivative(
    "jittensor::overlap_add",
    frames=lambda grad, window, hop: private.windowed_frames(grad, window.conj(), hop),
    window=lambda grad, frames, hop: _window_gradient(frames.conj(), grad, hop),
    forward=BILINEAR,
)
