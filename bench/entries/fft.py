from bench.entries import MATRIX, T, entry

LENGTH = 1 << 16


def windowed(name: str, **keywords: object) -> object:
    return lambda t, x: getattr(t, name)(x, 512, 128, window=t.hann_window(512), **keywords)


entry("fft.fft fft.ifft", T(512, 1024, dtype="complex64"))
entry("fft.fft.real fft.rfft fft.ihfft", T(512, 2048))
entry("fft.irfft fft.hfft", T(512, 1025, dtype="complex64"))
entry("fft.fft.long", T(1 << 19, dtype="complex64"))
entry("fft.fft2 fft.ifft2", T(8, 256, 256, dtype="complex64"))
entry("fft.rfft2 fft.ihfft2", T(16, 256, 256))
entry("fft.irfft2 fft.hfft2", T(16, 256, 129, dtype="complex64"))
entry("fft.fftn fft.ifftn", T(64, 96, 96, dtype="complex64"))
entry("fft.rfftn fft.ihfftn", T(96, 96, 96))
entry("fft.irfftn fft.hfftn", T(96, 96, 49, dtype="complex64"))
entry("fft.fftshift fft.ifftshift", MATRIX)
entry("stft", T(8, 48_000), call=windowed("stft", return_complex=True))
entry("istft", T(8, 257, 376, dtype="complex64"), call=windowed("istft"))
for window in ("bartlett", "blackman", "cosine", "general_hamming", "hamming", "hann", "kaiser", "nuttall"):
    entry(f"signal.windows.{window}", LENGTH)
entry("signal.windows.exponential", LENGTH, tau=LENGTH / 8)
entry("signal.windows.gaussian", LENGTH, std=LENGTH / 8)
entry("signal.windows.general_cosine", LENGTH, a=[0.42, 0.5, 0.08])
