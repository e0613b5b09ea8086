from tests.operators.table import ALL, COMPLEXES, T, case

REAL = ("float32", "float64")
ANY = (*REAL, *COMPLEXES, "int64")


def transforms(name):
    def call(t, x):
        one, two, many = [getattr(t.fft, name + suffix) for suffix in ("", "2", "n")]
        return [one(x), one(x, 7, 0, "ortho"), two(x, (6, 3), norm="forward"), many(x), many(x, (-1, 4), (2, 0))]

    return call


def short_time(t, x, window):
    return [
        t.stft(x, 8, 3, 6, window, return_complex=True),
        x[0].stft(9, 2, 6, window, center=False, normalized=True, onesided=False, return_complex=False),
        t.stft(x, 8, 7, 6, window, center=False, return_complex=True, align_to_window=True),
    ]


def windows(t, like):
    options = {"dtype": like.dtype, "device": like.device}
    factories = (t.hann_window, t.hamming_window, t.bartlett_window, t.blackman_window, t.kaiser_window)
    found = [f(n, periodic, **options) for f in factories for n in (0, 1, 6, 7) for periodic in (True, False)]
    return [
        *found,
        t.hamming_window(5, True, 0.6, 0.3, **options),
        t.kaiser_window(9, beta=3.0, periodic=False, **options),
    ]


def signal_windows(t, like):
    parameters = {"general_cosine": {"a": [0.5, 0.3, 0.2]}, "gaussian": {"std": 2.5}, "kaiser": {"beta": 4.0}}
    return [
        getattr(t.signal.windows, name)(n, sym=sym, dtype=like.dtype, device=like.device, **parameters.get(name, {}))
        for name in sorted(t.signal.windows.__all__)
        for n, sym in ((1, False), (8, True), (8, False), (9, True))
    ]


def frequencies(t, like):
    return [f(n, 0.3, dtype=like.dtype, device=like.device) for f in (t.fft.fftfreq, t.fft.rfftfreq) for n in (1, 6, 7)]


for name in ("fft", "ifft", "hfft", "irfft"):
    case(f"fft_{name}", transforms(name), T(3, 4, 5), dtypes=ANY)
for name in ("rfft", "ihfft"):
    case(f"fft_{name}", transforms(name), T(3, 4, 5), dtypes=REAL)
case("fft_shifts", lambda t, x: [t.fft.fftshift(x), t.fft.ifftshift(x, -1)], T(4, 5), dtypes=ALL)
case("fft_frequencies", frequencies, T(1), dtypes=REAL, grad=0)
case("fft_windows", windows, T(1), dtypes=REAL, grad=0)
case("fft_signal_windows", signal_windows, T(1), dtypes=REAL, grad=0)
case("stft", short_time, T(2, 30), T(6), dtypes=(*REAL, *COMPLEXES))
case(
    "istft",
    lambda t, x, window: [
        t.istft(x, 8, 3, 6, window.real),
        x[0].istft(5, 2, 5, window[:5], False, True, None, 30, True),
    ],
    T(2, 5, 7),
    T(6, low=0.5),
    dtypes=COMPLEXES,
)
