"""Convolutions of drawn shapes beside PyTorch's, and what the table of operators cannot show."""

import numpy as np
import pytest
import torch

import jittensor

ALL_GRADIENTS = (True, True, True)


def results(library, arrays, options):
    """The output and the three gradients. The output's gradient is a fixed function of its shape."""
    x, weight, bias = [library.from_numpy(array) for array in arrays]
    out = library.convolution(x, weight, bias, *options)
    grad = np.random.default_rng(0).integers(-3, 4, out.shape).astype(arrays[0].dtype)
    backward = library.ops.aten.convolution_backward
    gradients = backward(library.from_numpy(grad), x, weight, list(bias.shape), *options, ALL_GRADIENTS)
    return [each.numpy() for each in (out, *gradients)]


def among_nans(array, rng):
    """The same values in a drawn layout, with NaN all around them, so that a stray read shows."""
    order = [(0, 1, *range(2, array.ndim)), (0, *range(2, array.ndim), 1), rng.permutation(array.ndim)][rng.integers(3)]
    backing = np.pad(array.transpose(order), 1, constant_values=np.nan)
    return backing[(slice(1, -1),) * array.ndim].transpose(np.argsort(order))


def channels_last(array):
    return np.moveaxis(np.moveaxis(array, 1, -1).copy(), -1, 1)


def whole_numbers(rng, *shapes):
    """Their sums of products are exact in float32, whatever the algorithm."""
    return [rng.integers(-3, 4, shape).astype(np.float32) for shape in shapes]


def draw(rng):
    def some(low, high):
        return rng.integers(low, high + 1, rank).tolist()

    rank, transposed = int(rng.integers(1, 4)), bool(rng.integers(2))
    groups, most = [(1, 80), (3, 20), (int(rng.integers(2, 70)), 3)][rng.integers(3)]
    taken, made = rng.integers(1, most + 1, 2).tolist()
    kernel, stride, padding, dilation = some(1, 4), some(1, 3), some(0, 3), some(1, 3)
    if rng.random() < 0.3:
        rank, kernel, stride, dilation = 2, [3, 3], [1, 1], [1, 1]
        padding = some(0, 3)
    extra = [int(rng.integers(step)) * transposed for step in stride]
    least = [
        2 * pad + 1 if transposed else gap * (taps - 1) + 1
        for pad, gap, taps in zip(padding, dilation, kernel, strict=True)
    ]
    sizes = np.add(least, some(0, (400, 25, 3)[rank - 1])).tolist()
    weight = (groups * taken, made, *kernel) if transposed else (groups * made, taken, *kernel)
    arrays = whole_numbers(rng, (int(rng.integers(1, 5)), groups * taken, *sizes), weight, groups * made)
    return arrays, (stride, padding, dilation, transposed, extra, groups)


@pytest.mark.parametrize("seed", range(60))
def test_drawn_convolutions_are_exact(seed, set_threads):
    set_threads((2, 64, 13)[seed % 3])
    rng = np.random.default_rng(seed)
    arrays, options = draw(rng)
    want = results(torch, arrays, options)
    for x, weight in (arrays[:2], (among_nans(arrays[0], rng), channels_last(arrays[1]))):
        for ours, theirs in zip(results(jittensor, [x, weight, arrays[2]], options), want, strict=True):
            np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("seed", range(40))
def test_drawn_depthwise_convolutions_are_exact(seed):
    rng = np.random.default_rng(seed)
    channels, transposed = int(rng.integers(1, 80)), seed % 4 == 3
    kernel, stride, padding, dilation = rng.integers([[1], [1], [0], [1]], [[5], [3], [4], [3]], (4, 2)).tolist()
    stride = stride if seed % 3 == 0 else [1, 1]
    sizes = rng.integers(7, 70, 2).tolist()
    arrays = whole_numbers(rng, (2, channels, *sizes), (channels, 1, *kernel), channels)
    options = (stride, padding, dilation, transposed, [0, 0], channels)
    want = results(torch, arrays, options)
    for order in ((0, 1, 2, 3), (0, 2, 3, 1)):
        backing = np.pad(arrays[0].transpose(order).copy(), 1, constant_values=np.nan)
        x = backing[(slice(1, -1),) * 4].transpose(np.argsort(order))
        for ours, theirs in zip(results(jittensor, [x, *arrays[1:]], options), want, strict=True):
            np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("kernel", [[16], [16, 16], [3, 14], [2, 4, 12]])
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("spare", [0, 1])
def test_filters_that_cover_the_image_once_are_exact(kernel, transposed, spare):
    rng, rank = np.random.default_rng(4), len(kernel)
    counts = np.array([3, 1, 2][:rank])
    image = (2, 21, *counts) if transposed else (2, 3, *(counts * kernel + spare))
    arrays = whole_numbers(rng, image, (21, 3, *kernel), 3 if transposed else 21)
    options = (kernel, [0] * rank, [1] * rank, transposed, [spare * transposed] * rank, 1)
    want = results(torch, arrays, options)
    for operands in (arrays, [among_nans(arrays[0], rng), among_nans(arrays[1], rng), arrays[2]]):
        for ours, theirs in zip(results(jittensor, operands, options), want, strict=True):
            np.testing.assert_array_equal(ours, theirs)


