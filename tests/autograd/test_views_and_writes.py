"""Random chains of views and in-place writes give PyTorch's values and gradients."""

import random

import pytest
import torch

import jittensor
from tests.compare import assert_same

VIEWS = [
    lambda x: x.transpose(0, -1),
    lambda x: x.unsqueeze(0),
    lambda x: x[..., 1:] if x.ndim and x.shape[-1] > 1 else x,
    lambda x: x[::2] if x.ndim else x,
    lambda x: x[-1] if x.ndim else x,
    lambda x: x.diagonal() if x.ndim > 1 else x,
    lambda x: x.view(-1) if x.is_contiguous() else x,
    lambda x: x.imag if x.is_complex() else x,
]
WRITES = [
    lambda x, scale: x.mul_(scale),
    lambda x, scale: x.add_(scale, alpha=2),
    lambda x, scale: x.copy_(scale * 3),
    lambda x, scale: x.neg_(),
    lambda x, scale: x.zero_(),
]


def run(library, seed, dtype):
    rng = random.Random(seed)
    x = library.linspace(-1, 1, 24, dtype=library.float64).reshape(2, 3, 4).requires_grad_(rng.random() < 0.7)
    scale = library.tensor(1.5, dtype=library.float64, requires_grad=True)
    tensors = [(x * (1 + 2j if dtype == "complex" else 1)).permute(2, 0, 1).clone()]
    for _ in range(8):
        tensors.append(rng.choice(VIEWS)(rng.choice(tensors)))
        if rng.random() < 0.5:
            target = rng.choice(tensors)
            # Until it is asked for this, PyTorch takes a view whose base has since joined the tape for a leaf.
            assert target.grad_fn is not None or not target.requires_grad
            rng.choice(WRITES)(target, scale)
    loss = scale + sum((each * each).real.sum() * weight for weight, each in enumerate(tensors, 1))
    variables = [each for each in (x, scale) if each.requires_grad]
    first = library.autograd.grad(loss, variables, create_graph=True, materialize_grads=True)
    curved = scale + sum((each * each).sum() for each in first)
    return tensors, first, library.autograd.grad(curved, variables, materialize_grads=True)


@pytest.mark.parametrize("dtype", ["real", "complex"])
def test_random_chains(dtype):
    for seed in range(60):
        assert_same(run(jittensor, seed, dtype), run(torch, seed, dtype), 100)
