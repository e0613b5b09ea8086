"""The short-time Fourier transform and its inverse."""

from __future__ import annotations

import warnings
from typing import Any

from jittensor.core import dtypes
from jittensor.core.promotion import promote_types
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten, private

# Where the squared windows sum to less than this, the signal is lost.
_LEAST_ENVELOPE = 1e-11


def windowed_frames(signal: Tensor, window: Tensor, hop: int) -> Tensor:
    return signal.unfold(1, window.shape[0], hop) * window


def _lengths(n_fft: int, hop_length: int | None, win_length: int | None) -> tuple[int, int]:
    hop, width = n_fft // 4 if hop_length is None else hop_length, n_fft if win_length is None else win_length
    if hop < 1:
        raise RuntimeError(f"expected hop_length > 0, but it is {hop}")
    if not 0 < width <= n_fft:
        raise RuntimeError(f"expected 0 < win_length <= n_fft, but they are {width} and {n_fft}")
    return hop, width


def _margins(n_fft: int, width: int) -> tuple[int, int]:
    return (n_fft - width) // 2, (n_fft - width + 1) // 2


def _whole_window(window: Tensor | None, width: int, n_fft: int, data: Tensor) -> Tensor:
    """In the middle of a frame, and at least as precise as the data. By default it is all ones."""
    if window is None:
        window = data.new_ones(width, dtype=data.dtype.to_real())
    if window.shape != (width,):
        raise RuntimeError(f"expected a 1-D window of win_length = {width} elements")
    window = window.to(promote_types(window.dtype, data.dtype.to_real()))
    return window if width == n_fft else aten.constant_pad_nd(window, _margins(n_fft, width))


def centred_stft(
    self: Tensor,
    n_fft: int,
    hop_length: int | None,
    win_length: int | None,
    window: Tensor | None,
    center: bool,
    pad_mode: str,
    normalized: bool,
    onesided: bool | None,
    return_complex: bool | None,
    align_to_window: bool | None,
) -> Tensor:
    if self.dtype.category < dtypes.FLOATING or self.ndim not in (1, 2):
        raise RuntimeError("expected a 1-D or 2-D tensor of floating point or complex numbers")
    if center and align_to_window is not None:
        raise RuntimeError("align_to_window may be given only when center is False")
    hop, width = _lengths(n_fft, hop_length, win_length)
    window = _whole_window(window, width, n_fft, self)
    is_complex = self.is_complex() or window.is_complex()
    if return_complex is None and not is_complex:
        raise RuntimeError("return_complex must be given for a real input")
    if onesided and is_complex:
        raise RuntimeError("a complex input or window has no one-sided spectrum")
    signal = self if self.ndim == 2 else self.unsqueeze(0)
    if center:
        signal = aten.pad(signal, (n_fft // 2, n_fft // 2), pad_mode)
    elif align_to_window:
        signal = aten.constant_pad_nd(signal, _margins(n_fft, width))
    if n_fft > signal.shape[1]:
        raise RuntimeError(f"expected n_fft <= {signal.shape[1]}, the length of the signal, but it is {n_fft}")
    frames = private.windowed_frames(signal, window, hop)
    if is_complex:
        spectra = aten._fft_c2c(frames, (2,), int(normalized), True)
    else:
        spectra = aten._fft_r2c(frames, (2,), int(normalized), onesided is not False)
    spectra = spectra.mT if self.ndim == 2 else spectra.squeeze(0).mT
    return aten.view_as_real(spectra) if return_complex is False else spectra


def stft(
    self: Tensor, n_fft: int, hop_length: int | None, win_length: int | None, window: Tensor | None, *options: Any
) -> Tensor:
    return centred_stft(self, n_fft, hop_length, win_length, window, False, "constant", *options)


def _inverted_frames(spectra: Tensor, n_fft: int, normalized: bool, onesided: bool | None, is_complex: bool) -> Tensor:
    bins, normalization = spectra.shape[2], 1 if normalized else 2
    onesided = bins != n_fft if onesided is None else onesided
    if bins != (wanted := n_fft // 2 + 1 if onesided else n_fft):
        raise RuntimeError(f"expected {wanted} frequencies for n_fft={n_fft} and onesided={onesided}, but got {bins}")
    if not is_complex:
        return aten._fft_c2r(spectra[:, :, : n_fft // 2 + 1] if bins == n_fft else spectra, (2,), normalization, n_fft)
    if onesided:
        raise RuntimeError("a one-sided spectrum has no complex signal")
    return aten._fft_c2c(spectra, (2,), normalization, False)


def istft(
    self: Tensor,
    n_fft: int,
    hop_length: int | None,
    win_length: int | None,
    window: Tensor | None,
    center: bool,
    normalized: bool,
    onesided: bool | None,
    length: int | None,
    return_complex: bool,
) -> Tensor:
    if not self.is_complex() or self.ndim not in (2, 3) or not self.numel():
        raise RuntimeError("expected a 2-D or 3-D complex tensor that is not empty")
    hop, width = _lengths(n_fft, hop_length, win_length)
    if hop > width:
        raise RuntimeError(f"expected hop_length <= win_length, but they are {hop} and {width}")
    window = _whole_window(window, width, n_fft, self)
    if window.is_complex() and not return_complex:
        raise RuntimeError("a complex window needs return_complex=True")
    spectra = (self if self.ndim == 3 else self.unsqueeze(0)).mT.to(window.dtype.to_complex())
    frames = _inverted_frames(spectra, n_fft, normalized, onesided, return_complex)
    start, covered = n_fft // 2 if center else 0, n_fft + hop * (frames.shape[1] - 1)
    end = covered - start if length is None else start + length
    if end <= start:
        raise RuntimeError(f"the signal would have a length of {end - start}")
    signal, envelope = [
        private.overlap_add(each, window, hop, covered)[:, start:end]
        for each in (frames, window.expand(frames[:1].shape))
    ]
    if not self.is_meta and envelope.detach().abs().min().item() < _LEAST_ENVELOPE:
        raise RuntimeError("the squared windows overlap to a sum of zero somewhere, so the signal is lost there")
    signal = signal / envelope if self.ndim == 3 else signal[0] / envelope[0]
    if end <= covered:
        return signal
    warnings.warn(f"istft: the signal is shorter than length={length}, and is padded with zeros", stacklevel=5)
    return aten.constant_pad_nd(signal, (0, end - covered))
