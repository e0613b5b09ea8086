"""Poolings of drawn shapes beside PyTorch's, and the checks on saved indices."""

import numpy as np
import pytest
import torch

import jittensor
from tests.compare import assert_same


def draw(rng):
    rank = int(rng.integers(1, 4))
    kernel, stride, dilation = rng.integers(1, [[5], [4], [3]], (3, rank)).tolist()
    padding = [int(rng.integers(taps // 2 + 1)) for taps in kernel]
    sizes = [gap * (taps - 1) + 1 + int(rng.integers(6)) for gap, taps in zip(dilation, kernel, strict=True)]
    sizes[-1] += int(rng.integers(70))
    # Few distinct values, so that ties show which element is chosen.
    x = rng.integers(-3, 3, (2, int(rng.integers(1, 20)), *sizes)).astype(np.float32)
    if rng.random() < 0.4:
        x = np.moveaxis(np.ascontiguousarray(np.moveaxis(x, 1, -1)), -1, 1)
        if rng.random() < 0.5:  # enough channels for whole vectors of them
            x = np.moveaxis(rng.integers(-3, 3, (2, *sizes, 67)).astype(np.float32), -1, 1)
    return x, rank, (kernel, stride, padding), dilation, bool(rng.integers(2))


def with_gradient(library, array, function):
    x = library.from_numpy(array).requires_grad_()
    result = function(library.nn.functional, x)
    out = result[0] if isinstance(result, tuple) else result
    grad = np.random.default_rng(0).integers(-3, 4, out.shape).astype(np.float32)
    return result, library.autograd.grad(out, x, library.from_numpy(grad)), function(library.nn.functional, x.detach())


@pytest.mark.parametrize("seed", range(60))
def test_drawn_poolings(seed):
    rng = np.random.default_rng(seed)
    x, rank, window, dilation, ceil_mode = draw(rng)
    special = x.copy(order="K")
    special[x == -3], special[rng.random(x.shape) < 0.02] = -np.inf, np.nan
    sizes = rng.integers(1, 9, rank).tolist()
    for array, function in (
        (special, lambda F, x: getattr(F, f"max_pool{rank}d")(x, *window, dilation, ceil_mode, bool(seed % 2))),
        (x, lambda F, x: getattr(F, f"avg_pool{rank}d")(x, *window, ceil_mode, bool(seed % 2))),
        (x, lambda F, x: getattr(F, f"adaptive_avg_pool{rank}d")(x, sizes)),
        (special, lambda F, x: getattr(F, f"adaptive_max_pool{rank}d")(x, sizes, True)),
    ):
        assert_same(with_gradient(jittensor, array, function), with_gradient(torch, array.copy(), function))


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("index", [16, -2, 2**40])
def test_backward_refuses_an_index_outside_its_channel(dtype, index):
    x = jittensor.ones(1, 2, 4, 4, dtype=getattr(jittensor, dtype))
    out, indices = jittensor.nn.functional.max_pool2d(x, 2, return_indices=True)
    indices[0, 1, 1, 1] = index
    with pytest.raises(RuntimeError, match=f"index {index} is out of range"):
        jittensor.ops.aten.max_pool2d_with_indices_backward(out, x, 2, 2, 0, 1, False, indices)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_gradients_of_halves_are_rounded_once(dtype):
    """Each element lies in up to 2,500 windows, more than a half can count one by one."""
    x = jittensor.zeros(1, 99, 99, dtype=getattr(jittensor, dtype))
    x[0, 49, 49] = 1
    x.requires_grad_()
    for pool, expected in ((jittensor.nn.functional.max_pool2d, 2500), (jittensor.nn.functional.avg_pool2d, 1)):
        out = pool(x, 50, 1)
        (grad,) = jittensor.autograd.grad(out, x, jittensor.ones_like(out))
        assert grad[0, 49, 49].item() == pytest.approx(expected, rel=4e-3)


def test_a_window_of_only_padding_has_no_index_and_no_gradient():
    x = jittensor.ones(1, 1, 1, requires_grad=True)
    out, indices = jittensor.nn.functional.max_pool1d(x, 2, 1, 1, 2, return_indices=True)
    assert (out.item(), indices.item()) == (-np.inf, -1)
    assert jittensor.autograd.grad(out, x)[0].item() == 0


def test_a_stride_of_none_is_the_kernel_size():
    assert jittensor.nn.functional.avg_pool2d(jittensor.ones(1, 6, 6), 2, None).shape == (1, 3, 3)


def test_outputs_can_be_given_by_their_own_names():
    out, indices = jittensor.empty(0), jittensor.empty(0, dtype=jittensor.int64)
    jittensor.ops.aten.max_pool2d_with_indices.out(jittensor.arange(4.0).view(1, 2, 2) * 2, 2, out=out, indices=indices)
    assert (out.item(), indices.item()) == (6, 3)


@pytest.mark.parametrize("shape", [(1, 1, 2, 1 << 21), (1, 1, 2048, 2048)])
def test_the_mean_of_a_huge_window_is_accurate(shape):
    means = jittensor.nn.functional.adaptive_avg_pool2d(jittensor.full(shape, 0.1), (1, 2))
    np.testing.assert_allclose(means.numpy(), 0.1, rtol=3e-5)


def test_the_first_of_two_zeros_is_the_maximum():
    x = jittensor.tensor([[[-0.0, 0.0, -1.0, 0.0, -0.0]]])
    assert np.signbit(jittensor.nn.functional.adaptive_max_pool1d(x, 2).numpy()).tolist() == [[[True, False]]]


def test_global_pooling_stays_channels_last():
    x = jittensor.ones(2, 3, 4, 4).contiguous(memory_format=jittensor.channels_last)
    assert jittensor.nn.functional.adaptive_avg_pool2d(x, 1).stride() == (3, 1, 3, 3)


@pytest.mark.parametrize("index", [16, -1, 2**40])
def test_unpooling_refuses_an_index_outside_its_channel(index):
    with pytest.raises(RuntimeError, match=f"max_unpool2d.*{index}"):
        jittensor.nn.functional.max_unpool2d(jittensor.ones(2, 2, 2), jittensor.full((2, 2, 2), index), 2)


@pytest.mark.parametrize("sample", [float("nan"), float("inf"), -7.5, 1e30, 1.0])
def test_fractional_windows_stay_inside_whatever_the_samples(sample):
    x, samples = jittensor.arange(81.0).view(1, 9, 9), jittensor.full((1, 1, 2), sample)
    values, indices = jittensor.nn.functional.fractional_max_pool2d(x, 2, 5, None, True, samples)
    assert values.tolist() == indices.tolist()
    assert 10 <= indices.min() <= indices.max() == 80


def test_each_channel_draws_its_own_fractional_windows():
    x = jittensor.arange(400.0).view(20, 20).expand(50, 20, 20)
    found = jittensor.nn.functional.fractional_max_pool2d(x, 2, output_ratio=0.65)
    assert found.shape == (50, 13, 13)
    assert len({str(channel) for channel in found.tolist()}) > 1


def test_power_pooling_passes_no_gradient_from_a_sum_of_zero():
    x = jittensor.tensor([[0.0, 0.0, 3.0, 4.0]], requires_grad=True)
    jittensor.nn.functional.lp_pool1d(x, 2, 2).sum().backward()
    np.testing.assert_allclose(x.grad.numpy(), [[0, 0, 0.6, 0.8]], rtol=1e-6)
