import numpy as np
import pytest

import jittensor as jt
from jittensor.kernels.norm import cuda_layer
from jittensor.nn import functional as F
from jittensor.runtime.cuda import launch
from tests.cuda.devices import assert_devices_agree, noise, shifted, with_gradients
from tests.kernels.norm.test_cpu import normalised

# Rows in registers and streaming; columns of one thread, of a team, streaming and split.
ROWS = [(3, 10), (37, 64), (300, 37), (700, 768), (2, 8196), (2, 9001)]
# Planes within a tile and past one, odd and even, whole and split; then the same without planes.
BATCHES = [(3, 5, 2), (5, 3, 49), (9, 2, 1000), (700, 2, 49), (5, 2, 9004), (3, 150), (100, 3), (300, 35), (1500, 40)]


def parameters(size, device, dtype=jt.float32, count=2):
    return [noise((size,), device, dtype, seed) for seed in range(1, 1 + count)]


def layer_norm(x, weight, bias):
    return F.layer_norm(x, weight.shape, weight, bias)


def rms_norm(x, weight):
    return F.rms_norm(x, weight.shape, weight)


def batch_norm(x, training=True, dtype=jt.float32):
    mean, variance = [each.abs() for each in parameters(x.shape[1], x.device, dtype)]

    def function(x, weight, bias):
        return F.batch_norm(x, mean, variance, weight, bias, training, 0.3)

    return with_gradients(function, x, *parameters(x.shape[1], x.device, dtype)), mean, variance


@pytest.mark.parametrize("shape", ROWS, ids=str)
@pytest.mark.parametrize(("function", "count"), [(layer_norm, 2), (rms_norm, 1)])
def test_every_kind_of_row(function, count, shape):
    def run(device):
        return with_gradients(function, noise(shape, device) + 3, *parameters(shape[1], device, count=count))

    assert_devices_agree(run)


@pytest.mark.parametrize("shape", BATCHES, ids=str)
@pytest.mark.parametrize("training", [True, False])
def test_every_kind_of_channel(training, shape):
    assert_devices_agree(lambda device: batch_norm(noise(shape, device) + 3, training))


@pytest.mark.parametrize(("function", "count", "dtype"), [(layer_norm, 2, jt.float32), (rms_norm, 1, jt.float16)])
@pytest.mark.parametrize("shape", [(2301, 16), (131, 776), (35, 4096)], ids=str)
def test_many_rows_are_read_once_for_all_gradients(function, count, dtype, shape, monkeypatch):
    monkeypatch.setattr(cuda_layer, "FULL_DEVICE", 1024)
    monkeypatch.setattr(launch, "observers", [*launch.observers, (units := []).append])

    def run(device):
        return with_gradients(function, noise(shape, device, dtype) + 3, *parameters(shape[1], device, dtype, count))

    assert_devices_agree(run)
    assert "_all_gradients" in [unit.function.__name__ for unit in units]


def test_channels_last():
    def run(device):
        results = batch_norm(noise((5, 35, 6, 7), device).contiguous(memory_format=jt.channels_last))
        assert results[0][0].is_contiguous(memory_format=jt.channels_last)
        return results

    assert_devices_agree(run)


@pytest.mark.parametrize(("dtype", "of_parameters"), [(jt.float16, jt.float16), (jt.bfloat16, jt.float32)])
def test_halves(dtype, of_parameters):
    def run(device):
        x, batch = noise((40, 768), device, dtype), noise((9, 2, 1000), device, dtype)
        rows = with_gradients(layer_norm, x, *parameters(768, device, of_parameters))
        return rows, batch_norm(batch, dtype=of_parameters)

    assert_devices_agree(run)


def test_misaligned_operands():
    def run(device):
        rows = with_gradients(layer_norm, *map(shifted, (noise((37, 64), device), *parameters(64, device))))
        return rows, batch_norm(shifted(noise((9, 2, 1000), device)))

    assert_devices_agree(run)


@pytest.mark.parametrize("mean", [1e3, -1e6])
@pytest.mark.parametrize("count", [7, 768, 100_000])
def test_layer_statistics_do_not_cancel(mean, count):
    x = noise((3, count), "cuda") + mean
    result, means, rstds = [each.cpu().numpy() for each in jt.native_layer_norm(x, (count,), None, None, 1e-5)]
    exact = x.cpu().numpy().astype(float)
    np.testing.assert_allclose(means.ravel(), exact.mean(1), rtol=2e-7)
    np.testing.assert_allclose(rstds.ravel(), 1 / np.sqrt(exact.var(1) + 1e-5), rtol=2e-6)
    np.testing.assert_allclose(result, normalised(exact, 1), atol=1e-5)


@pytest.mark.parametrize("shape", [(1500, 40), (5, 3, 49), (5, 2, 9004)], ids=str)
def test_batch_statistics_do_not_cancel(shape):
    x = noise(shape, "cuda") + 1e6
    got = F.batch_norm(x, None, None, training=True).cpu().numpy()
    np.testing.assert_allclose(got, normalised(x.cpu().numpy(), (0, *range(2, x.ndim))), atol=1e-5)


@pytest.mark.parametrize("count", [768, 100_000])
def test_an_outlier_in_first_place_leaves_the_others_accurate(count):
    x = noise((1, count), "cpu")
    x[0, 0] = 1e4
    got = F.layer_norm(x.to("cuda"), (count,)).cpu().numpy()
    np.testing.assert_allclose(got, normalised(x.numpy(), 1), rtol=2e-6, atol=1e-6)


@pytest.mark.parametrize("value", [0.1, 12345.678, 1e25])
def test_a_constant_normalises_to_zero(value):
    x = jt.full((5, 3, 49), value, device="cuda")
    for result in (F.layer_norm(x, (49,)), F.batch_norm(x, None, None, training=True)):
        assert not result.cpu().any()


@pytest.mark.parametrize("special", [np.nan, np.inf])
@pytest.mark.parametrize("place", [0, 35])
def test_a_special_value_spoils_only_its_own_row_or_channel(special, place):
    def run(device):
        x = noise((5, 3, 49), "cpu")
        x[0, 2, place] = special
        x = x.to(device)
        return F.layer_norm(x, (49,)), F.rms_norm(x, (49,)), F.batch_norm(x, None, None, training=True)

    assert_devices_agree(run)


# Planes within a tile, and split; then the same with channels last.
@pytest.mark.parametrize(
    ("shape", "is_last"),
    [((3, 6, 7, 7), False), ((1, 2, 210, 200), False), ((3, 6, 3, 3), True), ((2, 40, 40, 40), True)],
)
def test_group_norm(shape, is_last):
    def run(device):
        x = noise(shape, device).contiguous(memory_format=jt.channels_last if is_last else jt.contiguous_format)
        return with_gradients(lambda x, *affine: F.group_norm(x, 2, *affine), x, *parameters(shape[1], device))

    assert_devices_agree(run)
