"""The short-time Fourier transform and its inverse."""

from __future__ import annotations

from jittensor.core.extend import add_member
from jittensor.core.tensor import Tensor
from jittensor.dispatch import aten
from jittensor.dispatch.binding import bind_function


def stft(
    input: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
    align_to_window: bool | None = None,
) -> Tensor:
    """The spectra of a signal's windowed frames, as (batch, frequencies, frames).

    Frames have `n_fft` samples and are `hop_length` apart, by default a quarter of that. A shorter window lies in the
    middle of its frame. With `center`, the signal is first padded by half a frame at each end. A real signal gives only
    the non-negative frequencies, unless `onesided` is False, and needs `return_complex` to be given.
    """
    framing = (n_fft, hop_length, win_length, window, bool(center), pad_mode)
    return aten.stft.center(input, *framing, normalized, onesided, return_complex, align_to_window)


istft = bind_function("istft", "function")
add_member("stft", stft)
