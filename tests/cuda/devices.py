"""Comparing CUDA's results with the CPU's."""

import numpy as np

import jittensor as jt
from tests.compare import TOLERANCES, leaves, short, to_numpy


def noise(shape, device, dtype=jt.float32, seed=0):
    real, imag = np.random.default_rng(seed).standard_normal((2, *shape))
    return jt.tensor(real + 1j * imag if dtype.is_complex else real).to(dtype).to(device)


def shifted(x):
    """The same values, one element past an aligned address."""
    return x.new_empty(x.numel() + 1)[1:].view(x.shape).copy_(x)


def with_gradients(function, *inputs):
    result = function(*[each.requires_grad_() for each in inputs])
    return result, jt.autograd.grad(result, inputs, noise(result.shape, result.device, result.dtype, seed=99))


def assert_devices_agree(run, tolerance=1.0):
    """`run(device)` gives tensors. Errors count against the largest finite element of each."""
    for got, want in zip(leaves(run("cuda")), leaves(run("cpu")), strict=True):
        assert (got.device.type, got.shape, got.dtype) == ("cuda", want.shape, want.dtype)
        allowed, expected = tolerance * TOLERANCES[short(want.dtype)], to_numpy(want)
        largest = float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
        np.testing.assert_allclose(to_numpy(got), expected, rtol=0, atol=allowed * largest)
