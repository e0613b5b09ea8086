import multiprocessing

import numpy as np
import pytest
import torch

import jittensor as jt
from tests.compare import assert_same


def drawn(*shape):
    return np.random.default_rng(0).uniform(-1, 1, shape).astype("float32")


@pytest.mark.parametrize("shape", [(701, 403), (3, 301, 255), (37, 41, 43, 5)])
def test_many_blocks_give_the_same_bits_at_any_thread_count(shape, set_threads):
    array = drawn(*shape)
    x, results = jt.from_numpy(array.copy()), []
    for count in (1, 3):
        set_threads(count)
        half = jt.fft.rfftn(x, norm="ortho")
        kept = half.clone()
        results.append([half, jt.fft.irfftn(half, shape, norm="ortho"), jt.fft.fft(x, dim=0, norm="ortho")])
        assert half.equal(kept)
    assert all(map(jt.equal, *results))
    wanted = (np.fft.rfftn(array, norm="ortho"), array, np.fft.fft(array, axis=0, norm="ortho"))
    for got, want in zip([*results[0], x], [*wanted, array], strict=True):
        np.testing.assert_allclose(got.numpy(), want, atol=2e-5)


@pytest.mark.parametrize(("dtype", "error"), [("complex64", 2e-6), ("complex128", 4e-15), ("float32", 2e-6)])
@pytest.mark.parametrize("shape", [(1 << 17,), (140_000, 3), (2 * 65_537,)])
def test_long_lines(shape, dtype, error, device):
    real, imag = drawn(2, *shape)
    array = real if dtype == "float32" else (real + 1j * imag).astype(dtype)
    x, exact = jt.from_numpy(array).to(device), array.astype("complex128")
    scale = len(array) ** 0.5
    for name, norm, factor in (("fftn", "backward", 1 / scale), ("ifftn", "backward", scale), ("fftn", "ortho", 1)):
        got, want = getattr(jt.fft, name)(x, norm=norm), getattr(np.fft, name)(exact, norm=norm)
        assert abs(got.numpy(force=True) - want).max() * factor < error * 3


def transform_many_blocks():
    assert jt.fft.rfft(jt.ones(600, 512))[:, 0].eq(512).all()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_child_has_threads_of_its_own(set_threads):
    set_threads(2)
    transform_many_blocks()
    child = multiprocessing.get_context("fork").Process(target=transform_many_blocks, daemon=True)
    child.start()
    child.join(30)
    assert child.exitcode == 0


def test_expanded_overlapping_conjugate_and_empty_inputs(device):
    def transforms(library, place):
        x = library.from_numpy(drawn(40)).to(place)
        views = (x[:1].expand(4, 6), x.unfold(0, 8, 3), library.view_as_complex(x.view(4, 5, 2)).conj())
        return [f(view) for view in views for f in (library.fft.fft2, library.fft.irfft2)]

    assert_same(transforms(jt, device), transforms(torch, "cpu"))
    assert jt.fft.rfft(jt.ones(0, 6, device=device)).shape == (0, 4)
    assert jt.fft.fft(jt.ones(2, 0, device=device), 3).tolist() == [[0] * 3] * 2


@pytest.mark.parametrize(("n_fft", "hop"), [(400, 160), (600, 1), (15, 4)])
def test_istft_undoes_stft(n_fft, hop):
    x, window = jt.from_numpy(drawn(2, 1500)), jt.hann_window(n_fft)
    spectra = x.stft(n_fft, hop, window=window, return_complex=True)
    np.testing.assert_allclose(spectra.istft(n_fft, hop, window=window, length=1500).numpy(), x.numpy(), atol=2e-5)


def test_windows_are_exactly_symmetric_and_do_not_overflow():
    windows = jt.signal.windows
    for window in (windows.hann(1001), windows.nuttall(1000), windows.kaiser(1001, beta=500.0)):
        assert window.equal(window.flip(0))
        assert window.max().item() == pytest.approx(1, abs=1e-4)
    assert windows.hann(1001)[0].item() == 0


@pytest.mark.parametrize(
    ("call", "problem"),
    [
        (lambda x: jt.fft.fft(x, 0), "fft: invalid number of data points"),
        (lambda x: jt.fft.fft(x[:, :0]), "fft: .*at least one data point"),
        (lambda x: jt.fft.irfft(x[:, :1]), "irfft: invalid number of data points"),
        (lambda x: jt.fft.fft(x, norm="unit"), "fft: norm must be"),
        (lambda x: jt.fft.fft(x.half()), "fft: expected dtype"),
        (lambda x: jt.fft.rfft(x.cfloat()), "rfft: expected dtype"),
        (lambda x: jt.fft.fft2(x, dim=(0, 0)), "fft2: .*more than once"),
        (lambda x: jt.ops.aten._fft_c2c(x.cfloat(), (2,), 0, True), "distinct dimensions"),
        (lambda x: jt.ops.aten._fft_c2r(x.cfloat(), (1,), 0, 100), "cannot give 100 data points"),
        (lambda x: jt.stft(x, 4), "stft: return_complex must be given"),
        (lambda x: jt.stft(x, 16, center=False, return_complex=True), "stft: expected n_fft <= 8"),
        (lambda x: jt.istft(x.cfloat(), 8, window=jt.hann_window(8), center=False), "istft: .*signal is lost"),
        (lambda x: jt.hann_window(-1), "hann_window: .*non-negative"),
    ],
)
def test_bad_input(call, problem):
    with pytest.raises(RuntimeError, match=problem):
        call(jt.ones(5, 8))
