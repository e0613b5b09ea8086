"""Grid sampling on each path, at wild coordinates, and in halves."""

import numpy as np
import pytest
import torch

import jittensor
from jittensor.autograd.forward import jvp
from jittensor.nn import functional as F
from tests.compare import assert_same

WILD = [float("nan"), float("inf"), -float("inf"), 1e30, -3e9, 3e38]


def sampled(library, image, grid, *options, device="cpu"):
    x, points = [library.from_numpy(each).to(device).requires_grad_() for each in (image, grid)]
    out = library.nn.functional.grid_sample(x, points, *options)
    grad = library.from_numpy(np.random.default_rng(0).random(out.shape, np.float32)).to(device)
    return out, library.autograd.grad(out, (x, points), grad)


@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize(
    ("shape", "points"),
    [((2, 70, 5, 9), (6, 7)), ((2, 6, 1, 9), (5, 9)), ((1, 1, 9, 9), (9, 9)), ((1, 2, 400, 400), (3, 11))],
)
def test_images(shape, points, padding, device):
    rng = np.random.default_rng(0)
    image, grid = rng.random(shape, np.float32), rng.uniform(-4, 4, (shape[0], *points, 2)).astype(np.float32)
    options = ("bilinear", padding, shape[1] == 6)
    assert_same(
        sampled(jittensor, image, grid, *options, device=device), sampled(torch, image, grid, *options), shape[3]
    )


@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("mode", ["bilinear", "nearest", "bicubic"])
def test_wild_coordinates_read_only_the_image(mode, padding, device):
    surrounded = jittensor.full((3, 3, 8, 8), 1e6, device=device)
    image = surrounded[1:2, :, 2:6, 2:6].fill_(1).detach().requires_grad_()
    grid = jittensor.tensor([[[[x, y] for x in [*WILD, 0]] for y in [*WILD, 0]]], device=device, requires_grad=True)
    for points in (grid, grid[:, :1, :1]):
        out = F.grid_sample(image, points, mode, padding, False)
        assert not (out.abs() > 1.001).any()
        out.sum().backward()
    assert F.grid_sample(image, grid, mode, padding, False)[0, :, -1, -1].tolist() == [1, 1, 1]


def test_many_points_on_one_pixel_sum_accurately():
    image = jittensor.ones(1, 2, 1, 1, requires_grad=True)
    out = F.grid_sample(image, jittensor.zeros(1, 1000, 1000, 2), align_corners=True)
    out.backward(jittensor.full_like(out, 0.1))
    np.testing.assert_allclose(image.grad.numpy(), 1e5, rtol=1e-6)


@pytest.mark.parametrize("dtype", [jittensor.float16, jittensor.bfloat16])
def test_halves_are_computed_in_float32_and_rounded_once(dtype, device, pytestconfig):
    if dtype is jittensor.bfloat16 and not pytestconfig.getoption("--full"):
        pytest.skip("needs --full")
    rng, found = np.random.default_rng(0), []
    halves = [jittensor.from_numpy(rng.uniform(-1, 1, each)).to(device, dtype) for each in ((2, 3, 9, 9), (2, 9, 9, 2))]
    for inputs in (halves, [each.float() for each in halves]):
        out = F.grid_sample(*[each.requires_grad_() for each in inputs], align_corners=False)
        found.append([each.to(dtype).tolist() for each in (out, *jittensor.autograd.grad(out.sum(), inputs))])
    assert found[0] == found[1]


def test_derivatives_of_the_gradient_agree_with_differences():
    """Forward mode over the backward operator, and a third order in reverse."""
    rng = np.random.default_rng(0)
    values, steps = [
        [jittensor.from_numpy(rng.uniform(-1, 1, each)) for each in ((2, 3, 4, 7), (2, 3, 5, 6), (2, 4, 7, 2))]
        for _ in "ab"
    ]

    def gradients(*tensors):
        return jittensor.ops.aten.grid_sampler_2d_backward(*tensors, 2, 0, False, [True, True])

    def second_order(*tensors):
        loss = sum(each.square().sum() for each in gradients(*[each.requires_grad_() for each in tensors]))
        return sum(each.square().sum() for each in jittensor.autograd.grad(loss, tensors, create_graph=True))

    ahead, behind = [[value + size * step for value, step in zip(values, steps, strict=True)] for size in (1e-6, -1e-6)]
    for got, high, low in zip(jvp(gradients, values, steps)[1], gradients(*ahead), gradients(*behind), strict=True):
        np.testing.assert_allclose(got.numpy(), ((high - low) / 2e-6).numpy(), atol=1e-6)
    third = jittensor.autograd.grad(second_order(*values), values)
    slope = sum((grad * step).sum().item() for grad, step in zip(third, steps, strict=True))
    assert slope == pytest.approx((second_order(*ahead) - second_order(*behind)).item() / 2e-6, rel=1e-5)


@pytest.mark.parametrize(
    ("image", "grid", "mode"),
    [
        ((1, 2, 3, 3), (2, 3, 3, 2), "bilinear"),
        ((1, 2, 3, 3), (1, 3, 3, 3), "bilinear"),
        ((1, 2, 0, 3), (1, 3, 3, 2), "bilinear"),
        ((2, 3, 3), (2, 3, 1), "bilinear"),
        ((1, 2, 3, 3, 3), (1, 3, 3, 3, 3), "bicubic"),
    ],
)
def test_bad_shapes_are_refused(image, grid, mode):
    with pytest.raises(RuntimeError, match="grid_sampler"):
        F.grid_sample(jittensor.ones(image), jittensor.ones(grid), mode, align_corners=False)


@pytest.mark.parametrize(("shape", "points"), [((0, 2, 3, 3), (2, 2)), ((2, 0, 3, 3), (2, 2)), ((2, 3, 3, 3), (0, 2))])
def test_empty_results_have_zero_gradients(shape, points, device):
    image, grid = np.ones(shape, np.float32), np.zeros((shape[0], *points, 2), np.float32)
    out, gradients = sampled(jittensor, image, grid, "bilinear", "zeros", False, device=device)
    assert out.shape == (*shape[:2], *points)
    assert not any(each.any() for each in gradients)
