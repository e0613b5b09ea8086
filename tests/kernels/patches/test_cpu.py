"""Patches of drawn shapes, and shuffles that are large enough for their own kernel."""

import numpy as np
import pytest
import torch

import jittensor
from tests.compare import assert_same


@pytest.mark.parametrize("seed", range(30))
def test_drawn_patches(seed, device):
    rng = np.random.default_rng(seed)
    kernel, dilation, stride = rng.integers(1, 4, (3, 2)).tolist()
    size = [gap * (taps - 1) + int(rng.integers(1, 25)) for gap, taps in zip(dilation, kernel, strict=True)]
    array, window = (
        rng.integers(-9, 9, (2, 3, *size)).astype(np.float32),
        (kernel, dilation, rng.integers(0, 7, 2).tolist(), stride),
    )

    def both_ways(library, device):
        columns = library.nn.functional.unfold(library.from_numpy(array).to(device), *window)
        return columns, library.nn.functional.fold(columns + 1, size, *window)

    assert_same(both_ways(jittensor, device), both_ways(torch, "cpu"))


def test_a_huge_stride_and_padding_take_little_memory():
    columns = jittensor.nn.functional.unfold(jittensor.ones(1, 1, 1), 1, padding=2**30, stride=2**30)
    assert columns.tolist() == [[0, 0, 0, 0, 1, 0, 0, 0, 0]]


@pytest.mark.parametrize("layout", ["contiguous_format", "channels_last"])
@pytest.mark.parametrize("factor", [2, 3])
@pytest.mark.parametrize("name", ["pixel_shuffle", "pixel_unshuffle", "channel_shuffle"])
def test_large_shuffles(name, factor, layout):
    def shuffled(library):
        x = library.arange(2.0 * 36 * 6 * 42).view(2, 36, 6, 42).contiguous(memory_format=getattr(library, layout))
        return (out := getattr(library, name)(x, factor)), out.stride()

    assert_same(shuffled(jittensor), shuffled(torch))


@pytest.mark.parametrize(
    "call",
    [
        lambda F, x: F.unfold(x, 5),
        lambda F, x: F.unfold(x, 2, stride=0),
        lambda F, x: F.unfold(x, (2, 2, 2)),
        lambda F, x: F.fold(x, (3, 3), 3),
        lambda F, x: F.fold(x, (4, 4), 2),
        lambda F, x: F.pixel_shuffle(x, 2),
        lambda F, x: F.pixel_unshuffle(x, 3),
        lambda F, x: F.pixel_shuffle(x, 0),
        lambda F, x: F.channel_shuffle(x, 3),
    ],
)
def test_bad_sizes_are_refused(call):
    for library in (torch, jittensor):
        with pytest.raises(RuntimeError):
            call(library.nn.functional, library.ones(3, 4, 4))
