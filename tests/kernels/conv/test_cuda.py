"""Convolutions of the sizes and layouts that reach each path of the CUDA planner."""

import numpy as np
import pytest
import torch

import jittensor as jt
from jittensor.core import state
from jittensor.kernels.conv import cuda
from jittensor.runtime.cuda import memory, session
from tests.compare import assert_same
from tests.kernels.matmul.test_cuda import in_drawn_layout, whole_numbers


def forget_plans():
    for hook in state.invalidation_hooks:
        hook()


@pytest.fixture
def piece_bytes(monkeypatch):
    def choose(size):
        monkeypatch.setattr(cuda, "PIECE_BYTES", size)
        forget_plans()

    yield choose
    forget_plans()


def results(library, operands, options):
    """The output and the three gradients."""
    x, weight, bias = operands
    out = library.convolution(x, weight, bias, *options)
    grad = library.tensor(whole_numbers(np.random.default_rng(0), out.shape), device=x.device).to(out.dtype)
    return out, library.ops.aten.convolution_backward(grad, x, weight, list(bias.shape), *options, (True,) * 3)


def draw(rng):
    def some(low, high):
        return rng.integers(low, high + 1, rank).tolist()

    rank, transposed = int(rng.integers(1, 4)), bool(rng.integers(2))
    groups, least, most = [(1, 1, 20), (1, 1, 40), (3, 5, 9), (int(rng.integers(2, 12)), 1, 3)][rng.integers(4)]
    taken, made = rng.integers(least, most + 1, 2).tolist()
    kernel, stride, padding, dilation = some(1, 6 - rank), some(1, 3), some(0, 2), some(1, 2)
    if rng.random() < 0.25:
        kernel, stride, padding = [1] * rank, [1] * rank, [0] * rank
    extra = [int(rng.integers(step)) * transposed for step in stride]
    spans = zip(padding, dilation, kernel, strict=True)
    smallest = [2 * pad + 1 if transposed else gap * (taps - 1) + 1 for pad, gap, taps in spans]
    sizes = np.add(smallest, some(0, (100, 12, 3)[rank - 1])).tolist()
    weight = (groups * taken, made, *kernel) if transposed else (groups * made, taken, *kernel)
    shapes = (int(rng.choice([1, 2, 3, 11])), groups * taken, *sizes), weight, (groups * made,)
    return [whole_numbers(rng, shape) for shape in shapes], (stride, padding, dilation, transposed, extra, groups)


def check_drawn_convolution(seed):
    rng = np.random.default_rng(seed)
    arrays, options = draw(rng)
    want = results(torch, [torch.tensor(each) for each in arrays], options)
    x, weight, bias = [jt.tensor(each, device="cuda") for each in arrays]
    channels_last = x.movedim(1, -1).contiguous().movedim(-1, 1)
    for operands in ((x, weight, bias), (channels_last, weight, bias), [in_drawn_layout(each, rng) for each in arrays]):
        assert_same(results(jt, operands, options), want, tolerance=0)


@pytest.mark.parametrize("seed", range(60))
def test_drawn_convolutions_are_exact(seed):
    check_drawn_convolution(seed)


@pytest.mark.parametrize("seed", range(100, 140))
def test_drawn_convolutions_are_exact_in_pieces(seed, piece_bytes):
    piece_bytes((4000, 40000)[seed % 2])
    check_drawn_convolution(seed)


def check_halves_are_rounded_once(groups):
    rng = np.random.default_rng(0)
    arrays = [abs(whole_numbers(rng, shape)) * 3 for shape in ((5, 24, 9, 9), (24, 24 // groups, 3, 3), (24,))]
    options = ([1, 1], [1, 1], [1, 1], False, [0, 0], groups)
    out, gradients = results(torch, [torch.tensor(each) for each in arrays], options)
    got = results(jt, [jt.tensor(each, device="cuda").half() for each in arrays], options)
    assert_same(got, [each.half() for each in (out, *gradients)], tolerance=0)


@pytest.mark.parametrize("groups", [1, 2, 24])
def test_halves_are_rounded_once(groups, piece_bytes):
    piece_bytes(100_000)
    check_halves_are_rounded_once(groups)


@pytest.mark.parametrize("images", [1, 16])
def test_temporary_memory_is_bounded(images, piece_bytes):
    piece_bytes(1 << 18)
    x, weight = jt.ones(images, 16, 1024 // images, 8, device="cuda"), jt.ones(2, 16, 5, 5, device="cuda")
    cache = memory.cache_of(x.device)
    cache.reset_peaks()
    before = cache.allocated_bytes
    results(jt, (x, weight, weight[:, 0, 0, 0]), ([1, 1], [2, 2], [1, 1], False, [0, 0], 1))
    workspace = 0 if session.is_emulated() else 32 << 20
    # All of the unfolded input would take 25 times its size.
    assert cache.peak_allocated_bytes - before < 4 * x.nbytes + workspace


def test_a_huge_stride_and_padding_stay_in_bounds():
    x, weight = jt.full((1, 1, 2, 2), 2.0, device="cuda"), jt.ones(1, 1, 2, 2, device="cuda")
    out = jt.conv2d(x.requires_grad_(), weight, stride=10**9, padding=10**9)
    assert out.tolist() == [[[[0, 0, 0], [0, 8, 0], [0, 0, 0]]]]
    assert jt.autograd.grad(out, x, jt.ones_like(out))[0].tolist() == [[[[1, 1], [1, 1]]]]