def plain(padding=1, groups=1):
    return [1, 1], [padding] * 2, [1, 1], False, [0, 0], groups


@pytest.mark.parametrize("shape", [(5, 150, 17, 23), (1, 150, 7, 7), (2, 20, 5, 301)])
def test_winograd_is_as_accurate_as_a_float32_sum(shape):
    rng = np.random.default_rng(1)
    arrays = [rng.standard_normal(each, dtype=np.float32) for each in (shape, (70, shape[1], 3, 3), 70)]
    exact = results(torch, [array.astype(np.float64) for array in arrays], plain())
    for weight in (arrays[1], channels_last(arrays[1])):
        for ours, theirs in zip(results(jittensor, [arrays[0], weight, arrays[2]], plain()), exact, strict=True):
            assert np.abs(ours - theirs).max() <= 1e-6 * np.abs(theirs).max()


@pytest.mark.parametrize("special", [np.inf, np.nan, 3e38])
def test_winograd_keeps_infinities_and_large_values(special):
    arrays = whole_numbers(np.random.default_rng(2), (3, 32, 13, 13), (32, 32, 3, 3), 32)
    arrays[1] = (np.abs(arrays[1]) + 1) / 64
    arrays[0][1, 5, 6, 5:7] = special
    with np.errstate(over="ignore"):
        want = [
            each.astype(np.float32) for each in results(torch, [each.astype(np.float64) for each in arrays], plain(0))
        ]
    got = results(jittensor, arrays, plain(0))
    # With 3e38, the terms of the weight's gradient overflow one by one.
    for ours, theirs in zip(got, want[: 2 if np.isfinite(special) else 4], strict=False):
        np.testing.assert_allclose(ours, theirs, rtol=1e-6)


@pytest.mark.parametrize(("weight", "groups"), [((48, 48, 3, 3), 1), ((48, 48, 2, 3), 1), ((48, 1, 3, 3), 48)])
def test_the_bits_do_not_depend_on_the_thread_count(weight, groups):
    rng = np.random.default_rng(3)
    arrays = [rng.standard_normal(shape, dtype=np.float32) for shape in ((9, 48, 30, 31), weight, 48)]
    before, found = jittensor.get_num_threads(), set()
    try:
        for count in (1, 2, 5, 64):
            jittensor.set_num_threads(count)
            found.add(b"".join([each.tobytes() for each in results(jittensor, arrays, plain(groups=groups))]))
    finally:
        jittensor.set_num_threads(before)
    assert len(found) == 1


@pytest.mark.parametrize("changed", [0, 1])
def test_channels_last_operands_give_a_channels_last_result(changed):
    operands = [jittensor.ones(2, 3, 5, 6), jittensor.ones(4, 3, 2, 2)]
    operands[changed] = operands[changed].contiguous(memory_format=jittensor.channels_last)
    assert jittensor.conv2d(*operands).stride() == (80, 1, 20, 4)


def test_a_huge_stride_and_padding_take_little_memory():
    x, weight = jittensor.full((1, 1, 2, 2), 2.0), jittensor.ones(1, 1, 2, 2)
    out = jittensor.conv2d(x, weight, stride=10**9, padding=10**9)
    assert out.tolist() == [[[[0, 0, 0], [0, 8, 0], [0, 0, 0]]]]
    with pytest.raises(RuntimeError, match="padding must be less than"):
        jittensor.conv2d(x, weight, stride=1, padding=2**62)


def test_the_gradient_must_have_the_shape_of_the_output():
    x, weight = jittensor.ones(1, 2, 5, 5), jittensor.ones(3, 2, 3, 3)
    with pytest.raises(RuntimeError, match="expected grad_output to be"):
        jittensor.ops.aten.convolution_backward(jittensor.ones(1, 3, 5, 4), x, weight, None, *plain(), ALL_GRADIENTS)
