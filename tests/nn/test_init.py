"""Initialisers and gradient clipping."""

import math

import numpy as np
import pytest
import torch

import jittensor
from tests.compare import assert_same


def filled(t, name, shape, *args):
    t.manual_seed(0)
    parameter = t.nn.Parameter(t.full(shape, math.nan))
    assert getattr(t.nn.init, name)(parameter, *args) is parameter and parameter.is_leaf
    return parameter.detach()


@pytest.mark.parametrize(
    "call", [("constant_", (3,), 2.5), ("ones_", ()), ("eye_", (3, 4)), ("dirac_", (6, 2, 3, 4), 2)], ids=str
)
def test_fixed_values(call):
    assert_same(filled(jittensor, *call), filled(torch, *call))


@pytest.mark.parametrize(
    "call",
    [
        ("uniform_", -1, 3),
        ("normal_", 2, 3),
        ("trunc_normal_", 0, 0.02),
        ("trunc_normal_", 1, 2, 0, 5),
        ("trunc_normal_", 0, 1, 1.5, 3),
        ("xavier_uniform_", 2),
        ("xavier_normal_",),
        ("kaiming_uniform_", 0.5),
        ("kaiming_normal_", 0, "fan_out", "tanh"),
    ],
    ids=str,
)
def test_distributions(call):
    ours, theirs = [filled(t, call[0], (200, 30, 5), *call[1:]).numpy() for t in (jittensor, torch)]
    levels = np.linspace(0.02, 0.98, 9)
    np.testing.assert_allclose(np.quantile(ours, levels), np.quantile(theirs, levels), atol=0.1 * theirs.std())


def test_a_far_tail_is_sampled():
    draws = filled(jittensor, "trunc_normal_", (2000,), 0, 1, -math.inf, -50).numpy()
    assert draws.max() <= -50 and draws.mean() == pytest.approx(-50 - 1 / 50, abs=0.003)


@pytest.mark.parametrize("shape", [(5, 3, 4), (12, 5), (20, 20)])
def test_orthogonal(shape):
    matrix = filled(jittensor, "orthogonal_", shape, 2).flatten(1).numpy()
    np.testing.assert_allclose(np.linalg.svd(matrix, compute_uv=False), 2, rtol=1e-5)


def test_sparse():
    is_zero = filled(jittensor, "sparse_", (10, 40), 0.25).numpy() == 0
    assert (is_zero.sum(0) == 3).all() and is_zero.any(1).all()


@pytest.mark.parametrize(
    "call", [("clip_grad_norm_", 1), ("clip_grad_norm_", 100), ("clip_grad_norm_", 2, "inf"), ("clip_grad_value_", 2)]
)
def test_clipping(call):
    def clipped(t):
        parameters = [t.zeros(size, requires_grad=True) for size in (3, 2, 1)]
        parameters[0].grad, parameters[1].grad = t.tensor([1.0, -4, 3]), t.tensor([0.5, 6])
        return getattr(t.nn.utils, call[0])(iter(parameters), *call[1:]), [each.grad for each in parameters]

    assert_same(clipped(jittensor), clipped(torch))


def test_a_norm_that_is_not_finite():
    parameter = jittensor.zeros(2, requires_grad=True)
    assert jittensor.nn.utils.clip_grad_norm_(parameter, 1).item() == 0
    parameter.grad = jittensor.tensor([math.inf, 1])
    with pytest.raises(RuntimeError, match="non-finite"):
        jittensor.nn.utils.clip_grad_norm_(parameter, 1, error_if_nonfinite=True)
    assert parameter.grad.tolist() == [math.inf, 1]
