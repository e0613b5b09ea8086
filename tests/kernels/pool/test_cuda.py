"""Poolings of the sizes and layouts that reach each path of the CUDA planner."""

import numpy as np
import pytest
import torch

import jittensor as jt
from jittensor.kernels.pool.sites import Divider
from tests.compare import assert_same
from tests.kernels.pool.test_cpu import draw


def check(array, function, channels_last=False):
    results = []
    for library, device in ((jt, "cuda"), (torch, "cpu")):
        x = library.tensor(np.ascontiguousarray(array), device=device)
        # For a channels-last volume, PyTorch gives a window of -inf an index outside it.
        if channels_last and library is jt:
            x = x.movedim(1, -1).contiguous().movedim(-1, 1)
        x.requires_grad_()
        result = function(library.nn.functional, x)
        out = result[0] if isinstance(result, tuple) else result
        grad = library.tensor(np.random.default_rng(0).integers(-3, 4, out.shape), dtype=x.dtype, device=device)
        results.append((result, library.autograd.grad(out, x, grad), function(library.nn.functional, x.detach())))
    assert_same(*results)


def with_specials(x, rng, share):
    return np.where(rng.random(x.shape) < share, np.nan, np.where(x == -3, -np.inf, x)).astype(x.dtype)


@pytest.mark.parametrize("seed", range(40))
def test_drawn_poolings(seed):
    rng = np.random.default_rng(seed)
    x, rank, window, dilation, ceil_mode = draw(rng)
    special, sizes, flag = with_specials(x, rng, 0.02), rng.integers(1, 9, rank).tolist(), bool(seed % 2)
    for array, function in (
        (special, lambda F, x: getattr(F, f"max_pool{rank}d")(x, *window, dilation, ceil_mode, flag)),
        (x, lambda F, x: getattr(F, f"avg_pool{rank}d")(x, *window, ceil_mode, flag)),
        (x, lambda F, x: getattr(F, f"adaptive_avg_pool{rank}d")(x, sizes)),
    ):
        check(array, function, channels_last=seed % 3 == 0)


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize(
    ("sizes", "kernel", "padding", "dilation"),
    [
        ((300,), (70,), (9,), 2),
        ((9, 11), (9, 11), (0, 0), 1),
        ((40, 45), (13, 5), (6, 1), 2),
        ((200, 3), (80, 1), (0, 0), 1),
        ((9, 9, 12), (4, 4, 5), (1, 2, 0), 1),
    ],
)
def test_large_windows(sizes, kernel, padding, dilation, channels_last):
    rng, rank = np.random.default_rng(0), len(sizes)
    x = rng.integers(-3, 3, (2, 3, *sizes)).astype(np.float32)
    special = with_specials(x, rng, 0.01)
    special[0, 0] = -np.inf
    for array, function in (
        (special, lambda F, x: getattr(F, f"max_pool{rank}d")(x, kernel, kernel, padding, dilation, True, True)),
        (x, lambda F, x: getattr(F, f"avg_pool{rank}d")(x, kernel, kernel, padding, True, False)),
        (x, lambda F, x: getattr(F, f"adaptive_avg_pool{rank}d")(x, [2] + [1] * (rank - 1))),
    ):
        check(array, function, channels_last)


@pytest.mark.parametrize("index", [16, -2, 2**40])
def test_backward_refuses_an_index_outside_its_channel(index):
    x = jt.ones(1, 5, 4, 4, device="cuda")
    out, indices = jt.nn.functional.max_pool2d(x, 2, return_indices=True)
    indices[0, 3, 1, 1] = index
    with pytest.raises(RuntimeError, match=f"index {index} is out of range"):
        jt.ops.aten.max_pool2d_with_indices_backward(out, x, 2, 2, 0, 1, False, indices).cpu()


def test_a_window_of_only_padding_has_no_index():
    out, indices = jt.nn.functional.max_pool1d(jt.ones(1, 1, 1, device="cuda"), 2, 1, 1, 2, return_indices=True)
    assert (out.item(), indices.item()) == (-np.inf, -1)


@pytest.mark.parametrize("size", [2, 3, 7, 641, 2**31 - 1, 2**32 + 1, 2**62 + 1])
def test_a_divider_is_exact_up_to_the_largest_index(size):
    _, multiplier, shift = Divider.of(size)
    last = (2**63 - 1) // size * size
    assert multiplier < 2**64
    for number in (0, size - 1, size, last - 1, last, 2**63 - 1):
        assert 2 * number * multiplier >> 64 + shift == number // size
