# The spectra of a signal's windowed frames, as (batch, frequencies, frames).
- func: stft(Tensor self, int n_fft, int? hop_length=None, int? win_length=None, Tensor? window=None, bool normalized=False, bool? onesided=None, bool? return_complex=None, bool? align_to_window=None) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: short_time.stft

# With `center`, the signal is first padded by half a frame at each end.
- func: stft.center(Tensor self, int n_fft, int? hop_length=None, int? win_length=None, Tensor? window=None, bool center=True, str pad_mode="reflect", bool normalized=False, bool? onesided=None, bool? return_complex=None, bool? align_to_window=None) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: short_time.centred_stft

# The inverse of `stft`: the signal whose spectra are nearest to these. The squared windows may not sum to zero anywhere.
- func: istft(Tensor self, int n_fft, int? hop_length=None, int? win_length=None, Tensor? window=None, bool center=True, bool normalized=False, bool? onesided=None, int? length=None, bool return_complex=False) -> Tensor
  variants: function, method
  dispatch:
    CompositeImplicitAutograd: short_time.istft

# The frames of a batch of signals, `hop` apart, each times the window.
- func: jittensor::windowed_frames(Tensor signal, Tensor window, int hop) -> Tensor
  dispatch:
    CompositeExplicitAutograd: short_time.windowed_frames

# The transpose of `windowed_frames`: signals that are the sums of their frames, each times the window.
- func: jittensor::overlap_add(Tensor frames, Tensor window, int hop, int length) -> Tensor
  dispatch:
    CPU, CUDA: portable.overlap_add
    Meta: meta.overlap_add

# The Hann window: one period of a raised cosine.
# A periodic one, the default, is the symmetric one that is one longer, without its last sample.
- func: hann_window(int window_length, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  dispatch:
    CompositeImplicitAutograd: windows.hann_window

- func: hann_window.periodic(int window_length, bool periodic, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  dispatch:
    CompositeImplicitAutograd: windows.hann_window

# The Hamming window: `alpha - beta * cos`, by default with 0.54 and 0.46.
# A periodic one, the default, is the symmetric one that is one longer, without its last sample.
- func: hamming_window(int window_length, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  dispatch:
    CompositeImplicitAutograd: windows.hamming_window

- func: hamming_window.periodic(int window_length, bool periodic, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  dispatch:
    CompositeImplicitAutograd: windows.hamming_window

- func: hamming_window.periodic_alpha(int window_length, bool periodic, float alpha, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  dispatch:
    CompositeImplicitAutograd: windows.hamming_window

- func: hamming_window.periodic_alpha_beta(int window_length, bool periodic, float alpha, float beta, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  dispatch:
    CompositeImplicitAutograd: windows.hamming_window

# The Bartlett window: a triangle.
# A periodic one, the default, is the symmetric one that is one longer, without its last sample.
- func: bartlett_window(int window_length, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  dispatch:
    CompositeImplicitAutograd: windows.bartlett_window

- func: bartlett_window.periodic(int window_length, bool periodic, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  dispatch:
    CompositeImplicitAutograd: windows.bartlett_window

# The Blackman window: a sum of three cosines.
# A periodic one, the default, is the symmetric one that is one longer, without its last sample.
- func: blackman_window(int window_length, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  dispatch:
    CompositeImplicitAutograd: windows.blackman_window

- func: blackman_window.periodic(int window_length, bool periodic, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  dispatch:
    CompositeImplicitAutograd: windows.blackman_window

# The Kaiser window, which is the narrower the larger `beta` is (12 by default).
# A periodic one, the default, is the symmetric one that is one longer, without its last sample.
- func: kaiser_window(int window_length, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  dispatch:
    CompositeImplicitAutograd: windows.kaiser_window

- func: kaiser_window.periodic(int window_length, bool periodic, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  dispatch:
    CompositeImplicitAutograd: windows.kaiser_window

- func: kaiser_window.beta(int window_length, bool periodic, float beta, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
  dispatch:
    CompositeImplicitAutograd: windows.kaiser_window
