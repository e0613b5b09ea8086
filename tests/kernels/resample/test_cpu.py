"""Interpolation at sizes that reach each kernel, with wild scales, and with bad input."""

import numpy as np
import pytest
import torch

import jittensor
from jittensor.nn import functional as F
from tests.compare import assert_same

# (shape, output size, whether channels are last)
IMAGES = [
    ((2, 19, 7, 70), (16, 33), False),
    ((2, 19, 7, 9), (12, 5), True),
    ((2, 3, 40, 700), (9, 11), True),
    ((1, 5, 9, 3), (9, 1500), True),
    ((1, 3, 1, 4500), (1, 4301), False),
    ((1, 1, 2, 50), (2, 77), False),
]
METHODS = [("nearest-exact", False), ("bicubic", False), ("bilinear", True)]


def resized(library, array, channels_last, device="cpu", **options):
    x = library.from_numpy(array).to(device)
    x = x.contiguous(memory_format=library.channels_last) if channels_last else x
    out = library.nn.functional.interpolate(x.requires_grad_(x.is_floating_point()), **options)
    if not out.requires_grad:
        return out
    grad = library.from_numpy(np.random.default_rng(0).random(out.shape, np.float32)).to(device)
    return out, out.is_contiguous(), library.autograd.grad(out, x, library.empty_like(out).copy_(grad))


@pytest.mark.parametrize(("mode", "antialias"), METHODS)
@pytest.mark.parametrize(("shape", "size", "channels_last"), IMAGES)
def test_images(shape, size, channels_last, mode, antialias, device):
    array, options = (
        np.random.default_rng(1).random(shape, np.float32),
        {"size": size, "mode": mode, "antialias": antialias},
    )
    got = resized(jittensor, array, channels_last, device, **options)
    # A float32 coordinate in the thousands is only good to about 1e-4.
    assert_same(got, resized(torch, array, channels_last, **options), tolerance=1 + max(shape + size) / 50)


@pytest.mark.parametrize(("mode", "antialias"), [("bilinear", False), ("lanczos", True)])
@pytest.mark.parametrize(("shape", "size", "channels_last"), IMAGES[2:5])
def test_bytes_are_exactly_those_of_pytorch(shape, size, channels_last, mode, antialias, device):
    array = np.random.default_rng(1).integers(0, 256, shape, np.uint8)
    options = {"size": size, "mode": mode, "antialias": antialias}
    assert_same(
        resized(jittensor, array, channels_last, device, **options), resized(torch, array, channels_last, **options)
    )


@pytest.mark.parametrize("scale", [1e-300, 1e-3, 1e3, 1e300, float("inf"), float("nan"), -1.0, 0.0])
@pytest.mark.parametrize("name", ["upsample_bicubic2d", "_upsample_bilinear2d_aa"])
def test_the_gradient_is_the_transpose_whatever_the_scales(name, scale, device):
    rng = np.random.default_rng(0)
    x, grad = [
        jittensor.from_numpy(rng.random(each, np.float32)).to(device) for each in ((2, 3, 9, 20), (2, 3, 30, 17))
    ]
    out = getattr(jittensor.ops.aten, name)(x.requires_grad_(), (30, 17), False, scale, scale)
    out.backward(grad)
    assert (out * grad).sum().item() == pytest.approx((x * x.grad).sum().item(), rel=1e-5)


@pytest.mark.parametrize("rows", [1, 3])
def test_a_long_sum_of_gradients_is_accurate(rows):
    x = jittensor.ones(1, rows, 1, requires_grad=True)
    F.interpolate(x, 1 << 19).backward(jittensor.full((1, rows, 1 << 19), 0.1))
    np.testing.assert_allclose(x.grad.numpy(), 0.1 * (1 << 19), rtol=3e-5)


def test_a_nan_reaches_only_its_neighbours():
    x = jittensor.zeros(1, 3, 20, 20)
    x[0, 1, 9, 9] = float("nan")
    assert F.interpolate(x, scale_factor=2, mode="bilinear").isnan().sum() == 16


def test_the_bits_do_not_depend_on_the_thread_count():
    array, threads, found = (
        np.random.default_rng(0).random((4, 9, 90, 300), np.float32),
        jittensor.get_num_threads(),
        [],
    )
    try:
        for count in (1, 3):
            jittensor.set_num_threads(count)
            out, _, (grad,) = resized(jittensor, array, False, size=(131, 70), mode="bicubic")
            found.append((out.detach().numpy().tobytes(), grad.numpy().tobytes()))
    finally:
        jittensor.set_num_threads(threads)
    assert found[0] == found[1]


@pytest.mark.parametrize(
    ("error", "options"),
    [
        (ValueError, {}),
        (ValueError, {"size": 2, "scale_factor": 2}),
        (ValueError, {"size": (2, 2, 2)}),
        (ValueError, {"size": 2, "align_corners": False}),
        (ValueError, {"size": 2, "antialias": True}),
        (ValueError, {"size": 2, "mode": "lanczos"}),
        (ValueError, {"size": 2, "recompute_scale_factor": True}),
        (NotImplementedError, {"size": 2, "mode": "linear"}),
        (TypeError, {"size": 2.5}),
        (RuntimeError, {"size": 0}),
        (RuntimeError, {"size": 2**40}),
        (RuntimeError, {"scale_factor": -1}),
        (RuntimeError, {"scale_factor": float("nan")}),
    ],
)
def test_bad_options_raise_what_pytorch_does(error, options):
    for library in (torch, jittensor):
        with pytest.raises(error):
            library.nn.functional.interpolate(library.ones(1, 2, 3, 3), **options)
